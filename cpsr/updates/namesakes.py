"""Weighing the user's own entities against namesakes that neither the KB nor the model knows of.

To a model, the only John Smith in the KB is the only one there is. So the model's confidence only
ranks an added entity among the other candidates. Whether the mention is that entity at all
follows from how common its name is, and from the evidence around it.
"""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cpsr.batch import LONGER_NAME, REFUSED, Batch, Groups, Scores
from cpsr.kb.records import AS_ACRONYM, AS_WORD, NO_ENTITY
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.text.labels import TYPE_COUNT
from cpsr.text.names import Words, folding_table, split_words
from cpsr.updates.codes import is_spotted
from cpsr.updates.commonness import RARE, counts_of, folded_words
from cpsr.updates.merging import UpdatedEntity
from cpsr.updates.name_doubt import KnownAs, doubt_of_name
from cpsr.updates.overlaid_kb import OverlaidKB

# Evidence and doubt are natural logarithms of odds, as commonness is.
_STRONG_EVIDENCE = 4.0
_MOST_EVIDENCE = 6.0
_A_PLAIN_WORD = 3.5
_LINKS_OF_AN_EVEN_RIVAL = 2
_POSSIBLE_TYPE = 25  # out of 255
_STEEPNESS = 2.0
# A word of the description says nothing if it is used this often per million words.
_USES_OF_A_STOP_WORD = 1_500
_WORDS_AROUND, _GROUPS_AROUND = 100, 50
_LEAST_SHARE, _LEAST_CONFIDENCE, _LIKELY = 0.1, 0.01, 0.5
_CACHED = 1 << 14
_BEFORE_A_SENTENCE = 8  # characters
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"“‘'(]*$")

_CASE = np.dtype(
    [
        (name, "i4")
        for name in ("document", "group", "mention", "label", "place", "entity", "rival_links")
    ]
    + [("is_named", "?"), ("is_short", "?"), ("is_alone", "?")]
)


class _Case(NamedTuple):
    """An added entity among a group's candidates, as a _CASE row has it."""

    document: int
    group: int
    mention: int
    label: int
    place: int  # among the batch's candidates
    entity: int
    rival_links: int  # with this name, to the KB's entities that the label allows
    is_named: bool  # whether the dictionary has the mention as one of its whole names
    is_short: bool  # for a longer name of it in the document
    is_alone: bool  # whether no other candidate has a chance


def weigh_namesakes(batch: Batch, scores: Scores, kb: OverlaidKB) -> None:
    """Set the confidences of the added entities among the candidates, and rescale their rivals."""
    rows = _find_cases(scores, kb.arrays.profiles, kb.manifest.counts.entities)
    if not len(rows):
        return
    cases = list(map(_Case._make, rows.tolist()))
    doubts = [_doubt(batch, scores.groups, case, kb.own.updated[case.entity]) for case in cases]
    evidence, unaided = np.zeros(len(cases)), scores.confidences.copy()
    _reweigh(scores, rows, np.array(doubts), evidence, unaided)
    # What is likely without evidence is itself evidence for the rest.
    others, bounds = _likely_nearby(scores, unaided, rows)
    for i, (case, doubt) in enumerate(zip(cases, doubts, strict=True)):
        if doubt != math.inf and (doubt > RARE or not case.is_alone):
            nearby = others[bounds[i] : bounds[i + 1]]
            evidence[i] = _evidence(batch, case, nearby, kb.own.updated)
    _reweigh(scores, rows, np.array(doubts), evidence, scores.confidences)


def _doubt(batch: Batch, groups: Groups, case: _Case, entity: UpdatedEntity) -> float:
    """How much evidence it takes to make the mention as likely this entity as not."""
    mention = batch.surface_forms[case.mention]
    known = KnownAs(entity.names, entity.description, entity.kind)
    doubt, is_word = doubt_of_name(mention, case.label, known, case.is_named, case.is_short)
    if case.rival_links:  # the better known the KB's entity, the likelier it is meant
        doubt = max(doubt, math.log(case.rival_links / _LINKS_OF_AN_EVEN_RIVAL) / _STEEPNESS)
    if not is_word or (mention.islower() and mention in entity.names):
        return doubt
    # An ordinary word is a name only where its capital says so.
    spotted = is_spotted(batch, case.document, case.mention)
    if mention.islower():
        return math.inf if spotted else max(doubt, _A_PLAIN_WORD)
    if spotted and " " not in mention and _only_starts_sentences(batch, groups, case):
        return max(doubt, _A_PLAIN_WORD)
    return doubt


def _only_starts_sentences(batch: Batch, groups: Groups, case: _Case) -> bool:
    prepared = batch.prepared[case.document]
    first, end = batch.mention_bounds[case.document : case.document + 2]
    places = np.flatnonzero(groups.of_mention[first:end] == case.group).tolist()
    text, starts = prepared.document.text or "", map(prepared.spans.starts.__getitem__, places)
    return all(_SENTENCE_START.search(text[max(at - _BEFORE_A_SENTENCE, 0) : at]) for at in starts)


def _evidence(
    batch: Batch, case: _Case, nearby: Array, updated: Mapping[int, UpdatedEntity]
) -> float:
    """The evidence of an entity's other names, of related entities, and of its description."""
    entity, others = updated[case.entity], set(nearby.tolist())
    evidence = _STRONG_EVIDENCE / 2 * (case.entity in others)
    is_related = any(case.entity in updated[other].related for other in updated.keys() & others)
    if is_related or not others.isdisjoint(entity.related):
        evidence += _STRONG_EVIDENCE
    if entity.description:
        stems, weights = _telling_words(entity.description, entity.shown.title)
        text = batch.text
        if batch.documents[case.document].text:
            at = text.bounds[case.document] + text.mention_starts[case.mention]
            evidence += _weight_found(stems, weights, _stems_around(text.words, case.document, at))
        else:  # the other mentions are all the text that there is
            first, end = batch.mention_bounds[case.document : case.document + 2]
            first, end = (
                max(first, case.mention - _WORDS_AROUND),
                min(end, case.mention + _WORDS_AROUND),
            )
            values, bounds = text.mention_stems
            evidence += _weight_found(stems, weights, values[bounds[first] : bounds[end]])
    return min(evidence, _MOST_EVIDENCE)


def _stems_around(words: Words, document: int, at: int) -> Array:
    """The stems of a document's words around one of the batch's code points."""
    first, end = words.stems.bounds[document : document + 2].tolist()
    middle = first + int(words.ends[first:end].searchsorted(np.int32(at)))
    return words.stems.values[max(first, middle - _WORDS_AROUND) : min(end, middle + _WORDS_AROUND)]


@lru_cache(_CACHED)
def _telling_words(description: str, title: str) -> tuple[Array, Array]:
    """The stems of a description's words, and the evidence that each gives: more if it is rare."""
    own = folded_words(title)
    words = [word for word in folded_words(description)[:_WORDS_AROUND] if word not in own]
    stems = split_words(code_points(words), folding_table()).stems
    uses = np.array([max(counts_of(word).uses, 1) for word in words], float)
    weights = np.log(_USES_OF_A_STOP_WORD / uses).clip(0, _STRONG_EVIDENCE).round(2)
    distinct, places = np.unique(stems.values, return_index=True)
    return distinct, weights.repeat(np.diff(stems.bounds))[places]


@kernel
def _weight_found(stems: Array, weights: Array, around: Array) -> float:
    """The sum of the `weights` [word] of those `stems` [word] that are among the stems `around`."""
    total = 0.0
    for i, stem in enumerate(stems):
        total += weights[i] * (stem in around)
    return total


@kernel
def _likely_nearby(scores: Scores, confidences: Array, cases: Array) -> Ragged:
    """For each of `cases` [case], the likely entities of its document's other groups near it.

    They are those with at least _LIKELY in `confidences` [candidate].
    """
    (candidates, bounds), documents = scores.candidates, scores.groups.bounds
    likely = np.full(len(bounds) - 1, NO_ENTITY)
    for g in range(len(likely)):
        for at in range(bounds[g], bounds[g + 1]):
            likely[g] = candidates[at].entity if confidences[at] >= _LIKELY else likely[g]
    found, found_bounds = [0][:0], np.zeros(len(cases) + 1, np.int64)
    for i, case in enumerate(cases):
        first = max(documents[case.document], case.group - _GROUPS_AROUND)
        for g in range(first, min(documents[case.document + 1], case.group + _GROUPS_AROUND)):
            if g != case.group and likely[g] != NO_ENTITY:
                found.append(likely[g])
        found_bounds[i + 1] = len(found)
    return Ragged(np.array(found), found_bounds)


@inline_kernel
def _rival_links(candidates: Array, label: int, profiles: Array, first_added: int) -> int:
    """The links by which a group's name leads to stored `candidates` [candidate] of its label."""
    links = 0
    for candidate in candidates:
        is_allowed = (
            label >= TYPE_COUNT or profiles[candidate.entity].types[label] >= _POSSIBLE_TYPE
        )
        links += candidate.case_links * (is_allowed and candidate.entity < first_added)
    return links


@kernel
def _find_cases(scores: Scores, profiles: Array, first_added: int) -> Array:
    """A _CASE for each added entity that has a group's name or a fair share of its confidence.

    They come in the order of the candidates. Pinned groups have none.
    """
    (candidates, bounds), groups = scores.candidates, scores.groups
    cases, count = np.empty(len(candidates), _CASE), 0
    for document in range(len(groups.bounds) - 1):
        for g in range(groups.bounds[document], groups.bounds[document + 1]):
            group, total, links = groups.rows[g], -1.0, 0
            for at in range(bounds[g], bounds[g + 1] if group.pin == NO_ENTITY else 0):
                candidate, case = candidates[at], cases[count]
                if candidate.entity >= first_added:
                    if total < 0:
                        own = slice(bounds[g], bounds[g + 1])
                        total = scores.confidences[own].sum()
                        links = _rival_links(candidates[own], group.label, profiles, first_added)
                    sources = candidate.sources | candidate.variant_sources
                    case.document, case.group, case.mention = document, g, group.first_mention
                    case.label, case.place, case.entity = group.label, at, candidate.entity
                    case.is_named = sources & (AS_ACRONYM | AS_WORD) != 0
                    case.is_short = candidate.routes >> LONGER_NAME & 1
                    case.is_alone, case.rival_links = scores.confidences[at] >= total, links
                    count += case.is_named or scores.confidences[at] > _LEAST_SHARE * total
    return cases[:count]


@kernel
def _reweigh(scores: Scores, cases: Array, doubts: Array, evidence: Array, out: Array) -> None:
    """Write the confidences of the groups of `cases` [case] to `out` [candidate].

    `doubts` and `evidence` are [case], and `out` may be the scores' own array. A case gets its
    share of its group's confidence, which evidence raises, times the chance that it is no namesake.
    The other candidates divide the rest as they would have divided the whole.
    """
    bounds, given = scores.candidates.bounds, scores.confidences
    weights, first = np.empty(len(cases)), 0
    while first < len(cases):
        g, end = cases[first].group, first
        total = given[bounds[g] : bounds[g + 1]].sum()
        others, weight, taken = total, 0.0, 0.0
        while end < len(cases) and cases[end].group == g:
            others -= given[cases[end].place]
            weights[end] = max(given[cases[end].place], _LEAST_CONFIDENCE) * np.exp(evidence[end])
            weight += weights[end] * (doubts[end] < np.inf)
            end += 1
        for i in range(first, end):
            chance = 1 / (1 + np.exp(_STEEPNESS * (max(doubts[i] - evidence[i], RARE - 1))))
            weights[i] *= chance / max(weight + others, 1e-9)
            taken += weights[i]
        scale = (1 - taken) / max(1 - total + others, others, 1e-9)
        for at in range(bounds[g], bounds[g + 1]):
            out[at] = given[at] * scale
        for i in range(first, end):
            out[cases[i].place] = weights[i] if doubts[i] < np.inf else REFUSED
        first = end
