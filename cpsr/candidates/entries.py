"""What the dictionary holds for the groups of a batch."""

from typing import NamedTuple

import numpy as np

from cpsr.batch import CORE_NAME, OWN_NAME
from cpsr.kb.records import AS_ACRONYM, AS_WORD
from cpsr.kernels.compiler import Array, inline_kernel, view_kernel
from cpsr.kernels.ragged import Ragged


class Entries(NamedTuple):
    """The senses of each group's own name, core name and base form."""

    senses: Ragged
    lists: Array  # [group, route] to a list of `senses`
    blocked: Ragged  # for each group, the entities that no route may give it


@view_kernel
def senses_of(entries: Entries, group: int, route: int) -> Array:
    number = entries.lists[group, route]
    return entries.senses.values[entries.senses.bounds[number] : entries.senses.bounds[number + 1]]


@view_kernel
def named_senses(entries: Entries, group: int) -> Array:
    """The senses of the group's own name or, if that is nothing's whole name, of its core."""
    senses = senses_of(entries, group, OWN_NAME)
    is_known = len(senses) > 0 and is_whole_name(senses[0])
    return senses_of(entries, group, OWN_NAME if is_known else CORE_NAME)


@inline_kernel
def is_whole_name(sense: np.record) -> bool:
    return bool(sense.sources & (AS_ACRONYM | AS_WORD))


@inline_kernel
def links_of(sense: np.record) -> int:
    return int(sense.links[0] + sense.links[1] + sense.links[2])
