"""The thesis's method in Python sets and networkx: the tests' oracle, and the speed baseline."""

import math
from collections import Counter
from itertools import combinations, islice, pairwise

import networkx as nx

from cpsr.batch import Batch, prepare
from cpsr.candidates.dictionary import plain_candidates
from cpsr.candidates.groups import group_by_name
from cpsr.stats import LinkingStats

MOST_CLIQUES = 200_000


class TooManyCliques(Exception):
    pass


def partition(graph):
    """Nodes have `group` and `links`. Return (newly chosen nodes, weight) for each iteration."""
    graph, chosen, iterations = graph.copy(), set(), []
    while graph.number_of_edges():
        cliques = list(islice(nx.find_cliques(graph), MOST_CLIQUES + 1))
        if len(cliques) > MOST_CLIQUES:
            raise TooManyCliques
        weights = [sum(graph[a][b]["weight"] for a, b in combinations(c, 2)) for c in cliques]
        heaviest = max(weights)
        tied = [sorted(c) for c, w in zip(cliques, weights, strict=True) if w >= heaviest - 1e-10]
        clique = min(tied, key=lambda c: (-sum(graph.nodes[n]["links"] for n in c), c))
        iterations.append((set(clique) - chosen, heaviest))
        chosen |= set(clique)
        _merge(graph, clique)
    return iterations


def _merge(graph, clique):
    groups = {graph.nodes[node]["group"] for node in clique}
    merged = {**graph.nodes[clique[0]], "links": sum(graph.nodes[n]["links"] for n in clique)}
    edges = Counter()
    for _, other, weight in graph.edges(clique, data="weight"):
        if graph.nodes[other]["group"] not in groups:
            edges[other] += weight
    graph.remove_nodes_from([n for n, group in graph.nodes(data="group") if group in groups])
    graph.add_node(clique[0], **merged)
    graph.add_weighted_edges_from((clique[0], other, weight) for other, weight in edges.items())


def cosine(first, second):
    a, b = (
        Counter(s[i : i + 4] for i in range(max(len(s) - 3, 1)))
        for s in (first.lower(), second.lower())
    )
    squares = sum(n * n for n in a.values()) * sum(n * n for n in b.values())
    return math.sqrt(sum(n * b[gram] for gram, n in a.items()) ** 2 / squares)


def in_links(kb, entity):
    profile = kb.arrays.profiles[entity]
    return set(kb.arrays.in_links[profile["in_links_start"] :][: profile["in_links"]].tolist())


def link(document, kb):
    """Each mention's (title, via), or None. Only the dictionary is shared with the real method."""
    batch = Batch([prepare(document, kb)], kb, LinkingStats())
    groups = group_by_name(batch)
    candidates, bounds = plain_candidates(batch, groups, kb, 30)
    entities = candidates["entity"]
    linking = [in_links(kb, entity) for entity in entities]
    members = [range(a, b) for a, b in pairwise(bounds)]

    graph = nx.Graph()
    for group, nodes in enumerate(members):
        graph.add_nodes_from(
            (n, {"group": group, "links": int(candidates["links"][n])}) for n in nodes
        )
    numbers = entities.tolist()
    for nodes, other_nodes in combinations(members, 2):
        for a in nodes:
            for b in other_nodes:
                if numbers[a] == numbers[b]:
                    graph.add_edge(a, b, weight=1.0)
                elif shared := len(linking[a] & linking[b]):
                    graph.add_edge(
                        a, b, weight=shared / (len(linking[a]) + len(linking[b]) - shared)
                    )

    chosen = {node for nodes, _ in partition(graph) for node in nodes}
    titles = [entity.title for entity in kb.entities(entities)]
    answers = []
    for nodes, mention in zip(members, groups.rows["first_mention"], strict=True):
        if taken := chosen.intersection(nodes):
            answers.append((titles[taken.pop()], "clique"))
        elif nodes:
            name = batch.surface_forms[mention]
            answers.append(
                (max((titles[n] for n in nodes), key=lambda t: cosine(name, t)), "fallback")
            )
        else:
            answers.append(None)
    return [answers[group] for group in groups.of_mention]
