"""The matcher: for each mention, the listed names that it may be, and how likely each is."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.network import Network, chance_of
from cpsr.kernels.ragged import Ragged, read_only
from cpsr.kernels.stored_network import StoredNetwork, read_network
from cpsr.names.alignment import UNMET, Alignment, align, new_alignment
from cpsr.names.analysis import AnalysedNames, analyse, words_of
from cpsr.names.comparison import (
    COMPARISON_FEATURES,
    EXACT,
    SCREEN_FEATURES,
    VARIANT,
    Features,
    count_bits,
    describe_heads,
    describe_pair,
    is_exact,
    new_features,
)
from cpsr.names.index import (
    KEY_KINDS,
    LEAST_SHARED,
    MOST_NAMES,
    NameIndex,
    bucket_of,
    build_index,
    count_names,
    keys_of,
)
from cpsr.names.knowledge import WordKnowledge, shipped_knowledge
from cpsr.names.labels import PERSON
from cpsr.names.spelling import ALPHABET, SPELLING_FEATURES, Speller

SHIPPED_MATCHER = Path(__file__).with_name("matcher.json")

# A mention and a listed name, by their places.
NAME_PAIR = np.dtype([("mention", "i4"), ("name", "i4"), ("score", "f4"), ("kind", "i4")])

HIGHEST_INEXACT = 0.999
# A pair is aligned only if the screen gives it this chance of being worth it.
_LEAST_PROMISE = 0.03
_SCREEN_WIDTH = len(SCREEN_FEATURES)


class StoredMatcher(msgspec.Struct):
    """The file that `recipes.train_matcher` writes."""

    costs: list[float]
    spelling: StoredNetwork
    screen: StoredNetwork
    names: StoredNetwork


class Matcher(NamedTuple):
    """All that has been learnt of names."""

    knowledge: WordKnowledge
    speller: Speller
    screen: Network
    network: Network


@cache
def shipped_matcher() -> Matcher:
    """The matcher that comes with cpsr."""
    stored = msgspec.json.decode(SHIPPED_MATCHER.read_bytes(), type=StoredMatcher)
    costs = np.array(stored.costs, np.float32).reshape(-1, ALPHABET, ALPHABET)
    speller = Speller(costs, read_network(stored.spelling, SPELLING_FEATURES))
    screen = read_network(stored.screen, SCREEN_FEATURES)
    return Matcher(
        shipped_knowledge(), speller, screen, read_network(stored.names, COMPARISON_FEATURES)
    )


@inline_kernel
def shares_letters(one: np.uint64, other: np.uint64, least: float) -> bool:
    """Whether two signatures have, on average, the share `least` of their bits in common."""
    return 2 * count_bits(one & other) >= least * (count_bits(one) + count_bits(other))


@kernel
def find_pairs(keys: Ragged, counts: Array, index: NameIndex, is_live: Array) -> Array:
    """The pairs that are worth comparing, some more than once, as `mention << 32 | name`.

    `counts` [key] is how many names each of `keys` [mention][KEY] leads to, in all indexes.
    """
    found = [0][:0]
    for mention in range(len(keys.bounds) - 1):
        for at in range(keys.bounds[mention], keys.bounds[mention + 1]):
            own = keys.values[at]
            kind = np.int64(own.key % np.uint64(KEY_KINDS))
            if 0 < counts[at] <= MOST_NAMES[kind]:
                for posting in bucket_of(index, own.key):
                    is_fit = shares_letters(own.signature, posting.signature, LEAST_SHARED[kind])
                    if posting.check == np.uint32(own.key) and is_fit and is_live[posting.name]:
                        found.append(mention << 32 | posting.name)
    return np.array(found, np.int64)


@kernel
def _score_pairs(
    pairs: Array,
    mentions: AnalysedNames,
    listed: AnalysedNames,
    kinds: Array,
    matcher: Matcher,
    alignment: Alignment,
    features: Features,
    kept: Array,
) -> None:
    """Fill in the `score` and `kind` of `pairs` [pair], whose listed names have `kinds` [pair].

    The features of as many pairs as `kept` [pair, feature] has room for are written there.
    """
    for at, pair in enumerate(pairs):
        ahead = pairs[min(at + 8, len(pairs) - 1)].name
        prefetch(listed.heads, ahead)
        prefetch(listed.bounds, ahead)
        heads, own = (
            (mentions.heads[pair.mention], listed.heads[pair.name]),
            words_of(mentions, pair.mention),
        )
        describe_heads(heads, own, mentions.letters, kinds[at], features)
        words, letters = (own, words_of(listed, pair.name)), (mentions.letters, listed.letters)
        pair.score, pair.kind = (1, EXACT) if is_exact(words) else (0, VARIANT)
        if (
            pair.kind != EXACT
            and chance_of(matcher.screen, features[0][:_SCREEN_WIDTH]) < _LEAST_PROMISE
        ):
            continue
        align(words, letters, matcher.speller, matcher.knowledge, alignment)
        if pair.kind != EXACT:
            pair.kind = describe_pair(
                heads, words, letters, alignment.meetings, kinds[at], features
            )
            chance = (
                1 if features[1][0].is_same_content else chance_of(matcher.network, features[0])
            )
            pair.score = min(chance, HIGHEST_INEXACT)
            for column in range(kept.shape[1] if at < len(kept) else 0):
                kept[at, column] = features[0][column]


def compare(
    packed: Array,
    mentions: AnalysedNames,
    listed: AnalysedNames,
    kinds: Array,
    matcher: Matcher,
    alignment: Alignment | None = None,
    kept: Array | None = None,
) -> Array:
    """A NAME_PAIR for each of the `packed` pairs of `find_pairs`. `kinds` [pair] are types.

    A pair's score depends on its two names and on the listed one's type, and on nothing else.
    """
    pairs = np.zeros(len(packed), NAME_PAIR)
    pairs["mention"], pairs["name"] = packed >> 32, packed
    kept = np.zeros((0, 0), np.float32) if kept is None else kept
    own, scratch = kinds.astype(np.int64), alignment or new_alignment()
    _score_pairs(pairs, mentions, listed, own, matcher, scratch, new_features(), kept)
    return pairs


def match_names(
    mentions: Sequence[str], listed: Sequence[str], kinds: Array, matcher: Matcher
) -> tuple[Array, Array]:
    """The NAME_PAIRs of some mentions and a list that is indexed for them, with their features.

    `kinds` are the types of the listed names.
    """
    knowledge, is_person, is_live = matcher.knowledge, kinds == PERSON, np.ones(len(listed), bool)
    names, asked = analyse(listed, knowledge, is_person), analyse(mentions, knowledge)
    index = build_index(names, keys_of(names, is_person, True, knowledge.characters))
    keys = keys_of(asked, np.zeros(len(mentions), bool), False, knowledge.characters)
    counts, index = np.zeros(len(keys.values), np.int64), read_only(index)
    count_names(index, is_live, keys.values, counts)
    packed = np.unique(find_pairs(keys, counts, index, is_live))
    features = np.zeros((len(packed), len(COMPARISON_FEATURES)), np.float32)
    return compare(
        packed, asked, names, kinds[packed & 0xFFFFFFFF], matcher, kept=features
    ), features


class Comparison(NamedTuple):
    """How two names compare."""

    score: float
    met: list[tuple[str, str]]  # the words of the mention, each with the listed word that it met


def compare_names(mention: str, listed: str, kind: int) -> Comparison:
    """Compare a mention with a listed name, whose type is `kind`.

    >>> score, met = compare_names("Evgeny Orlo", "ORLO, Yevgeniy Petrovich", PERSON)
    >>> score > 0.5, met
    (True, [('Evgeny', 'Yevgeniy'), ('Orlo', 'ORLO')])
    """
    matcher, alignment, kinds = shipped_matcher(), new_alignment(), np.array([kind])
    names = analyse([mention, listed], matcher.knowledge, np.array([False, kind == PERSON]))
    (pair,) = compare(np.array([1]), names, names, kinds, matcher, alignment)
    own, theirs = (
        [name[start:end] for start, end in names.words[a:b][["start", "end"]].tolist()]
        for name, a, b in zip((mention, listed), names.bounds, names.bounds[1:], strict=False)
    )
    met = {
        (at, int(meeting["partner"]))[:: 1 - 2 * side]
        for side, words in enumerate((own, theirs))
        for at, meeting in enumerate(alignment.meetings[side][: len(words)])
        if meeting["how"] != UNMET
    }
    return Comparison(float(pair["score"]), [(own[i], theirs[j]) for i, j in sorted(met)])
