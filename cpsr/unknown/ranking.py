"""The list of unknown names: clusters joined across documents, each with a title and a type."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from cpsr.batch import END, START, Groups
from cpsr.candidates.base_forms import base_form_key
from cpsr.candidates.longer_names import find_longer_names
from cpsr.documents import EntityType
from cpsr.kernels.ragged import bounds_of
from cpsr.nil_clusters import bare_keys, can_stand_for
from cpsr.text.labels import PERSON, TYPE_COUNT, UNKNOWN
from cpsr.text.names import Names
from cpsr.unknown.analysis import as_groups, listed_words
from cpsr.unknown.tally import ClusterCounts, Tally

# Clusters below the list are looked at too, since they may join one on it, or each other.
_LEADERS_A_ROW, _FEWEST_LEADERS = 4, 2_000
_MOST_SHORT_A_FULL = 3  # in documents


class UnknownName(NamedTuple):
    """A row of the list."""

    title: str
    kind: int  # by its labels, or else by its title or legal form; or UNKNOWN
    counts: ClusterCounts

    @property
    def type(self) -> EntityType | None:
        """The likely type, if anything tells."""
        types: Sequence[EntityType] = get_args(EntityType)
        return types[self.kind] if self.kind < TYPE_COUNT else None


def unknown_names(tally: Tally, top: int) -> list[UnknownName]:
    """The first `top` unknown names of a settled tally, the most rising first."""
    leaders = tally.leaders(max(_LEADERS_A_ROW * top, _FEWEST_LEADERS))
    apart = _with_titles(tally.describe(dict(zip(leaders, leaders, strict=True))))
    return _with_titles(tally.describe(_heads(apart))[:top])


def _with_titles(clusters: Sequence[ClusterCounts]) -> list[UnknownName]:
    """A cluster's title is the commonest variant that has its key, and so is no short form."""
    texts = [text for each in clusters for text in each.variants]
    kinds = [each.kind for each in clusters for _ in each.variants]
    bounds = bounds_of([each.variants for each in clusters])
    groups, names = as_groups(texts, kinds, bounds)
    keys = [f"{key:016x}" for key in bare_keys(groups.rows, names, listed_words()).tolist()]
    labels, found = groups.rows["label"].tolist(), []
    for each, first in zip(clusters, bounds.tolist(), strict=False):
        own = range(first, first + len(each.variants))
        full = [at for at in own if keys[at] == each.cluster] or own
        kind = next((labels[at] for at in own if labels[at] != UNKNOWN), UNKNOWN)
        found.append(UnknownName(" ".join(texts[full[0]].split()), kind, each))
    return found


def _heads(rows: Sequence[UnknownName]) -> dict[str, str]:
    """For each cluster, the one that it is a short form, a plural or a demonym of, or itself."""
    titles, kinds = [row.title for row in rows], [row.kind for row in rows]
    groups, names = as_groups(titles, kinds, bounds_of([rows]))
    places = {key: at for at, key in enumerate(bare_keys(groups.rows, names, listed_words()))}
    heads = _full_forms(rows, groups, names)
    characters, bounds = names.folded
    for at in range(len(rows)):
        base = base_form_key(characters[bounds[at] : bounds[at + 1]], int(names.cases[at]))
        other = places.get(np.uint64(base), at)
        # `Bari` is not `bar`, nor is `Roberts` `Robert`.
        is_alike = names.cases[at] == names.cases[other] and PERSON not in (kinds[at], kinds[other])
        if heads[at] == at and is_alike:
            heads[at] = other
    joined = {}
    for at, row in enumerate(rows):
        path = [at]
        while heads[path[-1]] not in path:
            path.append(heads[path[-1]])
        joined[row.counts.cluster] = rows[path[-1]].counts.cluster
    return joined


def _full_forms(rows: Sequence[UnknownName], groups: Groups, names: Names) -> list[int]:
    """For each row, the place of the only one that it is likely to be short for, or its own."""
    longer, heads = find_longer_names(groups, names), []
    for at, (fulls, forms) in enumerate(zip(*longer, strict=True)):
        likely = {
            int(full)
            for full, form in zip(fulls, forms.tolist(), strict=True)
            if full >= 0
            and can_stand_for(groups.rows[at], groups.rows[full], form, names)
            and _are_seen_alike(rows[at], rows[full], form)
        }
        heads.append(likely.pop() if len(likely) == 1 else at)
    return heads


def _are_seen_alike(short: UnknownName, full: UnknownName, form: int) -> bool:
    """Whether a document has both names, or both are named with the same entities.

    A name that is far commoner than a longer one is no short form of it. Nor is a part of a phrase,
    as `Gaza` is of `Gaza war`.
    """
    is_phrase = form in (START, END) and any(map(str.islower, full.title.split()))
    if is_phrase or short.counts.documents > _MOST_SHORT_A_FULL * full.counts.documents:
        return False
    is_variant = short.title in full.counts.variants
    return is_variant or not set(short.counts.related).isdisjoint(full.counts.related)
