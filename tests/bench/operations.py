"""The figures of docs/operations.md: `uv run python -m tests.bench.operations [PART...]`.

All but `scaling` use the demo's KB and short documents, so that the worker's own part shows.
"""

import json
import signal
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.pages import in_memory
from cpsr.documents import MAX_DOCUMENT_BYTES, MAX_MENTIONS
from cpsr_workers.commands.demo.samples import sample_pages
from recipes.materials import SETS, sample_kb
from tests.bench.measuring import messages, process_cpu_seconds
from tests.helpers.faults import (
    CLEAN,
    FAULTS,
    LONG_SESSION,
    FaultRun,
    losses_when_committing_first,
    new_document,
)
from tests.helpers.kafka import Broker, Pipeline, wait_until
from tests.helpers.making import book, demo_gold, encode

SEED, ROUNDS, BURST = 5, 4, 15_000
LONG_RUN_BURST = 8_000
MILLION, STEP = 1_000_000, 100_000
SCALING_ROUNDS = 3


def _fault_run(pipeline, faults, rounds=ROUNDS, **options):
    run = FaultRun(pipeline, SEED, BURST, workers=3, **options)
    run.strike(faults * rounds)
    return _checked(run)


def _checked(run):
    duplicates, problems = run.check()
    print(f"{run.faults.total()} faults: {dict(run.faults)}")
    print(
        f"{len(run.documents):,} documents, {len(run.aborted):,} aborted, {len(run.bad):,} bad;"
        f" {duplicates:,} duplicates; problems: {problems or 'none'}"
    )
    assert not problems
    return duplicates


def faults(pipeline):
    """100 faults. Those that end every worker come first, so that one worker sees all the rest."""
    run = FaultRun(pipeline, SEED, LONG_RUN_BURST, workers=3)
    run.strike([FaultRun.remake_updates] * 4)
    run.veteran = run.workers[0]
    for done, faults in enumerate([[], *[FAULTS] * 8]):
        run.strike(faults)
        run.send(STEP + done * (MILLION - STEP) // 8 - len(run.documents))
        pipeline.wait_until_committed()
        time.sleep(6)  # a worker gives freed memory back every five seconds
        print(
            f"{len(run.documents):,} documents: {run.veteran.private_megabytes()} MB private",
            flush=True,
        )
    return _checked(run)


def faults_exactly_once(pipeline):
    pipeline.variables["CPSR_EXACTLY_ONCE"] = "true"
    assert faults(pipeline) == 0


def clean(pipeline):
    assert _fault_run(pipeline, CLEAN, session=LONG_SESSION) == 0


def failover(pipeline):
    """Three brokers, of which two are killed in turn, so that leaders and coordinators change."""
    copies = {"default.replication.factor": 3, "offsets.topic.replication.factor": 3}
    copies |= {"min.insync.replicas": 2, "offsets.topic.num.partitions": 3}
    copies |= {"transaction.state.log.replication.factor": 3, "transaction.state.log.min.isr": 2}
    copies |= {"transaction.state.log.num.partitions": 6}
    with ExitStack() as stack:
        brokers = [Broker(pipeline.folder / "node-1", **copies)]
        stack.callback(brokers[0].stop)
        quorum = {"controller.quorum.voters": f"1@{brokers[0].addresses['CONTROLLER']}"}
        for node in (2, 3):
            role = {"process.roles": "broker", "node.id": node}
            brokers.append(Broker(pipeline.folder / f"node-{node}", **copies, **quorum, **role))
            stack.callback(brokers[-1].stop)

        def lose_a_broker(run):
            victim = brokers[1 + run.faults.total() % 2]
            run.busy_worker()
            victim.stop()
            run.send(BURST)
            run.pipeline.wait_until_committed()
            victim.start()

        for exactly_once in ("false", "true"):
            own = Pipeline(brokers[0], pipeline.kb, pipeline.folder, CPSR_EXACTLY_ONCE=exactly_once)
            with closing(own):
                duplicates = _fault_run(own, [lose_a_broker], rounds=2)
        assert not duplicates
        topics = own.broker.admin.list_topics(timeout=30).topics.values()
        print(f"replicas: { {len(p.replicas) for t in topics for p in t.partitions.values()} }")


def commit_first(pipeline):
    lost = losses_when_committing_first(pipeline, SEED)
    print(f"with the commit before the delivery, the checker finds {lost:,} lost")


def _send(pipeline, numbers):
    for number in numbers:
        is_malformed = number % 1_000 == 999
        pipeline.send(new_document(number)[is_malformed:], str(number))
        if number % 10_000 == 0:
            pipeline.flush()
    pipeline.flush()


def memory(pipeline):
    worker = pipeline.start_worker(CPSR_PARTITIONS="").wait_until_ready()
    sizes = [worker.private_megabytes()]
    for start in range(0, MILLION, STEP):
        _send(pipeline, range(start, start + STEP))
        pipeline.wait_until_committed()
        sizes.append(worker.private_megabytes())
    print(f"MB when ready, and after each {STEP:,} documents: {sizes}")


def outages(pipeline):
    worker, broker = pipeline.start_worker(CPSR_PARTITIONS="").wait_until_ready(), pipeline.broker

    def watch(what, act):
        print(f"MB each 3 s, {what}: {[act() or worker.private_megabytes() for _ in range(12)]}")

    def stutter():
        broker.process.send_signal(signal.SIGSTOP)
        time.sleep(2.7)
        broker.process.send_signal(signal.SIGCONT)
        time.sleep(0.3)

    def without_broker(what):
        broker.stop()
        watch(f"{what} and no broker", lambda: time.sleep(3))
        broker.start()

    worker.process.send_signal(signal.SIGSTOP)
    _send(pipeline, range(3 * STEP))
    worker.process.send_signal(signal.SIGCONT)
    wait_until(lambda: worker.metric("cpsr_documents_total"), "the first batch")
    watch("with a backlog and a broker that is frozen 90% of the time", stutter)
    without_broker(f"with {3 * STEP - worker.metric('cpsr_documents_total'):,.0f} to go")
    pipeline.wait_until_committed()
    without_broker("with nothing to do")
    worker.wait_until_ready()


def huge(pipeline):
    largest = book(demo_gold(), MAX_MENTIONS)
    room = MAX_DOCUMENT_BYTES - len(encode(largest))
    largest["text"] += "".join(f" w{number:06x}" for number in range(room // 8))
    worker = pipeline.start_worker(CPSR_SESSION_TIMEOUT="3").wait_until_ready()
    pipeline.send(encode(largest))
    pipeline.flush()
    waits = []
    while not worker.metric("cpsr_batch_seconds_count"):
        for path in ("/healthz", "/readyz"):
            start = time.perf_counter()
            assert worker.get(path) == (200, "ok\n")
            waits.append(time.perf_counter() - start)
        time.sleep(0.02)
    time.sleep(4)
    print(
        f"{MAX_MENTIONS:,} mentions in {len(encode(largest)):,} bytes:"
        f" {worker.metric('cpsr_documents_total'):.0f} linked"
        f" in {worker.metric('cpsr_batch_seconds_sum'):.1f} s,"
        f" {worker.log.count('reading partitions') - 1} rebalances,"
        f" slowest health check {max(waits) * 1000:.0f} ms"
    )


def updates(pipeline):
    worker = pipeline.start_worker().wait_until_ready()
    for load, backlog in (("idle", 0), ("with a backlog", 20_000)):
        waits = []
        for _ in range(20):
            _send(pipeline, range(backlog))
            position = worker.metric("cpsr_update_position")
            name = f"Name {position:.0f}"
            alias = json.dumps({"kind": "alias", "name": name, "entity": "Google"})
            start = time.perf_counter()
            pipeline.producer.produce(pipeline.updates, alias, f"alias|{name}|Google")
            wait_until(lambda p=position: worker.metric("cpsr_update_position") > p, "the update")
            waits.append((time.perf_counter() - start) * 1000)
        print(f"an update, {load}: median {median(waits):.0f} ms, slowest {max(waits):.0f} ms")


def _share_backlog(pipeline, count, values):
    """The CPU time, each worker's number of documents, and the wall time."""
    options = {"CPSR_PARTITIONS": "", "CPSR_SESSION_TIMEOUT": "60"}
    workers = [pipeline.start_worker(**options) for _ in range(count)]

    def have_equal_parts():
        pages = [worker.wait_until_ready().get("/metrics")[1] for worker in workers]
        return {page.count("cpsr_lag{") for page in pages} == {12 // count}

    def totals():
        cpu = sum(process_cpu_seconds(worker.process.pid) for worker in workers)
        return cpu, *(worker.metric("cpsr_documents_total") for worker in workers)

    wait_until(have_equal_parts, "the group to settle")
    for backlog in (values, values):  # the first one warms them
        before = totals()
        for worker in workers:
            worker.process.send_signal(signal.SIGSTOP)
        for number, value in enumerate(backlog):
            pipeline.send(value, f"doc-{number}")
        pipeline.flush()
        start = time.perf_counter()
        for worker in workers:
            worker.process.send_signal(signal.SIGCONT)
        pipeline.wait_until_committed()
        seconds = time.perf_counter() - start
        time.sleep(0.2)  # the metrics follow the commit
    cpu, *shares = (now - then for now, then in zip(totals(), before, strict=True))
    return cpu, shares, seconds


def scaling(pipeline):
    values = [message for name in SETS for message in messages(name, ["dev", "train"])] * 15
    runs = {count: [] for count in (1, 2, 4)}
    for _ in range(SCALING_ROUNDS):
        for count, measured in runs.items():
            with closing(Pipeline(pipeline.broker, sample_kb().path, pipeline.folder)) as own:
                measured.append(_share_backlog(own, count, values))
    for count, measured in runs.items():
        cpu, shares, seconds = zip(*measured, strict=True)
        print(
            f"{count} workers: {median(cpu) / len(values) * 1e6:.0f} µs of CPU a document,"
            f" {len(values) / median(seconds):,.0f} documents/s,"
            f" shares {', '.join(f'{share / len(values):.1%}' for share in shares[0])}"
        )


PARTS = {
    part.__name__: part
    for part in (
        faults,
        faults_exactly_once,
        clean,
        failover,
        commit_first,
        memory,
        outages,
        huge,
        updates,
        scaling,
    )
}

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build_kb([in_memory(sample_pages())], folder / "kb")
        broker = Broker(folder)
        try:
            for part in sys.argv[1:] or PARTS:
                with closing(Pipeline(broker, folder / "kb", folder)) as pipeline:
                    PARTS[part](pipeline)
        finally:
            broker.stop()
