"""Documents read from a user's own records, whose fields have other names and places."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import msgspec
from msgspec import Raw, Struct

from cpsr.documents import MAX_DOCUMENT_BYTES, Document, Result
from cpsr.errors import CpsrError, DocumentError
from cpsr.formats.messages import UNREADABLE, Encoding, MessageFormat
from cpsr.options import OptionHelp

_LIST_KEYS = ("mentions", "entities", "Entities", "ents")
_NO_FIELD = (
    "mention {} does not say which text field it is in; give it a `field`,"
    " or give a --mentions-field for each --text-field"
)


@dataclass(frozen=True, kw_only=True)
class RecordFields:
    """Where a record has the parts of a document, as dotted paths. One path may stand for a list.

    >>> RecordFields(text_field="article.body", keep="url,source.name").keep
    ('url', 'source.name')
    """

    id_field: Annotated[str | None, OptionHelp("The dotted path of a record's id.", "id")] = None
    text_field: Annotated[
        Sequence[str], OptionHelp("That of its text. Repeat it to link several as one.", "text")
    ] = ()
    mentions_field: Annotated[
        Sequence[str], OptionHelp("That of its mentions, or one for each text.", "mentions")
    ] = ()
    keep: Annotated[
        Sequence[str], OptionHelp("A field to return in `meta`; may be repeated.", "none")
    ] = ()

    def __post_init__(self) -> None:
        for name in ("text_field", "mentions_field", "keep"):
            given = getattr(self, name) or ()
            paths = [given] if isinstance(given, str) else given
            if name == "keep":
                paths = [path.strip() for each in paths for path in each.split(",")]
            if not all(paths) or len(set(paths)) < len(paths):
                raise CpsrError(f"--{name.replace('_', '-')} has an empty or a repeated path")
            object.__setattr__(self, name, tuple(paths))
        if len(self.mentions_field) not in (0, 1, len(self.text_field)):
            raise CpsrError("give one --mentions-field, or one for each --text-field")

    @property
    def mention_paths(self) -> Sequence[str]:
        """Every path at which mentions are looked for."""
        return self.mentions_field or _LIST_KEYS

    @property
    def text_paths(self) -> Sequence[str]:
        """Every path at which a text is looked for."""
        return self.text_field or ("text", "Text")

    @property
    def linked_paths(self) -> list[str]:
        """The paths on which the annotations depend."""
        return [*self.text_paths, *self.mention_paths, "offsets"]

    @property
    def carried_paths(self) -> list[str]:
        """The paths of what only passes through to the result: its `id` and its `meta`."""
        return [self.id_field or "id", *(self.keep or ["meta"])]

    def list_key(self, path: str) -> str:
        """The key that the mentions at one of `mention_paths` have in a document."""
        if not self.mentions_field:
            return path
        return "ents" if path.rpartition(".")[2] == "ents" else "mentions"  # spaCy is known by it

    def check_columns(self, has_column: Callable[[str], bool], listing: str) -> None:
        """Raises CpsrError if a table lacks a column that is named, or has nothing to link."""
        named = [self.id_field, *self.text_field, *self.mentions_field, *self.keep]
        missing = [path for path in named if path and not has_column(path)]
        if not missing and not any(map(has_column, [*self.text_paths, *self.mention_paths])):
            missing, listing = ["text", "mentions"], f"{listing}; see --text-field"
        if missing:
            raise CpsrError(f"there is no column {' or '.join(missing)}; {listing}")

    def reading(self, encoding: Encoding) -> MessageFormat:
        """The encoding, made to read records that have these fields."""
        return encoding if self == RecordFields() else _RecordFormat(self, encoding)

    def nest_kept(self, values: dict[str, Any]) -> dict[str, Any]:
        """The kept values, given by their paths, as the nested `meta` that has the same paths.

        >>> RecordFields(keep=["a.b", "c"]).nest_kept({"a.b": 1, "c": 2})
        {'a': {'b': 1}, 'c': 2}
        """
        meta: dict[str, Any] = {}
        for path, value in values.items():
            if "." not in path:
                meta[path] = value
            elif not any(outer in values for outer, _ in path_splits(path)):
                *outer_names, name = path.split(".")
                level = meta
                for outer in outer_names:
                    level = level.setdefault(outer, {})
                level[name] = value
        return meta


@cache
def path_splits(path: str) -> list[tuple[str, str]]:
    """The ways to cut a path into a field's name, which may hold dots, and a path inside it.

    >>> path_splits("a.b.c")
    [('a', 'b.c'), ('a.b', 'c')]
    """
    return [(path[:at], path[at + 1 :]) for at, each in enumerate(path) if each == "."]


def top_fields(paths: Sequence[str]) -> set[str]:
    """The names of a record's own fields that these paths can lead into."""
    return {*paths, *(outer for path in paths for outer, _ in path_splits(path))}


class SplitDocument(Document, kw_only=True):
    """A document with several text fields. Each is a document, with offsets of its own."""

    parts: dict[str, Document]


class _PlacedMention(Struct, gc=False):
    """What tells which text field a mention is in."""

    field: Any = None
    start: Any = None
    text: Any = None


class _RecordFormat:
    """Rewrites each record as a document in the same encoding, which then reads it as usual."""

    def __init__(self, fields: RecordFields, encoding: Encoding) -> None:
        self._fields, self._encoding = fields, encoding
        self._parse_object = encoding.parser(dict[str, Raw])
        self._parse_items = encoding.parser(list[Raw])
        self._parse_places = encoding.parser(list[_PlacedMention])
        self._lists = {path: fields.list_key(path) for path in fields.mention_paths}
        self._shared = {fields.id_field or "id": "id", "offsets": "offsets"}
        if not fields.keep:
            self._shared["meta"] = "meta"
        self._paths = [*fields.linked_paths, *fields.carried_paths]

    def decode(self, message: bytes) -> Document:
        """The document in a record. Raises DocumentError."""
        fields, encoding = self._fields, self._encoding
        found = self._find_all(message)
        sent: dict[str, Any] = {key: found[at] for at, key in self._shared.items() if at in found}
        if fields.keep:
            sent["meta"] = fields.nest_kept({at: found[at] for at in fields.keep if at in found})
        lists = {key: found[at] for at, key in self._lists.items() if at in found}
        texts = {at: found[at] for at in fields.text_paths if at in found}
        if fields.text_field and not texts:
            problem = f"there is no text; {self.describe_fields(message)}"
            raise DocumentError("invalid", problem, encoding.decode(encoding.dump(sent)).id)
        if len(fields.text_field) < 2:
            sent["text"] = next(iter(texts.values()), None)
            return encoding.decode(encoding.dump(sent | lists))

        if len(fields.mentions_field) > 1:
            pairs = zip(fields.text_field, self._lists.items(), strict=True)
            own = {text: {key: found[at]} for text, (at, key) in pairs if at in found}
        else:
            own = self._split_lists(lists, texts, sent)
        parts = {}
        for name in fields.text_field:
            part = sent | own.get(name, {}) | {"text": texts.get(name)}
            try:
                parts[name] = encoding.decode(encoding.dump(part))
            except DocumentError as error:
                raise in_field(name, error) from None
            sent.pop("meta", None)  # the first part carries it
        first = parts[fields.text_field[0]]
        return SplitDocument(id=first.id, meta=first.meta, parts=parts)

    def encode(self, result: Result) -> bytes:
        """The result as a message."""
        return self._encoding.encode(result)

    def describe_fields(self, message: bytes) -> str:
        """Where text and mentions were looked for, and which fields the record has."""
        texts, lists = self._fields.text_field or ["text"], self._fields.mention_paths
        places = f"text is read from {', '.join(texts)} and mentions from {', '.join(lists)}"
        return f"{places}; {self._encoding.describe_fields(message)}"

    def _find_all(self, message: bytes) -> dict[str, Raw]:
        """The value at each path that the record has, still encoded."""
        try:
            if len(message) > MAX_DOCUMENT_BYTES:
                raise msgspec.DecodeError
            record = self._parse_object(message.removeprefix(b"\xef\xbb\xbf"))
        except UNREADABLE:
            self._encoding.decode(message)  # which names the fault
            raise DocumentError(
                "invalid", "the record is not an object with named fields"
            ) from None
        opened: dict[int, dict[str, Raw]] = {}
        found = {}
        for path in self._paths:
            if path in record:
                found[path] = record[path]
            elif "." in path and (value := self._find(record, path, opened)) is not None:
                found[path] = value
        return found

    def _find(
        self, record: dict[str, Raw], path: str, opened: dict[int, dict[str, Raw]]
    ) -> Raw | None:
        """The value inside one of the record's objects. `opened` keeps each that was parsed."""
        for outer, rest in path_splits(path):
            if (encoded := record.get(outer)) is None:
                continue
            if (inner := opened.get(id(encoded))) is None:
                try:
                    inner = opened[id(encoded)] = self._parse_object(encoded)
                except UNREADABLE:
                    continue
            if (value := inner.get(rest) or self._find(inner, rest, opened)) is not None:
                return value
        return None

    def _split_lists(
        self, lists: dict[str, Raw], texts: dict[str, Raw], sent: dict[str, Any]
    ) -> dict[str, dict[str, Any]]:
        """For each text field, the lists with only its own mentions."""
        own: dict[str, dict[str, Any]] = {name: {} for name in self._fields.text_field}
        for key, encoded in lists.items():
            try:
                items, places = self._parse_items(encoded), self._parse_places(encoded)
            except UNREADABLE:  # not a list of mentions, which the encoding will say
                own[self._fields.text_field[0]][key] = encoded
                continue
            by_field: dict[str, list[Raw]] = {name: [] for name in own}
            for number, name in enumerate(self._fields_of(places, texts)):
                if name not in by_field:
                    document = self._encoding.decode(self._encoding.dump(sent))
                    raise DocumentError("invalid", _NO_FIELD.format(number), document.id)
                by_field[name].append(items[number])
            for name, mentions in by_field.items():
                own[name][key] = mentions
            if items:
                break
        return own

    def _fields_of(self, places: list[_PlacedMention], texts: dict[str, Raw]) -> Iterator[Any]:
        """Each mention's text field: the one that it names, or else the one that holds its text."""
        contents, taken = None, set()
        for place in places:
            if isinstance(place.field, str):
                yield place.field
                continue
            contents = contents or self._contents(texts)
            name, start = place.text, place.start
            if len(contents) == 1:
                yield next(iter(contents))
            elif not isinstance(name, str):
                yield None
            elif type(start) is int and 0 <= start <= MAX_DOCUMENT_BYTES:
                fitting = [at for at, text in contents.items() if text.startswith(name, start)]
                # A title and a body often start with the same name, which is then listed twice.
                unused = [at for at in fitting if (at, start, name) not in taken]
                taken.add((chosen := next(iter(unused + fitting), None), start, name))
                yield chosen
            else:
                yield None if start is not None else self._fields.text_field[0]

    def _contents(self, texts: dict[str, Raw]) -> dict[str, str]:
        """The text fields that are not empty, or else the first."""
        try:
            values = {at: self._encoding.parse(text, type=str | None) for at, text in texts.items()}
        except UNREADABLE:  # which is reported when the fields are read as documents
            values = {}
        return {at: text for at, text in values.items() if text} or {next(iter(texts)): ""}


def in_field(name: str, error: DocumentError) -> DocumentError:
    """The error of one text field, as that of its whole document."""
    return DocumentError(error.cause, f"in `{name}`: {error}", error.document_id)


def mentions_in_cell(cell: Any) -> Any:
    """The mentions in a table's cell, which may hold them as JSON. A blank cell holds no list.

    Text that is not JSON is returned, for the document's reader to refuse.
    """
    try:
        return msgspec.json.decode(cell.strip() or "null") if type(cell) is str else cell
    except UNREADABLE:
        return cell
