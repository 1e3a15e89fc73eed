"""Other ways to write a mention's name, under which the KB's dictionary may have it."""

import html
import re
from functools import cache, lru_cache
from itertools import islice, product
from typing import NamedTuple

from opencc import OpenCC

from cpsr.names.affixes import letters_of, listed, regions, word_lists
from cpsr.names.routes import INFLECTED, RESPELLED, WITHOUT_END

MOST_SPELLINGS = 8
_CACHED_NAMES = 1 << 12
_SHORTEST_STEM = 3
_MOST_INFLECTED_WORDS = 3

_BRACKETED = re.compile(r"(.*[^\s(（])\s*[(（]([^()（）]+)[)）]?")
_AFTER_APOSTROPHE = re.compile(r"(.*\w\w)['’][^\W\d_]{1,7}")
_AMPERSAND = re.compile(r"\s*&\s*")
_HAN = re.compile("[\u3400-\u9fff]")


class Respelling(NamedTuple):
    """Another way to write a mention's name, and the route by which it leads to candidates."""

    name: str
    route: int


def script_variants(name: str) -> list[str]:
    """The name in simplified and in traditional Chinese characters, where those differ from it.

    >>> script_variants("德國"), script_variants("Peru")
    (['德国'], [])
    """
    if not _HAN.search(name) or not name.isprintable():
        return []
    simplified = _converter("t2s").convert(name)
    variants = [simplified, *(_converter(to).convert(simplified) for to in ("s2t", "s2tw", "s2hk"))]
    return [each for each in dict.fromkeys(variants) if each != name]


@lru_cache(_CACHED_NAMES)
def respellings(name: str) -> tuple[Respelling, ...]:
    """What a mention that is written so may be in a KB, the likeliest first.

    >>> names = ["AT&amp;T", "Koeln", "Ankara'ya", "World Bank (WB)", "鳥山明さん", "Газпрома"]
    >>> [respellings(name)[0].name for name in names]
    ['AT&T', 'Koln', 'Ankara', 'World Bank', '鳥山明', 'Газпром']
    >>> respellings("Peru")
    ()
    """
    signs, endings = _ascii_signs()
    if name.isascii() and not (name.endswith(endings.get(name[-2:], ())) or signs.search(name)):
        return ()
    unescaped = html.unescape(name)
    plain = _without_attachments(unescaped)
    before, _, after = (part.strip() for part in plain.partition(","))
    same = [unescaped, plain, _other_conjunction(plain), _transliterated(plain)]
    same += [_inverted(plain), *script_variants(name), *script_variants(plain)]
    if after and "," not in after:
        region = regions().get(letters_of(after))
        same.append(f"{before}, {region}" if region else f"{after} {before}")
    routes = {RESPELLED: same, INFLECTED: _uninflected(plain), WITHOUT_END: [before] * bool(after)}
    found: dict[str, int] = {}
    for route, spellings in routes.items():
        for spelling in spellings:
            if spelling and spelling != name:
                found.setdefault(spelling, route)
    return tuple(map(Respelling, found, found.values()))[:MOST_SPELLINGS]


def _without_attachments(name: str) -> str:
    """The name without what follows in brackets, and what is written onto it with no space."""
    lists = word_lists()
    for beginning in lists["unspaced_beginnings"].split():
        if name[: len(beginning)].lower() == beginning and name[len(beginning) + 1 :]:
            name = name[len(beginning) :]
    if bracketed := _BRACKETED.fullmatch(name):
        # In `IMF (International Monetary Fund)`, the brackets hold the fuller name.
        is_acronym = bracketed[1].isupper() and " " in bracketed[2] and " " not in bracketed[1]
        name = bracketed[2 if is_acronym else 1]
    start, _, last = name.rpartition("-")
    if start and last.lower() in listed("hyphenated_endings"):
        return start
    if (inflected := _AFTER_APOSTROPHE.fullmatch(name)) and name[inflected.end(1) :].islower():
        return inflected[1]
    for ending in () if name.isascii() else lists["unspaced_endings"].split():
        if name.endswith(ending) and len(name) > len(ending) + 1:
            return name.removesuffix(ending).rstrip()
    return name


def _other_conjunction(name: str) -> str:
    return _AMPERSAND.sub(" and ", name) if "&" in name else _conjunction().sub(" & ", name)


def _inverted(name: str) -> str:
    start, _, head = name.rpartition(" ")
    is_inverted = start and head.lower() in listed("inverted_heads")
    return f"{head} {word_lists()['inverted_joint']} {start}" if is_inverted else name


def _transliterated(name: str) -> str:
    for written, letter in word_lists()["transliterations"].items():
        name = name.replace(written, letter).replace(written.title(), letter.upper())
    return name


def _uninflected(name: str) -> list[str]:
    """What the name may be in the nominative."""
    words = name.split()
    if not 0 < len(words) <= _MOST_INFLECTED_WORDS:
        return []
    if name.endswith(_latin_endings()):
        last_words = _nominatives(words[-1], case_endings("latin"))
        return [" ".join([*words[:-1], last]) for last in last_words]
    endings = [] if name.isascii() else case_endings("cyrillic") + case_endings("greek")
    choices = [_nominatives(word, endings) or [word] for word in words]
    return [" ".join(each) for each in islice(product(*choices), MOST_SPELLINGS)]


def _nominatives(word: str, endings: list[tuple[str, str]]) -> list[str]:
    return [
        word[: -len(ending)] + replacement
        for ending, replacement in endings
        if word.endswith(ending) and len(word) - len(ending) >= _SHORTEST_STEM
    ]


@cache
def _latin_endings() -> tuple[str, ...]:
    return tuple(ending for ending, _ in case_endings("latin"))


@cache
def case_endings(script: str) -> list[tuple[str, str]]:
    """A script's case endings, each with what the name itself ends in."""
    return [rule.partition(">")[::2] for rule in word_lists()["endings"][script].split()]


@cache
def _conjunction() -> re.Pattern[str]:
    return re.compile(f" (?:{'|'.join(word_lists()['conjunctions'].split())}) ", re.IGNORECASE)


@cache
def _ascii_signs() -> tuple[re.Pattern[str], dict[str, tuple[str, ...]]]:
    """What an ASCII name must hold, or end in, to have another spelling. Most names do neither.

    The endings are listed under their last two letters.
    """
    digraphs = [form for each in word_lists()["transliterations"] for form in (each, each.title())]
    joints = [f" {form} " for each in word_lists()["conjunctions"].split() for form in _cases(each)]
    words = [f" {each}" for each in listed("inverted_heads")]
    words += [f"-{each}" for each in listed("hyphenated_endings")]
    endings: dict[str, tuple[str, ...]] = {}
    for ending in (*_latin_endings(), *(form for each in words for form in _cases(each))):
        endings[ending[-2:]] = (*endings.get(ending[-2:], ()), ending)
    return re.compile("|".join(map(re.escape, [*"&(',", *joints, *digraphs]))), endings


def _cases(word: str) -> tuple[str, str, str]:
    return word, word.title(), word.upper()


@cache
def _converter(conversion: str) -> OpenCC:
    return OpenCC(conversion)
