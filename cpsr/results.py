"""From a method's scores to annotations. Objects are made a column at a time, for speed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar, get_args

import numpy as np
from msgspec import UNSET

from cpsr.batch import REFUSED, Batch, PreparedDocument, Scores
from cpsr.documents import Alternative, Annotation, Entity, Metrics, NilCause
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged
from cpsr.methods.method import Method
from cpsr.text.labels import NOT_A_NAME

Item = TypeVar("Item")

_MOST_ALTERNATIVES = 3
_MIN_ALTERNATIVE = 0.03
# Confidences have four decimals, so each is one of a few ready-made floats.
GRADES = 10_000
_CONFIDENCES = np.array([grade / GRADES for grade in range(GRADES + 1)] + [UNSET, None], object)
_UNSET_GRADE, _NULL_GRADE = GRADES + 1, GRADES + 2

# An outcome is a number that stands for a NIL cause, `pin`, or one of the method's `via` values.
_NIL_CAUSES: tuple[NilCause, ...] = get_args(NilCause)
_NO_CANDIDATES, _LOW_CONFIDENCE, _NOT_A_NAME, _PIN, _FIRST_VIA = range(5)


class Decisions(NamedTuple):
    """For each group."""

    outcomes: Array
    entities: Array  # or NO_ENTITY
    grades: Array
    alternatives: Ragged  # entities, best first
    alternative_grades: Array


@inline_kernel
def _next_best(confidences: Array, after: int) -> int:
    """The highest confidence that ranks below place `after` (-1 for the top); -1 if none does."""
    ceiling = confidences[after] if after >= 0 else np.inf
    best, highest = -1, REFUSED
    for place, confidence in enumerate(confidences):
        if confidence > highest and (
            confidence < ceiling or (confidence == ceiling and place > after)
        ):
            best, highest = place, confidence
    return best


@kernel
def decide(
    scores: Scores, min_confidence: float, has_confidence: bool, lists_all: bool
) -> Decisions:
    groups, (candidates, bounds) = scores.groups.rows, scores.candidates
    outcomes = np.empty(len(groups), np.uint8)
    entities = np.full(len(groups), NO_ENTITY, np.int64)
    grades = np.full(len(groups), _UNSET_GRADE, np.int64)
    most, least = (len(candidates), 0.0) if lists_all else (_MOST_ALTERNATIVES, _MIN_ALTERNATIVE)
    others = np.empty(len(candidates), np.int64)
    other_grades, other_bounds = np.empty_like(others), np.zeros(len(groups) + 1, np.int64)
    for g, group in enumerate(groups):
        confidences = scores.confidences[bounds[g] : bounds[g + 1]]
        place, end = _next_best(confidences, -1), other_bounds[g]
        if not len(confidences):
            outcomes[g] = _NOT_A_NAME if group.label == NOT_A_NAME else _NO_CANDIDATES
        elif place < 0:
            outcomes[g] = _LOW_CONFIDENCE
        else:
            grade = GRADES if group.pin != NO_ENTITY else round(confidences[place] * GRADES)
            outcomes[g] = _FIRST_VIA + scores.vias[bounds[g] + place]
            if has_confidence and grade / GRADES < min_confidence:
                outcomes[g] = _LOW_CONFIDENCE
            else:
                entities[g] = candidates[bounds[g] + place].entity
                grades[g] = grade if has_confidence else _NULL_GRADE
                place = _next_best(confidences, place) if has_confidence else -1
        while place >= 0 and end - other_bounds[g] < most:
            is_refused_best = outcomes[g] == _LOW_CONFIDENCE and end == other_bounds[g]
            if confidences[place] < least and not is_refused_best:
                break
            others[end] = candidates[bounds[g] + place].entity
            other_grades[end] = round(confidences[place] * GRADES)
            place, end = _next_best(confidences, place), end + 1
        other_bounds[g + 1] = end
    end = other_bounds[-1]
    return Decisions(
        outcomes, entities, grades, Ragged(others[:end], other_bounds), other_grades[:end]
    )


def _take(items: Sequence[Item], places: Array) -> list[Item]:
    taken: list[Item] = np.fromiter(items, object, len(items))[places].tolist()
    return taken


def _cut(items: list[Item], starts: Array, ends: Array) -> list[list[Item]]:
    return [items[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def mention_outcomes(batch: Batch, scores: Scores, decisions: Decisions) -> Array:
    """Each mention's outcome: its group's, or `pin` if the mention itself is pinned."""
    outcomes: Array = decisions.outcomes[scores.groups.of_mention]
    outcomes[batch.pins != NO_ENTITY] = _PIN
    return outcomes


def outcome_vias(method: Method) -> list[str | None]:
    """What `via` says for each outcome."""
    return [*[None] * len(_NIL_CAUSES), "pin", *method.steps]


def annotate(
    batch: Batch, scores: Scores, method: Method, min_confidence: float, kb: KnowledgeBase
) -> list[list[Annotation]]:
    """Each document's annotations."""
    decisions = decide(scores, min_confidence, method.has_confidence, method.has_ambiguity_list)
    group_of = scores.groups.of_mention
    is_linked = decisions.entities != NO_ENTITY
    answers: list[Entity | None] = [None, *kb.entities(decisions.entities[is_linked])]
    titles = kb.titles(decisions.alternatives.values)
    alternatives = list(
        map(Alternative, titles, _CONFIDENCES[decisions.alternative_grades].tolist())
    )
    bounds = decisions.alternatives.bounds
    outcomes = mention_outcomes(batch, scores, decisions)
    own_vias = ["pin", *method.steps]
    vias, nils = outcome_vias(method), [*_NIL_CAUSES, *[None] * len(own_vias)]
    annotations = list(
        map(
            Annotation,
            batch.surfaces,
            _take(answers, (is_linked.cumsum() * is_linked)[group_of]),
            [mention.start for mention in batch.mentions],
            [mention.end for mention in batch.mentions],
            batch.labels,
            _CONFIDENCES[decisions.grades[group_of]].tolist(),
            _take(vias, outcomes),
            _take(nils, outcomes),
            _cut(alternatives, bounds[:-1][group_of], bounds[1:][group_of]),
        )
    )
    counts = np.bincount(outcomes, minlength=len(vias)).tolist()
    batch.stats.nil.update(dict(zip(_NIL_CAUSES, counts[:_PIN], strict=True)))
    batch.stats.via.update(dict(zip(own_vias, counts[_PIN:], strict=True)))
    return _cut(annotations, batch.mention_bounds[:-1], batch.mention_bounds[1:])


def without_unlinked_spots(
    annotations: list[Annotation], prepared: PreparedDocument
) -> list[Annotation]:
    sent = len(annotations) - prepared.spotted
    return annotations[:sent] + [each for each in annotations[sent:] if each.entity]


def measure(batch: Batch, scores: Scores) -> Iterator[Metrics]:
    mentions = batch.mention_bounds
    candidates = scores.candidates.bounds[scores.groups.bounds]
    iterations, exact = scores.iterations.tolist(), scores.exact.tolist()
    batch.stats.iterations += sum(iterations)
    batch.stats.inexact_documents += exact.count(False)
    sizes = ((bounds[1:] - bounds[:-1]).tolist() for bounds in (mentions, candidates))
    return map(Metrics, *sizes, iterations, exact)
