"""Kafka plumbing: connecting, consuming, producing and managing topics."""
