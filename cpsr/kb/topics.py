"""Topic vectors of words and passages, as both the build and the linker compute them."""

import numpy as np

from cpsr.kb.records import TOPIC_SIZE
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch

UNIT = 127
_AHEAD = 24


@inline_kernel
def slot_of(vocabulary: Array, stem: np.uint32) -> int:
    """The slot that holds a stem, or else an empty one, whose row is 0."""
    slot = _first_slot(vocabulary, stem)
    while vocabulary[slot].stem != stem and vocabulary[slot].row:
        slot = (slot + 1) & (len(vocabulary) - 1)
    return slot


@inline_kernel
def _first_slot(vocabulary: Array, stem: np.uint32) -> int:
    return int(stem >> 12) & (len(vocabulary) - 1)


@kernel
def word_rows(vocabulary: Array, stems: Array) -> Array:
    rows = np.empty(len(stems), np.uint32)
    for i in range(len(stems)):
        prefetch(vocabulary, _first_slot(vocabulary, stems[min(i + _AHEAD, len(stems) - 1)]))
        rows[i] = vocabulary[slot_of(vocabulary, stems[i])].row
    return rows


@inline_kernel
def add_topics(word_topics: Array, rows: Array, total: Array) -> None:
    """Add the words' vectors to `total`. Integers, so the order does not matter."""
    for i in range(len(rows)):
        prefetch(word_topics, rows[min(i + _AHEAD, len(rows) - 1)])
        vector = word_topics[rows[i]]
        for axis in range(TOPIC_SIZE):
            total[axis] += vector[axis]


@inline_kernel
def write_direction(total: Array, out: Array) -> None:
    """Scale `total` to length UNIT, as int8. Zero stays zero."""
    squares = np.int64(0)
    for axis in range(TOPIC_SIZE):
        squares += np.int64(total[axis]) * np.int64(total[axis])
    scale = np.float32(UNIT / np.sqrt(max(squares, np.int64(1))))
    for axis in range(TOPIC_SIZE):
        out[axis] = np.int32(np.rint(np.float32(total[axis]) * scale))


@inline_kernel
def topic_cosine(first: Array, second: Array) -> np.float32:
    product = np.int32(0)
    for axis in range(TOPIC_SIZE):
        product = np.int32(product + np.int32(first[axis]) * np.int32(second[axis]))
    return np.float32(product) * np.float32(1 / UNIT**2)
