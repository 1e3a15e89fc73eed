"""Writing the index of rare names, during a build or from the `names` table of a stored KB."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from cpsr.builder.writer import Writer
from cpsr.kb.folder import KBFolder
from cpsr.kb.name_tables import home_slots
from cpsr.kb.records import NO_ENTITY, RARE_NAME
from cpsr.kb.senses import name_batches
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.hash_table import slot_among
from cpsr.kernels.ragged import Ragged
from cpsr.names.folding import CASE_COUNT


def index_names(
    runs: Iterable[tuple[Array, Ragged]], names: int, writer: Writer
) -> Iterator[tuple[Array, Ragged]]:
    """Yield each batch of ascending keys and their senses unchanged, and write `rare_names`.

    `names` is how many keys there are in all.
    """
    slots, written = home_slots(names), 0
    with writer.growing_array("rare_names", RARE_NAME) as append:
        for keys, senses in runs:
            places = _places(keys, slots, written) - written
            rows = np.zeros(places.max(initial=-1) + 1, RARE_NAME)
            rows[places] = _rows(keys, senses)
            written = append(rows) + len(rows)
            yield keys, senses
        append(np.zeros(max(slots - written, 0) + 1, RARE_NAME))


def derive_rare_names(old: KBFolder, writer: Writer) -> None:
    """Write the table from a stored KB's `names`."""
    deque(index_names(name_batches(old.records("names")), old.manifest.counts.names, writer), 0)


def _rows(keys: Array, senses: Ragged) -> Array:
    """A RARE_NAME row for each key. It has NO_ENTITY if the name's senses do not fit into it."""
    rows, first = np.zeros(len(keys), RARE_NAME), senses.values[senses.bounds[:-1]]
    fits = (np.diff(senses.bounds) == 1) & (first["links"].max(axis=1, initial=0) <= 1)
    rows["key"], rows["entity"] = keys, np.where(fits, first["entity"], NO_ENTITY)
    rows["sources"] = first["sources"] * fits
    rows["linked_cases"] = (first["links"] << np.arange(CASE_COUNT)).sum(axis=1) * fits
    return rows


@kernel
def _places(keys: Array, slots: int, free: int) -> Array:
    """The slot [name] of each of the ascending `keys`, where `free` is the first one not taken."""
    places = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        places[i] = max(slot_among(slots, keys[i]), free)
        free = places[i] + 1
    return places
