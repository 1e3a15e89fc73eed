"""What a title says: its bare name, its qualifier, its parts and its URL."""

import re
from urllib.parse import quote

import numpy as np

from cpsr.kb.records import TITLE_END, TITLE_START
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import Ragged
from cpsr.text.names import SPACE, key_of

ENGLISH_WIKIPEDIA = "https://en.wikipedia.org/wiki/"
PART_SOURCES = (TITLE_START, TITLE_END) * 2

_PART_MAX_WORDS = 5
_QUALIFIED = re.compile(r"(.+?)(?: \((.+)\)|, (.+))")


def split_title(title: str) -> tuple[str, str]:
    """`Kashmir (song)` and `Ross, Tasmania` as name and qualifier; the qualifier may be empty."""
    match = ("(" in title or "," in title) and _QUALIFIED.fullmatch(title)
    return (match[1], match[2] or match[3]) if match else (title, "")


def title_url(prefix: str, title: str) -> str:
    # The safe characters are those that MediaWiki's wfUrlencode leaves alone.
    return prefix + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")


@kernel
def part_keys(names: Ragged) -> Array:
    """Each name's first word, last word, all but the last and all but the first; 0 for none."""
    keys = np.zeros((4, len(names.bounds) - 1), np.uint64)
    for i in range(len(names.bounds) - 1):
        name = names.values[names.bounds[i] : names.bounds[i + 1]]
        spaces = np.flatnonzero(name == SPACE)
        words = len(spaces) - 1
        if 2 <= words <= _PART_MAX_WORDS:
            for part, (start, end) in enumerate(((0, spaces[1]), (spaces[-2], spaces[-1]))):
                if end - start > 2:  # an initial is no name
                    keys[part, i] = key_of(name, start, end)
        if 3 <= words <= _PART_MAX_WORDS:
            keys[2, i] = key_of(name, 0, spaces[-2])
            keys[3, i] = key_of(name, spaces[1], len(name))
    return keys
