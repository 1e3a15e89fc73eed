"""Merging all the updates about an entity into its new names, blocks and fields."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash
from msgspec.structs import replace

from cpsr.documents import Entity
from cpsr.kb.entity_fields import carried_fields
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import ALIAS, REDIRECT, TITLE
from cpsr.updates.messages import Alias, Block, EntityUpdate, identifiers
from cpsr.updates.update_index import UpdateIndex


class UpdatedName(NamedTuple):
    """A name that an update gives to an entity, or blocks for it."""

    text: str
    entity: int
    rank: int  # below 2**63; see cpsr.kb.overlay
    sources: int = 0


class UpdatedEntity(NamedTuple):
    """An added or changed entity, with all its `entity` updates merged."""

    number: int
    rank: int
    shown: Entity  # as results show it
    is_new_title: bool
    description: str
    types: list[str]
    related: list[int]


class MergedUpdates(NamedTuple):
    """The new titles, aliases, blocks and fields of some entities."""

    titles: list[UpdatedName]
    aliases: list[UpdatedName]
    blocks: list[UpdatedName]
    entities: list[UpdatedEntity]


def merge_updates(
    numbers: Sequence[int], index: UpdateIndex, stored: KnowledgeBase
) -> MergedUpdates:
    """Merge the updates in force about each of these entities, in the order of their keys."""
    merged = MergedUpdates([], [], [], [])
    for number in numbers:
        if not (own := index.about(number)):
            continue
        updates = {key: fact for key, fact in own.items() if isinstance(fact, EntityUpdate)}
        is_added = number >= stored.manifest.counts.entities
        rank = xxhash.xxh3_64_intdigest(min(updates)) >> 1 if is_added else number
        for fact in own.values():
            if isinstance(fact, Block):
                merged.blocks.append(UpdatedName(fact.name, number, rank))
            elif isinstance(fact, Alias):
                merged.aliases.append(UpdatedName(fact.name, number, rank, REDIRECT))
            else:
                merged.aliases.extend(
                    UpdatedName(text, number, rank, ALIAS) for text in fact.aliases
                )
        if updates:
            entity = _merge_entity(number, rank, list(updates.values()), index, stored)
            merged.entities.append(entity)
            if entity.is_new_title:
                merged.titles.append(UpdatedName(entity.shown.title, number, rank, TITLE))
    return merged


def _merge_entity(
    number: int, rank: int, updates: list[EntityUpdate], index: UpdateIndex, stored: KnowledgeBase
) -> UpdatedEntity:
    """Merge an entity's updates. The first one to give a field decides it.

    A title that already leads to the entity, as a redirect does, leaves its title as it is.
    """
    is_stored = number < stored.manifest.counts.entities
    shown = original = (
        stored.entities(np.array([number]))[0] if is_stored else Entity("", None, None)
    )
    for update in reversed(updates):
        shown = replace(shown, **dict(identifiers(update)), url=update.url or shown.url)
        shown = replace(shown, **carried_fields(update))
    if is_stored and shown.title != original.title:
        (record,) = stored.find([shown.title])
        shown = (
            replace(shown, title=original.title) if record and record.number == number else shown
        )
    related = dict.fromkeys(other for update in updates for other in index.related(update))
    return UpdatedEntity(
        number,
        rank,
        shown,
        shown.title != original.title,
        " ".join(update.description for update in updates if update.description),
        [update.type for update in updates if update.type],
        [other for other in related if other != number],
    )
