"""The one normalisation of names and words, shared by building and linking.

A name is folded (case, accents and punctuation go) and then hashed to a 64-bit key. Spaces do not
count in the key, so `U.S.`, `US` and `#us` meet; how the name was cased is kept beside it.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged

LOWER_CASE, CAPITALISED, ACRONYM = range(3)
CASE_COUNT = 3
SPACE = 32
# Longer runs of capitals are headlines more often than acronyms.
_LONGEST_ACRONYM = 4
_STEM_LENGTH, _STEM_FACTOR = 6, np.uint32(0x9E3779B1)

# Columns of the folding table. Past its last row there are only ideographs, which stay as they are.
LETTER, IS_UPPER, FOLDED = range(3)
_LONGEST_FOLD = 4
_TABLE_ROWS = 0x20000
_IGNORED = 0
_INVISIBLE = (0xAD, 0x200B, 0x200E, 0x200F, 0xFEFF)

_ACCENTS = [(0x300, 0x36F), (0x591, 0x5C7), (0x64B, 0x65F), (0xFE00, 0xFE0F)]
_UNDECOMPOSED = dict(
    zip(
        "øłđðıħŧþæœ♯",
        ["o", "l", "d", "d", "i", "h", "t", "th", "ae", "oe", "#"],
        strict=True,
    )
)


def fold_character(character: str) -> str:
    """A character without its case and accents: a space if it divides words, or nothing."""
    if character in "'’‘ʼʻ`´™®ـ" or unicodedata.category(character) == "Cf":
        return ""
    folded = ""
    for part in unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold()):
        if part in _UNDECOMPOSED:
            folded += _UNDECOMPOSED[part]
        elif unicodedata.category(part)[0] not in "LMN" and part not in "+#":
            folded += " "
        elif not any(low <= ord(part) <= high for low, high in _ACCENTS):
            folded += part
    return folded[:_LONGEST_FOLD]


@cache
def folding_table() -> Array:
    """What each character folds to. A KB stores it, so a newer Unicode cannot change its keys."""
    table = np.zeros((_TABLE_ROWS, FOLDED + _LONGEST_FOLD), np.int32)
    for code in range(_TABLE_ROWS):
        folded = list(map(ord, fold_character(chr(code))))
        letter = SPACE if SPACE in folded or chr(code) == "#" else sum(folded)
        table[code, : FOLDED + len(folded)] = [letter, chr(code).isupper(), *folded]
    return table


class Names(NamedTuple):
    """Normalised names. The core of a name is what is left without `the` and `'s`."""

    keys: Array
    core_keys: Array
    folded: Ragged  # the cores, with a space before and after every word
    cases: Array  # of the cores
    spellings: Array  # [name, 2]: hashes of the exact characters of the name and of its core


@inline_kernel
def scramble(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: every input bit reaches every output bit."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inline_kernel
def extend_key(key: np.uint64, character: int) -> np.uint64:
    """The key of a string, from the key of all but its last character. The empty key is 0."""
    key = (key + np.uint64(character)) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@inline_kernel
def key_of(folded: Array, start: int, end: int) -> np.uint64:
    """The key of `folded[start:end]`, which are folded code points.

    A space counts only between digits, so that `1.5` is not `15`.
    """
    key = np.uint64(0)
    for at in range(start, end):
        if folded[at] != SPACE or (
            start < at < end - 1 and 48 <= folded[at - 1] <= 57 and 48 <= folded[at + 1] <= 57
        ):
            key = extend_key(key, folded[at])
    return key


@inline_kernel
def _fold_name(name: Array, table: Array, out: Array, start: int) -> tuple[int, int]:
    """Write `name` [code point], folded, at `out[start:]`; return where it ends, and its case.

    Every word gets one space before and after it. `out` needs room for _LONGEST_FOLD characters for
    each of the name's, and two more.
    """
    out[start] = SPACE
    end = start + 1
    capitals = letters = 0
    for character in name:
        if character >= _TABLE_ROWS:
            out[end] = character
            end += 1
            continue
        before = end
        for column in range(FOLDED, FOLDED + _LONGEST_FOLD):
            folded = table[character, column]
            if folded == _IGNORED:
                break
            # `#` belongs to `C#`, but not to a hashtag.
            if (folded != SPACE and folded != ord("#")) or out[end - 1] != SPACE:
                out[end] = folded
                end += 1
        capitals += table[character, IS_UPPER]
        letters += end > before and out[before] >= ord("a")
    if end == start + 1:  # nothing but symbols, such as `!!!`: they are the name
        for character in name:
            out[end] = character
            end += character > SPACE
    if out[end - 1] != SPACE:
        out[end] = SPACE
        end += 1
    if capitals == 0:
        return end, LOWER_CASE
    return end, ACRONYM if 1 < capitals == letters <= _LONGEST_ACRONYM else CAPITALISED


@inline_kernel
def _core_span(name: Array, table: Array) -> tuple[int, int]:
    """Where `name` [code point] starts and ends without a leading `the` and a final `'s`."""
    start, end = 0, len(name)
    if end > 4 and name[3] < _TABLE_ROWS and table[name[3], LETTER] == SPACE:
        lowered = (name[0] | 32, name[1] | 32, name[2] | 32)
        start = 4 if lowered == (ord("t"), ord("h"), ord("e")) else 0
    if end - start > 2 and name[-1] | 32 == ord("s") and name[-2] in (ord("'"), 0x2019):
        end -= 2
    return start, end


@inline_kernel
def _spelling(name: Array, first_folded: int) -> np.uint32:
    """A hash of the exact characters of `name` [code point], but for the case of the first.

    A title always has that one in upper case, so `first_folded` stands in for it. What no title
    has is left out: white space at the ends, and invisible marks.
    """
    spelling = trimmed = np.uint32(first_folded)
    has_begun = False
    for character in name:
        if character not in _INVISIBLE and (has_begun or character > SPACE):
            spelling = np.uint32(spelling * np.uint32(31) + character) if has_begun else spelling
            trimmed, has_begun = spelling if character > SPACE else trimmed, True
    return trimmed


@kernel
def normalise(names: Ragged, table: Array) -> Names:
    """Fold and key names that are given as code points, by the rules of a folding table.

    Each array of the result has a row for each name, which depends on that name alone.

    >>> from cpsr.kernels.ragged import code_points
    >>> names = normalise(code_points(["São Paulo", "SAO-PAULO", "Paulo"]), folding_table())
    >>> (names.keys == names.keys[0]).tolist()
    [True, True, False]
    """
    count = len(names.bounds) - 1
    folded = np.empty(_LONGEST_FOLD * len(names.values) + 2 * count, np.uint32)
    bounds = np.zeros(count + 1, np.int64)
    keys, core_keys = np.empty(count, np.uint64), np.empty(count, np.uint64)
    cases, spellings = np.empty(count, np.uint8), np.empty((count, 2), np.uint32)
    for i in range(count):
        name = names.values[names.bounds[i] : names.bounds[i + 1]]
        start, end = _core_span(name, table)
        if start > 0:  # `The Hague's` is `The Hague` before it is `Hague`
            name = name[:end]
        bounds[i + 1], cases[i] = _fold_name(name, table, folded, bounds[i])
        keys[i] = core_keys[i] = key_of(folded, bounds[i], bounds[i + 1])
        spellings[i] = _spelling(name, folded[bounds[i] + 1])
        if end - start < len(name):
            bounds[i + 1], cases[i] = _fold_name(name[start:end], table, folded, bounds[i])
            core_keys[i] = key_of(folded, bounds[i], bounds[i + 1])
            spellings[i, 1] = _spelling(name[start:end], folded[bounds[i] + 1])
    return Names(keys, core_keys, Ragged(folded[: bounds[count]], bounds), cases, spellings)


class Words(NamedTuple):
    """The words of some texts. A stem is the hash of a word's first few folded letters."""

    stems: Ragged
    ends: Array  # for each word, where it ends among the texts' code points


@inline_kernel
def _find_runs(text: Array, table: Array, letters: Array, edges: Array) -> int:
    """Write the folded `letters` of a `text` [code point], and count its runs between spaces.

    Run `i` is `letters[edges[2 * i]:edges[2 * i + 1]]`. `edges` needs a place to spare, since every
    character writes to the next one. That keeps the loop free of branches.
    """
    count, was_space = np.uint64(0), True
    for position in range(np.uint64(len(text))):
        character = text[position]
        letter = table[character, LETTER] if character < _TABLE_ROWS else np.int32(character)
        letters[position], edges[count] = letter, position
        count += np.uint64((letter == SPACE) != was_space)
        was_space = letter == SPACE
    edges[count] = len(text)
    return int(np.int64(count) + 1) // 2


@inline_kernel
def _stem_of(letters: Array, start: np.uint32, end: np.uint32) -> tuple[np.uint32, bool]:
    """A hash of the first few of `letters[start:end]` that are not ignored, and whether any is.

    It may read _STEM_LENGTH places, whatever `end` is.
    """
    stem = longer = np.uint32(0)
    is_plain = True
    for place in range(_STEM_LENGTH):
        letter = letters[np.uint32(start + place)]
        longer = np.uint32((longer ^ letter) * _STEM_FACTOR)
        stem = longer if start + place < end else stem
        is_plain &= letter != _IGNORED
    if is_plain:
        return stem, True
    stem, length = np.uint32(0), 0
    for letter in letters[start:end]:
        if letter != _IGNORED and length < _STEM_LENGTH:
            stem, length = np.uint32((stem ^ letter) * _STEM_FACTOR), length + 1
    return stem, length > 0


@inline_kernel
def _split_texts(texts: Ragged, table: Array, letters: Array, edges: Array, words: Words) -> None:
    """Fill in `words` for `split_words`. `letters` and `edges` are scratch."""
    (stems, bounds), count = words.stems, np.uint64(0)
    for text in range(len(bounds) - 1):
        first = texts.bounds[text]
        runs = _find_runs(texts.values[first : texts.bounds[text + 1]], table, letters, edges)
        for run in range(runs):
            start, end = edges[np.uint64(2 * run)], edges[np.uint64(2 * run + 1)]
            (stems[count], is_word), words.ends[count] = _stem_of(letters, start, end), first + end
            count += np.uint64(is_word)
        bounds[text + 1] = count


@kernel
def split_words(texts: Ragged, table: Array) -> Words:
    """The words of texts that are given as code points: a list of stems for each text."""
    size, bounds = len(texts.values) // 2 + len(texts.bounds), np.zeros(len(texts.bounds), np.int64)
    stems, ends = np.empty(size, np.uint32), np.empty(size, np.int32)
    room = len(texts.values) + _STEM_LENGTH
    letters, edges = np.empty(room, np.uint32), np.empty(room, np.uint32)
    _split_texts(texts, table, letters, edges, Words(Ragged(stems, bounds), ends))
    return Words(Ragged(stems[: bounds[-1]], bounds), ends[: bounds[-1]])


@inline_kernel
def word_span(words: Words, text: int, start: int, end: int) -> tuple[int, int]:
    """The first word that the code points `start:end` of a text touch, and the one past the last.

    Code points and words both count over all the texts of `words`.
    """
    first, limit = words.stems.bounds[text], words.stems.bounds[text + 1]
    size = limit - first
    while size > 0:
        half = size // 2
        is_before = words.ends[first + half] <= start
        first += (size - half) * is_before
        size = half
    last = first
    while last < limit and words.ends[last] < end:
        last += 1
    return first, min(last + 1, limit)
