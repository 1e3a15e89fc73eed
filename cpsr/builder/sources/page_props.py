"""A wiki's `page_props` table: each page's QID, and whether it is a disambiguation page."""

import re
from pathlib import Path

import numpy as np

from cpsr.builder.source import CHUNK_BYTES
from cpsr.builder.sources.blocks import read_blocks
from cpsr.errors import CpsrError
from cpsr.kernels.compiler import Array

# Quotes within a value are escaped, so this can match only at the start of a row.
_ROW = re.compile(rb"\((\d{1,10}), ?'(?:wikibase_item', ?'[Qq](\d{1,10})|disambiguation)'")
_WHOLE_ENDING = re.compile(rb";(\s*--[^\n]*+)*\s*\Z")


def read_page_props(file: Path) -> Array:
    """Sorted uint64 rows: a page's id in the high half, and its QID's number in the low.

    A disambiguation page has a row with 0 there.
    """
    blocks: list[Array] = []
    for line, block in read_blocks(file, CHUNK_BYTES, b")"):
        if not blocks and b"page_props" not in block:
            raise CpsrError(f"{file} is not an SQL dump of the page_props table")
        rows = [int(page) << 32 | int(item or 0) for page, item in _ROW.findall(block)]
        blocks.append(np.array(rows, np.uint64))
        line += block.count(b"\n")
    if not _WHOLE_ENDING.search(block):
        raise CpsrError(f"{file} is cut short: it ends within a statement, at line {line}")
    return np.sort(np.concatenate(blocks))


def props_of(rows: Array, page_id: int) -> tuple[str | None, bool]:
    """A page's QID and disambiguation flag."""
    start, end = rows.searchsorted(np.array([page_id << 32, page_id + 1 << 32], np.uint64))
    items = [row & 0xFFFFFFFF for row in rows[start:end].tolist()]
    return f"Q{items[-1]}" if any(items) else None, 0 in items
