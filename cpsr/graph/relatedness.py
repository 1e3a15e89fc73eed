"""How many pages link to both of two entities, exactly, and the Jaccard similarity that follows.

The in-links of 64 nodes at a time are entered in a table, with a bit for each node that a page
links to. A list's overlaps with all of those are then the sums of its pages' bits. A list that no
later one has to meet is only looked up. A hub's in-links need not even be read: the KB has the
count for each pair of hubs, and the hubs that each page links to.
"""

from typing import NamedTuple

import numpy as np

from cpsr.kb.records import Arrays
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.hash_table import table_size
from cpsr.kernels.vector_sums import LANES, count_bits

EDGE = np.dtype([("one", "u4"), ("other", "u4"), ("shared", "f8"), ("jaccard", "f8")])
# A node's in-links, `in_links[start:end]`, and what is done with them.
_LIST = np.dtype([("start", "u8"), ("end", "u8"), ("use", "i8")])
_ENTERED, _LOOKED_UP, _SKIPPED = range(3)
_PAGES_A_CACHE_LINE = 16
# Reading a page's hubs costs as much as looking up this many in-links.
_COST_OF_A_PAGE = 12


class _PageTable(NamedTuple):
    """The entered in-links of one round, a row each. Row 0 stands for any other page."""

    slots: Array  # a hash table from a page to its latest row
    pages: Array  # by row
    bits: Array  # by row: a bit for each node so far that the page links to
    met: Array  # scratch: the `bits` of one list's pages


@kernel
def find_edges(entities: Array, groups: Array, kb: Arrays) -> tuple[Array, Array]:
    """An EDGE for each related pair of nodes from two groups, and each node's number of in-links.

    `entities` and `groups` are [node], with each group's nodes together. Two nodes are related if
    some page links to both, and one entity in two groups has Jaccard 1. Each pair is listed once,
    with `other` < `one`.
    """
    count = len(entities)
    lists, sizes = np.empty(count, _LIST), np.empty(count, np.int64)
    entered, looked_up = _plan(entities, groups, kb, lists, sizes)
    counts = np.zeros((count, count + LANES), np.uint32)
    rows, bits = np.empty(entered + 1, np.uint32), np.empty(entered + 1, np.uint64)
    met, first = np.empty(entered + looked_up + 1, np.uint64), 0
    bits[0] = 0
    while first < count:
        in_round = 0
        for node in range(first, min(first + LANES, count)):
            in_round += sizes[node] * (lists[node].use == _ENTERED)
        # An eighth full at most, but a slot for each page is enough to rule out collisions.
        most = max(len(kb.page_hub_bounds), in_round + 1) // 2 + 1
        slots = table_size(min(4 * in_round + looked_up, most))
        table = _PageTable(np.zeros(slots, np.uint32), rows, bits, met)
        first = _count_round(lists, first, kb.in_links, table, counts)
    _count_hub_overlaps(lists, entities, kb, counts)
    edges = np.empty(count * (count - 1) // 2 + 1, EDGE)
    return edges[: _write_edges(counts, entities, groups, sizes, edges)], sizes


@inline_kernel
def _plan(
    entities: Array, groups: Array, kb: Arrays, lists: Array, sizes: Array
) -> tuple[int, int]:
    """Fill in `lists` and `sizes` [node]; return how many in-links to enter, and to look up.

    Hubs are never entered. Nor is the last group, unless a hub outside it has to meet it.
    """
    of_hubs = of_others = of_last_group = 0
    enters_last_group = False
    for node in range(len(entities)):
        profile, is_hub = kb.profiles[entities[node]], entities[node] < len(kb.hub_overlaps)
        sizes[node], lists[node].start = profile.in_links, profile.in_links_start
        lists[node].end = lists[node].start + profile.in_links
        of_hubs, of_others = of_hubs + sizes[node] * is_hub, of_others + sizes[node] * (not is_hub)
        of_last_group += sizes[node] * ((groups[node] == groups[-1]) & (not is_hub))
        enters_last_group |= is_hub & (groups[node] != groups[-1])
    skips_hubs = of_hubs > _COST_OF_A_PAGE * of_others
    for node in range(len(entities)):
        own = lists[node]
        own.use = _ENTERED if enters_last_group or groups[node] != groups[-1] else _LOOKED_UP
        if entities[node] < len(kb.hub_overlaps):
            own.use = _SKIPPED if skips_hubs else _LOOKED_UP
        start = int(np.int64(own.start))
        for at in range(start, start + min(sizes[node], 256), _PAGES_A_CACHE_LINE):
            prefetch(kb.in_links, at)
    entered = of_others if enters_last_group else of_others - of_last_group
    return entered, of_others - entered + (0 if skips_hubs else of_hubs)


@inline_kernel
def _count_round(lists: Array, first: int, pages: Array, table: _PageTable, counts: Array) -> int:
    """Enter up to LANES of `lists` [node] from `first` on, and count what each later list shares.

    `counts` [node, node] gains the columns of the entered nodes, in the rows of the nodes that
    met them. Returns the node at which the next round starts.
    """
    # No place that is written depends on a value that was read, so no read waits for a write.
    end, row = min(first + LANES, len(lists)), np.uint64(1)
    for node in range(first, end):
        if lists[node].use == _ENTERED:
            bit, first_row = np.uint64(1) << np.uint64(node - first), row
            for at in range(lists[node].start, lists[node].end):
                slot, earlier = _find(table, pages[at])
                table.slots[slot], table.pages[row] = row, pages[at]
                table.bits[row] = table.bits[earlier] | bit
                row += np.uint64(1)
            count_bits(table.bits[first_row:row], counts[node, first:])
    for node in range(len(lists) if row > 1 else 0):
        start, stop, use = lists[node].start, lists[node].end, lists[node].use
        if use == _LOOKED_UP or (use == _ENTERED and node >= end):
            for at in range(start, stop):
                table.met[at - start] = table.bits[_find(table, pages[at])[1]]
            count_bits(table.met[: stop - start], counts[node, first:])
    return end


@inline_kernel
def _find(table: _PageTable, page: np.uint32) -> tuple[np.uint64, np.uint32]:
    """A page's slot and its latest row, or else the empty slot where it belongs, and row 0."""
    # As `find_slot`, but row 0 takes the page, so that one test covers both ends of the search.
    table.pages[0], mask = page, np.uint64(len(table.slots) - 1)
    slot = np.uint64(page) & mask
    while table.pages[table.slots[slot]] != page:
        slot = (slot + np.uint64(1)) & mask
    return slot, table.slots[slot]


@kernel
def _count_hub_overlaps(lists: Array, entities: Array, kb: Arrays, counts: Array) -> None:
    """Add to `counts` [node, node] the pairs of hubs, and the pairs with a hub that was skipped.

    `lists` and `entities` are [node].
    """
    hubs, found = np.empty(len(entities), np.int64), 0
    for node in range(len(entities)):
        if entities[node] < len(kb.hub_overlaps):
            for other in hubs[:found]:
                first, second = int(entities[node]), int(entities[other])
                counts[node, other] = kb.hub_overlaps[max(first, second), min(first, second)]
            hubs[found] = node
            found += 1
    if not found or lists[hubs[0]].use != _SKIPPED:
        return
    seen = np.zeros(len(kb.hub_overlaps), np.uint32)
    for node in range(len(entities)):
        if lists[node].use != _SKIPPED:
            for hub in hubs[:found]:
                seen[entities[hub]] = 0
            pages = kb.in_links[lists[node].start : lists[node].end]
            _count_hubs_of(pages, kb.page_hubs, kb.page_hub_bounds, seen)
            for hub in hubs[:found]:
                counts[hub, node] = seen[entities[hub]]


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


@inline_kernel
def _write_edges(counts: Array, entities: Array, groups: Array, sizes: Array, edges: Array) -> int:
    """Write EDGE rows from `counts` [node, node], and count them. `sizes` [node] are in-links.

    No edge joins two nodes of one group, and `shared` is never above either size.
    """
    count, first_of_group = np.uint64(0), 0
    for one in range(len(entities)):
        first_of_group = first_of_group if groups[one] == groups[first_of_group] else one
        for other in range(first_of_group):
            edge, shared = edges[count], counts[one, other] + counts[other, one]
            edge.one, edge.other, edge.shared = one, other, shared
            count += np.uint64((shared > 0) | (entities[one] == entities[other]))
    for edge in edges[:count]:
        size, other_size = sizes[edge.one], sizes[edge.other]
        # Training takes pages out of the lists, but not out of the hubs' counts.
        edge.shared = min(edge.shared, size, other_size)
        is_same = entities[edge.one] == entities[edge.other]
        edge.jaccard = 1.0 if is_same else edge.shared / (size + other_size - edge.shared)
    return int(count)
