"""How a mention compares with the names of one of the user's entities, word by word."""

from collections.abc import Sequence
from enum import Enum, auto

from cpsr.text.affixes import listed
from cpsr.text.labels import PERSON
from cpsr.text.spellings import name_variants
from cpsr.updates.commonness import WordCounts, counts_of, folded_words

_SHORTEST_MISSPELT_WORD, _SHORTEST_MISSPELT_NAME = 4, 8


class Likeness(Enum):
    """What a mention is to a name."""

    SAME = auto()  # but for a legal form, a typo, or words that describe the entity
    PART = auto()
    EXTENDED = auto()  # by other words
    NEAR_MISS = auto()


def compare(
    mention: str, names: tuple[str, ...], description: str, kind: int
) -> tuple[Likeness, str]:
    """How a mention compares with the closest of an entity's names, and that name.

    >>> mentions = "Sony WH-1000XM5", "WH-1000XM4"
    >>> [compare(each, ("WH-1000XM5",), "", kind=3)[0].name for each in mentions]
    ['SAME', 'NEAR_MISS']
    """
    if mention in names:
        return Likeness.SAME, mention
    bare = mention.removesuffix("'s").removesuffix("’s")
    variants = () if kind == PERSON else name_variants(bare)  # `Jane Doe Ltd` is not Jane Doe
    forms = [folded_words(form) for form in dict.fromkeys([mention, bare, *variants])]
    own = {name: folded_words(name) for name in sorted(names, key=len, reverse=True)}
    for words in forms:
        for name, others in own.items():
            if "".join(words) == "".join(others):
                return Likeness.SAME, name
    for name, others in own.items():
        if any(_is_typo(words, others) for words in forms):
            return Likeness.SAME, name
    words = forms[-1]
    for name, others in own.items():
        if others and set(others) <= set(words):
            is_described = set(words) <= {
                *others,
                *folded_words(description),
                *listed("descriptors"),
            }
            is_model = any(map(str.isdigit, name)) and words[-len(others) :] == others
            return Likeness.SAME if is_described or is_model else Likeness.EXTENDED, name
    for name, others in own.items():
        initials = {other[0] for other in others}
        if all(word in others or word in initials for word in words):
            return Likeness.PART, name
    return Likeness.NEAR_MISS, names[0]


def _is_typo(words: Sequence[str], others: Sequence[str]) -> bool:
    """Whether one slip inside one word parts two names, and makes no other word or number of it."""
    if len(words) != len(others) or sum(map(len, others)) < _SHORTEST_MISSPELT_NAME:
        return False
    differing = [pair for pair in zip(words, others, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    word, other = differing[0]
    same = next((at for at in range(len(word)) if word[at] != other[at : at + 1]), len(word))
    if not same or len(other) < _SHORTEST_MISSPELT_WORD or not (word + other).isalpha():
        return False
    is_unknown = counts_of(word) == WordCounts()
    word, other = word[same:], other[same:]
    is_swapped = word[:2] == other[1::-1] and word[2:] == other[2:]
    is_one_slip = is_swapped or word[1:] in (other, other[1:]) or word == other[1:]
    return is_unknown and is_one_slip
