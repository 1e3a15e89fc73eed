"""`cpsr-thesis`: algorithm 3 of the thesis. Cliques on exact Jaccard, then the cosine."""

import numpy as np

from cpsr.batch import Batch, Groups, Scores, split_into_sections
from cpsr.candidates.dictionary import plain_candidates
from cpsr.candidates.groups import group_by_name
from cpsr.graph.cliques import Graph
from cpsr.graph.partition import NOT_CHOSEN, partition
from cpsr.graph.relatedness import InLinks, jaccard, shared_in_links
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels import Array
from cpsr.methods.method import Method, Resources
from cpsr.ragged import Ragged, bounds_from_sizes, owners
from cpsr.scoring.cosine import cosines

# A larger graph is cut into sections, since its weights grow with the square of its nodes.
MAX_NODES = 2_000
BUDGET = 30_000_000


def _score(batch: Batch, resources: Resources) -> Scores:
    kb = resources.kb
    groups = group_by_name(batch)
    candidates = plain_candidates(batch, groups, kb, resources.max_candidates)
    group_of = owners(candidates.bounds)
    batch.tally.lap("candidates")

    sections = split_into_sections(groups.bounds, candidates.bounds, MAX_NODES)
    chosen = np.zeros(len(group_of))
    iterations = np.zeros(len(batch.documents), int)
    exact = np.bincount(sections.documents, minlength=len(batch.documents)) <= 1
    node_bounds = candidates.bounds[sections.bounds].tolist()
    for document, first, end in zip(sections.documents, node_bounds, node_bounds[1:], strict=False):
        if first < end and group_of[first] != group_of[end - 1]:
            graph = candidate_graph(candidates.values[first:end], group_of[first:end], kb)
            cliques = partition(graph, BUDGET)
            chosen[first:end] = cliques.chosen_in != NOT_CHOSEN
            iterations[document] += len(cliques.clique_weights)
            exact[document] &= cliques.exact
    batch.tally.lap("cliques")

    left_over = np.bincount(group_of, chosen, len(groups.rows)) == 0
    to_compare = left_over & (np.diff(candidates.bounds) > 1)
    chosen[to_compare[group_of]] = _title_cosines(batch, groups, candidates, to_compare, kb)
    return Scores(groups, candidates, chosen, left_over.astype(np.uint8), iterations, exact)


def candidate_graph(nodes: Array, groups: Array, kb: KnowledgeBase) -> Graph:
    entities = np.ascontiguousarray(nodes["entity"])
    pages, bounds = kb.in_links(entities)
    links = InLinks(pages, bounds[:-1], bounds[1:], np.diff(bounds), np.empty(0, np.int32))
    shared, _ = shared_in_links(links, kb.manifest.counts.linking_pages)
    weights = jaccard(shared, links.counts, entities, groups)
    return Graph(weights, groups, nodes["links"].astype(np.int64))


def _title_cosines(
    batch: Batch, groups: Groups, candidates: Ragged, wanted: Array, kb: KnowledgeBase
) -> Array:
    sizes = np.diff(candidates.bounds)
    names = [batch.surfaces[mention] for mention in groups.rows["first_mention"][wanted]]
    entities = kb.entities(candidates.values["entity"][wanted.repeat(sizes)])
    return cosines(names, [entity.title for entity in entities], bounds_from_sizes(sizes[wanted]))


THESIS = Method(_score, steps=("clique", "fallback"), has_confidence=False)
