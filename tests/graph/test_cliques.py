"""The partition loop and its solver, against the thesis's example and against networkx."""

import random
from collections import namedtuple
from itertools import chain, combinations
from math import log

import networkx as nx
import numpy as np
import pytest

from cpsr.graph.cliques import Graph
from cpsr.graph.measures import MEASURES
from cpsr.graph.partition import partition
from cpsr.graph.relatedness import find_edges
from cpsr.graph.sieve import new_sieve
from cpsr.kb.records import PROFILE
from cpsr.kernels.ragged import bounds_of
from cpsr.scoring.cosine import cosines
from tests.helpers import oracle

AMPLE = 10**12


def solve(graph, budget=AMPLE, sieve=None):
    nodes = sorted(graph)
    groups, links = (np.array([graph.nodes[n][key] for n in nodes]) for key in ("group", "links"))
    found = partition(Graph(nx.to_numpy_array(graph, nodes), groups, links), budget, sieve)
    iterations = [
        (set(np.flatnonzero(found.chosen_in == number).tolist()), pytest.approx(weight))
        for number, weight in enumerate(found.clique_weights)
    ]
    return iterations, found.exact


def random_graph(seed, groups, density, weight):
    rng, graph = random.Random(seed), nx.Graph()
    for group in range(groups):
        for _ in range(rng.randint(1, 4)):
            graph.add_node(len(graph), group=group, links=rng.randint(0, 2))
    for a, b in combinations(graph, 2):
        if graph.nodes[a]["group"] != graph.nodes[b]["group"] and rng.random() < density:
            graph.add_edge(a, b, weight=weight(rng))
    return graph


def test_the_thesis_example_takes_cliques_of_80_55_and_18():
    """Figure 5.2: six mentions A to F with three candidates each."""
    node = {f"{m}{i + 1}": 3 * g + i for g, m in enumerate("abcdef") for i in range(3)}
    graph = nx.Graph()
    graph.add_nodes_from((number, {"group": number // 3, "links": 0}) for number in node.values())
    edges = (
        "a2 b3 30, a2 e2 25, b3 e2 25,"  # the first clique
        "a1 b1 40, a1 c2 15, b1 c2 15,"  # a rival of 70, with the heaviest single edge
        "c1 d3 20, c1 a2 10, c1 e2 8, d3 b3 17,"  # a clique only once the first is merged
        "c3 d1 45, d1 f1 30, e1 f2 35,"  # rivals that lose their nodes
        "f3 a2 5, f3 c1 6, f3 b1 9, f2 d3 16, f3 e2 7"
    )
    for edge in edges.split(","):
        one, other, weight = edge.split()
        graph.add_edge(node[one], node[other], weight=int(weight))
    wanted = [("a2 b3 e2", 80), ("c1 d3", 55), ("f3", 18)]
    expected = [({node[name] for name in clique.split()}, weight) for clique, weight in wanted]
    assert solve(graph) == (expected, True)
    assert oracle.partition(graph) == expected


with_each_kind_of_weight = pytest.mark.parametrize(
    "weight",
    [lambda rng: rng.random() ** 3 + 1e-6, lambda rng: rng.choice([1 / 6, 1 / 3, 1 / 2, 1])],
    ids=["distinct", "tied"],
)


@pytest.mark.parametrize("density", [0.05, 0.2, 0.5, 0.9])
@with_each_kind_of_weight
def test_random_graphs_are_partitioned_as_networkx_does_it(density, weight):
    for seed in range(60):
        graph = random_graph(seed, 1 + seed % 9, density, weight)
        assert solve(graph) == (oracle.partition(graph), True), seed


@pytest.mark.parametrize("density", [0.01, 0.05, 0.3])
@with_each_kind_of_weight
def test_the_sieve_changes_no_answer(density, weight):
    for seed in range(10):
        graph = random_graph(seed, 40, density, weight)
        assert len(graph) > 64, "the sieve leaves a small graph alone"
        assert solve(graph, sieve=new_sieve(len(graph))) == solve(graph), seed


@pytest.mark.parametrize(("sifts", "budget"), [(False, 3_000_000), (True, 200_000)])
def test_two_lists_of_related_names_are_solved_within_a_small_budget(sifts, budget):
    """As in sports results: each name has a candidate in one dense cluster, and stray ones."""
    rng, graph = random.Random(0), nx.Graph()
    graph.add_nodes_from((node, {"group": node // 5, "links": 0}) for node in range(300))
    for a, b in combinations(graph, 2):
        is_related = a % 5 == b % 5 == 0 and (a < 175) == (b < 175)
        if a // 5 != b // 5 and rng.random() < (0.99 if is_related else 0.03):
            graph.add_edge(a, b, weight=rng.uniform(0.4, 0.9))
    iterations, exact = solve(graph, budget, new_sieve(300) if sifts else None)
    assert exact
    assert len(iterations[0][0]) > 25


def test_ties_go_to_the_more_linked_and_then_to_the_earlier():
    graph = nx.Graph()
    graph.add_nodes_from((n, {"group": n // 2, "links": 0}) for n in range(4))
    graph.add_weighted_edges_from([(0, 3, 0.1 + 0.2), (1, 2, 0.3)])
    assert solve(graph)[0] == [({0, 3}, 0.3)]
    graph.nodes[2]["links"] = 1
    assert solve(graph)[0] == [({1, 2}, 0.3)]


def test_past_the_budget_the_answer_is_a_local_optimum_and_says_it_is_inexact():
    for seed in range(20):
        graph = random_graph(seed, 14, 0.6, random.Random.random)
        iterations, exact = solve(graph, budget=0)
        clique, weight = iterations[0]
        assert not exact
        assert sum(graph[a][b]["weight"] for a, b in combinations(clique, 2)) == weight
        groups = [graph.nodes[n]["group"] for nodes, _ in iterations for n in nodes]
        assert sorted(groups) == list(range(14))
        for node in graph.nodes - clique:
            swapped = graph.subgraph({node, *clique.intersection(graph[node])})
            assert swapped.size("weight") <= weight.expected + 1e-9


Links = namedtuple(
    "Links", ["profiles", "in_links", "hub_overlaps", "page_hubs", "page_hub_bounds"]
)


def edges_of(sets, entities, groups, pages, hubs=0):
    """`sets` holds each entity's in-links. The first few entities are hubs."""
    profiles = np.zeros(len(sets), PROFILE)
    profiles["in_links"], profiles["in_links_start"] = list(map(len, sets)), bounds_of(sets)[:-1]
    page_hubs = [[hub for hub in range(hubs) if page in sets[hub]] for page in range(pages)]
    overlaps = [[len(one & other) for other in sets[:hubs]] for one in sets[:hubs]]
    kb = Links(
        profiles,
        np.uint32(list(chain(*map(sorted, sets)))),
        np.tril(np.uint32(overlaps).reshape(hubs, hubs)),
        np.uint16(list(chain(*page_hubs))),
        np.uint32(bounds_of(page_hubs)),
    )
    return find_edges(np.int32(entities), np.array(groups), kb)


@pytest.mark.parametrize("hubs", [0, 8, 23, 25])
@pytest.mark.parametrize("pages", [20, 10**5])
def test_jaccard_is_that_of_python_sets(pages, hubs):
    rng = random.Random(pages)
    # Multiples of a power of two collide in the hash table.
    pool = range(pages) if pages < 100 else range(0, pages, 1 << 12)
    sets = [set(rng.sample(pool, rng.randint(0, 9))) for _ in range(25)] + [set()]
    # More nodes than one round enters, and a last group that is only looked up.
    entities = [25, 25] + [rng.randrange(26) for _ in range(140)]
    groups = [-2, -1] + [min(n // 3, 40) for n in range(140)]
    expected = {}
    for a, b in combinations(range(142), 2):
        one, other = sets[entities[a]], sets[entities[b]]
        jaccard = 1 if entities[a] == entities[b] else len(one & other) / (len(one | other) or 1)
        if jaccard and groups[a] != groups[b]:
            expected[a, b] = jaccard
    edges, _ = edges_of(sets, entities, groups, pages, hubs)
    assert {(int(edge["other"]), int(edge["one"])): edge["jaccard"] for edge in edges} == expected


def test_wlm_and_pmi_follow_the_thesis():
    sets = [set(range(40)), set(range(35, 45)), set(range(44, 844)), set()]
    edges, counts = edges_of(sets, [0, 1, 2, 3, 3], range(5), 1000)
    assert [(edge["other"], edge["one"]) for edge in edges] == [(0, 1), (1, 2), (3, 4)]
    wlm = 1 - (log(40) - log(5)) / (log(1000) - log(10))
    assert MEASURES["wlm"](edges, counts, 1000) == pytest.approx([wlm, 0, 1], abs=1e-6)
    assert MEASURES["pmi"](edges, counts, 1000).tolist() == [12.5, 0.125, 1000]


def test_cosines_count_lower_cased_four_grams():
    titles = ["Kashmir", "KASHMIR (song)", "Kas", "kas", "Azad Kashmir Kashmir", "İstanbul", "x"]
    for name in ("kashmir", "KAS", "Kashmir Kashmir", "İSTANBUL"):
        found = cosines([name], titles, np.array([0, len(titles)]))
        assert found.tolist() == [oracle.cosine(name, title) for title in titles]
    assert cosines(["abcde"], ["ABCD"], np.array([0, 1]))[0] == pytest.approx(0.5**0.5)
