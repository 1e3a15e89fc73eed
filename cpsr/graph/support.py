"""Each doubtful node's support from the cliques and the rest of its graph: the SUPPORT features."""

import numpy as np

from cpsr.batch import SUPPORT, Sections
from cpsr.graph.likely_graph import Nodes, PartitionedSection, is_taken, partition_section
from cpsr.graph.partition import NOT_CHOSEN
from cpsr.kb.records import TOPIC_SIZE, Arrays
from cpsr.kb.topics import topic_cosine, write_direction
from cpsr.kernels.compiler import Array, inline_kernel, kernel

# Groups are numbered by their first mentions, so those this close in number stand together.
_NEIGHBOURS = 2
# Topic vectors are summed as integers, so a probability is scaled by this.
_WEIGHT_SCALE = 256


@kernel
def clique_support(
    nodes: Nodes, node_bounds: Array, sections: Sections, documents: int, kb: Arrays
) -> tuple[Array, Array, Array]:
    """Partition each section's graph, and compute the features that follow from it.

    `node_bounds` [groups + 1] bounds each group's nodes. Returns SUPPORT rows [node], the number of
    cliques [document], and whether all of them were proven the heaviest [document]. A sure node
    gets only `is_sure`, and the nodes of a section with a single group get nothing else either.
    """
    support = np.zeros(len(nodes.entities), SUPPORT)
    iterations, exact = np.zeros(documents, np.int64), np.ones(documents, np.bool_)
    totals, direction = np.empty((2, TOPIC_SIZE), np.int32), np.empty(TOPIC_SIZE, np.int8)
    for section in range(len(sections.documents)):
        first, end = (
            node_bounds[sections.bounds[section]],
            node_bounds[sections.bounds[section + 1]],
        )
        span, document, has_doubt = slice(first, end), sections.documents[section], False
        for node in range(first, end):
            support[node].is_sure = nodes.is_sure[node]
            has_doubt |= not nodes.is_sure[node]
        if has_doubt and nodes.groups[first] != nodes.groups[end - 1]:
            own = Nodes(
                nodes.entities[span],
                nodes.groups[span],
                nodes.probabilities[span],
                nodes.is_sure[span],
            )
            graph = partition_section(own, kb)
            iterations[document] += len(graph.cliques.clique_weights)
            exact[document] &= graph.cliques.exact
            _sum_edges(own, graph, support[span])
            _sum_neighbours(own, kb, support[span])
            _compare_topics(own, kb.entity_topics, totals, direction, support[span])
            _sum_alike_titles(own, kb.profiles, support[span])
            _finish(own, graph, support[span])
    return support, iterations, exact


@inline_kernel
def _sum_edges(nodes: Nodes, graph: PartitionedSection, support: Array) -> None:
    """Add each edge's evidence to the rows of `support` [node] at its doubtful ends.

    An edge between two nodes of one entity counts only towards `named_elsewhere`.
    """
    for i in range(len(graph.edges)):
        edge, relatedness = graph.edges[i], np.float32(graph.relatedness[i])
        is_same = nodes.entities[edge.one] == nodes.entities[edge.other]
        is_near = abs(nodes.groups[edge.one] - nodes.groups[edge.other]) <= _NEIGHBOURS
        for node, other in ((edge.one, edge.other), (edge.other, edge.one)):
            row, probability = support[node], np.float32(nodes.probabilities[other])
            if nodes.is_sure[node]:
                continue
            if is_same:
                row.named_elsewhere = max(row.named_elsewhere, probability)
                continue
            is_chosen, shared = np.float32(is_taken(nodes, graph, other)), np.float32(edge.shared)
            row.clique_support += relatedness * is_chosen
            row.clique_edges += is_chosen
            row.expected_support += relatedness * probability
            row.neighbour_support += relatedness * probability * np.float32(is_near)
            row.co_citation += shared * probability
            row.cited_with += shared / np.float32(graph.in_links[other] + 1) * probability


@inline_kernel
def _sum_neighbours(nodes: Nodes, kb: Arrays, support: Array) -> None:
    """Add to `support` [node] how like each doubtful node is to the nodes of the nearby names.

    Names that stand together, as in a list or a table, tend to mean things of one kind. This needs
    no shared in-link, so it also helps entities that few pages link to.
    """
    for one in range(len(support)):
        profile, topic = kb.profiles[nodes.entities[one]], kb.entity_topics[nodes.entities[one]]
        for other in range(_group_end(nodes, one), len(support)):
            if nodes.groups[other] - nodes.groups[one] > _NEIGHBOURS:
                break
            are_sure = nodes.is_sure[one] & nodes.is_sure[other]
            if are_sure or nodes.entities[other] == nodes.entities[one]:
                continue
            other_profile = kb.profiles[nodes.entities[other]]
            cosine = topic_cosine(topic, kb.entity_topics[nodes.entities[other]])
            ends_alike = np.float32(_last_word(profile) == _last_word(other_profile) != 0)
            same_type = 0
            for kind in range(len(profile.types)):
                same_type += profile.types[kind] * other_profile.types[kind]
            for node, neighbour in ((one, other), (other, one)):
                row = support[node]
                weight = np.float32(0 if nodes.is_sure[node] else nodes.probabilities[neighbour])
                row.neighbours += weight
                row.neighbour_topics += weight * cosine
                row.neighbour_titles += weight * ends_alike
                row.neighbour_types += weight * np.float32(same_type) * np.float32(255**-2)


@kernel
def _sum_alike_titles(nodes: Nodes, profiles: Array, support: Array) -> None:
    """Set `alike_titles` in `support` [node]. A sports report names one `team` after another."""
    words = np.empty(len(support), np.uint32)
    for node, entity in enumerate(nodes.entities):
        words[node] = _last_word(profiles[entity])
    for node, word in enumerate(words):
        total = 0.0
        for other in range(len(words) if word and not nodes.is_sure[node] else 0):
            if words[other] == word and nodes.groups[other] != nodes.groups[node]:
                total += nodes.probabilities[other] * (
                    nodes.entities[other] != nodes.entities[node]
                )
        support[node].alike_titles = np.sqrt(total)


@inline_kernel
def _compare_topics(
    nodes: Nodes, topics: Array, totals: Array, direction: Array, support: Array
) -> None:
    """Set `others_topic` in `support` [node] for the doubtful nodes, from `topics` [entity].

    `totals` [2, TOPIC_SIZE] and `direction` [TOPIC_SIZE] are scratch.
    """
    whole, others = totals[0], totals[1]
    for axis in range(TOPIC_SIZE):
        whole[axis] = 0
    _add_weighted_topics(nodes, (0, len(support)), topics, _WEIGHT_SCALE, whole)
    first = 0
    while first < len(support):
        end = _group_end(nodes, first)
        if not nodes.is_sure[first]:
            for axis in range(TOPIC_SIZE):
                others[axis] = whole[axis]
            _add_weighted_topics(nodes, (first, end), topics, -_WEIGHT_SCALE, others)
            write_direction(others, direction)
            for node in range(first, end):
                support[node].others_topic = topic_cosine(topics[nodes.entities[node]], direction)
        first = end


@inline_kernel
def _add_weighted_topics(
    nodes: Nodes, span: tuple[int, int], topics: Array, scale: int, total: Array
) -> None:
    """Add each topic of a `span` of nodes to `total` [TOPIC_SIZE], times p and `scale`."""
    for node in range(*span):
        topic, weight = topics[nodes.entities[node]], np.int32(nodes.probabilities[node] * scale)
        for axis in range(TOPIC_SIZE):
            total[axis] += np.int32(weight * np.int32(topic[axis]))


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
    taken, likely = 0, 0.0
    for node in range(len(support)):
        taken += is_taken(nodes, graph, node)
        likely += nodes.probabilities[node]
    first = 0
    while first < len(support):
        end = _group_end(nodes, first)
        best, is_group_taken, others = np.float32(0), False, likely
        for node in range(first, end):
            best = max(best, support[node].expected_support)
            is_group_taken |= chosen_in[node] != NOT_CHOSEN
            others -= nodes.probabilities[node]
        for node in range(first + nodes.is_sure[first], end):
            row = support[node]
            row.is_chosen, row.is_group_taken = chosen_in[node] != NOT_CHOSEN, is_group_taken
            for rival in range(first, end):
                chance = nodes.probabilities[rival] * (rival != node)
                row.rival_probability = max(row.rival_probability, chance)
            row.is_in_first_clique = chosen_in[node] == 0
            row.clique_support = np.sqrt(row.clique_support)
            row.clique_edges /= taken - is_group_taken + 1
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
