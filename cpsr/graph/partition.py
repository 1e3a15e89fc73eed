"""CPSR, algorithm 1 of the thesis: take the heaviest clique, merge it, and repeat."""

from typing import NamedTuple

import numpy as np

from cpsr.graph.cliques import Graph, heaviest_clique, new_search
from cpsr.graph.local_search import improve_clique
from cpsr.kernels.compiler import Array, inline_kernel, kernel

NOT_CHOSEN = -1


class Partition(NamedTuple):
    chosen_in: Array  # for each node, the iteration that chose it, or NOT_CHOSEN
    clique_weights: Array  # for each iteration
    exact: bool


@kernel
def partition(original: Graph, budget: int) -> Partition:
    """Choose at most one node of each group. `budget` bounds the search, in edges looked at."""
    graph = Graph(original.weights.copy(), original.groups, original.links.copy())
    all_nodes = np.arange(len(graph.groups))
    chosen_in = np.full(len(all_nodes), NOT_CHOSEN, np.int32)
    clique_weights = np.empty(len(all_nodes))
    search = new_search(graph.groups, budget)
    iterations, exact = 0, True
    count = _keep_joined(graph.weights, all_nodes)
    while count:
        nodes = all_nodes[:count]
        if not heaviest_clique(graph, nodes, search):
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
    """Move the nodes that still have an edge to the front; return their count."""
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
    """The clique becomes its first node, and the rest of its groups go; return the new count."""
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
