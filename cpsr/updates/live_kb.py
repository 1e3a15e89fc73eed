"""A KB that takes live updates."""

from collections.abc import Iterable
from typing import NamedTuple

from cpsr.batch import Batch, prepare
from cpsr.documents import Document, Mention
from cpsr.stats import LinkingStats
from cpsr.updates.messages import (
    Block,
    EntityUpdate,
    Record,
    Update,
    UpdateError,
    decode_update,
    encode_update,
    key_of,
)
from cpsr.updates.namesakes import weigh_namesakes
from cpsr.updates.overlaid_kb import OverlaidKB
from cpsr.updates.twins import default_scores


class UpdateCounts(NamedTuple):
    """How many updates there are, how many entities they add, and how many have no effect yet."""

    updates: int
    added_entities: int
    waiting: int  # updates that name no entity, or that are past the limit


class LiveKB(OverlaidKB):
    """A KB that takes live updates, and can be used wherever a `KnowledgeBase` can.

    A live update replaces a built-in or laid-over one with its key, until it is undone. Do not
    update the KB while another thread links with it.

    >>> from cpsr import Linker
    >>> from cpsr.updates.messages import Alias
    >>> kb = LiveKB("kb")
    >>> kb.add(Alias("Zep", "Led Zeppelin"))
    >>> Linker.open(kb).link({"mentions": [{"text": "Zep"}]}).annotations[0].entity.title
    'Led Zeppelin'
    """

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
        self._refresh(self.index.change(changes))
        self.update_position = position
        return errors

    def counts(self) -> UpdateCounts:
        """Count the updates in force."""
        return UpdateCounts(len(self.index), len(self.index.added), self.index.waiting())

    def warm_up(self) -> None:
        """Load the kernels that updates need, so that the first one is as quick as the rest."""
        short, full, position = "Warming", "Cpsr Warming", self.update_position
        known = [EntityUpdate(each.title, id="cpsr warm-up 2") for each in self.most_linked(1)]
        added = EntityUpdate(full, id="cpsr warm-up", description="a test")
        updates: list[Update] = [*known, added, Block("Warm", "cpsr warm-up")]
        self.add(*updates)
        document = Document([Mention(text=full), Mention(text=short)])
        batch = Batch([prepare(document, self)], self, LinkingStats())
        weigh_namesakes(batch, default_scores(batch, self), self)
        self.undo(*updates)
        self.update_position = position


def _read(key: bytes | None, value: bytes | None) -> Update | None:
    update = None if value is None else decode_update(value)
    if update and key != key_of(update):
        raise UpdateError("the update's key is not that of its fact; send it with `cpsr kb update`")
    return update
