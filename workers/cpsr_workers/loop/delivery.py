"""The commit protocol, which is why no document is lost: what is not delivered is not committed.

Faust's agents acknowledge a message even when handling or sending it fails, so none is used.
"""

import logging
import time
import uuid

from cpsr import CpsrError
from cpsr.stats import LinkingStats
from cpsr_workers.kafka.cluster import Cluster
from cpsr_workers.kafka.headers import SOURCE
from cpsr_workers.kafka.offsets import commit_offsets
from cpsr_workers.kafka.producer import Producer, StaleProducerError
from cpsr_workers.kafka.records import Message
from cpsr_workers.loop.metrics import WorkerMetrics
from cpsr_workers.loop.routing import LinkedBatch, cause_of, dead_letter, without_document
from cpsr_workers.loop.settings import Settings

# A killed worker's transaction holds up the readers until it times out, so that is kept short.
_LEAST_TRANSACTION_SECONDS = 10
_TRIES = 8

_log = logging.getLogger(__name__)


class Delivery:
    """Sends linked batches and commits their offsets, in a transaction under `--exactly-once`."""

    def __init__(self, cluster: Cluster, settings: Settings, metrics: WorkerMetrics) -> None:
        self._cluster, self._settings, self._metrics = cluster, settings, metrics
        # The group's generation fences a worker that was replaced, so any new id will do.
        self.producer = Producer(
            cluster,
            f"{settings.group}-{uuid.uuid4()}" if settings.exactly_once else None,
            max(settings.session_timeout, _LEAST_TRANSACTION_SECONDS),
        )

    async def deliver(self, batches: list[LinkedBatch]) -> bool:
        """Deliver and commit batches of one assignment. False if the group refuses the commit."""
        for _ in range(_TRIES):
            try:
                return await self._try(batches)
            except StaleProducerError as error:
                problem = str(error)
            _log.warning("%s; sending the batch again", problem)
            await self.producer.reset()
        raise CpsrError(f"{problem}, {_TRIES} times; on a slow network, raise --session-timeout")

    async def _try(self, batches: list[LinkedBatch]) -> bool:
        stats, last = LinkingStats(), batches[-1]
        results = [message for batch in batches for message in batch.results]
        letters = [message for batch in batches for message in batch.dead_letters]

        # 1. Wait until the broker has every result. One that it refuses becomes a dead letter.
        results, refused = await self._send_results(results)
        letters += refused
        # 2. Wait until it has every dead letter.
        await self._send_dead_letters(letters)
        stats.lap("deliver")
        # 3. Only then commit. Any failure before this leaves the records to be read again.
        is_committed = await commit_offsets(
            self._cluster, self.producer, last.assignment, last.offsets
        )
        stats.lap("commit")

        # 4. Count what the readers can see.
        if is_committed or not self._settings.exactly_once:
            self._report(batches, results, letters, stats)
        return is_committed

    async def _send_results(self, results: list[Message]) -> tuple[list[Message], list[Message]]:
        """The results that the topic took, and dead letters for the others."""
        topic = self._settings.output_topic
        answer, letters = await self.producer.send(topic, results), []
        for result in answer.too_large:
            size = len(result.key or b"") + len(result.value or b"")
            problem = f"{topic} refused the result as too large, at {size:,} bytes"
            letters.append(dead_letter(result, "too_large", problem))
        for result in answer.invalid:
            why = "; a compacted topic needs a key" if result.key is None else ""
            letters.append(dead_letter(result, "invalid", f"{topic} refused the result{why}"))
        if refused := {id(result) for result in answer.refused}:
            results = [result for result in results if id(result) not in refused]
        return results, letters

    async def _send_dead_letters(self, letters: list[Message]) -> None:
        topic = self._settings.dead_letter_topic
        refused = (await self.producer.send(topic, letters)).refused
        if (await self.producer.send(topic, map(without_document, refused))).refused:
            raise CpsrError(f"{topic} refuses even a dead letter without its document")

    def _report(
        self,
        batches: list[LinkedBatch],
        results: list[Message],
        letters: list[Message],
        stats: LinkingStats,
    ) -> None:
        for letter in letters:
            # The error's text can quote the document, so the log has only the cause.
            source, cause = (dict(letter.headers)[SOURCE] or b"").decode(), cause_of(letter)
            fields = {"source": source, "cause": cause}
            _log.warning("%s is a dead letter: %s", source, cause, extra=fields)
        self._metrics.record_stats(stats)
        for batch in batches:
            if batch.results or batch.dead_letters:
                self._metrics.record_stats(batch.stats)
                self._metrics.batch_seconds.observe(time.monotonic() - batch.read_at)
        self._metrics.record_messages(results, letters)
