"""How many pages link to both of two entities, exactly, and the Jaccard similarity that follows.

A hub's in-links need not be walked: the KB has the count for each pair of hubs, and the hubs that
each page links to.
"""

from typing import NamedTuple

import numpy as np

from cpsr.kb.records import Arrays
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.hash_table import table_size

EDGE = np.dtype([("one", "u4"), ("other", "u4"), ("shared", "f8"), ("jaccard", "f8")])
# An in-link of a node, and the entry before it whose page has the same hash; entry 0 is none.
_ENTRY = np.dtype([("page", "u4"), ("node", "u4"), ("earlier", "u4")])
_PAGES_A_CACHE_LINE = 16
# Looking up a page's hubs costs as much as walking this many in-links.
_LOOK_UP_COST = 6


class _InLinkLists(NamedTuple):
    """For each node, `pages[starts[i]:ends[i]]`: its in-links, or none if they are not walked."""

    pages: Array
    starts: Array
    ends: Array


class _Overlaps(NamedTuple):
    counts: Array  # [i, j] for j < i: the pages in both lists
    latest: Array  # a page's hash to the last of its `entries`
    entries: Array


@kernel
def find_edges(entities: Array, groups: Array, kb: Arrays) -> tuple[Array, Array]:
    """An EDGE for each related pair of nodes from two groups, and each node's number of in-links.

    `entities` and `groups` are [node]. Two nodes are related if some page links to both, and one
    entity in two groups has Jaccard 1. Each pair is listed once, with `other` < `one`.
    """
    starts, ends, sizes = np.empty((3, len(entities)), np.int64)
    of_hubs = of_others = 0
    for node, entity in enumerate(entities):
        starts[node], sizes[node] = kb.profiles[entity].in_links_start, kb.profiles[entity].in_links
        of_hubs += sizes[node] * (entity < len(kb.hub_overlaps))
        of_others += sizes[node] * (entity >= len(kb.hub_overlaps))
    skips_hubs = of_hubs > _LOOK_UP_COST * of_others
    for node, entity in enumerate(entities):
        is_skipped = skips_hubs and entity < len(kb.hub_overlaps)
        ends[node] = starts[node] + (0 if is_skipped else sizes[node])
        for at in range(starts[node], min(ends[node], starts[node] + 256), _PAGES_A_CACHE_LINE):
            prefetch(kb.in_links, at)
    lists = _InLinkLists(kb.in_links, starts, ends)
    overlaps = _count_overlaps(lists, len(kb.page_hub_bounds))
    if skips_hubs:
        _count_hub_overlaps(lists, entities, kb, overlaps)
    return _edges(overlaps, entities, groups, sizes), sizes


@kernel
def _count_overlaps(lists: _InLinkLists, linking_pages: int) -> Array:
    """How many pages each two in-link lists share: [node, node], filled below the diagonal.

    It costs the lists' total length plus the overlaps themselves, and not a merge for each pair.
    """
    total = 0
    for node in range(len(lists.starts)):
        total += lists.ends[node] - lists.starts[node]
    # A quarter full at most, but a slot for each page is enough to rule out collisions.
    size = table_size(min(2 * total, (linking_pages + 1) // 2))
    overlaps = _Overlaps(
        np.zeros((len(lists.starts), len(lists.starts)), np.uint32),
        np.zeros(size, np.uint32),
        np.empty(total + 1, _ENTRY),
    )
    cursors = np.empty(total + 1, _ENTRY)
    _walk_chains(overlaps, cursors[: _chain_pages(lists, overlaps, cursors)])
    return overlaps.counts


@inline_kernel
def _chain_pages(lists: _InLinkLists, overlaps: _Overlaps, cursors: Array) -> int:
    """Enter every in-link in `overlaps`, chained to the last one whose page has the same hash.

    Each entry that has such an earlier one is also copied to `cursors` [_ENTRY]; returns how many.
    """
    # As `masked_slot`, but unsigned, which spares this hot loop a test for a negative index.
    latest, mask = overlaps.latest, np.uint32(len(overlaps.latest) - 1)
    number = count = np.uint64(0)
    for node in range(len(lists.starts)):
        for page in lists.pages[lists.starts[node] : lists.ends[node]]:
            number += np.uint64(1)
            earlier = latest[page & mask]
            latest[page & mask] = number
            entry, cursor = overlaps.entries[number], cursors[count]
            entry.page, entry.node, entry.earlier = page, node, earlier
            cursor.page, cursor.node, cursor.earlier = page, node, earlier
            count += np.uint64(earlier != 0)
    return int(count)


@inline_kernel
def _walk_chains(overlaps: _Overlaps, cursors: Array) -> None:
    """Move each of `cursors` [_ENTRY] down its chain, and count each entry with the same page.

    A chain leads only to earlier nodes, so each pair is counted once. All cursors move one link a
    round, so that no branch depends on a chain's length.
    """
    count = np.uint64(len(cursors))
    while count:
        left = np.uint64(0)
        for cursor in cursors[:count]:
            page, node, met = cursor.page, cursor.node, overlaps.entries[cursor.earlier]
            overlaps.counts[node, met.node] += met.page == page
            moved = cursors[left]
            moved.page, moved.node, moved.earlier = page, node, met.earlier
            left += np.uint64(met.earlier != 0)
        count = left


@kernel
def _count_hub_overlaps(lists: _InLinkLists, entities: Array, kb: Arrays, overlaps: Array) -> None:
    """Fill in `overlaps` [node, node], below the diagonal, for the pairs that have a hub in them.

    `entities` is [node]. The hubs' own in-link lists must have been left out of `lists`.
    """
    hubs = np.flatnonzero(entities < len(kb.hub_overlaps))
    if len(hubs) == 0:
        return
    for place, one in enumerate(hubs):
        for other in hubs[:place]:
            first, second = int(entities[one]), int(entities[other])
            overlaps[one, other] = kb.hub_overlaps[max(first, second), min(first, second)]
    seen = np.zeros(len(kb.hub_overlaps), np.uint32)
    for node in range(len(entities)):
        pages = lists.pages[lists.starts[node] : lists.ends[node]]
        if len(pages):
            for hub in hubs:
                seen[entities[hub]] = 0
            _count_hubs_of(pages, kb.page_hubs, kb.page_hub_bounds, seen)
            for hub in hubs:
                overlaps[max(node, int(hub)), min(node, int(hub))] = seen[entities[hub]]


@inline_kernel
def _count_hubs_of(pages: Array, page_hubs: Array, bounds: Array, seen: Array) -> None:
    """Add to `seen` [hub] how many of the ascending `pages` [page] link to each hub."""
    # A live update's page is not in the table.
    while len(pages) and pages[-1] >= len(bounds) - 1:
        pages = pages[:-1]
    for page in pages:
        prefetch(bounds, page)
    for page in pages:
        prefetch(page_hubs, bounds[page])
    for page in pages:
        for hub in page_hubs[bounds[page] : bounds[page + 1]]:
            seen[hub] += np.uint32(1)


@kernel
def _edges(overlaps: Array, entities: Array, groups: Array, sizes: Array) -> Array:
    """EDGE rows from `overlaps` [node, node]. `sizes` [node] are the numbers of in-links.

    No edge joins two nodes of one group, and `shared` is never above either size.
    """
    edges = np.empty(len(entities) * (len(entities) - 1) // 2 + 1, EDGE)
    count = np.uint64(0)
    for one in range(len(entities)):
        for other in range(one):
            edge = edges[count]
            edge.one, edge.other = one, other
            is_related = (overlaps[one, other] > 0) | (entities[one] == entities[other])
            count += np.uint64(is_related & (groups[one] != groups[other]))
    for edge in edges[:count]:
        size, other_size = sizes[edge.one], sizes[edge.other]
        # Training takes pages out of the lists, but not out of the hubs' counts.
        edge.shared = min(overlaps[edge.one, edge.other], size, other_size)
        is_same = entities[edge.one] == entities[edge.other]
        edge.jaccard = 1.0 if is_same else edge.shared / (size + other_size - edge.shared)
    return edges[:count]


@kernel
def weight_matrix(edges: Array, weights: Array, nodes: int) -> Array:
    """The symmetric matrix [node, node] of the `weights` [edge] of `edges`; 0 is no edge."""
    matrix = np.zeros((nodes, nodes))
    for i, edge in enumerate(edges):
        matrix[edge.one, edge.other] = matrix[edge.other, edge.one] = weights[i]
    return matrix
