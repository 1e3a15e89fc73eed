"""Clusters that are one name, although no single document shows it: short forms and spellings."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cpsr.answers.nil_clusters import bare_keys, can_stand_for
from cpsr.batch import END, START, Groups
from cpsr.candidates.groups import bare_name
from cpsr.candidates.longer_names import find_longer_names
from cpsr.kernels.ragged import bounds_of
from cpsr.names.base_forms import base_form_key
from cpsr.names.comparison import PART
from cpsr.names.folding import CAPITALISED, Names
from cpsr.names.labels import PERSON, UNKNOWN
from cpsr.names.matcher import match_names, shipped_matcher
from cpsr.unknown.analysis import as_groups, listed_words
from cpsr.unknown.tally import ClusterCounts

_FAR_MORE = 3  # times as many documents
_ONE_NAME = 0.8  # the score of a match
_SHORTEST_STEM = 4
_DEMONYMS = tomllib.loads(Path(__file__).with_name("demonyms.toml").read_text(encoding="utf-8"))

# Two clusters' places: the first may join the second.
_Pair = tuple[int, int]


def join_clusters(
    titles: Sequence[str], kinds: Sequence[int], clusters: Sequence[ClusterCounts]
) -> dict[str, str]:
    """For each cluster's key, that of the cluster that it is a form of, or its own.

    A cluster joins another if their titles fit, and no third one fits as well. Short forms and
    spellings must also be seen alike, as `Vorn` may be any Vorn.
    """
    groups, names = as_groups(titles, kinds, bounds_of([titles]))
    keys = bare_keys(groups.rows, names, listed_words()).tolist()
    words = ["".join(map(chr, bare_name(row, names.folded))).split() for row in groups.rows]

    def are_seen_alike(one: int, other: int) -> bool:
        """Whether a document has both names, or both are named with the same entity."""
        if kinds[one] != kinds[other] and UNKNOWN not in (kinds[one], kinds[other]):
            return False
        is_variant = titles[one] in clusters[other].variants
        return is_variant or not set(clusters[one].related).isdisjoint(clusters[other].related)

    variants, parts = _matches(titles, kinds)
    # A name that is far commoner than a longer one is no short form of it.
    shortened = [
        (short, full)
        for short, full in (*_short_forms(titles, groups, names), *parts)
        if clusters[short].documents <= _FAR_MORE * clusters[full].documents
    ]
    inflected = (*_base_forms(names, keys), *_demonyms(words, names))
    heads = list(range(len(titles)))
    for pairs in (
        [pair for pair in shortened if are_seen_alike(*pair)],
        [pair for pair in variants if are_seen_alike(*pair)],
        [pair for pair in inflected if PERSON not in map(kinds.__getitem__, pair)],
    ):
        _join(heads, pairs, [each.documents for each in clusters])
    return {each.cluster: clusters[_end(heads, at)].cluster for at, each in enumerate(clusters)}


def _join(heads: list[int], pairs: Sequence[_Pair], documents: Sequence[int]) -> None:
    """Point each cluster that has joined none to its only choice, or to one that far outweighs."""
    choices = defaultdict(set)
    for one, other in pairs:
        choices[one].add(other)
    for one, others in choices.items():
        ends = {_end(heads, each) for each in others}
        best, *rest = sorted(ends, key=documents.__getitem__, reverse=True)
        if heads[one] == one and documents[best] > _FAR_MORE * sum(documents[at] for at in rest):
            heads[one] = best  # which has joined none, so there is never a cycle


def _end(heads: Sequence[int], at: int) -> int:
    while heads[at] != at:
        at = heads[at]
    return at


def _short_forms(titles: Sequence[str], groups: Groups, names: Names) -> Iterator[_Pair]:
    """`Vorn` and `Ilka Vorn`, or `WHO` and its full name; but not `Gaza` and `Gaza war`."""
    for short, (fulls, forms) in enumerate(zip(*find_longer_names(groups, names), strict=True)):
        for full, form in zip(fulls.tolist(), forms.tolist(), strict=True):
            if full >= 0 and can_stand_for(groups.rows[short], groups.rows[full], form, names):
                is_phrase = any(map(str.islower, titles[full].split()))
                if not (is_phrase and form in (START, END)):
                    yield short, full


def _matches(titles: Sequence[str], kinds: Sequence[int]) -> tuple[list[_Pair], list[_Pair]]:
    """The other spellings of an earlier title, and the titles that are part of another."""
    pairs, _ = match_names(titles, titles, np.array(kinds, int), shipped_matcher())
    pairs = pairs[pairs["score"] >= _ONE_NAME]
    is_part, is_later = pairs["kind"] == PART, pairs["mention"] > pairs["name"]
    parts = pairs[is_part][["mention", "name"]].tolist()
    longer = {(full, short) for short, full in parts}
    others = pairs[~is_part & is_later][["mention", "name"]].tolist()
    # Half of a hyphenated word may mean the opposite of the whole, so a whole word must be missing.
    sizes = [len(title.split()) for title in titles]
    parts = [(short, full) for short, full in parts if sizes[short] < sizes[full]]
    return [pair for pair in others if pair not in longer], parts


def _demonyms(words: Sequence[list[str]], names: Names) -> Iterator[_Pair]:
    """`Iranian` and `Iran`, or `Italian` and `Italy`."""
    places = {" ".join(own): at for at, own in enumerate(words) if names.cases[at] == CAPITALISED}
    for name, at in places.items():
        for ending, others in _DEMONYMS.items():
            if _SHORTEST_STEM <= len(stem := name.removesuffix(ending)) < len(name):
                yield from ((at, places[stem + each]) for each in others if stem + each in places)


def _base_forms(names: Names, keys: Sequence[int]) -> Iterator[_Pair]:
    """`drones` and `drone`, or `Syrian` and `Syria`; but not `Bari` and `bar`."""
    places, (characters, bounds) = {key: at for at, key in enumerate(keys)}, names.folded
    for at, case in enumerate(names.cases.tolist()):
        base = base_form_key(characters[bounds[at] + 1 : bounds[at + 1] - 1], case)
        if (other := places.get(int(base))) is not None and names.cases[other] == case:
            yield at, other
