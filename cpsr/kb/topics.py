"""Topic vectors of words and passages, as both the build and the linker compute them."""

import numpy as np

from cpsr.kb.records import TOPIC_SIZE, Arrays
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.hash_table import find_slot, masked_slot
from cpsr.kernels.vector_sums import add_rows

UNIT = 127
_AHEAD = 24


@inline_kernel
def slot_of(vocabulary: Array, stem: np.uint32) -> int:
    """The slot of the WORD table that holds a stem, or else an empty one, whose row is 0."""
    return find_slot(vocabulary["stem"], vocabulary["row"], stem, _home_slot(vocabulary, stem))


@inline_kernel
def _home_slot(vocabulary: Array, stem: np.uint32) -> int:
    """Where the search for a stem starts. The low bits of a stem are poorly mixed."""
    return masked_slot(vocabulary, stem >> 12)


@kernel
def word_rows(vocabulary: Array, stems: Array) -> Array:
    """The vocabulary row [word] of each stem [word]; 0 for one that the vocabulary lacks."""
    rows = np.empty(len(stems), np.uint32)
    for i in range(len(stems)):
        prefetch(vocabulary, _home_slot(vocabulary, stems[min(i + _AHEAD, len(stems) - 1)]))
        rows[i] = vocabulary[slot_of(vocabulary, stems[i])].row
    return rows


@inline_kernel
def write_direction(total: Array, out: Array) -> float:
    """Write `total` [TOPIC_SIZE], scaled to the length UNIT, to `out`, which may be the same array.

    Zero stays zero. Returns the length that it had, in UNITs.
    """
    squares = np.int64(0)
    for axis in range(TOPIC_SIZE):
        squares += np.int64(total[axis]) * np.int64(total[axis])
    scale = np.float32(UNIT / np.sqrt(max(squares, np.int64(1))))
    for axis in range(TOPIC_SIZE):
        out[axis] = np.int32(np.rint(np.float32(total[axis]) * scale))
    return float(1 / scale)


@kernel
def write_topic(stems: Array, kb: Arrays, topic: Array) -> float:
    """Write the int32 `topic` [TOPIC_SIZE] of some `stems` [word], as `write_direction` does."""
    topic[:] = 0
    add_rows(kb.word_topics, word_rows(kb.vocabulary, stems), topic)
    return write_direction(topic, topic)


@inline_kernel
def topic_cosine(first: Array, second: Array) -> np.float32:
    """The cosine of two int8 vectors [TOPIC_SIZE], each of length UNIT or zero."""
    product = np.int32(0)
    for axis in range(TOPIC_SIZE):
        product = np.int32(product + np.int32(first[axis]) * np.int32(second[axis]))
    return np.float32(product) * np.float32(1 / UNIT**2)
