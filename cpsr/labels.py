"""NER labels and entity types, reduced to the few kinds that all label sets share."""

PERSON, PLACE, ORGANISATION, OTHER, UNKNOWN, NOT_A_NAME = range(6)
TYPE_COUNT = 4

_SPELLINGS = {
    PERSON: "per person people human",
    PLACE: "loc location gpe fac facility place city country state",
    ORGANISATION: "org organization organisation company corporation group team",
    OTHER: "misc miscellaneous norp event product work_of_art creative_work law language"
    " commercial_item consumer_good",
    NOT_A_NAME: "date time datetime duration cardinal ordinal number quantity money price percent"
    " percentage email url phone_number phonenumber ipaddress",
}
_KINDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}


def label_kind(label: str | None) -> int:
    """The kind of a label such as `PER`, `B-LOC` or `Organization`; UNKNOWN for any other."""
    word = (label or "").strip().lower().replace("-", "_").replace(" ", "_")
    return _KINDS.get(word.removeprefix("b_").removeprefix("i_"), UNKNOWN)
