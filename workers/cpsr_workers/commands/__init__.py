"""The commands that need Kafka: `worker`, `replay`, `kb update` and `demo`."""
