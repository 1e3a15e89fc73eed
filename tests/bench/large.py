"""A KB the size of English Wikipedia: `uv run python -m tests.bench.large [PART...]`.

The generated files and their KBs stay in `.cache/generated-*`, and take 15 GB. A build needs
another 21 GB while it runs.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from cpsr import Linker
from recipes.materials import CACHE, SETS, sample_kb
from tests.bench.generator import news, write_kdwd
from tests.bench.measuring import CORES, cpu_seconds, measure_build, messages
from tests.helpers import kafka
from tests.helpers.making import encode

ENTITIES = int(os.environ.get("ENTITIES", 5_300_000))
MEMORY = os.environ.get("MEMORY", "4GB")
ROUNDS, DOCUMENTS_A_ROUND = 5, 1_000


def generated(entities):
    folder = CACHE / f"generated-{entities}"
    if not (folder / "kdwd").exists():
        if shutil.disk_usage(CACHE).free < 7_000 * entities:
            sys.exit(f"this needs {7e-6 * entities:.0f} GB of free disk")
        write_kdwd(entities, folder / "draft")
        (folder / "draft").rename(folder / "kdwd")
    return folder


def large_kb():
    if not (path := generated(ENTITIES) / "kb").exists():
        _build(ENTITIES)
    return path


def news_messages(count, first=0):
    return list(map(encode, news(ENTITIES, count, first=first)))


def _build(entities):
    folder = generated(entities)
    return measure_build(folder / "kdwd", folder / "kb", "--memory", MEMORY)


def build():
    tenth, whole = _build(ENTITIES // 10), _build(ENTITIES)
    print(f"10x the data takes {whole / tenth:.1f}x the time")


def link():
    os.sched_setaffinity(0, CORES[:1])
    large, sample = Linker.open(large_kb()), Linker.open(sample_kb().path)
    large.link_messages(news_messages(200))
    sample.link_messages(messages("wiki", ["train"]))
    rounds = [news_messages(DOCUMENTS_A_ROUND, (n + 1) * DOCUMENTS_A_ROUND) for n in range(ROUNDS)]

    def mentions_a_second(linker, values):
        seconds, results = cpu_seconds(linker.link_messages, values)
        return sum(json.loads(result)["metrics"]["mentions"] for result in results) / seconds

    # The large KB's turn leaves nothing of the sample's last one in the CPU's caches.
    rates = [
        [mentions_a_second(large, values), *(mentions_a_second(sample, messages(s)) for s in SETS)]
        for values in rounds
    ]
    ours, *on_sample = map(median, zip(*rates, strict=True))
    print(f"cpsr: {ours:,.0f} mentions/s")
    for name, rate in zip(SETS, on_sample, strict=True):
        print(f"  {ours / rate:.2f}x the {rate:,.0f} of dev/{name} on the sample KB")
    for method in ("cpsr", "cpsr-thesis"):
        linker = Linker.open(large.kb, method=method)
        linker.warm_up()
        seconds, results = cpu_seconds(linker.link_messages, news_messages(1_000, 100_000))
        metrics = [json.loads(result)["metrics"] for result in results]
        candidates, exact = (
            sum(m[key] for m in metrics) / 1_000 for key in ("candidates", "exact")
        )
        rate = f"{1_000 / seconds:,.0f} documents/s"
        print(f"{method}: {rate}, {candidates:.0f} candidates each, {exact:.1%} exact")


def worker():
    os.sched_setaffinity(0, CORES)
    Linker.open(large_kb()).warm_up()
    with TemporaryDirectory() as scratch:
        broker = kafka.Broker(Path(scratch))
        pipeline = kafka.Pipeline(broker, large_kb(), Path(scratch))
        try:
            pipeline.start_worker().wait_until_ready().stop()  # makes the topics
            start = time.perf_counter()
            ready = pipeline.start_worker().wait_until_ready()
            print(f"a worker is ready in {time.perf_counter() - start:.1f} s")
            for value in news_messages(50_000):
                pipeline.send(value)
            pipeline.wait_until_committed()
            memory = psutil.Process(ready.process.pid).memory_info()
            private, shared = (memory.rss - memory.shared) / 1e9, memory.shared / 1e9
            print(
                f"after 50,000 documents: {private:.2f} GB private, {shared:.1f} GB of mapped files"
            )
        finally:
            pipeline.close()
            broker.stop()


PARTS = {part.__name__: part for part in (build, link, worker)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
