"""NER labels and entity types, reduced to the few kinds that all label sets share."""

import tomllib
from pathlib import Path

PERSON, PLACE, ORGANISATION, OTHER, UNKNOWN, NOT_A_NAME = range(6)
TYPE_COUNT = 4
TERM = NOT_A_NAME  # as the kind of a listed name: one of a vocabulary

_LISTS = {
    PERSON: "person",
    PLACE: "place",
    ORGANISATION: "organisation",
    OTHER: "other",
    NOT_A_NAME: "not_a_name",
}
_LABELS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text(encoding="utf-8"))
_KINDS = {
    label.lower().replace("_", ""): kind
    for kind, name in _LISTS.items()
    for label in _LABELS[name].split()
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
