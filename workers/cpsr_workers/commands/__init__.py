"""The commands that need Kafka: `worker`, `replay`, `kb update` and `demo`."""

from cpsr_workers.commands.cli import register

__all__ = ["register"]
