"""`cpsr-thesis`: algorithm 3 of the thesis. Cliques on exact Jaccard, then the cosine."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cpsr.batch import Batch, Groups, Scores, Sections, split_into_sections
from cpsr.candidates.dictionary import plain_candidates
from cpsr.candidates.groups import group_by_name
from cpsr.graph.cliques import Graph
from cpsr.graph.measures import MEASURES
from cpsr.graph.partition import NOT_CHOSEN, partition
from cpsr.graph.relatedness import find_edges, weight_matrix
from cpsr.graph.sieve import new_sieve
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, owners
from cpsr.methods.method import Method, Resources, SectionGraph, Trace
from cpsr.scoring.cosine import cosines

# A larger graph is cut into sections, since its weights grow with the square of its nodes.
MAX_NODES = 2_000
BUDGET = 8_000_000


def _score(batch: Batch, resources: Resources) -> Scores:
    groups, candidates = _candidates(batch, resources)
    group_of = owners(candidates.bounds)
    batch.stats.lap("candidates")

    sections = split_into_sections(groups.bounds, candidates.bounds, MAX_NODES)
    chosen = np.zeros(len(group_of))
    iterations = np.zeros(len(batch.documents), int)
    exact = np.bincount(sections.documents, minlength=len(batch.documents)) <= 1
    for document, (nodes, _, cliques) in _partitions(candidates, sections, resources):
        chosen[nodes] = cliques.chosen_in != NOT_CHOSEN
        iterations[document] += len(cliques.clique_weights)
        exact[document] &= cliques.exact
    batch.stats.lap("cliques")

    left_over = np.bincount(group_of, chosen, len(groups.rows)) == 0
    undecided = left_over & (np.diff(candidates.bounds) > 1)
    chosen[undecided[group_of]] = _title_cosines(batch, groups, candidates, undecided, resources.kb)
    vias = left_over[group_of].astype(np.uint8)
    return Scores(groups, candidates, chosen, vias, iterations, exact)


def _candidates(batch: Batch, resources: Resources) -> tuple[Groups, Ragged]:
    groups = group_by_name(batch)
    return groups, plain_candidates(batch, groups, resources.kb, resources.options.max_candidates)


def _partitions(
    candidates: Ragged, sections: Sections, resources: Resources
) -> Iterator[tuple[int, SectionGraph]]:
    group_of = owners(candidates.bounds)
    spans = pairwise(candidates.bounds[sections.bounds].tolist())
    for document, (first, end) in zip(sections.documents.tolist(), spans, strict=True):
        if first < end and group_of[first] != group_of[end - 1]:
            graph = _graph(candidates.values[first:end], group_of[first:end], resources)
            cliques = partition(graph, BUDGET, new_sieve(end - first))
            yield document, SectionGraph(np.arange(first, end), graph.weights, cliques)


def _graph(nodes: Array, groups: Array, resources: Resources) -> Graph:
    kb, entities = resources.kb, np.ascontiguousarray(nodes["entity"])
    edges, counts = find_edges(entities, groups, kb.arrays)
    measure = MEASURES[resources.options.relatedness or "jaccard"]
    weights = measure(edges, counts, kb.manifest.counts.pages)
    return Graph(weight_matrix(edges, weights, len(nodes)), groups, nodes["links"].astype(np.int64))


def _title_cosines(
    batch: Batch, groups: Groups, candidates: Ragged, wanted: Array, kb: KnowledgeBase
) -> Array:
    sizes = np.diff(candidates.bounds)
    names = [batch.surface_forms[mention] for mention in groups.rows["first_mention"][wanted]]
    titles = kb.titles(candidates.values["entity"][wanted.repeat(sizes)])
    return cosines(names, titles, bounds_from_sizes(sizes[wanted]))


def _trace(batch: Batch, resources: Resources) -> Trace:
    groups, candidates = _candidates(batch, resources)
    sections = split_into_sections(groups.bounds, candidates.bounds, MAX_NODES)
    every_group = np.ones(len(groups.rows), bool)
    return Trace(
        {"cosine": _title_cosines(batch, groups, candidates, every_group, resources.kb)},
        [section for _, section in _partitions(candidates, sections, resources)],
    )


THESIS = Method(
    _score, ("clique", "fallback"), _trace, has_confidence=False, options=("relatedness",)
)
