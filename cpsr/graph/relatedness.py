"""How many pages link to both of two entities, and the Jaccard similarity that follows."""

from typing import NamedTuple

import numpy as np

from cpsr.kernels import Array, kernel, step

_PAGE, _NODE, _EARLIER = range(3)


class InLinks(NamedTuple):
    """For each node, `pages[starts[i]:ends[i]]`: all of its `counts[i]` in-links, or their head."""

    pages: Array
    starts: Array
    ends: Array
    counts: Array
    own_pages: Array  # or -1


@kernel
def shared_in_links(links: InLinks, linking_pages: int) -> tuple[Array, Array]:
    """[i, j]: how many pages link to both nodes, and whether i's own page links to j.

    Where a list is only a head, the first is an estimate, and the second may miss a link.

    Each page remembers the nodes seen with it so far, so the cost is the lists' total length plus
    the overlaps themselves, and not a merge for each pair.
    """
    count = len(links.starts)
    total = (links.ends - links.starts).sum()
    size = 16
    while size < min(4 * total, linking_pages):
        size *= 2
    latest = np.zeros(size, np.uint32)
    seen = np.empty((total + 1, 3), np.uint32)
    overlaps = np.zeros((count, count), np.uint32)
    _count_overlaps(links, latest, seen, overlaps)

    # Heads are the same random sample of pages, as far as the shorter-sighted of the two reaches.
    scales = links.counts / np.maximum(links.ends - links.starts, 1)
    shared = np.zeros((count, count))
    for i in range(count):
        for j in range(i):
            estimate = overlaps[i, j] * max(scales[i], scales[j])
            shared[i, j] = shared[j, i] = min(estimate, links.counts[i], links.counts[j])
    direct = np.zeros((count, count), np.bool_)
    for i, page in enumerate(links.own_pages):
        entry = latest[page & (size - 1)] if page >= 0 else 0
        while entry:
            direct[i, seen[entry, _NODE]] |= seen[entry, _PAGE] == page
            entry = seen[entry, _EARLIER]
    return shared, direct


@step
def _count_overlaps(links: InLinks, latest: Array, seen: Array, overlaps: Array) -> None:
    """Fill the lower triangle. `latest` hashes a page to a chain through `seen`; 0 ends it."""
    mask, entry = np.uint32(len(latest) - 1), np.uint32(0)
    for node in range(len(links.starts)):
        row = overlaps[node]
        for page in links.pages[links.starts[node] : links.ends[node]]:
            entry = np.uint32(entry + 1)
            earlier = latest[page & mask]
            latest[page & mask] = entry
            seen[entry, _PAGE], seen[entry, _NODE], seen[entry, _EARLIER] = page, node, earlier
            while earlier:
                row[seen[earlier, _NODE]] += seen[earlier, _PAGE] == page
                earlier = seen[earlier, _EARLIER]


@kernel
def jaccard(shared: Array, counts: Array, entities: Array, groups: Array) -> Array:
    """Edge weights: none inside a group, and 1 for one entity in two groups."""
    weights = np.empty_like(shared)
    for i in range(len(shared)):
        for j in range(len(shared)):
            similarity = shared[i, j] / max(counts[i] + counts[j] - shared[i, j], 1)
            similarity = 1.0 if entities[i] == entities[j] else similarity
            weights[i, j] = 0.0 if groups[i] == groups[j] else similarity
    return weights
