"""The user's own entities, from the rows of their tables."""

import ast
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from cpsr.builder.source import OwnEntity, PageSource
from cpsr.builder.sources.pages import page_tasks
from cpsr.builder.sources.table_rows import Row
from cpsr.errors import CpsrError
from cpsr.kb.entity_fields import CARRIED_FIELDS

Tables = Mapping[Path, Callable[[Path], Iterator[Row]]]

_SEPARATOR = re.compile(r"[|;\n]")
_COMMA_BETWEEN_NAMES = re.compile(r",(?! ?(Inc|Ltd|LLC|Jr|Sr)\b|\d)")
_QID = re.compile(r"Q\d+")


def own_source(tables: Tables) -> PageSource:
    """All the tables, each with its reader, as one source: they share their ids."""
    return PageSource([*tables], lambda scratch: page_tasks(_entities(tables)))


def _entities(tables: Tables) -> Iterator[OwnEntity]:
    ids = _checked_ids(tables)
    for file, rows in tables.items():
        separated = any(_SEPARATOR.search(str(cells.get("aliases"))) for _, cells in rows(file))
        for line, cells in rows(file):
            try:
                yield _entity(cells, ids, separated)
            except ValueError as error:
                raise CpsrError(f"{file}, line {line}: {error}") from None


def _checked_ids(tables: Tables) -> Container[str]:
    places: dict[str, tuple[Path, int]] = {}
    for file, rows in tables.items():
        for line, cells in rows(file):
            try:
                if not (key := _text(cells.get("id"))):
                    raise ValueError("it has no id")
                if first := places.get(key):
                    raise ValueError(f"the id {key!r} is already in {first[0]}, line {first[1]}")
            except ValueError as error:
                raise CpsrError(f"{file}, line {line}: {error}") from None
            places[key] = file, line
    return places


def _entity(cells: dict[str, Any], ids: Container[str], separated: bool) -> OwnEntity:
    """One row's entity. `separated` says that the table divides aliases other than by commas."""
    if not (title := " ".join(_text(cells.get("title")).split())):
        raise ValueError("it has no title")
    aliases = _listed(cells.get("aliases"))
    if not separated and isinstance(aliases, str) and _COMMA_BETWEEN_NAMES.search(aliases):
        raise ValueError(
            f"the aliases {aliases[:80]!r} could be one name or several: "
            "put | between names, or after a single one"
        )
    fields = {
        "id": _text(cells["id"]),
        "title": title,
        "text": _text(cells.get("description")),
        "aliases": _items(aliases),
        "types": [kind for item in _items(cells.get("type")) for kind in _by_commas(item)],
        "related": [each for item in _items(cells.get("related")) for each in _related(item, ids)],
        "url": _text(cells.get("url")) or None,
        "qid": _text(cells.get("qid")) or None,
    }
    carried = {name: _value(cells.get(name)) for name in CARRIED_FIELDS if name not in fields}
    fields |= {name: value for name, value in carried.items() if value}
    return msgspec.convert(fields, OwnEntity, strict=False)  # so that text can become a number


def _value(cell: Any) -> Any:
    """A list or an object as it is, and any other cell as text."""
    return cell if isinstance(cell := _listed(cell), list | dict) else _text(cell)


def _text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        raise ValueError(f"{cell!s:.80} should be text or a number")
    # Data frames write whole numbers as floats where a column has gaps.
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else str(cell).strip()


def _listed(cell: Any) -> Any:
    """The list in a cell such as `['a', 'b']`, which data frames write; any other cell as it is."""
    if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return cell


def _items(cell: Any) -> list[str]:
    if not isinstance(cell := _listed(cell), list):
        text = _text(cell)
        cell = text.split("|") if "|" in text else _SEPARATOR.split(text)
    return [*filter(None, map(_text, cell))]


def _by_commas(item: str) -> list[str]:
    return [*filter(None, map(str.strip, item.split(",")))]


def _related(item: str, ids: Container[str]) -> list[str]:
    """`P1, P2` is two ids, but `Ross, Tasmania` is one title."""
    parts = _by_commas(item)
    divided = item not in ids and any(part in ids or _QID.fullmatch(part) for part in parts)
    return parts if divided else [item]
