"""NER labels and entity types, reduced to the few kinds that all label sets share."""

PERSON, PLACE, ORGANISATION, OTHER, UNKNOWN, NOT_A_NAME = range(6)
TYPE_COUNT = 4

_SPELLINGS = {
    PERSON: "per person people human",
    PLACE: "loc location gpe fac facility place city country state country_region"
    " continent airport",
    ORGANISATION: "org organization organisation company corporation group team",
    OTHER: "misc miscellaneous norp event product work_of_art creative_work law language"
    " commercial_item consumer_good computing_product cultural_event natural_event sports_event",
    NOT_A_NAME: "date time datetime duration cardinal ordinal number quantity money price percent"
    " percentage email url phone_number ip_address date_range time_range date_time_range"
    " set_temporal temporal number_range numeric age dimension temperature",
}
_KINDS = {
    word.replace("_", ""): kind for kind, words in _SPELLINGS.items() for word in words.split()
}
_TAG_PREFIXES = ("b_", "i_", "e_", "s_", "l_", "u_")


def label_kind(label: str | None) -> int:
    """The kind of a label such as `PER`, `B-LOC` or `Organization`; UNKNOWN for any other.

    >>> label_kind("B-LOC") == label_kind("GPE") == PLACE
    True
    """
    word = (label or "").strip().lower().replace("-", "_").replace(" ", "_")
    untagged = word[2:] if word.startswith(_TAG_PREFIXES) and word != "e_mail" else word
    return _KINDS.get(untagged.replace("_", ""), UNKNOWN)
