"""JSON Lines files, compressed or not."""

import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from xopen import xopen

from cpsr.errors import CpsrError

Record = TypeVar("Record")
Line = tuple[int, bytes]

_READ_BYTES = 1 << 20
_LONGEST_RECORD = 256 << 20


def read_records(path: Path, record_type: type[Record]) -> Iterator[Record]:
    """Each line that is not blank, as a `record_type`. A fault names the file and the line."""
    decode = msgspec.json.Decoder(record_type, strict=False).decode
    for number, line in chain.from_iterable(read_lines(path, _LONGEST_RECORD)):
        try:
            if len(line) > _LONGEST_RECORD:
                raise ValueError(f"it is over {_LONGEST_RECORD:,} bytes long")
            yield decode(line)
        except (ValueError, RecursionError) as error:
            raise CpsrError(f"{path}, line {number}: {error}") from None


def read_lines(path: Path | None, longest: int) -> Iterator[list[Line]]:
    """The numbered lines that are not blank, from a file or standard input, as they arrive.

    A line over `longest` bytes comes cut short, though still over that length.
    """
    number = 0
    try:
        with xopen(path, "rb", threads=0) if path else nullcontext(sys.stdin.buffer) as stream:
            for lines in _whole_lines(stream, longest):
                contents = (line.removeprefix(BOM_UTF8).strip() for line in lines)
                yield [line for line in enumerate(contents, number + 1) if line[1]]
                number += len(lines)
    except Exception as error:  # each decompressor has its own error classes
        place = f", after line {number}" if number else ""
        raise CpsrError(f"cannot read {path or 'standard input'}{place}: {error}") from None


def _whole_lines(stream: Any, longest: int) -> Iterator[list[bytes]]:
    started, after_return = bytearray(), False
    while chunk := stream.read1(_READ_BYTES):
        # A read can end in the middle of a CRLF.
        ended = (chunk.removeprefix(b"\n") if after_return else chunk).splitlines()
        after_return = chunk.endswith(b"\r")
        rest = b"" if chunk.endswith((b"\r", b"\n")) else ended.pop()
        if ended:
            yield [bytes(started) + ended[0], *ended[1:]]
            started.clear()
        if len(started) <= longest + _READ_BYTES:
            started += rest
    yield [bytes(started)]
