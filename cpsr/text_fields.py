"""Linking several text fields, such as a title and a body, as one document."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from msgspec.structs import replace

from cpsr.batch import PreparedDocument
from cpsr.documents import MAX_MENTIONS, UNLISTED, Annotation, Document
from cpsr.errors import DocumentError
from cpsr.formats.offsets import NOWHERE, Spans, unit_offsets
from cpsr.formats.record_fields import SplitDocument, in_field

_BREAK = "\n\n"  # no name is spotted across a blank line


class _JoinedDocument(Document, kw_only=True):
    """The text fields end to end. Each mention keeps its offsets in its own field."""

    mention_fields: list[str | None]


def prepare_joined(
    document: SplitDocument, prepare: Callable[[Document], PreparedDocument], spots: bool
) -> PreparedDocument:
    """Check each field's mentions with `prepare`, and join the fields. Raises DocumentError.

    If no field has a list of mentions, the joined text is spotted as a whole.
    """
    names, parts = list(document.parts), list(document.parts.values())
    texts = [part.text or "" for part in parts]
    starts = list(accumulate([len(text) + len(_BREAK) for text in texts[:-1]], initial=0))
    text = _BREAK.join(texts) if any(part.text is not None for part in parts) else None
    joined = _JoinedDocument([], text, document.id, meta=document.meta, mention_fields=[])
    if all(part.mentions is UNLISTED for part in parts):
        return _with_spots(joined, prepare(replace(parts[0], text=text)), names, starts)
    prepared = []
    for name, part in document.parts.items():
        if part.mentions is UNLISTED and not (spots and part.text):
            part.mentions = []
        try:
            prepared.append(prepare(part))
        except DocumentError as error:
            raise in_field(name, error) from None
    return _with_mentions(joined, prepared, names, starts)


def name_fields(annotations: list[Annotation], document: Document) -> None:
    """If the document was joined from text fields, set the `field` of each of its annotations."""
    if type(document) is _JoinedDocument:
        for annotation, name in zip(annotations, document.mention_fields, strict=True):
            annotation.field = name


def _with_spots(
    joined: _JoinedDocument, spotted: PreparedDocument, names: list[str], starts: list[int]
) -> PreparedDocument:
    """Give each spot of the joined text its field, and offsets in that field."""
    unit = spotted.document.offsets
    shifts = starts if unit == "codepoints" else unit_offsets(joined.text or "", unit)[starts]
    joined.mentions = spotted.document.mentions
    for mention, start in zip(joined.mentions, spotted.spans.starts, strict=True):
        assert mention.start is not None and mention.end is not None
        field = bisect_right(starts, start) - 1
        mention.start -= int(shifts[field])
        mention.end -= int(shifts[field])
        joined.mention_fields.append(names[field])
    return spotted._replace(document=joined)


def _with_mentions(
    joined: _JoinedDocument, parts: list[PreparedDocument], names: list[str], starts: list[int]
) -> PreparedDocument:
    """Gather the fields' mentions: all that were sent, and after them any that were spotted."""
    mentions, spans = list(joined.mentions), Spans([], [])
    pins: dict[int, int] = {}
    spotted = sum(part.spotted for part in parts)
    for takes_spots in (False, True) if spotted else (False,):
        for part, name, shift in zip(parts, names, starts, strict=True):
            sent = len(part.spans.names) - part.spotted
            own = slice(sent, None) if takes_spots else slice(sent)
            if part.pins and not takes_spots:
                pins |= {len(mentions) + mention: pin for mention, pin in part.pins.items()}
            mentions += part.document.mentions[own]
            spans.names.extend(part.spans.names[own])
            own_starts = part.spans.starts[own]
            if NOWHERE in own_starts:  # a mention with no offsets is in no field
                spans.starts.extend([at if at == NOWHERE else at + shift for at in own_starts])
                joined.mention_fields += [None if at == NOWHERE else name for at in own_starts]
            else:
                spans.starts.extend([at + shift for at in own_starts])
                joined.mention_fields += [name] * len(own_starts)
    if len(mentions) > MAX_MENTIONS:
        problem = f"the document has more than {MAX_MENTIONS:,} mentions"
        raise DocumentError("too_large", problem, joined.id)
    joined.mentions = mentions
    return PreparedDocument(joined, spans, pins, spotted)
