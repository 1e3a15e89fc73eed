"""Features from the dictionary, the entity's profile and the NER label."""

import numpy as np

from cpsr.batch import (
    CORE_NAME,
    END,
    HAS_LONGER,
    INITIALS,
    LONGER_IS_ORGANISATION,
    LONGER_IS_PERSON,
    LONGER_IS_UNKNOWN,
    ONE_TYPO,
    SIMILAR_TITLE,
    START,
    BatchText,
)
from cpsr.kb import records
from cpsr.kernels.compiler import Array, inline_kernel
from cpsr.names.folding import ACRONYM, CAPITALISED, LOWER_CASE
from cpsr.names.labels import ORGANISATION, OTHER, PERSON, PLACE, TYPE_COUNT
from cpsr.names.routes import (
    INFLECTED,
    RESPELLED,
    WITH_PLACE,
    WITHOUT_AFFIX,
    WITHOUT_END,
    WITHOUT_START,
)

_LOGS = np.log1p(np.arange(2048)).astype(np.float32)
_BYTE = np.float32(1 / 255)
_COMMON_NOUN = 32  # a title with this share of lower-case links, out of 255, is no proper name
_ALIASES = records.REDIRECT | records.ALIAS | records.DISAMBIGUATION
_TITLES = records.TITLE | records.BARE_TITLE | records.REDIRECT | records.ALIAS
_WHOLE_READINGS = 1 << WITHOUT_AFFIX | 1 << RESPELLED | 1 << INFLECTED


@inline_kernel
def log_count(count: int) -> np.float32:
    """log(1 + count), capped so that a far larger KB shows the model no value that is new to it."""
    return np.float32(_LOGS[min(count, len(_LOGS) - 1)])


@inline_kernel
def _exact_title(group: np.record, text: BatchText, candidates: Array, profiles: Array) -> int:
    """The first of `candidates` whose title is a group's name, or -1. `profiles` is [entity].

    Folded letters decide for a part of a name. They also do for a proper name in plain ASCII and
    mixed case, which may have lost its accents or punctuation, as `Sao Paulo` has.
    """
    mention, is_part = group.first_mention, group.reading != 0 and group.spelling == 0
    words = text.mention_stems.bounds[mention + 1] - text.mention_stems.bounds[mention]
    highest = 0
    for at in range(text.mention_lengths[mention], text.mention_lengths[mention + 1]):
        highest = max(highest, text.mention_characters[at])
    is_plain = group.case == CAPITALISED and ord("a") <= highest <= ord("z")
    for i, candidate in enumerate(candidates):
        profile = profiles[candidate.entity]
        is_alike = profile.name_words == words and profile.lower_case_share < _COMMON_NOUN
        may_fold = candidate.sources & records.TITLE and (is_part or (is_plain and is_alike))
        if may_fold or profile.spelling == group.spelling:
            return i
    return -1


@inline_kernel
def add_name_evidence(
    group: np.record, text: BatchText, candidates: Array, profiles: Array, rows: Array
) -> None:
    """Fill the NAME_FEATURES, except `name_words`, and the type and reading features of a group.

    `candidates` and `rows` are [candidate], and `profiles` is [entity]. Priors and shares are taken
    over these candidates, so each sums to less than 1.
    """
    links = case_links = variant_links = in_links = most_in_links = most_links = 0
    exact = _exact_title(group, text, candidates, profiles)
    for candidate in candidates:
        links, most_links = links + candidate.links, max(most_links, candidate.links)
        case_links += candidate.case_links
        variant_links += candidate.variant_links
        in_links += profiles[candidate.entity].in_links
        if candidate.links or candidate.variant_links:
            most_in_links = max(most_in_links, profiles[candidate.entity].in_links)
    own_case = records.AS_ACRONYM if group.case == ACRONYM else records.AS_WORD
    # One link more than was seen, so that 1 of 1 counts less than 100 of 100.
    per_link, per_case_link = np.float32(1 / (links + 1)), np.float32(1 / (case_links + 1))
    per_variant, per_in_link = np.float32(1 / (variant_links + 1)), np.float32(1 / (in_links + 1))
    name_links, candidate_count = log_count(links), log_count(len(candidates))

    for i, candidate in enumerate(candidates):
        row, profile = rows[i], profiles[candidate.entity]
        row.one, row.log_name_links, row.log_candidates = 1, name_links, candidate_count
        row.is_lower_case, row.is_acronym = group.case == LOWER_CASE, group.case == ACRONYM
        row.has_longer_name = group.longer_names & HAS_LONGER

        row.log_links, row.prior = log_count(candidate.links), candidate.links * per_link
        row.is_commonest = (candidate.links == most_links) & (most_links > 0)
        row.commonest_prior = most_links * per_link
        row.case_prior = candidate.case_links * per_case_link
        row.is_case_seen = candidate.sources & own_case != 0
        row.is_title = candidate.sources & records.TITLE != 0
        row.is_exact_title, row.has_exact_title = i == exact, exact >= 0
        row.is_bare_title = candidate.sources & records.BARE_TITLE != 0
        row.is_alias = candidate.sources & _ALIASES != 0
        any_sources = candidate.sources | candidate.variant_sources
        row.is_title_start = any_sources & records.TITLE_START != 0
        row.is_title_end = any_sources & records.TITLE_END != 0
        row.log_variant_links = log_count(candidate.variant_links)
        row.variant_prior = candidate.variant_links * per_variant
        row.is_variant_title = candidate.variant_sources & _TITLES != 0
        row.is_core_name = candidate.routes >> CORE_NAME & 1
        row.longer_share = candidate.longer_share
        row.is_initials = candidate.short_forms >> INITIALS & 1
        row.is_similar_title = candidate.routes >> SIMILAR_TITLE & 1
        row.cosine = candidate.cosine
        row.is_one_typo = candidate.routes >> ONE_TYPO & 1
        entity_links = max(profile.links, candidate.links)  # a live alias brings links of its own
        row.share_of_entity = np.float32(candidate.links) / np.float32(entity_links + 1)

        row.log_in_links = log_count(profile.in_links)
        row.in_link_share = profile.in_links * per_in_link
        row.has_page, row.has_qualifier = profile.has_page, profile.qualifier_words > 0
        has_links = candidate.links > 0 or candidate.variant_links > 0
        row.is_most_linked = has_links and profile.in_links == most_in_links
        row.title_words = min(profile.name_words, 4) * np.float32(0.25)
        row.lower_case_share = profile.lower_case_share * _BYTE

        row.is_person, row.is_place = profile.types[PERSON] * _BYTE, profile.types[PLACE] * _BYTE
        row.is_organisation = profile.types[ORGANISATION] * _BYTE
        row.labelled_person, row.labelled_place = group.label == PERSON, group.label == PLACE
        row.labelled_organisation = group.label == ORGANISATION
        row.labelled_other = group.label == OTHER
        row.label_fit = profile.types[group.label] * _BYTE if group.label < TYPE_COUNT else 0
        _add_reading_evidence(group, candidate, row)


@inline_kernel
def _add_reading_evidence(group: np.record, candidate: np.record, row: np.record) -> None:
    """Fill the READING_FEATURES of a LOCAL `row`, from its GROUP and CANDIDATE rows."""
    row.longer_is_unknown = group.longer_names & LONGER_IS_UNKNOWN != 0
    row.longer_is_person = group.longer_names & LONGER_IS_PERSON != 0
    row.longer_is_organisation = group.longer_names & LONGER_IS_ORGANISATION != 0
    row.is_longer_start = candidate.short_forms >> START & 1
    row.is_longer_end = candidate.short_forms >> END & 1
    row.lost_affix = group.reading == WITHOUT_AFFIX
    row.is_respelled, row.is_inflected = group.reading == RESPELLED, group.reading == INFLECTED
    share, routes = candidate.reading_share, candidate.routes
    row.other_reading_share = share if routes & _WHOLE_READINGS else 0
    row.without_start_share = share if routes & 1 << WITHOUT_START else 0
    row.without_end_share = share if routes & 1 << WITHOUT_END else 0
    row.with_place_share = share if routes & 1 << WITH_PLACE else 0
    row.drop_chance = candidate.drop_chance
