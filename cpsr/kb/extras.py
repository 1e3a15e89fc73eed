"""The arrays that only some methods read. A KB may lack them, and live updates add no rows."""

import numpy as np

from cpsr.errors import CpsrError
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.compiler import Array, inline_kernel, view_kernel
from cpsr.kernels.ragged import Ragged

# Each array that a method can need, with the name of the build stage that writes it.
STAGES = {
    "views": "views",  # by entity
    "classes": "classes",  # by entity: the key of its first type, or 0
    "out_links": "out-links",  # by entity, with `out_link_bounds`
    "phrases": "link-probabilities",  # see cpsr.kb.phrases
}

# An out-link is its target, under how many links to it the page has fewer than MOST_REPEATS. So a
# page's out-links ascend from the most repeated, and then from the most linked target.
TARGET_BITS = 27
MOST_REPEATS = 31


def extra(kb: KnowledgeBase, name: str, needed_by: str = "this method") -> Array:
    array = kb.extra(name)
    if array is None:
        sources = "from pages that have `views`, or from KDWD, and " if name == "views" else ""
        raise CpsrError(
            f"{needed_by} needs {STAGES[name].replace('-', ' ')}, which the KB at {kb.path} lacks;"
            f" run `cpsr kb build` {sources}with no `--without {STAGES[name]}`"
        )
    return array


def of_entities(array: Array, entities: Array) -> Array:
    """Each entity's value; 0 for one that was added since the build."""
    values: Array = array.take(entities, mode="clip") * (entities < len(array))
    return values


def out_links(kb: KnowledgeBase) -> Ragged:
    return Ragged(extra(kb, "out_links"), extra(kb, "out_link_bounds"))


@view_kernel
def links_from(links: Ragged, entity: int) -> Array:
    last = len(links.bounds) - 1
    return links.values[links.bounds[min(entity, last)] : links.bounds[min(entity + 1, last)]]


@inline_kernel
def target_of(link: np.uint32) -> int:
    return int(np.int64(link) & (1 << TARGET_BITS) - 1)


@inline_kernel
def repeats_of(link: np.uint32) -> int:
    return int(MOST_REPEATS - (np.int64(link) >> TARGET_BITS))
