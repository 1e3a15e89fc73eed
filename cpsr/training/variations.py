"""Gold documents and KBs as production may bring them: less text, fewer labels, more gaps."""

import copy
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from cpsr.formats.gold import GoldDocument
from cpsr.formats.offsets import read_spans
from cpsr.gold import gold_entities
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels import Array

_DROP_TEXT = 0.25
_DROP_LABELS = 0.4
_CUT_SHORT = 0.15
_SHORT_MENTIONS = 4


def without_text(document: GoldDocument) -> GoldDocument:
    pairs = zip(document.mentions, read_spans(document).names, strict=True)
    return replace(document, text=None, mentions=[replace(m, text=name) for m, name in pairs])


def without_labels(document: GoldDocument) -> GoldDocument:
    return replace(document, mentions=[replace(m, label=None) for m in document.mentions])


def varied(document: GoldDocument, random: np.random.Generator) -> GoldDocument:
    """Drop the text or the labels, or keep only a few mentions, as a short post has."""
    if random.random() < _DROP_TEXT:
        document = without_text(document)
    if random.random() < _DROP_LABELS:
        document = without_labels(document)
    if random.random() < _CUT_SHORT and document.text is None and document.mentions:
        first, count = random.integers(len(document.mentions)), random.integers(_SHORT_MENTIONS) + 1
        document = replace(document, mentions=document.mentions[first : first + count])
    return document


def with_profiles(kb: KnowledgeBase, profiles: Array) -> KnowledgeBase:
    # Read-only like the mapped array, so that the same compiled kernels take it.
    profiles.flags.writeable = False
    view = copy.copy(kb)
    view.arrays = kb.arrays._replace(profiles=profiles)
    return view


def hide_gold_entities(
    kb: KnowledgeBase, documents: Sequence[GoldDocument], share: float, random: np.random.Generator
) -> KnowledgeBase:
    """A view of the KB in which a share of the documents' entities are never candidates."""
    entities = np.unique(gold_entities(documents, kb))
    profiles = kb.arrays.profiles.copy()
    profiles["is_hidden"][entities[(entities >= 0) & (random.random(len(entities)) < share)]] = 1
    return with_profiles(kb, profiles)
