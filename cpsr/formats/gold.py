"""Gold documents: input documents whose mentions say what the right answer is."""

from collections.abc import Sequence
from pathlib import Path

from cpsr.documents import Document, Mention
from cpsr.errors import CpsrError, DocumentError
from cpsr.formats.lines import read_records
from cpsr.formats.offsets import read_spans


class GoldMention(Mention, kw_only=True):
    """`gold` is a title or QID, or null for a name that no KB holds."""

    gold: str | None


class GoldDocument(Document):
    mentions: Sequence[GoldMention]

    def __post_init__(self) -> None:
        try:
            read_spans(self)
        except DocumentError as error:
            raise ValueError(error) from None


def read_gold(path: Path) -> list[GoldDocument]:
    documents = list(read_records(path, GoldDocument))
    if not any(document.mentions for document in documents):
        raise CpsrError(f"{path} holds no gold mentions")
    return documents
