"""ULIED's link-graph weights: how often a candidate's page links to the document's candidates."""

import numpy as np

from cpsr.kb.optional_arrays import links_from, repeats_of, target_of
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.ragged import Ragged

# In full, level 2 would read a hundred pages of a hundred links for each candidate.
PAGES_FOLLOWED = 32
LINKS_READ_THERE = 64


@kernel
def link_weights(entities: Array, document_bounds: Array, links: Ragged) -> tuple[Array, Array]:
    """The weights of level 1 and level 2 [candidate], for `entities` [candidate].

    Level 1 counts the links from a candidate's page to its document's candidates. Level 2 adds the
    same count for the pages that it links to, so it is never less. `document_bounds`
    [documents + 1] bounds the candidates, and `links` [entity][link] has the out-links.
    """
    first, second = np.empty(len(entities), np.int64), np.empty(len(entities), np.int64)
    is_candidate = np.zeros(len(links.bounds) // 8 + 1, np.uint8)  # a bit an entity
    for document in range(len(document_bounds) - 1):
        own = slice(document_bounds[document], document_bounds[document + 1])
        _weigh(entities[own], links, is_candidate, first[own], second[own])
    return first, second


@inline_kernel
def _weigh(
    entities: Array, links: Ragged, is_candidate: Array, first: Array, second: Array
) -> None:
    """Fill `first` and `second` [candidate] with the two levels for one document's `entities`.

    `is_candidate` has a bit for each entity of the KB, and is all zero before and after.
    """
    for entity in entities:
        if entity < len(links.bounds):
            is_candidate[entity >> 3] |= 1 << (entity & 7)
            prefetch(links.values, links.bounds[entity])
    for i, entity in enumerate(entities):
        own = links_from(links, entity)
        for link in own[:PAGES_FOLLOWED]:
            prefetch(links.values, links.bounds[target_of(link)])
        first[i] = second[i] = _links_to_candidates(own, is_candidate)
        for link in own[:PAGES_FOLLOWED]:
            further = links_from(links, target_of(link))[:LINKS_READ_THERE]
            second[i] += _links_to_candidates(further, is_candidate)
    for entity in entities:
        if entity < len(links.bounds):
            is_candidate[entity >> 3] = 0


@inline_kernel
def _links_to_candidates(links: Array, is_candidate: Array) -> int:
    """How many of `links` [link], with repeats, lead to an entity whose bit is set."""
    total = 0
    for link in links:
        target = np.uint64(target_of(link))
        bit = np.int64(is_candidate[target >> np.uint64(3)] >> (target & np.uint64(7))) & 1
        total += repeats_of(link) * int(bit)
    return total
