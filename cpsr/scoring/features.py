"""The evidence that the model weighs. A row is all float32, so it is also a row of a matrix."""

import numpy as np

from cpsr.batch import SUPPORT
from cpsr.kernels.compiler import Array

NAME_FEATURES = (
    "one",
    # The surface form, the same for all of its candidates
    "log_name_links",
    "log_candidates",
    "name_words",
    "is_lower_case",
    "is_acronym",
    "has_longer_name",
    # How the name leads to the entity
    "log_links",
    "prior",
    "case_prior",
    "is_case_seen",
    "is_title",
    "is_exact_title",
    "has_exact_title",
    "is_bare_title",
    "is_alias",
    "is_title_start",
    "is_title_end",
    "log_variant_links",
    "variant_prior",
    "is_variant_title",
    "is_core_name",
    "longer_share",
    "is_initials",
    "is_similar_title",
    "cosine",
    "is_one_typo",
    "share_of_entity",
    # The entity
    "log_in_links",
    "in_link_share",
    "has_page",
    "lower_case_share",
    "has_qualifier",
    "is_most_linked",
    "title_words",
    # The entity beside the name's other senses
    "is_commonest",
    "commonest_prior",
)
TYPE_FEATURES = (
    "is_person",
    "is_place",
    "is_organisation",
    "labelled_person",
    "labelled_place",
    "labelled_organisation",
    "labelled_other",
    "label_fit",
)
CONTEXT_FEATURES = (
    "has_text",
    "name_words_missing",
    "title_words_found",
    "title_words_missing",
    "qualifier_found",
    "topic_length",  # how much the text says of any topic; a plain sentence says little
    "document_topic",
    "nearby_topic",
    # How alike the name's exact title and its best-known other sense are. It has nothing to do
    # with the twins of users' rows; stored models hold its weights under this name.
    "twin_topic",
)
# What each mention's own words say. See cpsr.candidates.own_words.
OWN_WORD_FEATURES = (
    "senses_topic",  # the cosine with the topics of the other names' commonest senses
    "cued_person",
    "cued_place",
    "cued_organisation",
    "cued_fit",
    "title_words_nearby",
    "title_word_beside",
    "starts_sentence",
    "given_names",
    "is_upper_case",
    "upper_case_names",  # their share of the document's names, for a name in capitals
)
PLACE_FEATURES = (
    "is_dateline",
    "has_region",
    "has_place_reading",
    "with_country_share",
    "country_nearness",
)
# The words just before and after the mention
CUE_FEATURES = ("follows_article", "has_type_cue", "type_cue_fit", "is_acquaintance")
# The longer names in the document, and the name's other readings
READING_FEATURES = (
    "longer_is_unknown",
    "longer_is_person",
    "longer_is_organisation",
    "is_longer_start",
    "is_longer_end",
    "lost_affix",
    "is_respelled",
    "is_inflected",
    "other_reading_share",
    "without_start_share",
    "without_end_share",
    "drop_chance",
    "with_place_share",
)
LOCAL_FEATURES = (
    NAME_FEATURES
    + TYPE_FEATURES
    + CONTEXT_FEATURES
    + OWN_WORD_FEATURES
    + CUE_FEATURES
    + READING_FEATURES
    + PLACE_FEATURES
)
FINAL_FEATURES = (*LOCAL_FEATURES, "local_log_odds", "local_probability", *(SUPPORT.names or ()))

# What the network for users' rows reads. See cpsr.rows.
ROW_FEATURES = (
    "one",
    # How the two names match
    *("match_score", "match_log_odds", "is_exact", "is_part", "is_alias", "variant_doubt"),
    # How common the name is
    *("is_common_term", "is_unlinked_word"),
    *("words", "is_one_word", "rarity", "person_rarity", "in_people", "is_ordinary", "is_acronym"),
    # The row
    *("is_person", "is_place", "is_organisation", "is_other", "is_term"),
    "has_description",
    # What speaks for it
    *("type_fit", "description_fit", "has_topic", "is_related"),
    # The links by that name to the KB's entities
    "kb_links",
    # Only for a mention
    *("listed_words", "is_initials", "goes_on"),
    *("is_lower_case", "is_spotted", "starts_sentence"),
    "is_inside_name",
    *("has_label", "label_fit", "labelled_person", "labelled_place"),
    *("description_words", "described_in_name", "named_elsewhere", "rival_score", "rivals"),
    *("kb_confidence", "kb_size"),
    # Only for a twin
    *("is_twin", "link_share", "is_title", "is_bare_title", "is_redirect", "is_shortened"),
    *("in_links", "has_page", "namesakes", "has_qualifier", "qualifier_found", "rival_fit"),
    *("lower_case_share", "has_legal_form"),
)

LOCAL = np.dtype([(name, "f4") for name in LOCAL_FEATURES])


def as_matrix(rows: Array) -> Array:
    """A view of feature records [row], such as LOCAL, as a float32 matrix [row, feature]."""
    return rows.view(np.float32).reshape(len(rows), rows.itemsize // 4)
