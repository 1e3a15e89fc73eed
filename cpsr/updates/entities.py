"""Added and changed entities, and their rows in private copies of the KB's arrays."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from cpsr.documents import Entity
from cpsr.kb.entity_data import TYPES, entity_types
from cpsr.kb.overlay import NO_ROWS, ROW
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
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.text.labels import TYPE_COUNT, UNKNOWN
from cpsr.text.names import normalise, split_words
from cpsr.text.ngrams import BANDS
from cpsr.updates.merging import UpdatedEntity
from cpsr.updates.names import LINKS_OF_A_NEW_NAME
from cpsr.updates.private_array import PrivateArray, PrivateLists

# An added entity is linked from a page of its own, past all real ones, as are those related to it.
_OWN_PAGES = 1 << 31
_CODE_SLOTS = 1 << 20
_MOST_PAGES = 256
_PAGES_FROM_A_RELATIVE = 8
_STORED_TOPIC_WEIGHT = 6
# By stated type; the last row is for none.
_TYPES = np.vstack([4 + 239 * np.eye(TYPE_COUNT), np.full(TYPE_COUNT, 255 / TYPE_COUNT)])


class EntityOverlay:
    """The entities that updates have added or changed.

    Attributes:
        updated: What their updates say of them, by number.
        shown: The same, as results show them.
        is_updated: For each entity, whether it is among them.
        codes: The entities that have each code.
        hidden: The numbers of the hidden entities.
        arrays: The KB's arrays with their rows, and with room for `most` added entities.
    """

    def __init__(self, kb: KnowledgeBase, most: int) -> None:
        def file(name: str) -> tuple[Path, Array]:
            return kb.path / kb.manifest.folder / f"{name}.npy", getattr(kb.arrays, name)

        self._stored, self._count = kb.arrays, kb.manifest.counts.entities
        self._in_link_starts = kb.arrays.profiles["in_links_start"]
        self._in_link_counts = kb.arrays.profiles["in_links"]
        self._profiles = PrivateArray(*file("profiles"), most)
        self._topics = PrivateArray(*file("entity_topics"), most)
        self._grams = PrivateLists(*file("title_grams"), most, MOST_GRAMS)
        self._in_links = PrivateLists(*file("in_links"), most, _MOST_PAGES)
        self.updated: dict[int, UpdatedEntity] = {}
        self.shown: dict[int, Entity] = {}
        self.is_updated = np.zeros(self._count + most, bool)
        self.codes: dict[str, list[UpdatedEntity]] = {}
        self._code_bits = np.zeros(_CODE_SLOTS, bool)
        self.hidden: set[int] = set()
        self._written: set[int] = set()
        self.arrays = kb.arrays._replace(
            profiles=self._profiles.view,
            entity_topics=self._topics.view,
            title_grams=self._grams.view,
            in_links=self._in_links.view,
        )

    def has_rows(self) -> bool:
        """Whether `arrays` differ from the KB's own."""
        return bool(self._written)

    def reset(self, numbers: Sequence[int]) -> None:
        """Undo all changes to these entities, and drop those that were added."""
        for entity in [self.updated.pop(number) for number in self.updated.keys() & numbers]:
            del self.shown[entity.number]
            for code in entity.codes:
                self.codes[code].remove(entity)
                if not self.codes[code]:
                    del self.codes[code]
        self.is_updated[numbers] = False
        self.hidden.difference_update(numbers)
        written = np.array(sorted(self._written.intersection(numbers)), int)
        self._written.difference_update(numbers)
        for number in written.tolist():
            self._grams.drop(number)
            self._in_links.drop(number)
        if len(stored := written[written < self._count]):
            for array in (self._profiles, self._topics):
                array.write(stored, array.stored[stored])

    def write(self, entities: Sequence[UpdatedEntity]) -> Array:
        """Enter entities that have been reset; return overlay rows for their new titles' bands."""
        rescored = [entity for entity in entities if not entity.is_attached]
        bands = self._write_rows(rescored) if rescored else NO_ROWS
        numbers = np.array([entity.number for entity in entities], np.int64)
        self.is_updated[numbers] = True
        kinds = entity_types(self._profiles.view, numbers).tolist()
        for entity, kind in zip(entities, kinds, strict=True):
            shown, kind = entity.shown, kind if entity.kind == UNKNOWN else entity.kind
            key = shown.id or shown.qid or shown.title
            self.shown[entity.number] = replace(shown, key=key, type=TYPES[kind])
            self.updated[entity.number] = entity
            for code in entity.codes:
                self.codes.setdefault(code, []).append(entity)
        if codes := [code for entity in entities for code in entity.codes]:
            keys = normalise(code_points(codes), self._stored.folding).keys
            self._code_bits[keys & np.uint64(_CODE_SLOTS - 1)] = True
        return bands

    def may_be_codes(self, keys: Array) -> Array:
        """The places of those name keys that may be codes: a quick test, which misses none."""
        return np.flatnonzero(self._code_bits[keys & np.uint64(_CODE_SLOTS - 1)])

    def hide(self, numbers: Sequence[int]) -> None:
        """Mark entities as hidden, until they are reset."""
        if numbers:
            profiles = self._profiles.rows[numbers]
            profiles["is_hidden"] = 1
            self._profiles.write(np.array(numbers), profiles)
            self.hidden.update(numbers)
            self._written.update(numbers)

    def _write_rows(self, entities: Sequence[UpdatedEntity]) -> Array:
        self._written.update(entity.number for entity in entities)
        numbers = np.array([entity.number for entity in entities])
        is_stored = numbers < self._count
        profiles = np.zeros(len(entities), PROFILE)
        profiles["has_page"], profiles["links"] = 1, LINKS_OF_A_NEW_NAME
        profiles[is_stored] = self._stored.profiles[numbers[is_stored]]
        bands = self._add_titles(entities, profiles)
        kinds = np.array([entity.kind for entity in entities])
        is_typed = ~is_stored | (kinds != UNKNOWN)
        profiles["types"][is_typed] = _TYPES[kinds[is_typed]]
        starts, sizes = profiles["in_links_start"], profiles["in_links"]
        for i, entity in enumerate(entities):
            if pages := self._linking_pages(entity):
                starts[i], sizes[i] = self._in_links.put(entity.number, pages), len(pages)
        self._profiles.write(numbers, profiles)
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
            spans = pairwise(grams.bounds.tolist())
            own["grams_start"] = [
                self._grams.put(entity.number, grams.values[start:end])
                for entity, (start, end) in zip(titled, spans, strict=True)
            ]
            profiles[places] = own
            rows["entity"] = np.array([entity.number for entity in titled])[:, None]
            rows["rank"] = np.array([entity.rank for entity in titled])[:, None]
        return rows.reshape(-1)

    def _head(self, number: int) -> Array:
        if number >= self._count:
            return np.array([_OWN_PAGES + number])
        start, count = self._in_link_starts.item(number), self._in_link_counts.item(number)
        return self._stored.in_links[start : start + min(count, _MOST_PAGES)]

    def _linking_pages(self, entity: UpdatedEntity) -> list[int]:
        """Its in-links, with a few of each related entity's; none if they stay as they are."""
        if not entity.related:
            return [] if entity.number < self._count else [_OWN_PAGES + entity.number]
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
