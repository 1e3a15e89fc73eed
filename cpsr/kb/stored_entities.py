"""A KB's entities as the objects that results hold."""

from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from cpsr.documents import Entity, EntityType
from cpsr.kb.entity_data import PackedEntities, join_entities
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged

# The most linked entities are most of the answers, so so many are decoded once. They take 8 MB.
_KEPT = 1 << 14

_decode_entities = msgspec.msgpack.Decoder(list[Entity]).decode
_decode_strings = msgspec.msgpack.Decoder(list[str]).decode


class EntityLabels(NamedTuple):
    """The titles, keys and types of some entities."""

    titles: list[str]
    keys: list[str]
    types: list[EntityType]


class StoredEntities:
    """Decodes the entities in a KB's arrays, by their numbers."""

    def __init__(self, data: Ragged, profiles: Array) -> None:
        self._data, self._profiles = data, profiles

    def entities(self, numbers: Array) -> list[Entity]:
        """The entities with these numbers. They are frozen, so results can share them."""
        found, rare = self._kept.take(numbers, mode="clip"), np.flatnonzero(numbers >= _KEPT)
        found[rare] = self._decoded(numbers[rare])
        entities: list[Entity] = found.tolist()
        return entities

    def labels(self, numbers: Array) -> EntityLabels:
        """What an alternative shows of these entities, a column at a time."""
        found, rare = (
            self._kept_labels.take(numbers, 0, mode="clip"),
            np.flatnonzero(numbers >= _KEPT),
        )
        strings = _decode_strings(self.packed(numbers[rare], labels_only=True).data.data)
        found[rare] = np.fromiter(strings, object, len(strings)).reshape(
            -1, len(EntityLabels._fields)
        )
        return EntityLabels(*found.T.tolist())

    def packed(self, numbers: Array, *, labels_only: bool) -> PackedEntities:
        """The entities with these numbers, or only their labels, in MessagePack."""
        numbers = numbers.astype(np.int64, copy=False)
        return join_entities(self._data, self._profiles, numbers, labels_only)

    @cached_property
    def _kept(self) -> Array:
        return self._decoded(np.arange(min(len(self._profiles), _KEPT)))

    @cached_property
    def _kept_labels(self) -> Array:
        rows = [(entity.title, entity.key, entity.type) for entity in self._kept]
        return np.array(rows, object).reshape(-1, len(EntityLabels._fields))

    def _decoded(self, numbers: Array) -> Array:
        entities = _decode_entities(self.packed(numbers, labels_only=False).data.data)
        return np.fromiter(entities, object, len(entities))
