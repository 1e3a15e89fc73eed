"""How much doubt a mention's name and label leave that it is one of the user's entities.

Doubt is on the scale of `cpsr.updates.commonness`. It is infinite for a near miss.
"""

import math
import re
from functools import lru_cache

from cpsr.kb.titles import split_title
from cpsr.text.affixes import listed
from cpsr.text.labels import ORGANISATION, OTHER, PERSON, PLACE, UNKNOWN
from cpsr.updates.commonness import RARE, commonness, counts_of, folded_words, is_ordinary
from cpsr.updates.cues import any_of
from cpsr.updates.near_misses import Likeness, compare

_A_CAPITALISED_WORD, _A_TELLING_PART, _ANY_PART, _A_FAMOUS_PART = -1.0, -0.5, 1.5, 4.0
_USES_OF_A_FAMOUS_NAME = 30  # per million words
_WRONG_LABEL, _WRONG_LABEL_ON_A_SHORT_NAME = 1.0, 4.0
_CACHED = 1 << 15
_is_variant = re.compile(any_of("model_variants"), re.IGNORECASE).fullmatch


@lru_cache(_CACHED)
def doubt_of_name(
    mention: str,
    label: int,
    names: tuple[str, ...],
    description: str,
    kind: int,
    is_named: bool,
    is_short: bool,
) -> tuple[float, bool]:
    """The doubt, and whether the mention is made of ordinary words.

    `names`, `description` and `kind` are the entity's. `is_named` says that the dictionary has the
    mention as one of its names, and `is_short` that the document has a longer name for it.
    """
    likeness, name = compare(mention, names, description, kind)
    if likeness is Likeness.NEAR_MISS and (is_named or is_short):  # inflected, or its initials
        likeness, name = (Likeness.SAME, mention) if is_named else (Likeness.PART, name)
    # The dictionary sees through `Dr Jane Doe`, but `Paris, Kentucky` is another Paris.
    if likeness is Likeness.EXTENDED and is_named and "," not in mention:
        likeness = Likeness.SAME
    if likeness in (Likeness.NEAR_MISS, Likeness.EXTENDED):
        return math.inf, False

    words, own, is_word = folded_words(mention), folded_words(name), is_ordinary(mention)
    kind = label if kind == UNKNOWN and label in (PERSON, ORGANISATION) else kind
    if likeness is Likeness.PART:
        doubt = _doubt_of_part(words, name, label, kind, is_word)
    elif len(own) == 1 and (label == kind != PERSON or len(words) > 1):
        doubt = RARE  # its label or its legal form says that `Shell` is a company
    elif len(words) == 1 and is_word and kind != PERSON:
        doubt = _A_CAPITALISED_WORD
    else:
        doubt = commonness(name, kind)
    # Label sets differ on what is `other`, so that says nothing against a whole name.
    is_whole = likeness is Likeness.SAME and name == names[0]
    is_vague = OTHER in (label, kind) and PERSON not in (label, kind) and is_whole
    if label != kind and max(label, kind) <= OTHER and not is_vague:
        is_long = likeness is Likeness.SAME and len(words) > 1 and (is_whole or label != PLACE)
        doubt += _WRONG_LABEL if is_long or kind == OTHER else _WRONG_LABEL_ON_A_SHORT_NAME
    return doubt, is_word


def _doubt_of_part(words: list[str], name: str, label: int, kind: int, is_word: bool) -> float:
    """A person is known by a rare surname, a model by its number, and others by how they start."""
    own = folded_words(name)
    lacking = set(own) - set(words)
    lacks_little, is_labelled = lacking <= listed("descriptors"), label == kind == ORGANISATION
    if not words or (is_word and not (is_labelled and lacks_little)):
        return _ANY_PART
    model = folded_words(split_title(name)[0]) if kind >= OTHER else []
    if model and not "".join(own).isalpha():
        # `Galaxy S24` lacks only its maker, but `Dyson` is not the `Dyson V15`.
        is_run = f" {' '.join(words)} " in f" {' '.join(model)} " and not words[0].isdigit()
        lacks_mark = any(not x.isalpha() or _is_variant(x) for x in lacking.intersection(model))
        return _A_TELLING_PART if is_run and not lacks_mark else _A_FAMOUS_PART
    if kind == PERSON:
        is_telling = words[-1] == own[-1] and commonness(words[-1], kind) < 0
    else:
        # With no label, `Kenya` is no more the `Kenya Police` than `British` is an airline.
        uses = min(counts_of(word).uses for word in words)
        if uses >= _USES_OF_A_FAMOUS_NAME and label != kind and not lacks_little:
            return _A_FAMOUS_PART
        is_telling = words[0] == own[0] and (is_labelled or not uses or lacks_little)
    return _A_TELLING_PART if is_telling else _ANY_PART
