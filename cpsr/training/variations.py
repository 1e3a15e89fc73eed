"""Gold documents and KBs as production may bring them: less text, fewer labels, more gaps."""

import copy
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from cpsr.formats.gold import GoldDocument
from cpsr.formats.offsets import read_spans
from cpsr.gold import gold_entities
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels import Array

_DROP_TEXT = 0.25
_ADD_TEXT = 0.7
_DROP_LABELS = 0.6
_CUT_SHORT = 0.15
_SHORT_MENTIONS = 4


def without_text(document: GoldDocument) -> GoldDocument:
    pairs = zip(document.mentions, read_spans(document).names, strict=True)
    return replace(document, text=None, mentions=[replace(m, text=name) for m, name in pairs])


def with_names_as_text(document: GoldDocument) -> GoldDocument:
    """Otherwise the model would learn one corpus's habits as what a missing text means."""
    names = read_spans(document).names
    starts = accumulate((len(name) + 1 for name in names), initial=0)
    mentions = [
        replace(mention, start=start, end=start + len(name))
        for mention, name, start in zip(document.mentions, names, starts, strict=False)
    ]
    return replace(document, text="\n".join(names), offsets="codepoints", mentions=mentions)


def without_labels(document: GoldDocument) -> GoldDocument:
    return replace(document, mentions=[replace(m, label=None) for m in document.mentions])


def varied(document: GoldDocument, random: np.random.Generator) -> GoldDocument:
    """Drop the text or the labels, or keep only a few mentions, as a short post has."""
    has_text = document.text is not None
    if has_text and random.random() < _DROP_TEXT:
        document = without_text(document)
    if random.random() < _DROP_LABELS:
        document = without_labels(document)
    if random.random() < _CUT_SHORT and document.text is None and document.mentions:
        first, count = random.integers(len(document.mentions)), random.integers(_SHORT_MENTIONS) + 1
        document = replace(document, mentions=document.mentions[first : first + count])
    return document if has_text or random.random() > _ADD_TEXT else with_names_as_text(document)


def use_profiles(view: KnowledgeBase, profiles: Array) -> None:
    # Read-only like the mapped array, so that the same compiled kernels take it.
    profiles.flags.writeable = False
    view.arrays = view.arrays._replace(profiles=profiles)


def hide_gold_entities(
    kb: KnowledgeBase, documents: Sequence[GoldDocument], share: float, random: np.random.Generator
) -> KnowledgeBase:
    """A view of the KB in which a share of the documents' entities are never candidates."""
    entities = np.unique(gold_entities(documents, kb))
    profiles = kb.arrays.profiles.copy()
    profiles["is_hidden"][entities[(entities >= 0) & (random.random(len(entities)) < share)]] = 1
    view = copy.copy(kb)
    use_profiles(view, profiles)
    return view
