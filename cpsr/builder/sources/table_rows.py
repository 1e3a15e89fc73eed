"""The rows of a table of the user's own entities, from CSV or JSON."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from cpsr.builder.sources.csv_header import find_header, plain_heading, text_lines
from cpsr.errors import CpsrError
from cpsr.formats.json_files import read_values
from cpsr.formats.lines import decode_records
from cpsr.kb.entity_fields import CARRIED_FIELDS

# A line's number, and its cells by column.
Row = tuple[int, dict[str, Any]]

_COLUMNS = {
    **{name: name for name in ("id", "title", "aliases", "description", "type", "related")},
    **{"alias": "aliases", "types": "type", "relatedid": "related", "relatedids": "related"},
    **{
        plain_heading(name): name
        for name in ("url", "qid", *CARRIED_FIELDS)
        if name != "attributes"
    },
}
_PAGE_KEYS = {"text", "links", "redirect", "disambiguation"}


def is_csv_table(file: Path) -> bool:
    """Whether a CSV file is a table of the user's entities: its header has an id."""
    return "id" in find_header(file, _COLUMNS, ()).columns


def is_json_table(file: Path) -> bool:
    """Whether it is a table rather than pages: some record has an id, and none a key of pages."""
    if not file.is_file():  # a pipe can be read only once
        return False
    has_id = False
    for _, record in _records(file):
        if not _PAGE_KEYS.isdisjoint(record):
            return False
        has_id = has_id or "id" in map(plain_heading, record)
    return has_id


def json_rows(file: Path) -> Iterator[Row]:
    """The rows of a JSON Lines file or of one JSON array, with their keys as known columns."""
    for line, record in _records(file):
        yield line, {_COLUMNS.get(plain_heading(key), ""): cell for key, cell in record.items()}


def _records(file: Path) -> Iterator[Row]:
    for lines in read_values(file):
        records = decode_records(file, lines, dict[str, Any])
        yield from zip((line for line, _ in lines), records, strict=True)


def csv_rows(file: Path) -> Iterator[Row]:
    """The rows below a CSV file's header. Blank rows and repeated headers are left out."""
    first_line, delimiter, columns = find_header(file, _COLUMNS, ("id", "title"))
    lines = islice(text_lines(file), first_line - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, headings = first_line, None
    try:
        for cells in reader:
            headings = headings or cells
            if "".join(cells[len(columns) :]).strip():
                raise csv.Error(f"it has more cells than the header: quote any {delimiter!r}")
            # Tables that were joined end to end repeat their header.
            if "".join(cells).strip() and cells != headings:
                yield line, dict(zip(columns, cells, strict=False))
            line = first_line + reader.line_num
    except csv.Error as error:
        fault = str(error).replace("unexpected end of data", "a quote is never closed")
        raise CpsrError(f"{file}, line {line}: {fault}") from None
