"""The evidence on which of the KB's entities a row is. That entity is the row's twin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import (
    ALIAS,
    AS_ACRONYM,
    AS_WORD,
    BARE_TITLE,
    REDIRECT,
    TITLE,
    TITLE_START,
    TOPIC_SIZE,
    Arrays,
)
from cpsr.kb.titles import split_title
from cpsr.kb.topics import topic_cosine, write_topic
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, owners, spread
from cpsr.names.analysis import AnalysedNames, analyse
from cpsr.names.knowledge import shipped_knowledge
from cpsr.names.labels import TYPE_COUNT
from cpsr.names.matcher import compare, shipped_matcher
from cpsr.rows.model import log_count, shared_evidence
from cpsr.rows.segment import Segment
from cpsr.rows.store import MATCH

_MOST_SENSES, _LINKS_OF_A_NAME = 8, 3
_RELATED_SHARE, _ABOVE_CHANCE = 0.1, 5
_LEAST_SCORE = 0.01  # so that its log odds are finite


class TwinCandidates(NamedTuple):
    """The entities that go by a name of some rows, with a list for each row that has any."""

    rows: Array
    entities: Ragged
    evidence: Array  # ROW_EVIDENCE, for each entity


def twin_candidates(
    segment: Segment, rows: Array, kb: KnowledgeBase, related: Callable[[int], list[int]]
) -> TwinCandidates:
    """The candidates of some of a segment's `rows`, which ascend.

    They are the senses of the first of a row's names that the KB has. `related` gives the KB's
    entities that a row is related to.
    """
    listed = segment.listed
    _, names = spread(*(listed["row"].searchsorted(rows, side) for side in ("left", "right")))
    names = names[~listed["is_code"][names]]
    keys = listed["kb_keys"][names]
    is_new = (keys != 0) & (keys != np.roll(keys, 1, axis=1) * np.array([0, 1, 1], np.uint64))
    at, form = np.nonzero(is_new)
    senses, bounds = kb.senses(keys[at, form])
    query, links = owners(bounds), senses["links"].sum(axis=1, dtype=np.int64)
    is_titled = senses["sources"] & (TITLE | BARE_TITLE | REDIRECT | ALIAS) != 0
    is_named = (senses["sources"] & (AS_ACRONYM | AS_WORD) != 0) & (
        is_titled | (links >= _LINKS_OF_A_NAME)
    )
    kept = np.flatnonzero(is_named & (np.arange(len(senses)) - bounds[query] < _MOST_SENSES))
    own, first, of_row = np.unique(
        listed["row"][names[at[query[kept]]]], return_index=True, return_inverse=True
    )
    is_first = query[kept] == query[kept[first]][of_row]
    kept, of_row = kept[is_first], of_row[is_first]
    senses, name, sizes = senses[kept], names[at[query[kept]]], np.bincount(of_row)

    ours, titles = segment.name_index.names, kb.titles(senses["entity"])
    theirs = analyse([split_title(each)[0] for each in titles], shipped_knowledge())
    matches = _title_matches(segment, own[of_row], theirs)
    matches["place"], heads = listed["place"][name], ours.heads[name]
    # A name that was found without its middle names is only as rare as what is left of it.
    is_cut = form[query[kept]] == 2
    heads[is_cut] = theirs.heads[is_cut]
    evidence = shared_evidence(matches, heads)
    totals, profiles = np.bincount(query, links)[query[kept]], kb.arrays.profiles[senses["entity"]]
    evidence["is_twin"], evidence["kb_links"] = 1, log_count(totals)
    evidence["link_share"], evidence["namesakes"] = (
        (links[kept] + 0.5) / (totals + 1),
        log_count(sizes[of_row]),
    )
    for feature, source in {
        "is_title": TITLE,
        "is_bare_title": BARE_TITLE,
        "is_redirect": REDIRECT,
    }.items():
        evidence[feature] = senses["sources"] & source != 0
    # A title that goes on only with a legal form, as `Apple Inc.` does, counts as bare too.
    is_bare = theirs.heads["content"] == heads["content"]
    evidence["is_bare_title"][is_bare & (senses["sources"] & TITLE_START != 0)] = 1
    evidence["is_shortened"] = (form[query[kept]] > 0) | listed["is_bare"][name]
    evidence["has_legal_form"] = heads["has_legal_form"] & (evidence["is_shortened"] == 0)
    evidence["is_acronym"] = senses["sources"] & AS_ACRONYM != 0
    evidence["in_links"], evidence["has_page"] = (
        log_count(profiles["in_links"]),
        profiles["has_page"],
    )
    evidence["has_qualifier"] = profiles["qualifier_words"] > 0
    evidence["lower_case_share"] = profiles["lower_case_share"] / 255
    evidence["type_fit"] = type_fit(profiles, matches["about"]["kind"])
    entities = Ragged(senses["entity"].astype(np.int64), bounds_from_sizes(sizes))
    _fit_descriptions(own, entities, segment.descriptions, kb.arrays, evidence)
    for i in np.flatnonzero(segment.rows["has_related"][own]).tolist():
        others = related(int(own[i]))
        for place in range(entities.bounds[i], entities.bounds[i + 1]):
            entity = int(entities.values[place])
            evidence["is_related"][place] = any(_are_related(entity, x, kb) for x in others)
    return TwinCandidates(own, entities, evidence)


def _title_matches(segment: Segment, rows: Array, titles: AnalysedNames) -> Array:
    """The MATCH of each of the `titles` with the first name of the row beside it."""
    matches, names = np.zeros(len(rows), MATCH), segment.listed["row"].searchsorted(rows)
    matches["about"], packed = segment.rows[rows], np.arange(len(rows)) << 32 | names
    kinds = matches["about"]["kind"]
    pairs = compare(packed, titles, segment.name_index.names, kinds, shipped_matcher())
    matches["score"], matches["kind"] = pairs["score"].clip(_LEAST_SCORE), pairs["kind"]
    return matches


def type_fit(profiles: Array, kinds: Array) -> Array:
    """How likely each PROFILE row is to have the type beside it, from -1 to 1; 0 with no type."""
    shares = profiles["types"][np.arange(len(kinds)), kinds % TYPE_COUNT] / 255
    return np.where(kinds < TYPE_COUNT, 2 * np.sqrt(shares) - 1, 0)


def _are_related(entity: int, other: int, kb: KnowledgeBase) -> bool:
    """Whether the pages that link to one entity link to the other often, and far above chance."""
    profiles, pages = kb.arrays.profiles[[entity, other]], kb.arrays.in_links
    first, second = (pages[each["in_links_start"] :][: each["in_links"]] for each in profiles)
    shared = len(np.intersect1d(first, second, assume_unique=True))
    by_chance = len(first) * len(second) / max(kb.manifest.counts.linking_pages, 1)
    often = _RELATED_SHARE * min(len(first), len(second))
    return entity != other and shared >= max(often, _ABOVE_CHANCE * by_chance, 1)


@kernel
def _fit_descriptions(
    rows: Array, entities: Ragged, descriptions: Ragged, kb: Arrays, evidence: Array
) -> None:
    """Fill in the `evidence` [entity] of how the descriptions of `rows` fit their `entities`."""
    topic = np.empty(TOPIC_SIZE, np.int32)
    for i, row in enumerate(rows):
        stems = descriptions.values[descriptions.bounds[row] : descriptions.bounds[row + 1]]["stem"]
        length = write_topic(stems.copy(), kb, topic)
        own = range(entities.bounds[i], entities.bounds[i + 1])
        for at in own:
            profile, features = kb.profiles[entities.values[at]], evidence[at]
            features.has_topic = min(length, 2) / 2 if len(stems) else 0
            features.description_fit = topic_cosine(topic, kb.entity_topics[entities.values[at]])
            qualifier = profile.stems[profile.name_words :][: profile.qualifier_words]
            for stem in stems[: len(stems) * (len(qualifier) > 0)]:
                features.qualifier_found = max(features.qualifier_found, stem == qualifier[-1])
            for other in own:
                fit = features.description_fit * (other != at)
                evidence[other].rival_fit = max(evidence[other].rival_fit, fit)
