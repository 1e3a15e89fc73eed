"""Looking names up in the KB's dictionary."""

import numpy as np

from cpsr.batch import BASE_FORM, CANDIDATE, CORE_NAME, OWN_NAME, Batch, Groups
from cpsr.candidates.blocks import apply_blocks, remove_blocked
from cpsr.candidates.countries import NO_COUNTRIES, Countries
from cpsr.candidates.groups import needs_candidates
from cpsr.candidates.readings import add_readings
from cpsr.candidates.senses import DictionaryLookup, named_senses, senses_of
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import AS_ACRONYM, AS_WORD, NO_ENTITY, WHOLE_NAMES
from cpsr.kb.senses import links_of
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.hash_table import find_slot, scaled_slot
from cpsr.kernels.ragged import Ragged, bounds_from_sizes
from cpsr.names.base_forms import base_form_key
from cpsr.names.folding import ACRONYM, Names


def look_up(batch: Batch, groups: Groups, kb: KnowledgeBase) -> DictionaryLookup:
    """Read the senses of each group's name and its core name, less those that updates block."""
    lookup, keys = _read_senses(batch, groups, kb, base_forms=False)
    return apply_blocks(lookup, keys, groups, batch.names, kb.blocks) if len(kb.blocks) else lookup


def look_up_readings(
    batch: Batch, groups: Groups, kb: KnowledgeBase, countries: Countries = NO_COUNTRIES
) -> tuple[DictionaryLookup, Ragged]:
    """As `look_up`, with base forms too, and with the other readings [group][reading] of names.

    The rows of `groups` gain what the analysis of their names has shown. `countries` is the table
    of the countries that names are read with.
    """
    lookup, keys = _read_senses(batch, groups, kb, base_forms=True)
    lookup, keys, readings = add_readings(batch, groups, lookup, keys, kb, countries)
    if len(kb.blocks):
        lookup = apply_blocks(lookup, keys, groups, batch.names, kb.blocks)
    prefer_core_names(groups.rows, batch.names, lookup)
    return lookup, readings


def _read_senses(
    batch: Batch, groups: Groups, kb: KnowledgeBase, *, base_forms: bool
) -> tuple[DictionaryLookup, Array]:
    keys, lists = _distinct_keys(groups.rows, batch.names, base_forms)
    none = Ragged(np.empty(0, np.int32), np.zeros(len(lists) + 1, np.int64))
    return DictionaryLookup(kb.senses(keys), lists, none), keys


def without_blocked(candidates: Ragged, batch: Batch, groups: Groups, kb: KnowledgeBase) -> Ragged:
    """Remove blocked entities from candidates that did not come straight from `look_up`."""
    if not len(kb.blocks):
        return candidates
    return remove_blocked(candidates, look_up(batch, groups, kb).blocked)


@kernel
def _distinct_keys(groups: Array, names: Names, base_forms: bool) -> tuple[Array, Array]:
    """The distinct dictionary keys to read [key], and each route's place among them [group, route].

    The first key is 0, which finds nothing. Every route that is not to be read points to it.
    """
    keys = np.zeros(3 * len(groups) + 1, np.uint64)
    lists = np.zeros((len(groups), 3), np.int32)
    table, places = np.zeros(2 * len(keys), np.uint64), np.empty(2 * len(keys), np.int32)
    wanted = np.zeros(3, np.uint64)
    count = 1
    for g, group in enumerate(groups):
        if not needs_candidates(group):
            continue
        mention = group.first_mention
        name = names.folded.values[names.folded.bounds[mention] : names.folded.bounds[mention + 1]]
        wanted[OWN_NAME] = names.keys[mention]
        wanted[CORE_NAME] = names.core_keys[mention]
        wanted[BASE_FORM] = base_form_key(name[1:-1], group.case) if base_forms else np.uint64(0)
        for route, key in enumerate(wanted):
            if key == 0 or (route == CORE_NAME and key == wanted[OWN_NAME]):
                continue
            slot = find_slot(table, table, key, scaled_slot(table, key))
            if not table[slot]:
                table[slot], places[slot], keys[count] = key, count, key
                count += 1
            lists[g, route] = places[slot]
    return keys[:count], lists


@kernel
def prefer_core_names(groups: Array, names: Names, lookup: DictionaryLookup) -> None:
    """Make `Obama` the own name of `Obama's`, unless the whole is a title, as `McDonald's` is.

    It swaps the two routes in `lookup.lists` [group, route], in place, and sets the `spelling` of
    each of `groups` [group] to that of the form that is now its own name.
    """
    for g, group in enumerate(groups):
        whole, core = senses_of(lookup, g, OWN_NAME), senses_of(lookup, g, CORE_NAME)
        is_swapped = len(core) > 0 and not (len(whole) > 0 and whole[0].sources & WHOLE_NAMES)
        if not (is_swapped and group.reading):  # a reading has set its own
            group.spelling = names.spellings[group.first_mention, int(is_swapped)]
        if is_swapped:
            lists = lookup.lists[g]
            lists[OWN_NAME], lists[CORE_NAME] = lists[CORE_NAME], lists[OWN_NAME]


def plain_candidates(
    batch: Batch, groups: Groups, kb: KnowledgeBase, limit: int, *, sources: int = 0
) -> Ragged:
    """The dictionary's candidates for each group's name, most linked first and at most `limit`.

    A pinned group has only its pin. With `sources`, only the senses that have one of those bits
    count.
    """
    lookup = look_up(batch, groups, kb)
    if sources:
        senses, bounds = lookup.senses
        kept = senses["sources"] & sources != 0
        lookup = lookup._replace(senses=Ragged(senses[kept], bounds_from_sizes(kept)[bounds]))
    return _plain_candidates(groups.rows, lookup, limit)


@kernel
def _plain_candidates(groups: Array, lookup: DictionaryLookup, limit: int) -> Ragged:
    """CANDIDATE rows [group][candidate] for `groups` [group], in the dictionary's order."""
    capacity = 0
    for g in range(len(groups)):
        capacity += min(len(named_senses(lookup, g)), limit) + 1
    candidates = np.zeros(capacity, CANDIDATE)
    bounds = np.zeros(len(groups) + 1, np.int64)
    count = 0
    for g, group in enumerate(groups):
        if group.pin != NO_ENTITY:
            candidates[count].entity = group.pin
            count += 1
        # `WHO` and `Who` share a key. Each keeps to its own senses, if it has any.
        own_case = AS_ACRONYM if group.case == ACRONYM else AS_WORD
        for cased in (own_case, AS_ACRONYM | AS_WORD):
            if count == bounds[g]:
                for sense in named_senses(lookup, g):
                    if sense.sources & cased and count - bounds[g] < limit:
                        candidates[count].entity = sense.entity
                        candidates[count].links = links_of(sense)
                        candidates[count].sources = sense.sources
                        count += 1
        bounds[g + 1] = count
    return Ragged(candidates[:count], bounds)
