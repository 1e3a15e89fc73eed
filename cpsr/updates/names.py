"""Added and blocked names as sorted rows, and the senses that added names give."""

from collections.abc import Sequence

import numpy as np

from cpsr.kb.overlay import ROW, prefetch_rows, span_of, write_directory
from cpsr.kb.phrases import phrase_keys
from cpsr.kb.records import AS_ACRONYM, AS_WORD, BARE_TITLE, MAX_CANDIDATES, REDIRECT, SENSE
from cpsr.kb.senses import is_whole_name, links_of, sort_senses
from cpsr.kb.titles import PART_SOURCES, part_keys, split_title
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.text.names import ACRONYM, CASE_COUNT, normalise
from cpsr.updates.commonness import is_ordinary
from cpsr.updates.merging import UpdatedName

LINKS_OF_A_NEW_NAME = 200
_LINKS_BESIDE_A_MERE_TITLE = 5
_MOST_PARTS = 4  # a part that more titles have tells none of them
_LONGEST_ACRONYM = 4
_PART_RANK = np.uint64(1 << 63)


def name_rows(names: Sequence[UpdatedName], folding: Array) -> Array:
    """An overlay row for each name, in the same order."""
    rows = np.zeros(len(names), ROW)
    if names:
        texts, rows["entity"], rows["rank"], rows["sources"] = zip(*names, strict=True)
        normal = normalise(code_points(texts), folding)
        rows["key"], rows["cases"] = normal.keys, 1 << normal.cases
    return rows


def _bare(titles: Sequence[UpdatedName]) -> list[UpdatedName]:
    """Those titles that have a qualifier, without it."""
    return [
        UpdatedName(split_title(text)[0], entity, rank, BARE_TITLE)
        for text, entity, rank, _ in titles
        if "(" in text or "," in text
    ]


def phrase_rows(
    titles: Sequence[UpdatedName], aliases: Sequence[UpdatedName], first_added: int, folding: Array
) -> Array:
    """The rows by which spotting finds these names in a text."""
    # The KB knows best when an ordinary word, such as `Target`, names one of its own entities.
    names = [
        name
        for name in (*titles, *_bare(titles), *aliases)
        if name.entity >= first_added
        or name.sources == REDIRECT
        or " " in name.text
        or not is_ordinary(name.text)
    ]
    # Many lists are in capitals, which texts are not.
    names += [
        name._replace(text=name.text.title())
        for name in names
        if name.text.isupper() and len(name.text) > _LONGEST_ACRONYM
    ]
    rows = name_rows(names, folding)
    rows["key"] = phrase_keys(code_points([name.text for name in names]), folding)
    return rows


def title_rows(titles: Sequence[UpdatedName], folding: Array) -> Array:
    """The rows of each title, of its bare form and of its parts."""
    whole, bare = name_rows(titles, folding), [split_title(name.text)[0] for name in titles]
    parts = np.tile(whole, (len(PART_SOURCES), 1))
    parts["key"] = part_keys(normalise(code_points(bare), folding).folded)
    parts["sources"], parts["cases"] = np.array(PART_SOURCES)[:, None], 0
    parts["rank"] |= _PART_RANK
    return np.concatenate([whole, name_rows(_bare(titles), folding), *parts])


def replace_rows(rows: Array, is_replaced: Array, new: Array) -> Array:
    """Sorted `rows` without those of the replaced entities, and with `new`."""
    new = new.take(np.flatnonzero(new["key"]))
    merged = _merge(rows, is_replaced, new.take(np.lexsort((new["rank"], new["key"]))))
    write_directory(merged)
    return merged


@kernel
def _merge(rows: Array, is_replaced: Array, new: Array) -> Array:
    """Merge two arrays of ROWs that are sorted by key and rank into one that is too.

    Those of `rows` whose entity is marked in `is_replaced` [entity] are left out.
    """
    merged = np.empty(len(rows) + len(new), ROW)
    count = taken = 0
    for row in rows:
        if not is_replaced[row.entity]:
            while taken < len(new) and (new[taken].key, new[taken].rank) < (row.key, row.rank):
                merged[count] = new[taken]
                count, taken = count + 1, taken + 1
            merged[count] = row
            count += 1
    for row in new[taken:]:
        merged[count] = row
        count += 1
    return merged[:count]


@inline_kernel
def _telling_count(rows: Array) -> int:
    """How many of one name's overlay `rows` [row], its parts being last, become senses."""
    has_many_parts = len(rows) > _MOST_PARTS and rows[-_MOST_PARTS - 1].cases == 0
    end = 0 if has_many_parts else min(len(rows), MAX_CANDIDATES)
    while end < min(len(rows), MAX_CANDIDATES) and rows[end].cases != 0:
        end += 1
    return end


@kernel
def add_senses(stored: Ragged, keys: Array, rows: Array) -> Ragged:
    """The stored senses of `keys` [name], with those that the sorted overlay `rows` add.

    Each list is in the order of `cpsr.kb.senses`, and has no entity twice.
    """
    prefetch_rows(rows, keys)
    spans, total = np.empty((len(keys), 2), np.int64), len(stored.values)
    for i, key in enumerate(keys):
        first, end = span_of(rows, key)
        spans[i, 0], spans[i, 1] = first, first + _telling_count(rows[first:end])
        total += spans[i, 1] - first
    senses, bounds = np.empty(total, SENSE), np.zeros(len(keys) + 1, np.int64)
    for i in range(len(keys)):
        first, count = stored.bounds[i], stored.bounds[i + 1] - stored.bounds[i]
        _copy(stored.values[first : first + count], senses[bounds[i] :])
        if spans[i, 0] < spans[i, 1]:
            count = _add_rows(senses[bounds[i] :], count, rows[spans[i, 0] : spans[i, 1]])
            sort_senses(senses[bounds[i] : bounds[i] + count])
        bounds[i + 1] = bounds[i] + count
    return Ragged(senses[: bounds[-1]], bounds)


@inline_kernel
def _copy(senses: Array, out: Array) -> None:
    """Copy `senses` [sense] to the start of `out`. Unsigned indices let it be vectorised."""
    for at in range(np.uint64(len(senses))):
        out[at] = senses[at]


@inline_kernel
def _credited_links(source: int, rival_links: int) -> int:
    """The link count to assume for an added name, since no page links with it.

    `rival_links` is the count of the name's commonest stored sense, or -1 if it has none.
    """
    if source == REDIRECT:  # an alias sent by itself is meant to win
        return 10 * max(rival_links, LINKS_OF_A_NEW_NAME)
    if rival_links <= 0:
        return LINKS_OF_A_NEW_NAME if rival_links else _LINKS_BESIDE_A_MERE_TITLE
    # A qualifier says that the name has commoner senses.
    return rival_links // 10 if source == BARE_TITLE else rival_links


@inline_kernel
def _add_rows(senses: Array, count: int, rows: Array) -> int:
    """Add one name's overlay rows to its sorted `senses[:count]`; return the new count.

    `senses` needs room for one more for each row. They are left unsorted.
    """
    has_rival = count > 0 and is_whole_name(senses[0])
    rival_links, stored = links_of(senses[0]) if has_rival else -1, count
    for row in rows:
        at = 0
        while at < count and senses[at].entity != row.entity:
            at += 1
        sense = senses[at]
        if at < stored and row.sources == BARE_TITLE and is_whole_name(sense):
            continue  # the KB knows better how often `Liverpool` is the club
        if at == count:
            sense.entity, sense.sources, count = row.entity, 0, count + 1
            sense.links[:] = 0
        sense.sources |= row.sources
        for case in range(CASE_COUNT):
            if row.cases >> case & 1:
                sense.sources |= AS_ACRONYM if case == ACRONYM else AS_WORD
                sense.links[case] = max(
                    sense.links[case], _credited_links(row.sources, rival_links)
                )
    return count
