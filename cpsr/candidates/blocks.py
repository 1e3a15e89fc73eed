"""Keeping the links that live updates have blocked out of the candidates."""

import numpy as np

from cpsr.batch import BASE_FORM, CORE_NAME, OWN_NAME, Groups
from cpsr.candidates.entries import Entries, senses_of
from cpsr.kb.overlay import rows_under
from cpsr.kb.records import AS_ACRONYM, SENSE, WHOLE_NAMES
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged
from cpsr.text.names import ACRONYM, CAPITALISED, LOWER_CASE, Names


@inline_kernel
def _sources_of(senses: Array, entity: int) -> int:
    for sense in senses:
        if sense.entity == entity:
            return int(sense.sources)
    return 0


@inline_kernel
def _covers(block: np.record, cases: int, senses: Array) -> bool:
    """`Page` covers `page` and `PAGE`, but `Who` not the acronym `WHO`, nor `apple` `Apple`."""
    covered = int(block.cases)
    if covered & 1 << CAPITALISED:
        covered |= 1 << LOWER_CASE
        if not _sources_of(senses, block.entity) & AS_ACRONYM:
            covered |= 1 << ACRONYM
    return covered & cases != 0


@kernel
def apply_blocks(
    entries: Entries, keys: Array, groups: Groups, names: Names, blocks: Array
) -> Entries:
    """List each group's blocked entities, and give it lists of senses that lack them."""
    cases = np.zeros(len(groups.rows), np.int64)
    for mention, g in enumerate(groups.of_mention):
        cases[g] |= 1 << names.cases[mention]
    blocked, blocked_bounds = [np.int32(0)][:0], np.zeros(len(cases) + 1, np.int64)
    lists, bounds = entries.lists.copy(), list(entries.senses.bounds)
    kept = [0][:0]
    for g in range(len(cases)):
        own, first = senses_of(entries, g, OWN_NAME), len(blocked)
        for route in (OWN_NAME, CORE_NAME, BASE_FORM):
            number, senses = entries.lists[g, route], senses_of(entries, g, route)
            for block in rows_under(blocks, keys[number])[: len(blocks) if number else 0]:
                # A block on `Times` holds for `the Times`, unless that is the entity's own title.
                is_spared = route == CORE_NAME and _sources_of(own, block.entity) & WHOLE_NAMES != 0
                if _covers(block, cases[g], senses) and not is_spared:
                    blocked.append(block.entity)
            if route != BASE_FORM:
                blocked_bounds[g + 1] = len(blocked)
        for route in (OWN_NAME, CORE_NAME, BASE_FORM):
            # A block on `Window` closes only that route for `Windows`.
            end = len(blocked) if route == BASE_FORM else blocked_bounds[g + 1]
            number = entries.lists[g, route]
            if end > first and number:
                unwanted = blocked[first:end]
                for at in range(bounds[number], bounds[number + 1]):
                    if entries.senses.values[at].entity not in unwanted:
                        kept.append(at)
                lists[g, route] = len(bounds) - 1
                bounds.append(len(entries.senses.values) + len(kept))
        while len(blocked) > blocked_bounds[g + 1]:
            blocked.pop()
    values = np.empty(bounds[-1], SENSE)
    for at, sense in enumerate(entries.senses.values):
        values[at] = sense
    for at, place in enumerate(kept):
        values[len(entries.senses.values) + at] = entries.senses.values[place]
    return Entries(
        Ragged(values, np.array(bounds)), lists, Ragged(np.array(blocked), blocked_bounds)
    )


@inline_kernel
def _is_blocked(blocked: Ragged, group: int, entity: int) -> bool:
    is_blocked = False
    for at in range(blocked.bounds[group], blocked.bounds[group + 1]):
        is_blocked |= blocked.values[at] == entity
    return is_blocked


@inline_kernel
def drop_blocked(candidates: Array, blocked: Ragged, group: int) -> int:
    """Move a group's allowed candidates to the front; return how many they are."""
    if blocked.bounds[group] == blocked.bounds[group + 1]:
        return len(candidates)
    count = 0
    for candidate in candidates:
        if not _is_blocked(blocked, group, candidate.entity):
            candidates[count] = candidate
            count += 1
    return count


@kernel
def unblocked(candidates: Ragged, blocked: Ragged) -> Ragged:
    is_kept = np.empty(len(candidates.values), np.bool_)
    bounds = np.zeros_like(candidates.bounds)
    for g in range(len(bounds) - 1):
        bounds[g + 1] = bounds[g]
        for at in range(candidates.bounds[g], candidates.bounds[g + 1]):
            is_kept[at] = not _is_blocked(blocked, g, candidates.values[at].entity)
            bounds[g + 1] += is_kept[at]
    return Ragged(candidates.values[is_kept], bounds)


@kernel
def keep_blocked_apart(homes: Array, blocked: Ragged, candidates: Ragged) -> None:
    """A short name stays on its own if its full name could give it a blocked entity."""
    for g, home in enumerate(homes):
        for candidate in candidates.values[candidates.bounds[home] : candidates.bounds[home + 1]]:
            if _is_blocked(blocked, g, candidate.entity):
                homes[g] = g
