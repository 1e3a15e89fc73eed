"""Each mention's own words: its capitals, the words beside it, and the region after it.

Equal names share one answer unless these disagree, as in `Portland, OR to Portland, ME`.
"""

from functools import cache

import numpy as np

from cpsr.batch import (
    BEFORE_REGION,
    HAS_REGION,
    IS_DATELINE,
    IS_UPPER_CASE,
    MAY_BE_TEAM,
    READS_AS_PERSON,
    STARTS_SENTENCE,
    Batch,
    BatchText,
    Groups,
    mention_words,
)
from cpsr.candidates.groups import group_mentions
from cpsr.candidates.neighbours import (
    LINE_END,
    PATTERNS,
    STOP,
    WEIGHT_UNIT,
    neighbour_weights,
    sign_at,
    sum_weights,
    write_patterns,
)
from cpsr.candidates.places import region_after
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.hash_table import find_slot, masked_slot, table_size
from cpsr.kernels.ragged import code_points
from cpsr.names.affixes import regions
from cpsr.names.folding import CAPITALISED, IS_UPPER, folding_table, normalise
from cpsr.names.labels import ORGANISATION, PERSON, PLACE, TYPE_COUNT, UNKNOWN

_OWN_WORDS = np.dtype(
    [
        ("after_comma", "u8"),  # the key of the capitalised words after it and a comma, or 0
        ("words", "i4", (2,)),
        ("odds", "i2", (TYPE_COUNT,)),  # see cpsr.candidates.neighbours
        ("marks", "u1"),  # as in a GROUP row
        ("has_text", "?"),
    ],
    align=True,
)
# A mention reads as a person, or as a place, if that leads the other by these log odds.
_CLEAR_LEAD = 2 * WEIGHT_UNIT


def group_by_own_words(batch: Batch, folding: Array) -> Groups:
    """Group mentions by name and label, and part the groups whose mentions' own words disagree.

    Each GROUP row gets the `marks` and the `cued_types` of its mentions.
    """
    names, tables = batch.names, (folding, neighbour_weights(), _region_keys())
    columns = names.keys, batch.label_kinds, names.cases, batch.pins
    return _group(batch.text, batch.mention_bounds, *columns, *tables)


@kernel
def _group(
    text: BatchText,
    mention_bounds: Array,
    keys: Array,
    labels: Array,
    cases: Array,
    pins: Array,
    folding: Array,
    weights: Array,
    region_keys: Array,
) -> Groups:
    """The groups of `group_by_own_words`. `keys`, `labels`, `cases` and `pins` are [mention]."""
    own, patterns = np.zeros(len(cases), _OWN_WORDS), np.empty(PATTERNS, np.uint64)
    for document in range(len(mention_bounds) - 1):
        for mention in range(mention_bounds[document], mention_bounds[document + 1]):
            row = own[mention]
            if cases[mention] == CAPITALISED and _is_upper_case(text, mention, folding):
                row.marks = IS_UPPER_CASE
            if text.mention_starts[mention] >= 0:
                _read_neighbours(text, document, mention, weights, patterns, row)
                if cases[mention] == CAPITALISED and labels[mention] in (PLACE, UNKNOWN):
                    _read_region(text, document, mention, folding, region_keys, row)
    groups = group_mentions(mention_bounds, keys, labels, cases, pins)
    parted = _parted_keys(groups.rows, groups.of_mention, keys, own)
    if len(parted):
        groups = group_mentions(mention_bounds, parted, labels, cases, pins)
    _describe_groups(groups.rows, groups.of_mention, own)
    return groups


@cache
def _region_keys() -> Array:
    """A hash table of the keys of the listed regions' names and abbreviations."""
    names = [*regions(), *regions().values()]
    return _key_table(normalise(code_points(names), folding_table()).keys)


@kernel
def _key_table(keys: Array) -> Array:
    """A hash table of `keys` [key], none of which is 0."""
    table = np.zeros(table_size(len(keys)), np.uint64)
    for key in keys:
        table[find_slot(table, table, key, masked_slot(table, key))] = key
    return table


@inline_kernel
def _is_upper_case(text: BatchText, mention: int, folding: Array) -> bool:
    """Whether a mention has several capitals, and no small letter of the Latin alphabet."""
    capitals = 0
    for at in range(text.mention_lengths[mention], text.mention_lengths[mention + 1]):
        character = text.mention_characters[at]
        if ord("a") <= character <= ord("z"):
            return False
        capitals += character < len(folding) and folding[character, IS_UPPER] != 0
    return bool(2 * capitals > text.mention_lengths[mention + 1] - text.mention_lengths[mention])


@inline_kernel
def _read_neighbours(
    text: BatchText, document: int, mention: int, weights: Array, keys: Array, row: np.record
) -> None:
    """Fill in what the signs and words beside a mention say. `keys` [PATTERNS] is scratch."""
    whole = text.characters[text.bounds[document] : text.bounds[document + 1]]
    start = text.mention_starts[mention]
    end = start + text.mention_lengths[mention + 1] - text.mention_lengths[mention]
    before, after = sign_at(whole, start - 1, -1), sign_at(whole, end, 1)
    row.words[0], row.words[1] = words = mention_words(text, document, mention)
    write_patterns(text, document, words, (before, after), keys)
    sum_weights(weights, keys, row.odds)
    row.has_text = True
    if before in (LINE_END, STOP):
        row.marks |= STARTS_SENTENCE
        if row.marks & IS_UPPER_CASE and after in (ord("-"), ord("("), ord(","), ord(":")):
            row.marks |= IS_DATELINE


@inline_kernel
def _read_region(
    text: BatchText, document: int, mention: int, folding: Array, listed: Array, row: np.record
) -> None:
    """Fill in what follows a mention and a comma. `listed` is the table of regions' keys.

    A region is surely the town's own only if the phrase ends with it, and neither stands in a list.
    """
    whole = text.characters[text.bounds[document] : text.bounds[document + 1]]
    start = text.mention_starts[mention]
    end = start + text.mention_lengths[mention + 1] - text.mention_lengths[mention]
    key, region_end = region_after(whole, end, folding)
    row.after_comma = key
    if key and listed[find_slot(listed, listed, key, masked_slot(listed, key))]:
        row.marks |= BEFORE_REGION
        is_closed = sign_at(whole, region_end, 1) not in (0, ord(","), ord("'"))
        if is_closed and sign_at(whole, start - 1, -1) != ord(","):
            row.marks |= HAS_REGION


@inline_kernel
def _lean(odds: Array) -> int:
    """1 if `odds` [TYPE_COUNT] clearly favour a person over a place, -1 for the reverse, else 0."""
    lead = odds[PERSON] - odds[PLACE]
    return 1 if lead >= _CLEAR_LEAD else -1 if lead <= -_CLEAR_LEAD else 0


@kernel
def _parted_keys(groups: Array, of_mention: Array, keys: Array, own: Array) -> Array:
    """The names' `keys` [mention], changed for each mention that disagrees with its group.

    It disagrees if other words follow its comma, or if it reads as a person where an earlier one
    reads as a place, or the reverse. The result is empty if no mention disagrees.
    """
    parted, leans, changes = keys.copy(), np.zeros(len(groups), np.int8), 0
    for mention, g in enumerate(of_mention):
        row, first = own[mention], own[groups[g].first_mention]
        is_open = groups[g].label == UNKNOWN and groups[g].case == CAPITALISED
        lean = _lean(row.odds) if is_open else 0
        is_placed = row.marks & BEFORE_REGION != 0 or (
            row.after_comma != 0 and first.after_comma != 0
        )
        if is_placed and row.after_comma != first.after_comma:
            parted[mention] += row.after_comma
        elif lean * leans[g] < 0:
            parted[mention] += np.uint64(1)
        elif lean:
            leans[g] = lean
        changes += parted[mention] != keys[mention]
    return parted[: len(parted) if changes else 0]


@kernel
def _describe_groups(groups: Array, of_mention: Array, own: Array) -> None:
    """Set the `words`, `marks` and `cued_types` of `groups` [group] from `own` [mention].

    The first two are the first mention's. The types come from the mean of all mentions' log odds.
    """
    odds, counts = np.zeros((len(groups), TYPE_COUNT), np.float32), np.zeros(len(groups), np.int32)
    for mention, g in enumerate(of_mention):
        counts[g] += own[mention].has_text
        for kind in range(TYPE_COUNT):
            odds[g, kind] += own[mention].odds[kind]
    for g, group in enumerate(groups):
        first = own[group.first_mention]
        group.marks, group.words[0], group.words[1] = first.marks, first.words[0], first.words[1]
        if group.label == ORGANISATION or group.marks & IS_UPPER_CASE:
            group.marks |= MAY_BE_TEAM
        if counts[g]:
            total = np.float32(0)
            lead = (odds[g, PERSON] - odds[g, PLACE]) / counts[g]
            group.marks |= READS_AS_PERSON * (lead >= _CLEAR_LEAD)
            for kind in range(TYPE_COUNT):
                odds[g, kind] = np.exp(odds[g, kind] / np.float32(WEIGHT_UNIT * counts[g]))
                total += odds[g, kind]
            for kind in range(TYPE_COUNT):
                group.cued_types[kind] = 255 * odds[g, kind] / total
