"""Java's partitioner for a whole batch. aiokafka's, in Python, is slow beside a short document."""

from collections.abc import Sequence

import numpy as np

from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import bounds_of
from cpsr_workers.kafka.records import Record

_SEED, _MULTIPLIER, _MASK = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def partition_hashes(records: Sequence[Record]) -> list[int]:
    """For each record, the number whose remainder is its partition in any topic.

    That is its key's hash. Without a key it is its source partition, which keeps the order.
    """
    keys = [record.key or b"" for record in records]
    hashes = _murmur2(np.frombuffer(b"".join(keys), np.uint8), bounds_of(keys)).tolist()
    return [r.partition if r.key is None else h for r, h in zip(records, hashes, strict=True)]


@kernel
def _murmur2(content: Array, bounds: Array) -> Array:
    """Kafka's MurmurHash2 of each key `content[bounds[i]:bounds[i + 1]]`, without its sign bit."""
    hashes = np.empty(len(bounds) - 1, np.int64)
    for i in range(len(hashes)):
        key = content[bounds[i] : bounds[i + 1]]
        state = _SEED ^ len(key)
        for start in range(0, len(key), 4):
            word = 0
            for place, byte in enumerate(key[start : start + 4]):
                word |= byte << 8 * place
            if start + 4 <= len(key):
                word = word * _MULTIPLIER & _MASK
                state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _MASK
            else:
                state = (state ^ word) * _MULTIPLIER & _MASK
        state = (state ^ state >> 13) * _MULTIPLIER & _MASK
        hashes[i] = (state ^ state >> 15) & 0x7FFFFFFF
    return hashes
