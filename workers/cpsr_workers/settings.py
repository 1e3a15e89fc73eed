"""What a worker can be told."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Settings:
    broker: str = "localhost:9092"
    group: str = "cpsr"
    input_topic: str = "docs.in"
    output_topic: str = "docs.linked"
    dead_letter_topic: str = "docs.dlq"
    manage_topics: bool = True
    partitions: int = 12
    broker_timeout: float = 60
    session_timeout: float = 10
    web_host: str = "127.0.0.1"
    web_port: int = 6066

    @property
    def connection(self) -> dict[str, Any]:
        """What every aiokafka client is given."""
        return {
            "bootstrap_servers": [address.strip() for address in self.broker.split(",")],
            "client_id": "cpsr",
            # Added partitions are seen only when the metadata is read again.
            "metadata_max_age_ms": 10_000,
        }
