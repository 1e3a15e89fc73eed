"""The type that a page states outright: in its `types`, its qualifier or its first sentence."""

import re
from collections.abc import Iterable

from cpsr.kb.titles import split_title
from cpsr.text.labels import ORGANISATION, OTHER, PERSON, PLACE, TYPE_COUNT, UNKNOWN, label_kind

_NOUNS = {
    PERSON: "actor actress architect artist athlete author bishop boxer businessman coach composer"
    " cricketer cyclist director driver emperor footballer golfer journalist king lawyer"
    " mathematician musician painter philosopher physicist player poet politician rapper"
    " scientist singer songwriter swimmer wrestler writer",
    PLACE: "airport arena borough building capital city commune country county district island"
    " lake mountain municipality neighborhood park province region river settlement stadium"
    " state suburb town township village",
    ORGANISATION: "agency airline association band bank club college company corporation duo trio"
    " manufacturer newspaper organisation organization party school team union university",
    OTHER: "album award battle book championship competition cup edition election episode event"
    " film game language league novel opera play race season series single song species"
    " tournament war",
}
_TYPES = {noun: kind for kind, nouns in _NOUNS.items() for noun in nouns.split()}
# Bands and singers share an infobox.
_OF_SEVERAL_TYPES = ("musical artist", "music artist")
_LEAD_LENGTH = 300
_BORN = re.compile(r"[(;] ?born\b")
_DEFINITION = re.compile(
    r" (?:is|was|are|were) (?:an?|the) (.+?)"
    r"(?: (?:in|of|on|by|for|from|who|that|which|and|based|located|\w+ed|\w+ing)\b|[,.;])"
)


def noun_type(phrase: str) -> int:
    """The type of an English noun phrase, going by its last word.

    >>> noun_type("English rock band") == ORGANISATION
    True
    """
    return _TYPES.get(phrase.rstrip().rpartition(" ")[2], UNKNOWN)


def stated_type(title: str, types: Iterable[str], text: str) -> int:
    """The type that a page's `types`, qualifier or first sentence gives, in that order, or UNKNOWN.

    >>> stated_type("Knebworth", [], "Knebworth is a village in England.") == PLACE
    True
    """
    for name in types:
        if name.lower().endswith(_OF_SEVERAL_TYPES):
            continue
        if (kind := label_kind(name)) < TYPE_COUNT or (kind := noun_type(name.lower())) != UNKNOWN:
            return kind
    if (kind := noun_type(split_title(title)[1])) != UNKNOWN:
        return kind
    if _BORN.search(text, 0, _LEAD_LENGTH // 2):
        return PERSON
    definition = _DEFINITION.search(text, 0, _LEAD_LENGTH)
    return noun_type(definition[1]) if definition else UNKNOWN
