"""The heaviest clique of a graph whose nodes fall into groups, by branch and bound.

No edge joins two nodes of a group, so a clique holds at most one node of each. A node's
*potential* is the weight of its edges to the clique so far, plus half of its heaviest edge to
each other open group. No clique can gain more than the sum of each group's highest potential.
"""

from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel

# Weights this close are equal: their sums differ only by the order of addition.
TIE = 1e-10


class Graph(NamedTuple):
    """A weighted candidate graph. The nodes of one group have consecutive numbers."""

    weights: Array  # [node, node], symmetric; an edge is a weight above 0
    groups: Array  # [node]
    links: Array  # [node]: how linked each node is, which settles ties


# A node that is joined to the whole clique so far; `gain` is the weight of those edges.
_OPEN = np.dtype(
    [("node", "u4"), ("group", "i4"), ("gain", "f8"), ("potential", "f8"), ("heaviest", "f8")]
)
# One level of the search: the clique's weight, and its open nodes in `open[start:start + count]`.
_LEVEL = np.dtype([("start", "i8"), ("count", "i8"), ("weight", "f8"), ("is_stale", "i8")])
_BEST = np.dtype([("count", "i8"), ("weight", "f8"), ("work_left", "i8")])


class CliqueSearch(NamedTuple):
    """Scratch arrays for the search, used again in each iteration, and the best clique so far."""

    open: Array
    levels: Array
    path: Array
    ordered: Array
    clique: Array  # ascending
    best: Array


@kernel
def new_search(groups: Array, budget: int) -> CliqueSearch:
    """Allocate a search for a graph whose nodes have these `groups` [node], in ascending order.

    `budget` is how many edges it may look at, over all the iterations that use it.
    """
    nodes = len(groups)
    depth = 2 + np.count_nonzero(groups[1:] != groups[:-1])
    best = np.zeros(1, _BEST)
    best[0].work_left = budget
    return CliqueSearch(
        np.empty(nodes * depth + 1, _OPEN),
        np.empty(depth + 1, _LEVEL),
        np.empty(nodes, np.int64),
        np.empty(nodes, np.int64),
        np.empty(nodes, np.int64),
        best,
    )


@inline_kernel
def keep_if_best(graph: Graph, search: CliqueSearch, size: int, weight: float) -> None:
    """Make `search.path[:size]`, a clique of this `weight`, the best one if it beats the best.

    The heavier wins; on a tie the more linked, and then the one with the earlier nodes. So the
    winner does not depend on the order of the search. `search.clique` stays in ascending order.
    """
    best, ordered = search.best[0], search.ordered
    if size < 2 or weight < best.weight - TIE:
        return
    for i in range(size):
        at = i
        while at and ordered[at - 1] > search.path[i]:
            ordered[at] = ordered[at - 1]
            at -= 1
        ordered[at] = search.path[i]
    if best.count and weight <= best.weight + TIE:
        more_links = 0
        for node in ordered[:size]:
            more_links += graph.links[node]
        for node in search.clique[: best.count]:
            more_links -= graph.links[node]
        at = 0
        while at < min(size, best.count) - 1 and ordered[at] == search.clique[at]:
            at += 1
        if more_links < 0 or (more_links == 0 and ordered[at] >= search.clique[at]):
            return
    best.count, best.weight = size, weight
    for i in range(size):
        search.clique[i] = ordered[i]


@inline_kernel
def _set_potentials(weights: Array, nodes: Array) -> None:
    """Compute the potential of each of the open `nodes` [_OPEN], from `weights` [node, node].

    The nodes must be in the order of their groups. The outer loop is over the rows of the weights,
    so that the passes of the inner loop do not depend on each other.
    """
    for one in nodes:
        one.potential, one.heaviest = one.gain, 0.0
    for place in range(len(nodes)):
        row = weights[nodes[place].node]
        if place + 1 < len(nodes) and nodes[place + 1].group == nodes[place].group:
            for one in nodes:
                one.heaviest = max(one.heaviest, row[one.node])
        else:
            for one in nodes:
                one.potential += 0.5 * max(one.heaviest, row[one.node])
                one.heaviest = 0.0


@inline_kernel
def _bound(nodes: Array) -> tuple[float, int]:
    """An upper bound on the weight that open `nodes` [_OPEN] can add, and the best one's place.

    The bound is the sum of each group's highest potential.
    """
    total = highest = 0.0
    group, top, top_potential = -1, 0, -1.0
    for place in range(len(nodes)):
        one = nodes[place]
        is_new_group = one.group != group
        total += highest if is_new_group else 0.0
        highest = max(0.0 if is_new_group else highest, one.potential)
        group = one.group
        top = place if one.potential > top_potential else top
        top_potential = max(top_potential, one.potential)
    return total + highest, top


@inline_kernel
def _branch(weights: Array, nodes: Array, top: int, below: Array) -> int:
    """Take `nodes[top]` into the clique, and write its open neighbours to `below`; count them.

    `nodes` and `below` are [_OPEN]. The node is removed from `nodes`, and both keep their order.
    """
    row, count = weights[nodes[top].node], 0
    for place in range(top, len(nodes) - 1):
        nodes[place] = nodes[place + 1]
    for one in nodes[:-1]:
        edge, child = row[one.node], below[count]
        child.node, child.group = one.node, one.group
        # The potential held at least half of this edge already, so it stays an upper bound.
        child.gain, child.potential = one.gain + edge, one.potential + 0.5 * edge
        count += edge > 0
    return count


@inline_kernel
def heaviest_clique(graph: Graph, nodes: Array, search: CliqueSearch) -> bool:
    """Put the heaviest clique among `nodes` in `search`; return whether it is proven the heaviest.

    `nodes` [n] are ascending node numbers. When the budget runs out the search ends, though never
    before it has one clique.
    """
    best, levels = search.best[0], search.levels
    best.count, best.weight = 0, 0.0
    for place, node in enumerate(nodes):
        one = search.open[place]
        one.node, one.group, one.gain = node, graph.groups[node], 0.0
    levels[0].start, levels[0].count, levels[0].weight = 0, len(nodes), 0.0
    levels[0].is_stale = True
    depth = 0
    while depth >= 0:
        if best.work_left < 0 and best.count:
            return False
        level = levels[depth]
        end = level.start + level.count
        open_nodes = search.open[level.start : end]
        if level.is_stale:
            _set_potentials(graph.weights, open_nodes)
            level.is_stale = False
            best.work_left -= level.count * level.count
        best.work_left -= 3 * level.count
        bound, top = _bound(open_nodes)
        if level.count == 0 or level.weight + bound < best.weight - TIE:
            depth -= 1
            continue
        search.path[depth] = open_nodes[top].node
        weight = level.weight + open_nodes[top].gain
        count = _branch(graph.weights, open_nodes, top, search.open[end:])
        # If the node is joined to all the others, every clique without it is lighter than one with.
        level.count = 0 if count == level.count - 1 else level.count - 1
        if count == 0:
            keep_if_best(graph, search, depth + 1, weight)
        elif weight + _bound(search.open[end : end + count])[0] >= best.weight - TIE:
            level.is_stale = 2 * count > level.count
            depth += 1
            below = levels[depth]
            below.start, below.count, below.weight = end, count, weight
            below.is_stale = level.count > 0
    return True
