"""The default method's graph: CPSR on the likely candidates, and each one's support from it."""

from typing import NamedTuple

import numpy as np

from cpsr.batch import SUPPORT, Sections
from cpsr.graph.cliques import Graph
from cpsr.graph.partition import NOT_CHOSEN, Partition, partition
from cpsr.graph.relatedness import InLinks, jaccard, shared_in_links
from cpsr.kb.records import HEAD_LENGTH, TOPIC_SIZE, Arrays
from cpsr.kb.topics import topic_cosine, write_direction
from cpsr.kernels import Array, kernel, prefetch, step

BUDGET = 2_000_000
# Lighter edges rarely change a clique, and they make the graph dense.
_LIGHTEST_EDGE = 0.0


class Nodes(NamedTuple):
    """The candidates that the local score kept, in order."""

    entities: Array
    groups: Array
    probabilities: Array


class Linked(NamedTuple):
    """One section's graph, and what CPSR made of it."""

    shared: Array
    direct: Array
    relatedness: Array
    weights: Array
    cliques: Partition


@kernel
def link_section(nodes: Nodes, kb: Arrays, linking_pages: int) -> Linked:
    """Edges weigh relatedness × √(p·p′), where relatedness is the square root of Jaccard."""
    count = len(nodes.entities)
    starts, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    in_links, own_pages = np.empty(count, np.int64), np.empty(count, np.int32)
    for i, entity in enumerate(nodes.entities):
        profile = kb.profiles[entity]
        prefetch(kb.in_link_heads, profile.head_start)
        starts[i], in_links[i], own_pages[i] = profile.head_start, profile.in_links, profile.page
        ends[i] = starts[i] + min(in_links[i], HEAD_LENGTH)
    heads = InLinks(kb.in_link_heads, starts, ends, in_links, own_pages)
    shared, direct = shared_in_links(heads, linking_pages)
    relatedness = np.sqrt(jaccard(shared, in_links, nodes.entities, nodes.groups))
    roots = np.sqrt(nodes.probabilities)
    weights = np.empty_like(relatedness)
    for i in range(count):
        for j in range(count):
            weight = relatedness[i, j] * (roots[i] * roots[j])
            weights[i, j] = weight if weight > _LIGHTEST_EDGE else 0.0
    cliques = partition(Graph(weights, nodes.groups, in_links), BUDGET)
    return Linked(shared, direct, relatedness, weights, cliques)


@kernel
def clique_support(
    nodes: Nodes, sections: Sections, documents: int, kb: Arrays, linking_pages: int
) -> tuple[Array, Array, Array]:
    """Each node's SUPPORT; each document's iterations, and whether they were all exact."""
    support = np.zeros(len(nodes.entities), SUPPORT)
    iterations, exact = np.zeros(documents, np.int64), np.ones(documents, np.bool_)
    bounds = np.searchsorted(nodes.groups, sections.bounds)
    for section, document in enumerate(sections.documents):
        span = slice(bounds[section], bounds[section + 1])
        own = Nodes(nodes.entities[span], nodes.groups[span], nodes.probabilities[span])
        if len(own.groups) and own.groups[0] != own.groups[-1]:
            linked = link_section(own, kb, linking_pages)
            iterations[document] += len(linked.cliques.clique_weights)
            exact[document] &= linked.cliques.exact
            _add_edge_support(own, linked, kb.profiles, support[span])
            _add_group_support(own, kb.entity_topics, support[span])
    return support, iterations, exact


@step
def _add_edge_support(nodes: Nodes, linked: Linked, profiles: Array, support: Array) -> None:
    chosen_in = linked.cliques.chosen_in
    for i in range(len(support)):
        to_chosen = edges = chosen = strongest = expected = co_cited = 0.0
        links_to = links_from = elsewhere = others = 0.0
        for j in range(len(support)):
            in_other_group = nodes.groups[j] != nodes.groups[i]
            is_same = nodes.entities[j] == nodes.entities[i]
            elsewhere = max(elsewhere, nodes.probabilities[j] * (in_other_group & is_same))
            is_other = in_other_group & ~is_same
            probability = nodes.probabilities[j] * is_other
            is_chosen = is_other & (chosen_in[j] != NOT_CHOSEN)
            relatedness = linked.relatedness[i, j]
            to_chosen += relatedness * is_chosen
            edges += is_chosen & (relatedness > 0)
            chosen += is_chosen
            strongest = max(strongest, relatedness * probability)
            expected += relatedness * probability
            co_cited += linked.shared[i, j] * probability
            links_to += linked.direct[i, j] * probability
            links_from += linked.direct[j, i] * probability
            others += probability
        row = support[i]
        row.is_chosen, row.is_in_first_clique = chosen_in[i] != NOT_CHOSEN, chosen_in[i] == 0
        row.clique_support, row.clique_edges = np.sqrt(to_chosen), edges / (chosen + 1)
        row.strongest_edge, row.expected_support = strongest, np.sqrt(expected)
        row.co_citation = np.sqrt(co_cited / (profiles[nodes.entities[i]].in_links + 1))
        row.links_to_others, row.links_from_others = np.sqrt(links_to), np.sqrt(links_from)
        row.named_elsewhere, row.others = elsewhere, np.sqrt(others)


@kernel
def _add_group_support(nodes: Nodes, topics: Array, support: Array) -> None:
    """What depends on the node's whole group, among it the topic of all the other groups."""
    total, others = np.zeros(TOPIC_SIZE, np.int32), np.empty(TOPIC_SIZE, np.int32)
    direction = np.empty(TOPIC_SIZE, np.int8)
    for i, entity in enumerate(nodes.entities):
        _add_topic(topics[entity], nodes.probabilities[i], total)
    first = 0
    for end in range(1, len(support) + 1):
        if end < len(support) and nodes.groups[end] == nodes.groups[first]:
            continue
        for axis in range(TOPIC_SIZE):
            others[axis] = total[axis]
        best, is_taken = 0.0, 0.0
        for i in range(first, end):
            _add_topic(topics[nodes.entities[i]], -nodes.probabilities[i], others)
            best = max(best, support[i].expected_support)
            is_taken = max(is_taken, support[i].is_chosen)
        write_direction(others, direction)
        for i in range(first, end):
            support[i].topic_coherence = topic_cosine(topics[nodes.entities[i]], direction)
            support[i].relative_support = support[i].expected_support / (best + 0.05)
            support[i].is_group_taken = is_taken
        first = end


@step
def _add_topic(topic: Array, probability: float, total: Array) -> None:
    weight = np.int32(255 * probability)
    for axis in range(TOPIC_SIZE):
        total[axis] += weight * np.int32(topic[axis])
