"""Weighing the user's own entities against namesakes that neither the KB nor the model knows of.

To a model, the only John Smith in the KB is the only one there is. So the model's confidence only
ranks an added entity among the other candidates. Whether the mention is that entity at all
follows from how common its name is, and from the evidence around it.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cpsr.batch import LONGER_NAME, REFUSED, Batch, Groups, Scores
from cpsr.kb.records import AS_ACRONYM, AS_WORD, NO_ENTITY
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.text.affixes import listed
from cpsr.text.labels import ORGANISATION, OTHER, TYPE_COUNT
from cpsr.updates.codes import is_spotted
from cpsr.updates.commonness import RARE
from cpsr.updates.cues import any_of
from cpsr.updates.evidence import find_evidence
from cpsr.updates.merging import UpdatedEntity
from cpsr.updates.name_doubt import doubt_of_name
from cpsr.updates.overlaid_kb import OverlaidKB

# Doubt is a natural logarithm of odds, as commonness and evidence are.
_A_PLAIN_WORD = 3.5
# With so many links by a name, an entity of the KB is as likely meant as the user's. Companies
# avoid each other's names, so there a rival needs more.
_LINKS_OF_AN_EVEN_RIVAL, _LINKS_OF_AN_EVEN_COMPANY = 2, 10
_POSSIBLE_TYPE = 25  # out of 255
_STEEPNESS = 2.0
_LEAST_SHARE, _LEAST_CONFIDENCE = 0.1, 0.01
_CHARACTERS_BESIDE = 16
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s\"“‘'(]*$")
_NEXT_WORD = re.compile(r"(?:['’]s)? (\w+)")
_ANOTHER_MODEL = re.compile(rf" {any_of('model_variants')}\b|\+")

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
    cases = _find_cases(scores, kb.arrays.profiles, kb.manifest.counts.entities)
    if not len(cases):
        return
    updated, groups = kb.own.updated, scores.groups
    rows = map(_Case._make, cases.tolist())
    doubts = np.array([_doubt(batch, groups, case, updated[case.entity]) for case in rows])
    evidence = np.zeros(len(cases))
    is_open = (doubts < math.inf) & ((doubts > RARE) | ~cases["is_alone"])
    if is_open.any():
        # What is likely without evidence is itself evidence for the rest.
        unaided = scores.confidences.copy()
        _reweigh(scores, cases, doubts, evidence, unaided)
        evidence[is_open] = find_evidence(
            batch, scores, unaided, cases[is_open], updated, kb.index.has_references()
        )
    _reweigh(scores, cases, doubts, evidence, scores.confidences)


def _doubt(batch: Batch, groups: Groups, case: _Case, entity: UpdatedEntity) -> float:
    """How much evidence it takes to make the mention as likely this entity as not."""
    mention, known = batch.surface_forms[case.mention], (entity.names, entity.description)
    doubt, is_word = doubt_of_name(
        mention, case.label, *known, entity.kind, case.is_named, case.is_short
    )
    if case.rival_links:  # the better known the KB's entity, the likelier it is meant
        is_company = case.label == entity.kind == ORGANISATION
        even = _LINKS_OF_AN_EVEN_COMPANY if is_company else _LINKS_OF_AN_EVEN_RIVAL
        doubt = max(doubt, math.log(case.rival_links / even) / _STEEPNESS)
    may_be_model = entity.kind >= OTHER and doubt < math.inf
    if not (is_word or may_be_model) or (mention.islower() and mention in entity.names):
        return doubt
    spotted = is_spotted(batch, case.document, case.mention)
    # An ordinary word is a name only where its capital, or the word after it, says so.
    if is_word and mention.islower():
        return math.inf if spotted else max(doubt, _A_PLAIN_WORD)
    places = list(_surroundings(batch, groups, case)) if spotted else []
    if places and may_be_model and all(_ANOTHER_MODEL.match(after) for _, after in places):
        return math.inf
    if places and is_word and " " not in mention and not any(_is_name(*each) for each in places):
        return max(doubt, _A_PLAIN_WORD)
    return doubt


def _surroundings(batch: Batch, groups: Groups, case: _Case) -> Iterator[tuple[str, str]]:
    """The text just before and just after each mention of a case's group."""
    prepared = batch.prepared[case.document]
    first, end = batch.mention_bounds[case.document : case.document + 2]
    text = prepared.document.text or ""
    for place in np.flatnonzero(groups.of_mention[first:end] == case.group).tolist():
        start = prepared.spans.starts[place]
        end = start + len(prepared.spans.names[place])
        yield text[max(start - _CHARACTERS_BESIDE, 0) : start], text[end : end + _CHARACTERS_BESIDE]


def _is_name(before: str, after: str) -> bool:
    """Whether a capitalised word is a name: in mid-sentence, or as in `Apple said`."""
    word = (found := _NEXT_WORD.match(after)) and found[1].lower()
    is_subject = word in listed("after_person") or word in listed("after_organisation")
    return is_subject or not _SENTENCE_START.search(before)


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
    The other candidates divide the rest as they would have divided the whole. The model has no
    links to go by, so under one of its own names a case's share is at least that chance.
    """
    bounds, given = scores.candidates.bounds, scores.confidences
    weights, first = np.empty(len(cases)), 0
    while first < len(cases):
        g, end = cases[first].group, first
        total = given[bounds[g] : bounds[g + 1]].sum()
        others, weight, taken = total, 0.0, 0.0
        while end < len(cases) and cases[end].group == g:
            others -= given[cases[end].place]
            end += 1
        for i in range(first, end):
            least = others * np.exp(-_STEEPNESS * doubts[i]) if cases[i].is_named else 0
            weights[i] = max(given[cases[i].place], least, _LEAST_CONFIDENCE) * np.exp(evidence[i])
            weight += weights[i] * (doubts[i] < np.inf)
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
