"""Which words of one name meet which of another."""

from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel
from cpsr.names.analysis import LEGAL, MINOR, MOST_WORDS
from cpsr.names.base_forms import base_form_key
from cpsr.names.folding import LOWER_CASE
from cpsr.names.knowledge import RAREST, WordKnowledge
from cpsr.names.spelling import Speller, SpellingScratch, likeness, spelling_scratch
from cpsr.names.words import BLANK, DIGIT, LONGEST_WORD, SYLLABLE, VOWEL, WORD, write_keys

# How words meet: `Abdulrahman` and `Abd al-Rahman` are JOINED, and `J.` and `Jane` are INITIALS.
UNMET, EQUAL, PLURAL, RESPELT, JOINED, INITIALS = range(6)
MEETING = np.dtype([("likeness", "f4"), ("partner", "i2"), ("how", "i1")], align=True)

_LEAST_LIKENESS, _LIKENESS_OF_INITIALS, _LIKENESS_OF_A_PLURAL = 0.12, 0.5, 0.6
_MOST_JOINED, _MOST_PAIRINGS = 4, 256
# A word of `side`, and the run of `count` words from `first` on the other side.
_PAIRING = np.dtype(
    [("gain", "f4"), ("likeness", "f4")]
    + [(name, "i1") for name in ("side", "word", "first", "count", "how")],
    align=True,
)

Pair = tuple[Array, Array]


class Alignment(NamedTuple):
    """What became of the words of two names, and room for working that out."""

    meetings: Array  # MEETING [side, MOST_WORDS]
    pairings: Array
    joined: Array  # one WORD
    spelling: SpellingScratch


def new_alignment() -> Alignment:
    """An alignment that can be used for one pair of names after another."""
    meetings, pairings = np.zeros((2, MOST_WORDS), MEETING), np.zeros(_MOST_PAIRINGS, _PAIRING)
    return Alignment(meetings, pairings, np.zeros(1, WORD), spelling_scratch())


@inline_kernel
def is_same_word(one: np.record, other: np.record) -> bool:
    """Whether two WORDs have the same letters, and are not two Chinese characters."""
    return bool(one.key == other.key and _may_meet(one, other))


@inline_kernel
def _may_meet(one: np.record, other: np.record) -> bool:
    """Whether two WORDs are anything but different Chinese characters."""
    return bool(one.glyph == other.glyph or one.glyph == 0 or other.glyph == 0)


@inline_kernel
def _is_plural(words: tuple[np.record, np.record], one: Array, other: Array) -> bool:
    """Whether either of two WORDs, which have these letters, is the English plural of the other."""
    singulars = base_form_key(one, LOWER_CASE), base_form_key(other, LOWER_CASE)
    return bool(singulars[0] == words[1].key or singulars[1] == words[0].key)


@inline_kernel
def _meet_equals(words: Pair, meetings: Array, most_role: int) -> None:
    """Let the equal words that have a role up to `most_role` meet, in their order."""
    for i, word in enumerate(words[0]):
        for j, other in enumerate(words[1]):
            one, partner = meetings[0, i], meetings[1, j]
            is_open = one.how == partner.how == UNMET and min(word.role, other.role) <= most_role
            if is_open and is_same_word(word, other):
                one.how = partner.how = EQUAL
                one.likeness = partner.likeness = 1
                one.partner, partner.partner = j, i


@inline_kernel
def _initials_run(word: Array, others: Array, letters: Array, meetings: Array) -> int:
    """How many of `others` [word], from the first, have the letters `word` as their initials."""
    taken = 0
    for count, other in enumerate(others):
        if meetings[count].how != UNMET or other.kind == DIGIT or other.length == 1:
            break
        if letters[other.at] == word[taken]:
            taken += 1
        elif other.role != MINOR or count == 0:
            break
        if taken == len(word):
            return count + 1
    return 0


@inline_kernel
def _offer(
    pairing: np.record, place: tuple[int, int, int, int], how: int, alike: float, letters: int
) -> bool:
    """Fill in a _PAIRING, and say whether it is worth keeping."""
    pairing.side, pairing.word, pairing.first, pairing.count = place
    pairing.how, pairing.likeness, pairing.gain = how, alike, alike * (letters + 8)
    return alike >= _LEAST_LIKENESS


@inline_kernel
def _offer_runs(
    words: Pair,
    letters: Pair,
    place: tuple[int, int, int],
    speller: Speller,
    knowledge: WordKnowledge,
    alignment: Alignment,
    offers: int,
) -> int:
    """Offer one word to each run of the other side's words that starts at one place.

    `place` is the side, the word and the run's start. Returns the new number of `offers`.
    """
    side, i, j = place
    word, others, meetings = words[side][i], words[1 - side][j:], alignment.meetings[1 - side, j:]
    own, theirs = letters[side][word.at : word.at + word.length], letters[1 - side]
    pairings, run = alignment.pairings, _initials_run(own, others, theirs, meetings)
    if run:
        gain = len(own) - 1
        offers += _offer(pairings[offers], (side, i, j, run), INITIALS, _LIKENESS_OF_INITIALS, gain)
    joined = alignment.joined[0]
    joined.at, joined.length, joined.kind, joined.rarity = others[0].at, 0, others[0].kind, RAREST
    most, characters = (
        LONGEST_WORD if joined.kind == SYLLABLE else _MOST_JOINED,
        knowledge.characters,
    )
    sounds = characters[own[0]].sound, characters[theirs[joined.at]].sound
    may_start_alike = sounds[0] == sounds[1] or min(sounds) <= VOWEL
    for count, other in enumerate(others[: most if may_start_alike else 1 - side]):
        is_apart = count > 0 and other.gap > BLANK and other.length > 1
        if meetings[count].how != UNMET or other.kind == DIGIT or is_apart:
            break
        length = joined.length + other.length
        if length > LONGEST_WORD or (count and length > 2 + len(own) * 4 // 3):
            break
        joined.length, run_letters = length, theirs[joined.at : joined.at + length]
        if count and 2 + length * 4 // 3 >= len(own):
            write_keys(joined, run_letters, characters)
        elif count or side or min(length, len(own)) == 1 or not _may_meet(word, other):
            continue
        partner, alike, how = joined if count else other, 1.0, JOINED if count else RESPELT
        if not count and word.sound == other.sound and _is_plural((word, other), own, run_letters):
            alike, how = _LIKENESS_OF_A_PLURAL, PLURAL
        elif partner.key != word.key:
            if (word.glyph and other.glyph) or (count and partner.sound != word.sound):
                continue
            alike = likeness(
                (word, partner), (own, run_letters), speller, knowledge, alignment.spelling
            )
        covered = 2 * min(length, len(own))
        offers += _offer(pairings[offers], (side, i, j, count + 1), how, alike, covered)
    return offers


@inline_kernel
def _take_best(pairings: Array, meetings: Array) -> None:
    """Let the words of `pairings` [pairing] meet, best first, unless one has met another."""
    for _ in range(len(pairings)):
        best = pairings[0]
        for pairing in pairings:
            best = pairing if pairing.gain > best.gain else best
        best.gain, one = -1, meetings[best.side, best.word]
        run = meetings[1 - best.side, best.first : best.first + best.count]
        is_open = one.how == UNMET
        for other in run:
            is_open &= other.how == UNMET
        if is_open:
            one.how, one.likeness, one.partner = best.how, best.likeness, best.first
            for other in run:
                other.how, other.likeness, other.partner = best.how, best.likeness, best.word


@inline_kernel
def align(
    words: Pair, letters: Pair, speller: Speller, knowledge: WordKnowledge, alignment: Alignment
) -> None:
    """Fill in the alignment's meetings for two names' `words` [word], which have these `letters`.

    Particles and legal forms meet their equals last, so that they can be part of a joined word.
    """
    meetings, offers = alignment.meetings, 0
    for side in range(2):
        for meeting in meetings[side, : len(words[side])]:
            meeting.how, meeting.likeness = UNMET, 0
    _meet_equals(words, meetings, MINOR - 1)
    for side in range(2):
        for i, word in enumerate(words[side]):
            if meetings[side, i].how == UNMET and word.kind != DIGIT:
                for j, other in enumerate(words[1 - side]):
                    is_minor = min(word.role, other.role) >= MINOR
                    if not is_minor and offers + LONGEST_WORD < _MOST_PAIRINGS:
                        place = side, i, j
                        offers = _offer_runs(
                            words, letters, place, speller, knowledge, alignment, offers
                        )
    _take_best(alignment.pairings[:offers], meetings)
    _meet_equals(words, meetings, LEGAL)
