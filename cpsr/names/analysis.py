"""The analysis of a name: the role of each of its words, and how common the whole is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch, view_kernel
from cpsr.kernels.hash_table import masked_slot
from cpsr.kernels.ragged import code_points, read_only
from cpsr.names.folding import extend_key, key_of
from cpsr.names.knowledge import (
    KINSHIP,
    PARTICLE,
    PATRONYMIC_ENDING,
    RAREST,
    ROMAN_NUMERAL,
    WordKnowledge,
    look_up,
    shipped_knowledge,
)
from cpsr.names.lexicon import TITLE, entry_of, organisation_span
from cpsr.names.words import COMMA, DIGIT, SYLLABLE, SplitNames, split_names

MOST_WORDS = 32  # the rest of a longer name is not compared

# A word's role. Every name gets those of a person, which are read only if it is compared as one.
# The roles up to NUMERAL are the name's content.
GIVEN, MIDDLE, PATRONYMIC, SURNAME, HONORIFIC, NUMERAL, INITIAL, MINOR, LEGAL = range(9)

_SHORTEST_PATRONYMIC, _ENDING = 7, 4
_UNKNOWN_IN_PEOPLE = 0.5
_UNLISTED_CULTURE_RARITY, _RARITY_OF_AN_INITIAL = 115, 28
_A_NAME_ALONE = 78  # as a rarity
_AHEAD = 16

HEAD = np.dtype(
    [
        ("signature", "u8"),  # a bit for each pair of letters in its content
        ("sounds", "u8"),  # and one for the sound of each word there
        ("rarity", "f4"),  # of its content, summed, where the rarest word has 1
        ("person_rarity", "f4"),  # minus the logarithm of the share of a culture that bears it
        ("in_people", "f4"),  # how much its words are those of people's names
        ("text_rarity", "u1"),  # that of its rarest word in running text
        ("link_chance", "u1"),  # that of its most linked word
        ("last_sound", "u1"),  # the place among `sounds` of its last word of content
        ("content", "i1"),  # how many words of content it has
        ("initials", "i1"),
        ("has_legal_form", "?"),
        ("is_ordinary", "?"),  # whether they are all ordinary English words
        ("is_lower", "?"),
    ],
    align=True,
)


class AnalysedNames(NamedTuple):
    """Names that are ready to be compared."""

    heads: Array  # HEAD
    words: Array  # WORD
    bounds: Array  # of each name's words
    letters: Array


def analyse(
    names: Sequence[str], knowledge: WordKnowledge, lacks_form: Array | None = None
) -> AnalysedNames:
    """Analyse names. `lacks_form` marks those that can have no legal form, as Mr `Sa` cannot.

    >>> names = analyse(["DOE, Jane Petrovna", "Zentrix Fund II S.A."], shipped_knowledge())
    >>> roles = [SURNAME, GIVEN, PATRONYMIC, GIVEN, SURNAME, NUMERAL, LEGAL, LEGAL]
    >>> names.words["role"].tolist() == roles
    True
    """
    lacks_form = np.zeros(len(names), bool) if lacks_form is None else lacks_form
    split = split_names(code_points(names), knowledge.characters)
    return read_only(_analyse(split, lacks_form, knowledge))


def without_legal_forms(name: str) -> str:
    """The name without the legal forms and club letters at its ends, but never nothing.

    >>> without_legal_forms("Samsung Electronics Co., Ltd."), without_legal_forms("FC Porto")
    ('Samsung Electronics', 'Porto')
    """
    words = analyse([name], shipped_knowledge()).words
    kept = words[words["role"] != LEGAL]
    return name[kept["start"][0] : kept["end"][-1]] if len(kept) < len(words) else name


@view_kernel
def words_of(names: AnalysedNames, name: int) -> Array:
    """The words [word] of one name that are compared."""
    return names.words[names.bounds[name] : names.bounds[name + 1]][:MOST_WORDS]


@inline_kernel
def mark_letters(signature: np.uint64, letters: Array) -> np.uint64:
    """A signature with a bit more for each pair of a word's `letters`, its two ends among them."""
    last = np.uint64(0)
    for at in range(len(letters) + 1):
        letter = np.uint64(letters[at] if at < len(letters) else 1)
        mixed = (last * np.uint64(131) + letter) * np.uint64(0x9E3779B97F4A7C15)
        signature, last = signature | np.uint64(1) << (mixed >> np.uint64(58)), letter
    return signature


@inline_kernel
def sound_bit(word: np.record) -> np.uint64:
    """A WORD's bit among the `sounds` of a HEAD."""
    return np.uint64(1) << np.uint64(word.sound % 64)


@inline_kernel
def read_as_number(word: np.record, value: int) -> None:
    """Give a WORD in Roman numerals the keys of its digits."""
    tens = extend_key(np.uint64(0), ord("0") + value // 10) if value > 9 else np.uint64(0)
    word.key = extend_key(tens, ord("0") + value % 10)
    word.sound = word.skeleton = word.key >> np.uint64(32)


@inline_kernel
def _write_listed_roles(words: Array, letters: Array, roles: Array) -> None:
    """Give `words` [word] the roles that they have by themselves, and MIDDLE if they have none."""
    follows_kinship = False
    for i, word in enumerate(words):
        entry, end = entry_of(roles, word.key), word.at + word.length
        listed = entry.roles if word.kind != SYLLABLE else np.uint32(0)
        is_last = i + 1 == len(words) or words[i + 1].gap == COMMA
        if word.kind == DIGIT:
            word.role = NUMERAL
        elif listed & ROMAN_NUMERAL and word.length > 1:
            read_as_number(word, entry.region)
            word.role = NUMERAL if i else MIDDLE  # `Xi Jinping`
        elif listed & PARTICLE and not is_last and (word.length > 1 or (i and word.is_lower)):
            word.role = MINOR
        elif word.length == 1 and word.kind != SYLLABLE:
            word.role = INITIAL
        elif follows_kinship or (
            word.length >= _SHORTEST_PATRONYMIC
            and entry_of(roles, key_of(letters, end - _ENDING, end)).roles & PATRONYMIC_ENDING
        ):
            word.role = PATRONYMIC
        else:
            word.role = HONORIFIC if listed & TITLE else MIDDLE
        follows_kinship = listed & KINSHIP != 0 or (follows_kinship and word.role == MINOR)


@inline_kernel
def _write_person_roles(words: Array) -> None:
    """Give `words` [word] their places, and make the first a given name and the last a surname.

    If there is a comma, all that stands before it is the surname. So is the first of three words
    that end in a patronymic.
    """
    comma, last = 0, -1
    for i in range(len(words) - 1, 0, -1):
        comma = i if words[i].gap == COMMA and words[i].role != LEGAL else comma
    if not comma and len(words) == 3 and words[2].role == PATRONYMIC and words[1].role == MIDDLE:
        comma = 1
    has_given = False
    for place in range(len(words)):
        i = (place + comma) % len(words)
        word = words[i]
        word.place = place
        if word.role in (MIDDLE, PATRONYMIC) or (word.role == HONORIFIC and has_given):
            role = MIDDLE if word.role == HONORIFIC else word.role
            word.role, last = SURNAME if i < comma else role if has_given else GIVEN, i
        has_given |= word.role in (GIVEN, INITIAL)
    if last >= 0 and not (comma and words[last].role == GIVEN):
        words[last].role = SURNAME


@inline_kernel
def _write_head(head: np.record, words: Array, letters: Array, known: Array) -> None:
    """Fill in a HEAD, and how common each of its `words` [word] is."""
    signature, content, rarity, in_people = np.uint64(0), 0, 0, 0.0
    person_rarity = 0
    head.is_ordinary = head.is_lower = True
    for word in words:
        entry = look_up(known, word.key)
        word.rarity, word.drop = entry.rarity if entry.key else RAREST, entry.drop
        head.is_lower &= word.is_lower
        head.has_legal_form |= word.role == LEGAL
        head.initials += word.role == INITIAL
        if word.role <= NUMERAL:
            signature = mark_letters(signature, letters[word.at : word.at + word.length])
            head.sounds, head.last_sound = head.sounds | sound_bit(word), word.sound % 64
            content, rarity = content + 1, rarity + word.rarity
            in_people += entry.in_people / 255 if entry.key else _UNKNOWN_IN_PEOPLE
            head.text_rarity = max(head.text_rarity, entry.text_rarity if entry.key else RAREST)
            head.link_chance = max(head.link_chance, entry.link_chance)
            head.is_ordinary &= entry.is_ordinary != 0 or word.role == NUMERAL
        person_rarity += _RARITY_OF_AN_INITIAL * (word.role == INITIAL)
        if word.role < HONORIFIC:
            person_rarity += entry.culture_rarity or _UNLISTED_CULTURE_RARITY
    head.signature, head.content, head.rarity = signature, content, rarity / RAREST
    head.person_rarity, head.in_people = person_rarity / 10, in_people / max(content, 1)


@inline_kernel
def _write_roles(
    words: Array, letters: Array, lacks_form: bool, knowledge: WordKnowledge, edges: Array
) -> None:
    """Give one name's `words` [word] their roles. `edges` [MOST_WORDS + 1] is scratch."""
    roles = knowledge.roles
    _write_listed_roles(words, letters, roles)
    if len(words) > 1 and not lacks_form:
        for i, word in enumerate(words):
            edges[i], edges[i + 1] = word.at, word.at + word.length
        first, end = organisation_span(letters, edges, len(words), roles)
        # One very common word is no name, so `Bank-e Tat` has no legal form.
        rarity = look_up(knowledge.known, words[first].key).rarity
        first, end = (
            (0, len(words)) if end - first == 1 and 0 < rarity < _A_NAME_ALONE else (first, end)
        )
        for i, word in enumerate(words):
            word.role = word.role if first <= i < end else LEGAL
    has_content = False
    for word in words:
        has_content |= word.role <= NUMERAL
    for word in words[: 0 if has_content else len(words)]:  # as in `A. B.` and `Of`
        word.role = word.role if word.role == LEGAL else MIDDLE
    _write_person_roles(words)


@kernel
def _analyse(split: SplitNames, lacks_form: Array, knowledge: WordKnowledge) -> AnalysedNames:
    """Analyse names whose words have been split. `lacks_form` is [name]."""
    (words, bounds), edges = split.words, np.empty(MOST_WORDS + 1, np.int64)
    names = AnalysedNames(np.zeros(len(lacks_form), HEAD), words, bounds, split.letters)
    for word in words:
        word.role = word.place = word.rarity = word.drop = 0
    for name, head in enumerate(names.heads):
        own = words_of(names, name)
        for word in words[bounds[name] + _AHEAD : bounds[name + 1] + _AHEAD]:
            prefetch(knowledge.known, masked_slot(knowledge.known, word.key))
        _write_roles(own, split.letters, lacks_form[name], knowledge, edges)
        _write_head(head, own, split.letters, knowledge.known)
    return names
