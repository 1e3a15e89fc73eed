"""The build, stage by stage. Each stage leaves its work on disk, so that a rerun can skip it."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import duckdb
import xxhash
from tqdm import tqdm

from cpsr.builder.corpus import Corpus, delete_database
from cpsr.builder.dictionary import write_names
from cpsr.builder.entities import write_entities
from cpsr.builder.entity_topics import write_entity_topics
from cpsr.builder.entity_types import derive_types
from cpsr.builder.extras import EXTRAS
from cpsr.builder.hubs import write_hubs
from cpsr.builder.in_links import write_in_links
from cpsr.builder.memory import DEFAULT_MEMORY, LEAST_MEMORY, Memory
from cpsr.builder.profiles import make_profiles
from cpsr.builder.publish import publish
from cpsr.builder.reading import stage_sources
from cpsr.builder.source import Source
from cpsr.builder.training_pages import write_training_pages
from cpsr.builder.word_topics import learn_word_topics
from cpsr.builder.workspace import Workspace, is_replaceable, workspace_for
from cpsr.builder.writer import Writer
from cpsr.errors import CpsrError
from cpsr.kb.manifest import Manifest
from cpsr.kb.titles import ENGLISH_WIKIPEDIA
from cpsr.kernels.compiler import source_digest
from cpsr.text.names import folding_table

Stage = Callable[[], None]


class Build(NamedTuple):
    sources: Sequence[Source]
    wikis: Sequence[str]  # the prefixes of their URLs, the main wiki's first
    workspace: Workspace
    memory: Memory
    progress: bool

    def corpus(self, *, sorts: bool) -> closing[Corpus]:
        """A connection for each stage, so that none inherits another's memory."""
        return closing(Corpus(self.workspace.scratch, self.memory.duckdb_settings(sorts=sorts)))


def build_kb(
    sources: Sequence[Source],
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
    inputs = _digest(sources, [*wikis, *sorted(without)])
    with workspace_for(out, inputs) as workspace:
        build = Build(sources, wikis, workspace, Memory(memory), progress)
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
    if not is_replaceable(out):
        raise CpsrError(f"{out} exists and is not a KB; choose a new or an empty folder")
    if memory < LEAST_MEMORY:
        raise CpsrError(f"a build needs --memory {LEAST_MEMORY / 1e9:g}GB or more")
    if unknown := set(without) - set(EXTRAS):
        raise CpsrError(f"cannot leave out {min(unknown)!r}; choose from {', '.join(EXTRAS)}")


def _stages(build: Build, writer: Writer, without: Collection[str]) -> dict[str, Stage]:
    def stage(write: Callable[[Corpus, Writer], None], *, sorts: bool) -> Stage:
        def run() -> None:
            with build.corpus(sorts=sorts) as corpus:
                build.memory.require(corpus.count("entities"))
                write(corpus, writer)

        return run

    return {
        "reading": partial(_read, build),
        "links": partial(_resolve, build),
        "names": stage(write_names, sorts=True),
        "entities": stage(partial(write_entities, build.wikis), sorts=True),
        "in-links": stage(write_in_links, sorts=True),
        "hubs": stage(write_hubs, sorts=True),
        "training pages": stage(write_training_pages, sorts=True),
        "profiles": stage(_write_profiles, sorts=False),
        "topics": stage(partial(write_entity_topics, build.memory.spare // 2), sorts=False),
        **{name: stage(each, sorts=True) for name, each in EXTRAS.items() if name not in without},
    }


def _read(build: Build) -> None:
    parcels = stage_sources(
        build.sources, build.wikis, build.workspace.scratch, build.memory.parsers
    )
    pages = 0
    with tqdm(unit=" pages", unit_scale=True, disable=not build.progress) as bar:
        for staged in parcels:
            bar.update(staged.pages)
            pages += staged.pages
    if not pages:
        raise CpsrError("the sources hold no pages")


def _resolve(build: Build) -> None:
    delete_database(build.workspace.scratch)
    with build.corpus(sorts=True) as corpus:
        corpus.resolve()


def _write_profiles(corpus: Corpus, writer: Writer) -> None:
    words = learn_word_topics(corpus)
    writer.array("vocabulary", words.vocabulary)
    writer.array("word_weights", words.weights)
    writer.array("word_topics", words.vectors)
    profiles = make_profiles(corpus, folding_table(), words, writer)
    profiles["types"] = derive_types(corpus, profiles)
    writer.array("profiles", profiles)


def _digest(sources: Sequence[Source], settings: Sequence[str]) -> str | None:
    """Of all that the stages depend on; None if some pages come from no file."""
    if not all(source.files for source in sources):
        return None
    files = [
        (file.resolve(), file.stat().st_size, file.stat().st_mtime_ns)
        for source in sources
        for file in source.files
    ]
    code = version("cpsr-linker"), source_digest(__name__)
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
