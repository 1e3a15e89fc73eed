"""The limits of Confluent Cloud, MSK Serverless and Event Hubs, set on Apache Kafka."""

import json
import shutil
from contextlib import closing

import pytest

from tests.helpers.kafka import Pipeline, header, managed_broker, why_no_java
from tests.helpers.making import encode, names, noise

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    if why_no_java() or not shutil.which("javac"):
        pytest.skip("the topic policy needs the `javac` of Java 17 or later")
    broker = managed_broker(tmp_path_factory.mktemp("managed"))
    yield broker
    broker.stop()


@pytest.fixture
def pipeline(managed, demo_kb, linker, tmp_path):
    with closing(Pipeline(managed, demo_kb, tmp_path, CPSR_SESSION_TIMEOUT="")) as pipeline:
        yield pipeline


@pytest.mark.usefixtures("mode")
def test_topics_are_created_and_every_request_fits_with_no_special_option(pipeline):
    assert pipeline.start_worker().wait_until_ready().stop() == 0
    assert pipeline.configs(pipeline.output)["max.message.bytes"] == str(8 << 20)
    assert pipeline.configs(pipeline.dlq)["retention.ms"] == "-1"

    pipeline.producer = pipeline.new_producer(**{"batch.size": 500_000})
    for number in range(3_000):
        pipeline.send(encode(names("Page", id=number, meta=noise(3_000))), str(number))
    # Both results are over the request limit, and gzip brings only the first under it.
    pipeline.send(encode(names(*["Page"] * 8_000, id=3_000)))
    pipeline.flush()
    pipeline.producer = pipeline.new_producer(
        **{"compression.type": "zstd", "compression.level": 9}
    )
    hopeless = encode(names("Page", meta=noise(100_000) * 30))
    pipeline.send(hopeless)
    pipeline.start_worker()
    pipeline.wait_until_committed()

    results = pipeline.read(pipeline.output)
    assert sorted(json.loads(result.value())["id"] for result in results) == list(range(3_001))
    assert max(len(result.value()) for result in results) > 1_046_528
    (letter,) = pipeline.read(pipeline.dlq)
    assert (header(letter, "cpsr-cause"), header(letter, "cpsr-omitted")) == ("too_large", "true")


def test_a_refused_session_timeout_names_the_option(pipeline):
    said = pipeline.start_worker("--session-timeout=4").last_words()
    assert said.startswith("the broker refuses a session timeout of 4 s; set --session-timeout")
