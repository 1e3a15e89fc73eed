"""The demo's corpus, written as `Title: text with [[Target|anchor]] links`, a page a line."""

import re
from collections.abc import Iterator
from pathlib import Path

from cpsr.builder.source import Link, Page

DOCUMENTS = Path(__file__).with_name("documents.jsonl")
# The demo neither spots nor runs other methods, so it need not compile this stage of the build.
UNUSED_STAGES = ("link-probabilities",)
_CORPUS = Path(__file__).with_name("corpus.txt")


def sample_pages() -> Iterator[Page]:
    """The pages of the demo's KB."""
    for line in _CORPUS.read_text(encoding="utf-8").splitlines():
        title, _, marked = line.partition(": ")
        page = Page(title)
        for number, piece in enumerate(re.split(r"\[\[|\]\]", marked)):
            shown = piece.rpartition("|")[2]
            if number % 2:
                start = len(page.text)
                page.links.append(Link(start, start + len(shown), piece.partition("|")[0]))
            page.text += shown
        yield page
