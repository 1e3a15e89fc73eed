"""Features from the words of the document: its text, or without one, the other names."""

from typing import NamedTuple

import numpy as np

from cpsr.batch import Text
from cpsr.kb.records import TOPIC_SIZE, Arrays
from cpsr.kb.topics import add_topics, slots_of, topic_cosine, write_direction
from cpsr.kernels import Array, kernel, step
from cpsr.names import word_span
from cpsr.scoring.name_evidence import log_count

_NEAR_WORDS = 6
_NEAR_NAMES = 2
# Where a word was seen: bits in a table by the top 16 bits of its stem.
_IN_DOCUMENT, _NEAR, _IN_NAME = 1, 2, 4
_BYTE = np.float32(1 / 255)


class Context(NamedTuple):
    text: Text
    word_slots: Array
    name_slots: Array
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
        slots_of(kb.vocabulary, text.words.stems.values),
        slots_of(kb.vocabulary, text.mention_stems.values),
        np.zeros(1 << 16, np.uint8),
        np.empty(TOPIC_SIZE, np.int32),
        np.empty(TOPIC_SIZE, np.int32),
        np.empty(TOPIC_SIZE, np.int8),
        np.empty(TOPIC_SIZE, np.int8),
    )


@step
def mention_words(text: Text, document: int, mention: int) -> tuple[int, int]:
    start = text.bounds[document] + text.mention_starts[mention]
    length = text.mention_lengths[mention + 1] - text.mention_lengths[mention]
    return word_span(text.words, document, start, start + length)


@step
def _mark(seen: Array, stems: Array, place: int) -> None:
    for stem in stems:
        seen[stem >> 16] |= place


@step
def _unmark(seen: Array, stems: Array, place: int) -> None:
    for stem in stems:
        seen[stem >> 16] &= ~place


@step
def _spans(text: Text, passage: Passage) -> tuple[slice, slice]:
    bounds = text.mention_stems.bounds
    names = slice(bounds[passage.first_mention], bounds[passage.end_mention])
    return slice(passage.first_word, passage.end_word), names


@step
def enter(context: Context, passage: Passage, word_topics: Array) -> None:
    """Read a passage. Names count on top of the text, since they say the most about its topic."""
    words, names = _spans(context.text, passage)
    _mark(context.seen, context.text.words.stems.values[words], _IN_DOCUMENT)
    _mark(context.seen, context.text.mention_stems.values[names], _IN_DOCUMENT)
    context.section_topic[:] = 0
    add_topics(word_topics, context.word_slots[words], context.section_topic)
    add_topics(word_topics, context.name_slots[names], context.section_topic)


@step
def leave(context: Context, passage: Passage) -> None:
    words, names = _spans(context.text, passage)
    _unmark(context.seen, context.text.words.stems.values[words], _IN_DOCUMENT)
    _unmark(context.seen, context.text.mention_stems.values[names], _IN_DOCUMENT)


@step
def add_context_evidence(
    context: Context, passage: Passage, mention: int, candidates: Array, kb: Arrays, rows: Array
) -> None:
    """Fill the CONTEXT_FEATURES of one group's candidates, going by its first mention."""
    text, seen, total = context.text, context.seen, context.total
    name_bounds = text.mention_stems.bounds
    own = slice(name_bounds[mention], name_bounds[mention + 1])
    name = text.mention_stems.values[own]
    has_text = text.mention_starts[mention] >= 0
    if has_text:
        stems, slots = text.words.stems.values, context.word_slots
        start, end = mention_words(text, passage.document, mention)
        before = slice(max(start - _NEAR_WORDS, text.words.stems.bounds[passage.document]), start)
        after = slice(end, min(end + _NEAR_WORDS, text.words.stems.bounds[passage.document + 1]))
    else:
        stems, slots = text.mention_stems.values, context.name_slots
        before = slice(name_bounds[max(mention - _NEAR_NAMES, passage.first_mention)], own.start)
        after = slice(own.stop, name_bounds[min(mention + 1 + _NEAR_NAMES, passage.end_mention)])

    total[:] = 0
    add_topics(kb.word_topics, slots[before], total)
    add_topics(kb.word_topics, slots[after], total)
    write_direction(total, context.nearby_topic)
    # The name's own words would only vote for its commonest sense.
    total[:] = 0
    add_topics(kb.word_topics, context.name_slots[own], total)
    for axis in range(TOPIC_SIZE):
        total[axis] = context.section_topic[axis] - (1 + has_text) * total[axis]
    write_direction(total, context.document_topic)

    _mark(seen, stems[before], _NEAR)
    _mark(seen, stems[after], _NEAR)
    _mark(seen, name, _IN_NAME)
    names = name_bounds[passage.end_mention] - name_bounds[passage.first_mention]
    context_words = log_count(min(passage.end_word - passage.first_word + names, 2000))
    for i, candidate in enumerate(candidates):
        row, topic = rows[i], kb.entity_topics[candidate.entity]
        row.has_text, row.context_words, row.name_words = has_text, context_words, min(len(name), 6)
        row.document_topic = topic_cosine(topic, context.document_topic)
        row.nearby_topic = topic_cosine(topic, context.nearby_topic)
        _add_title_words(seen, len(name), kb.profiles[candidate.entity], row)
    _unmark(seen, stems[before], _NEAR)
    _unmark(seen, stems[after], _NEAR)
    _unmark(seen, name, _IN_NAME)


@step
def _add_title_words(seen: Array, name_words: int, profile: np.record, row: np.record) -> None:
    """Where the title says more than the name, does the document say it too?"""
    in_name = found = missing = near = qualifier = 0
    for place in range(profile.name_words + profile.qualifier_words):
        where = seen[profile.stems[place] >> 16]
        in_name += where & _IN_NAME != 0
        weight = profile.stem_weights[place] * (where & _IN_NAME == 0)
        is_found, is_qualifier = where != 0, place >= profile.name_words
        found += weight * (is_found & ~is_qualifier)
        missing += weight * (~is_found & ~is_qualifier)
        near += weight * (where & _NEAR != 0)
        qualifier += weight * (is_found & is_qualifier)
    row.name_words_missing = min(max(name_words - in_name, 0), 4)
    row.title_words_found, row.title_words_missing = found * _BYTE, missing * _BYTE
    row.title_words_near, row.qualifier_found = near * _BYTE, qualifier * _BYTE
