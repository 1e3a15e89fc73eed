"""What the matcher knows of words: their roles, how common they are, and their other spellings."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from xopen import xopen

from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.hash_table import find_slot, masked_slot, table_size
from cpsr.kernels.ragged import code_points
from cpsr.names.affixes import listed
from cpsr.names.folding import scramble
from cpsr.names.lexicon import (
    CONJUNCTION,
    ENTRY,
    LEADING_FORM,
    LEGAL_FORM,
    SPELT_FORM,
    TITLE,
    lexicon_table,
)
from cpsr.names.words import ROLE_LISTS, character_table, latin_words, split_names

SHIPPED_WORDS = Path(__file__).with_name("learnt-words.json.zst")

# Roles beside those of `cpsr.names.lexicon`. A numeral's value is its entry's `region`.
PARTICLE, KINSHIP, PATRONYMIC_ENDING, ROMAN_NUMERAL = (1 << bit for bit in range(16, 20))

# A rarity is minus ten times the logarithm of a share, and the other shares are out of 255.
RAREST = 160
KNOWN_WORD = np.dtype(
    [
        ("key", "u8"),
        ("rarity", "u1"),  # among the words of all names; never 0
        ("drop", "u1"),  # how often another name of the same thing lacks it
        ("in_people", "u1"),  # the share of its uses that are in people's names
        ("culture_rarity", "u1"),  # among the people of its commonest culture; 0 if none has it
        ("is_ordinary", "u1"),  # whether English often writes it in lower case
        ("text_rarity", "u1"),  # among the words of running text
        ("link_chance", "u1"),  # that Wikipedia links it, where it stands in lower case
    ],
    align=True,
)
_VARIANT = np.dtype([("key", "u8"), ("count", "u4")], align=True)


class LearntWords(msgspec.Struct):
    """The file that `recipes.learn_words` writes."""

    words: list[str]
    columns: dict[str, list[int]]  # the fields of KNOWN_WORD, for each word
    variants: tuple[list[str], list[str], list[int]]  # how often one word stood for another


class WordKnowledge(NamedTuple):
    """The tables in which kernels look words up."""

    characters: Array  # see `character_table`
    roles: Array  # a lexicon's table, by romanised key
    known: Array  # KNOWN_WORD
    variants: Array  # by `pair_key`


def word_keys(words: list[str]) -> Array:
    """The key of each of some words in small Latin letters."""
    keys: Array = split_names(code_points(words), character_table()).words.values["key"]
    return keys


def learnt_words() -> LearntWords:
    """The content of the shipped file."""
    with xopen(SHIPPED_WORDS, "rb", threads=0) as file:
        return msgspec.json.decode(file.read(), type=LearntWords)


@cache
def shipped_knowledge() -> WordKnowledge:
    """What has been learnt of words, with the listed roles."""
    learnt = learnt_words()
    known = np.zeros(len(learnt.words), KNOWN_WORD)
    known["key"] = word_keys(learnt.words)
    for name, column in learnt.columns.items():
        known[name] = column
    ones, others, counts = learnt.variants
    variants = np.zeros(len(counts), _VARIANT)
    variants["key"], variants["count"] = _pair_keys(word_keys(ones), word_keys(others)), counts
    return WordKnowledge(character_table(), _role_table(), _by_key(known), _by_key(variants))


def is_ordinary(name: str) -> bool:
    """Whether each of a name's words is an ordinary English one, or a single letter.

    >>> is_ordinary("Best Buy"), is_ordinary("NOW"), is_ordinary("Gartner")
    (True, True, False)
    """
    words, known = (
        split_names(code_points([name]), character_table()).words.values,
        shipped_knowledge().known,
    )
    return all(
        length == 1 or look_up(known, np.uint64(key))["is_ordinary"]
        for key, length in words[["key", "length"]].tolist()
    )


def _role_table() -> Array:
    def own(name: str) -> list[str]:
        return list(ROLE_LISTS[name].split())

    lists = [
        (sorted(listed("legal_forms")) + own("share_classes"), LEGAL_FORM),
        (sorted(listed("leading_forms")), LEADING_FORM),
        (own("legal_forms"), LEGAL_FORM | SPELT_FORM),
        (sorted(listed("titles")) + own("titles"), TITLE),
        (sorted(listed("conjunctions")), CONJUNCTION),
        (own("particles"), PARTICLE),
        (own("kinship"), PARTICLE | KINSHIP),
        (own("patronymic_endings"), PATRONYMIC_ENDING),
        (own("roman_numerals"), ROMAN_NUMERAL),
    ]
    parts = []
    for words, role in lists:
        joined = ["".join(filter(str.isalpha, "".join(each))) for each in latin_words(words)]
        entries = np.zeros(len(words), ENTRY)
        entries["key"], entries["roles"] = word_keys(joined), role
        entries["region"] = np.arange(1, len(words) + 1) * (role == ROMAN_NUMERAL)
        parts.append(entries)
    return lexicon_table(np.concatenate(parts))


@inline_kernel
def pair_key(one: np.uint64, other: np.uint64) -> np.uint64:
    """One key for two words, in either order."""
    return scramble(one) + scramble(other)


@kernel
def _pair_keys(ones: Array, others: Array) -> Array:
    """The `pair_key` [pair] of each of `ones` and `others` [pair]."""
    return np.array([pair_key(ones[i], others[i]) for i in range(len(ones))], np.uint64)


@kernel
def _by_key(rows: Array) -> Array:
    """A hash table of `rows` [row], whose keys are not 0."""
    table = np.zeros(table_size(len(rows)), rows.dtype)
    for row in rows:
        table[find_slot(table["key"], table["key"], row.key, masked_slot(table, row.key))] = row
    return table


@inline_kernel
def look_up(table: Array, key: np.uint64) -> np.record:
    """The row of `known` or `variants` that has a key; all zeros if none has."""
    row: np.record = table[find_slot(table["key"], table["key"], key, masked_slot(table, key))]
    return row
