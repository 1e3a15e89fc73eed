"""The default method's graph: CPSR on the likely candidates of one section."""

from typing import NamedTuple

import numpy as np

from cpsr.graph.cliques import Graph
from cpsr.graph.partition import Partition, partition
from cpsr.graph.relatedness import find_edges, weight_matrix
from cpsr.kb.records import Arrays
from cpsr.kernels.compiler import Array, kernel, prefetch

BUDGET = 2_000_000
# Lighter edges hardly change a clique, and they make the graph dense and the search slow.
_LIGHTEST_EDGE = 0.06


class Nodes(NamedTuple):
    """The candidates that the local score kept, as columns [node], in the order of their groups."""

    entities: Array
    groups: Array
    probabilities: Array


class PartitionedSection(NamedTuple):
    """One section's graph, and the cliques that were chosen in it."""

    in_links: Array  # for each node, how many
    edges: Array
    relatedness: Array  # for each edge
    weights: Array  # [node, node]
    cliques: Partition


@kernel
def partition_section(nodes: Nodes, kb: Arrays) -> PartitionedSection:
    """Build the graph of one section's `nodes`, and partition it into cliques.

    An edge weighs relatedness × √(p·p′), where relatedness is the square root of Jaccard and p is a
    node's local probability. `edges` has every related pair, but `weights` [node, node] is 0 for
    those under _LIGHTEST_EDGE.
    """
    for entity in nodes.entities:
        prefetch(kb.entity_topics, entity)
    edges, in_links = find_edges(nodes.entities, nodes.groups, kb)
    roots = np.sqrt(nodes.probabilities)
    relatedness, weights = np.empty(len(edges)), np.empty(len(edges))
    for i, edge in enumerate(edges):
        relatedness[i] = np.sqrt(edge.jaccard)
        weight = relatedness[i] * roots[edge.one] * roots[edge.other]
        weights[i] = weight if weight >= _LIGHTEST_EDGE else 0.0
    graph = Graph(weight_matrix(edges, weights, len(in_links)), nodes.groups, in_links)
    return PartitionedSection(in_links, edges, relatedness, graph.weights, partition(graph, BUDGET))
