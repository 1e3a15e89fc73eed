"""Each node's support from the cliques and from the rest of its graph: the SUPPORT features."""

import numpy as np

from cpsr.batch import SUPPORT, Sections
from cpsr.graph.likely_graph import Linked, Nodes, link_section
from cpsr.graph.partition import NOT_CHOSEN
from cpsr.kb.records import Arrays
from cpsr.kernels import Array, kernel, step

# By the top bits of a stem: how likely it is in the section's titles, and in one group's.
_WORD_MASS = np.dtype([("section", "i4"), ("group", "i4")])
_MASS_UNIT = 256


@kernel
def clique_support(
    nodes: Nodes, sections: Sections, documents: int, kb: Arrays, linking_pages: int
) -> tuple[Array, Array, Array]:
    """Each node's SUPPORT; each document's iterations, and whether they were all exact."""
    support = np.zeros(len(nodes.entities), SUPPORT)
    iterations, exact = np.zeros(documents, np.int64), np.ones(documents, np.bool_)
    bounds = np.searchsorted(nodes.groups, sections.bounds)
    word_mass = np.zeros(1 << 14, _WORD_MASS)
    for section, document in enumerate(sections.documents):
        span = slice(bounds[section], bounds[section + 1])
        own = Nodes(nodes.entities[span], nodes.groups[span], nodes.probabilities[span])
        if len(own.groups) and own.groups[0] != own.groups[-1]:
            linked = link_section(own, kb, linking_pages)
            iterations[document] += len(linked.cliques.clique_weights)
            exact[document] &= linked.cliques.exact
            _sum_edges(own, linked, support[span])
            _sum_parallel_titles(own, kb.profiles, word_mass, support[span])
            _finish(own, linked, support[span])
    return support, iterations, exact


@step
def _sum_edges(nodes: Nodes, linked: Linked, support: Array) -> None:
    for i, edge in enumerate(linked.edges):
        relatedness = linked.relatedness[i]
        is_same = nodes.entities[edge.one] == nodes.entities[edge.other]
        for node, other in ((edge.one, edge.other), (edge.other, edge.one)):
            row, probability = support[node], np.float32(nodes.probabilities[other])
            if is_same:
                row.named_elsewhere = max(row.named_elsewhere, probability)
                continue
            is_chosen = linked.cliques.chosen_in[other] != NOT_CHOSEN
            row.clique_support += np.float32(relatedness) * is_chosen
            row.clique_edges += is_chosen
            row.expected_support += np.float32(relatedness) * probability
            row.co_citation += np.float32(edge.shared) * probability
            row.cited_with += np.float32(edge.shared / (linked.in_links[other] + 1)) * probability


@step
def _sum_parallel_titles(nodes: Nodes, profiles: Array, word_mass: Array, support: Array) -> None:
    """`Essex County Cricket Club` is likelier if other names can mean such clubs too.

    A word counts unless every node of the group has it, as they have the name's own words.
    """
    _weigh_words(nodes, 0, len(support), profiles, word_mass["section"], 1)
    first = 0
    while first < len(support):
        end = _group_end(nodes, first)
        if end - first > 1:
            group_mass = _weigh_words(nodes, first, end, profiles, word_mass["group"], 1)
            for node in range(first, end):
                profile = profiles[nodes.entities[node]]
                for place in range(profile.name_words + profile.qualifier_words):
                    mass = word_mass[profile.stems[place] >> 18]
                    elsewhere = np.float32(mass.section - mass.group) * (mass.group < group_mass)
                    weight = profile.stem_weights[place] * np.float32(1 / 255)
                    support[node].parallel_titles += weight * np.sqrt(elsewhere / _MASS_UNIT)
            _weigh_words(nodes, first, end, profiles, word_mass["group"], -1)
        first = end
    _weigh_words(nodes, 0, len(support), profiles, word_mass["section"], -1)


@step
def _weigh_words(nodes: Nodes, first: int, end: int, profiles: Array, out: Array, sign: int) -> int:
    """Add each node's mass to its title's words, or take it away again; return their total."""
    total = 0
    for node in range(first, end):
        profile = profiles[nodes.entities[node]]
        mass = 1 + int(_MASS_UNIT * np.sqrt(nodes.probabilities[node]))
        total += mass
        for place in range(len(profile.stems)):
            is_word = place < profile.name_words + profile.qualifier_words
            out[profile.stems[place] >> 18] += sign * mass * is_word
    return total


@step
def _group_end(nodes: Nodes, first: int) -> int:
    end = first + 1
    while end < len(nodes.groups) and nodes.groups[end] == nodes.groups[first]:
        end += 1
    return end


@step
def _finish(nodes: Nodes, linked: Linked, support: Array) -> None:
    """Turn the sums into features of a similar scale, and add what depends on the whole group."""
    chosen_in = linked.cliques.chosen_in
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
            row.co_citation = np.sqrt(row.co_citation / np.float32(linked.in_links[node] + 1))
            row.cited_with = np.sqrt(row.cited_with)
            row.parallel_titles = np.sqrt(row.parallel_titles)
            row.others = np.sqrt(max(others, 0.0))
        first = end
