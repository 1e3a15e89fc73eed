"""Finding the listed names in a text, in any letter case and by their variants."""

from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged
from cpsr.names.analysis import MOST_WORDS, mark_letters, read_as_number
from cpsr.names.folding import extend_key, scramble
from cpsr.names.index import SKELETONS, VERBATIM, NameIndex, bucket_of, may_hold, tagged
from cpsr.names.knowledge import PARTICLE, ROMAN_NUMERAL, shipped_knowledge
from cpsr.names.lexicon import entry_of
from cpsr.names.matcher import shares_letters
from cpsr.names.words import BLANK, DIGIT, STOP, SYLLABLE, SplitNames, split_names
from cpsr.rows.store import RowStore

# What a span seems to be: a listed name word for word, a variant of one, or a code.
AS_LISTED, RESEMBLING, CODE = range(3)

_MOST_CONTENT, _LEAST_SHARED, _LONGEST_ABBREVIATION = 6, 0.6, 3
_SURE_MATCH = 0.8


class _List(NamedTuple):
    """What spotting reads of one segment."""

    name_index: NameIndex
    listed: Array
    rows: Array
    is_live: Array


class ListedSpots(NamedTuple):
    """The spans [span, 2] in some texts that are listed names, and those that may be codes."""

    names: Array
    scores: Array
    rows: Array  # each name's best
    codes: Array


def find_listed(texts: Ragged, store: RowStore, least_score: float) -> ListedSpots:
    """The listed names in `texts` [text][code point], which are laid end to end.

    A name gives way to a longer one of its row.
    """
    knowledge = shipped_knowledge()
    split = split_names(texts, knowledge.characters)
    found = [np.zeros((0, 3), np.int64)]
    for layer in store.layers:
        segment = layer.segment
        own = _List(segment.name_index, segment.listed, segment.rows, layer.is_live)
        found.append(_propose(split, texts.bounds, own, knowledge.roles))
    proposed = np.concatenate(found)
    codes, spans = (
        proposed[proposed[:, 2] >= 1 << CODE, :2],
        proposed[proposed[:, 2] != 1 << CODE, :2],
    )
    if not len(spans):
        return ListedSpots(spans, spans[:, 0], spans[:, 0], codes)
    spans = _distinct(spans)
    text = texts.values.tobytes().decode("utf-32-le", "surrogatepass")
    places: dict[str, int] = {}
    name_of = np.array([places.setdefault(text[x:y], len(places)) for x, y in spans.tolist()])
    matches, bounds = store.match(list(places)).matches
    is_kept = bounds[name_of] < bounds[name_of + 1]
    best = matches.take(bounds[name_of[is_kept]])
    spans, best = spans[is_kept][best["score"] >= least_score], best[best["score"] >= least_score]
    is_kept = ~_is_inside(spans, best["row"], spans, best["row"], best["score"] >= 0)
    best = best[is_kept]
    return ListedSpots(spans[is_kept], best["score"], best["row"], codes)


def with_listed(spans: Array, listed: ListedSpots) -> Array:
    """A spotter's `spans` with the listed names, less those inside one that is surely listed."""
    names, is_sure = listed.names, listed.scores >= _SURE_MATCH
    is_lost = _is_inside(
        spans, np.zeros(len(spans), int), names, np.zeros(len(names), int), is_sure
    )
    return _distinct(np.concatenate([spans[~is_lost], names]))


def _distinct(spans: Array) -> Array:
    """Each of `spans` [span, 2] once, by their starts and then their ends."""
    packed = np.sort(spans[:, 0] << 32 | spans[:, 1])
    packed = packed[np.diff(packed, prepend=-1) > 0]
    return np.column_stack([packed >> 32, packed & 0xFFFFFFFF])


@kernel
def _is_inside(spans: Array, rows: Array, others: Array, their_rows: Array, counts: Array) -> Array:
    """Whether each of `spans` [span, 2] lies in a longer one of the `others` that has its row.

    Both are sorted by their starts. Only the others that `counts` [other] marks are heeded.
    """
    is_inside, first = np.zeros(len(spans), np.bool_), 0
    for i in range(len(spans)):
        start, end = spans[i, 0], spans[i, 1]
        while first < len(others) and others[first, 1] <= start:
            first += 1
        for j in range(first, len(others)):
            if others[j, 0] > start:
                break
            is_longer = end <= others[j, 1] and others[j, 1] - others[j, 0] > end - start
            is_inside[i] |= is_longer and counts[j] and their_rows[j] == rows[i]
    return is_inside


@inline_kernel
def _kinds_under(own: _List, key: np.uint64, words: Array, letters: Array, kind: int) -> int:
    """A bit for each kind of span that a key of `words` [word] leads to: `kind`, or CODE.

    One ordinary word in lower case is no proper name, and a number is only ever itself.
    """
    signature, kinds = np.uint64(0), 0
    for posting in bucket_of(own.name_index, key):
        if posting.check != np.uint32(key):
            continue
        for word in words[: len(words) * (kind == RESEMBLING and signature == 0)]:
            signature = mark_letters(signature, letters[word.at : word.at + word.length])
        if kind == RESEMBLING and not shares_letters(signature, posting.signature, _LEAST_SHARED):
            continue
        listed, head = own.listed[posting.name], own.name_index.names.heads[posting.name]
        is_common = head.is_ordinary or words[0].length == 1 or kind == RESEMBLING
        is_plain = len(words) == 1 and words[0].is_lower and is_common
        if listed.is_code:
            kinds |= (kind == AS_LISTED and own.is_live[listed.row]) << CODE
        elif own.is_live[listed.row] and (own.rows[listed.row].is_term or not is_plain):
            kinds |= 1 << kind
            if kind == RESEMBLING:
                break
    return kinds


@inline_kernel
def _joins(before: np.record, word: np.record) -> bool:
    """Whether a variant of a name can go on from one WORD to the next."""
    return bool(word.gap <= BLANK or (word.gap == STOP and before.length <= _LONGEST_ABBREVIATION))


@inline_kernel
def _mark_minor_words(words: Array, roles: Array, is_minor: Array) -> None:
    """Fill in `is_minor` [word], and read Roman numerals as the analysis of a name does."""
    for i, word in enumerate(words):
        entry = entry_of(roles, word.key)
        is_minor[i] = entry.roles & PARTICLE != 0 and word.kind != SYLLABLE
        if entry.roles & ROMAN_NUMERAL and word.length > 1 and word.kind != SYLLABLE:
            read_as_number(word, entry.region)


@inline_kernel
def _mark_listed(words: Array, letters: Array, own: _List, kinds: Array) -> int:
    """Mark in `kinds` [word] where a name or a code ends that starts `words` [word] as listed.

    Returns 0 if there is none.
    """
    verbatim, marked = np.uint64(0), 0
    for last, word in enumerate(words):
        verbatim = extend_key(verbatim, word.key)
        key = tagged(verbatim, VERBATIM)
        if not may_hold(own.name_index, key):
            break
        kinds[last] |= _kinds_under(own, key, words[: last + 1], letters, AS_LISTED)
        marked |= kinds[last]
    return marked


@inline_kernel
def _mark_variants(words: Array, is_minor: Array, letters: Array, own: _List, kinds: Array) -> int:
    """Mark in `kinds` [word] where a run from the start of `words` [word] resembles a name.

    Returns 0 if there is none.
    """
    skeletons, content, marked = np.uint64(0), 0, 0
    for last, word in enumerate(words):
        if content == _MOST_CONTENT or (last and not _joins(words[last - 1], word)):
            break
        if not is_minor[last]:
            skeletons, content = skeletons + scramble(np.uint64(word.skeleton)), content + 1
            key = tagged(skeletons, SKELETONS)
            if may_hold(own.name_index, key) and (last or word.kind != DIGIT):
                kinds[last] |= _kinds_under(own, key, words[: last + 1], letters, RESEMBLING)
                marked |= kinds[last]
    return marked


@kernel
def _propose(split: SplitNames, starts: Array, own: _List, roles: Array) -> Array:
    """The start, end and kinds [span, 3] of each run of words that a list has a key for.

    `starts` [text] is added to the offsets in each text.
    """
    (words, bounds), found, text = split.words, [0][:0], 0
    is_minor, kinds = np.empty(len(words), np.bool_), np.zeros(MOST_WORDS, np.uint8)
    _mark_minor_words(words, roles, is_minor)
    first = _mark_next(split, 0, is_minor, own, kinds)
    while first < len(words):
        while bounds[text + 1] <= first:
            text += 1
        for last in range(MOST_WORDS):
            if kinds[last]:
                start, end = words[first].start, words[first + last].end
                found.extend((starts[text] + start, starts[text] + end, kinds[last] + 0))
                kinds[last] = 0
        first = _mark_next(split, first + 1, is_minor, own, kinds)
    return np.array(found, np.int64).reshape(-1, 3)


@inline_kernel
def _mark_next(split: SplitNames, first: int, is_minor: Array, own: _List, kinds: Array) -> int:
    """The next word from `first` on that starts a run with a key, or else the number of words.

    The ends of its runs are marked in `kinds` [word].
    """
    words, bounds = split.words
    after = np.searchsorted(bounds, first, "right")
    while first < len(words):
        while bounds[after] <= first:
            after += 1
        run = words[first : min(first + MOST_WORDS, bounds[after])]
        marked = _mark_listed(run, split.letters, own, kinds)
        if not is_minor[first]:
            marked |= _mark_variants(run, is_minor[first:], split.letters, own, kinds)
        if marked:
            break
        first += 1
    return first
