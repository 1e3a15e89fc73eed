"""`cpsr replay`, on Apache Kafka."""

import subprocess
import sys
import time

import pytest
from confluent_kafka import TopicPartition

from cpsr import CpsrError
from cpsr_workers.kafka.producer import Producer
from tests.helpers.kafka import header, wait_until
from tests.helpers.making import encode, names, noise

pytestmark = pytest.mark.slow


def table(printed):
    """By cause: waiting, sent now, sent before, cannot be sent."""
    rows = [line.replace(",", "").split() for line in printed.rpartition("─")[2].splitlines()]
    return {row[0]: tuple(map(int, row[1:])) for row in rows if row}


def add_letter(pipeline, offset, cause, value=b"x", topic=None, more=()):
    source = f"{topic or pipeline.input}/0/{offset}"
    headers = [("cpsr-source", source), ("cpsr-source-timestamp", "1"), ("cpsr-cause", cause)]
    pipeline.producer.produce(pipeline.dlq, value, headers=[*headers, *more])


@pytest.fixture
def letters(pipeline):
    """A pipeline with topics, and no worker."""
    pipeline.create(pipeline.input)
    pipeline.create(pipeline.dlq, 1, max_message_bytes=5_000_000)
    return pipeline


def test_letters_go_back_as_they_came_and_one_that_fails_again_is_a_new_letter(pipeline):
    pipeline.start_worker().wait_until_ready()
    headers = [("traceparent", b"00-1"), ("twice", b"1"), ("twice", None)]
    pipeline.send(b"\xff not JSON", b"key", headers=headers, partition=3)
    pipeline.send(encode({"mentions": [{"text": "x", "pin": "Nobody"}]}), partition=1)
    pipeline.send(encode(names("Page")), partition=1)
    pipeline.wait_until_committed()
    waiting = {"malformed": (1, 0, 0, 0), "unknown_pin": (1, 0, 0, 0)}
    assert table(pipeline.run("replay", "--dry-run")) == waiting
    assert f"{pipeline.dlq}.replayed" not in pipeline.broker.admin.list_topics(timeout=30).topics

    assert table(pipeline.run("replay", "--cause=malformed")) == waiting | {
        "malformed": (0, 1, 0, 0)
    }
    wait_until(lambda: len(pipeline.read(pipeline.dlq)) == 3, "the second failure")
    first, again = (m for m in pipeline.read(pipeline.input) if m.partition() == 3)
    assert (again.key(), again.value(), again.headers()) == (b"key", first.value(), headers)
    assert table(pipeline.run("replay", "--dry-run")) == waiting | {"malformed": (1, 0, 1, 0)}


def test_each_letter_is_sent_once_whatever_the_filters_and_duplicates(letters):
    for offset, cause in enumerate(["offsets", "invalid", "offsets", "internal"]):
        for _ in range(2):
            add_letter(letters, offset, cause, b"%d" % offset)
    letters.flush()
    assert table(letters.run("replay", "--cause=invalid", "--cause=internal"))["offsets"][0] == 2
    assert table(letters.run("replay")) == {
        "internal": (0, 0, 1, 0),
        "invalid": (0, 0, 1, 0),
        "offsets": (0, 2, 0, 0),
    }
    add_letter(letters, 0, "offsets", b"0")
    letters.flush()
    assert table(letters.run("replay"))["offsets"] == (0, 0, 2, 0)
    assert [m.value() for m in letters.read(letters.input)] == [b"1", b"3", b"0", b"2"]
    assert letters.configs(f"{letters.dlq}.replayed")["cleanup.policy"] == "compact"


def test_letters_that_cannot_be_sent_are_named_and_hold_up_no_others(letters):
    add_letter(letters, 0, "too_large", b"", more=[("cpsr-omitted", "true")])
    add_letter(letters, 1, "too_large", noise(3_000_000))
    add_letter(letters, 2, "too_large", topic="other.in")
    add_letter(letters, 3, "too_large", b" " * 3_000_000)  # fits once it is compressed
    letters.flush()
    printed = letters.run("replay")
    assert table(printed) == {"too_large": (0, 1, 0, 3)}
    assert f"{letters.input}/0/0 did not fit {letters.dlq}, so its letter holds no" in printed
    assert f"{letters.input}/0/1 is too large" in printed
    assert "other.in/0/2 did not come from" in printed
    assert [len(m.value()) for m in letters.read(letters.input)] == [3_000_000]


def test_a_replay_that_is_killed_in_a_transaction_repeats_nothing(letters):
    for offset in range(5_000):
        add_letter(letters, offset, "invalid", more=[("n", str(offset))])
    letters.flush()
    dying = (
        "import os, cpsr.cli\n"
        "from cpsr_workers.kafka.producer import Producer\n"
        "commits = [Producer.commit, lambda _: os._exit(9)]\n"
        "Producer.commit = lambda self: commits.pop(0)(self)\n"
        "cpsr.cli.main()"
    )
    killed = subprocess.run([sys.executable, "-c", dying, "replay"], env=letters.environment())
    assert killed.returncode == 9
    assert table(letters.run("replay")) == {"invalid": (0, 3_000, 2_000, 0)}
    assert [int(header(m, "n")) for m in letters.read(letters.input)] == list(range(5_000))


def test_no_letter_goes_after_a_newer_record_of_its_key(pipeline):
    pipeline.start_worker().wait_until_ready()
    for key in ("expired", "replaced", "deleted", "failed twice", "moved", "alone", None):
        pipeline.send(f"old {key}", key, partition=int(key == "expired"))
    pipeline.flush()
    time.sleep(0.01)
    pipeline.send(encode(names("Page")), "replaced", partition=0)
    pipeline.send(None, "deleted", partition=0)
    pipeline.send(b"new failed twice", "failed twice", partition=0)
    pipeline.send(encode(names("Page")), "moved", partition=2)
    pipeline.wait_until_committed()
    assert pipeline.workers[0].stop() == 0
    for done in pipeline.broker.admin.delete_records(
        [TopicPartition(pipeline.input, 1, 1)]
    ).values():
        done.result()

    printed = pipeline.run("replay")
    assert table(printed) == {"malformed": (0, 3, 0, 5)}
    assert f"/0/0 has a newer record of its key at {pipeline.input}/0/6;" in printed
    assert f"/1/0 is gone from {pipeline.input}" in printed
    replayed = [m.value() for m in pipeline.read(pipeline.input) if m.offset() > 8]
    assert replayed == [b"old alone", b"old None", b"new failed twice"]
    assert table(pipeline.run("replay", "--out-of-order")) == {"malformed": (0, 5, 3, 0)}


def test_a_record_that_arrives_during_a_replay_is_not_overtaken(pipeline, monkeypatch):
    pipeline.start_worker().wait_until_ready()
    for key in ("raced", "alone"):
        pipeline.send(f"old {key}", key, partition=0)
    pipeline.wait_until_committed()
    assert pipeline.workers[0].stop() == 0
    send, arrivals = Producer.send, [b"new raced"]

    async def send_late(*arguments):
        if arrivals:
            pipeline.send(arrivals.pop(), "raced", partition=0)
            pipeline.flush()
        return await send(*arguments)

    monkeypatch.setattr(Producer, "send", send_late)
    assert table(pipeline.run("replay")) == {"malformed": (0, 1, 0, 1)}
    assert [m.value() for m in pipeline.read(pipeline.input)][2:] == [b"new raced", b"old alone"]


def test_a_receipt_for_a_letter_without_a_source_id_still_counts(letters):
    letters.create(f"{letters.dlq}.replayed", 1, cleanup_policy="compact")
    add_letter(letters, 7, "invalid")
    letters.producer.produce(f"{letters.dlq}.replayed", b"invalid", f"{letters.input}/0/7@1")
    letters.flush()
    assert table(letters.run("replay")) == {"invalid": (0, 0, 1, 0)}


def test_mistakes_are_named(pipeline):
    with pytest.raises(CpsrError, match=f"there is no topic {pipeline.dlq}"):
        pipeline.run("replay")
    with pytest.raises(CpsrError, match="unknown cause 'bad'; choose from malformed"):
        pipeline.run("replay", "--cause=bad")
