"""Avro, Protobuf and JSON Schema in Confluent's framing, with the schemas from a registry."""
