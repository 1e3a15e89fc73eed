"""The word lists of `cues.toml`, as parts of regular expressions."""

import tomllib
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("cues.toml").read_text(encoding="utf-8"))


def any_of(name: str) -> str:
    """A pattern that matches any entry of one list.

    >>> any_of("code_words")[:16]
    '(?:ticker|symbol'
    """
    return f"(?:{'|'.join(_LISTS[name].split()).replace('_', ' ')})"
