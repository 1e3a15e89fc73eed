"""How common words and names are in the world, of which a user's table knows nothing."""

import math
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cpsr.text.labels import PERSON, UNKNOWN

COMMON_WORDS = Path(__file__).with_name("common_words.tsv")

# Commonness is the evidence that a name needs before it is as likely the user's entity as not, as a
# natural logarithm of odds.
RARE, COMMONEST = -2.0, 5.0
_ONE_COMMON_WORD = 1.0
# A full name with this share of all people has a commonness of 0.
_COMMON_SHARE = 1e-6
# Each per million.
_UNLISTED_PART, _AN_INITIAL, _A_COMMON_PART = 15, 50_000, 200
_A_MIDDLE_NAME = 0.1
_MOST_WORDS_OF_A_PERSON = 4

_WORD = re.compile(r"[^\W_]+")
_NOT_IN_A_PERSON = re.compile(r"[&+/\d]")
_DROPPED = re.compile("['’\u0300-\u036f]")


class WordCounts(NamedTuple):
    """A row of the table. The counts are per million words, or per million people."""

    uses: int = 0
    is_ordinary: int = 0  # whether it is often written in lower case
    given_name: int = 0
    surname: int = 0


_UNLISTED = WordCounts()


@cache
def common_words() -> dict[str, WordCounts]:
    """The shipped table."""
    rows = (line.split("\t") for line in COMMON_WORDS.read_text("utf-8").splitlines()[1:])
    return {word: WordCounts(*[int(cell or 0) for cell in cells]) for word, *cells in rows}


def counts_of(word: str) -> WordCounts:
    """What the table says of one of `folded_words`; all zeros for a rare word."""
    return common_words().get(word, _UNLISTED)


def folded_words(text: str) -> list[str]:
    """A text's words, without case, accents and apostrophes.

    >>> folded_words("José O'Neill-Smith")
    ['jose', 'oneill', 'smith']
    """
    if text.isascii():
        return _WORD.findall(text.replace("'", "").lower())
    text = unicodedata.normalize("NFKD", text)
    return _WORD.findall(_DROPPED.sub("", text).casefold())


def is_ordinary(name: str) -> bool:
    """Whether all of a name's words are ordinary English ones.

    >>> is_ordinary("Best Buy"), is_ordinary("NOW"), is_ordinary("Gartner")
    (True, True, False)
    """
    words = folded_words(name)
    return bool(words) and all(
        counts_of(word).is_ordinary or len(word) == 1 == len(name.encode()) for word in words
    )


def commonness(name: str, kind: int) -> float:
    """How many others go by the name of an entity of this type, from RARE to COMMONEST.

    >>> commonness("John Smith", PERSON) > 0 > commonness("Odalys Quorvane", PERSON)
    True
    """
    words = folded_words(name)
    if len(words) == 1:
        counts = counts_of(words[0])
        is_common = counts.is_ordinary or max(counts.given_name, counts.surname) >= _A_COMMON_PART
        return _ONE_COMMON_WORD if is_common else RARE
    may_be_person = kind == PERSON or (kind == UNKNOWN and not _NOT_IN_A_PERSON.search(name))
    if not may_be_person or not 0 < len(words) <= _MOST_WORDS_OF_A_PERSON:
        return RARE
    # Some languages, and many lists, put the surname first.
    share = max(_share(words[0], words[-1]), _share(words[-1], words[0]))
    share *= _A_MIDDLE_NAME ** (len(words) - 2)
    return min(max(math.log(share / _COMMON_SHARE), RARE), COMMONEST)


def _share(given: str, surname: str) -> float:
    """The share of all people who have both names, as if the two were chosen independently."""
    bearers = _AN_INITIAL if len(given) == 1 else counts_of(given).given_name
    return max(bearers, _UNLISTED_PART) * max(counts_of(surname).surname, _UNLISTED_PART) / 1e12
