"""A KB with live updates laid over it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cpsr.documents import Entity
from cpsr.kb.entity_fields import RECORD_FIELDS
from cpsr.kb.manifest import damaged, with_current_manifest
from cpsr.kb.overlay import NO_ROWS
from cpsr.kb.reader import EntityLabels, KnowledgeBase
from cpsr.kb.records import EntityRecord
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged
from cpsr.linker import Linker
from cpsr.updates.entities import EntityOverlay
from cpsr.updates.merging import merge_updates
from cpsr.updates.messages import (
    Block,
    EntityUpdate,
    Record,
    Update,
    UpdateError,
    decode_update,
    encode_update,
    key_of,
    tidy,
)
from cpsr.updates.names import add_senses, name_rows, phrase_rows, replace_rows, title_rows
from cpsr.updates.update_index import UpdateIndex

_ENTITIES_AT_A_TIME = 5_000


class UpdateCounts(NamedTuple):
    """How many updates there are, how many entities they add, and how many have no effect yet."""

    updates: int
    added_entities: int
    waiting: int  # updates whose entity is missing, or that are past the limit


class LiveKB(KnowledgeBase):
    """A KB that takes live updates, and can be used wherever a `KnowledgeBase` can.

    What it links depends only on the updates in force, never on their order or history. Its
    folder is never written to. Do not update it while another thread links with it.

    >>> from cpsr.updates.messages import Alias
    >>> kb = LiveKB("kb")
    >>> kb.add(Alias("Zep", "Led Zeppelin"))
    >>> Linker.open(kb).link({"mentions": [{"text": "Zep"}]}).annotations[0].entity.title
    'Led Zeppelin'
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with_current_manifest(Path(path), lambda _: self._open_stored(path))

    def _open_stored(self, path: str | os.PathLike[str]) -> None:
        self._stored = KnowledgeBase(path)
        vars(self).update(vars(self._stored))
        self._index = UpdateIndex(self._stored)
        self._names = NO_ROWS
        try:
            # Now, since a replaced KB's files may be gone by the first update.
            self._entities = EntityOverlay(self._stored)
        except OSError as error:
            raise damaged(self.path, str(error)) from None

    def add(self, *updates: Update) -> None:
        """Put updates in force. Raises UpdateError, and changes nothing, if one is not valid."""
        values = list(map(encode_update, updates))
        records = zip(map(key_of, updates), values, strict=True)
        self.apply(records, self.update_position + len(updates))

    def undo(self, *updates: Update) -> None:
        """Take back the updates that have the same keys as these."""
        keys = [key_of(decode_update(encode_update(update))) for update in updates]
        self.apply(((key, None) for key in keys), self.update_position + len(updates))

    def apply(self, records: Iterable[Record], position: int) -> list[tuple[int, UpdateError]]:
        """Apply a topic's records, up to `position`. Return the bad ones' places and errors.

        A bad record undoes the fact under its key, as compaction will for workers that start later.
        """
        changes: dict[bytes, Update | None] = {}
        errors = []
        for place, (key, value) in enumerate(records):
            update = None
            try:
                update = _read(key, value)
            except UpdateError as error:
                errors.append((place, error.with_traceback(None)))
            changes[key or b""] = update
        if affected := self._index.change(changes):
            self._refresh(sorted(affected))
        self.update_position = position
        return errors

    def counts(self) -> UpdateCounts:
        """Count the updates in force."""
        return UpdateCounts(len(self._index), len(self._index.added), self._index.waiting())

    def warm_up(self) -> None:
        """Load the kernels that updates need, so that the first one is as quick as the rest."""
        short, full, position = "Warming", "Cpsr Warming", self.update_position
        updates = EntityUpdate(full, id="cpsr warm-up"), Block(short, "cpsr warm-up")
        self.add(*updates)
        Linker.open(self).link({"mentions": [{"text": full}, {"text": short}]})
        self.undo(*updates)
        self.update_position = position

    def senses(self, keys: Array) -> Ragged:
        """For each name key, its stored senses together with those that updates add."""
        stored = super().senses(keys)
        return add_senses(stored, keys, self._names) if len(self._names) else stored

    def find(self, titles: Sequence[str]) -> list[EntityRecord | None]:
        """The entity for each title, redirect, QID or id, as the updates have left it."""
        records = super().find(titles)
        if not self._entities.updated:
            return records
        return list(map(self._updated_record, titles, records))

    def entities(self, numbers: Array) -> list[Entity]:
        """The entities with these numbers, as the updates have left them."""
        if not (updated := self._entities.updated):
            return super().entities(numbers)
        return list(map(updated.get, numbers.tolist(), super().entities(self._clip(numbers))))

    def labels(self, numbers: Array) -> EntityLabels:
        """What alternatives show of these entities, as the updates have left them."""
        labels = super().labels(self._clip(numbers))
        for place, entity in enumerate(map(self._entities.updated.get, numbers.tolist())):
            if entity and entity.key and entity.type:
                labels.titles[place], labels.keys[place] = entity.title, entity.key
                labels.types[place] = entity.type
        return labels

    def _updated_record(self, title: str, stored: EntityRecord | None) -> EntityRecord | None:
        number = self._index.referent(tidy(title), stored)
        if number is None or number not in self._entities.updated:
            return stored
        shown, in_links = self._entities.updated[number], self.arrays.profiles[number]["in_links"]
        if not stored or stored.number != number:
            stored = EntityRecord(number, shown.title, None, None, 0, None)
        return replace(
            stored, **{name: getattr(shown, name) for name in RECORD_FIELDS}, in_links=int(in_links)
        )

    def _clip(self, numbers: Array) -> Array:
        return np.where(numbers < self.manifest.counts.entities, numbers, 0)

    def _refresh(self, numbers: list[int]) -> None:
        """Work out each of these entities again, from the stored KB and its updates alone."""
        self._entities.reset(numbers)
        starts = range(0, len(numbers), _ENTITIES_AT_A_TIME)
        parts = [self._write(numbers[start : start + _ENTITIES_AT_A_TIME]) for start in starts]
        is_replaced = np.zeros(len(self._entities.arrays.profiles), bool)
        is_replaced[numbers] = True
        tables = self._names, self.added_phrases, self.blocks, self.added_titles
        self._names, self.added_phrases, self.blocks, self.added_titles = (
            replace_rows(rows, is_replaced, np.concatenate(new))
            for rows, *new in zip(tables, *parts, strict=True)
        )
        self.arrays = self._entities.arrays if self._entities.updated else self._stored.arrays

    def _write(self, numbers: list[int]) -> tuple[Array, Array, Array, Array]:
        """Write these entities' arrays; return the rows of their names, phrases, blocks, bands."""
        titles, aliases, blocks, entities = merge_updates(numbers, self._index, self._stored)
        folding = self.arrays.folding
        return (
            np.concatenate([title_rows(titles, folding), name_rows(aliases, folding)]),
            phrase_rows(titles, aliases, folding),
            name_rows(blocks, folding),
            self._entities.write(entities) if entities else NO_ROWS,
        )


def _read(key: bytes | None, value: bytes | None) -> Update | None:
    update = None if value is None else decode_update(value)
    if update and key != key_of(update):
        raise UpdateError("the update's key is not that of its fact; send it with `cpsr kb update`")
    return update
