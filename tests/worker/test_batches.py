"""The bounds on a batch, and what becomes of one that outlasts its member."""

import json
import signal

import pytest

from tests.helpers.kafka import header, wait_until
from tests.helpers.making import encode, names

pytestmark = pytest.mark.slow


def altered(*lines):
    """A worker's program in which `link` is the real `link_messages`, and `own` takes its place."""
    start = ["import os, signal, time, cpsr.cli", "link = cpsr.Linker.link_messages"]
    return "-c", "\n".join([*start, *lines, "cpsr.Linker.link_messages = own", "cpsr.cli.main()"])


def noting_batches(seconds_a_document):
    return altered(
        "def own(self, texts, *more):",
        "    with open('batches', 'a') as file: print(len(texts), sum(map(len, texts)), file=file)",
        f"    time.sleep({seconds_a_document} * len(texts))",
        "    return link(self, texts, *more)",
    )


def batches(folder):
    return [tuple(map(int, line.split())) for line in (folder / "batches").read_text().splitlines()]


def test_a_batch_is_bounded_by_its_decompressed_bytes(pipeline, tmp_path):
    pipeline.create(pipeline.input)
    large = {"message.max.bytes": 200 << 20, "batch.size": 200 << 20, "linger.ms": 5_000}
    pipeline.producer = pipeline.new_producer(**{"compression.type": "zstd", **large})
    for number in range(30):
        pipeline.send(encode(names("Page", id=number)).ljust(3_000_000), partition=number % 2)
    giant = pipeline.send(b" " * (40 << 20), b"key", partition=0)
    pipeline.start_worker(program=noting_batches(0))
    pipeline.wait_until_committed()
    assert max(size for _, size in batches(tmp_path)) == 3_000_000
    assert len(pipeline.read(pipeline.output)) == 30
    (letter,) = pipeline.read(pipeline.dlq)
    found = [header(letter, f"cpsr-{name}") for name in ("source", "cause", "omitted")]
    assert found == [giant["source"], "too_large", "true"]


def test_a_worker_stops_though_a_task_has_lost_its_cancellation(pipeline):
    deaf = altered(
        "import asyncio, contextlib",
        "from cpsr_workers.loop.group_member import GroupMember",
        "real, own = GroupMember.watch, link",
        "async def watch(member):",
        "    with contextlib.suppress(asyncio.CancelledError):",
        "        await real(member)",
        "    await real(member)",
        "GroupMember.watch = watch",
    )
    assert pipeline.start_worker(program=deaf).wait_until_ready().stop() == 0


def test_a_batch_is_bounded_by_its_work(pipeline, tmp_path):
    pipeline.create(pipeline.input, 1)
    for number in range(28):
        pipeline.send(encode(names("Page", id=number)))
    pipeline.flush()
    pipeline.start_worker(program=noting_batches(0.1))
    pipeline.wait_until_committed()
    first, *others = (count for count, _ in batches(tmp_path))
    assert (first, max(others), sum(others)) in [(8, 1, 20), (8, 2, 20)]


@pytest.mark.parametrize("moment", ["Producer.send", "Producer.add_group", "Producer.commit"])
def test_a_worker_that_is_frozen_past_its_session_repeats_nothing(pipeline, tmp_path, moment):
    """Before it writes, before it adds its offsets, and with only the last step to go."""
    freezing = altered(
        "from cpsr_workers.kafka.producer import Producer",
        f"real, own = {moment}, link",
        "async def freeze(*arguments):",
        "    if not os.path.exists('frozen'):",
        "        os.mkdir('frozen'); os.kill(os.getpid(), signal.SIGSTOP); time.sleep(0.1)",
        "    return await real(*arguments)",
        f"{moment} = freeze",
    )
    pipeline.variables["CPSR_EXACTLY_ONCE"] = "true"
    frozen = pipeline.start_worker(program=freezing).wait_until_ready()
    heir = pipeline.start_worker().wait_until_ready()
    wait_until(lambda: frozen.get("/metrics")[1].count("cpsr_lag{") == 2, "the group to settle")
    for number in range(40):
        pipeline.send(encode(names("Page", id=number)), partition=number % 4)
    pipeline.flush()
    wait_until((tmp_path / "frozen").exists, "the freeze")
    wait_until(lambda: "reading partitions [0, 1, 2, 3]" in heir.log, "the takeover")
    if moment == "Producer.send":
        pipeline.wait_until_committed()
    frozen.process.send_signal(signal.SIGCONT)
    wait_until(lambda: heir.log.count("reading partitions") > 2, "the worker to join again")
    pipeline.wait_until_committed()
    found = [json.loads(message.value())["id"] for message in pipeline.read(pipeline.output)]
    assert sorted(found) == list(range(40))
    if moment != "Producer.commit":
        assert frozen.metric("cpsr_refused_commits_total") == 1
