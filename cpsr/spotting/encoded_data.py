"""Encoded data in a text, such as an image in base64, a token or a hash. It holds no names."""

import string

import numpy as np

from cpsr.kernels.compiler import Array, inline_kernel, kernel

_OTHER, _SIGN, _DIGIT, _SMALL, _CAPITAL = range(5)
_KINDS = np.zeros(128, np.uint8)
_KINDS[list(b"+/=-_")] = _SIGN
_KINDS[list(string.digits.encode())] = _DIGIT
_KINDS[list(string.ascii_lowercase.encode())] = _SMALL
_KINDS[list(string.ascii_uppercase.encode())] = _CAPITAL

_SHORTEST_RUN = 40
_LONGEST_WORD = 100
# Base64 switches at two characters in five, and names that are joined by signs hardly ever do.
_MIN_SWITCH_SHARE = 0.2
_LINE_WIDTHS = (64, 76)  # at which PEM and MIME wrap base64


@kernel
def without_encoded_data(texts: Array, bounds: Array) -> Array:
    """A copy of `texts` [code point] with `x` for each character of encoded data.

    A spotter then sees one word in lower case, and all offsets stay as they were. `bounds`
    [texts + 1] says where each text starts.
    """
    masked = texts.copy()
    for i in range(len(bounds) - 1):
        _mask(texts[bounds[i] : bounds[i + 1]], masked[bounds[i] : bounds[i + 1]])
    return masked


@inline_kernel
def _mask(text: Array, masked: Array) -> None:
    """Write `x` to `masked` [code point] wherever one `text` has encoded data."""
    start, next_line = 0, -1
    while start < len(text):
        # Most text is passed over, as a run cannot be long if a gap lies a little ahead.
        gap = min(start + _SHORTEST_RUN, len(text)) - 1
        while gap >= start and _kind(text[gap]) != _OTHER:
            gap -= 1
        if gap >= start > next_line:
            start = gap + 1
            continue
        end = start
        while end < len(text) and _kind(text[end]) != _OTHER:
            end += 1
        if start == next_line or (end - start >= _SHORTEST_RUN and _is_encoded(text[start:end])):
            for at in range(start, end):
                masked[at] = ord("x")
            if end - start in _LINE_WIDTHS and text[end - 1] != ord("="):
                next_line = _next_line(text, end)
        start = end + 1


@inline_kernel
def _kind(character: int) -> int:
    """A code point's kind, which is _OTHER outside the alphabets of base64."""
    return int(_KINDS[min(character, len(_KINDS) - 1)])


@inline_kernel
def _is_encoded(run: Array) -> bool:
    """Whether a `run` [code point] of base64's characters holds an overlong word, or looks random.

    A switch is a capital after a small letter, or a letter beside a digit.
    """
    switches = word = 0
    before = _SIGN
    for character in run:
        kind = _kind(character)
        word = 0 if kind == _SIGN else word + 1
        if word > _LONGEST_WORD:
            return True
        switches += word > 1 and kind != before and (before, kind) != (_CAPITAL, _SMALL)
        before = kind
    return bool(switches >= _MIN_SWITCH_SHARE * len(run))


@inline_kernel
def _next_line(text: Array, at: int) -> int:
    """Where the next line of `text` [code point] starts, if a line ends at `at`; otherwise -1."""
    if at < len(text) and text[at] == ord("\r"):
        at += 1
    return at + 1 if at < len(text) and text[at] == ord("\n") else -1
