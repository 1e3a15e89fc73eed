"""Reading a KB, a batch of keys at a time."""

import io
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.lib import format as npy

from cpsr.documents import Entity
from cpsr.formats.gold import GoldDocument
from cpsr.kb.cards import join_cards
from cpsr.kb.common_names import find_common, merge_senses
from cpsr.kb.manifest import VERSIONS, Content, damaged, map_files, read_manifest, verify
from cpsr.kb.overlay import NO_ROWS
from cpsr.kb.records import SENSE, Arrays, EntityRecord
from cpsr.kb.rocks import ROCKS_FOLDER, open_tables
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged, bounds_of

_decode_bin = msgspec.msgpack.Decoder(bytes).decode
_decode_record = msgspec.msgpack.Decoder(EntityRecord).decode
_decode_cards = msgspec.msgpack.Decoder(list[Entity]).decode
_decode_titles = msgspec.msgpack.Decoder(list[str]).decode


class KnowledgeBase:
    """An open KB. It never writes to its folder, and any number of processes can share one."""

    # Live updates set these.
    update_position = 0
    blocks = added_titles = added_phrases = NO_ROWS

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        files = map_files(path, self.manifest)
        extras = {f"{name}.npy" for name in self.manifest.tables.keys() - VERSIONS}
        self._extra_files = {name: files.pop(name) for name in extras & files.keys()}
        self._extras: dict[str, Array] = {}
        verify(path, self.manifest, files)
        folder = path / self.manifest.folder
        try:
            self.arrays = Arrays(*(_as_array(files[f"{name}.npy"]) for name in Arrays._fields))
            self._tables = open_tables(
                folder / name for name in files if name.startswith(ROCKS_FOLDER)
            )
        except Exception as error:  # rocksdict raises plain Exceptions
            raise damaged(path, str(error)) from None

    def extra(self, name: str) -> Array | None:
        """An array that only some methods need, if the KB has it. It is checked on first use."""
        if name not in self._extras and (content := self._extra_files.get(f"{name}.npy")):
            verify(self.path, self.manifest, {f"{name}.npy": content})
            self._extras[name] = _as_array(content)
        return self._extras.get(name)

    def senses(self, keys: Array) -> Ragged:
        """For each name key, its SENSE rows; none if the name is unknown."""
        found, rare = find_common(self.arrays, keys)
        values = self._get("names", rare.astype(">u8").view("V8").tolist())
        lists = [_decode_bin(value) if value else b"" for value in values]
        stored = Ragged(np.frombuffer(b"".join(lists), SENSE), bounds_of(lists) // SENSE.itemsize)
        return merge_senses(self.arrays, found, stored)

    def find(self, titles: Sequence[str]) -> list[EntityRecord | None]:
        """The entity for each title, redirect, QID or user's id."""
        keys = [
            unicodedata.normalize("NFC", title.strip()).encode(errors="replace") for title in titles
        ]
        return [_decode_record(value) if value else None for value in self._get("entities", keys)]

    def entities(self, numbers: Array) -> list[Entity]:
        """Entities as results show them."""
        return _decode_cards(self._join_cards(numbers, titles_only=False))

    def titles(self, numbers: Array) -> list[str]:
        return _decode_titles(self._join_cards(numbers, titles_only=True))

    def most_linked(self, count: int) -> list[Entity]:
        return self.entities(np.arange(min(count, self.manifest.counts.entities)))

    def training_pages(self) -> list[GoldDocument]:
        """A sample of the corpus, with its links as gold mentions."""
        pages = self._tables["training_pages"].values()
        return [msgspec.msgpack.decode(page, type=GoldDocument) for page in pages]

    def _join_cards(self, numbers: Array, *, titles_only: bool) -> memoryview:
        cards = Ragged(self.arrays.cards, self.arrays.card_bounds)
        return join_cards(cards, numbers.astype(np.int64, copy=False), titles_only).data

    def _get(self, table: str, keys: list[Any]) -> list[bytes | None]:
        try:
            return self._tables[table].get(keys)  # type: ignore[return-value]
        except Exception as error:  # rocksdict raises plain Exceptions
            raise damaged(self.path, str(error)) from None


def _as_array(content: Content) -> Array:
    """View a `.npy` file through the mapping that was verified, whose pages are already in."""
    header = io.BytesIO(content[:4096])
    npy.read_magic(header)
    shape, _, dtype = npy.read_array_header_1_0(header)
    return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape)
