"""Keep each result of `docs.linked` in SQLite exactly once, and print its links.

python examples/consumer.py localhost:9092 results.db
"""

import json
import signal
import sqlite3
import sys

from confluent_kafka import Consumer, KafkaException


def main(broker, database, topic="docs.linked"):
    store = sqlite3.connect(database)
    store.execute("CREATE TABLE IF NOT EXISTS results (source TEXT PRIMARY KEY, key, result)")
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": "cpsr-example-consumer",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",  # for workers that run with --exactly-once
        }
    )
    consumer.subscribe([topic])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        while True:
            if messages := consumer.consume(500, timeout=0.5):
                with store:
                    new = [message for message in messages if keep(store, message)]
                for message in new:
                    show(message)
                consumer.commit()  # only now, so that a crash repeats results and loses none
    finally:
        consumer.close()


def keep(store, message):
    """False for a duplicate, which has the `cpsr-source-id` of an earlier result."""
    if message.error():
        raise KafkaException(message.error())
    headers = dict(message.headers())
    source = headers.get("cpsr-source-id") or headers["cpsr-source"]  # all that 0.2.0 wrote
    row = source.decode(), message.key(), message.value()
    return store.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", row).rowcount > 0


def show(message):
    if message.value() is not None:  # a tombstone has none
        result = json.loads(message.value())
        for annotation in result["annotations"]:
            answer = annotation["entity"]["title"] if annotation["entity"] else "NIL"
            print(result["id"], annotation["text"], answer, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
