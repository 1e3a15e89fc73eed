"""Whether the worker is alive and whether it is ready, each with the reason if not."""

from asyncio import Event
from collections.abc import Callable
from time import monotonic

# Longer than any batch or rebalance may take.
STALL_SECONDS = 360
_CONTACT_SECONDS = 6


class Health:
    """The state behind `/healthz` and `/readyz`, which the worker's parts keep current."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._progressed = clock()
        self._contacted = -float("inf")
        self.is_in_group = False
        self.has_input_topic = True
        self.is_stopping = False
        self.has_updates = Event()  # set while the KB is current, and only then is anything linked
        self.failure: BaseException | None = None

    def note_progress(self) -> None:
        """A batch was finished, or there was none to do."""
        self._progressed = self._clock()

    def note_contact(self) -> None:
        """The broker has just answered."""
        # A restart cannot bring the broker back, so the time without it is not held as a stall.
        if not self.has_contact():
            self.note_progress()
        self._contacted = self._clock()

    def why_unhealthy(self) -> str | None:
        """Why the worker should be restarted, or None."""
        if self.failure:
            return "failed"
        if self.has_contact() and self._clock() - self._progressed > STALL_SECONDS:
            return "stalled"
        return None

    def why_unready(self) -> str | None:
        """Why the worker cannot link documents now, or None."""
        if self.is_stopping:
            return "stopping"
        if not self.has_contact():
            return "no answer from the broker"
        if not self.has_updates.is_set():
            return "catching up with the KB updates"
        if not self.has_input_topic:
            return "the input topic is missing"
        return self.why_unhealthy() if self.is_in_group else "joining the consumer group"

    def has_contact(self) -> bool:
        """Whether the broker answered in the last few seconds."""
        return self._clock() - self._contacted < _CONTACT_SECONDS
