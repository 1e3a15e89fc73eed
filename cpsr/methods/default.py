"""`cpsr`, the default: candidates, a local score, cliques, and a final score.

Training runs these same stages, so each is a function of its own.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cpsr.batch import Batch, Groups, Scores, Sections, split_into_sections
from cpsr.candidates.expanded import expanded_candidates
from cpsr.candidates.groups import group_by_name_and_label
from cpsr.graph.likely_graph import Nodes, link_section
from cpsr.graph.support import clique_support
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged, owners
from cpsr.methods.method import Method, Resources, Section, Workings
from cpsr.scoring.features import FINAL_FEATURES, as_matrix
from cpsr.scoring.final import final_features, likely_candidates
from cpsr.scoring.local import local_features
from cpsr.scoring.network import Network, probabilities, run

# A book is linked in sections of about this many names, which keeps its cost linear.
SECTION_GROUPS = 100

_VIAS = ("clique", "fallback", "coreference")
_CLIQUE, _FALLBACK, _COREFERENCE = range(len(_VIAS))


class Described(NamedTuple):
    groups: Groups
    sections: Sections
    candidates: Ragged
    features: Array  # LOCAL_FEATURES, for each candidate


class Supported(NamedTuple):
    features: Array  # FINAL_FEATURES, for each node
    is_chosen: Array  # for each node, whether a clique chose it
    iterations: Array
    exact: Array


def describe(batch: Batch, kb: KnowledgeBase, max_candidates: int) -> Described:
    groups = group_by_name_and_label(batch)
    candidates, has_longer_name = expanded_candidates(batch, groups, kb, max_candidates)
    batch.stats.lap("candidates")
    sections = split_into_sections(groups.bounds, np.arange(len(groups.rows) + 1), SECTION_GROUPS)
    features = local_features(
        groups.rows,
        has_longer_name,
        candidates,
        sections,
        batch.mention_bounds,
        batch.text,
        kb.arrays,
    )
    return Described(groups, sections, candidates, as_matrix(features))


def _pinned_candidates(described: Described) -> Array:
    """The place of each pinned group's only candidate."""
    places: Array = described.candidates.bounds[:-1][described.groups.rows["pin"] != NO_ENTITY]
    return places


def choose_nodes(described: Described, local: Network) -> tuple[Ragged, Nodes]:
    """For each group the candidates that its local score keeps, and those as nodes."""
    candidates = described.candidates
    chances = probabilities(run(local, described.features), candidates.bounds)
    chances[_pinned_candidates(described)] = 1
    kept = likely_candidates(chances, candidates.bounds)
    entities = candidates.values["entity"][kept.values]
    return kept, Nodes(entities, owners(kept.bounds), chances[kept.values])


def find_support(described: Described, kept: Ragged, nodes: Nodes, kb: KnowledgeBase) -> Supported:
    documents = len(described.groups.bounds) - 1
    support, iterations, exact = clique_support(nodes, described.sections, documents, kb.arrays)
    features = final_features(
        described.features, kept.values, nodes.probabilities, as_matrix(support)
    )
    return Supported(features, support["is_chosen"] > 0, iterations, exact)


def _score(batch: Batch, resources: Resources) -> Scores:
    kb, model = resources.kb, resources.model
    described = describe(batch, kb, resources.options.max_candidates)
    kept, nodes = choose_nodes(described, model.local)
    batch.stats.lap("local_score")
    supported = find_support(described, kept, nodes, kb)
    batch.stats.lap("cliques")
    confidences = np.zeros(len(described.features))
    confidences[kept.values] = probabilities(run(model.final, supported.features), kept.bounds)
    vias = np.full(len(confidences), _FALLBACK, np.uint8)
    vias[kept.values[supported.is_chosen]] = _CLIQUE
    # This reaches only a pinned person's short names, since a pinned mention always says `pin`.
    vias[_pinned_candidates(described)] = _COREFERENCE
    return Scores(
        described.groups,
        described.candidates,
        confidences,
        vias,
        supported.iterations,
        supported.exact,
    )


def _workings(batch: Batch, resources: Resources) -> Workings:
    kb = resources.kb
    described = describe(batch, kb, resources.options.max_candidates)
    kept, nodes = choose_nodes(described, resources.model.local)
    features = np.full((len(described.features), len(FINAL_FEATURES)), np.nan)
    features[:, : described.features.shape[1]] = described.features
    features[kept.values] = find_support(described, kept, nodes, kb).features
    sections = []
    for first, end in pairwise(kept.bounds[described.sections.bounds]):
        own = Nodes(*(column[first:end] for column in nodes))
        linked = link_section(own, kb.arrays)
        sections.append(Section(kept.values[first:end], linked.weights, linked.cliques))
    return Workings(dict(zip(FINAL_FEATURES[1:], features.T[1:], strict=True)), sections)


DEFAULT = Method(_score, _VIAS, _workings, uses_model=True)
