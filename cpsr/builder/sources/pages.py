"""The pages format: one Wikipedia-like page, or one redirect, on each JSON line."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from cpsr.builder.source import PARCEL_BYTES, Page, Parcel, Parsed, Source
from cpsr.formats.lines import LONGEST_RECORD, Line, decode_records, read_lines

Item = TypeVar("Item")


def pages_source(file: Path) -> Source:
    return Source([file], lambda scratch: line_parcels(file, _parse))


def line_parcels(file: Path, parse: Callable[[Path, list[Line]], Parsed]) -> Iterator[Parcel]:
    lines = chain.from_iterable(read_lines(file, LONGEST_RECORD))
    for batch in parcel_sized(lines, lambda line: len(line[1])):
        yield partial(parse, file, batch)


def in_memory(pages: Iterable[Page]) -> Source:
    return Source([], lambda scratch: page_parcels(pages))


def page_parcels(pages: Iterable[Page]) -> Iterator[Parcel]:
    return (partial(Parsed, batch) for batch in parcel_sized(pages, lambda page: len(page.text)))


def parcel_sized(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item) + 100
        if size >= PARCEL_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _parse(file: Path, lines: list[Line]) -> Parsed:
    return Parsed([*decode_records(file, lines, Page)])
