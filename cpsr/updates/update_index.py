"""The updates in force, and which entity each one is about. No answer depends on their history."""

import heapq
from collections.abc import Mapping

from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import EntityRecord
from cpsr.updates.messages import EntityUpdate, Update, entity_key, identifiers, tidy
from cpsr.updates.multimap import MultiMap

MAX_ENTITY_UPDATES = 200_000

Changes = Mapping[bytes, Update | None]


class UpdateIndex:
    """The updates in force by key, and the entity that each is about.

    Entities that the KB lacks get the numbers after its last, in no fixed order.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._live: dict[bytes, Update] = {}
        self._entity_keys: set[bytes] = set()
        self._past_limit: dict[bytes, Update] = {}
        # Under `entity|title|Acme`: the updates with that title that have an id or QID as their key
        self._claims = MultiMap[bytes]()
        self._referrers = MultiMap[str]()  # of each reference
        self._referents: dict[str, int | None] = {}
        self._subjects: dict[bytes, int] = {}
        self._about = MultiMap[int]()
        self.added: dict[bytes, int] = {}  # the update that adds each entity
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self._live) + len(self._past_limit)

    def waiting(self) -> int:
        """How many updates have no effect yet: their entity is missing, or the limit is reached."""
        return len(self) - len(self._subjects)

    def about(self, entity: int) -> dict[bytes, Update]:
        """The updates about an entity, in the order of their keys."""
        return {key: self._live[key] for key in sorted(self._about[entity])}

    def related(self, update: EntityUpdate) -> list[int]:
        """The entities that an update's `related` names, leaving out those that are missing."""
        numbers = (self._referents[reference] for reference in _references(update))
        return [number for number in numbers if number is not None]

    def referent(self, reference: str, stored: EntityRecord | None) -> int | None:
        """The entity that a reference means, given the one that it means in the KB.

        As in a build, an id wins: `1984` may be a customer as well as a year.
        """
        if (number := self._subjects.get(entity_key("id", reference))) is not None:
            return number
        if stored:
            return stored.number
        for field in ("title", "qid"):
            key = entity_key(field, reference)
            if key in self._live or key in self._claims:
                return self._subjects[key if key in self._live else min(self._claims[key])]
        return None

    def change(self, changes: Changes) -> set[int]:
        """Set the update under each key, or remove it for None. Return the affected entities."""
        changes = self._within_limit(changes)
        affected: set[int] = set()
        renamed: set[tuple[str, str]] = set()
        for key, new in changes.items():
            if (old := self._live.get(key)) != new:
                self._set_subject(key, None, affected)
                if old:
                    renamed.update(self._remove(key, old))
                if new:
                    renamed.update(self._insert(key, new))
        self._resolve_entities(renamed, affected)

        keys = {key for key in changes if key in self._live}
        references = {value for _, value in renamed if value in self._referrers}
        references.update(name for key in keys for name in _references(self._live[key]))
        for reference, record in zip(references, self._kb.find(list(references)), strict=True):
            number = self.referent(reference, record)
            if self._referents.get(reference, -1) != number:
                self._referents[reference] = number
                keys.update(self._referrers[reference])
        for key in keys:
            if isinstance(update := self._live[key], EntityUpdate):
                affected.add(self._subjects[key])
            else:
                self._set_subject(key, self._referents[tidy(update.entity)], affected)
        return affected

    def _within_limit(self, changes: Changes) -> Changes:
        """Past the limit, the entity updates with the last keys wait, on every worker alike."""
        entities = {key: new for key, new in changes.items() if key.startswith(b"entity|")}
        fits = not self._past_limit and len(self._entity_keys) + len(entities) <= MAX_ENTITY_UPDATES
        if fits or not entities:
            return changes
        wanted = {key: new for key, new in (self._past_limit | entities).items() if new}
        held = self._entity_keys - entities.keys()
        last = heapq.nlargest(len(held) + len(wanted) - MAX_ENTITY_UPDATES, [*held, *wanted])
        self._past_limit = {key: wanted.get(key) or self._live[key] for key in last}
        return {**changes, **wanted, **dict.fromkeys(last)}

    def _insert(self, key: bytes, update: Update) -> list[tuple[str, str]]:
        self._live[key] = update
        for reference in _references(update):
            self._referrers.add(reference, key)
        if not isinstance(update, EntityUpdate):
            return []
        self._entity_keys.add(key)
        for identifier in (names := identifiers(update))[1:]:
            self._claims.add(entity_key(*identifier), key)
        return names

    def _remove(self, key: bytes, update: Update) -> list[tuple[str, str]]:
        del self._live[key]
        for reference in _references(update):
            self._referrers.remove(reference, key)
            if reference not in self._referrers:
                self._referents.pop(reference, None)
        if not isinstance(update, EntityUpdate):
            return []
        self._entity_keys.remove(key)
        self._release(key)
        for identifier in (names := identifiers(update))[1:]:
            self._claims.remove(entity_key(*identifier), key)
        return names

    def _resolve_entities(self, renamed: set[tuple[str, str]], affected: set[int]) -> None:
        """Work out again which entity is meant by each update whose identifier has changed.

        An update keyed by a title can join one keyed by a QID or an id, and one keyed by a QID can
        join one keyed by an id. So ids are settled first, then QIDs, then titles.
        """
        for field in ("id", "qid", "title"):
            for key in [entity_key(*name) for name in renamed if name[0] == field]:
                if isinstance(update := self._live.get(key), EntityUpdate):
                    names = identifiers(update)
                    if (number := self._known_entity(key, names)) is None:
                        number = self._number_for(key)
                    else:
                        self._release(key)
                    if self._set_subject(key, number, affected):
                        renamed.update(names)

    def _known_entity(self, key: bytes, names: list[tuple[str, str]]) -> int | None:
        records = self._kb.find([value for _, value in names])
        for (field, _), record in zip(names, records, strict=True):
            if record and _is_same_entity(record, field, dict(names)):
                return record.number
            if key in self._claims:
                return self._subjects[min(self._claims[key])]
        return None

    def _number_for(self, key: bytes) -> int:
        if key not in self.added:
            unused = self._kb.manifest.counts.entities + len(self.added)
            self.added[key] = self._free.pop() if self._free else unused
        return self.added[key]

    def _release(self, key: bytes) -> None:
        if key in self.added:
            self._free.append(self.added.pop(key))

    def _set_subject(self, key: bytes, number: int | None, affected: set[int]) -> bool:
        if (old := self._subjects.get(key)) == number:
            return False
        if old is not None:
            del self._subjects[key]
            self._about.remove(old, key)
            affected.add(old)
        if number is not None:
            self._subjects[key] = number
            self._about.add(number, key)
            affected.add(number)
        return True


def _references(update: Update) -> list[str]:
    named = update.related if isinstance(update, EntityUpdate) else [update.entity]
    return list(dict.fromkeys(map(tidy, named)))


def _is_same_entity(record: EntityRecord, field: str, names: dict[str, str]) -> bool:
    """Whether the record that `field` found is the entity with these names, and no namesake."""
    if field == "id":
        return record.id == names["id"]
    if field == "qid":
        return record.qid == names["qid"] and record.id in (None, names.get("id", record.id))
    # As in a build, one of the user's own entities is never the page that shares its title.
    is_title = names["title"] == record.title or names["title"] not in (record.id, record.qid)
    return is_title and "id" not in names and record.qid in (None, names.get("qid", record.qid))
