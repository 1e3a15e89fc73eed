"""The heaviest clique of a graph whose nodes fall into groups, by branch and bound.

The search colours the open nodes so that no edge joins two of one colour, and so a clique holds at
most one node of each. The groups are such a colouring, but unrelated groups can share a colour, and
fewer colours give a tighter bound. A node's *potential* is the weight of its edges to the clique so
far, plus half of its heaviest edge to each other colour. No clique can gain more than the sum of
each colour's highest potential.
"""

from typing import NamedTuple

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel

# Weights this close are equal: their sums differ only by the order of addition.
TIE = 1e-10
# More than any potential, so that it decides a comparison of ranks.
_PRECEDENCE = 1e12


class Graph(NamedTuple):
    """A weighted candidate graph. The nodes of one group have consecutive numbers."""

    weights: Array  # [node, node], symmetric; an edge is a weight above 0
    groups: Array  # [node]
    links: Array  # [node]: how linked each node is, which settles ties


# A node that is joined to the whole clique so far; `gain` is the weight of those edges.
# `joins_all` says that it has an edge to every other open node. The colouring alone reads `rank`
# and `heaviest`.
_OPEN = np.dtype(
    [
        ("node", "u4"),
        ("group", "i4"),
        ("colour", "i4"),
        ("joins_all", "i4"),
        ("rank", "f8"),
        ("gain", "f8"),
        ("potential", "f8"),
        ("heaviest", "f8"),
    ]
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
    depth = 2
    for node in range(1, nodes):
        depth += groups[node] != groups[node - 1]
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
def open_all(graph: Graph, nodes: Array, search: CliqueSearch) -> None:
    """Begin a search among the ascending `nodes` [n]: all are open, and no clique is known."""
    search.best[0].count, search.best[0].weight = 0, 0.0
    for place in range(len(nodes)):
        one = search.open[place]
        one.node, one.gain, one.potential, one.joins_all = nodes[place], 0.0, 0.0, False
        one.group = one.colour = graph.groups[one.node]


@inline_kernel
def _colour(weights: Array, nodes: Array, spare: Array) -> None:
    """Colour the open `nodes` [_OPEN], put them in that order, and compute their potentials.

    A colour starts with the node whose potential was highest. It takes the rest of that node's
    group, and then whichever others it has no edge to. `spare` [_OPEN] is room for one node.
    """
    for one in nodes:
        one.rank, one.potential, one.heaviest = one.potential, one.gain, 0.0
    colour, group = 0, -1
    for place in range(len(nodes)):
        top, top_rank = place, -np.inf
        for at in range(place, len(nodes)):
            one = nodes[at]
            rank = one.rank + _PRECEDENCE * (one.heaviest == 0) * (1 + (one.group == group))
            top = at if rank > top_rank else top
            top_rank = max(top_rank, rank)
        spare[0] = nodes[top]
        nodes[top] = nodes[place]
        nodes[place] = spare[0]
        row = weights[nodes[place].node]
        if place and nodes[place].heaviest == 0:
            for one in nodes:
                one.heaviest = max(one.heaviest, row[one.node])
        else:
            colour, group, edges = colour + 1, nodes[place].group, 0
            for one in nodes:
                one.potential += 0.5 * one.heaviest
                one.heaviest = row[one.node]
                edges += one.heaviest > 0
            nodes[place].joins_all = edges == len(nodes) - 1
        nodes[place].colour = colour
    for one in nodes:
        one.potential += 0.5 * one.heaviest


@inline_kernel
def _bound(nodes: Array) -> tuple[float, int]:
    """An upper bound on the weight that open `nodes` [_OPEN] can add, and the best one's place.

    The bound is the sum of each colour's highest potential. The best node is one that joins all
    the others, since taking it needs no branch, or else the one with the highest potential.
    """
    total = highest = 0.0
    colour, top, top_rank = -1, 0, -1.0
    for place in range(len(nodes)):
        one = nodes[place]
        is_new_colour = one.colour != colour
        total += highest if is_new_colour else 0.0
        highest = max(0.0 if is_new_colour else highest, one.potential)
        colour = one.colour
        rank = one.potential + _PRECEDENCE * one.joins_all
        top = place if rank > top_rank else top
        top_rank = max(top_rank, rank)
    return total + highest, top


@inline_kernel
def _drop_hopeless(nodes: Array, slack: float) -> int:
    """Drop each of the open `nodes` [_OPEN] that is more than `slack` below its colour's highest.

    The others move to the front, in order. Returns how many they are.
    """
    count = end = 0
    while end < len(nodes):
        start, highest = end, 0.0
        while end < len(nodes) and nodes[end].colour == nodes[start].colour:
            highest = max(highest, nodes[end].potential)
            end += 1
        for place in range(start, end):
            nodes[count] = nodes[place]
            count += highest - nodes[place].potential <= slack
    return count


@inline_kernel
def _branch(weights: Array, nodes: Array, top: int, below: Array) -> int:
    """Take `nodes[top]` into the clique, and write its open neighbours to `below`; count them.

    `nodes` and `below` are [_OPEN], and may be one array. The node is removed from `nodes`, and
    both keep their order.
    """
    row, count = weights[nodes[top].node], 0
    for place in range(top, len(nodes) - 1):
        nodes[place] = nodes[place + 1]
    for one in nodes[:-1]:
        edge, child = row[one.node], below[count]
        child.node, child.group, child.colour = one.node, one.group, one.colour
        child.joins_all = one.joins_all
        # The potential held at least half of this edge already, so it stays an upper bound.
        child.gain, child.potential = one.gain + edge, one.potential + 0.5 * edge
        count += edge > 0
    return count


@inline_kernel
def take_greedily(graph: Graph, nodes: Array, search: CliqueSearch) -> None:
    """Give `search` the clique that always takes the best of the open `nodes`, using them up."""
    count, size, weight = len(nodes), 0, 0.0
    while count:
        top = _bound(nodes[:count])[1]
        search.path[size] = nodes[top].node
        size, weight = size + 1, weight + nodes[top].gain
        count = _branch(graph.weights, nodes[:count], top, nodes)
    keep_if_best(graph, search, size, weight)


@inline_kernel
def heaviest_clique(graph: Graph, nodes: int, search: CliqueSearch) -> bool:
    """Put the heaviest clique of `search.open[:nodes]` in `search`; return whether that is proven.

    When the budget runs out the search ends, though never before it has one clique.
    """
    best, levels = search.best[0], search.levels
    levels[0].start, levels[0].count, levels[0].weight = 0, nodes, 0.0
    levels[0].is_stale = True
    depth = 0
    while depth >= 0:
        if best.work_left < 0 and best.count:
            return False
        level = levels[depth]
        end = level.start + level.count
        open_nodes = search.open[level.start : end]
        if level.is_stale:
            _colour(graph.weights, open_nodes, search.open[end:])
            level.is_stale = False
            best.work_left -= 2 * level.count * level.count
        best.work_left -= 5 * level.count
        bound, top = _bound(open_nodes)
        slack = level.weight + bound - best.weight + TIE
        if level.count == 0 or slack < 0:
            depth -= 1
            continue
        count = _drop_hopeless(open_nodes, slack)
        if count < level.count:
            level.count, level.is_stale = count, 5 * count < 4 * level.count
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
