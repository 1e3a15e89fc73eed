"""Where the nodes of a candidate graph go in its picture."""

from typing import NamedTuple

import networkx as nx
import numpy as np

from cpsr.kernels.compiler import Array

_MOST_NODES = 120
_MOST_EDGES = 1_500
_WIDTH, _MARGIN = 1000, 30
_LINE_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 34, 7.6, 30


class Dot(NamedTuple):
    """A node of the graph, with its label and its place in the picture."""

    number: int
    label: str
    x: float
    y: float


class Line(NamedTuple):
    """An edge of the graph, between two dots."""

    one: Dot
    other: Dot
    strength: float  # as a share of the heaviest edge


class Drawing(NamedTuple):
    """A picture of a graph, with its size in pixels."""

    width: int
    height: int
    dots: list[Dot]
    lines: list[Line]


def draw(whole: "nx.Graph[int]") -> Drawing:
    """Lay out the nodes that have an edge: in a large graph, the chosen and the best joined."""

    def importance(node: int) -> tuple[bool, float]:
        return "iteration" in whole.nodes[node], whole.degree(node, weight="weight")

    joined = sorted((node for node in whole if whole[node]), key=importance, reverse=True)
    graph = whole.subgraph(joined[:_MOST_NODES])
    if not graph:
        return Drawing(_WIDTH, 0, [], [])
    height = 220 + 9 * len(graph)
    labels = [_shortened(graph.nodes[node]["title"]) for node in graph]
    layout = nx.spring_layout(graph, k=2.5 / len(graph) ** 0.5, iterations=200, weight=None, seed=0)
    places = _spread(np.array([layout[node] for node in graph]), labels, height)
    dots = {
        node: Dot(node, label, *place)
        for node, label, place in zip(graph, labels, places.round(1).tolist(), strict=True)
    }
    edges = sorted((graph[a][b]["weight"], a, b) for a, b in graph.edges)[-_MOST_EDGES:]
    lines = [Line(dots[one], dots[other], weight / edges[-1][0]) for weight, one, other in edges]
    return Drawing(_WIDTH, height, list(dots.values()), lines)


def _shortened(title: str) -> str:
    return title if len(title) <= _LONGEST_LABEL else title[: _LONGEST_LABEL - 1] + "…"


def _spread(places: Array, labels: list[str], height: int) -> Array:
    """Fit the layout to the picture, then push apart the nodes whose labels would overlap."""
    halves = np.array([[len(label) * _LETTER_WIDTH / 2 + 4, _LINE_HEIGHT / 2] for label in labels])
    low = np.maximum(halves, _MARGIN)
    high = np.array([_WIDTH, height]) - low
    # Halfway to an even spread, since a spring layout crowds its cliques.
    ranks = places.argsort(axis=0).argsort(axis=0) / max(len(places) - 1, 1)
    shares = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    places = low + (high - low) * (ranks + shares) / 2
    for _ in range(200):
        gaps = places[:, None] - places[None]
        overlaps = halves[:, None] + halves[None] - np.abs(gaps)
        clash = (overlaps > 0).all(axis=2, keepdims=True)
        push = (clash * np.sign(gaps) * np.minimum(overlaps, 4)).sum(axis=1)
        places = np.clip(places + push / 2, low, high)
    return np.asarray(places)
