"""The flat arrays in which a batch of documents passes from stage to stage."""

import html
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from cpsr.documents import Document, Match
from cpsr.errors import DocumentError
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array, inline_kernel, kernel
from cpsr.kernels.ragged import Ragged, bounds_of, code_points
from cpsr.mentions.markup import without_fillers
from cpsr.mentions.offsets import NOWHERE, Spans, read_spans
from cpsr.names.folding import Words, normalise, split_words, word_span
from cpsr.names.labels import TYPE_COUNT, label_kind
from cpsr.stats import LinkingStats

_BATCH_MENTIONS = 4_000
_CHARACTERS_A_MENTION = 200


class PreparedDocument(NamedTuple):
    """A document whose mentions have been checked, with their surface forms and pins."""

    document: Document
    spans: Spans
    pins: dict[int, int]  # mention to entity
    spotted: int = 0  # how many of its mentions, the last ones, were not sent
    readable: str | None = None  # the text with its markup blanked out, if it was spotted in that


def prepare(document: Document, kb: KnowledgeBase) -> PreparedDocument:
    """Check a document's mentions and look up its pins. Raises DocumentError if one is wrong."""
    spans = read_spans(document)
    pins = {}
    if [each for each in document.mentions if each.pin]:
        wanted = {i: mention.pin for i, mention in enumerate(document.mentions) if mention.pin}
        for mention, record in zip(wanted, kb.find(list(wanted.values())), strict=True):
            if record is None:
                problem = f"mention {mention} is pinned to a title or QID that the KB lacks"
                raise DocumentError("unknown_pin", problem, document.id)
            pins[mention] = record.number
    return PreparedDocument(document, spans, pins)


def in_batches(
    documents: Iterable[PreparedDocument], mentions: int = _BATCH_MENTIONS
) -> Iterator[list[PreparedDocument]]:
    """Batches of about so many `mentions`. A long text counts as some mentions too."""
    batch, size = [], 0
    for each in documents:
        batch.append(each)
        size += 1 + len(each.spans.names) + len(each.document.text or "") // _CHARACTERS_A_MENTION
        if size >= mentions:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class BatchText(NamedTuple):
    """The words of a batch's documents and mentions, for the methods that read them."""

    words: Words
    bounds: Array  # of each document's code points
    mention_starts: Array  # within the document, or NOWHERE
    mention_lengths: Array  # as a running total, from 0
    mention_stems: Ragged
    characters: Array  # the code points of all the texts
    mention_characters: Array  # and those of the mentions, which `mention_lengths` bounds


class Matches(NamedTuple):
    """The user's rows that a batch's mentions match. Those written alike share a list."""

    values: list[Match]
    bounds: Array  # of each list
    of_mention: Array  # each mention's list


@inline_kernel
def mention_words(text: BatchText, document: int, mention: int) -> tuple[int, int]:
    """The first word of a mention and the one after its last, as places among the batch's words.

    The mention must have offsets into its document's text.
    """
    start = text.bounds[document] + text.mention_starts[mention]
    length = text.mention_lengths[mention + 1] - text.mention_lengths[mention]
    return word_span(text.words, document, start, start + length)


class _Kinds(dict[str | None, int]):
    """Each label's kind, which is worked out when it is first asked for."""

    def __missing__(self, label: str | None) -> int:
        return self.setdefault(label, label_kind(label))


def _unescaped(names: list[str]) -> list[str]:
    """The names with HTML escapes undone, so that `AT&amp;T` is `AT&T`."""
    return [(";" in name and html.unescape(name)) or name for name in names]


def _readable_names(prepared: PreparedDocument) -> list[str]:
    """A document's names as a reader sees them, without the markup inside them."""
    readable, (names, starts) = prepared.readable, prepared.spans
    if not readable:
        return names
    pairs = zip(names, starts, strict=True)
    return [
        name if at == NOWHERE else without_fillers(readable[at : at + len(name)])
        for name, at in pairs
    ]


class Batch:
    """The mentions of several documents, as columns that kernels can read.

    Mentions are numbered across the batch, and `mention_bounds` says which are each document's.
    `surface_forms` has them as written, `readable_forms` without markup, and `names` normalised.
    """

    matches: Matches | None = None  # once the stage for rows has found some

    def __init__(
        self, prepared: Sequence[PreparedDocument], kb: KnowledgeBase, stats: LinkingStats
    ) -> None:
        self.stats = stats
        self.prepared = prepared
        self._folding = kb.arrays.folding
        self.documents = [each.document for each in prepared]
        mention_lists = [document.mentions for document in self.documents]
        self.mention_bounds = bounds_of(mention_lists)
        self.mentions = list(chain.from_iterable(mention_lists))
        self.surface_forms = list(chain.from_iterable([each.spans.names for each in prepared]))
        self.labels = [mention.label for mention in self.mentions]
        self.label_kinds = np.frombuffer(
            bytearray(map(_Kinds().__getitem__, self.labels)), np.uint8
        )
        self._characters = code_points(self.surface_forms)
        self.readable_forms, characters = self.surface_forms, self._characters
        if any(each.readable for each in prepared) or ord(";") in characters.values:
            self.readable_forms = _unescaped(
                [x for each in prepared for x in _readable_names(each)]
            )
            characters = code_points(self.readable_forms)
        self.names = normalise(characters, self._folding)
        self.pins = np.full(len(self.mentions), NO_ENTITY, np.int32)
        for document, each in enumerate(prepared):
            for mention, entity in each.pins.items():
                self.pins[self.mention_bounds[document] + mention] = entity

    @cached_property
    def text(self) -> BatchText:
        """The batch split into words. It is made on first use, as not every method reads it."""
        texts = code_points([each.readable or each.document.text or "" for each in self.prepared])
        starts = chain.from_iterable([each.spans.starts for each in self.prepared])
        return BatchText(
            split_words(texts, self._folding),
            texts.bounds,
            np.fromiter(starts, np.int64, len(self.mentions)),
            self._characters.bounds,
            split_words(self.names.folded, self._folding).stems,
            texts.values,
            self._characters.values,
        )


# Mentions of one document that get one answer. Groups come as a Ragged, a list a document.
GROUP = np.dtype(
    [
        ("first_mention", "i4"),
        ("mentions", "i4"),
        ("pin", "i4"),
        ("spelling", "u4"),  # of the first mention; see cpsr.names.folding
        ("label", "u1"),
        ("case", "u1"),
        # The rest is 0 until the default method's candidate generation fills it in.
        ("reading", "u1"),  # the route of the reading that stands in for an unknown name
        ("longer_names", "u1"),  # bits that describe the names that it may be short for
        ("title_length", "u2"),  # how many folded characters stand before the bare name
        ("legal_form_length", "u2"),  # and after it
        ("words", "i4", (2,)),  # the `mention_words` of its first mention
        ("marks", "u1"),  # bits that say how its first mention is written
        ("cued_types", "u1", (TYPE_COUNT,)),  # by the words beside its mentions, out of 255
        ("given_names", "u1"),  # how many of its senses are people whose names start with it
        ("country_nearness", "u1"),  # of the country that it is read with; 0 if there is none
    ],
    align=True,
)


class Groups(NamedTuple):
    """A batch's mention groups. A group is the mentions of a document that share one answer."""

    rows: Array  # a GROUP for each
    bounds: Array  # of each document's rows
    of_mention: Array  # each mention's group


# Routes: the ways in which candidate generation leads from a name to an entity. Those of a name's
# other readings follow, in `cpsr.names.routes`.
OWN_NAME, CORE_NAME, BASE_FORM, LONGER_NAME, SIMILAR_TITLE, ONE_TYPO = range(6)
# The ways in which a name can be short for a longer one.
START, END, INITIAL_AND_SURNAME, INITIALS = range(4)
# The bits of a group's `longer_names`: that it has one, and what one of them is.
HAS_LONGER, LONGER_IS_UNKNOWN, LONGER_IS_PERSON, LONGER_IS_ORGANISATION = 1, 2, 4, 8
# The bits of a group's `marks`.
IS_UPPER_CASE, STARTS_SENTENCE, IS_DATELINE, HAS_REGION, READS_AS_PERSON = 1, 2, 4, 8, 16
MAY_BE_TEAM = 32  # it is labelled as an organisation, or in capitals as tables of results have it
BEFORE_REGION = 64  # a region follows it, but the two may be items of a list

# An entity that a group may mean. Candidates come as a Ragged, a list a group.
CANDIDATE = np.dtype(
    [
        ("entity", "i4"),
        ("routes", "u2"),  # a bit for each route that found it
        ("sources", "u2"),  # of its sense under the own name; see cpsr.kb.records
        ("links", "u4"),  # with the own name as their anchor
        ("case_links", "u4"),  # those that are also cased like the mention
        ("variant_links", "u4"),  # with the core name or the base form as their anchor
        ("variant_sources", "u2"),
        ("short_forms", "u2"),  # a bit for each way in which the name is short for it
        ("longer_share", "f4"),  # its best prior under a longer name in the document
        ("cosine", "f4"),  # with the name, if it was found as a similar title
        ("reading_share", "f4"),  # its best prior under another reading of the name
        ("drop_chance", "f4"),  # how safely the KB's names drop the words that this reading drops
    ],
    align=True,
)


class Sections(NamedTuple):
    """Runs of groups that are linked together. Only a very long document has more than one."""

    bounds: Array  # of each section's groups
    documents: Array  # each section's document


@kernel
def split_into_sections(document_bounds: Array, cost_bounds: Array, limit: int) -> Sections:
    """Cut each document's groups into even runs that cost about `limit` at most.

    `document_bounds` [documents + 1] bounds each document's groups, and `cost_bounds` [groups + 1]
    is the running total of their costs. Each group is in exactly one section, and no section is
    empty or crosses a document's end.
    """
    bounds, documents = [0], [0][:0]
    for document in range(len(document_bounds) - 1):
        first, end = document_bounds[document], document_bounds[document + 1]
        total = cost_bounds[end] - cost_bounds[first]
        share = total / max(np.ceil(total / limit), 1)
        for group in range(first + 1, end + 1):
            is_full = total > limit and cost_bounds[group] - cost_bounds[bounds[-1]] >= share
            if group == end or is_full:
                bounds.append(group)
                documents.append(document)
    return Sections(np.array(bounds), np.array(documents))


# In place of a confidence: neither an answer nor an alternative.
REFUSED = -1.0


class Scores(NamedTuple):
    """A method's output for a batch: every group's candidates, and a confidence for each."""

    groups: Groups
    candidates: Ragged
    confidences: Array  # for each candidate, or REFUSED; a group's answer is its first highest
    vias: Array  # for each candidate, which of the method's `via` values it gets as the answer
    iterations: Array  # for each document, how many cliques were taken
    exact: Array  # for each document, whether each of those was proven the heaviest


# What the graph says of one node. "Others" are the nodes of other groups with another entity.
SUPPORT = np.dtype(
    [
        (name, "f4")
        for name in [
            "is_chosen",  # by a clique
            "is_in_first_clique",
            "is_group_taken",
            "clique_support",  # relatedness to the others that cliques chose
            "clique_edges",  # the share of those that it is related to at all
            "expected_support",  # relatedness to all others, by their local probability
            "relative_support",  # as a share of the best in its group
            "co_citation",  # the share of its in-links that it has in common with the others
            "cited_with",  # the share of theirs
            "named_elsewhere",  # the same entity's highest probability in another group
            "others",  # how many of them are likely
            "neighbours",  # the same, for the names just before and after it
            "neighbour_support",
            "neighbour_topics",
            "neighbour_titles",  # that end in the same word as its own
            "neighbour_types",
            "alike_titles",  # likely others anywhere whose titles end in the same word
            "rival_probability",  # the highest local probability among its group's other nodes
            "others_topic",  # the cosine of its topic vector and the sum of theirs
            "is_sure",  # if so, the graph was not asked about it, and all the rest is 0
        ]
    ]
)
