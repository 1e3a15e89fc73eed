"""Copying the most linked names into mapped arrays, while the `names` table is written."""

from collections.abc import Iterable, Iterator

import numpy as np

from cpsr.builder.corpus import Corpus
from cpsr.builder.writer import Writer
from cpsr.kb.name_tables import slot_of_name
from cpsr.kb.records import COMMON_NAME, SENSE
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.hash_table import table_size
from cpsr.kernels.ragged import Ragged, bounds_from_sizes

_MOST_NAMES = 2_000_000


def copy_common_names(
    corpus: Corpus, runs: Iterable[tuple[Array, Ragged]], writer: Writer
) -> Iterator[tuple[Array, Ragged]]:
    """Yield each batch of keys and senses unchanged, and copy the common names into arrays.

    A name is common if it has several links or senses. Only the _MOST_NAMES most linked are copied.
    """
    (common,) = corpus.columns(f"""
        SELECT key FROM name_counts WHERE links > 1 OR is_ambiguous
        ORDER BY links DESC, uses DESC, key LIMIT {_MOST_NAMES}
    """)
    common = np.sort(common)
    table = np.zeros(table_size(len(common) + 1), COMMON_NAME)
    with writer.growing_array("common_senses", SENSE) as append:
        for keys, senses in runs:
            is_common = common.searchsorted(keys, "right") > common.searchsorted(keys, "left")
            sizes = np.diff(senses.bounds)
            start = append(senses.values[is_common.repeat(sizes)])
            _insert(table, keys[is_common], start + bounds_from_sizes(sizes[is_common]))
            yield keys, senses
    writer.array("common_names", table)


@kernel
def _insert(table: Array, keys: Array, bounds: Array) -> None:
    """Add keys [name] to the COMMON_NAME table, which must keep a slot empty.

    `bounds` [name + 1] are the places of their senses in `common_senses`.
    """
    for i, key in enumerate(keys):
        name = table[slot_of_name(table, key)]
        name.key, name.start, name.senses = key, bounds[i], bounds[i + 1] - bounds[i]
