"""The local features: the evidence on a candidate that needs no other name's candidates."""

import numpy as np

from cpsr.batch import IS_UPPER_CASE, BatchText, Sections, mention_words
from cpsr.kb.records import TOPIC_SIZE, Arrays
from cpsr.kb.topics import topic_cosine
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.ragged import Ragged
from cpsr.scoring.context_evidence import (
    Passage,
    add_context_evidence,
    begin_passage,
    end_passage,
    new_context,
)
from cpsr.scoring.features import LOCAL
from cpsr.scoring.name_evidence import add_name_evidence
from cpsr.scoring.own_word_evidence import (
    add_first_topic,
    add_own_word_evidence,
    compare_with_others,
)

# How much of a book one of its sections is read with, from the section's first mention on.
_PASSAGE_WORDS = 3000
_PASSAGE_MENTIONS = 300
_LEAD_IN_WORDS = 100
_AHEAD = 24


@kernel
def local_features(
    groups: Array,
    candidates: Ragged,
    sections: Sections,
    mention_bounds: Array,
    text: BatchText,
    kb: Arrays,
    listed_words: Array,
) -> Array:
    """A LOCAL row [candidate] for each of `candidates` [group][candidate].

    `groups` is [group], `mention_bounds` is [documents + 1], and `listed_words` is a lexicon's
    table. A row depends only on its own document, never on the rest of the batch.
    """
    rows = np.empty(len(candidates.values), LOCAL)
    context = new_context(text, kb, listed_words)
    total, direction = np.empty(TOPIC_SIZE, np.int32), np.empty(TOPIC_SIZE, np.int8)
    for section in range(len(sections.documents)):
        first, end = sections.bounds[section], sections.bounds[section + 1]
        passage = _passage(groups, sections, section, mention_bounds, text)
        begin_passage(context, passage, kb.word_topics)
        upper_case = _survey(groups, candidates, first, end, kb, total)
        for g in range(first, end):
            span = slice(candidates.bounds[g], candidates.bounds[g + 1])
            own = candidates.values[span]
            for candidate in candidates.values[span.start + _AHEAD : span.stop + _AHEAD]:
                prefetch(kb.entity_topics, candidate.entity)
                prefetch(kb.profiles, candidate.entity)
            if len(own):
                add_name_evidence(groups[g], text, own, kb.profiles, rows[span])
                add_context_evidence(context, passage, groups[g].first_mention, own, kb, rows[span])
                _compare_title_and_rival(own, kb.entity_topics, rows[span])
                add_own_word_evidence(groups[g], upper_case, own, kb.profiles, rows[span])
                compare_with_others(own, kb, total, direction, rows[span])
        end_passage(context, passage)
    return rows


@inline_kernel
def _survey(
    groups: Array, candidates: Ragged, first: int, end: int, kb: Arrays, total: Array
) -> float:
    """Sum the first topics of `groups[first:end]` in `total` [TOPIC_SIZE].

    Returns the share of those groups that are in capitals.
    """
    for g in range(first, end):
        if candidates.bounds[g] < candidates.bounds[g + 1]:
            prefetch(kb.entity_topics, candidates.values[candidates.bounds[g]].entity)
            prefetch(kb.profiles, candidates.values[candidates.bounds[g]].entity)
    for axis in range(TOPIC_SIZE):
        total[axis] = 0
    upper_case = 0
    for g in range(first, end):
        own = candidates.values[candidates.bounds[g] : candidates.bounds[g + 1]]
        add_first_topic(own, kb, 1, total)
        upper_case += groups[g].marks & IS_UPPER_CASE != 0
    return upper_case / (end - first + 2)


@inline_kernel
def _compare_title_and_rival(candidates: Array, topics: Array, rows: Array) -> None:
    """Set `twin_topic` in `rows` [candidate], whose name evidence is there already.

    A KB that lacks a redirect has one thing twice: `CIA` beside `Central Intelligence Agency`. So
    a name's title and its best-known other sense each get the cosine of their `topics` [entity].
    """
    title = other = -1
    for i in range(len(rows)):
        rows[i].twin_topic = 0
        if rows[i].is_title and (title < 0 or rows[i].is_exact_title):
            title = i
        elif candidates[i].links and (
            other < 0 or rows[i].in_link_share > rows[other].in_link_share
        ):
            other = i
    if title >= 0 and other >= 0:
        cosine = topic_cosine(topics[candidates[title].entity], topics[candidates[other].entity])
        rows[title].twin_topic = rows[other].twin_topic = cosine


@inline_kernel
def _passage(
    groups: Array, sections: Sections, section: int, mention_bounds: Array, text: BatchText
) -> Passage:
    """The context of one section: its whole document, or a window if that has several sections.

    `groups` is [group], and `mention_bounds` is [documents + 1].
    """
    document = sections.documents[section]
    first_word, end_word = text.words.stems.bounds[document], text.words.stems.bounds[document + 1]
    first_mention, end_mention = mention_bounds[document], mention_bounds[document + 1]
    neighbours = sections.documents[max(section - 1, 0) : section + 2]
    sections_here = 0
    for neighbour in neighbours:
        sections_here += neighbour == document
    if sections_here > 1:
        first_mention = groups[sections.bounds[section]].first_mention
        end_mention = min(end_mention, first_mention + _PASSAGE_MENTIONS)
        start = mention_words(text, document, first_mention)[0]
        first_word = max(first_word, start - _LEAD_IN_WORDS)
        end_word = min(end_word, first_word + _PASSAGE_WORDS)
    return Passage(document, first_word, end_word, first_mention, end_mention)
