"""The headers that a worker adds. All others pass through."""

from cpsr_workers.kafka.records import Headers

SOURCE, SOURCE_TIMESTAMP, SOURCE_ID = "cpsr-source", "cpsr-source-timestamp", "cpsr-source-id"
CAUSE, ERROR, OMITTED = "cpsr-cause", "cpsr-error", "cpsr-omitted"
ADDED_HEADERS = {SOURCE, SOURCE_TIMESTAMP, SOURCE_ID, CAUSE, ERROR, OMITTED}


def senders_own(headers: Headers) -> Headers:
    """The headers without those that a worker adds."""
    return [each for each in headers if each[0] not in ADDED_HEADERS]
