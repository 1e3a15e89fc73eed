"""Messages held as columns: one sequence for each field, with a value for each row.

Results leave the linker in this form, and every format is written from it. A column is a list of
plain values, a NumPy array of numbers, or one of the classes here.
"""

from collections.abc import Callable
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from cpsr.formats.field_types import FieldKind, FieldType, Pair
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import bounds_of

MISSING = -1

Column: TypeAlias = (
    "list[Any] | Array | Fractions | Records | Lists | Shared | Deferred | Texts | Chained"
)


class Fractions(NamedTuple):
    """Numbers from 0 to 1 that have few possible values. Row `i` is `scaled[i] / scale`."""

    scaled: Array
    scale: int


class Records(NamedTuple):
    """A column of messages of one type, as a column for each of that type's fields."""

    type: type[Struct]
    fields: dict[str, Column]


class Lists(NamedTuple):
    """A column of lists. Row `i` is `items[bounds[i]:bounds[i + 1]]`."""

    items: Column
    bounds: Array


class Shared(NamedTuple):
    """A column whose rows share values, so that each value is converted only once.

    Row `i` is `values[places[i]]`. Where the place is MISSING, the row is null, and an object gets
    `missing`, which is None or UNSET.
    """

    values: Column
    places: Array
    missing: Any = None


class Deferred(NamedTuple):
    """A column that is made when it is written, in whichever form suits the format."""

    objects: Callable[[], list[Any]]
    columns: Callable[[], Column]  # the only source of Texts and Chained


class Texts(NamedTuple):
    """Strings that JSON need not escape. Row `i` is the UTF-8 in `data[starts[i]:ends[i]]`.

    The spans follow one another without overlap, and an empty one is null.
    """

    data: Array
    starts: Array
    ends: Array


class Chained(NamedTuple):
    """The rows of several columns, end to end."""

    parts: tuple[Column, ...]


def as_objects(column: Column) -> list[Any]:
    """The rows of a column as Python objects.

    >>> as_objects(Lists(Shared(["a", "b"], np.array([1, MISSING, 1])), np.array([0, 2, 3])))
    [['b', None], ['b']]
    """
    if isinstance(column, list):
        return column
    rows: list[Any]
    if isinstance(column, Shared):
        values = [*as_objects(column.values), column.missing]
        rows = [values[place] for place in column.places.tolist()]
    elif isinstance(column, Records):
        fields = [as_objects(column.fields[name]) for name in column.type.__struct_fields__]
        rows = list(map(column.type, *fields))
    elif isinstance(column, Lists):
        items = as_objects(column.items)
        rows = [items[start:end] for start, end in pairwise(column.bounds.tolist())]
    elif isinstance(column, Fractions):
        rows = (column.scaled / column.scale).tolist()
    elif isinstance(column, Deferred):
        rows = column.objects()
    else:
        assert isinstance(column, np.ndarray)
        rows = column.tolist()
    return rows


def split_objects(column: Column, field: FieldType) -> Column:
    """A list of records, lists or maps as the columns of their parts. Other columns are unchanged.

    A map becomes a list of pairs.
    """
    if not isinstance(column, list) or not field.children:
        return column
    if field.is_optional and (is_present := [row is not None for row in column]).count(False):
        places = np.where(is_present, np.cumsum(is_present) - 1, MISSING)
        return Shared([row for row in column if row is not None], places)
    if field.kind is FieldKind.LIST:
        return Lists(list(chain.from_iterable(column)), bounds_of(column))
    if field.kind is FieldKind.MAP:
        pairs = [Pair(*pair) for row in column for pair in row.items()]
        return Lists(pairs, bounds_of(column))
    names = field.record.__struct_fields__
    return Records(field.record, {name: list(map(attrgetter(name), column)) for name in names})
