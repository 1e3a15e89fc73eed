"""Our Avro, Protobuf and Arrow writers, checked by each format's own library."""

import io
import json

import fastavro
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import UNSET

from cpsr import Alternative, Annotation, Entity, Metrics, Result
from cpsr.formats.arrow_results import NO_RESULT, result_columns
from cpsr.formats.binary_results import as_avro, as_protobuf
from cpsr.formats.messages import JSON, MSGPACK
from cpsr.formats.schema_texts import avro_schema, protobuf_schema
from tests.helpers.results import protobuf_class, without_blanks

AVRO = fastavro.parse_schema(json.loads(avro_schema(Result)))
# Each size at which MessagePack or a varint needs another byte.
TEXTS = st.text(max_size=5) | st.sampled_from([31, 32, 128, 256, 70_000]).map("x".__mul__)
NUMBERS = st.integers(0, 53).map(lambda bits: 2**bits - 1)


def maybe(values):
    return st.none() | values


def lists(items):
    return st.lists(items, max_size=2) | items.map(lambda item: [item] * 17)


ENTITIES = st.builds(
    Entity,
    TEXTS,
    maybe(TEXTS),
    st.none(),
    attributes=maybe(st.dictionaries(TEXTS, TEXTS, max_size=2)),
)
ANNOTATIONS = st.builds(
    Annotation,
    TEXTS,
    maybe(ENTITIES),
    start=maybe(NUMBERS),
    confidence=st.just(UNSET) | maybe(st.floats(0, 1)),
    alternatives=st.just(()) | lists(st.builds(Alternative, st.text(), maybe(st.floats(0, 1)))),
    field=maybe(TEXTS),
)
RESULTS = st.builds(
    Result,
    maybe(TEXTS | st.integers(-(2**63), 2**63 - 1)),
    TEXTS,
    NUMBERS,
    maybe(TEXTS),
    TEXTS,
    lists(ANNOTATIONS),
    st.builds(Metrics, NUMBERS, NUMBERS, NUMBERS, st.booleans()),
)


def plain(result):
    return without_blanks(json.loads(JSON.dump(result)))


@settings(max_examples=60)
@given(RESULTS, st.sampled_from([(UNSET, None), ("a", "a"), ({"a": [1]}, '{"a":[1]}')]))
def test_avro_and_protobuf_hold_what_json_does(result, metas):
    expected = plain(result) | without_blanks({"meta": metas[1]})
    result.meta = metas[0]
    stream = io.BytesIO(as_avro(result))
    assert without_blanks(fastavro.schemaless_reader(stream, AVRO)) == expected
    assert stream.read() == b""

    message = protobuf_class(protobuf_schema(Result)).FromString(as_protobuf(result))
    text_id = {} if result.id is None else {"id": str(result.id)}
    assert message == type(message)(**expected | text_id)


@settings(max_examples=40)
@given(st.lists(maybe(RESULTS), max_size=4))
def test_arrow_holds_what_json_does(results):
    columns = result_columns([MSGPACK.dump(each) if each else NO_RESULT for each in results])
    table = pa.table(columns)
    table.validate(full=True)
    rows = table.to_pylist(maps_as_pydicts="strict")
    for row, result in zip(rows, results, strict=True):
        expected = plain(result) if result else {}
        expected.pop("id", None)
        assert without_blanks(row) == expected
        assert (row["annotations"] is None) == (result is None)
        assert all(each["alternatives"] is not None for each in row["annotations"] or [])
