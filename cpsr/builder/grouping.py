"""Turning rows that are sorted by key into one MessagePack record a key."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged


def group_by_key(batches: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Ragged]]:
    """Regroup sorted (keys, rows) batches as (distinct keys, each key's rows).

    A key's rows always come together, even if they were spread over several batches.

    >>> batches = [(np.array([1, 2]), np.array([10, 20])), (np.array([2]), np.array([21]))]
    >>> [(keys.tolist(), rows.values.tolist()) for keys, rows in group_by_key(batches)]
    [([1], [10]), ([2], [20, 21])]
    """
    pending: list[tuple[Array, Array]] = []
    for keys, rows in batches:
        last_run = int(np.searchsorted(keys, keys[-1]))
        if last_run:
            yield _grouped([*pending, (keys[:last_run], rows[:last_run])])
            pending = []
        pending.append((keys[last_run:], rows[last_run:]))
    if pending:
        yield _grouped(pending)


def _grouped(batches: list[tuple[Array, Array]]) -> tuple[Array, Ragged]:
    keys, rows = map(np.concatenate, zip(*batches, strict=True))
    bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    return keys[bounds[:-1]], Ragged(rows, bounds)


def list_records(keys: Array, lists: Ragged) -> Iterator[tuple[bytes, bytes]]:
    """Big-endian keys, which RocksDB sorts as numbers, each with its rows as a MessagePack bin."""
    content = lists.values.tobytes()
    bounds = (lists.bounds * lists.values.itemsize).tolist()
    encoded_keys = keys.astype(keys.dtype.newbyteorder(">")).view(f"V{keys.itemsize}").tolist()
    pieces = map(content.__getitem__, map(slice, bounds, bounds[1:]))
    return zip(encoded_keys, map(msgspec.msgpack.encode, pieces), strict=True)
