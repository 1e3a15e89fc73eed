"""The features of two aligned names, from which a network tells whether they are one name."""

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel
from cpsr.names.alignment import INITIALS, JOINED, PLURAL, RESPELT, UNMET, Pair, is_same_word
from cpsr.names.analysis import (
    GIVEN,
    HONORIFIC,
    INITIAL,
    LEGAL,
    MIDDLE,
    MINOR,
    NUMERAL,
    PATRONYMIC,
    SURNAME,
    mark_letters,
    sound_bit,
)
from cpsr.names.knowledge import RAREST
from cpsr.names.labels import PERSON, TERM, UNKNOWN

# The kinds of match, in the order of `MatchKind`.
EXACT, VARIANT, PART = range(3)

# Each name has these. A word is "left" if it has met none of the other name's.
_SIDE_FEATURES = (
    *("met", "met_share", "rarest_met", "left", "left_words", "rarest_left", "needed"),
    *("most_needed", "first_met", "last_met", "numerals_left", "initials_left", "minor_left"),
    *("legal_met", "legal_left", "shortened", "person_rarity"),
    *("given_met", "given_left", "middle_left", "patronymic_left", "surname_met", "surname_left"),
    "honorific_left",
)
# These need no alignment, and so can tell quickly that two names are not worth one.
SCREEN_FEATURES = (
    *("one", "is_person", "shared_letters", "sounded_share", "rarest_sounded", "first_sounded"),
    *("least_spelt", "unspelt_letters"),
    *(
        f"{side}_{name}"
        for name in ("letters", "letters_met", "sounds_met", "words", "in_people", "is_ordinary")
        for side in ("mention", "listed")
    ),
)
_PAIR_FEATURES = (
    *SCREEN_FEATURES,
    *("is_untyped", "weakest", "respelt", "joined", "out_of_order", "surname_moved"),
    *("given_moved", "clash", "feminine", "plurals", "is_same_content"),
)
_SCREEN_WIDTH = len(SCREEN_FEATURES)
_SIDE = np.dtype([(name, "f4") for name in _SIDE_FEATURES])
_PAIR = np.dtype([(name, "f4") for name in _PAIR_FEATURES])
COMPARISON_FEATURES = _PAIR_FEATURES + tuple(
    f"{side}_{name}" for side in ("mention", "listed") for name in _SIDE_FEATURES
)

Features = tuple[Array, Array, Array]


def new_features() -> Features:
    """One row of COMPARISON_FEATURES: as floats, as the pair's record, and as the two names'."""
    values, cut = np.zeros(len(COMPARISON_FEATURES), np.float32), len(_PAIR_FEATURES)
    return values, values[:cut].view(_PAIR), values[cut:].view(_SIDE)


@inline_kernel
def count_bits(bits: np.uint64) -> int:
    """How many bits are set. The compiler makes one instruction of it."""
    count = 0
    while bits:
        bits, count = bits & (bits - np.uint64(1)), count + 1
    return count


@inline_kernel
def is_exact(words: Pair) -> bool:
    """Whether two names have the same `words` [word], as written or with the surname moved last."""
    as_written = as_read = len(words[0]) == len(words[1]) > 0
    for i, word in enumerate(words[0][: len(words[0]) * as_written]):
        as_written &= is_same_word(word, words[1][i])
        same_place = (int(word.place) + len(words[1]) - words[1][0].place) % len(words[1])
        as_read &= is_same_word(word, words[1][same_place])
    return as_written or as_read


@inline_kernel
def _describe_person(word: np.record, meeting: np.record, row: np.record) -> None:
    """Add one word of a person's name to its _SIDE row."""
    is_left = meeting.how == UNMET
    if word.role == GIVEN:
        row.given_met, row.given_left = meeting.likeness, is_left
    elif word.role == SURNAME:
        row.surname_met += meeting.likeness
        row.surname_left += is_left
    row.middle_left += is_left and word.role == MIDDLE
    row.patronymic_left += is_left and word.role == PATRONYMIC
    row.honorific_left += is_left and word.role == HONORIFIC


@inline_kernel
def _describe_side(
    head: np.record, words: Array, meetings: Array, is_person: bool, row: np.record
) -> None:
    """Fill in the _SIDE `row` of zeros for one name's `words` and `meetings` [word]."""
    first, last = 255, -1
    for i, word in enumerate(words):
        meeting, rarity = meetings[i], word.rarity / RAREST
        is_left, place = meeting.how == UNMET, word.place if is_person else i
        if word.role == LEGAL:
            row.legal_met, row.legal_left = (
                max(row.legal_met, not is_left),
                max(row.legal_left, is_left),
            )
        elif word.role == MINOR:
            row.minor_left += is_left / 2
        elif is_left:
            needed = -np.log((word.drop + 2) / 257) / 5
            row.numerals_left += word.role == NUMERAL
            row.initials_left += word.role == INITIAL
            row.left, row.left_words = row.left + rarity / 2, row.left_words + 0.5
            row.rarest_left, row.needed = max(row.rarest_left, rarity), row.needed + needed / 2
            row.most_needed = max(row.most_needed, needed)
        elif meeting.how == INITIALS:
            row.shortened += 0.5
        else:
            row.met += rarity * meeting.likeness / 2
            row.rarest_met = max(row.rarest_met, rarity * meeting.likeness)
        if word.role < MINOR and place < first:
            first, row.first_met = place, meeting.likeness
        if word.role < MINOR and place > last:
            last, row.last_met = place, meeting.likeness
        if is_person:
            _describe_person(word, meeting, row)
    row.met_share = min(2 * row.met / max(head.rarity, 0.1), 1)
    row.left, row.left_words, row.needed = (
        min(row.left, 3),
        min(row.left_words, 3),
        min(row.needed, 3),
    )
    row.person_rarity = min(head.person_rarity, 30) / 20 * is_person


@inline_kernel
def _describe_meetings(
    words: Pair, letters: Pair, meetings: Array, is_person: bool, row: np.record
) -> None:
    """Fill in how well, and in what order, the first name's words have met the second's."""
    row.weakest = 1
    for i, word in enumerate(words[0]):
        meeting = meetings[0, i]
        if meeting.how == UNMET or word.role >= MINOR:
            continue
        partner = words[1][meeting.partner]
        row.weakest = min(row.weakest, meeting.likeness if meeting.how != INITIALS else 1)
        row.respelt += (meeting.how in (RESPELT, JOINED)) / 2
        row.plurals += (meeting.how == PLURAL) / 2
        row.joined = max(row.joined, meeting.how == JOINED)
        if is_person and meeting.how == RESPELT:  # as a woman's name often differs from a man's
            ends = (
                letters[0][word.at + word.length - 1],
                letters[1][partner.at + partner.length - 1],
            )
            row.feminine += (ends[0] == ord("a")) != (ends[1] == ord("a")) and ord("h") not in ends
        if is_person:
            row.surname_moved += (word.role == SURNAME) != (partner.role == SURNAME)
            row.given_moved += (word.role == GIVEN) != (partner.role == GIVEN)
        for k, earlier in enumerate(words[0][:i]):
            before = meetings[0, k]
            if before.how != UNMET and earlier.role < MINOR:
                is_swapped = before.partner > meeting.partner
                if is_person:
                    their_place = words[1][before.partner].place
                    is_swapped = (earlier.place < word.place) != (their_place < partner.place)
                row.out_of_order = min(row.out_of_order + is_swapped / 2, 1.5)


@inline_kernel
def describe_heads(
    heads: tuple[np.record, np.record], words: Array, letters: Array, kind: int, features: Features
) -> None:
    """Fill in the SCREEN_FEATURES of a mention, which has `words` [word], and a listed name.

    `letters` are those of the mentions, and `kind` is the listed name's type.
    """
    (one, other), row = heads, features[1][0]
    row.one, row.is_person = 1, kind == PERSON or (kind == UNKNOWN and other.in_people > 0.5)
    own, theirs = max(count_bits(one.signature), 1), max(count_bits(other.signature), 1)
    both, sounds = (
        count_bits(one.signature & other.signature),
        count_bits(one.sounds & other.sounds),
    )
    row.shared_letters = both / (own + theirs - both)
    row.mention_letters, row.listed_letters = own / 32, theirs / 32
    row.mention_letters_met, row.listed_letters_met = both / own, both / theirs
    row.mention_sounds_met = sounds / max(count_bits(one.sounds), 1)
    row.listed_sounds_met = sounds / max(count_bits(other.sounds), 1)
    row.mention_words, row.listed_words = min(one.content, 8) / 4, min(other.content, 8) / 4
    row.mention_in_people, row.listed_in_people = one.in_people, other.in_people
    row.mention_is_ordinary, row.listed_is_ordinary = one.is_ordinary, other.is_ordinary
    total = rarest = row.unspelt_letters = 0
    row.least_spelt = 1
    for word in words:
        if word.role <= NUMERAL and not other.sounds & sound_bit(word):
            marks = mark_letters(np.uint64(0), letters[word.at : word.at + word.length])
            missing = count_bits(marks & ~other.signature)
            row.least_spelt = min(row.least_spelt, 1 - missing / count_bits(marks))
            row.unspelt_letters = min(row.unspelt_letters + missing / 8, 2)
        rarity = word.rarity * ((word.role <= NUMERAL) & (other.sounds & sound_bit(word) != 0))
        total, rarest = total + rarity, max(rarest, rarity)
    row.sounded_share, row.rarest_sounded = total / max(RAREST * one.rarity, 1), rarest / RAREST
    row.first_sounded = other.sounds & sound_bit(words[0]) != 0


@inline_kernel
def describe_pair(
    heads: tuple[np.record, np.record],
    words: Pair,
    letters: Pair,
    meetings: Array,
    kind: int,
    features: Features,
) -> int:
    """Fill in the features that `describe_heads` has left, and return VARIANT or PART.

    A mention is a part if each of its words is likely one of the listed name's, which has more.
    """
    values, pair, mention, listed = features[0], features[1][0], features[2][0], features[2][1]
    values[_SCREEN_WIDTH:] = 0
    is_person, pair.is_untyped = pair.is_person > 0, kind == UNKNOWN
    _describe_side(heads[0], words[0], meetings[0], is_person, mention)
    _describe_side(heads[1], words[1], meetings[1], is_person, listed)
    _describe_meetings(words, letters, meetings, is_person, pair)
    pair.clash = min(mention.rarest_left, listed.rarest_left)
    # They differ only in particles, or in a legal form that just one of them has. Terms may also
    # differ in number and in word order.
    differences = pair.respelt + (pair.out_of_order + pair.plurals) * (kind != TERM)
    differences += mention.legal_left * (listed.legal_left + listed.minor_left + is_person)
    differences += mention.minor_left * listed.legal_left
    differences += mention.left_words + listed.left_words + mention.shortened + listed.shortened
    pair.is_same_content = differences == 0
    has_met = mention.left_words == 0 and pair.weakest >= 0.5 and pair.feminine == 0
    return PART if has_met and listed.left_words > 0 else VARIANT
