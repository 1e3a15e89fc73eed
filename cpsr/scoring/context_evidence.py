"""Features from the words of the document: its text, and its other names."""

from typing import NamedTuple

import numpy as np

from cpsr.batch import Text
from cpsr.kb.records import TOPIC_SIZE, Arrays
from cpsr.kb.topics import add_topics, topic_cosine, word_rows, write_direction
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.text.names import word_span

_NEAR_WORDS = 6
# Where a word was seen: bits in a table by the top 16 bits of its stem.
_IN_DOCUMENT, _IN_NAME = 1, 2
_BYTE = np.float32(1 / 255)


class Context(NamedTuple):
    text: Text
    word_rows: Array
    name_rows: Array
    seen: Array
    section_topic: Array
    total: Array
    document_topic: Array
    nearby_topic: Array


class Passage(NamedTuple):
    """The words and the mentions that a section of a document is read with."""

    document: int
    first_word: int
    end_word: int
    first_mention: int
    end_mention: int


@kernel
def new_context(text: Text, kb: Arrays) -> Context:
    return Context(
        text,
        word_rows(kb.vocabulary, text.words.stems.values),
        word_rows(kb.vocabulary, text.mention_stems.values),
        np.zeros(1 << 16, np.uint8),
        np.empty(TOPIC_SIZE, np.int32),
        np.empty(TOPIC_SIZE, np.int32),
        np.empty(TOPIC_SIZE, np.int8),
        np.empty(TOPIC_SIZE, np.int8),
    )


@inline_kernel
def mention_words(text: Text, document: int, mention: int) -> tuple[int, int]:
    start = text.bounds[document] + text.mention_starts[mention]
    length = text.mention_lengths[mention + 1] - text.mention_lengths[mention]
    return word_span(text.words, document, start, start + length)


@inline_kernel
def _mark(seen: Array, stems: Array, place: int) -> None:
    for stem in stems:
        seen[stem >> 16] |= place


@inline_kernel
def _unmark(seen: Array, stems: Array, place: int) -> None:
    for stem in stems:
        seen[stem >> 16] &= ~place


@inline_kernel
def _spans(text: Text, passage: Passage) -> tuple[slice, slice]:
    bounds = text.mention_stems.bounds
    names = slice(bounds[passage.first_mention], bounds[passage.end_mention])
    return slice(passage.first_word, passage.end_word), names


@inline_kernel
def enter(context: Context, passage: Passage, word_topics: Array) -> None:
    """Read a passage. Names count on top of the text, since they say the most about its topic."""
    words, names = _spans(context.text, passage)
    _mark(context.seen, context.text.words.stems.values[words], _IN_DOCUMENT)
    _mark(context.seen, context.text.mention_stems.values[names], _IN_DOCUMENT)
    # Only mentions in a text use the topic.
    if context.text.bounds[passage.document + 1] > context.text.bounds[passage.document]:
        context.section_topic[:] = 0
        add_topics(word_topics, context.word_rows[words], context.section_topic)
        add_topics(word_topics, context.name_rows[names], context.section_topic)


@inline_kernel
def leave(context: Context, passage: Passage) -> None:
    words, names = _spans(context.text, passage)
    _unmark(context.seen, context.text.words.stems.values[words], _IN_DOCUMENT)
    _unmark(context.seen, context.text.mention_stems.values[names], _IN_DOCUMENT)


@inline_kernel
def add_context_evidence(
    context: Context, passage: Passage, mention: int, candidates: Array, kb: Arrays, rows: Array
) -> None:
    """Fill the CONTEXT_FEATURES of one group's candidates, going by its first mention."""
    text = context.text
    own = slice(text.mention_stems.bounds[mention], text.mention_stems.bounds[mention + 1])
    name = text.mention_stems.values[own]
    has_text = text.mention_starts[mention] >= 0
    if has_text:
        _find_topics(context, passage.document, mention, context.name_rows[own], kb.word_topics)
    _mark(context.seen, name, _IN_NAME)
    for i, candidate in enumerate(candidates):
        row, topic = rows[i], kb.entity_topics[candidate.entity]
        row.has_text, row.name_words = has_text, min(len(name), 6)
        row.document_topic = topic_cosine(topic, context.document_topic) if has_text else 0
        row.nearby_topic = topic_cosine(topic, context.nearby_topic) if has_text else 0
        _add_title_words(context.seen, len(name), kb.profiles[candidate.entity], row)
    _unmark(context.seen, name, _IN_NAME)


@inline_kernel
def _find_topics(context: Context, document: int, mention: int, name: Array, topics: Array) -> None:
    """Both leave out the name's own words, which would only vote for its commonest sense."""
    total, bounds = context.total, context.text.words.stems.bounds
    start, end = mention_words(context.text, document, mention)
    total[:] = 0
    add_topics(topics, context.word_rows[max(start - _NEAR_WORDS, bounds[document]) : start], total)
    add_topics(topics, context.word_rows[end : min(end + _NEAR_WORDS, bounds[document + 1])], total)
    write_direction(total, context.nearby_topic)
    total[:] = 0
    add_topics(topics, name, total)
    for axis in range(TOPIC_SIZE):
        total[axis] = context.section_topic[axis] - 2 * total[axis]
    write_direction(total, context.document_topic)


@inline_kernel
def _add_title_words(seen: Array, name_words: int, profile: np.record, row: np.record) -> None:
    """Where the title says more than the name, does the document say it too?"""
    in_name = found = missing = qualifier = 0
    # All places, used or not, since a loop of varying length would be mispredicted.
    for place in range(len(profile.stems)):
        where = seen[profile.stems[place] >> 16]
        in_name += (where & _IN_NAME != 0) & (profile.stem_weights[place] > 0)
        weight = profile.stem_weights[place] * (where & _IN_NAME == 0)
        is_found, is_qualifier = where != 0, place >= profile.name_words
        found += weight * (is_found & ~is_qualifier)
        missing += weight * (~is_found & ~is_qualifier)
        qualifier += weight * (is_found & is_qualifier)
    row.name_words_missing = min(max(name_words - in_name, 0), 4)
    row.title_words_found, row.title_words_missing = found * _BYTE, missing * _BYTE
    row.qualifier_found = qualifier * _BYTE
