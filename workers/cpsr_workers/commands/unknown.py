"""`cpsr unknown`: counting the results in files or on a topic, and listing the unknown names."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cpsr import CpsrError
from cpsr.cli.tables import print_table
from cpsr.unknown.ranking import UnknownName, unknown_names
from cpsr.unknown.reading import read_results
from cpsr.unknown.table import other_variants, write_table
from cpsr.unknown.tally import Tally, open_tally
from cpsr_workers.commands.result_records import ResultDecoder
from cpsr_workers.kafka.cluster import connected
from cpsr_workers.kafka.connection import Connection
from cpsr_workers.kafka.consumer import Consumer
from cpsr_workers.kafka.contact import in_time, run_command, running
from cpsr_workers.kafka.headers import SOURCE_ID, SOURCE_TIMESTAMP
from cpsr_workers.kafka.records import Record
from cpsr_workers.registry.options import RegistryOptions

_WIDEST_CELL = 32
_MOST_TIMESTAMP_DIGITS = 18


class ResultTopic(NamedTuple):
    """A topic of results, how to reach it, and how many of its last hours to read."""

    name: str
    connection: Connection
    registry: RegistryOptions
    hours: float | None


def list_unknown(source: Sequence[Path] | ResultTopic, top: int, out: Path | None) -> None:
    """Print the first `top` unknown names, or write them to `out`."""
    if out and (out.suffix.lower() != ".csv" or out.is_dir() or not out.parent.is_dir()):
        raise CpsrError(f"cannot write the table to {out}; name a .csv file, in a folder")
    if out and out.exists():
        raise CpsrError(f"{out} exists, and may hold your edits; name a new file")
    with open_tally() as tally:
        if isinstance(source, ResultTopic):
            run_command(_count_topic(source, tally))
        else:
            for result in read_results(source):
                tally.add(result)
        documents = tally.settle()
        names = unknown_names(tally, top)
    if out:
        write_table(names, out)
    elif names:
        header = ["name", "type", "variants", "named with", "samples", "documents", "recent"]
        print_table(header, map(_shown, names), text_columns=5)
    found = f"{len(names):,} names from {documents:,} documents"
    origin = f" on {source.name}" if isinstance(source, ResultTopic) else ""
    print(f"cpsr: {found}{origin}{f', written to {out}' if out else ''}", file=sys.stderr)


def _shown(name: UnknownName) -> list[object]:
    counts = name.counts
    lists = other_variants(name), counts.related, counts.samples
    texts = [name.title, name.type or "", *map(" | ".join, lists)]
    cut = [text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…" for text in texts]
    return [*cut, f"{counts.documents:,}", f"{counts.recent:,}"]


async def _count_topic(topic: ResultTopic, tally: Tally) -> None:
    """Add the results that the topic holds now. No group is joined, and nothing is committed."""
    decoder, unread = ResultDecoder(topic.registry, topic.connection), 0
    async with connected(topic.connection) as cluster:
        if not await cluster.has_topic(topic.name):
            raise CpsrError(f"there is no topic {topic.name}; name it with --output-topic")
    async with running(Consumer(topic.connection)) as consumer:
        offsets = await consumer.offsets_of(topic.name)
        if topic.hours is not None:
            since = int(max(time.time() - 3600 * topic.hours, 0) * 1000)
            async with in_time(topic.connection):
                firsts = await consumer.offsets_for_times(dict.fromkeys(offsets, since))
            offsets = {at: range(x.offset, offsets[at].stop) for at, x in firsts.items() if x}
        async for record in consumer.read(offsets):
            if result := decoder.decode(record):
                tally.add(result, *_time_and_name(record))
            else:
                unread += record.value is not None or record.is_omitted
    if unread:
        print(f"cpsr: passed over {unread:,} records that are not results", file=sys.stderr)


def _time_and_name(record: Record) -> tuple[int, str | None]:
    """When the document was sent, and what stands for its id if it has none."""
    headers = dict(record.headers)
    sent, name = headers.get(SOURCE_TIMESTAMP) or b"", headers.get(SOURCE_ID)
    is_given = sent.isdigit() and len(sent) <= _MOST_TIMESTAMP_DIGITS
    return int(sent) if is_given else record.timestamp, name.decode("latin-1") if name else None
