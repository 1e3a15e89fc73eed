"""Improving a clique when there is no budget left to prove the best one."""

from cpsr.graph.cliques import TIE, CliqueSearch, Graph, keep_if_best
from cpsr.kernels.compiler import Array, inline_kernel

_MOST_ROUNDS = 8


@inline_kernel
def improve_clique(graph: Graph, nodes: Array, search: CliqueSearch) -> None:
    """Improve the best clique in `search` by swapping in one of `nodes` [n] at a time.

    A node comes in, and the members that it has no edge to go out, if that gains weight. So the
    result is still a clique, and is never lighter.
    """
    best, weights = search.best[0], graph.weights
    for _ in range(_MOST_ROUNDS):
        weight_before = best.weight
        for node in nodes:
            members = search.clique[: best.count]
            size, weight, non_neighbours = 0, best.weight, 0
            for member in members:
                non_neighbours += weights[node, member] == 0
            if non_neighbours > 2:
                continue
            for member in members:
                if weights[node, member] > 0:
                    search.path[size] = member
                    size += 1
                    weight += weights[node, member]
                    continue
                for other in members:
                    # An edge between two leaving members is met twice.
                    weight -= weights[member, other] * (1.0 if weights[node, other] > 0 else 0.5)
            if weight > best.weight + TIE:
                search.path[size] = node
                keep_if_best(graph, search, size + 1, weight)
        if best.weight == weight_before:
            return
