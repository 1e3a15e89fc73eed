"""The senses that the KB's dictionary holds for the names of a batch."""

from typing import NamedTuple

from cpsr.batch import CORE_NAME, OWN_NAME
from cpsr.kb.senses import is_whole_name
from cpsr.kernels.compiler import Array, view_kernel
from cpsr.kernels.ragged import Ragged


class DictionaryLookup(NamedTuple):
    """The dictionary's senses for each group's own name, core name and base form.

    A sense is an entity that a name can mean. The core name lacks a leading `the` or a trailing
    `'s`, and the base form is the singular of a plural or the place of a demonym.
    """

    senses: Ragged
    lists: Array  # [group, route] to a list of `senses`
    blocked: Ragged  # for each group, the entities that no route may give it


@view_kernel
def senses_in(lookup: DictionaryLookup, number: int) -> Array:
    """A view of the SENSE rows [sense] of one of the lookup's lists."""
    return lookup.senses.values[lookup.senses.bounds[number] : lookup.senses.bounds[number + 1]]


@view_kernel
def senses_of(lookup: DictionaryLookup, group: int, route: int) -> Array:
    """A view of the SENSE rows [sense] that one route finds for a group, most linked first."""
    return senses_in(lookup, lookup.lists[group, route])


@view_kernel
def named_senses(lookup: DictionaryLookup, group: int) -> Array:
    """A view of the senses [sense] of the group's own name, or else of its core name.

    The core name is used where the own name is unknown, or known only as a part of titles.
    """
    senses = senses_of(lookup, group, OWN_NAME)
    is_known = len(senses) > 0 and is_whole_name(senses[0])
    return senses_of(lookup, group, OWN_NAME if is_known else CORE_NAME)
