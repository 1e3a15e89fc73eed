"""Apache Kafka 4 on loopback, fetched from Maven Central, and workers and clients for it."""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2/"
JARS = Path(__file__).parents[1] / ".cache" / "kafka"


def why_no_java():
    if not shutil.which("java"):
        return "Apache Kafka needs Java 17 or later, and there is no `java` on the PATH"
    # Java 8 does not know this option, and the banner's form varies.
    banner = subprocess.run(["java", "--version"], capture_output=True, text=True).stdout.split()
    if len(banner) < 2 or int(banner[1].replace("-", ".").split(".")[0]) < 17:
        return "Apache Kafka needs Java 17 or later, and this `java` is older"
    return None


def fetch_jars():
    """The broker and its dependencies, as pinned with their SHA-256 in kafka-jars.txt."""

    def fetch(line):
        digest, path = line.split()
        jar = JARS / Path(path).name
        if not jar.exists() or hashlib.sha256(jar.read_bytes()).hexdigest() != digest:
            with urllib.request.urlopen(MAVEN_CENTRAL + path, timeout=180) as response:
                content = response.read()
            assert hashlib.sha256(content).hexdigest() == digest, f"{path} has changed"
            jar.write_bytes(content)
        return str(jar)

    JARS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        pinned = Path(__file__).with_name("kafka-jars.txt").read_text().splitlines()
        return os.pathsep.join(pool.map(fetch, pinned))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Broker:
    """One KRaft node."""

    def __init__(self, folder, launcher=()):
        self.port, controller = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._folder = folder
        self._java = [*launcher, "java", "-Xmx1g", "-XX:+UseSerialGC", "-cp", fetch_jars()]
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
        }
        self._properties = folder / "server.properties"
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        storage = ["kafka.tools.StorageTool", "format", "-t", "Y3Bzci10ZXN0LWJyb2tlcg", "-c"]
        subprocess.run([*self._java, *storage, self._properties], check=True, capture_output=True)
        self.start()
        self.admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def start(self):
        log = self._folder / "broker.log"
        with log.open("wb") as output:
            command = [*self._java, "kafka.Kafka", self._properties]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)

        def has_started():
            assert self.process.poll() is None, log.read_text()[-3000:]
            return "Kafka Server started" in log.read_text()

        wait_until(has_started, "the broker")

    def stop(self):
        self.process.kill()
        self.process.wait()


class Worker:
    def __init__(self, command, environment, folder):
        self.port = free_port()
        self._log = folder / f"worker-{self.port}.log"
        with self._log.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, f"--web-port={self.port}"],
                env=environment,
                cwd=folder,
                stdout=output,
                stderr=output,
            )

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        """The status and the text; (None, "") if nothing listens."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log
            return self.get("/readyz")[0] == 200

        wait_until(is_ready, "the worker to be ready", 240)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(90)


class Pipeline:
    """Topics and a group of their own on a shared broker, with the workers that serve them."""

    def __init__(self, broker, kb, folder, prefix=None):
        self.broker, self.kb, self._folder = broker, kb, folder
        prefix = prefix or uuid.uuid4().hex[:8]
        self.group = f"{prefix}-group"
        self.input, self.output, self.dlq = (f"{prefix}.{end}" for end in ("in", "linked", "dlq"))
        self.workers = []
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        return Producer(
            {
                "bootstrap.servers": self.broker.address,
                "message.max.bytes": 40 << 20,
                "partitioner": "murmur2_random",  # Java's
                "sticky.partitioning.linger.ms": 0,
                "enable.idempotence": True,
                "log_level": 0,
                **settings,
            }
        )

    def new_consumer(self, topic):
        consumer = Consumer(
            {
                "bootstrap.servers": self.broker.address,
                "group.id": "reader",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
                "log_level": 0,
            }
        )
        consumer.assign(
            [TopicPartition(topic, n, OFFSET_BEGINNING) for n in self.partitions(topic)]
        )
        return consumer

    def create(self, topic, partitions=2, **config):
        config = {name.replace("_", "."): str(value) for name, value in config.items()}
        new = NewTopic(topic, partitions, 1, config=config)
        self.broker.admin.create_topics([new])[topic].result()
        wait_until(lambda: self.partitions(topic), "the new topic")

    def partitions(self, topic):
        return sorted(self.broker.admin.list_topics(topic, timeout=30).topics[topic].partitions)

    def start_worker(self, *options, launcher=(), **variables):
        environment = {
            **os.environ,
            "CPSR_KB": str(self.kb),
            "CPSR_BROKER": self.broker.address,
            "CPSR_GROUP": self.group,
            "CPSR_INPUT_TOPIC": self.input,
            "CPSR_OUTPUT_TOPIC": self.output,
            "CPSR_DEAD_LETTER_TOPIC": self.dlq,
            "CPSR_PARTITIONS": "4",
            "CPSR_SESSION_TIMEOUT": "4",
            **variables,
        }
        command = [*launcher, sys.executable, "-m", "cpsr", "worker", *options]
        self.workers.append(Worker(command, environment, self._folder))
        return self.workers[-1]

    def send(self, value, key=None, **options):
        """Queue a message. The dict returned gets its `source` once it is delivered."""
        delivery = {}

        def delivered(error, message):
            assert error is None, error
            delivery["source"] = f"{message.topic()}/{message.partition()}/{message.offset()}"

        self.producer.produce(self.input, value, key, on_delivery=delivered, **options)
        return delivery

    def flush(self):
        assert self.producer.flush(60) == 0

    def _ends(self, topic):
        consumer = self.new_consumer(topic)
        try:
            partitions = (TopicPartition(topic, n) for n in self.partitions(topic))
            return {p.partition: consumer.get_watermark_offsets(p, 30)[1] for p in partitions}
        finally:
            consumer.close()

    def committed(self):
        request = [ConsumerGroupTopicPartitions(self.group)]
        offsets = self.broker.admin.list_consumer_group_offsets(request)[self.group].result()
        return {each.partition: each.offset for each in offsets.topic_partitions}

    def wait_until_committed(self):
        self.flush()
        ends = {partition: end for partition, end in self._ends(self.input).items() if end}
        wait_until(lambda: ends.items() <= self.committed().items(), "the last commit", 180)

    def read(self, topic):
        """All that the topic holds now."""
        count, messages = sum(self._ends(topic).values()), []
        consumer = self.new_consumer(topic)

        def has_all():
            messages.extend(consumer.consume(10_000, 0.05))
            return len(messages) >= count

        wait_until(has_all, f"{count} messages on {topic}")
        consumer.close()
        return messages

    def close(self):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)


def header(message, name):
    return dict(message.headers() or []).get(name, b"").decode()
