"""Each node's support from the cliques and from the rest of its graph: the SUPPORT features."""

import numpy as np

from cpsr.batch import SUPPORT, Sections
from cpsr.graph.likely_graph import Nodes, PartitionedSection, partition_section
from cpsr.graph.partition import NOT_CHOSEN
from cpsr.kb.records import Arrays
from cpsr.kb.topics import topic_cosine
from cpsr.kernels.compiler import Array, inline_kernel, kernel

# Groups are numbered by their first mentions, so those this close in number stand together.
_NEIGHBOURS = 2


@kernel
def clique_support(
    nodes: Nodes, sections: Sections, documents: int, kb: Arrays
) -> tuple[Array, Array, Array]:
    """Partition each section's graph, and compute the features that follow from it.

    Returns SUPPORT rows [node], the number of cliques [document], and whether all of them were
    proven the heaviest [document]. The nodes of a section with a single group get only zeros.
    """
    support = np.zeros(len(nodes.entities), SUPPORT)
    iterations, exact = np.zeros(documents, np.int64), np.ones(documents, np.bool_)
    bounds = np.searchsorted(nodes.groups, sections.bounds)
    for section, document in enumerate(sections.documents):
        span = slice(bounds[section], bounds[section + 1])
        own = Nodes(nodes.entities[span], nodes.groups[span], nodes.probabilities[span])
        if len(own.groups) and own.groups[0] != own.groups[-1]:
            graph = partition_section(own, kb)
            iterations[document] += len(graph.cliques.clique_weights)
            exact[document] &= graph.cliques.exact
            _sum_edges(own, graph, support[span])
            _sum_neighbours(own, kb, support[span])
            _finish(own, graph, support[span])
    return support, iterations, exact


@inline_kernel
def _sum_edges(nodes: Nodes, graph: PartitionedSection, support: Array) -> None:
    """Add each edge's evidence to the rows of `support` [node] at both of its ends.

    An edge between two nodes of one entity counts only towards `named_elsewhere`.
    """
    for i, edge in enumerate(graph.edges):
        relatedness = graph.relatedness[i]
        is_same = nodes.entities[edge.one] == nodes.entities[edge.other]
        is_near = nodes.groups[edge.one] - nodes.groups[edge.other] <= _NEIGHBOURS
        for node, other in ((edge.one, edge.other), (edge.other, edge.one)):
            row, probability = support[node], np.float32(nodes.probabilities[other])
            if is_same:
                row.named_elsewhere = max(row.named_elsewhere, probability)
                continue
            is_chosen = graph.cliques.chosen_in[other] != NOT_CHOSEN
            row.clique_support += np.float32(relatedness) * is_chosen
            row.clique_edges += is_chosen
            row.expected_support += np.float32(relatedness) * probability
            row.neighbour_support += np.float32(relatedness) * probability * is_near
            row.co_citation += np.float32(edge.shared) * probability
            row.cited_with += np.float32(edge.shared / (graph.in_links[other] + 1)) * probability


@inline_kernel
def _sum_neighbours(nodes: Nodes, kb: Arrays, support: Array) -> None:
    """Add to `support` [node] how like each node is to the nodes of the nearby names.

    Names that stand together, as in a list or a table, tend to mean things of one kind. This needs
    no shared in-link, so it also helps entities that few pages link to.
    """
    for one in range(len(support)):
        profile, topic = kb.profiles[nodes.entities[one]], kb.entity_topics[nodes.entities[one]]
        for other in range(_group_end(nodes, one), len(support)):
            if nodes.groups[other] - nodes.groups[one] > _NEIGHBOURS:
                break
            if nodes.entities[other] == nodes.entities[one]:
                continue
            other_profile = kb.profiles[nodes.entities[other]]
            cosine = topic_cosine(topic, kb.entity_topics[nodes.entities[other]])
            ends_alike = _last_word(profile) == _last_word(other_profile) != 0
            same_type = 0
            for kind in range(len(profile.types)):
                same_type += profile.types[kind] * other_profile.types[kind]
            for node, neighbour in ((one, other), (other, one)):
                row, probability = support[node], np.float32(nodes.probabilities[neighbour])
                row.neighbours += probability
                row.neighbour_topics += probability * cosine
                row.neighbour_titles += probability * ends_alike
                row.neighbour_types += probability * np.float32(same_type) * np.float32(255**-2)


@inline_kernel
def _last_word(profile: np.record) -> int:
    """The stem of a PROFILE row's last title word, such as `Club`; 0 for a title of one word."""
    words = profile.name_words + profile.qualifier_words
    return int(profile.stems[words - 1]) if words > 1 else 0


@inline_kernel
def _group_end(nodes: Nodes, first: int) -> int:
    """The number after the last node of the group that node `first` is in."""
    end = first + 1
    while end < len(nodes.groups) and nodes.groups[end] == nodes.groups[first]:
        end += 1
    return end


@inline_kernel
def _finish(nodes: Nodes, graph: PartitionedSection, support: Array) -> None:
    """Scale the sums in `support` [node] to similar ranges, and add the features of whole groups.

    It must run once, after all the sums.
    """
    chosen_in = graph.cliques.chosen_in
    chosen, likely = 0, 0.0
    for node in range(len(support)):
        chosen += chosen_in[node] != NOT_CHOSEN
        likely += nodes.probabilities[node]
    first = 0
    while first < len(support):
        end = _group_end(nodes, first)
        best, is_taken, others = np.float32(0), False, likely
        for node in range(first, end):
            best = max(best, support[node].expected_support)
            is_taken |= chosen_in[node] != NOT_CHOSEN
            others -= nodes.probabilities[node]
        for node in range(first, end):
            row = support[node]
            row.is_chosen, row.is_group_taken = chosen_in[node] != NOT_CHOSEN, is_taken
            row.is_in_first_clique = chosen_in[node] == 0
            row.clique_support = np.sqrt(row.clique_support)
            row.clique_edges /= chosen - is_taken + 1
            row.relative_support = np.sqrt(row.expected_support / (best + np.float32(0.003)))
            row.expected_support = np.sqrt(row.expected_support)
            row.co_citation = np.sqrt(row.co_citation / np.float32(graph.in_links[node] + 1))
            row.cited_with = np.sqrt(row.cited_with)
            row.neighbour_support = np.sqrt(row.neighbour_support)
            row.neighbour_titles = np.sqrt(row.neighbour_titles)
            row.neighbour_topics /= row.neighbours + np.float32(0.5)
            row.neighbour_types /= row.neighbours + np.float32(0.5)
            row.others = np.sqrt(max(others, 0.0))
        first = end
