"""The default method's graph: CPSR on the doubtful names of one section.

The sure names count as a clique that is already chosen. They are merged into one node, as CPSR
merges every clique, so the edges among them are never computed.
"""

from typing import NamedTuple

import numpy as np

from cpsr.graph.cliques import Graph
from cpsr.graph.partition import NOT_CHOSEN, Partition, partition
from cpsr.graph.relatedness import find_edges
from cpsr.kb.records import Arrays
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch

BUDGET = 2_000_000
# Lighter edges hardly change a clique, and they make the graph dense and the search slow.
_LIGHTEST_EDGE = 0.06


class Nodes(NamedTuple):
    """The candidates that the local score kept, as columns [node], in the order of their groups."""

    entities: Array
    groups: Array
    probabilities: Array
    is_sure: Array  # whether it has no rival, and is so likely that it needs no support


class PartitionedSection(NamedTuple):
    """One section's edges, and the cliques that were chosen. No edge joins two sure nodes."""

    in_links: Array  # for each node, how many
    edges: Array
    relatedness: Array  # for each edge
    weights: Array  # for each edge
    cliques: Partition  # a sure node is in the clique that took the merged one, if any did


@kernel
def partition_section(nodes: Nodes, kb: Arrays) -> PartitionedSection:
    """Build the graph of one section's `nodes`, and partition it into cliques.

    An edge weighs relatedness × √(p·p′), where relatedness is the square root of Jaccard and p is a
    node's local probability. `edges` has every related pair with a doubtful node in it, but
    `weights` is 0 for those under _LIGHTEST_EDGE.
    """
    count = len(nodes.entities)
    order, groups = np.empty(count, np.int64), np.empty(count, np.int64)
    entities, in_links = np.empty(count, np.int32), np.empty(count, np.int64)
    doubtful = _put_sure_last(nodes, order, entities, groups)
    edges, sizes = find_edges(entities, groups, kb)
    for place in range(count):
        prefetch(kb.entity_topics, entities[place])
        in_links[order[place]] = sizes[place]

    size = min(doubtful + 1, count)
    graph = Graph(np.zeros((size, size)), groups[:size], sizes[:size])
    relatedness, weights = np.empty(len(edges)), np.empty(len(edges))
    for i in range(len(edges)):
        edge = edges[i]
        one, other = min(edge.one, doubtful), edge.other
        edge.one, edge.other = order[edge.one], order[edge.other]
        likelihood = nodes.probabilities[edge.one] * nodes.probabilities[edge.other]
        relatedness[i], weight = np.sqrt(edge.jaccard), np.sqrt(edge.jaccard * likelihood)
        weights[i] = weight if weight >= _LIGHTEST_EDGE else 0.0
        graph.weights[one, other] += weights[i]
        graph.weights[other, one] += weights[i]

    merged, chosen_in = partition(graph, BUDGET, None), np.empty(count, np.int32)
    for place in range(count):
        chosen_in[order[place]] = merged.chosen_in[min(place, doubtful)]
    cliques = Partition(chosen_in, merged.clique_weights, merged.exact)
    return PartitionedSection(in_links, edges, relatedness, weights, cliques)


@inline_kernel
def _put_sure_last(nodes: Nodes, order: Array, entities: Array, groups: Array) -> int:
    """Write the doubtful nodes, and then the sure ones as one last group; count the doubtful.

    The arrays are [node]: `order` gets the nodes' numbers, and the others their columns.
    """
    doubtful = 0
    for node in range(len(order)):
        doubtful += not nodes.is_sure[node]
    next_doubtful, next_sure = 0, doubtful
    for node in range(len(order)):
        is_sure = nodes.is_sure[node]
        place = next_sure if is_sure else next_doubtful
        order[place], entities[place] = node, nodes.entities[node]
        groups[place] = nodes.groups[-1] + 1 if is_sure else nodes.groups[node]
        next_sure, next_doubtful = next_sure + is_sure, next_doubtful + (not is_sure)
    return doubtful


@inline_kernel
def is_taken(nodes: Nodes, graph: PartitionedSection, node: int) -> bool:
    """Whether a node stands for its name after the partition: it is sure, or a clique chose it."""
    return bool(nodes.is_sure[node] | (graph.cliques.chosen_in[node] != NOT_CHOSEN))
