"""The errors that users can cause, each with a message that says what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

Cause = Literal["malformed", "invalid", "offsets", "too_large", "unknown_pin", "internal"]


class CpsrError(Exception):
    """A problem with the user's input, files or options."""


class KBError(CpsrError):
    """The KB is missing, damaged or unreadable. No document is to blame."""


class DocumentError(CpsrError):
    """One document cannot be linked.

    `cause` is a fixed word for the kind of fault, `message` is for people, and `document_id` is the
    document's `id` if it could be read.

    >>> error = DocumentError("offsets", "mention 0 cuts a word", "a1")
    >>> error.cause, str(error), error.document_id
    ('offsets', 'mention 0 cuts a word', 'a1')
    """

    def __init__(self, cause: Cause, message: str, document_id: str | int | None = None) -> None:
        super().__init__(cause, message, document_id)
        self.cause = cause
        # A parser's message can quote any length of the input.
        self.message = message[:500]
        self.document_id = document_id

    def __str__(self) -> str:
        return self.message


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around imports that only an extra installs: raises CpsrError, naming it, if one fails."""
    try:
        yield
    except ImportError as error:
        raise CpsrError(
            f"{feature} needs the extra `{extra}` ({error}); in a clone, pip install '.[{extra}]'"
        ) from None
