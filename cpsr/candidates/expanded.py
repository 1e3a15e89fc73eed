"""Candidates by every route: the name, its variants, longer names, and similar titles."""

import numpy as np

from cpsr.batch import (
    BASE_FORM,
    CANDIDATE,
    CORE_NAME,
    LONGER_NAME,
    MAY_BE_TEAM,
    ONE_TYPO,
    OWN_NAME,
    SIMILAR_TITLE,
    Batch,
    BatchText,
    Groups,
)
from cpsr.candidates.acronyms import follow_definitions
from cpsr.candidates.blocks import drop_blocked, undo_blocked_coreference
from cpsr.candidates.countries import Countries
from cpsr.candidates.dictionary import look_up_readings
from cpsr.candidates.groups import bare_name, needs_candidates
from cpsr.candidates.longer_names import (
    LongerNames,
    find_antecedents,
    find_longer_names,
    merge_into_antecedents,
)
from cpsr.candidates.pruning import fewest_links, is_hopeless, is_team
from cpsr.candidates.senses import DictionaryLookup, named_senses, senses_in, senses_of
from cpsr.candidates.similar_titles import (
    MOST_SIMILAR,
    TitleQuery,
    is_one_typo,
    new_query,
    search_titles,
)
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import AS_ACRONYM, AS_WORD, NO_ENTITY, TITLE_START, Arrays
from cpsr.kb.senses import is_whole_name, links_of
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.ragged import Ragged, owners
from cpsr.names.folding import ACRONYM, Names
from cpsr.names.labels import PERSON

_PLACES_FOR_ONE_PART = 6
_FROM_A_VARIANT = 4
_FROM_A_LONGER_NAME = 3
_FROM_A_READING = 2
_CLOSE_COSINE, _SHARE_OF_A_GUESS = 0.7, 0.5
_LINKS_OF_AN_ACRONYM, _LINKS_OF_A_WORD = 5, 3
_LIKELY_TYPE, _MOST_GIVEN_NAMES = 128, 8
_MOST_FROM_OTHER_ROUTES = 2 * _FROM_A_VARIANT + 4 * _FROM_A_LONGER_NAME + MOST_SIMILAR


def expanded_candidates(
    batch: Batch,
    groups: Groups,
    kb: KnowledgeBase,
    limit: int,
    *,
    prune: bool,
    countries: Countries,
) -> Ragged:
    """Each group's candidates. `limit` bounds what each route adds; `prune` drops hopeless senses.

    `groups` is changed in place: its rows gain what is known of their names, and the mentions of a
    person's short name or of a defined acronym move to the group of the full name.
    """
    lookup, readings = look_up_readings(batch, groups, kb, countries)
    longer, antecedents = _find_coreference(
        groups, batch.names, lookup, batch.mention_bounds, batch.text, kb.arrays.profiles
    )

    def collect(merged: Array) -> Ragged:
        given = groups, merged, batch.names.folded, lookup, readings, longer
        return _collect_candidates(*given, kb.arrays, limit, prune)

    if len(lookup.blocked.values):
        unmerged = np.arange(len(antecedents))
        if (antecedents != unmerged)[owners(lookup.blocked.bounds)].any():
            undo_blocked_coreference(antecedents, lookup.blocked, collect(unmerged))
    return collect(antecedents)


@kernel
def _find_coreference(
    groups: Groups,
    names: Names,
    lookup: DictionaryLookup,
    mention_bounds: Array,
    text: BatchText,
    profiles: Array,
) -> tuple[LongerNames, Array]:
    """Each group's longer names, and its antecedent [group]: a person's or an acronym's."""
    longer = find_longer_names(groups, names)
    antecedents = find_antecedents(groups, names, longer, lookup, profiles)
    follow_definitions(groups, mention_bounds, names.folded, text, antecedents)
    return longer, antecedents


@inline_kernel
def _find_or_add(
    candidates: Array, first: int, end: int, entity: int, route: int
) -> tuple[int, int]:
    """Find the entity among `candidates[first:end]`, or append it, and mark it with `route`.

    Returns its place and the new end. No entity is in that range twice.
    """
    at = first
    while at < end and candidates[at].entity != entity:
        at += 1
    if at == end:
        _reset(candidates[at], entity)
    candidates[at].routes |= 1 << route
    return at, max(end, at + 1)


@inline_kernel
def _reset(candidate: np.record, entity: int) -> None:
    """Make a CANDIDATE row the entity's, with no evidence yet."""
    candidate.entity = entity
    candidate.routes = candidate.sources = candidate.variant_sources = candidate.short_forms = 0
    candidate.links = candidate.case_links = candidate.variant_links = 0
    candidate.longer_share = candidate.cosine = 0
    candidate.reading_share = candidate.drop_chance = 0


@inline_kernel
def _senses_to_take(senses: Array, limit: int) -> tuple[slice, slice]:
    """Two slices of a name's `senses` [sense] to take: whole names, and titles that it is part of.

    Parts come last, so a few get places past the limit: `Jordan` has 30 senses before Michael.
    """
    whole = len(senses)
    while whole and not is_whole_name(senses[whole - 1]):
        whole -= 1
    parts = min(len(senses) - whole, max(limit - whole, limit // _PLACES_FOR_ONE_PART))
    return slice(0, min(whole, limit)), slice(whole, whole + parts)


@inline_kernel
def _is_word(senses: Array) -> bool:
    """Whether a name's `senses` [sense] have enough links that are not cased as an acronym."""
    links = 0
    for sense in senses:
        links += links_of(sense) - sense.links[ACRONYM]
        if links >= _LINKS_OF_A_WORD:
            return True
    return False


@inline_kernel
def _add_own(
    candidates: Array, end: int, senses: Array, group: np.record, fewest: float, profiles: Array
) -> int:
    """Write a candidate for each of the own name's `senses` [sense] from `candidates[end]` on.

    Those that are hopeless, by the `fewest` links, are left out. Returns the new end. A name's
    senses are distinct entities, so none is searched for first. The GROUP row gains its
    `given_names`.
    """
    case, given_names = group.case, int(group.given_names)
    for sense in senses:
        # `us` is not `US`. The other way round it may be: headlines write `NICE`.
        is_acronym = sense.sources & (AS_ACRONYM | AS_WORD) == AS_ACRONYM and case != ACRONYM
        if is_acronym and links_of(sense) >= _LINKS_OF_AN_ACRONYM and _is_word(senses):
            continue
        candidate, profile = candidates[end], profiles[sense.entity]
        _reset(candidate, sense.entity)
        candidate.routes, candidate.sources = 1 << OWN_NAME, sense.sources
        candidate.links, candidate.case_links = links_of(sense), sense.links[case]
        end += not (is_hopeless(sense, profile, group, fewest) | (profile.is_hidden != 0))
        is_person = profile.types[PERSON] >= _LIKELY_TYPE
        given_names += is_person & (sense.sources & TITLE_START != 0)
    group.given_names = min(given_names, _MOST_GIVEN_NAMES)
    return end


@inline_kernel
def _add_teams(
    candidates: Array, end: int, senses: Array, group: np.record, limit: int, profiles: Array
) -> int:
    """Append a few teams from the `senses` [sense] past the `limit`; return the new end."""
    last = end + limit // _PLACES_FOR_ONE_PART
    for at in range(len(senses)):
        if end < last and is_team(senses[at], profiles[senses[at].entity], group):
            end = _add_own(candidates, end, senses[at : at + 1], group, 0.0, profiles)
    return end


@inline_kernel
def _add_variant(
    candidates: Array, first: int, end: int, senses: Array, route: int, profiles: Array
) -> int:
    """Merge the `senses` [sense] of the core name or base form into `candidates[first:end]`.

    Returns the new end. An entity that is there already gains the variant's links.
    """
    for sense in senses:
        # The base form is a guess already, so the parts of titles that match it are left out.
        if (route == CORE_NAME or is_whole_name(sense)) and not profiles[sense.entity].is_hidden:
            at, end = _find_or_add(candidates, first, end, sense.entity, route)
            candidates[at].variant_links += links_of(sense)
            candidates[at].variant_sources |= sense.sources
    return end


@inline_kernel
def _smoothed_links(senses: Array) -> float:
    """The links of a name's `senses` [sense], with half a link more for each that it names."""
    total = 0.0
    for sense in senses:
        total += links_of(sense) + 0.5 * is_whole_name(sense)
    return total


@inline_kernel
def _add_reading(
    candidates: Array, first: int, end: int, senses: Array, reading: np.record, profiles: Array
) -> int:
    """Merge the best `senses` [sense] of a READING into `candidates[first:end]`.

    Returns the new end. Each keeps the highest prior that it has under any reading.
    """
    total = _smoothed_links(senses)
    for sense in senses[:_FROM_A_READING]:
        if is_whole_name(sense) and not profiles[sense.entity].is_hidden:
            at, end = _find_or_add(candidates, first, end, sense.entity, reading.route)
            share = (links_of(sense) + 0.5) / total
            candidates[at].reading_share = max(candidates[at].reading_share, share)
            candidates[at].drop_chance = max(candidates[at].drop_chance, reading.drop_chance)
    return end


@inline_kernel
def _add_longer(
    candidates: Array, first: int, end: int, senses: Array, form: int, profiles: Array
) -> int:
    """Merge the best `senses` [sense] of a longer name into `candidates[first:end]`.

    Returns the new end. Each keeps the highest prior that it has under any longer name.
    """
    total = _smoothed_links(senses)
    for sense in senses[:_FROM_A_LONGER_NAME]:
        if is_whole_name(sense) and not profiles[sense.entity].is_hidden:
            at, end = _find_or_add(candidates, first, end, sense.entity, LONGER_NAME)
            share = (links_of(sense) + 0.5) / total
            candidates[at].longer_share = max(candidates[at].longer_share, share)
            candidates[at].short_forms |= 1 << form
    return end


@inline_kernel
def _add_guesses(candidates: Array, first: int, end: int, guesses: Array, form: int) -> int:
    """Merge the close `guesses` [candidate] at an unknown longer name into `candidates[first:end]`.

    Returns the new end. So `Dominion` finds what `Dominion Textiles` has found by its base form.
    """
    for guess in guesses[:_FROM_A_LONGER_NAME]:
        if guess.cosine >= _CLOSE_COSINE or guess.routes & 1 << BASE_FORM:
            at, end = _find_or_add(candidates, first, end, guess.entity, LONGER_NAME)
            candidates[at].longer_share = max(candidates[at].longer_share, _SHARE_OF_A_GUESS)
            candidates[at].short_forms |= 1 << form
    return end


@inline_kernel
def _add_similar(
    candidates: Array, first: int, end: int, name: Array, limit: int, query: TitleQuery, kb: Arrays
) -> int:
    """Merge the titles most like the folded `name` [character] into `candidates[first:end]`.

    Returns the new end, which grows by at most MOST_SIMILAR.
    """
    for i in range(min(search_titles(name, kb, query), limit)):
        profile = kb.profiles[query.entities[i]]
        if not profile.is_hidden:
            at, end = _find_or_add(candidates, first, end, query.entities[i], SIMILAR_TITLE)
            candidates[at].cosine = query.cosines[i]
            candidates[at].routes |= is_one_typo(name, query, profile, kb) << ONE_TYPO
    return end


@inline_kernel
def _is_known(candidates: Array) -> bool:
    """Whether any of a group's `candidates` [candidate] has its whole name, or a variant of it."""
    for candidate in candidates:
        if is_whole_name(candidate) or candidate.routes & (1 << CORE_NAME | 1 << BASE_FORM):
            return True
    return False


@kernel
def _collect_candidates(
    all_groups: Groups,
    antecedents: Array,
    names: Ragged,
    lookup: DictionaryLookup,
    readings: Ragged,
    longer: LongerNames,
    kb: Arrays,
    limit: int,
    prune: bool,
) -> Ragged:
    """CANDIDATE rows [group][candidate] from every route, once groups join their `antecedents`.

    `names` [mention][character] are the folded names. An entity is in a group's list at most once.
    A pinned group has only its pin, and no other list holds a hidden or blocked entity.
    """
    merge_into_antecedents(all_groups, antecedents)
    groups, capacity = all_groups.rows, _FROM_A_READING * len(readings.values)
    for g in range(len(groups)):
        capacity += min(len(senses_of(lookup, g, OWN_NAME)), 2 * limit) + _MOST_FROM_OTHER_ROUTES
    candidates = np.empty(capacity, CANDIDATE)
    bounds = np.zeros(len(groups) + 1, np.int64)
    query, profiles = new_query(), kb.profiles
    for g, group in enumerate(groups):
        for sense in senses_of(lookup, min(g + 4, len(groups) - 1), OWN_NAME)[:limit]:
            prefetch(profiles, sense.entity)
        for sense in senses_of(lookup, min(g + 4, len(groups) - 1), BASE_FORM)[:_FROM_A_VARIANT]:
            prefetch(profiles, sense.entity)
        first = end = bounds[g]
        if group.pin != NO_ENTITY:
            end = _find_or_add(candidates, first, end, group.pin, OWN_NAME)[1]
        elif needs_candidates(group):
            own = senses_of(lookup, g, OWN_NAME)
            whole, parts = _senses_to_take(own, limit)
            fewest = fewest_links(own[whole], group, profiles) if prune else 0.0
            group.given_names = 0
            for taken in (whole, parts):
                end = _add_own(candidates, end, own[taken], group, fewest, profiles)
            if group.marks & MAY_BE_TEAM:
                end = _add_teams(
                    candidates, end, own[whole.stop : parts.start], group, limit, profiles
                )
            for route in (CORE_NAME, BASE_FORM):
                senses = senses_of(lookup, g, route)[: min(limit, _FROM_A_VARIANT)]
                end = _add_variant(candidates, first, end, senses, route, profiles)
            for reading in readings.values[readings.bounds[g] : readings.bounds[g + 1]]:
                senses = senses_in(lookup, reading.senses)[:limit]
                end = _add_reading(candidates, first, end, senses, reading, profiles)
            for i, full in enumerate(longer.groups[g]):
                if full >= 0 and groups[full].pin != NO_ENTITY:
                    at, end = _find_or_add(candidates, first, end, groups[full].pin, LONGER_NAME)
                    candidates[at].longer_share = 1
                    candidates[at].short_forms |= 1 << longer.forms[g, i]
                elif full >= 0:
                    senses = named_senses(lookup, full)[:limit]
                    end = _add_longer(candidates, first, end, senses, longer.forms[g, i], profiles)
                    if full < g and not len(senses):
                        guesses = candidates[bounds[full] : bounds[full + 1]]
                        end = _add_guesses(candidates, first, end, guesses, longer.forms[g, i])
            if not _is_known(candidates[first:end]):
                name = bare_name(group, names)
                end = _add_similar(candidates, first, end, name, limit, query, kb)
            end = first + drop_blocked(candidates[first:end], lookup.blocked, g)
        bounds[g + 1] = end
    return Ragged(candidates[: bounds[-1]], bounds)
