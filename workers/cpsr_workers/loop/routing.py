"""What becomes of each record: a result, a forwarded tombstone, or a dead letter."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cpsr import DocumentError, Linker
from cpsr.formats.messages import ENCODINGS, JSON, Encoding
from cpsr.stats import LinkingStats
from cpsr_workers.kafka.headers import (
    CAUSE,
    ERROR,
    OMITTED,
    SOURCE,
    SOURCE_TIMESTAMP,
    Headers,
    senders_own,
)
from cpsr_workers.kafka.outbox import Outbox
from cpsr_workers.kafka.partitioner import spread_values

_log = logging.getLogger(__name__)


@dataclass
class Report:
    stats: LinkingStats = field(default_factory=LinkingStats)
    linked: int = 0
    tombstones: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)


def route(records: Sequence[Any], linker: Linker, results: Outbox, dead_letters: Outbox) -> Report:
    """Put exactly one message for each record into one of the outboxes."""
    report = Report()
    documents = [record for record in records if record.value is not None]
    encodings = [_encoding(record.headers) if record.headers else JSON for record in documents]
    outcomes = iter(linker.link_messages([r.value for r in documents], encodings, report.stats))
    for record, spread in zip(records, spread_values(records), strict=True):
        outcome = None if record.value is None else next(outcomes)
        headers: Headers = [
            (SOURCE, b"%s/%d/%d" % (record.topic.encode(), record.partition, record.offset)),
            (SOURCE_TIMESTAMP, b"%d" % (record.timestamp or 0)),
        ]
        if record.headers:
            headers[:0] = senders_own(record.headers)
        if isinstance(outcome, DocumentError):
            error = outcome
        elif record.key is None and results.topic.is_compacted:
            error = DocumentError("invalid", f"{results.topic.name} is compacted and needs a key")
        elif results.add(spread, record.key, outcome, headers):
            if outcome is None:
                report.tombstones += 1
            continue
        else:
            limit = f"the {results.topic.max_bytes:,} bytes that {results.topic.name} takes"
            error = DocumentError("too_large", f"the result is over {limit}")
        _add_dead_letter(record, spread, headers, error, dead_letters)
        report.dead_letters[error.cause] += 1
    report.linked = len(records) - report.tombstones - report.dead_letters.total()
    report.stats.lap("pack")
    return report


def _encoding(headers: Headers) -> Encoding:
    for name, value in reversed(headers):
        if name.lower() == "content-type":
            media_type = (value or b"").partition(b";")[0].strip().lower()
            return ENCODINGS.get(media_type.decode("latin-1"), JSON)
    return JSON


def _add_dead_letter(
    record: Any, spread: int, headers: Headers, error: DocumentError, outbox: Outbox
) -> None:
    # The error's text can quote the document, so the log has only the cause.
    place = f"{record.topic}/{record.partition}/{record.offset}"
    fields = {"source": place, "cause": error.cause}
    _log.warning("%s is a dead letter: %s", place, error.cause, extra=fields)
    why: Headers = [(CAUSE, error.cause.encode()), (ERROR, error.message.encode(errors="replace"))]
    if not outbox.add(spread, record.key, record.value, headers + why):
        source = headers[-2:]
        if not outbox.add(spread, None, b"", [*source, *why, (OMITTED, b"true")]):
            raise RuntimeError(f"{outbox.topic.name} has no room for even an empty dead letter")
