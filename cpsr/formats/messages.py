"""Documents and results as JSON or MessagePack."""

from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, Raw, Struct

from cpsr.documents import MAX_DOCUMENT_BYTES, MAX_META_DEPTH, MAX_RESULT_BYTES, Document, Result
from cpsr.errors import DocumentError
from cpsr.formats.ner_shapes import (
    MentionLists,
    SentDocument,
    has_native_mentions,
    with_ner_mentions,
)

_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _EncodedDocument(SentDocument):
    # Left encoded, so that it comes back byte for byte: long decimals, extension types and all.
    meta: Raw = UNSET  # type: ignore[assignment]
    # Only whether these were sent matters here, so they are not decoded either.
    entities: Raw = None  # type: ignore[assignment]
    Entities: Raw = None  # type: ignore[assignment]
    ents: Raw = None  # type: ignore[assignment]


class _Identified(Struct):
    id: str | int | None = None


@dataclass(frozen=True)
class Encoding:
    """A wire format, JSON or MessagePack. `parse` and `dump` read and write any value in it.

    >>> JSON.decode(b'{"id": 7, "mentions": [{"text": "Page"}]}').mentions[0].text
    'Page'
    """

    name: str
    parse: Callable[..., Any]
    parse_document: Callable[[bytes], SentDocument]
    parse_meta: Callable[[Raw], Any]
    dump: Callable[[Any], bytes]

    def decode(self, message: bytes) -> Document:
        """The document in a message, with its mentions in any NER's shape. Raises DocumentError."""
        if len(message) > MAX_DOCUMENT_BYTES:
            raise DocumentError("too_large", f"the document is over {MAX_DOCUMENT_BYTES:,} bytes")
        message = message.removeprefix(BOM_UTF8)
        try:
            document: Document = self.parse_document(message)
            if not has_native_mentions(document):
                document = with_ner_mentions(
                    document, self.parse(message, type=MentionLists), self.parse
                )
            if document.meta is not UNSET and _is_too_deep(self.parse_meta(document.meta)):
                raise RecursionError
        except msgspec.ValidationError as error:
            raise DocumentError("invalid", f"not a document: {error}", self._id(message)) from None
        except RecursionError:
            problem = f"the document is nested more than {MAX_META_DEPTH} levels deep"
            raise DocumentError("too_large", problem, self._id(message)) from None
        except UnicodeDecodeError:
            raise DocumentError("malformed", "a string is not valid UTF-8") from None
        except msgspec.DecodeError as error:
            raise DocumentError("malformed", f"not valid {self.name}: {error}") from None
        return document

    def encode(self, result: Result) -> bytes:
        """The result as a message. Raises DocumentError if that is over the size limit."""
        message = self.dump(result)
        if len(message) > MAX_RESULT_BYTES:
            problem = f"the result is over {MAX_RESULT_BYTES:,} bytes"
            raise DocumentError("too_large", problem, result.id)
        return message

    def _id(self, message: bytes) -> str | int | None:
        """The id of a faulty document, if it has one that can be read."""
        try:
            identified: _Identified = self.parse(message, type=_Identified)
        except _UNREADABLE:
            return None
        return identified.id


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_META_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [x for item in containers for x in (item.values() if type(item) is dict else item)]
    return True


def as_document(document: Document | Mapping[str, Any]) -> Document:
    """A mapping as a Document, read as a message would be. Raises DocumentError.

    >>> as_document({"text": "Page", "ents": [{"start": 0, "end": 4, "label": "PER"}]}).mentions
    [Mention(start=0, end=4, text=None, label='PER', pin=None)]
    """
    if isinstance(document, Document):
        return document
    try:
        sent: Document = _convert(document, SentDocument)
        if has_native_mentions(sent):
            return sent
        lists: Any = map(document.get, MentionLists.__struct_fields__)
        return with_ner_mentions(sent, MentionLists(*lists), _convert)
    except (msgspec.ValidationError, RecursionError) as error:
        raise DocumentError("invalid", f"not a document: {error}") from None


def _convert(value: Any, type: Any, strict: bool = False) -> Any:
    try:
        return msgspec.convert(value, type, strict=strict)
    except msgspec.ValidationError:
        # NumPy's numbers and arrays are rare enough to be looked for only now.
        return msgspec.convert(_without_numpy(value), type, strict=strict)


def _without_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return {key: x if key == "meta" else _without_numpy(x) for key, x in value.items()}
    return list(map(_without_numpy, value)) if isinstance(value, list | tuple) else value


# Not strict, since data frames write an offset as `12.0` or "12".
JSON = Encoding(
    "JSON",
    msgspec.json.decode,
    msgspec.json.Decoder(_EncodedDocument, strict=False).decode,
    msgspec.json.Decoder(float_hook=len).decode,  # only its shape matters, so any number will do
    msgspec.json.Encoder().encode,
)
MSGPACK = Encoding(
    "MessagePack",
    msgspec.msgpack.decode,
    msgspec.msgpack.Decoder(_EncodedDocument, strict=False).decode,
    msgspec.msgpack.decode,
    msgspec.msgpack.Encoder().encode,
)
ENCODINGS = {
    "application/json": JSON,
    "application/msgpack": MSGPACK,
    "application/x-msgpack": MSGPACK,
    "application/vnd.msgpack": MSGPACK,
}
