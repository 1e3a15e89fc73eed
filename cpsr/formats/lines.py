"""JSON Lines files, compressed or not."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeVar

import msgspec
from xopen import xopen

from cpsr.errors import CpsrError

Record = TypeVar("Record")


def read_records(path: Path, record_type: type[Record]) -> Iterator[Record]:
    """Each line that is not blank, as a `record_type`. A fault names the file and the line."""
    decode = msgspec.json.Decoder(record_type).decode
    for number, line in read_lines(path):
        try:
            yield decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise CpsrError(f"{path}, line {number}: {error}") from None


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with xopen(path, "rb", threads=0) as stream:
            yield from numbered_lines(stream)
    except Exception as error:  # each decompressor has its own error classes
        raise CpsrError(f"cannot read {path}: {error}") from None


def numbered_lines(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(stream, 1):
        if content := line.removeprefix(BOM_UTF8).strip():
            yield number, content
