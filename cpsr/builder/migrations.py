"""The migrations that `cpsr.kb.tables` names. Each brings one table to its current version.

A migration reads the old KB, and writes its table anew. It returns False, and writes nothing, if
the stored rows can stay. `Writer.read` gives an array as the migrations before it have left it.
"""

import numpy as np

from cpsr.builder.grouping import list_records
from cpsr.builder.writer import Writer
from cpsr.kb.entity_data import has_own_entities
from cpsr.kb.folder import KBFolder
from cpsr.kb.senses import in_order, name_batches
from cpsr.kernels.ragged import Ragged


def sort_names(old: KBFolder, writer: Writer) -> bool:
    """Put each name's senses in order. Version 1 lost it where it added the user's entities."""
    if not _has_own_entities(old):
        return False
    batches = name_batches(old.records("names"))
    writer.table(
        "names", (each for keys, senses in batches for each in list_records(keys, in_order(senses)))
    )
    return True


def sort_common_senses(old: KBFolder, writer: Writer) -> bool:
    """Put the copies of the common names' senses in order, as `sort_names` does the originals."""
    if not _has_own_entities(old):
        return False
    table, senses = old.array("common_names"), old.array("common_senses")
    starts = np.sort(table["start"][table["senses"] > 0]).astype(np.int64)
    writer.array("common_senses", in_order(Ragged(senses, np.append(starts, len(senses)))).values)
    return True


def _has_own_entities(kb: KBFolder) -> bool:
    return has_own_entities(Ragged(kb.array("cards"), kb.array("card_bounds")))
