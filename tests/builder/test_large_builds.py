"""What only large builds need: parsers, limits and resuming. The data is generated."""

import resource
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from cpsr import CpsrError, Linker
from cpsr.builder import hubs, memory
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources import pages as pages_format
from cpsr.builder.sources.finding import find_sources
from cpsr.formats.messages import as_document
from cpsr.graph.relatedness import find_edges
from cpsr.kb.reader import KnowledgeBase
from tests.bench.generator import news, write_kdwd
from tests.helpers import oracle
from tests.helpers.kafka import wait_until
from tests.helpers.making import cpsr, page, write_lines

ENTITIES = 24_000

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kdwd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kdwd")
    write_kdwd(ENTITIES, folder)
    return folder


@pytest.fixture(scope="module")
def kb(kdwd, tmp_path_factory):
    out = tmp_path_factory.mktemp("generated") / "kb"
    build_kb(find_sources([kdwd]), out)
    return KnowledgeBase(out)


def test_relatedness_is_exact_for_hubs(kb):
    count, rng = len(kb.arrays.hub_overlaps), np.random.default_rng(0)
    assert count > 20
    for others in (0, 5, 200):
        entities = np.int32([0, 1, 1, *rng.integers(0, count, 9), *rng.integers(0, 2000, others)])
        sets = [oracle.in_links(kb, entity) for entity in rng.permuted(entities, out=entities)]
        edges, _ = find_edges(entities, np.arange(len(entities)), kb.arrays)
        shared = {(i, j): len(sets[i] & sets[j]) for i in range(len(sets)) for j in range(i)}
        found = {(one, other): count for one, other, count, _ in edges.tolist()}
        assert found == {pair: count for pair, count in shared.items() if count}


def test_generated_news_is_about_the_generated_wiki(kb):
    documents = list(news(ENTITIES, 100))
    results = Linker.open(kb).link_many(map(as_document, documents))
    answers = [each.entity and each.entity.qid for result in results for each in result.annotations]
    gold = [mention["gold"] for document in documents for mention in document["mentions"]]
    assert np.mean(np.array(answers) == np.array(gold)) > 0.85


def test_the_least_memory_and_other_chunks_give_the_same_kb(kb, kdwd, tmp_path, monkeypatch):
    monkeypatch.setattr(pages_format, "CHUNK_BYTES", 1 << 20)
    monkeypatch.setattr(memory.Memory, "spare", 5_000_000)  # so that topics take several passes
    manifest = build_kb(find_sources([kdwd]), tmp_path / "kb", memory=memory.LEAST_MEMORY)
    assert manifest.content_id == kb.manifest.content_id


def test_a_killed_build_leaves_no_parser_and_resumes_to_the_same_kb(kb, kdwd, tmp_path):
    arguments = ["kb", "build", kdwd, "--out", tmp_path / "kb"]
    scratch, first_written = tmp_path / ".kb.building" / "scratch", set()
    for sign in ("counts-0.json", "entities.json"):
        command = [sys.executable, "-m", "cpsr", *arguments]
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
            wait_until((scratch / sign).exists, sign)
            parsers = process.children()
            process.kill()
        wait_until(lambda parsers=parsers: not any(map(_is_running, parsers)), "the parsers' end")
        first_written.add((scratch / "links-0.parquet").stat().st_mtime_ns)
        assert not (tmp_path / "kb").exists()
    resumed = cpsr(*arguments)
    assert len(first_written) == 1
    assert b"names: kept from the last run" in resumed.stderr
    assert kb.manifest.content_id.encode() in resumed.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["kb"]


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_no_stage_is_kept_once_a_source_has_changed(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    source = write_lines(tmp_path / "pages.jsonl", [page("Old", "One")])
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(hubs, "write_hubs", interrupt)
        build_kb(find_sources([source]), tmp_path / "kb")
    assert (tmp_path / ".kb.building").exists()
    build_kb(find_sources([write_lines(source, [page("New", "Two")])]), tmp_path / "kb")
    assert [each.title for each in KnowledgeBase(tmp_path / "kb").most_linked(9)] == ["Two", "New"]


@pytest.mark.parametrize(("room", "stage"), [(2_000, "reading"), (1_000_000, "names")])
def test_a_full_disk_is_named_and_the_build_resumes(tmp_path, room, stage):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    source = write_lines(tmp_path / "pages.jsonl", [page("One", "Two")])
    arguments = ["kb", "build", source, "--out", tmp_path / "kb"]
    stopped = cpsr(*arguments, preexec_fn=limit_files)
    message = stopped.stderr.decode().splitlines()[-1]
    assert f"at the stage `{stage}`, in {tmp_path}" in message
    assert "File too large" in message
    assert not (tmp_path / "kb").exists()
    assert cpsr(*arguments).returncode == 0


def test_too_little_memory_is_refused_with_the_amount_needed(tmp_path, monkeypatch):
    source = write_lines(tmp_path / "pages.jsonl", [page("One", "Two")])
    for size, words in (("1.5GB", b"needs --memory 2GB"), ("8", b"with its unit")):
        assert words in cpsr("kb", "build", source, "--out", "kb", "--memory", size).stderr
    monkeypatch.setattr(memory, "_AN_ENTITY", 2 * 10**9)
    with pytest.raises(CpsrError, match=r"needs --memory 5.3GB or more; run .* to resume"):
        build_kb(find_sources([source]), tmp_path / "kb")


def test_a_folder_may_have_any_name(tmp_path):
    folder = tmp_path / "a=1 [x]* 'é"
    folder.mkdir()
    source = write_lines(tmp_path / "pages.jsonl", [page("One", "Two")])
    assert build_kb(find_sources([source]), folder / "kb").counts.links
