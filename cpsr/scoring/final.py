"""The cascade after the local features: the graph's nodes, their final features, and the scores."""

from typing import NamedTuple

import numpy as np

from cpsr.batch import Groups, Sections
from cpsr.graph.likely_graph import Nodes
from cpsr.graph.support import clique_support
from cpsr.kb.records import NO_ENTITY, Arrays
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.network import Network, forward, probabilities
from cpsr.kernels.ragged import Ragged

VIAS = ("clique", "fallback", "coreference", "sure")
_CLIQUE, _FALLBACK, _COREFERENCE, _SURE = range(len(VIAS))

# A candidate becomes a node if it has this probability, and this share of its group's. Where the
# group's is spread thin, it is enough to come near the best, as the graph may yet decide the name.
_MIN_PROBABILITY, _MIN_SHARE, _SHARE_OF_THE_BEST = 0.025, 0.04, 0.5
_MOST_KEPT = 10
_SURE_PROBABILITY = 0.8


class FeaturisedCandidates(NamedTuple):
    """A batch's groups and their candidates, with the features that need no graph and no model."""

    groups: Groups
    sections: Sections
    candidates: Ragged
    features: Array  # LOCAL_FEATURES, for each candidate
    cascade: bool  # whether hopeless senses were dropped, and names may be sure


class FeaturisedNodes(NamedTuple):
    """The graph's nodes with all their features, and each document's clique metrics."""

    features: Array  # FINAL_FEATURES, for each node
    vias: Array  # for each node, as a place in VIAS
    iterations: Array
    exact: Array


@kernel
def choose_nodes(featurised: FeaturisedCandidates, local: Network) -> tuple[Ragged, Nodes]:
    """Score the candidates with the local network, and keep the likely ones for the graph.

    Returns each group's kept candidates, as places among all candidates, and the same as nodes. A
    node is sure if it has no rival, and a high probability.
    """
    candidates, bounds = featurised.candidates
    chances = probabilities(forward(local, featurised.features), bounds)
    kept, kept_bounds = np.empty(len(chances), np.int64), np.zeros(len(bounds), np.int64)
    for g, group in enumerate(featurised.groups.rows):
        if group.pin != NO_ENTITY:
            chances[bounds[g]] = 1
        count = _keep_likely(chances, bounds[g], bounds[g + 1], kept[kept_bounds[g] :])
        kept_bounds[g + 1] = kept_bounds[g] + count
    size = kept_bounds[-1]
    nodes = Nodes(
        np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size), np.empty(size, np.bool_)
    )
    for g in range(len(bounds) - 1):
        may_be_sure = featurised.cascade and kept_bounds[g + 1] - kept_bounds[g] == 1
        for node in range(kept_bounds[g], kept_bounds[g + 1]):
            nodes.entities[node], nodes.groups[node] = candidates[kept[node]].entity, g
            nodes.probabilities[node] = chances[kept[node]]
            nodes.is_sure[node] = may_be_sure and chances[kept[node]] >= _SURE_PROBABILITY
    return Ragged(kept[:size], kept_bounds), nodes


@inline_kernel
def _keep_likely(chances: Array, first: int, end: int, kept: Array) -> int:
    """Write the places of the likely ones of `chances[first:end]` to `kept`, and count them.

    They ascend. The best is always among them, and they are at most _MOST_KEPT.
    """
    count, total, best = 0, 0.0, 0.0
    for chance in chances[first:end]:
        total, best = total + chance, max(best, chance)
    near_best = best * (_SHARE_OF_THE_BEST if total >= 2 * _MIN_PROBABILITY else 1)
    least = min(max(_MIN_SHARE * total, min(_MIN_PROBABILITY, near_best)), best)
    for place in range(first, end):
        kept[count] = place
        count += chances[place] >= least
    while count > _MOST_KEPT:
        worst = 0
        for at in range(count):
            worst = at if chances[kept[at]] <= chances[kept[worst]] else worst
        count -= 1
        for at in range(worst, count):
            kept[at] = kept[at + 1]
    return count


@kernel
def featurise_nodes(
    featurised: FeaturisedCandidates, kept: Ragged, nodes: Nodes, kb: Arrays
) -> FeaturisedNodes:
    """Run the clique partitioning on the nodes, and compute what the final network reads."""
    groups, local = featurised.groups, featurised.features
    support, iterations, exact = clique_support(
        nodes, kept.bounds, featurised.sections, len(groups.bounds) - 1, kb
    )
    width, added = local.shape[1], support.view(np.float32).reshape(-1, support.itemsize // 4)
    rows = np.empty((len(added), width + 2 + added.shape[1]), np.float32)
    vias = np.empty(len(added), np.uint8)
    for node, candidate in enumerate(kept.values):
        row, probability = rows[node], nodes.probabilities[node]
        for column in range(width):
            row[column] = local[candidate, column]
        row[width] = np.log(np.float32((probability + 1e-4) / (1 - probability + 1e-4)))
        row[width + 1] = probability
        for column in range(added.shape[1]):
            row[width + 2 + column] = added[node, column]
        vias[node] = (
            _SURE if nodes.is_sure[node] else _CLIQUE if support[node].is_chosen else _FALLBACK
        )
        # This reaches only a pinned person's short names, since a pinned mention always says `pin`.
        if groups.rows[nodes.groups[node]].pin != NO_ENTITY:
            vias[node] = _COREFERENCE
    return FeaturisedNodes(rows, vias, iterations, exact)


@kernel
def final_scores(
    count: int, kept: Ragged, nodes: FeaturisedNodes, final: Network
) -> tuple[Array, Array]:
    """The confidence and the `via` [candidate] of `count` candidates. Only nodes have any."""
    confidences, vias = np.zeros(count), np.full(count, _FALLBACK, np.uint8)
    for node, chance in enumerate(probabilities(forward(final, nodes.features), kept.bounds)):
        confidences[kept.values[node]], vias[kept.values[node]] = chance, nodes.vias[node]
    return confidences, vias
