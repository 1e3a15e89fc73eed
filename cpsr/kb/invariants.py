"""What linking assumes of each table, as checks. A check yields a phrase for each fault it finds.

Checksums show that the files are as the build wrote them; these show that the build was right.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from cpsr.documents import Entity
from cpsr.kb.entity_data import MAP_OF_THREE
from cpsr.kb.folder import KBFolder
from cpsr.kb.name_tables import find_names, gather_senses, home_slots
from cpsr.kb.optional_arrays import TARGET_BITS
from cpsr.kb.records import COMMON_NAME, NO_ENTITY, RARE_NAME, EntityRecord
from cpsr.kb.senses import decode_senses, in_order, name_batches
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, owners

_ONE_ROW_AN_ENTITY = ("entity_topics", "views", "classes")
# Each of the two tables of names is checked with the other empty.
_NO_TABLE, _NO_INDEX = np.zeros(1, COMMON_NAME), np.zeros(1, RARE_NAME)


def check_names(kb: KBFolder) -> Iterator[str]:
    """Each name's senses are sound, and the copy of a common name's senses is the same."""
    table, copies = kb.array("common_names"), kb.array("common_senses")
    for keys, senses in name_batches(kb.records("names")):
        yield from _check_senses(kb, senses)
        rows, sizes = find_names(table, _NO_INDEX, 1, keys)[0], np.diff(senses.bounds)
        is_common = rows["senses"] > 0
        places = np.arange(len(senses.values)) + (rows["start"] - senses.bounds[:-1]).repeat(sizes)
        is_copied = is_common.repeat(sizes)
        if (rows["senses"] != sizes)[is_common].any() or (
            is_copied.any()
            and (copies.take(places[is_copied], mode="clip") != senses.values[is_copied]).any()
        ):
            yield "a name's senses differ from their copy in `common_senses`"


def check_common_senses(kb: KBFolder) -> Iterator[str]:
    """The common names divide `common_senses` among them, and their senses are sound."""
    table, senses = kb.array("common_names"), kb.array("common_senses")
    rows = np.sort(table[table["senses"] > 0], order="start")
    bounds = bounds_from_sizes(rows["senses"])
    if (rows["start"] != bounds[:-1]).any() or bounds[-1] != len(senses):
        yield "the lists do not fill the array"
    else:
        yield from _check_senses(kb, Ragged(senses, bounds))


def check_rare_names(kb: KBFolder) -> Iterator[str]:
    """The index knows every name and no other, and the senses that it holds are the stored ones."""
    index, names = kb.array("rare_names"), kb.manifest.counts.names
    slots = home_slots(names)
    if (
        len(index) <= slots
        or index[-1].tobytes().strip(b"\0")
        or np.count_nonzero(index["key"]) != names
    ):
        yield "it does not have one row for each name, and an empty one last"
        return
    for keys, senses in name_batches(kb.records("names")):
        common, rows, _ = find_names(_NO_TABLE, index, slots, keys)
        is_held, none = rows["entity"] != NO_ENTITY, decode_senses([])
        held = gather_senses(none.values, common[is_held], rows[is_held], none).values
        if not np.array_equal(held, senses.values[is_held.repeat(np.diff(senses.bounds))]):
            yield "a name's senses differ from those in `names`"


def check_entities(kb: KBFolder) -> Iterator[str]:
    """Each key leads to an entity of the KB."""
    decode, count = msgspec.msgpack.Decoder(EntityRecord).decode, kb.manifest.counts.entities
    if not all(0 <= decode(value).number < count for _, value in kb.records("entities")):
        yield "a key leads to no entity"


def check_entity_data(kb: KBFolder) -> Iterator[str]:
    """Each entity has its piece of the array."""
    lists = Ragged(kb.array("cards"), kb.array("card_bounds"))
    yield from _check_bounds(lists, kb.manifest.counts.entities)


def entities_with_ids(kb: KBFolder) -> Iterator[tuple[int, Entity]]:
    """The stored entities that have ids, with their numbers. Only release 0.2.0 stored ids."""
    cards, bounds = kb.array("cards"), kb.array("card_bounds")
    for number in np.flatnonzero(cards.take(bounds[:-1], mode="clip") != MAP_OF_THREE):
        entity = msgspec.msgpack.decode(
            cards[bounds[number] : bounds[number + 1]].data, type=Entity
        )
        if entity.id is None:  # it has fields of a later release, which stored no ids
            return
        yield int(number), entity


def has_stored_ids(kb: KBFolder) -> bool:
    """Whether any of the KB's stored entities has an id."""
    return not any(check_entity_data(kb)) and any(entities_with_ids(kb))


def check_profiles(kb: KBFolder) -> Iterator[str]:
    """Entities go from the most linked down, and each has its rows in the other arrays."""
    profiles = kb.array("profiles")
    if (profiles["in_links"][1:] > profiles["in_links"][:-1]).any():
        yield "the entities are not numbered from the most linked down"
    ends = profiles["grams_start"].astype(np.int64) + profiles["gram_count"]
    if ends.max(initial=0) > len(kb.array("title_grams")):
        yield "a title's 4-grams lie outside `title_grams`"
    for name in filter(kb.version, _ONE_ROW_AN_ENTITY):
        if len(kb.array(name)) != len(profiles):
            yield f"`{name}` does not have one row for each entity"


def check_in_links(kb: KBFolder) -> Iterator[str]:
    """Each entity's in-links are distinct linking pages, in ascending order."""
    profiles, pages = kb.array("profiles"), kb.array("in_links")
    lists = Ragged(pages, np.append(profiles["in_links_start"].astype(np.int64), len(pages)))
    if (np.diff(lists.bounds) != profiles["in_links"]).any():
        yield "the lists are not as long as `profiles` says"
    yield from _check_ascending(lists, len(profiles))
    yield from _check_range(pages, kb.manifest.counts.linking_pages, "page")


def check_page_hubs(kb: KBFolder) -> Iterator[str]:
    """Each linking page has its distinct hubs, in ascending order."""
    lists = Ragged(kb.array("page_hubs"), kb.array("page_hub_bounds").astype(np.int64))
    yield from _check_ascending(lists, kb.manifest.counts.linking_pages)
    yield from _check_range(lists.values, len(kb.array("hub_overlaps")), "hub")


def check_out_links(kb: KBFolder) -> Iterator[str]:
    """Each entity has its out-links, in ascending order, and they lead to entities."""
    if not kb.version("out_link_bounds"):
        yield "`out_link_bounds` is missing"
        return
    lists = Ragged(kb.array("out_links"), kb.array("out_link_bounds"))
    count = kb.manifest.counts.entities
    yield from _check_ascending(lists, count)
    yield from _check_range(lists.values & (1 << TARGET_BITS) - 1, count, "entity")


def _check_senses(kb: KBFolder, lists: Ragged) -> Iterator[str]:
    entities = lists.values["entity"]
    yield from _check_range(entities, kb.manifest.counts.entities, "entity")
    if (np.diff(np.sort(owners(lists.bounds) << 32 | entities)) == 0).any():
        yield "a name lists an entity twice"
    if (in_order(lists).values["entity"] != entities).any():
        yield "a name's senses are out of order"


def _check_bounds(lists: Ragged, count: int) -> Iterator[str]:
    values, bounds = lists
    is_whole = len(bounds) == count + 1 and bounds[0] == 0 and bounds[-1] == len(values)
    if not is_whole or (bounds[1:] < bounds[:-1]).any():
        yield "the lists do not fill the array"


def _check_ascending(lists: Ragged, count: int) -> Iterator[str]:
    yield from (faults := list(_check_bounds(lists, count)))
    if not faults:
        may_fall = np.zeros(len(lists.values) + 1, bool)
        may_fall[lists.bounds] = True
        if not (may_fall[1:-1] | (lists.values[1:] > lists.values[:-1])).all():
            yield "a list is out of order"


def _check_range(numbers: Array, count: int, noun: str) -> Iterator[str]:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
        yield f"a number is that of no {noun}"
