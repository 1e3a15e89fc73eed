"""Names as posts and headlines write them, which edited gold corpora hardly ever show."""

import numpy as np
from msgspec.structs import replace

from cpsr.documents import MAX_NAME_LENGTH
from cpsr.formats.gold import GoldDocument
from cpsr.formats.offsets import read_spans
from cpsr.kb.reader import KnowledgeBase
from cpsr.text.labels import ORGANISATION, PERSON, PLACE, label_kind

# The chance of each change, for each distinct name of a document.
_SHORTEN, _MISSPELL, _POSSESSIVE, _ARTICLE = 0.6, 0.1, 0.03, 0.03
# For a whole document.
_LOWER_CASE, _UPPER_CASE = 0.05, 0.02
_WELL_KNOWN_LINKS = 20
_SHORTEST_MISSPELT = 8


def perturb_names(
    document: GoldDocument, kb: KnowledgeBase, random: np.random.Generator
) -> GoldDocument:
    """A copy in which names are, at random, shortened, misspelt, or put in another letter case.

    A name may also gain an article or a possessive. Equal names change alike.
    """
    names = read_spans(document).names
    records = kb.find([mention.gold or "" for mention in document.mentions])
    changed: dict[str, str] = {}
    for name, mention, record in zip(names, document.mentions, records, strict=True):
        if name not in changed:
            popularity = min(record.in_links / _WELL_KNOWN_LINKS, 1) if record else 0
            changed[name] = _perturb(name, label_kind(mention.label), popularity, random)
    draw = random.random()
    case = str.lower if draw < _LOWER_CASE else str.upper if draw > 1 - _UPPER_CASE else str
    return with_names(document, [case(changed[name])[:MAX_NAME_LENGTH] for name in names])


def _perturb(name: str, kind: int, popularity: float, random: np.random.Generator) -> str:
    """Only the well known go by a surname, or a club by its town."""
    shorten, misspell, possessive, article = random.random(4)
    words = name.split()
    if kind in (PERSON, ORGANISATION) and len(words) == 2 and shorten < _SHORTEN * popularity:
        name = words[kind == PERSON]
    if misspell < _MISSPELL and len(name) >= _SHORTEST_MISSPELT:
        at = random.integers(1, len(name))
        name = name[:at] + str(random.choice(["", name[at] * 2, *"aei"])) + name[at + 1 :]
    if possessive < _POSSESSIVE and kind in (PERSON, PLACE, ORGANISATION):
        name += "'s"
    if article < _ARTICLE and kind in (PLACE, ORGANISATION):
        name = "the " + name
    return name


def with_names(document: GoldDocument, names: list[str]) -> GoldDocument:
    """Put other names in the mentions' places. If their spans overlap, nothing is changed."""
    if document.text is None:
        pairs = zip(document.mentions, names, strict=True)
        return replace(document, mentions=[replace(each, text=name) for each, name in pairs])
    old = read_spans(document)
    mentions, pieces, read, length = list(document.mentions), [], 0, 0
    for i in np.argsort(old.starts, kind="stable").tolist():
        if old.starts[i] < read:
            return document
        pieces += [document.text[read : old.starts[i]], names[i]]
        start = length + len(pieces[-2])
        read, length = old.starts[i] + len(old.names[i]), start + len(names[i])
        mentions[i] = replace(mentions[i], start=start, end=length, text=names[i])
    text = "".join([*pieces, document.text[read:]])
    return replace(document, text=text, offsets="codepoints", mentions=mentions)
