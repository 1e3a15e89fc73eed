"""The rows in force, as a few segments. A row is known by its place in all of them, end to end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, bounds_of, read_only, spread, take_lists
from cpsr.names.analysis import HEAD, AnalysedNames, analyse
from cpsr.names.comparison import EXACT, VARIANT
from cpsr.names.index import count_names, keys_of
from cpsr.names.labels import TERM
from cpsr.names.matcher import HIGHEST_INEXACT, compare, find_pairs, shipped_matcher
from cpsr.names.respellings import respellings
from cpsr.names.routes import WITHOUT_END
from cpsr.rows.segment import ROW, Segment, build_segment, hashes
from cpsr.updates.messages import EntityUpdate, key_of

MOST_MATCHES = 100
NO_ROW = -1

# The KB's entity that a row would be, if any, and on what ground; see `cpsr.rows.identity`.
CLAIM = np.dtype([("entity", "i4"), ("ground", "i1")])
# A mention's best name among those of one row.
MATCH = np.dtype(
    [
        ("mention", "i4"),
        ("row", "i4"),
        ("score", "f4"),
        ("kind", "i4"),
        ("place", "i4"),  # of the name, among the row's title and aliases
        ("head", HEAD),
        ("about", ROW),
    ],
    align=True,
)
_MATCH_BYTES = f"V{MATCH.itemsize}"  # NumPy copies these far faster than records

# A live segment is built again with the newer rows, unless it is large and has far more.
_SMALL_SEGMENT, _FAR_MORE = 500, 8
_LEAST_SCORE, _SCORE_OF_A_READING = 0.02, 0.98


@dataclass
class Layer:
    """A segment, and what depends on the KB and on the other segments."""

    segment: Segment
    is_standing: Array  # for each row: it is built in or laid over, and no later file replaces it
    is_live: Array  # for each row: it is in force
    claims: Array
    displaced: dict[int, int] | None = None  # the KB's entity whose key is a row's id, by the row

    @cached_property
    def is_live_name(self) -> Array:
        """For each listed name, whether it is no code and its row is in force."""
        is_live: Array = self.is_live[self.segment.listed["row"]] & ~self.segment.listed["is_code"]
        return is_live


class NameMatches(NamedTuple):
    """Some names, and the MATCHes of each, best first."""

    names: AnalysedNames
    matches: Ragged


class RowStore:
    """The `entity` updates in force. No answer depends on how they are divided among segments."""

    def __init__(self, standing: Sequence[Segment]) -> None:
        """A row of a later segment replaces one of an earlier segment with its key."""
        self.layers: list[Layer] = []
        for segment in standing:
            self._set_live(segment.rows["key"], False)
            self._append(segment)
        for layer in self.layers:
            layer.is_standing = layer.is_live.copy()
        self._standing_count = len(self.layers)

    def __iter__(self) -> Iterator[tuple[int, Layer]]:
        """Each layer, after the place of its first row."""
        return zip(self.bounds.tolist(), self.layers, strict=False)

    @property
    def bounds(self) -> Array:
        """The bounds of each layer's rows."""
        return bounds_of([layer.is_live for layer in self.layers])

    def change(self, changes: Mapping[bytes, EntityUpdate | None]) -> None:
        """Put live updates in force, or undo them for None. The rows get new places."""
        new = {key: update for key, update in changes.items() if update}
        self._set_live(hashes(changes.keys() - new.keys()), True)
        self._set_live(hashes(new), False)
        live = self.layers[self._standing_count :]
        # Also those from the first that is mostly dead, so that undone rows give their room back.
        is_wasteful = [2 * layer.is_live.sum() < len(layer.is_live) for layer in live]
        claims = {}
        while live and (
            any(is_wasteful[: len(live)])
            or (new and len(live[-1].is_live) <= max(_SMALL_SEGMENT, _FAR_MORE * len(new)))
        ):
            layer = live.pop()
            for row in np.flatnonzero(layer.is_live).tolist():
                key = key_of(update := layer.segment.update(row))
                new[key], claims[len(new) - 1] = update, layer.claims[row]
        self.layers[self._standing_count :] = live
        if new:
            self._append(build_segment(new))
            self.layers[-1].claims[list(claims)] = list(claims.values())

    def _append(self, segment: Segment) -> None:
        if count := len(segment.rows):
            claims = np.full(count, np.array((NO_ENTITY, -1), CLAIM))
            flags = np.zeros(count, bool), np.ones(count, bool)
            self.layers.append(Layer(read_only(segment), *flags, claims))

    def _set_live(self, keys: Array, restores: bool) -> None:
        """Take the rows with these keys out of force, except for the standing if it `restores`."""
        for layer in self.layers:
            places, rows = _referring(layer.segment, keys)
            rows = rows[layer.segment.rows["key"][rows] == keys[places]]
            if len(rows):
                layer.is_live[rows] = layer.is_standing[rows] & restores
                vars(layer).pop("is_live_name", None)

    def column(self, name: str) -> Array:
        """A field of ROW, or `is_live` or `claims`, for all rows."""
        if name in (ROW.names or ()):
            parts = [np.zeros(0, ROW), *(layer.segment.rows for layer in self.layers)]
            return np.concatenate([part[name] for part in parts])
        empty = np.zeros(0, CLAIM if name == "claims" else bool)
        return np.concatenate([empty, *(getattr(layer, name) for layer in self.layers)])

    def _layer_of(self, row: int) -> tuple[Segment, int]:
        for layer in self.layers:
            if row < len(layer.is_live):
                break
            row -= len(layer.is_live)
        return layer.segment, row

    def update(self, row: int) -> EntityUpdate:
        """The update that a row was made from."""
        segment, place = self._layer_of(row)
        return segment.update(place)

    def updates(self, rows: Array) -> list[EntityUpdate]:
        """The updates that some rows were made from. It is quicker than `update` for many."""
        found: dict[int, EntityUpdate] = {}
        for first, layer in self:
            own = np.unique(rows[(rows >= first) & (rows < first + len(layer.is_live))])
            found.update(zip(own.tolist(), layer.segment.updates_at(own - first), strict=True))
        return list(map(found.__getitem__, rows.tolist()))

    def kind(self, row: int) -> int:
        """A row's type, or UNKNOWN."""
        segment, place = self._layer_of(row)
        return int(segment.rows["kind"][place])

    def descriptions(self, rows: Array) -> Ragged:
        """The TELLING_WORDs of each of some rows, of which there must be one or more."""
        order, parts = rows.argsort(kind="stable"), []
        for first, layer in self:
            own = rows[order] - first
            own = own[(own >= 0) & (own < len(layer.is_live))]
            parts.append(take_lists(layer.segment.descriptions, own))
        sizes = np.concatenate([np.diff(part.bounds) for part in parts])
        joined = Ragged(np.concatenate([part.values for part in parts]), bounds_from_sizes(sizes))
        return take_lists(joined, order.argsort())

    def referring(self, references: Array) -> tuple[Array, Array]:
        """The rows in force that have some hashed references, each after its reference's place.

        A reference's rows come in a fixed order: those with an id, then those with a QID.
        """
        found = [np.zeros(0, "i8,i8,i1,u8")]
        for first, layer in self:
            places, rows = _referring(layer.segment, references)
            places, rows = places[layer.is_live[rows]], rows[layer.is_live[rows]]
            own = layer.segment.rows[rows]
            columns = [places, first + rows, own["keyed_by"], own["key"]]
            found.append(np.rec.fromarrays(columns, found[0].dtype))
        joined = np.concatenate(found)
        joined = joined[np.lexsort((joined["f3"], joined["f2"], joined["f0"]))]
        return joined["f0"], joined["f1"]

    def first_referring(self, references: Array) -> Array:
        """The first row that has each of some hashed references, or NO_ROW."""
        (places, rows), first = self.referring(references), np.full(len(references), NO_ROW)
        first[places[::-1]] = rows[::-1]
        return first

    def match(self, texts: Sequence[str]) -> NameMatches:
        """For each name, up to MOST_MATCHES rows that have a name which it may be."""
        matcher = shipped_matcher()
        # A name is also matched as the KB's dictionary would read it, as `Köln` for `Koeln`.
        readings = [
            (at, other.name)
            for at, others in enumerate(map(respellings, texts))
            for other in others
            if other.route != WITHOUT_END
        ]
        names = analyse([*texts, *(name for _, name in readings)], matcher.knowledge)
        keys = keys_of(names, np.zeros(len(names.heads), bool), False, matcher.knowledge.characters)
        counts, parts = np.zeros(len(keys.values), np.int64), [np.zeros(0, MATCH)]
        for layer in self.layers:
            count_names(layer.segment.name_index, layer.is_live_name, keys.values, counts)
        for first, layer in self:
            segment = layer.segment
            packed = find_pairs(keys, counts, segment.name_index, layer.is_live_name)
            if len(packed):
                packed.sort()  # several times as fast as np.unique, which hashes
                packed = packed[np.diff(packed, prepend=-1) != 0]
                parts.append(_matches_in(segment, first, packed, names))
        matches = np.concatenate([part.view(_MATCH_BYTES) for part in parts]).view(MATCH)
        is_own = matches["mention"] < len(texts)
        matches = matches.compress(is_own | (matches["score"] >= _SCORE_OF_A_READING))
        read = np.flatnonzero(matches["mention"] >= len(texts))
        matches["score"][read], matches["kind"][read] = _SCORE_OF_A_READING, VARIANT
        matches["mention"][read] = [readings[at][0] for at in matches["mention"][read] - len(texts)]
        return NameMatches(names, _best_first(matches, len(texts)))


def _referring(segment: Segment, references: Array) -> tuple[Array, Array]:
    starts, ends = (segment.references.searchsorted(references, side) for side in ("left", "right"))
    places, at = spread(starts, ends)
    return places, segment.referring_rows[at]


def _matches_in(segment: Segment, first: int, packed: Array, names: AnalysedNames) -> Array:
    """The MATCHes among the `packed` pairs of a segment whose rows start at `first`."""
    rows = segment.listed["row"][packed & 0xFFFFFFFF]
    kinds = np.where(segment.rows["is_term"][rows], TERM, segment.rows["kind"][rows])
    pairs = compare(packed, names, segment.name_index.names, kinds, shipped_matcher())
    pairs = pairs.compress(pairs["score"] >= _LEAST_SCORE)
    listed, matches = segment.listed.take(pairs["name"]), np.zeros(len(pairs), MATCH)
    is_bare = listed["is_bare"] & (pairs["kind"] == EXACT)
    matches["mention"], matches["row"] = pairs["mention"], first + listed["row"]
    matches["score"] = np.where(is_bare, HIGHEST_INEXACT, pairs["score"])
    matches["kind"] = np.where(is_bare, VARIANT, pairs["kind"])
    matches["place"] = listed["place"]
    matches["head"] = segment.name_index.names.heads.take(pairs["name"])
    matches["about"] = segment.rows.take(listed["row"])
    return matches


def _best_first(matches: Array, count: int) -> Ragged:
    """A list for each of `count` mentions, with each row once. Ties go by the rows' keys."""
    keys = matches["place"], matches["about"]["key"], -matches["score"], matches["mention"]
    order = np.lexsort(keys)
    pairs = matches["mention"].astype(np.int64) << 32 | matches["row"]
    order = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    mentions = matches["mention"][order]
    order = order[np.arange(len(order)) - mentions.searchsorted(mentions) < MOST_MATCHES]
    sizes = np.bincount(matches["mention"][order], minlength=count)
    return Ragged(matches.take(order), bounds_from_sizes(sizes))
