"""A dictionary with a set of updates' keys for each entry."""

from collections.abc import Collection
from typing import Generic, TypeVar

Under = TypeVar("Under")


class MultiMap(Generic[Under]):
    """A set of update keys under each entry. A missing entry has none.

    Most entries have one key, which is kept without a set, since a set takes 216 bytes.
    """

    def __init__(self) -> None:
        self._entries: dict[Under, bytes | set[bytes]] = {}

    def __contains__(self, under: Under) -> bool:
        return under in self._entries

    def __getitem__(self, under: Under) -> Collection[bytes]:
        keys = self._entries.get(under, ())
        return (keys,) if isinstance(keys, bytes) else keys

    def add(self, under: Under, key: bytes) -> None:
        """Add a key to an entry's set."""
        keys = self._entries.setdefault(under, key)
        if isinstance(keys, set):
            keys.add(key)
        elif keys != key:
            self._entries[under] = {keys, key}

    def remove(self, under: Under, key: bytes) -> None:
        """Remove a key that is in an entry's set. The entry goes with its last key."""
        keys = self._entries.pop(under)
        if isinstance(keys, set):
            keys.remove(key)
            self._entries[under] = keys if len(keys) > 1 else keys.pop()
