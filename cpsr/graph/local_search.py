"""Improving a clique when there is no budget left to prove the best one."""

from cpsr.graph.cliques import TIE, Graph, Search, offer
from cpsr.kernels.compiler import Array, inline_kernel

_MOST_ROUNDS = 8


@inline_kernel
def improve_clique(graph: Graph, nodes: Array, search: Search) -> None:
    """Swap a node in, and out go the members that it is not joined to, while that gains weight."""
    best, weights = search.best[0], graph.weights
    for _ in range(_MOST_ROUNDS):
        weight_before = best.weight
        for node in nodes:
            members = search.clique[: best.count]
            size, weight, strangers = 0, best.weight, 0
            for member in members:
                strangers += weights[node, member] == 0
            if strangers > 2:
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
                offer(graph, search, size + 1, weight)
        if best.weight == weight_before:
            return
