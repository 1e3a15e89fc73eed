"""`cpsr unknown` on the topic of results, on Apache Kafka."""

import csv
import time
from contextlib import closing

import msgspec
import pytest

from cpsr import CpsrError
from tests.helpers.archives import OPTIONS
from tests.helpers.framed import KINDS, serializer, writers_schema
from tests.helpers.kafka import wait_until
from tests.helpers.making import encode, names
from tests.helpers.registry import Apicurio

pytestmark = pytest.mark.slow


def listed(pipeline, *options):
    """Each row's title, documents and recent documents."""
    (out := pipeline.folder / "unknown.csv").unlink(missing_ok=True)
    pipeline.run("unknown", f"--out={out}", *options)
    rows = csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines())
    return [(row["title"], int(row["documents"]), int(row["recent"])) for row in rows]


def test_a_name_is_found_on_the_topic_and_is_linked_once_its_row_is_sent(pipeline):
    with pytest.raises(CpsrError, match="there is no topic"):
        listed(pipeline)
    pipeline.start_worker().wait_until_ready()
    hours_ago = int(time.time() - 5 * 3600) * 1000
    for number in range(8):  # the latest first, so that only their times give the order
        sent = names("Peru", "Zentrix Labs" if number < 2 else "Quell Water", id=number)
        pipeline.send(encode(sent), partition=number % 4, timestamp=hours_ago - number)
    pipeline.wait_until_committed()
    pipeline.producer.produce(pipeline.output, b"no result")
    pipeline.flush()
    assert listed(pipeline) == [("Quell Water", 6, 0), ("Zentrix Labs", 2, 2)]

    pipeline.run("kb", "update", str(pipeline.folder / "unknown.csv"))

    def is_linked():
        pipeline.send(encode(names("Zentrix Labs")))
        pipeline.wait_until_committed()
        return any(b'"id":"nil-' in each.value() for each in pipeline.read(pipeline.output))

    wait_until(is_linked, "the new entity")


def test_hours_leave_out_the_older_results(pipeline, linker):
    pipeline.create(pipeline.output)
    for partition, hours, name in [(0, 9, "Old Name"), (1, 9, "Old Name"), (1, 1, "New Name")]:
        value = msgspec.msgpack.encode(linker.link(names(name)))
        written = int(time.time() - 3600 * hours) * 1000
        pipeline.producer.produce(pipeline.output, value, partition=partition, timestamp=written)
    pipeline.flush()
    assert listed(pipeline, "--hours=2") == [("New Name", 1, 1)]
    assert len(listed(pipeline)) == 2


def test_framed_results_are_read_with_their_registry(pipeline, tmp_path_factory):
    with closing(Apicurio(tmp_path_factory.mktemp("registry"))) as registry:
        option = f"--schema-registry={registry.url}"
        pipeline.start_worker(option, *OPTIONS).wait_until_ready()
        for number, kind in enumerate(KINDS):
            record = {"uuid": number, "story": {"body": "Zyx"}, "found": [{"start": 0, "end": 3}]}
            subject, schema = f"{pipeline.input}.{kind}", writers_schema(kind, False)
            pipeline.send(serializer(registry.url, subject, kind, schema)(record | {"feed": "a"}))
        pipeline.wait_until_committed()
        assert listed(pipeline, option) == [("Zyx", 3, 1)]
    with pytest.raises(CpsrError, match="give --schema-registry"):
        listed(pipeline)
