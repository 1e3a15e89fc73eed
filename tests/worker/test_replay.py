"""`cpsr replay`, on Apache Kafka."""

import subprocess
import sys

import pytest

from cpsr import CpsrError
from tests.helpers.kafka import header, wait_until
from tests.helpers.making import encode, names, noise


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
        "import os, aiokafka, cpsr.cli\n"
        "commits = [aiokafka.AIOKafkaProducer.commit_transaction, lambda _: os._exit(9)]\n"
        "aiokafka.AIOKafkaProducer.commit_transaction = lambda self: commits.pop(0)(self)\n"
        "cpsr.cli.main()"
    )
    killed = subprocess.run([sys.executable, "-c", dying, "replay"], env=letters.environment())
    assert killed.returncode == 9
    assert table(letters.run("replay")) == {"invalid": (0, 3_000, 2_000, 0)}
    assert [int(header(m, "n")) for m in letters.read(letters.input)] == list(range(5_000))


def test_mistakes_are_named(pipeline):
    with pytest.raises(CpsrError, match=f"there is no topic {pipeline.dlq}"):
        pipeline.run("replay")
    with pytest.raises(CpsrError, match="unknown cause 'bad'; choose from malformed"):
        pipeline.run("replay", "--cause=bad")
