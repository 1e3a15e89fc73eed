"""Splitting a name or a text into words, each in Latin letters and with keys for how it sounds."""

import tomllib
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from opencc import OpenCC

from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.names.folding import extend_key, fold_character

ROLE_LISTS = tomllib.loads(Path(__file__).with_name("roles.toml").read_text(encoding="utf-8"))

# Kinds of character. The first five are also the gap before a word, which is the widest in it.
# An abjad, such as Arabic, leaves out the vowels. A syllable is a character of a script that has no
# spaces, and is a word by itself.
JOINED, BLANK, STOP, COMMA, WALL, _APOSTROPHE, _IGNORED, _SIGN, DIGIT, LETTER, ABJAD, SYLLABLE = (
    range(12)
)
_SYLLABIC_SCRIPTS = ("CJK", "HIRAGANA", "HANGUL", "HALFWIDTH", "THAI", "LAO", "KHMER")
_MARKS = {BLANK: "-‐‑–&/", STOP: ".", COMMA: ",，、", _APOSTROPHE: "'’‘ʼʻ`´", _SIGN: "+#"}
# Kinds of sound. The other consonants follow.
SILENT, VOWEL, _GLIDE, _SIBILANT, _DENTAL = range(5)

_LONGEST_ROMANISATION, LONGEST_WORD = 7, 40
_TABLE_ROWS, _LAST_IDEOGRAPH = 0x20000, 0x3FFFF
_CONSONANTS_OF_A_SOUND = 4

_CHARACTER = np.dtype(
    [
        ("letters", "u1", (_LONGEST_ROMANISATION,)),
        ("count", "i1"),
        ("glyph", "u4"),  # a Chinese character in its simplified form, or else 0
        ("kind", "i1"),
        ("is_small", "?"),  # or a digit or a sign, which have no case
        ("sound", "i1"),  # of a small Latin letter
    ],
    align=True,
)

WORD = np.dtype(
    [
        ("key", "u8"),  # of its letters
        ("sound", "u4"),  # a coarse key, which `Qadhafi` shares with `Gaddafi` and with `Kitab`
        ("skeleton", "u4"),  # a finer one, which also knows where the vowels are
        ("glyph", "u4"),  # keeps apart Chinese characters that sound alike
        ("at", "i4"),  # where its letters start
        ("start", "i4"),  # in the code points of its name or text
        ("end", "i4"),
        ("length", "i1"),
        ("kind", "i1"),
        ("gap", "i1"),
        ("is_lower", "?"),
        # `cpsr.names.analysis` fills in the rest.
        ("role", "i1"),
        ("place", "i1"),  # among a person's words, once `Doe, Jane` is read as `Jane Doe`
        ("rarity", "u1"),
        ("drop", "u1"),
    ],
    align=True,
)


class SplitNames(NamedTuple):
    """The WORD rows of some names or texts, and the Latin letters of all of them, end to end."""

    words: Ragged
    letters: Array


def _describe(character: str) -> tuple[int, str]:
    """A character's kind, and its Latin letters."""
    for kind, marks in _MARKS.items():
        if character in marks:
            return kind, character * (kind == _SIGN)
    folded = fold_character(character)
    if folded and not folded.strip():
        return BLANK if character.isspace() else WALL, ""
    latin = folded if folded.isascii() else anyascii(character)
    latin = "".join(filter(str.isalnum, latin.lower()))[:_LONGEST_ROMANISATION]
    if not latin or latin.isdigit():
        return DIGIT if latin else _IGNORED, latin
    if unicodedata.bidirectional(character) in ("R", "AL"):
        return ABJAD, latin
    is_syllable = unicodedata.name(character, "").startswith(_SYLLABIC_SCRIPTS)
    return SYLLABLE if is_syllable else LETTER, latin


@cache
def character_table() -> Array:
    """A row for each code point: how `split_names` reads it."""
    table = np.zeros(_TABLE_ROWS, _CHARACTER)
    table["kind"] = WALL
    known = [c for c in map(chr, range(_TABLE_ROWS)) if c.isprintable() or c.isspace()]
    known += [c for c in map(chr, range(0xFF00)) if unicodedata.category(c) == "Cf"]
    codes, (kinds, latin) = code_points(known).values, zip(*map(_describe, known), strict=True)
    table["kind"][codes], table["count"][codes] = kinds, list(map(len, latin))
    table["is_small"][codes] = [each.islower() or not each.isalpha() for each in known]
    table["letters"][codes] = np.array(latin, f"S{_LONGEST_ROMANISATION}")[:, None].view("u1")
    ideographs = np.arange(0x3400, 0xA000)
    simplified = OpenCC("t2s").convert(" ".join(map(chr, ideographs.tolist())))
    table[ideographs] = table[glyphs := code_points(simplified.split(" ")).values % _TABLE_ROWS]
    table["glyph"][ideographs], table["kind"][ideographs] = glyphs, SYLLABLE
    for sound, letters in enumerate(" ".join(ROLE_LISTS["sounds"].values()).split(), VOWEL):
        table["sound"][list(letters.encode())] = sound
    return table


@inline_kernel
def write_keys(word: np.record, letters: Array, characters: Array) -> None:
    """Set a WORD's three keys from its `letters` [letter]. No final `s` or vowel is heard."""
    key = sound = skeleton = heard = np.uint64(0)
    for letter in letters:
        key = extend_key(key, letter)
    end = len(letters) - (len(letters) > 3 and letters[-1] == ord("s"))
    last = last_consonant = consonants = 0
    for at in range(end):
        kind = int(characters[letters[at]].sound)
        is_affricate = at + 1 < end and characters[letters[at + 1]].sound == _SIBILANT
        if kind in (SILENT, last) or (kind == _DENTAL and is_affricate):
            continue
        heard, last = extend_key(heard, kind), kind
        skeleton = skeleton if kind == VOWEL else heard
        if kind > _GLIDE and kind != last_consonant and consonants < _CONSONANTS_OF_A_SOUND:
            sound, last_consonant, consonants = extend_key(sound, kind), kind, consonants + 1
    is_number = word.kind == DIGIT
    word.key = key
    word.sound = (key if is_number else extend_key(sound, 1)) >> np.uint64(32)
    word.skeleton = (key if is_number or skeleton == 0 else skeleton) >> np.uint64(32)


@inline_kernel
def _is_possessive(text: Array, at: int, characters: Array) -> bool:
    """Whether the apostrophe at a place in `text` [code point] is that of a final `'s`."""
    is_last = at + 2 >= len(text) or characters[text[at + 2] % _TABLE_ROWS].kind < _APOSTROPHE
    return bool(at + 1 < len(text) and text[at + 1] | 32 == ord("s") and is_last)


@inline_kernel
def _split(text: Array, characters: Array, words: Array, letters: Array, used: int) -> int:
    """Write the `words` of a `text` [code point], with their `letters` from place `used` on.

    Returns how many there are. Digits are a word apart from the letters beside them.
    """
    count, gap, is_open, skipped = 0, WALL, False, -1
    for at in range(len(text)):
        is_rare_ideograph = _TABLE_ROWS <= text[at] <= _LAST_IDEOGRAPH
        row = characters[text[at] if text[at] < _TABLE_ROWS else ord("x") * is_rare_ideograph]
        kind = SYLLABLE if is_rare_ideograph else int(row.kind)
        if kind == _APOSTROPHE and is_open and _is_possessive(text, at, characters):
            kind, skipped = BLANK, at + 1
        elif kind == _SIGN:  # it belongs to `C++` and `C#`, but not to a hashtag
            kind = DIGIT if is_open else BLANK
        if kind <= WALL:
            gap, is_open = max(gap, kind), False
        elif kind >= DIGIT and at != skipped:
            if not is_open or kind == SYLLABLE or kind != words[count - 1].kind:
                word, count = words[count], count + 1
                word.at, word.start, word.length, word.kind, word.gap = used, at, 0, kind, gap
                word.glyph, word.is_lower = text[at] if is_rare_ideograph else row.glyph, True
            word, gap, is_open = words[count - 1], JOINED, True
            word.end, word.is_lower = at + 1, word.is_lower & row.is_small
            for i in range(min(row.count, LONGEST_WORD - word.length)):
                letters[used], used = row.letters[i], used + 1
                word.length += 1
        elif kind == _IGNORED and is_open:  # such as an accent after its letter
            words[count - 1].end = at + 1
    for word in words[:count]:
        write_keys(word, letters[word.at : word.at + word.length], characters)
    return count


@kernel
def split_names(names: Ragged, characters: Array) -> SplitNames:
    """The words of `names` [name][code point], which may be whole texts.

    >>> split = split_names(code_points(["Zoë O'Neill's", "Евгений"]), character_table())
    >>> split.letters.tobytes(), split.words.bounds.tolist()
    (b'zoeoneillevgeniy', [0, 2, 3])
    """
    words, bounds = np.empty(len(names.values), WORD), np.zeros(len(names.bounds), np.int64)
    letters, used = np.empty(_LONGEST_ROMANISATION * len(names.values), np.uint8), 0
    for i in range(len(bounds) - 1):
        name = names.values[names.bounds[i] : names.bounds[i + 1]]
        bounds[i + 1] = bounds[i] + _split(name, characters, words[bounds[i] :], letters, used)
        if bounds[i + 1]:
            used = words[bounds[i + 1] - 1].at + words[bounds[i + 1] - 1].length
    return SplitNames(Ragged(words[: bounds[-1]], bounds), letters[:used])


def latin_words(names: list[str]) -> list[list[str]]:
    """Each name's words in small Latin letters.

    >>> latin_words(["José O'Neill-Smith", "王伟"])
    [['jose', 'oneill', 'smith'], ['wang', 'wei']]
    """
    (words, bounds), letters = split_names(code_points(names), character_table())
    text, starts = letters.tobytes().decode(), words["at"].tolist()
    flat = [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
    return [
        flat[start:end]
        for start, end in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)
    ]
