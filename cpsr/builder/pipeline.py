"""The build, stage by stage. Each stage leaves its work on disk, so that a rerun can skip it."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import duckdb
import xxhash
from tqdm import tqdm

from cpsr.builder.corpus import Corpus, delete_database
from cpsr.builder.memory import DEFAULT_MEMORY, LEAST_MEMORY, Memory
from cpsr.builder.publish import publish
from cpsr.builder.reading import stage_sources
from cpsr.builder.source import PageSource
from cpsr.builder.workspace import Workspace, is_replaceable, workspace_for
from cpsr.builder.writer import Writer
from cpsr.errors import CpsrError
from cpsr.kb.manifest import Manifest
from cpsr.kb.tables import BuildStage, build_stages, optional_stages
from cpsr.kb.titles import ENGLISH_WIKIPEDIA
from cpsr.kernels.compiler import source_digest
from cpsr.updates.messages import Update, encode_stored


class Build(NamedTuple):
    """The inputs and settings of one build."""

    sources: Sequence[PageSource]
    wikis: Sequence[str]  # the prefixes of their URLs, the main wiki's first
    updates: Mapping[bytes, Update]
    workspace: Workspace
    memory: Memory
    progress: bool

    def corpus(self, *, sorts: bool) -> closing[Corpus]:
        """Open the corpus anew, so that a stage does not inherit the memory of the one before."""
        return closing(
            Corpus(self.workspace.scratch, self.wikis, self.updates, self.memory, sorts=sorts)
        )


def build_kb(
    sources: Sequence[PageSource],
    out: Path,
    *,
    url_prefix: str | None = None,
    memory: int = DEFAULT_MEMORY,
    without: Collection[str] = (),
    progress: bool = False,
) -> Manifest:
    """Build a KB at `out`, or replace the one there. `memory` is in bytes.

    Loose pages belong to the wiki at `url_prefix`: by default the first one among the sources.
    """
    check_options(out, memory, without)
    named = [url_prefix, *(source.wiki for source in sources), ENGLISH_WIKIPEDIA]
    wikis = list(dict.fromkeys(wiki for wiki in named if wiki is not None))
    updates = {key: update for source in sources for key, update in source.updates.items()}
    own = xxhash.xxh3_128_hexdigest(encode_stored(updates))
    inputs = _digest(sources, [*wikis, *sorted(without), own])
    with workspace_for(out, inputs) as workspace:
        build = Build(sources, wikis, updates, workspace, Memory(memory), progress)
        writer = Writer(workspace.data, workspace.scratch)
        stages = _stages(build, writer, without)
        for number, (name, run) in enumerate(stages.items(), 1):
            is_finished = workspace.has_finished(name)
            if progress:
                note = ": kept from the last run" if is_finished else ""
                print(f"[{number}/{len(stages)}] {name}{note}", file=sys.stderr, flush=True)
            if not is_finished:
                with _failures_of(name, workspace):
                    run()
                    workspace.finish(name)
        with _failures_of("checksums", workspace):
            with build.corpus(sorts=False) as corpus:
                manifest = writer.finish(corpus.counts(names=writer.rows("names")))
            publish(workspace, manifest, out)
        return manifest


def check_options(out: Path, memory: int, without: Collection[str]) -> None:
    """Raise CpsrError for options that `build_kb` would refuse, before any long work."""
    if not is_replaceable(out):
        raise CpsrError(f"{out} exists and is not a KB; choose a new or an empty folder")
    if memory < LEAST_MEMORY:
        raise CpsrError(f"a build needs --memory {LEAST_MEMORY / 1e9:g}GB or more")
    if unknown := set(without) - set(optional := optional_stages()):
        raise CpsrError(f"cannot leave out {min(unknown)!r}; choose from {', '.join(optional)}")


def _stages(
    build: Build, writer: Writer, without: Collection[str]
) -> dict[str, Callable[[], None]]:
    """Two stages turn the sources into a corpus, and those of the registry write the tables."""
    return {
        "reading": partial(_read, build),
        "links": partial(_resolve, build),
        **{
            stage.name: partial(_write_tables, stage, build, writer)
            for stage in build_stages()
            if stage.name not in without
        },
    }


def _write_tables(stage: BuildStage, build: Build, writer: Writer) -> None:
    with build.corpus(sorts=stage.sorts) as corpus:
        build.memory.require(corpus.count("entities"))
        resolve_name(stage.function)(corpus, writer)


def _read(build: Build) -> None:
    chunks = stage_sources(
        build.sources, build.wikis, build.workspace.scratch, build.memory.parsers
    )
    pages = 0
    # With `disable=None`, the bar is drawn only on a terminal, and never into a log.
    with tqdm(unit=" pages", unit_scale=True, disable=None if build.progress else True) as bar:
        for staged in chunks:
            bar.update(staged.pages)
            pages += staged.pages
    if not pages and not build.updates:
        raise CpsrError("the sources hold no pages")


def _resolve(build: Build) -> None:
    delete_database(build.workspace.scratch)
    with build.corpus(sorts=True) as corpus:
        corpus.resolve()


def _digest(sources: Sequence[PageSource], settings: Sequence[str]) -> str | None:
    """A digest of all that the stages depend on; None if some pages come from no file."""
    if not all(source.files for source in sources):
        return None
    files = [
        (file.resolve(), file.stat().st_size, file.stat().st_mtime_ns)
        for source in sources
        for file in source.files
    ]
    modules = [__name__, *(resolve_name(stage.function).__module__ for stage in build_stages())]
    code = version("cpsr-linker"), list(map(source_digest, modules))
    return xxhash.xxh3_128_hexdigest(ascii([files, settings, code]).encode())


@contextmanager
def _failures_of(stage: str, workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except CpsrError:  # the sources must change, and then no finished stage holds
        workspace.forget()
        raise
    except (OSError, MemoryError, BrokenExecutor, duckdb.OperationalError) as error:
        resume = "; run the command again to resume" if workspace.can_resume else ""
        problem = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        place = f"at the stage `{stage}`, in {workspace.folder}"
        raise CpsrError(f"the build stopped {place}: {problem}{resume}") from None
