"""`cpsr`, the default: candidates, a local score, cliques, and a final score.

Training runs these same stages, so each is a function of its own.
"""

from typing import NamedTuple

import numpy as np

from cpsr.batch import Batch, Groups, Scores, Sections, split_into_sections
from cpsr.candidates.expanded import expanded_candidates
from cpsr.candidates.groups import group_by_name_and_label
from cpsr.graph.support import Nodes, clique_support
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels import Array
from cpsr.methods.method import Method, Resources
from cpsr.ragged import Ragged, owners
from cpsr.scoring.features import as_matrix
from cpsr.scoring.final import final_features, likely_candidates
from cpsr.scoring.local import local_features
from cpsr.scoring.network import Network, probabilities, run

# A book is linked in sections of about this many names, which keeps its cost linear.
SECTION_GROUPS = 100


class Described(NamedTuple):
    groups: Groups
    sections: Sections
    candidates: Ragged
    features: Array  # LOCAL_FEATURES, for each candidate


class Supported(NamedTuple):
    kept: Ragged  # for each group, the candidates that became nodes
    nodes: Nodes
    features: Array  # FINAL_FEATURES, for each node
    is_taken: Array  # for each node, whether a clique took its group
    iterations: Array
    exact: Array


def describe(batch: Batch, kb: KnowledgeBase, max_candidates: int) -> Described:
    groups = group_by_name_and_label(batch)
    candidates, has_longer_name = expanded_candidates(batch, groups, kb, max_candidates)
    batch.tally.lap("candidates")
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


def choose_nodes(described: Described, local: Network) -> tuple[Ragged, Nodes]:
    groups, _, candidates, features = described
    chances = probabilities(run(local, features), candidates.bounds)
    chances[candidates.bounds[:-1][groups.rows["pin"] != NO_ENTITY]] = 1
    kept = likely_candidates(chances, candidates.bounds)
    entities = candidates.values["entity"][kept.values]
    return kept, Nodes(entities, owners(kept.bounds), chances[kept.values])


def find_support(described: Described, kept: Ragged, nodes: Nodes, kb: KnowledgeBase) -> Supported:
    documents = len(described.groups.bounds) - 1
    support, iterations, exact = clique_support(
        nodes, described.sections, documents, kb.arrays, kb.manifest.counts.linking_pages
    )
    features = final_features(
        described.features, kept.values, nodes.probabilities, as_matrix(support)
    )
    return Supported(kept, nodes, features, support["is_group_taken"] > 0, iterations, exact)


def _score(batch: Batch, resources: Resources) -> Scores:
    kb, model = resources.kb, resources.model
    described = describe(batch, kb, resources.max_candidates)
    kept, nodes = choose_nodes(described, model.local)
    batch.tally.lap("local_score")
    supported = find_support(described, kept, nodes, kb)
    batch.tally.lap("cliques")
    confidences = np.zeros(len(described.features))
    confidences[kept.values] = probabilities(run(model.final, supported.features), kept.bounds)
    steps = np.ones(len(described.groups.rows), np.uint8)
    steps[nodes.groups[supported.is_taken]] = 0
    return Scores(
        described.groups,
        described.candidates,
        confidences,
        steps,
        supported.iterations,
        supported.exact,
    )


DEFAULT = Method(_score, steps=("clique", "fallback"), uses_model=True)
