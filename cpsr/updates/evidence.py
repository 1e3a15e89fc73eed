"""What a document offers in favour of a user's entity, as a natural logarithm of odds."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from cpsr.batch import Batch, BatchText, Scores
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array, inline_kernel, kernel, view_kernel
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.text.names import folding_table, split_words
from cpsr.updates.commonness import common_words
from cpsr.updates.merging import UpdatedEntity

_STRONG_EVIDENCE, _MOST_EVIDENCE = 4.0, 6.0
# A word of the description says nothing if it is used this often per million words.
_USES_OF_A_STOP_WORD = 1_500
_WORDS_AROUND, _GROUPS_AROUND = 100, 50
_LIKELY = 0.5


def find_evidence(
    batch: Batch,
    scores: Scores,
    confidences: Array,
    cases: Array,
    updated: Mapping[int, UpdatedEntity],
    has_relations: bool,
) -> Array:
    """For each of `cases`, the evidence of its description, other names and related entities.

    `cases` have the fields `document`, `group`, `mention` and `entity`. The entities that are named
    nearby are those that are likely by `confidences`, which are one for each candidate.
    """
    entities = [updated[number] for number in cases["entity"].tolist()]
    texts = [text for each in entities for text in (each.description, each.shown.title)]
    stems = split_words(code_points(texts), folding_table()).stems
    evidence = _weigh_descriptions(cases, stems, batch.text, batch.mention_bounds, *_weights())
    nearby, bounds = _likely_nearby(scores, confidences, cases, evidence)
    for i, entity in enumerate(entities if has_relations else ()):
        others = set(nearby[bounds[i] : bounds[i + 1]].tolist())
        is_related = any(entity.number in updated[x].related for x in updated.keys() & others)
        evidence[i] += _STRONG_EVIDENCE * (is_related or not others.isdisjoint(entity.related))
    return np.minimum(evidence, _MOST_EVIDENCE)


@cache
def _weights() -> tuple[Array, Array]:
    """The sorted stems of the common words, and the evidence that each gives: less if commoner."""
    words = sorted(common_words().items(), key=lambda row: -row[1].uses)
    stems = split_words(code_points([word for word, _ in words]), folding_table()).stems
    uses = np.array([max(counts.uses, 1) for _, counts in words]).repeat(np.diff(stems.bounds))
    distinct, commonest = np.unique(stems.values, return_index=True)
    return distinct, np.log(_USES_OF_A_STOP_WORD / uses[commonest]).clip(0, _STRONG_EVIDENCE).round(
        2
    )


@inline_kernel
def _holds(stems: Array, wanted: int) -> bool:
    """Whether `stems` [word] hold the one that is wanted. It has no branch, and is vectorised."""
    is_found = False
    for at in range(np.uint64(len(stems))):
        is_found |= stems[at] == wanted
    return is_found


@view_kernel
def _stems_around(case: np.record, text: BatchText, mention_bounds: Array) -> Array:
    """The stems [word] around a case's mention. With no text, they are the other mentions'."""
    stems: Array = text.words.stems.values
    first, end = text.words.stems.bounds[case.document], text.words.stems.bounds[case.document + 1]
    if first < end:
        at = text.bounds[case.document] + text.mention_starts[case.mention]
        middle = first + np.searchsorted(text.words.ends[first:end], at)
        first, end = max(first, middle - _WORDS_AROUND), min(end, middle + _WORDS_AROUND)
    else:
        stems, bounds = text.mention_stems
        first = bounds[max(mention_bounds[case.document], case.mention - _WORDS_AROUND)]
        end = bounds[min(mention_bounds[case.document + 1], case.mention + _WORDS_AROUND)]
    return stems[first:end]


@kernel
def _weigh_descriptions(
    cases: Array,
    stems: Ragged,
    text: BatchText,
    mention_bounds: Array,
    common: Array,
    weights: Array,
) -> Array:
    """The evidence [case] of the words that each case's description shares with its surroundings.

    `stems` has two lists for each case: its description's, and its title's, which do not count.
    `common` and `weights` [stem] are those of `_weights`.
    """
    evidence, (values, bounds) = np.zeros(len(cases)), stems
    for i, case in enumerate(cases):
        around = _stems_around(case, text, mention_bounds)
        described = values[bounds[2 * i] : bounds[2 * i + 1]][:_WORDS_AROUND]
        title = values[bounds[2 * i + 1] : bounds[2 * i + 2]]
        for place, stem in enumerate(described):
            if _holds(around, stem) and not (
                _holds(title, stem) or _holds(described[:place], stem)
            ):
                at = min(np.searchsorted(common, stem), len(common) - 1)
                evidence[i] += weights[at] if common[at] == stem else _STRONG_EVIDENCE
    return evidence


@kernel
def _likely_nearby(scores: Scores, confidences: Array, cases: Array, evidence: Array) -> Ragged:
    """For each of `cases` [case], the likely entities of its document's other groups near it.

    They are those with at least _LIKELY in `confidences` [candidate]. If the case's own entity is
    among them, that is added to `evidence` [case].
    """
    (candidates, bounds), documents = scores.candidates, scores.groups.bounds
    found = np.empty(2 * _GROUPS_AROUND * len(cases), np.int32)
    found_bounds, count = np.zeros(len(cases) + 1, np.int64), 0
    likely, known = np.full(len(bounds) - 1, NO_ENTITY), 0
    for i, case in enumerate(cases):
        first = max(documents[case.document], case.group - _GROUPS_AROUND)
        for g in range(first, min(documents[case.document + 1], case.group + _GROUPS_AROUND)):
            for at in range(bounds[g], bounds[g + 1] if g >= known else 0):
                likely[g] = candidates[at].entity if confidences[at] >= _LIKELY else likely[g]
            known = max(known, g + 1)
            if g != case.group and likely[g] != NO_ENTITY:
                found[count], count = likely[g], count + 1
        evidence[i] += _STRONG_EVIDENCE / 2 * _holds(found[found_bounds[i] : count], case.entity)
        found_bounds[i + 1] = count
    return Ragged(found[:count], found_bounds)
