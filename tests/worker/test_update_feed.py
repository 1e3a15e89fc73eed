"""Live updates through Kafka: `cpsr kb update`, and the workers that follow it."""

import json
import signal

import pytest

from cpsr import CpsrError, Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.pages import in_memory
from cpsr_workers.commands.demo.samples import sample_pages
from tests.helpers.kafka import header, wait_until
from tests.helpers.making import encode, names

pytestmark = pytest.mark.slow


def alias(name, entity="Jimmy Page"):
    return json.dumps({"kind": "alias", "name": name, "entity": entity}, separators=(",", ":"))


def produce(producer, pipeline, name, entity="Jimmy Page"):
    producer.produce(pipeline.updates, alias(name, entity), f"alias|{name}|{entity}")


def link(pipeline, *texts):
    """The update position, and the titles."""
    delivery = pipeline.send(encode(names(*texts)))
    pipeline.wait_until_committed()
    results = {header(m, "cpsr-source"): m.value() for m in pipeline.read(pipeline.output)}
    result = json.loads(results[delivery["source"]])
    return result["updates"], [(a["entity"] or {}).get("title") for a in result["annotations"]]


def wait_for_position(worker, position):
    wait_until(lambda: worker.metric("cpsr_update_position") == position, "the update")


def test_updates_are_applied_undone_and_carried_to_a_newer_kb(pipeline, tmp_path):
    worker = pipeline.start_worker("--min-confidence=0").wait_until_ready()
    assert link(pipeline, "Zoso", "Acme") == (0, [None, None])
    acme = '{"kind":"entity","title":"Acme"}'
    lines = f"{alias('Zoso')}\n{acme}\n{alias('Sergey', 'Later')}\n"
    assert pipeline.run("kb", "update", stdin=lines) == "sent 3; in force from position 3\n"
    for key in (b"alias|x|y", b""):
        pipeline.producer.produce(pipeline.updates, b"secret words", key)
    pipeline.flush()
    wait_for_position(worker, 5)
    assert link(pipeline, "Zoso", "Acme") == (5, ["Jimmy Page", "Acme"])
    counts = ("updates_total", "bad_updates_total", "added_entities", "waiting_updates", "ready")
    assert [worker.metric(f"cpsr_{name}") for name in counts] == [3, 2, 1, 1, 1]
    assert "secret" not in worker.log
    assert worker.log.count("'Later' names no entity") == 1
    assert pipeline.run("kb", "update", "--list") == lines

    pipeline.run("kb", "update", "--undo", stdin=acme)
    wait_for_position(worker, 6)
    assert link(pipeline, "Zoso", "Acme") == (6, ["Jimmy Page", None])
    assert worker.stop() == 0

    pages = list(sample_pages())
    build_kb([in_memory([type(pages[0])("Later", "New."), *reversed(pages)])], tmp_path / "newer")
    pipeline.start_worker("--min-confidence=0", f"--kb={tmp_path / 'newer'}")
    assert link(pipeline, "Zoso", "Acme", "Sergey") == (6, ["Jimmy Page", None, "Later"])


def test_a_new_worker_links_nothing_until_it_has_read_a_long_compacted_history(pipeline):
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 0}
    pipeline.create(pipeline.updates, 1, cleanup_policy="compact", **eager)
    pipeline.create(pipeline.input)
    producer = pipeline.new_producer(**{"transactional.id": pipeline.group})
    producer.init_transactions()

    def transact(name, end):
        producer.begin_transaction()
        produce(producer, pipeline, name)
        producer.flush()
        end()

    def is_compacted():
        transact("Zoso", producer.commit_transaction)
        return pipeline.read(pipeline.updates)[0].offset() > 10

    transact("Aborted", producer.abort_transaction)
    wait_until(is_compacted, "the log cleaner")
    for number in range(30_000):
        produce(pipeline.producer, pipeline, f"Filler {number}")
    pipeline.flush()
    transact("Last", producer.commit_transaction)
    transact("Aborted", producer.abort_transaction)
    end = pipeline.read(pipeline.updates)[-1].offset() + 4  # two markers and an aborted record
    pipeline.start_worker("--min-confidence=0")
    assert link(pipeline, "Zoso", "Last", "Aborted") == (end, ["Jimmy Page", "Jimmy Page", None])


def test_three_topics_are_enough_and_the_fourth_is_followed_once_it_appears(pipeline):
    for topic in (pipeline.input, pipeline.output, pipeline.dlq):
        pipeline.create(topic, retention_ms=-1)
    options = ("--no-manage-topics", "--min-confidence=0", "--broker-timeout=8")
    worker = pipeline.start_worker(*options).wait_until_ready()
    assert link(pipeline, "Zoso") == (0, [None])
    pipeline.run("kb", "update", stdin=alias("Zoso"))
    wait_for_position(worker, 1)
    assert link(pipeline, "Zoso") == (1, ["Jimmy Page"])

    pipeline.delete(pipeline.updates)
    assert worker.last_words().startswith(f"{pipeline.updates} was deleted")
    assert pipeline.partitions(pipeline.updates) == []
    pipeline.start_worker().wait_until_ready()
    assert pipeline.configs(pipeline.updates)["cleanup.policy"] == "compact"


def test_no_result_comes_of_updates_from_a_topic_that_was_made_anew(pipeline):
    worker = pipeline.start_worker("--min-confidence=0", CPSR_SESSION_TIMEOUT="30")
    worker.wait_until_ready()
    pipeline.run("kb", "update", stdin=alias("Zoso"))
    wait_for_position(worker, 1)
    worker.process.send_signal(signal.SIGSTOP)
    pipeline.delete(pipeline.updates)
    pipeline.run("kb", "update", stdin=f"{alias('Zoso', 'Google')}\n{alias('Other')}")
    pipeline.send(encode(names("Zoso")))
    pipeline.flush()
    worker.process.send_signal(signal.SIGCONT)
    assert worker.last_words().startswith(f"{pipeline.updates} was deleted")
    assert pipeline.read(pipeline.output) == []
    pipeline.start_worker("--min-confidence=0")
    assert link(pipeline, "Zoso") == (2, ["Google"])


def test_mistakes_are_named_and_nothing_is_sent(pipeline):
    def refused(words, *options, stdin=None):
        with pytest.raises(CpsrError, match=words):
            pipeline.run("kb", "update", *options, stdin=stdin or alias("Zoso"))

    assert pipeline.run("kb", "update", "--list") == ""
    refused("line 3: not a valid update", stdin=f"{alias('Zoso')}\n\n{{}}")
    refused("holds no updates", stdin="\n")
    refused(r"no update in force has the key alias\|Zoso\|Jimmy Page", "--undo")
    assert pipeline.updates not in pipeline.broker.admin.list_topics(timeout=30).topics
    pipeline.create(pipeline.dlq, 1)
    refused("would lose old records", f"--updates-topic={pipeline.dlq}")
    pipeline.create(pipeline.updates, 2, cleanup_policy="compact")
    refused("must have one partition")
    assert pipeline.read(pipeline.updates) == []


def test_a_table_is_sent_over_a_workers_overlay_and_listed_for_a_backfill(
    pipeline, demo_kb, tmp_path
):
    (base := tmp_path / "base.csv").write_text("id,name\nC1,Zentrix Labs\n")
    (table := tmp_path / "more.csv").write_text("id,name,tier,salary\nC2,Google LLC,gold,9\n")
    worker = pipeline.start_worker(f"--overlay={base}").wait_until_ready()
    pipeline.run("kb", "update", str(table), "--attributes=tier", f"--kb={demo_kb}")
    wait_for_position(worker, 1)
    assert link(pipeline, "Zentrix Labs", "Google") == (1, ["Zentrix Labs", "Google LLC"])

    (listed := tmp_path / "listed.jsonl").write_text(pipeline.run("kb", "update", "--list"))
    backfill = Linker.open(demo_kb, overlay=[base, listed])
    (result,) = backfill.link_messages([encode(names("Zentrix Labs", "Google"))])
    annotations = json.loads(pipeline.read(pipeline.output)[0].value())["annotations"]
    assert annotations == json.loads(result)["annotations"]
    assert annotations[1]["entity"]["attributes"] == {"tier": "gold"}
