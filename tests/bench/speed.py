"""Every speed figure: `uv run python -m tests.bench.speed [PART...]`.

Both sides of a ratio run in this one run, on the same core. A linker is warmed on other
documents, and then sees each measured document once.
"""

import cProfile
import json
import os
import pstats
import sys
import time
import warnings
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cpsr import Linker
from cpsr.documents import MAX_MENTIONS
from cpsr.formats.messages import JSON
from recipes.materials import SETS, data_folder, sample_kb, wide_kb
from tests.bench import through_kafka
from tests.bench.measuring import (
    CORES,
    compare,
    cpu_seconds,
    measure_build,
    messages,
    warm_up_messages,
)
from tests.helpers import oracle
from tests.helpers.making import book, cpsr, encode, names

ROUNDS = 5


def warm_linker(method="cpsr"):
    linker = Linker.open(wide_kb().path, method=method)
    # The thesis's method is slow on these long pages, and needs only its kernels loaded.
    linker.link_messages(warm_up_messages()[: 100 if method == "cpsr-thesis" else None])
    return linker


def seconds_to_run(*arguments):
    start = time.perf_counter()
    assert cpsr(*arguments).returncode == 0
    return time.perf_counter() - start


def build(folder):
    os.sched_setaffinity(0, CORES)
    measure_build(data_folder() / "enwiki-sample", folder / "kb")


def thesis(_):
    linker, values = warm_linker("cpsr-thesis"), messages("aida")

    def literal(message):
        try:
            return oracle.link(JSON.decode(message), linker.kb)
        except oracle.TooManyCliques:
            return None

    ours, results = cpu_seconds(linker.link_messages, values)
    theirs, expected = cpu_seconds(list, map(literal, values))
    compare("cpsr-thesis on dev/aida", len(values), ours, theirs, "sets and networkx")
    results = list(map(json.loads, results))
    same = [
        [a["entity"] and (a["entity"]["title"], a["via"]) for a in result["annotations"]] == answers
        for result, answers in zip(results, expected, strict=True)
        if answers is not None
    ]
    exact = sum(result["metrics"]["exact"] for result in results)
    print(f"  same answers on {sum(same)} of the {len(same)} documents that both finish")
    print(f"  exact on {exact} of {len(results)} ({exact / len(results):.1%})")


def spacy(_):
    from tests.bench.interfaces import command
    from tests.bench.spacy_peer import SpacyPeer

    warnings.filterwarnings("ignore", module="spacy")
    with command(warm_linker()) as ours:
        ours(list(map(json.loads, warm_up_messages())))
        for name in SETS:
            values, warm_up = messages(name), messages(name, ["train"])[:20]
            peer = SpacyPeer(sample_kb(), list(map(json.loads, values + warm_up)))
            peer.link_messages(warm_up)
            # The peer's turn between rounds leaves nothing of the last one in the CPU's caches.
            rounds = [
                (ours(list(map(json.loads, values))), cpu_seconds(peer.link_messages, values)[0])
                for _ in range(3)
            ]
            times = map(median, zip(*rounds, strict=True))
            compare(f"`cpsr link` on dev/{name}", len(values), *times, "spaCy's EntityLinker")


def library(_):
    linker, wiki = warm_linker(), list(map(json.loads, messages("wiki", ["dev", "train"])))
    times = []
    for size in (5, 50, 500, 5_000, MAX_MENTIONS):
        values = [encode(book(wiki, size))]
        times.append(median(cpu_seconds(linker.link_messages, values)[0] for _ in range(3)))
        growth = f", {times[-1] / times[-2]:.1f}x the last" if len(times) > 1 else ""
        print(f"a book of {size:,} mentions: {times[-1] * 1000:,.2f} ms{growth}")
    for name in ("aida", "wiki"):
        calls = []
        for document in map(json.loads, messages(name)):
            start = time.perf_counter()
            linker.link(document)
            calls.append(time.perf_counter() - start)
        print(f"one link() call on dev/{name}: median {median(calls) * 1000:.2f} ms")


def profile(_):
    """Where a document's time goes. The profiler's own cost inflates the Python rows a little."""
    for name in ("aida", "wiki"):
        linker, values, profiler = warm_linker(), messages(name), cProfile.Profile()
        for _ in range(ROUNDS):
            linker.link_messages(warm_up_messages())  # which pushes the last round out of the cache
            cpu_seconds(profiler.runcall, linker.link_messages, values)
        rows = sorted(pstats.Stats(profiler).stats.items(), key=lambda row: -row[1][2])
        scale = 1e6 / ROUNDS / len(values)
        print(f"dev/{name}: {scale * sum(times[2] for _, times in rows):.0f} µs a document")
        for (file, _, function), times in rows[:22]:
            print(f"  {scale * times[2]:5.1f}  {Path(file).stem} {function}")


def start(folder):
    warm_linker()
    (folder / "one").write_bytes(encode(names("London")))
    runs = [seconds_to_run("link", "--kb", wide_kb().path, folder / "one") for _ in range(ROUNDS)]
    print(f"warm start of `cpsr link`, with one document: {median(runs):.1f} s")


def kafka(folder):
    through_kafka.run(wide_kb().path, folder)


PARTS = {part.__name__: part for part in (build, thesis, spacy, library, profile, start, kafka)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        os.sched_setaffinity(0, CORES[:1])
        with TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
