"""The base form of an English plural or demonym: `water cannons`, `Serbs`, `Lithuanian`."""

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel
from cpsr.names.folding import ACRONYM, CAPITALISED, extend_key, key_of

_SHORTEST_NAME = 4
_KEEP = -1

# An ending, how many of its letters go, and the letter that takes their place. The first that fits.
_PLURALS = [("ss", _KEEP, ""), ("us", _KEEP, ""), ("ies", 3, "y"), ("hes", 2, ""), ("s", 1, "")]
_DEMONYMS = [("an", 1, ""), ("ese", 3, ""), ("i", 1, "")]
_RULES = np.array(
    [
        (int.from_bytes(ending.encode()), 256 ** len(ending) - 1, dropped, ord(added or "\0"))
        for ending, dropped, added in _PLURALS + _DEMONYMS
    ]
)
_PLURAL_COUNT = len(_PLURALS)


@inline_kernel
def base_form_key(name: Array, case: int) -> np.uint64:
    """The dictionary key of a plural's singular or a demonym's place, or 0 if no rule fits.

    `name` [character] is folded, and has no space at its ends. Acronyms and very short names have
    no base form, and only a capitalised name is taken for a demonym.
    """
    end = len(name)
    if end < _SHORTEST_NAME or case == ACRONYM:
        return np.uint64(0)
    tail = 0
    for letter in name[end - 3 : end]:
        tail = tail << 8 | min(letter, 255)
    for rule in range(len(_RULES) if case == CAPITALISED else _PLURAL_COUNT):
        if tail & _RULES[rule, 1] == _RULES[rule, 0]:
            dropped, added = _RULES[rule, 2], _RULES[rule, 3]
            if dropped == _KEEP:
                break
            key = key_of(name, 0, end - dropped)
            return extend_key(key, added) if added else key
    return np.uint64(0)
