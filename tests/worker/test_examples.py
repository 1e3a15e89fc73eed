"""The examples, on Apache Kafka."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers.kafka import wait_until
from tests.helpers.making import encode, names

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def running(example, *arguments, folder, **variables):
    command = [sys.executable, EXAMPLES / example, *arguments]
    with (folder / "printed").open("ab") as printed:
        process = subprocess.Popen(command, stdout=printed, cwd=folder, env=os.environ | variables)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_real_ner_feeds_the_worker(pipeline):
    python = os.environ.get("CPSR_NER_PYTHON") or (find_spec("transformers") and sys.executable)
    if not python:
        pytest.skip("install the extra `ner`, or set CPSR_NER_PYTHON to a Python that has it")
    pipeline.start_worker().wait_until_ready()
    command = [python, EXAMPLES / "ner_producer.py", pipeline.broker.address, pipeline.input]
    texts = "🎸 Jimmy Page played with Led Zeppelin in London.\n\nnothing here\n"
    subprocess.run(command, input=texts.encode(), check=True, timeout=900)
    pipeline.wait_until_committed()
    results = [json.loads(message.value()) for message in pipeline.read(pipeline.output)]
    found = {
        result["id"]: [(a["label"], a["entity"]["title"]) for a in result["annotations"]]
        for result in results
    }
    assert found == {1: [("PER", "Jimmy Page"), ("ORG", "Led Zeppelin"), ("LOC", "London")], 3: []}


def test_the_consumer_drops_duplicates_across_a_restart(pipeline, linker, tmp_path):
    pipeline.create(pipeline.output)
    database, printed = tmp_path / "results.db", tmp_path / "printed"
    for offsets, last in (([0, 0, 1, 2], "2"), ([1, 2, 3], "3")):
        for offset in offsets:
            (result,) = linker.link_messages([encode(names("London", id=offset))])
            headers = {"cpsr-source": "docs.in/0/0", "cpsr-source-id": f"topic-{offset}/0/0/0"}
            value = None if offset == 1 else result
            pipeline.producer.produce(pipeline.output, value, "key", headers=headers)
        pipeline.flush()
        arguments = pipeline.broker.address, database, pipeline.output
        with running("consumer.py", *arguments, folder=tmp_path) as consumer:
            wait_until(lambda last=last: last in printed.read_text(), "the last result")
            consumer.terminate()
            assert consumer.wait(60) == 0
    assert printed.read_text().splitlines() == [f"{n}\tLondon\tLondon" for n in (0, 2, 3)]
    with closing(sqlite3.connect(database)) as store:
        assert store.execute("SELECT count(*), count(result) FROM results").fetchone() == (4, 3)


def test_the_faust_agent_loses_nothing_when_the_broker_refuses_a_message(pipeline, tmp_path):
    prefix = pipeline.input.removesuffix(".in")
    pipeline.group, output = f"{prefix}-titles", f"{prefix}.titles"
    pipeline.create(pipeline.input, 1)
    pipeline.create(pipeline.dlq, 1)
    pipeline.create(output, 1, max_message_bytes=500)
    for value in (encode(names("London", "Zyx")), b"{", None, encode(names(*["London"] * 100))):
        pipeline.send(value, b"key")
    pipeline.flush()
    variables = {"KB": str(pipeline.kb), "BROKER": pipeline.broker.address, "TOPIC_PREFIX": prefix}
    with running("faust_agent.py", "worker", folder=tmp_path, **variables) as agent:
        assert agent.wait(240) == 1
    assert pipeline.committed().get(0, 0) <= 3
    assert [(m.key(), m.value()) for m in pipeline.read(output)] == [
        (b"key", b'["London"]'),
        (b"key", None),
    ]
    assert [message.value() for message in pipeline.read(pipeline.dlq)] == [b"{"]
