"""Every method through every interface: `uv run python -m tests.bench.interfaces [options]`.

Each interface is warmed on other documents. Its CPU time is then set beside the library's.
"""

import argparse
import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import spacy
from spacy.util import filter_spans

from cpsr.cli.evaluate import open_each
from cpsr.cli.options import Linking
from cpsr.cli.tables import print_table
from cpsr.formats.messages import JSON, MSGPACK
from recipes.materials import wide_kb
from tests.bench import large
from tests.bench.measuring import cpu_seconds, messages, process_cpu_seconds
from tests.bench.through_kafka import backlog_cpu
from tests.helpers.kafka import Broker, Pipeline
from tests.helpers.making import book, encode
from tests.helpers.serving import Server

ARTICLES, POSTS, CONNECTIONS = 230, 3_000, 64


def workloads(lines):
    """Posts, articles and a book, made of these documents with text."""
    articles = [
        {
            "text": d["text"],
            "mentions": [{x: m[x] for x in ("start", "end")} for m in d["mentions"]],
        }
        for d in map(json.loads, lines)
    ]
    posts = [post(each["text"], mention) for each in articles for mention in each["mentions"]]
    return {"posts": posts[:POSTS], "articles": articles, "book": [book(articles, 10_000)]}


def post(text, mention):
    cut = max(mention["start"] - 60, 0)
    span = {name: offset - cut for name, offset in mention.items()}
    return {"text": text[cut : mention["end"] + 60], "mentions": [span]}


def options_of(linker):
    overlays = (each for file in linker.options.overlay for each in ("--overlay", str(file)))
    return ["--method", linker.method_name, *overlays]


@contextmanager
def library(linker):
    yield lambda documents: cpu_seconds(linker.link_messages, list(map(encode, documents)))[0]


@contextmanager
def command(linker):
    options = ["--kb", linker.kb.path, *options_of(linker)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pipesize": 1 << 20}

    def send(content):
        process.stdin.write(content)
        process.stdin.flush()

    def measure(documents):
        before = process_cpu_seconds(process.pid)
        sender.submit(send, b"".join(encode(each) + b"\n" for each in documents))
        for _ in documents:
            assert b'"annotations"' in process.stdout.readline()
        return process_cpu_seconds(process.pid) - before

    arguments = [sys.executable, "-m", "cpsr", "link", *options]
    with subprocess.Popen(arguments, **pipes) as process, ThreadPoolExecutor() as sender:
        yield measure


@contextmanager
def kafka(linker, broker, folder):
    def measure(encoding):
        return lambda sent: backlog_cpu(pipeline, worker, list(map(encoding.dump, sent)), encoding)

    pipeline = Pipeline(broker, linker.kb.path, folder)
    try:
        worker = pipeline.start_worker(*options_of(linker), CPSR_SESSION_TIMEOUT="")
        worker.wait_until_ready()
        yield measure(JSON), measure(MSGPACK)
    finally:
        pipeline.close()


@contextmanager
def http(linker):
    async def client(session, queue):
        for message in queue:
            async with session.post(f"{server.url}/link", data=message) as response:
                assert response.status == 200, await response.text()
                await response.read()

    async def post_all(queue):
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(client(session, queue) for _ in range(CONNECTIONS)))

    def measure(documents):
        before = process_cpu_seconds(server.process.pid)
        asyncio.run(post_all(map(encode, documents)))
        return process_cpu_seconds(server.process.pid) - before

    with Server(linker.kb.path, *options_of(linker)) as server:
        yield measure


@contextmanager
def spacy_component(linker):
    def as_doc(document):
        doc = nlp.make_doc(document["text"])
        spans = (
            doc.char_span(m["start"], m["end"], "NAME", alignment_mode="expand")
            for m in document["mentions"]
        )
        doc.ents = filter_spans(filter(None, spans))
        return doc

    nlp = spacy.blank("en")
    nlp.max_length = 10**8
    config = {"method": linker.method_name, "overlay": list(map(str, linker.options.overlay))}
    pipe = nlp.add_pipe("cpsr", config={"kb": str(linker.kb.path), **config})
    yield lambda documents: cpu_seconds(list, pipe.pipe(list(map(as_doc, documents))))[0]


def rows_for(linker, warm_up, rounds, broker, folder):
    with ExitStack() as running:
        measures = [
            running.enter_context(library(linker)),
            running.enter_context(command(linker)),
            *running.enter_context(kafka(linker, broker, folder)),
            running.enter_context(http(linker)),
            running.enter_context(spacy_component(linker)),
        ]
        for measure in measures:
            measure(warm_up["articles"])
        for size in warm_up:
            times = [
                [each(loads[size]) / len(loads[size]) for each in measures] for loads in rounds
            ]
            ratios = (median(row[i] / row[0] for row in times) for i in range(1, len(measures)))
            in_library = f"{1e6 * median(row[0] for row in times):,.0f}"
            yield [linker.method_name, size, in_library, *(f"{ratio:.2f}" for ratio in ratios)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["all"], metavar="METHOD")
    parser.add_argument("--large", action="store_true", help="with the generated KB and news")
    parser.add_argument("--overlay", action="append", default=[], metavar="FILE")
    parser.add_argument("--rounds", type=int, choices=(1, 2, 3), default=1)
    given = parser.parse_args()
    kb = large.large_kb() if given.large else wide_kb().path
    if given.large:
        lines, other = large.news_messages(3 * ARTICLES, 200_000), large.news_messages(ARTICLES)
    else:
        lines, other = messages("wiki", ["dev", "train"]), messages("news", ["train"])[:ARTICLES]
    rounds = [workloads(lines[n * ARTICLES :][:ARTICLES]) for n in range(given.rounds)]
    linking = Linking(kb, overlay=given.overlay)
    with TemporaryDirectory() as scratch:
        broker = Broker(Path(scratch))
        try:
            rows = [
                row
                for linker in open_each(given.methods, linking).values()
                for row in rows_for(linker, workloads(other), rounds, broker, Path(scratch))
            ]
        finally:
            broker.stop()
    interfaces = ["link", "Kafka, JSON", "Kafka, MessagePack", "HTTP", "spaCy"]
    print_table(["method", "documents", "library, µs each", *interfaces], rows, text_columns=2)
