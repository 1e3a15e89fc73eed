"""Reading a KB, a batch of keys at a time."""

import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from cpsr.documents import Entity
from cpsr.formats.columns import Column
from cpsr.gold.documents import GoldDocument
from cpsr.kb.folder import KBFolder
from cpsr.kb.manifest import Manifest, with_current_manifest
from cpsr.kb.name_tables import find_names, gather_senses, home_slots
from cpsr.kb.overlay import NO_ROWS
from cpsr.kb.records import Arrays, EntityRecord
from cpsr.kb.senses import decode_senses
from cpsr.kb.stored_entities import StoredEntities
from cpsr.kb.tables import Loading, tables_loaded
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged

_decode_record = msgspec.msgpack.Decoder(EntityRecord).decode
_NO_SENSES = decode_senses([])


class KnowledgeBase:
    """An open KB. It never writes to its folder, and any number of processes can share one.

    Entities are known by their numbers, which count from the most linked one. Each method takes a
    batch:

    - `senses` leads from names to the entities that they can mean;
    - `find` leads from titles, redirects, QIDs and ids to entities;
    - `entities` and `titles` lead from numbers to what results show.

    Attributes:
        path: The KB folder.
        manifest: Its content id, its counts and its tables' versions.
        arrays: The mapped arrays that kernels read. `optional_array` gives the other ones.
        update_position: How far `kb.updates` has been applied; 0 with no live updates.
        overlay_id: A hash of the content of the overlays, or None.
        blocks, added_phrases: The rows that live updates lay over the stored
            tables; see `cpsr.kb.overlay`.

    Raises:
        KBError: If the KB is missing, damaged or too new, or needs `cpsr kb upgrade`.
    """

    update_position = 0
    overlay_id: str | None = None
    blocks = added_phrases = NO_ROWS

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        with_current_manifest(self.path, self._open)

    def senses(self, keys: Array) -> Ragged:
        """For each name key, its SENSE rows in the order of `cpsr.kb.senses`; none if unknown.

        `cpsr.names.folding.normalise` makes the keys.
        """
        slots = home_slots(self.manifest.counts.names)
        common, rare, rest = find_names(self.arrays.common_names, self._rare_names, slots, keys)
        stored = _NO_SENSES
        if len(rest):
            values = self._folder.get("names", rest.astype(">u8").view("V8").tolist())
            stored = decode_senses(values)
        return gather_senses(self.arrays.common_senses, common, rare, stored)

    def find(self, titles: Sequence[str]) -> list[EntityRecord | None]:
        """The entity for each exact title, redirect, QID or user's id; None if there is none."""
        keys = [
            unicodedata.normalize("NFC", title.strip()).encode(errors="replace") for title in titles
        ]
        values = self._folder.get("entities", keys)
        return [_decode_record(value) if value else None for value in values]

    def entities(self, numbers: Array) -> list[Entity]:
        """The entities with these numbers, as results show them."""
        return self._entities.entities(numbers)

    def titles(self, numbers: Array) -> list[str]:
        """The titles of the entities with these numbers."""
        return [entity.title for entity in self.entities(numbers)]

    def plain_entities(self, numbers: Array) -> tuple[Array, dict[str, Column]]:
        """Which of these entities can be shown as the text that is stored, and their columns."""
        return self._entities.plain(numbers, np.ones(len(numbers), bool))

    def most_linked(self, count: int) -> list[Entity]:
        """Up to `count` entities, from the one with the most in-links down."""
        return self.entities(np.arange(min(count, self.manifest.counts.entities)))

    def optional_array(self, name: str) -> Array | None:
        """An optional array of the registry, such as `views`; None if the KB lacks it."""
        return self._folder.array(name) if self._folder.version(name) else None

    def training_pages(self) -> list[GoldDocument]:
        """A sample of the corpus, with its links as gold mentions."""
        records = self._folder.records("training_pages")
        return [msgspec.msgpack.decode(page, type=GoldDocument) for _, page in records]

    def _open(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._folder = folder = KBFolder(self.path, manifest)
        folder.require_readable()
        tables = tables_loaded(Loading.ON_OPENING)
        self.arrays = Arrays(
            **{each.field or each.name: folder.array(each.name) for each in tables}
        )
        entity_data = Ragged(self.arrays.entity_data, self.arrays.entity_data_bounds)
        self._entities = StoredEntities(entity_data, self.arrays.profiles)
        self._rare_names = folder.array("rare_names")
