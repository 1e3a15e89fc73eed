"""A worker's rate in each delivery mode: `uv run python -m tests.bench.delivery KB [ROUNDS]`.

The worker has one core. The broker, the client and a proxy that adds a round trip share the other.
"""

import asyncio
import multiprocessing
import os
import signal
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.bench.measuring import CORES, messages, on_core, process_cpu_seconds
from tests.helpers.kafka import Broker, Pipeline, free_port, wait_until

DOCUMENTS = 200_000
ROUND_TRIP_MS = 30


def _proxy(port, broker_port, delay_ms):
    """Forward each chunk after half of `delay_ms.value`, without holding up those behind it."""

    async def carry(reader, writer):
        loop = asyncio.get_running_loop()
        while chunk := await reader.read(1 << 20):
            loop.call_later(delay_ms.value / 2000, writer.write, chunk)
        loop.call_later(delay_ms.value / 1000, writer.close)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(
            "127.0.0.1", broker_port, limit=1 << 20
        )
        both = carry(reader, far_writer), carry(far_reader, writer)
        await asyncio.gather(*both, return_exceptions=True)

    async def serve():
        await (
            await asyncio.start_server(connect, "127.0.0.1", port, limit=1 << 20)
        ).serve_forever()

    asyncio.run(serve())


def _work_off(pipeline, worker, values):
    """Documents a second, and µs of CPU each, for a backlog that built up during a pause."""
    done = worker.metric("cpsr_documents_total")
    worker.process.send_signal(signal.SIGSTOP)
    for number, value in enumerate(values):
        pipeline.send(value, f"doc-{number}")
        if number % 50_000 == 0:  # before the client's queue is full
            pipeline.flush()
    pipeline.flush()
    ends = pipeline.ends(pipeline.input)
    start, cpu = time.perf_counter(), process_cpu_seconds(worker.process.pid)
    worker.process.send_signal(signal.SIGCONT)
    wait_until(lambda: ends.items() <= pipeline.committed().items(), "the last commit", 300)
    seconds, cpu = time.perf_counter() - start, process_cpu_seconds(worker.process.pid) - cpu
    wait_until(lambda: worker.metric("cpsr_documents_total") == done + len(values), "the count")
    return len(values) / seconds, cpu / len(values) * 1e6


def main(kb, rounds=5):
    os.sched_setaffinity(0, CORES[-1:])
    news = messages("news", ["dev", "train"])
    values = (news * (DOCUMENTS // len(news) + 1))[:DOCUMENTS]
    port, delay_ms = free_port(), multiprocessing.Value("i", 0, lock=False)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        broker = Broker(folder, proxy_port=port)
        stack.callback(broker.stop)
        behind = int(broker.addresses["PROXIED"].rpartition(":")[2])
        proxy = multiprocessing.Process(target=_proxy, args=(port, behind, delay_ms), daemon=True)
        proxy.start()
        stack.callback(proxy.kill)
        runs, measured = {}, defaultdict(list)
        for mode, options in (("at least once", []), ("exactly once", ["--exactly-once"])):
            pipeline = stack.enter_context(closing(Pipeline(broker, kb, folder)))
            settings = {"CPSR_PARTITIONS": "", "CPSR_SESSION_TIMEOUT": "60"}
            options.append(f"--broker=127.0.0.1:{port}")
            worker = pipeline.start_worker(*options, launcher=on_core(CORES[0]), **settings)
            runs[mode] = pipeline, worker.wait_until_ready()
            _work_off(*runs[mode], values[:20_000])
        for _ in range(int(rounds)):
            for delay_ms.value in (0, ROUND_TRIP_MS):
                for mode, run in runs.items():
                    measured[mode, delay_ms.value].append(_work_off(*run, values))
    for (mode, delay), pairs in measured.items():
        rate, cpu = map(median, zip(*pairs, strict=True))
        print(f"{mode}, round trip {delay} ms: {rate:,.0f} documents/s, {cpu:.0f} µs of CPU each")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
