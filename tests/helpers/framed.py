"""A company's Avro, Protobuf and JSON Schema records, through Confluent's own serializers."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.json_format import MessageToDict

from tests.helpers.results import protobuf_class, without_blanks
from tests.helpers.sources import ROOT

KINDS = "avro", "protobuf", "json"


def _record(name, **types):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in types.items()],
    }


def writers_schema(kind, is_evolved=False):
    """For the records of `tests.helpers.archives`. The evolved schema has more fields, in front."""
    if kind == "avro":
        spans = {"type": "array", "items": _record("Span", start="int", end="int")}
        schema = _record(
            "Article",
            uuid="long",
            story=_record("Story", body="string"),
            found=spans,
            feed="string",
        )
        added = [{"name": "lang", "type": ["null", "string"], "default": None}] * is_evolved
        return json.dumps(schema | {"fields": added + schema["fields"]})
    if kind == "protobuf":
        return f"""syntax = "proto3";
            message Span {{ int32 start = 1; int32 end = 2; string label = 3; }}
            message Article {{
              message Story {{ string body = 1; }}
              {"string lang = 9;" * is_evolved}
              int64 uuid = 1; Story story = 2; repeated Span found = 3; string feed = 4;
            }}"""
    added = {"lang": {"type": "string"}} if is_evolved else {}
    return json.dumps({"title": "Article", "properties": {"uuid": {"type": "integer"}} | added})


def serializer(url, topic, kind, schema, message="Article"):
    """A function from a record to its framed bytes."""
    client, context = SchemaRegistryClient({"url": url}), SerializationContext(topic, "value")
    if kind == "protobuf":
        message_type = protobuf_class(schema, message)
        write = ProtobufSerializer(message_type, client)
        return lambda record: write(message_type(**record), context)
    write = AvroSerializer(client, schema) if kind == "avro" else JSONSerializer(schema, client)
    return lambda record: write(record, context)


def deserializer(url, topic, kind):
    """A function from a framed result to what its JSON would hold."""
    client, context = SchemaRegistryClient({"url": url}), SerializationContext(topic, "value")
    if kind == "protobuf":
        read = ProtobufDeserializer(
            protobuf_class((ROOT / "schemas" / "result.proto").read_text()), {}, client
        )
    else:
        read = AvroDeserializer(client) if kind == "avro" else JSONDeserializer(None, None, client)

    def plain(value):
        result = read(value, context)
        if kind == "protobuf":
            result = _with_numbers(MessageToDict(result, always_print_fields_with_no_presence=True))
        if kind != "json" and result.get("meta"):
            result["meta"] = json.loads(result["meta"])
        return without_blanks(result)

    return plain


def _with_numbers(value):
    """Protobuf's JSON has 64-bit integers as text."""
    if isinstance(value, dict):
        numbers = "id", "updates", "start", "end", "mentions", "candidates", "iterations"
        return {key: int(x) if key in numbers else _with_numbers(x) for key, x in value.items()}
    return list(map(_with_numbers, value)) if isinstance(value, list) else value
