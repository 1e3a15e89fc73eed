"""All that touches Kafka: the worker and its demo."""
