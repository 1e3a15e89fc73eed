"""The worker, on Apache Kafka."""

import json
import re
import shutil
import signal
import socket
import time

import msgspec
import pytest
from confluent_kafka import TopicPartition

from cpsr import CpsrError
from cpsr.documents import MAX_DOCUMENT_BYTES
from cpsr_workers.kafka import topics
from cpsr_workers.loop.health import STALL_SECONDS, Health
from tests.helpers.kafka import Pipeline, free_port, header, wait_until
from tests.helpers.making import book, cpsr, demo_gold, document, encode, names, noise

ROCK = document(
    "[Page|PER] played [Kashmir] at [Knebworth] in [1979|DATE].", id="a1", meta={"n": 7}
)


def by_source(messages):
    return {header(message, "cpsr-source"): message for message in messages}


@pytest.mark.usefixtures("mode")
def test_results_keep_the_key_headers_and_encoding(pipeline, linker):
    worker = pipeline.start_worker().wait_until_ready()
    long_ago = int(time.time() * 1000) - 86_400_000
    traced = [("traceparent", b"00-1"), ("empty", None), ("cpsr-source", b"stale")]
    as_json = pipeline.send(encode(ROCK), b"k", headers=traced, timestamp=long_ago)
    content_type = [("Content-Type", b"application/msgpack; v=1")]
    packed = pipeline.send(msgspec.msgpack.encode(ROCK), headers=content_type)
    tombstone = pipeline.send(None, b"gone")
    pipeline.wait_until_committed()

    results = by_source(pipeline.read(pipeline.output))
    result = results[as_json["source"]]
    assert [result.value()] == linker.link_messages([encode(ROCK)])
    assert result.key() == b"k"
    assert result.headers()[:-1] == [
        *traced[:2],
        ("cpsr-source", as_json["source"].encode()),
        ("cpsr-source-timestamp", b"%d" % long_ago),
    ]
    place = as_json["source"].removeprefix(pipeline.input)
    assert re.fullmatch(rf"[\w-]{{22}}{place}/[0-9a-f]{{16}}", header(result, "cpsr-source-id"))
    assert result.timestamp()[1] > long_ago + 86_000_000
    assert msgspec.msgpack.decode(results[packed["source"]].value()) == json.loads(result.value())
    forwarded = results[tombstone["source"]]
    assert (forwarded.key(), forwarded.value()) == (b"gone", None)
    assert len(results) == 3

    wait_until(lambda: worker.metric("cpsr_documents_total") == 2, "the metrics")
    assert worker.metric("cpsr_tombstones_total") == 1
    linked = [worker.metric("cpsr_linked_mentions_total", via=via) for via in ("clique", "sure")]
    assert linked[0] > 0 and sum(linked) == 6
    assert worker.metric("cpsr_nil_mentions_total", cause="not_a_name") == 2
    assert worker.metric("cpsr_iterations_total") >= 2
    assert worker.metric("cpsr_stage_seconds_total", stage="cliques") > 0
    assert 'cpsr_lag{partition="0"}' in wait_until(
        lambda: "cpsr_lag{" in (page := worker.get("/metrics")[1]) and page, "the lag"
    )
    assert worker.stop() == 0


def test_keys_keep_their_order_and_go_where_java_puts_them(pipeline):
    pipeline.create(pipeline.input, 7)
    pipeline.create(pipeline.output, 7)
    for number in range(600):
        pipeline.send(
            encode(names("Page", id=number)),
            "é".encode() * (number % 40 // 2) + b"k" * (number % 2),
        )
    pipeline.flush()
    pipeline.start_worker()
    pipeline.wait_until_committed()
    ids = {}
    for message in pipeline.read(pipeline.output):
        assert message.partition() == int(header(message, "cpsr-source").split("/")[1])
        ids.setdefault(message.key(), []).append(json.loads(message.value())["id"])
    assert sorted(ids.values()) == [list(range(first, 600, 40)) for first in range(40)]


@pytest.mark.slow
def test_default_topics_are_created_to_fit_the_limits(broker, demo_kb, linker, tmp_path):
    pipeline = Pipeline(broker, demo_kb, tmp_path, prefix="docs")
    unset = {f"CPSR_{each}_TOPIC": "" for each in ("INPUT", "OUTPUT", "DEAD_LETTER", "UPDATES")}
    try:
        worker = pipeline.start_worker(**unset, WEB_BIND="0.0.0.0").wait_until_ready()
        assert int(pipeline.configs("docs.in")["max.message.bytes"]) == topics.INPUT_BYTES
        assert int(pipeline.configs("docs.linked")["max.message.bytes"]) == topics.OUTPUT_BYTES
        assert pipeline.configs("docs.dlq")["retention.ms"] == "-1"
        assert pipeline.configs("kb.updates")["cleanup.policy"] == "compact"
        assert [len(pipeline.partitions(name)) for name in ("docs.in", "kb.updates")] == [4, 1]
        assert [worker.get(path)[0] for path in ("/", "/table/", "/router/")] == [404] * 3
        # Bound to 127.0.0.1 alone, so another loopback address is refused.
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", worker.port), timeout=5)
        assert [path for path in tmp_path.iterdir() if path.suffix != ".log"] == []
    finally:
        pipeline.close()


@pytest.mark.usefixtures("mode")
@pytest.mark.slow
def test_bad_messages_become_dead_letters_and_their_neighbours_are_linked(pipeline):
    worker = pipeline.start_worker().wait_until_ready()
    bad = [
        (b"secret words, not JSON", "malformed"),
        (b"", "malformed"),
        (b'{"mentions": [{"text": "\\ud800"}]}', "malformed"),
        (b'{"text": "no list"}', "invalid"),
        (encode({"text": "Page", "mentions": [{"start": 2, "end": 9}]}), "offsets"),
        (encode({"mentions": [{"text": "x", "pin": "No such page"}]}), "unknown_pin"),
        (b'{"mentions": [], "meta": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "too_large"),
        (encode({"mentions": [], "text": "x" * MAX_DOCUMENT_BYTES}), "too_large"),
    ]
    sent = []
    for value, _ in bad:
        pipeline.send(encode(ROCK), partition=0)
        sent.append(pipeline.send(value, b"key", partition=0, headers=[("trace", b"1")]))
    pipeline.wait_until_committed()
    assert len(pipeline.read(pipeline.output)) == len(bad)
    letters = by_source(pipeline.read(pipeline.dlq))
    for delivery, (value, cause) in zip(sent, bad, strict=True):
        letter = letters[delivery["source"]]
        assert (letter.key(), letter.value(), header(letter, "trace")) == (b"key", value, "1")
        assert header(letter, "cpsr-cause") == cause
        assert header(letter, "cpsr-error")
    wait_until(lambda: worker.metric("cpsr_dead_letters_total", cause="malformed") == 3, "metrics")
    assert "secret" not in worker.log


@pytest.mark.slow
def test_a_header_name_that_is_not_utf8_stops_nothing(pipeline):
    pipeline.create(pipeline.input, 2)
    aborting = pipeline.new_producer(**{"transactional.id": pipeline.group})
    aborting.init_transactions()
    for codec in (0, 1):
        aborting.begin_transaction()
        for partition in (0, 1):
            pipeline.send(encode(names("Page", id="plain")), partition=partition)
            aborting.produce(pipeline.input, encode(names(id="aborted")), partition=partition)
        pipeline.flush()
        aborting.flush()
        pipeline.send_with_bad_header(encode(names("Page", id="odd" * 20)), codec)
        aborting.produce(pipeline.input, encode(names(id="aborted")), partition=0)
        aborting.flush()
        aborting.abort_transaction()
    pipeline.start_worker()
    pipeline.wait_until_committed()
    found = [
        (json.loads(m.value())["id"], header(m, "tr\ufffdce"))
        for m in pipeline.read(pipeline.output)
    ]
    assert sorted(found) == [("odd" * 20, "1")] * 2 + [("plain", "")] * 4


@pytest.mark.slow
def test_a_crash_is_logged_as_json_without_the_document(pipeline):
    crashing = (
        "import warnings, cpsr.cli\n"
        "def crash(_, texts, *more): warnings.warn('from a library'); raise ValueError(texts)\n"
        "cpsr.Linker.link_messages = crash; cpsr.cli.main()"
    )
    worker = pipeline.start_worker(program=("-c", crashing)).wait_until_ready()
    pipeline.send(encode(names("secret words")))
    assert worker.process.wait(90) == 1
    assert any("from a library" in entry["message"] for entry in worker.entries)
    assert worker.entries[-1]["level"] == "CRITICAL"
    assert worker.entries[-1]["traceback"].endswith("in crash\nValueError")
    assert "secret" not in worker.log
    assert not any(pipeline.committed().values())


@pytest.mark.parametrize(
    "step", ["group_member.GroupMember.poll", "update_feed.UpdateFeed._apply_arrivals"]
)
@pytest.mark.slow
def test_a_task_that_ends_by_itself_ends_the_worker(pipeline, step):
    cancelling = (
        "import asyncio, cpsr.cli\n"
        "from cpsr_workers.loop import group_member, update_feed\n"
        "async def cancel(*_): raise asyncio.CancelledError\n"
        f"{step} = cancel; cpsr.cli.main()"
    )
    worker = pipeline.start_worker(program=("-c", cancelling))
    assert worker.process.wait(120) == 1
    assert worker.entries[-1]["message"] == "the Kafka client cancelled a request"


def test_replication_can_be_set(pipeline):
    with pytest.raises(CpsrError, match="replication factor of 2"):
        pipeline.run("kb", "update", "--replication=2", stdin='{"kind": "entity", "title": "A"}')


@pytest.mark.usefixtures("mode")
@pytest.mark.slow
def test_topics_with_kafkas_own_size_limit(pipeline, linker):
    pipeline.create(pipeline.input, max_message_bytes=20_000_000)
    pipeline.create(pipeline.output)
    pipeline.create(pipeline.dlq, max_message_bytes=2_000_000)
    long_book = encode(book(demo_gold(), 10_000))
    too_large = encode(names("Page", meta=noise(3_000_000)))
    sent = [
        pipeline.send(value, partition=0)
        for value in (
            long_book,
            too_large,
            encode(names("Page", meta=noise(9_000_000))),
            encode(ROCK),
        )
    ]
    pipeline.flush()
    pipeline.start_worker()
    pipeline.wait_until_committed()

    expected = linker.link_messages([long_book, encode(ROCK)])
    assert len(expected[0]) > 1_048_588
    assert [message.value() for message in pipeline.read(pipeline.output)] == expected
    letters = by_source(pipeline.read(pipeline.dlq))
    whole, omitted = (letters[delivery["source"]] for delivery in sent[1:3])
    assert (whole.value(), header(whole, "cpsr-cause")) == (too_large, "too_large")
    assert f"{pipeline.output} refused the result as too large" in header(whole, "cpsr-error")
    assert (omitted.value(), header(omitted, "cpsr-omitted")) == (b"", "true")


@pytest.mark.slow
def test_a_batch_that_outlasts_the_session_trips_nothing(pipeline, tmp_path):
    slow = (
        "import os, time, cpsr.cli\n"
        "link = cpsr.Linker.link_messages\n"
        "def wait(*arguments):\n"
        "    os.mkdir('linking')\n"
        "    while os.path.exists('linking'): time.sleep(0.1)\n"
        "    return link(*arguments)\n"
        "cpsr.Linker.link_messages = wait; cpsr.cli.main()"
    )
    worker = pipeline.start_worker(program=("-c", slow), CPSR_SESSION_TIMEOUT="6")
    worker.wait_until_ready()
    pipeline.send(encode(ROCK))
    wait_until((tmp_path / "linking").exists, "the batch")
    pipeline.run("kb", "update", stdin='{"kind": "entity", "title": "Acme"}')
    for _ in range(8):
        time.sleep(1)
        assert [worker.get(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    assert worker.metric("cpsr_update_position") == 0
    (tmp_path / "linking").rmdir()
    pipeline.wait_until_committed()
    wait_until(lambda: worker.metric("cpsr_update_position") == 1, "the update")
    assert [json.loads(m.value())["updates"] for m in pipeline.read(pipeline.output)] == [0]
    assert worker.log.count("reading partitions") == 1


@pytest.mark.usefixtures("mode")
@pytest.mark.slow
def test_aborted_transactions_are_not_linked_and_markers_leave_no_lag(pipeline):
    pipeline.create(pipeline.input, 1)
    producer = pipeline.new_producer(**{"transactional.id": pipeline.group})
    producer.init_transactions()
    for name in ("kept", "aborted", "also kept", "aborted"):
        producer.begin_transaction()
        producer.produce(pipeline.input, encode(names("Page", id=name)))
        producer.flush()
        producer.abort_transaction() if name == "aborted" else producer.commit_transaction()
    pipeline.start_worker()
    pipeline.wait_until_committed()
    ids = [json.loads(message.value())["id"] for message in pipeline.read(pipeline.output)]
    assert ids == ["kept", "also kept"]


@pytest.mark.slow
def test_offsets_that_expired_unread_are_counted(pipeline):
    pipeline.create(pipeline.input, 1)
    worker = pipeline.start_worker()
    pipeline.send(encode(ROCK))
    pipeline.wait_until_committed()
    assert worker.stop() == 0
    for _ in range(9):
        pipeline.send(encode(ROCK))
    pipeline.flush()
    for deletion in pipeline.broker.admin.delete_records(
        [TopicPartition(pipeline.input, 0, 6)]
    ).values():
        deletion.result()
    worker = pipeline.start_worker()
    pipeline.wait_until_committed()
    assert worker.metric("cpsr_expired_offsets_total") == 5
    assert len(pipeline.read(pipeline.output)) == 5


@pytest.mark.usefixtures("mode")
@pytest.mark.slow
def test_readiness_follows_the_broker_and_work_goes_on_after_it_is_back(pipeline):
    worker = pipeline.start_worker().wait_until_ready()
    pipeline.broker.stop()
    try:
        wait_until(lambda: worker.get("/readyz") == (503, "no answer from the broker\n"), "503")
        assert worker.get("/healthz") == (200, "ok\n")
        assert len(worker.entries) < 100
    finally:
        pipeline.broker.start()
    worker.wait_until_ready()
    pipeline.send(encode(ROCK))
    pipeline.wait_until_committed()
    assert len(pipeline.read(pipeline.output)) == 1


@pytest.mark.slow
def test_without_a_broker_the_worker_is_unready_and_then_fails(pipeline):
    nowhere = f"127.0.0.1:{free_port()}"
    stopped = pipeline.start_worker(f"--broker={nowhere}")
    wait_until(lambda: stopped.get("/readyz")[0] == 503, "the web server")
    assert stopped.stop(signal.SIGINT) == 0
    worker = pipeline.start_worker(f"--broker={nowhere}", "--broker-timeout=2")
    assert worker.process.wait(60) == 1
    assert worker.entries[-1]["message"] == f"the broker at {nowhere} gave no answer for 2 s"


@pytest.mark.slow
def test_a_missing_or_damaged_kb_stops_the_worker_at_start(demo_kb, tmp_path):
    with_nowhere = ("--web-port", free_port(), "--broker", f"127.0.0.1:{free_port()}")
    missing = cpsr("worker", "--kb", tmp_path / "none", *with_nowhere)
    assert missing.returncode == 1
    assert b"no KB at" in missing.stderr
    kb = shutil.copytree(demo_kb, tmp_path / "kb")
    table = next(kb.rglob("*.sst"))
    table.write_bytes(b"?" + table.read_bytes()[1:])
    damaged = cpsr("worker", "--kb", kb, *with_nowhere)
    assert damaged.returncode == 1
    assert f"does not match for {table.relative_to(kb)}".encode() in damaged.stderr


@pytest.mark.slow
def test_a_taken_port_is_named(demo_kb):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cpsr(
            "worker", f"--kb={demo_kb}", f"--web-port={port}", f"--broker=127.0.0.1:{port}"
        )
    assert result.returncode == 1
    assert b"change --web-port" in result.stderr


def test_a_worker_that_stalls_beside_a_live_broker_is_unhealthy():
    now = 0
    health = Health(lambda: now)
    now += 2 * STALL_SECONDS
    assert health.why_unhealthy() is None  # a restart would not bring the broker back
    for _ in range(STALL_SECONDS + 1):
        health.note_contact()
        assert health.why_unhealthy() is None
        now += 1
    assert health.why_unhealthy() == "stalled"
    health.note_progress()
    assert health.why_unready() == "catching up with the KB updates"
    health.has_updates.set()
    assert (health.why_unhealthy(), health.why_unready()) == (None, "joining the consumer group")
