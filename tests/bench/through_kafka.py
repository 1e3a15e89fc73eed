"""The worker on Apache Kafka. It has one core, and the broker and the client share another."""

import json
import os
import signal
import time
from contextlib import contextmanager
from statistics import median, quantiles

from cpsr import Linker
from cpsr.formats.messages import JSON, MSGPACK
from recipes.materials import SETS
from tests.bench.measuring import (
    CORES,
    compare_cpu,
    cpu_seconds,
    messages,
    on_core,
    process_cpu_seconds,
    warm_up_messages,
)
from tests.helpers.kafka import Broker, Pipeline, wait_until

ROUNDS = 5
RATE, LATENCY_DOCUMENTS = 100, 2000


@contextmanager
def _warm_worker(broker, kb, folder):
    pipeline = Pipeline(broker, kb, folder)
    try:
        worker = pipeline.start_worker(
            launcher=on_core(CORES[0]), CPSR_PARTITIONS="", CPSR_SESSION_TIMEOUT=""
        ).wait_until_ready()
        for message in warm_up_messages():
            pipeline.send(message)
        pipeline.wait_until_committed()
        yield pipeline, worker
    finally:
        pipeline.close()


def backlog_cpu(pipeline, worker, values, encoding):
    """The worker's CPU time for a backlog that built up while it was paused."""
    headers = [("content-type", b"application/msgpack")] if encoding is MSGPACK else []
    worker.process.send_signal(signal.SIGSTOP)
    for number, value in enumerate(values):
        pipeline.send(value, f"doc-{number}", headers=headers)
    pipeline.flush()
    before = process_cpu_seconds(worker.process.pid)
    worker.process.send_signal(signal.SIGCONT)
    pipeline.wait_until_committed()
    return process_cpu_seconds(worker.process.pid) - before


def _library_cpu(kb, values, encoding):
    os.sched_setaffinity(0, CORES[:1])
    linker = Linker.open(kb)
    linker.link_messages(warm_up_messages())
    seconds, _ = cpu_seconds(linker.link_messages, values, [encoding] * len(values))
    os.sched_setaffinity(0, CORES[-1:])
    return seconds


def _latencies(pipeline, values):
    consumer, sent, latencies = pipeline.new_consumer(pipeline.output), {}, []
    wait_until(lambda: consumer.consume(10_000, 1), "the earlier results")
    while consumer.consume(10_000, 1):
        pass
    start = time.perf_counter()
    while len(latencies) < len(values):
        if len(sent) < len(values) and time.perf_counter() >= start + len(sent) / RATE:
            key = str(len(sent)).encode()
            sent[key] = time.perf_counter()
            pipeline.send(values[len(sent) - 1], key)
        if message := consumer.poll(0.001):
            latencies.append(time.perf_counter() - sent[message.key()])
        assert time.perf_counter() < start + 300
    consumer.close()
    return latencies


def run(kb, folder):
    os.sched_setaffinity(0, CORES[-1:])
    broker = Broker(folder, on_core(CORES[-1]))
    try:
        for encoding in (JSON, MSGPACK):
            sets = {
                name: [encoding.dump(json.loads(m)) for m in messages(name, ["dev", "train"])]
                for name in SETS
            }
            times = {name: [] for name in sets}
            for _ in range(ROUNDS):
                with _warm_worker(broker, kb, folder) as (pipeline, worker):
                    for name, values in sets.items():
                        in_worker = backlog_cpu(pipeline, worker, values, encoding)
                        times[name].append((in_worker, _library_cpu(kb, values, encoding)))
            for name, pairs in times.items():
                in_worker, in_library = map(median, zip(*pairs, strict=True))
                compare_cpu(
                    f"Kafka, {encoding.name}, {name}", len(sets[name]), in_worker, in_library
                )
        with _warm_worker(broker, kb, folder) as (pipeline, _):
            values = (messages("wiki") + messages("aida") + messages("news"))[:LATENCY_DOCUMENTS]
            latencies = _latencies(pipeline, values)
        percentiles = quantiles(latencies, n=100)
        print(
            f"Kafka at {RATE} documents/s, produce to consume:"
            f" median {percentiles[49] * 1000:.1f} ms, p99 {percentiles[98] * 1000:.1f} ms"
        )
        pipeline = Pipeline(broker, kb, folder)
        start = time.perf_counter()
        pipeline.start_worker(launcher=on_core(CORES[0])).wait_until_ready()
        print(f"warm start of a worker, to /readyz: {time.perf_counter() - start:.1f} s")
        pipeline.close()
    finally:
        broker.stop()
