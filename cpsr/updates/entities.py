"""Added and changed entities, and their rows in private copies of the KB's arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from cpsr.documents import Entity
from cpsr.kb.entity_data import TYPES, entity_types
from cpsr.kb.overlay import ROW
from cpsr.kb.profiles import (
    LINKS_AN_OPENING_IS_WORTH,
    MOST_GRAMS,
    add_passage,
    add_titles_and_scale,
    describe_titles,
)
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import PROFILE, TOPIC_SIZE
from cpsr.kb.topics import word_rows
from cpsr.kb.type_cues import stated_type
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.text.labels import TYPE_COUNT, UNKNOWN
from cpsr.text.names import split_words
from cpsr.text.ngrams import BANDS
from cpsr.updates.merging import UpdatedEntity
from cpsr.updates.names import LINKS_OF_A_NEW_NAME
from cpsr.updates.private_array import PrivateArray, PrivateLists
from cpsr.updates.update_index import MAX_ENTITY_UPDATES

# An added entity is linked from a page of its own, past all real ones, as are those related to it.
_OWN_PAGES = 1 << 31
_MOST_PAGES = 256
_PAGES_FROM_A_RELATIVE = 8
_STORED_TOPIC_WEIGHT = 6
# By stated type; the last row is for none.
_TYPES = np.vstack([4 + 239 * np.eye(TYPE_COUNT), np.full(TYPE_COUNT, 255 / TYPE_COUNT)])


class EntityOverlay:
    """The entities that updates have added or changed.

    `updated` has them by number, as results show them. `arrays` are the KB's, with their rows.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        def file(name: str) -> tuple[Path, Array]:
            return kb.path / kb.manifest.folder / f"{name}.npy", getattr(kb.arrays, name)

        self._stored, self._count = kb.arrays, kb.manifest.counts.entities
        self._in_link_starts = kb.arrays.profiles["in_links_start"]
        self._in_link_counts = kb.arrays.profiles["in_links"]
        self._profiles = PrivateArray(*file("profiles"), MAX_ENTITY_UPDATES)
        self._topics = PrivateArray(*file("entity_topics"), MAX_ENTITY_UPDATES)
        self._grams = PrivateLists(*file("title_grams"), MAX_ENTITY_UPDATES, MOST_GRAMS)
        self._in_links = PrivateLists(*file("in_links"), MAX_ENTITY_UPDATES, _MOST_PAGES)
        self.updated: dict[int, Entity] = {}
        self.arrays = kb.arrays._replace(
            profiles=self._profiles.view,
            entity_topics=self._topics.view,
            title_grams=self._grams.view,
            in_links=self._in_links.view,
        )

    def reset(self, numbers: Sequence[int]) -> None:
        """Undo all changes to these entities, and drop those that were added."""
        changed = np.array([number for number in numbers if self.updated.pop(number, None)], int)
        for number in changed.tolist():
            self._grams.drop(number)
            self._in_links.drop(number)
        if len(stored := changed[changed < self._count]):
            for array in (self._profiles, self._topics):
                array.write(stored, array.stored[stored])

    def write(self, entities: Sequence[UpdatedEntity]) -> Array:
        """Write the entities' rows; return overlay rows for the bands of their new titles."""
        numbers = np.array([entity.number for entity in entities])
        is_stored = numbers < self._count
        profiles = np.zeros(len(entities), PROFILE)
        profiles["has_page"], profiles["links"] = 1, LINKS_OF_A_NEW_NAME
        profiles[is_stored] = self._stored.profiles[numbers[is_stored]]
        bands = self._add_titles(entities, profiles)
        types, starts, sizes = profiles["types"], profiles["in_links_start"], profiles["in_links"]
        for i, entity in enumerate(entities):
            if entity.types or not is_stored[i]:
                kind = stated_type(entity.shown.title, entity.types, entity.description)
                if kind != UNKNOWN or not is_stored[i]:
                    types[i] = _TYPES[kind]
            if pages := self._linking_pages(entity):
                starts[i], sizes[i] = self._in_links.put(entity.number, pages), len(pages)
        self._profiles.write(numbers, profiles)
        for entity, kind in zip(entities, entity_types(self._profiles.view, numbers), strict=True):
            key = entity.shown.id or entity.shown.qid or entity.shown.title
            self.updated[entity.number] = replace(entity.shown, key=key, type=TYPES[kind])
        self._topics.write(numbers, self._find_topics(entities, numbers, profiles))
        return bands

    def _add_titles(self, entities: Sequence[UpdatedEntity], profiles: Array) -> Array:
        places = [i for i, entity in enumerate(entities) if entity.is_new_title]
        rows = np.zeros((len(places), BANDS), ROW)
        if places:
            titled, own, kb = [entities[i] for i in places], profiles[places], self._stored
            own["stems"] = own["stem_weights"] = 0
            titles = [entity.shown.title for entity in titled]
            grams, rows["key"] = describe_titles(
                own, titles, kb.folding, kb.vocabulary, kb.word_weights
            )
            own["grams_start"] = [
                self._grams.put(entity.number, grams.values[start:end])
                for entity, start, end in zip(titled, grams.bounds, grams.bounds[1:], strict=False)
            ]
            profiles[places] = own
            rows["entity"] = [[entity.number] for entity in titled]
            rows["rank"] = [[entity.rank] for entity in titled]
        return rows.reshape(-1)

    def _head(self, number: int) -> Array:
        if number >= self._count:
            return np.array([_OWN_PAGES + number])
        start, count = self._in_link_starts.item(number), self._in_link_counts.item(number)
        return self._stored.in_links[start : start + min(count, _MOST_PAGES)]

    def _linking_pages(self, entity: UpdatedEntity) -> list[int]:
        """Its in-links, with a few of each related entity's; none if they stay as they are."""
        if entity.number < self._count and not entity.related:
            return []
        pages = self._head(entity.number).tolist()
        if len(pages) == _MOST_PAGES:
            return []
        each = min(_PAGES_FROM_A_RELATIVE, _MOST_PAGES // (len(entity.related) + 1)) or 1
        for relative in entity.related:
            # Each takes its own few, or all that share a popular relative would seem alike.
            head = self._head(relative)
            pages += head[entity.rank % max(len(head) - each + 1, 1) :][:each].tolist()
        return sorted(list(dict.fromkeys(pages))[:_MOST_PAGES])

    def _find_topics(
        self, entities: Sequence[UpdatedEntity], numbers: Array, profiles: Array
    ) -> Array:
        """As in a build: the description is the opening, and each related entity a link."""
        kb, is_stored = self._stored, numbers < self._count
        totals = np.zeros((len(entities), TOPIC_SIZE), np.int32)
        totals[is_stored] = kb.entity_topics[numbers[is_stored]]
        totals *= _STORED_TOPIC_WEIGHT
        stems = split_words(code_points([entity.description for entity in entities]), kb.folding)
        _add_descriptions(stems.stems, kb.vocabulary, kb.word_topics, totals)
        pairs = [(i, n) for i, e in enumerate(entities) for n in e.related if n < self._count]
        places, relatives = np.array(pairs, int).reshape(-1, 2).T
        np.add.at(totals, places, kb.entity_topics[relatives].astype(np.int32))
        topics = add_titles_and_scale(profiles, kb.vocabulary, kb.word_topics, totals)
        is_same = is_stored & [not (entity.description or entity.related) for entity in entities]
        topics[is_same] = kb.entity_topics[numbers[is_same]]
        return topics


@kernel
def _add_descriptions(stems: Ragged, vocabulary: Array, word_topics: Array, totals: Array) -> None:
    """Add the topic of each list of `stems` to its row of `totals` [entity, TOPIC_SIZE]."""
    words, scratch = word_rows(vocabulary, stems.values), np.empty(TOPIC_SIZE, np.int32)
    for i in range(len(totals)):
        own = words[stems.bounds[i] : stems.bounds[i + 1]]
        add_passage(own, word_topics, LINKS_AN_OPENING_IS_WORTH, scratch, totals[i])
