"""The pages format: one Wikipedia-like page, or one redirect, on each JSON line."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from cpsr.errors import CpsrError
from cpsr.formats.lines import read_records

Title = Annotated[str, Meta(pattern=r"\S", max_length=1000)]


class Link(Struct, gc=False):
    start: int
    end: int
    target: str


class Page(Struct, gc=False):
    title: Title
    text: str = ""
    links: list[Link] = []
    redirect: Title | None = None
    disambiguation: bool = False
    qid: str | None = None
    url: str | None = None
    aliases: list[str] = []
    types: list[str] = []
    views: Annotated[int, Meta(ge=0, le=2**53)] | None = None

    def __post_init__(self) -> None:
        length = len(self.text)
        for link in self.links:
            if not 0 <= link.start < link.end <= length:
                raise ValueError(f"the link at {link.start}:{link.end} is not a span of the text")


def source_files(sources: Sequence[Path]) -> list[Path]:
    """The files named, and the JSON Lines files under the folders named; each once."""
    files: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise CpsrError(f"{source} does not exist")
        found = [source] if not source.is_dir() else sorted(filter(_is_pages, source.rglob("*")))
        if not found:
            raise CpsrError(f"{source} holds no .jsonl or .ndjson file")
        files.update({file.resolve(): file for file in found})
    return list(files.values())


def _is_pages(path: Path) -> bool:
    is_lines = not {".jsonl", ".ndjson"}.isdisjoint(map(str.lower, path.suffixes[-2:]))
    return is_lines and path.is_file() and not path.name.startswith(".")


def read_pages(files: Sequence[Path]) -> Iterator[Page]:
    for file in files:
        yield from read_records(file, Page)
