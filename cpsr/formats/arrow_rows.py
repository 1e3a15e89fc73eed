"""The rows of Arrow tables as messages, and their results as a table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from cpsr.documents import Document, Result
from cpsr.errors import CpsrError, DocumentError
from cpsr.formats.arrow_results import NO_RESULT, result_columns
from cpsr.formats.messages import MSGPACK, list_fields
from cpsr.formats.record_fields import RecordFields, mentions_in_cell, path_splits, top_fields
from cpsr.kernels.ragged import bounds_from_sizes

# Enough to spread the cost of making each column, and little enough to stay in the CPU's cache.
_SLICE_BYTES, _SLICE_ROWS = 2 << 20, 8_192
_pack = msgspec.msgpack.Encoder(enc_hook=str).encode
# A row as JSON, whatever its columns hold.
dump_row = msgspec.json.Encoder(enc_hook=str).encode


class TableFormat:
    """How tables of one schema are linked. Raises CpsrError if it lacks a column that is named.

    `unread` names the columns that were left out of the table, for the errors to list.
    """

    def __init__(self, schema: Any, fields: RecordFields, unread: Sequence[str] = ()) -> None:
        self._fields, self._schema = fields, schema
        self._reader = replace(fields, id_field=None, keep=()).reading(MSGPACK)
        self._paths = [*_leaf_paths(schema), *unread]
        empty = pa.RecordBatch.from_pylist([], schema)
        fields.check_columns(lambda at: _column_at(empty, at) is not None, list_fields(self._paths))

    def link(self, batch: Any, link_messages: Callable[..., Any]) -> Iterator[Any]:
        """Record batches with a row for each of `batch`: its result, or else its `error`."""
        rows = min(max(_SLICE_BYTES * len(batch) // max(batch.nbytes, 1), 1), _SLICE_ROWS)
        for start in range(0, len(batch), rows):
            part = batch.slice(start, rows)
            messages = list(map(_pack, self.records(part, self._fields.linked_paths)))
            yield self._results(part, link_messages(messages, [self] * len(messages)))

    def result_schema(self) -> Any:
        """The schema of the batches that `link` gives."""
        return self._results(pa.RecordBatch.from_pylist([], self._schema), []).schema

    def records(self, batch: Any, paths: Sequence[str]) -> list[Any]:
        """The rows as objects that msgspec can encode, with the columns that `paths` lead into."""
        columns = {}
        for path in paths:
            if (column := _column_at(batch, path)) is not None:
                columns[path] = _values(column)
                if path in self._fields.mention_paths:
                    columns[path] = list(map(mentions_in_cell, columns[path]))
        if "offsets" in columns:
            columns["offsets"] = [unit or "codepoints" for unit in columns["offsets"]]
        return list(map(_row_type(tuple(columns), False), *columns.values()))

    def decode(self, message: bytes) -> Document:
        """The document in a row."""
        return self._reader.decode(message)

    def encode(self, result: Result) -> bytes:
        """The result in MessagePack, on its way to becoming a row."""
        return MSGPACK.encode(result)

    def describe_fields(self, message: bytes) -> str:
        """Which columns the table has."""
        return list_fields(self._paths)

    def _results(self, batch: Any, outcomes: list[bytes | DocumentError]) -> Any:
        """`id` and `meta` are taken from the input's columns, and so keep their types."""
        fields = self._fields
        ids = _column_at(batch, fields.id_field or "id")
        columns = {"id": pa.nulls(len(batch), pa.string()) if ids is None else ids}
        columns |= result_columns([x if isinstance(x, bytes) else NO_RESULT for x in outcomes])
        if fields.keep:
            kept = {path: _column_at(batch, path) for path in fields.keep}
            columns["meta"] = _as_struct(fields.nest_kept(kept))
        elif (meta := _column_at(batch, "meta")) is not None:
            columns["meta"] = meta
        errors = [None if isinstance(each, bytes) else each.message for each in outcomes]
        return pa.record_batch(columns | {"error": pa.array(errors, pa.string())})


def link_table(rows: Any, fields: RecordFields, link_messages: Callable[..., Any]) -> Any:
    """The results of a table, a data frame or any other Arrow stream, as an Arrow table."""
    unread = []
    if hasattr(rows, "iloc"):  # pandas, whose other columns may hold what Arrow cannot
        wanted = top_fields([*fields.linked_paths, *fields.carried_paths])
        unread = [name for name in rows.columns if name not in wanted]
        rows = pa.Table.from_pandas(rows.drop(columns=unread), preserve_index=False)
    is_stream = hasattr(rows, "__arrow_c_stream__")
    reader = pa.RecordBatchReader.from_stream(rows if is_stream else pa.table(rows))
    table_format = TableFormat(reader.schema, fields, list(map(str, unread)))
    results = [each for batch in reader for each in table_format.link(batch, link_messages)]
    return pa.Table.from_batches(results, table_format.result_schema())


def _column_at(batch: Any, path: str) -> Any:
    """The column at a dotted path of a record batch or a struct array; None if there is none."""
    is_batch = isinstance(batch, pa.RecordBatch)
    if not is_batch and not pa.types.is_struct(batch.type):
        return None
    names = (batch.schema if is_batch else batch.type).names
    for name, rest in [(path, ""), *path_splits(path)]:
        if names.count(name) > 1:
            raise CpsrError(f"two columns are named {name}")
        if name in names:
            column = batch.column(name) if is_batch else pc.struct_field(batch, names.index(name))
            if (found := _column_at(column, rest) if rest else column) is not None:
                return found
    return None


def _leaf_paths(fields: Any) -> Iterator[str]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}.{path}" for path in _leaf_paths(field.type))
        else:
            yield field.name


def _as_struct(columns: Any) -> Any:
    if not isinstance(columns, dict):
        return columns
    return pa.StructArray.from_arrays(list(map(_as_struct, columns.values())), list(columns))


def _values(array: Any) -> list[Any]:
    """As `to_pylist`, but much faster on lists of structs, which lose their null fields."""
    values: list[Any]
    if pa.types.is_struct(array.type) and array.type.num_fields:
        row_type = _row_type(tuple(array.type.names), True)
        values = list(map(row_type, *map(_values, array.flatten())))
    elif pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        items, sizes = _values(array.flatten()), array.value_lengths().fill_null(0).to_numpy()
        values = [items[start:end] for start, end in pairwise(bounds_from_sizes(sizes).tolist())]
    else:
        values = array.to_pylist(maps_as_pydicts="lossy")
        return values
    if array.null_count:
        for row in pc.indices_nonzero(array.is_null()).to_pylist():
            values[row] = None
    return values


@lru_cache(256)
def _row_type(names: tuple[str, ...], omits_nulls: bool) -> Any:
    renamed = {f"column_{number}": name for number, name in enumerate(names)}
    fields = [(name, Any, None) for name in renamed]
    return msgspec.defstruct("Row", fields, rename=renamed, omit_defaults=omits_nulls, gc=False)
