"""Dropping the nodes of a large graph that cannot be in its heaviest clique, before the search.

The search looks at every pair of nodes. Most candidates have few edges, so lists of neighbours rule
them out for much less. Potentials are as in `cliques.py`, with the groups as the colours.
"""

from typing import NamedTuple

import numpy as np

from cpsr.graph.cliques import TIE, CliqueSearch, Graph, take_greedily
from cpsr.kernels.compiler import Array, inline_kernel

# The search is faster alone on a graph of at most this many nodes.
_SMALL_GRAPH = 64
_DROPPED = -1.0


class Sieve(NamedTuple):
    """Scratch arrays for each open node's neighbours, as a ragged array of their places."""

    neighbours: Array
    bounds: Array


def new_sieve(nodes: int) -> Sieve:
    """Allocate a sieve for a graph of this many nodes, which must be fewer than 65,536."""
    return Sieve(np.empty(nodes * nodes + 1, np.uint16), np.zeros(nodes + 1, np.int64))


@inline_kernel
def sift(graph: Graph, count: int, search: CliqueSearch, sieve: Sieve) -> int:
    """Find a good clique, and keep those of `search.open[:count]` that could be in one as heavy.

    They move to the front. Returns how many they are.
    """
    if count <= _SMALL_GRAPH:
        return count
    nodes, copies = search.open[:count], search.open[count : 2 * count]
    _list_neighbours(graph.weights, nodes, sieve)
    _sweep(graph.weights, nodes, sieve, 0.0)
    for place in range(count):
        copies[place] = nodes[place]
    take_greedily(graph, copies, search)
    # Each node that goes lowers its neighbours' potentials, so sweep until few go.
    before, left = 2 * count, count
    while 7 * left < 6 * before:
        before, left = left, _sweep(graph.weights, nodes, sieve, search.best[0].weight - TIE)
    left = 0
    for place in range(count):
        nodes[left] = nodes[place]
        left += nodes[left].potential != _DROPPED
    return left


@inline_kernel
def _list_neighbours(weights: Array, nodes: Array, sieve: Sieve) -> None:
    """Fill `sieve` with the ascending places of the neighbours of each of the open `nodes`."""
    count = np.uint64(0)
    for place in range(len(nodes)):
        row = weights[nodes[place].node]
        for other in range(len(nodes)):
            sieve.neighbours[count] = other
            count += np.uint64(row[nodes[other].node] > 0)
        sieve.bounds[place + 1] = count


@inline_kernel
def _sweep(weights: Array, nodes: Array, sieve: Sieve, least: float) -> int:
    """Renew the potentials of the open `nodes`, drop those in no clique of weight `least` or more.

    Such a clique weighs at most the node's potential, plus the highest of its neighbours' in each
    group. Potentials must be upper bounds already, unless `least` is 0. Returns how many are left.
    """
    left = 0
    for place in range(len(nodes)):
        one = nodes[place]
        if one.potential == _DROPPED:
            continue
        row, group = weights[one.node], -1
        own = others = heaviest = highest = 0.0
        for at in sieve.neighbours[sieve.bounds[place] : sieve.bounds[place + 1]]:
            other = nodes[at]
            is_new_group, group = other.group != group, other.group
            own += heaviest if is_new_group else 0.0
            others += highest if is_new_group else 0.0
            half = 0.0 if other.potential == _DROPPED else 0.5 * row[other.node]
            heaviest = max(0.0 if is_new_group else heaviest, half)
            highest = max(0.0 if is_new_group else highest, other.potential)
        is_kept = own + heaviest + others + highest >= least
        one.potential = own + heaviest if is_kept else _DROPPED
        left += is_kept
    return left
