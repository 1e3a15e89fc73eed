"""The fields of an entity that are carried from a source or an update to results, as they are.

A field of `Entity` is carried if `Page`, or `EntityUpdate`, has a field of the same name. So a new
one is declared in those three classes, and nowhere else.
"""

from typing import Any

from msgspec import Struct

from cpsr.documents import Entity

# These tell entities apart or have rules of their own, and `EntityRecord` repeats them.
RECORD_FIELDS = ("title", "qid", "url", "id")
_DERIVED_FIELDS = ("key", "type")  # worked out when an entity is read
CARRIED_FIELDS = tuple(
    name for name in Entity.__struct_fields__ if name not in RECORD_FIELDS + _DERIVED_FIELDS
)


def carried_fields(source: Struct) -> dict[str, Any]:
    """The values that a page or an update gives for the carried fields. Empty ones are left out."""
    values = ((name, getattr(source, name, None)) for name in CARRIED_FIELDS)
    return {name: value for name, value in values if value not in (None, "", (), [], {})}
