"""Counts and stage times of some linking, for metrics."""

from collections import Counter, defaultdict
from time import perf_counter


class LinkingStats:
    """What some calls of `Linker.link_messages` did, for the caller's metrics.

    `via` and `nil` count mentions by those fields of their annotations, `iterations` counts
    cliques, and `seconds` holds the time of each stage.
    """

    def __init__(self) -> None:
        self.via: Counter[str] = Counter()
        self.nil: Counter[str] = Counter()
        self.iterations = 0
        self.inexact_documents = 0
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._last = perf_counter()

    def lap(self, stage: str) -> None:
        """Charge the time since the last lap to `stage`."""
        now = perf_counter()
        self.seconds[stage] += now - self._last
        self._last = now
