"""An index of names, which gives the few that are worth comparing with a mention.

Each name is entered under several keys. A mention looks up those that it would have itself.
"""

from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch, view_kernel
from cpsr.kernels.ragged import Ragged
from cpsr.names.analysis import (
    LEGAL,
    MINOR,
    MOST_WORDS,
    NUMERAL,
    AnalysedNames,
    mark_letters,
    words_of,
)
from cpsr.names.folding import extend_key, scramble
from cpsr.names.words import BLANK, LONGEST_WORD, WORD, write_keys

# Kinds of key, which are a key's last bits.
KEY_KINDS = 8
(
    VERBATIM,  # all the words, in their order
    ALL_WORDS,  # the same in any order
    SKELETONS,  # those of the content, in any order; a person has more, for parts of the name
    TWO_SOUNDS,  # the sounds of two words
    ONE_SKELETON,  # the skeleton of one word, or of several that are run together
    ONE_SOUND,  # the sound of the same, if it is long
    ACRONYM,  # a name's initials
    AS_ACRONYM,  # a short name of one word
) = range(KEY_KINDS)
# A key that leads to more names than this tells none of them, and is not followed.
MOST_NAMES = np.array([2**31, 2**31, 200, 100, 40, 100, 4, 4])
# How much of their signatures two keys must have in common for their names to be compared.
LEAST_SHARED = np.array([0, 0, 0.4, 0.5, 0.55, 0.6, 0, 0])

_PAIRED_WORDS, _SHORTEST_ACRONYM, _LONGEST_ACRONYM = 5, 3, 8
_LONGEST_JOINED_PART, _SHORTEST_SOUNDED = 5, 7
_COMMONEST_TELLING_WORD = 80  # as a rarity
_FILTER_BITS = 16  # for each key

# Each has the signature of the words that it was made from, or 0 if any letters will do.
KEY = np.dtype([("key", "u8"), ("signature", "u8")])
POSTING = np.dtype([("check", "u4"), ("name", "i4"), ("signature", "u8")])


class NameIndex(NamedTuple):
    """Names, and their postings in buckets by the first bits of their keys."""

    names: AnalysedNames
    postings: Array
    buckets: Array  # where each starts among the postings
    filter: Array  # a bit for each key, and for the VERBATIM key of each start of a name


class _KeyScratch(NamedTuple):
    characters: Array
    joined: Array  # one WORD
    run: Array  # its letters


@inline_kernel
def tagged(key: np.uint64, kind: int) -> np.uint64:
    """The key of this kind for a hash."""
    return scramble(key + np.uint64(kind)) & ~np.uint64(KEY_KINDS - 1) | np.uint64(kind)


@inline_kernel
def _rarest(words: Array, most_role: int, chosen: Array) -> int:
    """Write the places of the rarest `words` [word] of content to `chosen`, and count them."""
    count = 0
    for i, word in enumerate(words):
        if word.role <= NUMERAL or word.role == most_role:
            at, count = min(count, _PAIRED_WORDS), min(count + 1, _PAIRED_WORDS)
            while at and words[chosen[at - 1]].rarity < word.rarity:
                chosen[at], at = chosen[at - 1], at - 1
            chosen[at] = i
    return count


@inline_kernel
def _put(keys: Array, count: int, key: np.uint64, kind: int, signature: np.uint64) -> int:
    """Append a KEY to `keys[:count]`, and return the new count."""
    keys[count].key, keys[count].signature = tagged(key, kind), signature
    return count + 1


@inline_kernel
def _put_word(keys: Array, count: int, word: np.record, signature: np.uint64) -> int:
    """Append the KEYs of one WORD to `keys[:count]`, and return the new count."""
    count = _put(keys, count, np.uint64(word.skeleton), ONE_SKELETON, signature)
    if word.length >= _SHORTEST_SOUNDED:
        count = _put(keys, count, np.uint64(word.sound), ONE_SOUND, signature)
    return count


@inline_kernel
def _put_whole_keys(
    head: np.record,
    words: Array,
    letters: Array,
    is_listed: bool,
    scratch: _KeyScratch,
    keys: Array,
) -> int:
    """Write the `keys` that stand for the whole of a name's `words` [word], and count them."""
    verbatim = unordered = skeletons = initials = any_letters = np.uint64(0)
    content, joined, run, length = 0, scratch.joined[0], scratch.run, 0
    for word in words:
        verbatim, unordered = extend_key(verbatim, word.key), unordered + scramble(word.key)
        if word.role < MINOR:
            skeletons, content = skeletons + scramble(np.uint64(word.skeleton)), content + 1
            initials = extend_key(initials, letters[word.at])
            for letter in letters[word.at : word.at + min(word.length, LONGEST_WORD - length)]:
                run[length], length = letter, length + 1
    write_keys(joined, run[:length], scratch.characters)
    count = _put(keys, 0, verbatim, VERBATIM, any_letters)
    count = _put(keys, count, unordered, ALL_WORDS, any_letters)
    count = _put(keys, count, skeletons, SKELETONS, head.signature)
    if content > 1:
        count = _put(keys, count, np.uint64(joined.skeleton), ONE_SKELETON, head.signature)
    kind = ACRONYM if is_listed else AS_ACRONYM
    if _SHORTEST_ACRONYM <= content <= _LONGEST_ACRONYM:
        count = _put(keys, count, initials, kind, any_letters)
        if words[-1].role == LEGAL:  # as `Company` gives the last letter of `NIOC`
            count = _put(
                keys, count, extend_key(initials, letters[words[-1].at]), kind, any_letters
            )
    elif content == 1 and not head.is_lower and _SHORTEST_ACRONYM <= length <= _LONGEST_ACRONYM:
        count = _put(keys, count, joined.key, ACRONYM + AS_ACRONYM - kind, any_letters)
    return count


@inline_kernel
def _put_joined_keys(words: Array, letters: Array, scratch: _KeyScratch, keys: Array) -> int:
    """Write the `keys` of neighbouring `words` [word] as one, such as `Abd al-Rahman`.

    A run is two words, with any particle between them.
    """
    count, joined = 0, scratch.joined[0]
    for i in range(1, min(len(words), _PAIRED_WORDS + 1)):
        for first in range(max(i - 1 - (words[i - 1].role == MINOR), 0), i):
            one, other = words[first], words[i]
            is_short = min(words[i - 1].length, other.length) <= _LONGEST_JOINED_PART
            if is_short and other.gap <= BLANK and other.role < NUMERAL and one.role != LEGAL:
                run = letters[one.at : other.at + other.length][:LONGEST_WORD]
                joined.length = len(run)
                write_keys(joined, run, scratch.characters)
                count = _put_word(keys, count, joined, mark_letters(np.uint64(0), run))
    return count


@inline_kernel
def _put_part_keys(
    words: Array, letters: Array, chosen: Array, with_skeletons: bool, marks: Array, keys: Array
) -> int:
    """Write the `keys` of one, two and three of the `chosen` `words` [word], and count them.

    `marks` is room for each one's signature.
    """
    count = 0
    for i in range(len(chosen)):
        one = words[chosen[i]]
        marks[i] = mark_letters(np.uint64(0), letters[one.at : one.at + one.length])
        if one.rarity >= _COMMONEST_TELLING_WORD or len(chosen) <= 2:
            count = _put_word(keys, count, one, marks[i])
        for j in range(i):
            other, both = words[chosen[j]], marks[i] | marks[j]
            sounds = scramble(np.uint64(one.sound)) + scramble(np.uint64(other.sound))
            count = _put(keys, count, sounds, TWO_SOUNDS, both)
            if with_skeletons and len(chosen) > 2:
                skeletons = scramble(np.uint64(one.skeleton)) + scramble(np.uint64(other.skeleton))
                count = _put(keys, count, skeletons, SKELETONS, both)
                for k in range(j if len(chosen) > 3 else 0):
                    third = scramble(np.uint64(words[chosen[k]].skeleton))
                    count = _put(keys, count, skeletons + third, SKELETONS, both | marks[k])
    return count


@kernel
def keys_of(names: AnalysedNames, is_person: Array, is_listed: bool, characters: Array) -> Ragged:
    """The KEYs [name][key] under which names are entered, or which they look up.

    `is_person` [name] is read only for listed names. The legal form of a short mention may be a
    surname, so it is looked up too.
    """
    keys = np.empty(12 * len(names.words) + 8 * len(names.heads), KEY)
    bounds, letters = np.zeros(len(names.bounds), np.int64), names.letters
    scratch = _KeyScratch(characters, np.zeros(1, WORD), np.empty(LONGEST_WORD, np.uint8))
    chosen, marks = np.empty(MOST_WORDS, np.int64), np.empty(MOST_WORDS, np.uint64)
    for name, head in enumerate(names.heads):
        words, end = words_of(names, name), bounds[name]
        if len(words):
            end += _put_whole_keys(head, words, letters, is_listed, scratch, keys[end:])
            end += _put_joined_keys(words, letters, scratch, keys[end:])
            count = _rarest(words, NUMERAL if is_listed or head.content > 1 else LEGAL, chosen)
            with_skeletons = is_listed and is_person[name]
            end += _put_part_keys(words, letters, chosen[:count], with_skeletons, marks, keys[end:])
        bounds[name + 1] = end
    return Ragged(keys[: bounds[-1]], bounds)


@inline_kernel
def _scaled(key: np.uint64, size: int) -> int:
    """A place below `size` from the first bits of a key."""
    return int(np.int64((key >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)))


@inline_kernel
def may_hold(index: NameIndex, key: np.uint64) -> bool:
    """A quick test for a key, which misses none."""
    return bool(
        index.filter[_scaled(key, len(index.filter))] >> (key >> np.uint64(8) & np.uint64(7)) & 1
    )


@inline_kernel
def _mark(bits: Array, key: np.uint64) -> None:
    """Set the bit that `may_hold` tests."""
    bits[_scaled(key, len(bits))] |= np.uint8(1 << (key >> np.uint64(8) & np.uint64(7)))


@view_kernel
def bucket_of(index: NameIndex, key: np.uint64) -> Array:
    """The POSTINGs among which are a key's: those whose `check` is its last 32 bits."""
    bucket = _scaled(key, len(index.buckets) - 1)
    return index.postings[index.buckets[bucket] : index.buckets[bucket + 1]]


@kernel
def build_index(names: AnalysedNames, keys: Ragged) -> NameIndex:
    """Enter each name under its `keys` [name][key]."""
    count = len(keys.values)
    buckets, postings = np.zeros(count // 2 + 3, np.int32), np.empty(count, POSTING)
    bits = np.zeros(_FILTER_BITS // 8 * count + 1, np.uint8)
    for key in keys.values["key"]:
        buckets[_scaled(key, len(buckets) - 2) + 2] += 1
        _mark(bits, key)
    for bucket in range(2, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for name in range(len(names.heads)):
        for own in keys.values[keys.bounds[name] : keys.bounds[name + 1]]:
            bucket = _scaled(own.key, len(buckets) - 2) + 1
            posting = postings[buckets[bucket]]
            posting.check, posting.name, posting.signature = own.key, name, own.signature
            buckets[bucket] += 1
        start = np.uint64(0)
        for word in words_of(names, name):
            start = extend_key(start, word.key)
            _mark(bits, tagged(start, VERBATIM))
    return NameIndex(names, postings, buckets[:-1], bits)


@kernel
def count_names(index: NameIndex, is_live: Array, rows: Array, counts: Array) -> None:
    """Add to `counts` [key] how many `is_live` [name] names each of the KEY `rows` leads to."""
    is_held, keys = np.empty(len(rows), np.bool_), rows["key"]
    for i, key in enumerate(keys):
        prefetch(index.filter, _scaled(keys[min(i + 16, len(keys) - 1)], len(index.filter)))
        is_held[i] = may_hold(index, key)
        prefetch(index.buckets, _scaled(key, len(index.buckets) - 1) * is_held[i])
    for i, key in enumerate(keys):
        ahead = min(i + 8, len(keys) - 1)
        prefetch(
            index.postings,
            index.buckets[_scaled(keys[ahead], len(index.buckets) - 1) * is_held[ahead]],
        )
        if is_held[i]:
            for posting in bucket_of(index, key):
                counts[i] += posting.check == np.uint32(key) and is_live[posting.name]
                if counts[i] > MOST_NAMES[key % np.uint64(KEY_KINDS)]:
                    break
