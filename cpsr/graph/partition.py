"""CPSR, algorithm 1 of the thesis: take the heaviest clique, merge it, and repeat."""

from typing import NamedTuple

import numpy as np

from cpsr.graph.cliques import Graph, heaviest_clique, new_search, open_all
from cpsr.graph.local_search import improve_clique
from cpsr.graph.sieve import Sieve, sift
from cpsr.kernels.compiler import Array, inline_kernel, kernel

NOT_CHOSEN = -1


class Partition(NamedTuple):
    """The nodes that the cliques chose, and whether every clique was proven the heaviest."""

    chosen_in: Array  # for each node, the iteration that chose it, or NOT_CHOSEN
    clique_weights: Array  # for each iteration
    exact: bool


@kernel
def partition(graph: Graph, budget: int, sieve: Sieve | None) -> Partition:
    """Take the heaviest clique and merge it into one node, until the graph has no edge left.

    At most one node of each group is chosen. The merging spoils the graph's weights and links.
    `budget` bounds the search, in edges looked at, and a `sieve` speeds it up on a large graph.

    Here nodes 0 and 1 are one name's candidates, and node 2 is another's:

    >>> weights = np.array([[0, 0, 0.2], [0, 0, 0.7], [0.2, 0.7, 0]])
    >>> graph = Graph(weights, groups=np.array([0, 0, 1]), links=np.array([9, 1, 1]))
    >>> partition(graph, 1_000, None).chosen_in.tolist()
    [-1, 0, 0]
    """
    all_nodes = np.arange(len(graph.groups))
    chosen_in = np.full(len(all_nodes), NOT_CHOSEN, np.int32)
    clique_weights = np.empty(len(all_nodes))
    search = new_search(graph.groups, budget)
    iterations, exact = 0, True
    count = _keep_joined(graph.weights, all_nodes)
    while count:
        nodes = all_nodes[:count]
        open_all(graph, nodes, search)
        if sieve is not None:
            count = sift(graph, count, search, sieve)
        if not heaviest_clique(graph, count, search):
            improve_clique(graph, nodes, search)
            exact = False
        clique = search.clique[: search.best[0].count]
        for node in clique:
            if chosen_in[node] == NOT_CHOSEN:
                chosen_in[node] = iterations
        clique_weights[iterations] = search.best[0].weight
        iterations += 1
        count = _keep_joined(graph.weights, nodes[: _merge(graph, nodes, clique)])
    return Partition(chosen_in, clique_weights[:iterations], exact)


@inline_kernel
def _keep_joined(weights: Array, nodes: Array) -> int:
    """Move those of `nodes` [n] that have an edge in `weights` [node, node] to the front.

    They keep their order. Returns how many they are.
    """
    count = 0
    for place in range(len(nodes)):
        node = nodes[place]
        # Places already passed hold kept nodes or stale copies; both are nodes of the graph.
        for other in nodes:
            if weights[node, other] > 0:
                nodes[count] = node
                count += 1
                break
    return count


@inline_kernel
def _merge(graph: Graph, nodes: Array, clique: Array) -> int:
    """Merge a `clique` [member] into its first node, whose edges become the sums of the members'.

    The other nodes of its groups leave `nodes` [n]; returns how many stay, at the front. Both
    arrays are ascending. The graph is changed in place, and its weights stay symmetric.
    """
    merged, weights = clique[0], graph.weights
    count = member = 0
    for node in nodes:
        while member < len(clique) - 1 and graph.groups[clique[member]] < graph.groups[node]:
            member += 1
        if node == merged or graph.groups[node] != graph.groups[clique[member]]:
            nodes[count] = node
            count += 1
    for other in clique[1:]:
        graph.links[merged] += graph.links[other]
        for node in nodes[:count]:
            weights[merged, node] += weights[other, node]
    weights[merged, merged] = 0
    for node in nodes[:count]:
        weights[node, merged] = weights[merged, node]
    return count
