"""Linking a Spark data frame. It needs the extra `spark`."""

from collections.abc import Iterator
from typing import Any

from cpsr.errors import needing_extra
from cpsr.formats.arrow_rows import TableFormat
from cpsr.formats.record_fields import RecordFields, top_fields
from cpsr.kernels.process import tune_process
from cpsr.linker import Linker

with needing_extra("spark", "cpsr.spark"):
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema


def link_data_frame(frame: Any, linker: Linker, **fields: Any) -> Any:
    """A data frame with the rows and columns that `Linker.link_arrow` gives, and its keywords.

    Every executor needs cpsr, and the linker's KB at the same path. Each of its Python processes
    opens the KB once, and they share its memory.
    """
    chosen = RecordFields(**fields)
    wanted = top_fields([*chosen.linked_paths, *chosen.carried_paths])
    # The other columns are not read, but an error should list them.
    sent = frame.select(
        *("`{}`".format(name.replace("`", "``")) for name in frame.columns if name in wanted)
    )
    others = [name for name in frame.columns if name not in wanted]
    schema = TableFormat(to_arrow_schema(sent.schema), chosen, others).result_schema()

    def link_batches(batches: Iterator[Any]) -> Iterator[Any]:
        tune_process()
        for batch in batches:
            yield from TableFormat(batch.schema, chosen, others).link(batch, linker.link_messages)

    return sent.mapInArrow(link_batches, from_arrow_schema(schema, prefer_timestamp_ntz=True))
