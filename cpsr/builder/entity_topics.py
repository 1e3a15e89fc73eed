"""A topic vector for each entity: its title, its page's opening, and the words around its links."""

import numpy as np

from cpsr.builder.corpus import Chunk, Corpus
from cpsr.builder.word_topics import OPENING_WORDS
from cpsr.builder.writer import Writer
from cpsr.kb.profiles import LINKS_AN_OPENING_IS_WORTH, add_passage, add_titles_and_scale
from cpsr.kb.records import TOPIC_SIZE
from cpsr.kb.topics import word_rows
from cpsr.kernels.compiler import Array, kernel

_WORDS_AROUND_A_LINK = 40
_BYTES_AN_ENTITY = 5 * TOPIC_SIZE


def write_entity_topics(corpus: Corpus, writer: Writer) -> None:
    """Write each entity's topic vector, summing as many at a time as fit into the memory."""
    profiles, vocabulary, word_topics = map(writer.read, ("profiles", "vocabulary", "word_topics"))
    at_a_time = corpus.memory.spare // 2 // _BYTES_AN_ENTITY
    with writer.growing_array("entity_topics", np.int8, (TOPIC_SIZE,)) as append:
        for first in range(0, len(profiles), at_a_time):
            own = profiles[first : first + at_a_time]
            totals = np.zeros((len(own), TOPIC_SIZE), np.int32)
            for chunk in corpus.chunks():
                words = word_rows(vocabulary, chunk.stems.values)
                _add_chunk(chunk, words, word_topics, first, totals)
            append(add_titles_and_scale(own, vocabulary, word_topics, totals))
            del totals


@kernel
def _add_chunk(chunk: Chunk, words: Array, word_topics: Array, first: int, totals: Array) -> None:
    """Add the openings of a chunk's pages, and the words around its links, to their entities.

    `words` [word] has the vocabulary row of each stem in the chunk. `totals` [entity, TOPIC_SIZE]
    starts at the entity `first`, and entities outside it are skipped.
    """
    bounds = chunk.stems.bounds
    scratch = np.empty(TOPIC_SIZE, np.int32)
    for i, row in enumerate(chunk.page_rows):
        if 0 <= chunk.page_entities[i] - first < len(totals):
            opening = words[bounds[row] : bounds[row + 1]][:OPENING_WORDS]
            total = totals[chunk.page_entities[i] - first]
            add_passage(opening, word_topics, LINKS_AN_OPENING_IS_WORTH, scratch, total)
    for i, row in enumerate(chunk.link_rows):
        if 0 <= chunk.link_entities[i] - first < len(totals):
            start = max(chunk.first_words[i] - _WORDS_AROUND_A_LINK, bounds[row])
            end = min(chunk.end_words[i] + _WORDS_AROUND_A_LINK, bounds[row + 1])
            total = totals[chunk.link_entities[i] - first]
            add_passage(words[start:end], word_topics, 1, scratch, total)
