"""The headers that a worker adds. All others pass through."""

from collections.abc import Iterable

Headers = list[tuple[str, bytes | None]]

SOURCE, SOURCE_TIMESTAMP = "cpsr-source", "cpsr-source-timestamp"
CAUSE, ERROR, OMITTED = "cpsr-cause", "cpsr-error", "cpsr-omitted"
_OURS = {SOURCE, SOURCE_TIMESTAMP, CAUSE, ERROR, OMITTED}


def senders_own(headers: Iterable[tuple[str, bytes | None]]) -> Headers:
    return [each for each in headers if each[0] not in _OURS]
