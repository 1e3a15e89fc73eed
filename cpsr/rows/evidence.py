"""The evidence on whether a mention means a row: the match, the document, and the KB's rivals."""

import numpy as np

from cpsr.batch import SIMILAR_TITLE, Batch, BatchText, Scores
from cpsr.kb.affixes import lexicon_of
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY, TOPIC_SIZE, Arrays
from cpsr.kb.topics import topic_cosine, write_topic
from cpsr.kernels.compiler import Array, inline_kernel, kernel, view_kernel
from cpsr.kernels.ragged import Ragged, owners
from cpsr.names.comparison import VARIANT
from cpsr.names.folding import ACRONYM, IS_UPPER, LETTER, SPACE, word_span
from cpsr.names.labels import PERSON, PLACE, TYPE_COUNT
from cpsr.names.lexicon import AFTER_ORGANISATION, AFTER_PERSON, entry_of
from cpsr.rows.model import LIKELY, log_count, shared_evidence
from cpsr.rows.own import OwnEntities
from cpsr.rows.segment import MOST_WEIGHT
from cpsr.rows.twins import type_fit
from cpsr.scoring.shares import top_two

_WORDS_AROUND, _GROUPS_AROUND, _MENTIONS_AROUND = 100, 50, 4
_SIGNS_BEFORE = 4  # characters
_ENTITIES_OF_A_WIKI = 100_000


def mention_evidence(
    batch: Batch, scores: Scores, pairs: Ragged, heads: Array, own: OwnEntities, kb: KnowledgeBase
) -> Array:
    """ROW_EVIDENCE for `pairs` [group][MATCH], whose mentions' names have these `heads`."""
    matches, groups = pairs.values, owners(pairs.bounds)
    about, group_rows = matches["about"], scores.groups.rows[groups]
    labels, mentions = group_rows["label"], group_rows["first_mention"]
    documents = batch.mention_bounds.searchsorted(mentions, "right") - 1
    rows = shared_evidence(matches, heads)
    rows["listed_words"] = np.minimum(matches["head"]["content"], 6) / 3
    rows["is_lower_case"], rows["is_acronym"] = heads["is_lower"], group_rows["case"] == ACRONYM
    is_shorter = (rows["is_one_word"] > 0) & (matches["head"]["content"] > 2)
    rows["is_initials"] = is_shorter & (matches["kind"] == VARIANT)
    ends_alike = matches["head"]["sounds"] >> heads["last_sound"] & 1
    rows["goes_on"] = (heads["content"] > matches["head"]["content"]) & (ends_alike == 0)
    rows["has_label"] = labels < TYPE_COUNT
    is_typed = np.maximum(labels, about["kind"]) < TYPE_COUNT
    rows["label_fit"] = is_typed * (2 * (labels == about["kind"]) - 1)
    rows["labelled_person"], rows["labelled_place"] = labels == PERSON, labels == PLACE

    rows["rival_score"] = _best_of_the_others(groups, matches["score"])
    rows["rivals"] = log_count(np.diff(pairs.bounds)[groups] - 1)
    # Another of its names counts for more if it is rarer than this one.
    strengths = matches["score"] * rows["rarity"]
    elsewhere = _best_of_the_others(documents << 32 | matches["row"], strengths)
    rows["named_elsewhere"] = np.clip(elsewhere - strengths, 0, 1)

    # The KB's best answer is a rival, unless it is the row's own entity or only a similar title.
    candidates, subjects = scores.candidates.values, own.subjects[matches["row"]]
    is_guess = candidates["routes"] >> SIMILAR_TITLE & 1
    answers = top_two(scores.confidences.clip(0) * (1 - is_guess), scores.candidates.bounds)
    entities = np.append(candidates["entity"], NO_ENTITY)[answers.places]
    links = np.append(0, candidates["case_links"].cumsum(dtype=np.int64))
    is_rival = entities[groups] != subjects
    rows["kb_links"] = log_count(np.diff(links[scores.candidates.bounds])[groups]) * is_rival
    rows["kb_confidence"] = answers.highest[groups].clip(max=1) * is_rival
    size = min(own.first_added / _ENTITIES_OF_A_WIKI, 1)
    rows["kb_size"] = np.where(rows["kb_links"] > 0, 1, size)
    fits = type_fit(kb.arrays.profiles[entities[groups]], about["kind"])
    rows["type_fit"] = fits * rows["kb_confidence"]

    first_spots = batch.mention_bounds[1:] - [each.spotted for each in batch.prepared]
    rows["is_spotted"] = mentions >= first_spots[documents]
    descriptions = own.store.descriptions(matches["row"])
    _read_context(
        mentions, documents, descriptions, batch.text, batch.mention_bounds, kb.arrays, rows
    )
    if rows["is_spotted"].any():
        words = lexicon_of(kb).words
        places = _read_places(
            batch.text,
            batch.mention_bounds,
            scores.groups.of_mention,
            pairs.bounds,
            kb.arrays.folding,
            words,
        )
        is_mid_sentence, stands_alone, is_marked = places[groups].T
        # Only an ordinary word needs its place in a sentence to show that it is a name.
        rows["starts_sentence"] = (
            rows["is_spotted"] * rows["is_ordinary"] * ~(is_mid_sentence | is_marked)
        ) * ~heads["is_lower"]
        rows["is_inside_name"] = rows["is_spotted"] * ~stands_alone
    if own.has_related:
        likely = np.where(answers.highest >= LIKELY, entities, NO_ENTITY)
        is_best = pairs.bounds[groups] == np.arange(len(groups))
        is_named = is_best & (matches["score"] >= LIKELY) & (likely[groups] == NO_ENTITY)
        likely[groups[is_named]] = subjects[is_named]
        rows["is_related"] = _are_related(
            likely,
            scores.groups.bounds[documents],
            scores.groups.bounds[documents + 1],
            groups,
            subjects,
            own,
        )
    return rows


def _best_of_the_others(keys: Array, values: Array) -> Array:
    """For each value, the highest of the others that have its key, or 0."""
    order = keys.argsort(kind="stable")
    is_first = np.diff(keys[order], prepend=-1) != 0
    lists, others = is_first.cumsum() - 1, np.empty(len(keys))
    best = top_two(values[order].astype(float), np.append(np.flatnonzero(is_first), len(keys)))
    is_best = best.places[lists] == np.arange(len(keys))
    others[order] = np.where(is_best, best.second[lists], best.highest[lists])
    return others


def _are_related(
    likely: Array, firsts: Array, ends: Array, groups: Array, subjects: Array, own: OwnEntities
) -> list[bool]:
    """Whether each of `subjects` is related, either way, to a `likely` entity near its group."""
    nearby = likely.tolist()
    starts, ends = (
        np.maximum(firsts, groups - _GROUPS_AROUND),
        np.minimum(ends, groups + _GROUPS_AROUND),
    )
    answers = []
    for start, group, end, subject in np.column_stack([starts, groups, ends, subjects]).tolist():
        others = {*nearby[start:group], *nearby[group + 1 : end]} - {NO_ENTITY, subject}
        is_related = not others.isdisjoint(own.related(subject))
        answers.append(is_related or any(subject in own.related(other) for other in others))
    return answers


@inline_kernel
def _holds(stems: Array, wanted: int) -> bool:
    """Whether `stems` [word] hold the one that is wanted. It has no branch, and is vectorised."""
    is_found = False
    for at in range(np.uint64(len(stems))):
        is_found |= stems[at] == wanted
    return is_found


@view_kernel
def _stems_around(mention: int, document: int, text: BatchText, mention_bounds: Array) -> Array:
    """The stems [word] around a mention. With no text, they are the other mentions'."""
    stems: Array = text.words.stems.values
    first, end = text.words.stems.bounds[document], text.words.stems.bounds[document + 1]
    if first < end:
        at = text.bounds[document] + text.mention_starts[mention]
        middle = word_span(text.words, document, at, at)[0]
        first, end = max(first, middle - _WORDS_AROUND), min(end, middle + _WORDS_AROUND)
    else:
        stems, bounds = text.mention_stems
        first = bounds[max(mention_bounds[document], mention - _WORDS_AROUND)]
        end = bounds[min(mention_bounds[document + 1], mention + _WORDS_AROUND)]
    return stems[first:end]


@kernel
def _read_context(
    mentions: Array,
    documents: Array,
    descriptions: Ragged,
    text: BatchText,
    mention_bounds: Array,
    kb: Arrays,
    rows: Array,
) -> None:
    """Fill in the `rows` [pair] with how `descriptions` [pair][TELLING_WORD] fit their mentions."""
    topics, read, context_length = np.empty((2, TOPIC_SIZE), np.int32), -1, 0.0
    for i, row in enumerate(rows):
        described = descriptions.values[descriptions.bounds[i] : descriptions.bounds[i + 1]]
        if not len(described):
            continue
        around, total = _stems_around(mentions[i], documents[i], text, mention_bounds), 0.0
        stems, bounds = text.mention_stems
        name = stems[bounds[mentions[i]] : bounds[mentions[i] + 1]]
        for word in described:
            total += word.weight * _holds(around, word.stem)
            row.described_in_name = max(row.described_in_name, _holds(name, word.stem))
        row.description_words = min(total / MOST_WEIGHT, 2)
        if mentions[i] != read:  # a mention's pairs follow each other
            read, context_length = mentions[i], write_topic(around, kb, topics[1])
        length = min(write_topic(described["stem"].copy(), kb, topics[0]), context_length)
        row.has_topic, row.description_fit = min(length, 2) / 2, topic_cosine(topics[0], topics[1])


@inline_kernel
def _is_mid_sentence(before: Array, folding: Array) -> bool:
    """Whether a word or a comma ends the text `before` [code point] a name, quotes aside."""
    for character in before[: -_SIGNS_BEFORE - 1 : -1]:
        if character in (ord("."), ord("!"), ord("?"), ord(":"), ord("\n")):
            return False
        if character >= len(folding) or folding[character, LETTER] != SPACE:
            return True
    return len(before) > _SIGNS_BEFORE


@inline_kernel
def _is_inside_another(mention: int, first: int, end: int, text: BatchText, folding: Array) -> bool:
    """Whether a longer one of the mentions `first:end` holds this one, and is not in capitals."""
    starts, lengths = text.mention_starts, text.mention_lengths
    length = lengths[mention + 1] - lengths[mention]
    for other in range(
        max(first, mention - _MENTIONS_AROUND), min(end, mention + _MENTIONS_AROUND)
    ):
        name = text.mention_characters[lengths[other] : lengths[other + 1]]
        is_around = starts[other] <= starts[mention] <= starts[other] + len(name) - length
        capitals = 0
        for character in name[: len(name) * (is_around and len(name) > length)]:
            capitals += folding[character % len(folding), IS_UPPER]
        if is_around and len(name) > length and 2 * capitals <= len(name):
            return True
    return False


@kernel
def _read_places(
    text: BatchText,
    mention_bounds: Array,
    group_of: Array,
    bounds: Array,
    folding: Array,
    words: Array,
) -> Array:
    """Whether [group, 3] some mention is in mid-sentence, is in no longer name, and is marked.

    A word such as `said` marks the name before it. Only the groups that have a list in `bounds`
    are read.
    """
    places = np.zeros((len(bounds) - 1, 3), np.bool_)
    for document in range(len(mention_bounds) - 1):
        first, end, shift = (
            mention_bounds[document],
            mention_bounds[document + 1],
            text.bounds[document],
        )
        for mention in range(first, end):
            g, start = group_of[mention], shift + text.mention_starts[mention]
            if bounds[g] < bounds[g + 1] and start >= shift:
                length = text.mention_lengths[mention + 1] - text.mention_lengths[mention]
                after = word_span(text.words, document, start, start + length)[1]
                places[g, 0] |= _is_mid_sentence(text.characters[shift:start], folding)
                if after < text.words.stems.bounds[document + 1]:
                    roles = entry_of(words, np.uint64(text.words.stems.values[after])).roles
                    places[g, 2] |= roles & (AFTER_PERSON | AFTER_ORGANISATION) != 0
                places[g, 1] |= not _is_inside_another(mention, first, end, text, folding)
    return places
