"""`cpsr kb build`, `info` and `lookup`."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option, Typer

from cpsr.batch import Batch, admit
from cpsr.build.titles import ENGLISH_WIKIPEDIA
from cpsr.candidates.dictionary import plain_candidates
from cpsr.candidates.groups import group_by_name
from cpsr.cli import options
from cpsr.cli.tables import print_table
from cpsr.documents import Document, Mention
from cpsr.errors import CpsrError
from cpsr.kb.manifest import Manifest
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import MAX_CANDIDATES
from cpsr.tally import Tally

app = Typer(help="Build a knowledge base, or look into one.", no_args_is_help=True)


@app.command()
def build(
    sources: Annotated[list[Path], Argument(help="Files of pages, or folders of them.")],
    out: Annotated[Path, Option(help="The KB folder to make or replace.")],
    url_prefix: Annotated[
        str, Option(help="A title is added to this, where its page has no url.")
    ] = ENGLISH_WIKIPEDIA,
) -> None:
    """Build a KB. It appears in one step, so a build that fails changes nothing."""
    # Imported here, so that the other commands do not wait for DuckDB and Arrow.
    from cpsr.build.pages import read_pages, source_files
    from cpsr.build.pipeline import build_kb

    pages = read_pages(source_files(sources))
    _print_summary(build_kb(pages, out, url_prefix=url_prefix, progress=True))


@app.command()
def info(
    kb: options.KB,
    as_json: Annotated[bool, Option("--json", help="Print the whole manifest.")] = False,
) -> None:
    """Check a KB's files, and print its content id and what it holds."""
    manifest = KnowledgeBase(kb).manifest
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(manifest) + b"\n")
    else:
        _print_summary(manifest)


@app.command()
def lookup(name: Annotated[str, Argument(help="A name, as in a text.")], kb: options.KB) -> None:
    """List the entities that a name can mean, most linked first."""
    opened = KnowledgeBase(kb)
    batch = Batch([admit(Document([Mention(text=name)]), opened)], opened, Tally())
    candidates = plain_candidates(batch, group_by_name(batch), opened, MAX_CANDIDATES).values
    if not len(candidates):
        raise CpsrError(f"the KB has no entity by the name {name!r}")
    in_links = opened.arrays.profiles["in_links"][candidates["entity"]]
    rows = zip(opened.entities(candidates["entity"]), candidates["links"], in_links, strict=True)
    print_table(
        ["title", "qid", "links with this name", "linking pages"],
        [(entity.title, entity.qid or "", links, pages) for entity, links, pages in rows],
        text_columns=2,
    )


def _print_summary(manifest: Manifest) -> None:
    print(f"content id     {manifest.content_id}")
    print(f"format         {manifest.format}")
    for name, count in msgspec.structs.asdict(manifest.counts).items():
        print(f"{name.replace('_', ' '):14} {count:,}")
    print(f"size           {sum(file.size for file in manifest.files.values()) / 1e6:,.1f} MB")
