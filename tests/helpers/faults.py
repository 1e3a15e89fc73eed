"""A seeded run of faults against real workers, and a checker that shares no code with them."""

import json
import random
import signal
import time
from collections import Counter

import psutil
from confluent_kafka.admin import NewPartitions

from tests.helpers.kafka import header, wait_until

# A worker is paused while its backlog is sent. In a clean run that must not cost it its session.
SHORT_SESSION, LONG_SESSION = 4, 60
_MOST_WORKERS, _KEYS = 4, 500
_NAMES = ["Page", "Kashmir", "Knebworth", "Google", "Brin", "India", "Pakistan", "Led Zeppelin"]
CPSR = ("-m", "cpsr")
# The worker, but for one mistake.
COMMITS_FIRST = (
    "-c",
    "import cpsr.cli, cpsr_workers.loop.batch_loop as module\n"
    "handle = module.BatchLoop._handle\n"
    "async def commit_first(self, *batch):\n"
    "    await self._source.commit()\n"
    "    await handle(self, *batch)\n"
    "module.BatchLoop._handle = commit_first\n"
    "cpsr.cli.main()",
)


def new_document(number):
    """Known names, and one that was never seen before."""
    *texts, stem = (_NAMES[(number >> shift) % len(_NAMES)] for shift in (0, 3, 6, 9))
    texts.append(f"{stem} N{number:x}")
    return json.dumps({"id": number, "mentions": [{"text": text} for text in texts]}).encode()


class FaultRun:
    """Each fault strikes in the middle of a burst of documents."""

    def __init__(self, pipeline, seed, burst, workers=2, session=SHORT_SESSION, program=CPSR):
        self.pipeline, self._rng, self._burst = pipeline, random.Random(seed), burst
        self._session, self._program = session, program
        self.documents, self.aborted, self.poison = set(), set(), []
        self.faults, self.problems = Counter(), []
        self._workers = []
        for _ in range(workers):
            self._start_worker()
        for worker in self._workers:
            worker.wait_until_ready()

    def strike(self, faults):
        for fault in self._rng.sample(faults, len(faults)):
            fault(self)
            self.faults[fault.__name__] += 1
            self._see_every_worker_work(fault.__name__)

    def kill(self):
        self._replace(signal.SIGKILL)

    def terminate(self):
        self._replace(signal.SIGTERM)

    def freeze(self):
        victim = self.busy_worker()
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(self._session + self._rng.uniform(1.5, 3))
        victim.process.send_signal(signal.SIGCONT)

    def join(self):
        if len(self._workers) == _MOST_WORKERS:
            self._stop(self._workers[0], signal.SIGTERM)
        newcomer = self._start_worker()
        wait_until(lambda: newcomer.get("/healthz")[0], "the new worker", 240)
        self.send(self._burst)

    def leave(self):
        if len(self._workers) == 1:
            self._start_worker().wait_until_ready()
        self._stop(self.busy_worker(), signal.SIGINT)

    def restart_broker(self):
        self.busy_worker()
        self.pipeline.broker.stop(self._rng.choice([signal.SIGKILL, signal.SIGTERM]))
        self.pipeline.broker.start()

    def add_partitions(self):
        pipeline, before = self.pipeline, len(self.pipeline.partitions(self.pipeline.input))
        self.busy_worker()
        pipeline.broker.admin.create_partitions([NewPartitions(pipeline.input, before + 2)])[
            pipeline.input
        ].result()
        wait_until(lambda: len(pipeline.partitions(pipeline.input)) > before, "the partitions")
        pipeline.producer = pipeline.new_producer()  # which sees them at once
        self.send(self._burst // 4)

    def abort_transaction(self):
        producer = self.pipeline.new_producer(**{"transactional.id": self.pipeline.group})
        producer.init_transactions()
        for ledger in (self.aborted, self.documents, self.aborted):
            producer.begin_transaction()
            for _ in range(self._burst // 20):
                producer.produce(self.pipeline.input, *self._next(ledger))
            producer.flush()
            self.send(self._burst // 3)
            if ledger is self.aborted:
                producer.abort_transaction()
            else:
                producer.commit_transaction()

    def send_poison(self):
        self.send(self._burst // 2)
        for value in (
            b"",
            b"\xff\xfe",
            b'{"mentions": 1}',
            b"[" * 100_000,
            self._rng.randbytes(99),
        ):
            self.poison.append(self.pipeline.send(value))
        self.poison.append(self.pipeline.send_at_the_limit(b'{"mentions": []}'))
        self.pipeline.send_with_bad_header(self._next(self.documents)[0])
        self.send(self._burst // 2)

    def check(self):
        """Returns the number of duplicates, and all that went wrong."""
        self.pipeline.wait_until_committed()
        first, latest, ids, duplicates = {}, {}, Counter(), 0
        problems = Counter(self.problems)
        for topic in (self.pipeline.output, self.pipeline.dlq):
            for message in self.pipeline.stream(topic):
                source = header(message, "cpsr-source")
                content = topic, hash((message.key(), message.value(), *message.headers()))
                if source in first:
                    duplicates += 1
                    problems["duplicates that differ"] += first[source] != content
                    continue
                first[source] = content
                if topic == self.pipeline.output:
                    ids[json.loads(message.value())["id"]] += 1
                    partition, _, offset = source.rpartition("/")
                    lane = partition, message.key()
                    problems["out of order"] += latest.get(lane, -1) > int(offset)
                    latest[lane] = int(offset)
        letters = {source for source, (topic, _) in first.items() if topic == self.pipeline.dlq}
        poison = {delivery["source"] for delivery in self.poison}
        problems["lost"] = len(self.documents - ids.keys()) + len(poison - letters)
        problems["from an aborted transaction"] = len(self.aborted & ids.keys())
        problems["good, yet dead letters"] = len(letters - poison)
        problems["under two sources"] = ids.total() - len(ids)
        return duplicates, dict(+problems)

    def _next(self, ledger):
        number = len(self.documents) + len(self.aborted)
        ledger.add(number)
        return new_document(number), f"key-{number % _KEYS}"

    def send(self, count):
        for _ in range(count):
            self.pipeline.send(*self._next(self.documents))
        self.pipeline.flush()

    def _start_worker(self):
        timeout = str(self._session)
        worker = self.pipeline.start_worker(program=self._program, CPSR_SESSION_TIMEOUT=timeout)
        self._workers.append(worker)
        return worker

    def busy_worker(self):
        """One that is part of the way through a backlog, by its CPU time."""
        victim = self._rng.choice(self._workers)
        process = psutil.Process(victim.process.pid)
        process.suspend()
        self.send(self._burst)
        moment = sum(process.cpu_times()[:2]) + self._rng.uniform(0.015, 0.06)
        process.resume()
        deadline = time.monotonic() + 2
        while sum(process.cpu_times()[:2]) < moment and time.monotonic() < deadline:
            time.sleep(0.002)
        return victim

    def _stop(self, worker, how):
        self._workers.remove(worker)
        if (status := worker.stop(how)) and how != signal.SIGKILL:
            self.problems.append(f"stops with status {status}")

    def _replace(self, how):
        self._stop(self.busy_worker(), how)
        self._start_worker()

    def _see_every_worker_work(self, after):
        for worker in self._workers:
            worker.wait_until_ready()
        done = {worker: worker.metric("cpsr_documents_total") for worker in self._workers}
        deadline = time.monotonic() + 90
        while done and time.monotonic() < deadline:
            self.send(40)
            time.sleep(0.2)
            done = {w: n for w, n in done.items() if w.metric("cpsr_documents_total") <= n}
        self.problems += [f"workers idle after {after}"] * len(done)


CLEAN = [FaultRun.terminate, FaultRun.join, FaultRun.leave]
FAULTS = [
    *CLEAN,
    FaultRun.kill,
    FaultRun.freeze,
    FaultRun.restart_broker,
    FaultRun.add_partitions,
    FaultRun.abort_transaction,
    FaultRun.send_poison,
]


def losses_when_committing_first(pipeline, seed):
    """A kill can fall between two batches, so it is tried a few times."""
    run = FaultRun(pipeline, seed, burst=8_000, workers=1, program=COMMITS_FIRST)
    for _ in range(6):
        run.strike([FaultRun.kill])
        if lost := run.check()[1].get("lost"):
            return lost
    return 0
