"""The stage after a method: the rows that each mention matches, and whether one is meant."""

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from cpsr.batch import CANDIDATE, REFUSED, SIMILAR_TITLE, Batch, Matches, Scores
from cpsr.candidates.blocks import are_blocked
from cpsr.documents import Match, MatchKind
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, owners, spread
from cpsr.methods.method import Method, Resources, Trace
from cpsr.names.labels import NOT_A_NAME
from cpsr.rows.codes import coded_mentions, with_codes
from cpsr.rows.evidence import mention_evidence
from cpsr.rows.model import LIKELY, chances
from cpsr.rows.segment import BY_ID
from cpsr.rows.spots import find_listed, with_listed
from cpsr.rows.store import NameMatches
from cpsr.scoring.features import ROW_FEATURES
from cpsr.spotting.texts import SpottedTexts
from cpsr.updates.messages import tidy
from cpsr.updates.overlaid_kb import OverlaidKB

VIAS = ("match", "code")
_MATCH_KINDS: tuple[MatchKind, ...] = get_args(MatchKind)

# A row with less is no candidate. Where a method has no threshold of its own, or the row is
# one of the KB's entities, which the method has weighed already, it must be LIKELY.
_LEAST_CHANCE = 0.03


class RowPairs(NamedTuple):
    """The rows that each group of a batch may mean, with the evidence on each."""

    matches: Ragged  # [group][MATCH]
    evidence: Array


class RowStage:
    """Adds the user's rows to what a method finds. It keeps no state, so threads can share it."""

    def __init__(self, method: Method, kb: OverlaidKB, min_match: float) -> None:
        self._method, self._kb, self._min_match = method, kb, min_match

    def as_method(self) -> Method:
        """The method, followed by this stage."""
        vias = (*self._method.vias, *VIAS)
        return replace(self._method, score=self._score, vias=vias)

    def add_spots(self, spans: Array, texts: SpottedTexts) -> Array:
        """The `spans` that a spotter found in some texts, with their listed names and codes."""
        if not (store := self._kb.own.store).layers:
            return spans
        listed = find_listed(texts.characters, store, self._min_match)
        spans = with_listed(spans, listed) if len(listed.names) else spans
        if not len(listed.codes):
            return spans
        codes, cuts = texts.by_text(listed.codes[listed.codes[:, 0].argsort()])

        def add_codes(i: int, own: Array) -> Array:
            return with_codes(own, codes[cuts[i] : cuts[i + 1]], texts.strings[i], store)

        return texts.change_each(spans, np.flatnonzero(np.diff(cuts)).tolist(), add_codes)

    def find_pairs(self, batch: Batch, scores: Scores) -> RowPairs | None:
        """Match the batch's mentions, which sets its `matches`, and weigh each group's."""
        own, groups = self._kb.own, scores.groups.rows
        places = {name: at for at, name in enumerate(dict.fromkeys(batch.readable_forms))}
        name_of = np.fromiter(map(places.__getitem__, batch.readable_forms), np.int64)
        found = own.store.match(list(places))
        if not len(found.matches.values):
            return None
        batch.matches = Matches(*self._reported(found), name_of)
        names, (matches, bounds) = name_of[groups["first_mention"]], found.matches
        is_open = (groups["pin"] == NO_ENTITY) & (groups["label"] != NOT_A_NAME)
        ends = np.where(is_open & (groups["mentions"] > 0), bounds[names + 1], bounds[names])
        of_pair, at = spread(bounds[names], ends)
        is_allowed = self._are_allowed(batch, groups["first_mention"][of_pair], matches["row"][at])
        of_pair, at = of_pair[is_allowed], at[is_allowed]
        if not len(at):
            return None
        pairs = Ragged(
            matches.take(at), bounds_from_sizes(np.bincount(of_pair, minlength=len(groups)))
        )
        heads = found.names.heads.take(names[of_pair])
        if not self._method.has_confidence:  # so its best candidate counts as certain
            scores = scores._replace(confidences=scores.confidences + (scores.confidences >= 0))
        return RowPairs(pairs, mention_evidence(batch, scores, pairs, heads, own, self._kb))

    def _reported(self, found: NameMatches) -> tuple[list[Match], Array]:
        """The matches that results show, and the bounds of each name's."""
        (matches, bounds), own = found.matches, self._kb.own
        is_hidden = self._kb.arrays.profiles["is_hidden"][own.subjects[matches["row"]]] != 0
        is_listed = (matches["about"]["keyed_by"] == BY_ID) & ~is_hidden
        is_shown = is_listed & (matches["score"] >= self._min_match)
        rows, places, kinds = (matches[name][is_shown] for name in ("row", "place", "kind"))
        scores = matches["score"][is_shown].astype(float).round(4).tolist()
        columns = zip(own.store.updates(rows), places.tolist(), kinds.tolist(), scores, strict=True)
        shown = [
            Match(
                tidy(row.id or 0),
                row.aliases[at - 1] if at else row.title,
                _MATCH_KINDS[kind],
                score,
            )
            for row, at, kind, score in columns
        ]
        return shown, bounds_from_sizes(is_shown)[bounds]

    def _are_allowed(self, batch: Batch, mentions: Array, rows: Array) -> Array:
        """Whether each row's entity is neither hidden, nor blocked for the mention beside it."""
        entities = self._kb.own.subjects[rows]
        is_allowed: Array = self._kb.arrays.profiles["is_hidden"][entities] == 0
        if len(self._kb.blocks):
            is_allowed &= ~are_blocked(
                mentions.astype(np.int64), entities, batch.names, self._kb.blocks
            )
        return is_allowed

    def _pin_codes(self, batch: Batch) -> Array:
        """Pin the mentions that are codes to their entities, and return those mentions."""
        own = self._kb.own
        coded = (
            list(coded_mentions(batch, own.store, own.subjects, self._kb)) if own.has_codes else []
        )
        mentions, rows = np.array(coded, np.int64).reshape(-1, 2).T
        is_allowed = self._are_allowed(batch, mentions, rows)
        batch.pins[mentions[is_allowed]] = own.subjects[rows[is_allowed]]
        return mentions[is_allowed]

    def _score(self, batch: Batch, resources: Resources) -> Scores:
        if not self._kb.own.store.layers:
            return self._method.score(batch, resources)
        codes = self._pin_codes(batch)
        scores = self._method.score(batch, resources)
        batch.pins[codes] = NO_ENTITY  # so that their `via` is not `pin`
        match_via, code_via = range(len(self._method.vias), len(self._method.vias) + len(VIAS))
        scores.vias[scores.candidates.bounds[scores.groups.of_mention[codes]]] = code_via
        if not (pairs := self.find_pairs(batch, scores)):
            return scores
        matches, bounds = pairs.matches
        entities = self._kb.own.subjects[matches["row"]]
        likelihoods = chances(pairs.evidence, bounds, resources.model.rows)
        is_stored = entities < self._kb.own.first_added
        least = np.where(is_stored | (not self._method.uses_model), LIKELY, _LEAST_CHANCE)
        offers = np.where(likelihoods >= least, likelihoods, 0)
        gives_way = is_stored & (matches["about"]["keyed_by"] == BY_ID)
        merged, is_new = _with_rows(scores, Ragged(entities, bounds), offers, gives_way, match_via)
        groups = owners(bounds)[is_new]
        if len(self._kb.blocks):
            self._part_blocked(batch, merged, groups, entities[is_new])
        if resources.traces:
            places, count = scores.candidates.bounds[groups + 1], len(scores.confidences)
            resources.traces.append(
                _traced(resources.traces[-1], count, places, pairs.evidence[is_new])
            )
        return merged

    def _part_blocked(self, batch: Batch, scores: Scores, groups: Array, entities: Array) -> None:
        """Part a short name from its full name, if that may be a row that is blocked for it."""
        rows, of_mention, keys = scores.groups.rows, scores.groups.of_mention, batch.names.keys
        for left in np.flatnonzero(rows["mentions"] == 0).tolist():
            first = rows["first_mention"][left]
            own = entities[groups == of_mention[first]]
            if are_blocked(
                np.full(len(own), first, np.int64), own, batch.names, self._kb.blocks
            ).any():
                of_mention[(of_mention == of_mention[first]) & (keys == keys[first])] = left


def _traced(trace: Trace, count: int, places: Array, evidence: Array) -> Trace:
    """A trace of `count` candidates, once rows with this `evidence` have gone in at `places`."""
    columns = {name: np.insert(each, places, np.nan) for name, each in trace.evidence.items()}
    for name in ROW_FEATURES[1:] if len(places) else ():
        columns[f"row_{name}"] = np.insert(np.full(count, np.nan), places, evidence[name])
    sections = [
        each._replace(candidates=each.candidates + places.searchsorted(each.candidates, "right"))
        for each in trace.sections
    ]
    return trace._replace(evidence=columns, sections=sections)


@kernel
def _with_rows(
    scores: Scores, entities: Ragged, offers: Array, gives_way: Array, via: int
) -> tuple[Scores, Array]:
    """The scores with the rows' `entities` [group][pair], and whether each [pair] is new there.

    An entity takes its confidence from `offers` [pair] if that is higher than the method's, and the
    group's other candidates share the rest. One that `gives_way` [pair] changes nothing for a name
    by which the KB knows it.
    """
    (old, old_bounds), room = scores.candidates, len(scores.confidences) + len(offers)
    candidates, bounds = np.zeros(room, CANDIDATE), np.zeros_like(old_bounds)
    confidences, vias = np.zeros(room), np.empty(room, scores.vias.dtype)
    is_new = np.zeros(len(offers), np.bool_)
    for g in range(len(bounds) - 1):
        first, count, rest = bounds[g], old_bounds[g + 1] - old_bounds[g], 1.0
        bounds[g + 1] = first + count
        for i in range(count):
            candidates[first + i] = old[old_bounds[g] + i]
            confidences[first + i] = scores.confidences[old_bounds[g] + i]
            vias[first + i] = scores.vias[old_bounds[g] + i]
        for pair in range(entities.bounds[g], entities.bounds[g + 1]):
            at = bounds[g + 1]
            for known in range(first, first + count):
                at = known if candidates[known].entity == entities.values[pair] else at
            is_known = at < bounds[g + 1]
            is_named = is_known and candidates[at].routes & 1 << SIMILAR_TITLE == 0
            if offers[pair] > max(confidences[at], 0) and not (is_named and gives_way[pair]):
                candidates[at].entity, confidences[at] = entities.values[pair], offers[pair]
                vias[at], is_new[pair], rest = via, not is_known, rest - offers[pair]
                bounds[g + 1] += not is_known
        for place in range(first, first + count):
            if vias[place] != via and confidences[place] != REFUSED:
                confidences[place] *= rest
    end, (groups, _, _, _, iterations, exact) = bounds[-1], scores
    kept = Ragged(candidates[:end], bounds)
    return Scores(groups, kept, confidences[:end], vias[:end], iterations, exact), is_new
