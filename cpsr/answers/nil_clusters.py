"""NIL clustering: one key for the variants and short forms of a name that was not linked.

A key depends only on its own document, so it is the same in every batch and on every worker.
"""

import numpy as np

from cpsr.batch import END, START, Groups
from cpsr.candidates.longer_names import LongerNames, find_longer_names
from cpsr.formats.columns import MISSING, Shared
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.names.folding import ACRONYM, LOWER_CASE, SPACE, Names, extend_key, key_of
from cpsr.names.labels import ORGANISATION, PERSON, PLACE, UNKNOWN
from cpsr.names.lexicon import (
    CONJUNCTION,
    MOST_WORDS,
    entry_at,
    find_spaces,
    organisation_span,
    person_span,
)

_SHORTEST_FORENAME = 3
_MOST_UNLABELLED_WORDS = 3


def cluster_keys(
    groups: Groups, is_linked: Array, names: Names, labels: Array, words: Array
) -> Shared:
    """Each mention's key, or None if its group `is_linked`.

    `labels` has the kind of each mention's own label, since those that a method infers would make
    the key depend on the KB. `words` is a lexicon's table.
    """
    keys, places = _nil_keys(groups, is_linked, names, labels, words)
    return Shared(as_hexadecimal(keys), places)


def as_hexadecimal(keys: Array) -> list[str]:
    """Keys as results show them.

    >>> as_hexadecimal(np.array([1, 255], np.uint64))
    ['0000000000000001', '00000000000000ff']
    """
    return keys.astype(">u8").tobytes().hex(" ", 8).split()


@inline_kernel
def _strip_affixes(group: np.record, names: Names, spaces: Array, words: Array) -> np.uint64:
    """The key of a GROUP row's name without its titles, legal forms and conjunctions.

    The row gains the lengths of its affixes, and the label that they imply. `spaces` is scratch.
    """
    bounds = names.folded.bounds
    name = names.folded.values[bounds[group.first_mention] : bounds[group.first_mention + 1]]
    count = find_spaces(name, spaces)
    if count < 2:
        return np.uint64(names.core_keys[group.first_mention])
    first, end, kind = 0, count, ORGANISATION
    if group.label != PERSON:
        first, end = organisation_span(name, spaces, count, words)
    if end - first == count and group.label in (PERSON, UNKNOWN):
        # `Jr` stays, since a son is not his father.
        first, kind = person_span(name, spaces, count, words)[0], PERSON
        # Without a label, `Justice Minister` and `President of Peru` must not pass for people.
        is_full_name = count - first > 1 and spaces[first + 1] - spaces[first] > _SHORTEST_FORENAME
        first = first if is_full_name or group.label == PERSON else 0
    if end - first < count and group.label == UNKNOWN:
        group.label = kind
    group.title_length, group.legal_form_length = spaces[first], spaces[count] - spaces[end]
    # Folding drops `&`, so `and` must go too.
    for word in range(first + 1, end - 1):
        if entry_at(name, spaces, word, word + 1, words).roles & CONJUNCTION:
            key = key_of(name, spaces[first], spaces[word])
            for at in range(spaces[word + 1], spaces[end]):
                key = extend_key(key, name[at]) if name[at] != SPACE else key
            return key
    return key_of(name, spaces[first], spaces[end])


@kernel
def bare_keys(rows: Array, names: Names, words: Array) -> Array:
    """The key [group] that `_strip_affixes` gives each of the GROUP `rows`, which it changes."""
    keys, spaces = np.empty(len(rows), np.uint64), np.empty(MOST_WORDS + 2, np.int64)
    for g in range(len(rows)):
        keys[g] = _strip_affixes(rows[g], names, spaces, words)
    return keys


@inline_kernel
def can_stand_for(short: np.record, full: np.record, form: int, names: Names) -> bool:
    """Whether one GROUP row may be short for another in this way, by their labels and case.

    People and organisations go by a part of their names, but `Iran` is not the `Bank of Iran`.
    """
    labels_differ = short.label != full.label and UNKNOWN not in (short.label, full.label)
    if labels_differ or LOWER_CASE in (short.case, full.case):
        return False
    if form not in (START, END) or full.label in (PERSON, ORGANISATION):
        return True
    words, bounds = -1, names.folded.bounds
    for at in range(bounds[full.first_mention], bounds[full.first_mention + 1]):
        words += names.folded.values[at] == SPACE
    is_plain = full.label == UNKNOWN and short.label != PLACE and short.case != ACRONYM
    return bool(is_plain and form == START and words <= _MOST_UNLABELLED_WORDS)


@inline_kernel
def _fullest(g: int, rows: Array, keys: Array, longer: LongerNames, names: Names) -> int:
    """The group whose key group `g` takes: the one name that it is short for, or else itself.

    `rows` and `keys` are [group]. If that name is itself short for another, so is group `g`.
    """
    for _ in range(MOST_WORDS):
        chosen = g
        for i, full in enumerate(longer.groups[g]):
            if full < 0 or keys[full] == keys[g]:
                continue
            if can_stand_for(rows[g], rows[full], longer.forms[g, i], names):
                if chosen != g and keys[full] != keys[chosen]:
                    return g
                chosen = full
        if chosen == g:
            break
        g = chosen
    return g


@kernel
def _nil_keys(
    groups: Groups, is_linked: Array, names: Names, labels: Array, words: Array
) -> tuple[Array, Array]:
    """The keys of the groups that have mentions and lack `is_linked` [group].

    Also returns the place of each mention's key [mention], or MISSING if it has none.
    """
    rows = np.empty(len(is_linked), groups.rows.dtype)
    before = np.zeros(len(is_linked) + 1, np.int64)
    for g in range(len(is_linked)):
        rows[before[g]] = groups.rows[g]
        before[g + 1] = before[g] + (not is_linked[g] and groups.rows[g].mentions > 0)
    rows, bounds = rows[: before[-1]], np.empty(len(groups.bounds), np.int64)
    for document in range(len(bounds)):
        bounds[document] = before[groups.bounds[document]]
    for group in rows:
        group.label = labels[group.first_mention]
        group.title_length = group.legal_form_length = 0
    keys = bare_keys(rows, names, words)
    longer = find_longer_names(Groups(rows, bounds, groups.of_mention), names)
    fullest = np.empty_like(keys)
    for g in range(len(rows)):
        fullest[g] = keys[_fullest(g, rows, keys, longer, names)]
    places = np.empty(len(groups.of_mention), np.int64)
    for mention in range(len(places)):
        g = groups.of_mention[mention]
        places[mention] = before[g] if before[g + 1] > before[g] else MISSING
    return fullest, places
