"""FICLONE's collective step: a name takes the candidate that the entities chosen so far link to."""

from typing import NamedTuple

import numpy as np

from cpsr.kb.optional_arrays import links_from, target_of
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.hash_table import masked_slot, table_size
from cpsr.kernels.ragged import Ragged

OPEN, LEFT_OUT = -1, -2
# What set the chosen candidate apart.
BY_DIRECT_SCORE, BY_COHERENCE, BY_POSTERIOR = range(3)

# An out-link of a settled entity, and the entry before it with the same hash; entry 0 is none.
_ENTRY = np.dtype([("target", "i4"), ("member", "u4"), ("earlier", "u4")])
_MEMBER = np.dtype([("entity", "i4"), ("links", "i4"), ("shared", "i4")])


class Choices(NamedTuple):
    """The candidate that each group takes in the collective step, and the scores behind that."""

    chosen: Array  # for each group, its candidate's place among all, or LEFT_OUT
    reasons: Array  # for each group that was open
    direct_scores: Array  # for each candidate; NaN where it was not needed
    coherences: Array


class _SettledEntities(NamedTuple):
    """The entities chosen so far (the paper's M_D), with their out-links indexed by target."""

    members: Array
    latest: Array  # a target's hash to the last of its `entries`
    entries: Array
    sizes: Array  # how many members and entries there are


@kernel
def choose_collectively(
    entities: Ragged, posterior: Array, anchors: Array, section_bounds: Array, links: Ragged
) -> Choices:
    """Give each open group, in order, the candidate that most settled entities link to.

    `entities` [group][candidate] and `posterior` [candidate] describe the candidates, and `links`
    [entity][link] has the out-links. `anchors` [group] has the place of a settled group's
    candidate, or OPEN or LEFT_OUT. A choice is settled too, for the later groups of its section;
    `section_bounds` is [sections + 1].
    """
    unknown = np.full(len(posterior), np.nan)
    reasons = np.full(len(anchors), BY_POSTERIOR, np.uint8)
    choices = Choices(anchors.copy(), reasons, unknown, unknown.copy())
    for section in range(len(section_bounds) - 1):
        first, end = section_bounds[section], section_bounds[section + 1]
        capacity = _most_out_links(entities, first, end, links)
        settled = _SettledEntities(
            np.empty(end - first, _MEMBER),
            np.zeros(table_size(capacity), np.uint32),
            np.empty(capacity + 1, _ENTRY),
            np.zeros(2, np.int64),
        )
        for anchor in anchors[first:end]:
            if anchor >= 0:
                _settle(settled, entities.values[anchor], links)
        for group in range(first, end):
            if anchors[group] == OPEN:
                _choose(group, entities, posterior, settled, links, choices)
                _settle(settled, entities.values[choices.chosen[group]], links)
    return choices


@inline_kernel
def _most_out_links(entities: Ragged, first: int, end: int, links: Ragged) -> int:
    """The most out-links that groups `first` to `end` can settle, with one of `entities` each."""
    capacity = 0
    for group in range(first, end):
        most = 0
        for entity in entities.values[entities.bounds[group] : entities.bounds[group + 1]]:
            most = max(most, len(links_from(links, entity)))
        capacity += most
    return capacity


@inline_kernel
def _settle(settled: _SettledEntities, entity: int, links: Ragged) -> None:
    """Add an entity to `settled`, and index its out-links. No entity is a member twice."""
    number, count = settled.sizes[0], settled.sizes[1]
    for member in settled.members[:number]:
        if member.entity == entity:
            return
    own, member = links_from(links, entity), settled.members[number]
    member.entity, member.links = entity, len(own)
    for link in own:
        count += 1
        entry, slot = settled.entries[count], masked_slot(settled.latest, target_of(link))
        entry.target, entry.member, entry.earlier = target_of(link), number, settled.latest[slot]
        settled.latest[slot] = count
    settled.sizes[0], settled.sizes[1] = number + 1, count


@inline_kernel
def _count_links_to(settled: _SettledEntities, target: int) -> int:
    """How many members of `settled` link to the entity `target`. Each gets one more in `shared`."""
    count, at = 0, settled.latest[masked_slot(settled.latest, target)]
    while at:
        entry = settled.entries[at]
        settled.members[entry.member].shared += entry.target == target
        count, at = count + (entry.target == target), entry.earlier
    return count


@inline_kernel
def _coherence(settled: _SettledEntities, own: Array) -> float:
    """The mean Jaccard similarity of out-links `own` [link] with each member's (eq. 2 and 4)."""
    members = settled.members[: settled.sizes[0]]
    for member in members:
        member.shared = 0
    for link in own:
        _count_links_to(settled, target_of(link))
    total = 0.0
    for member in members:
        if member.shared:
            total += member.shared / (len(own) + member.links - member.shared)
    return total / max(len(members), 1)


@inline_kernel
def _choose(
    group: int,
    entities: Ragged,
    posterior: Array,
    settled: _SettledEntities,
    links: Ragged,
    out: Choices,
) -> None:
    """Write one group's choice, its reason and its candidates' scores to `out`.

    The highest direct score wins. Coherence breaks a tie, and then `posterior` [candidate].
    """
    first, end = entities.bounds[group], entities.bounds[group + 1]
    direct, coherences = out.direct_scores, out.coherences
    highest, tied, best = -1.0, 0, first
    for i in range(first, end):
        linking = _count_links_to(settled, entities.values[i])
        direct[i] = np.log(linking / max(settled.sizes[0], 1) + 1)  # equation 1
        if direct[i] > highest:
            highest, tied, best = direct[i], 0, i
        tied += direct[i] == highest
    if tied == 1:
        out.reasons[group] = BY_DIRECT_SCORE if highest > 0 else BY_POSTERIOR
    else:
        for i in range(best, end):
            if direct[i] == highest:
                coherences[i] = _coherence(settled, links_from(links, entities.values[i]))
                if (coherences[i], posterior[i]) > (coherences[best], posterior[best]):
                    best = i
        out.reasons[group] = BY_COHERENCE if coherences[best] > 0 else BY_POSTERIOR
    out.chosen[group] = best
