"""Each entity's profile, the 4-grams of its title, and the index from those back to entities."""

import numpy as np

from cpsr.build.corpus import Corpus
from cpsr.build.titles import split_title
from cpsr.build.word_topics import WordTopics
from cpsr.build.writer import Writer
from cpsr.grams import BANDS, short_gram, write_bands, write_grams
from cpsr.kb.records import BUCKET_SIZE, HEAD_LENGTH, PROFILE, TITLE_WORDS
from cpsr.kb.title_index import add_to_bucket
from cpsr.kb.topics import slot_of
from cpsr.kernels import Array, kernel
from cpsr.names import normalise, split_words
from cpsr.ragged import Ragged, bounds_from_sizes, code_points

_COPIED = ("in_links", "links", "has_page", "lower_case_share")
_MOST_GRAMS = 255
_QUALIFIER_WORDS = 2
# A word too rare for the vocabulary says a lot where it does turn up.
_RARE_WORD_WEIGHT = 255


def make_profiles(corpus: Corpus, folding: Array, words: WordTopics, writer: Writer) -> Array:
    """Write the title arrays, and return the profiles, which still lack their types."""
    profiles = np.zeros(corpus.count("entities"), PROFILE)
    buckets = np.zeros((2 * len(profiles) * BANDS // BUCKET_SIZE, BUCKET_SIZE), np.uint32)
    first = 0
    with writer.growing_array("title_grams", np.uint16) as append_grams:
        query = f"SELECT title, {', '.join(_COPIED)} FROM entities ORDER BY entity"
        for rows in corpus.batches(query):
            batch = profiles[first : first + len(rows)]
            for field in _COPIED:
                batch[field] = rows[field]
            titles = rows["title"].to_pylist()
            batch["spelling"] = normalise(code_points(titles), folding).spellings[:, 0]
            bare, qualifiers = map(code_points, zip(*map(split_title, titles), strict=True))
            name_stems = split_words(bare, folding).stems
            _fill_words(batch, name_stems, split_words(qualifiers, folding).stems, words)
            grams = _index_titles(normalise(bare, folding).folded, first, buckets)
            batch["grams_start"] = append_grams(grams.values) + grams.bounds[:-1]
            batch["gram_count"] = np.diff(grams.bounds)
            first += len(rows)
    profiles["head_start"] = bounds_from_sizes(np.minimum(profiles["in_links"], HEAD_LENGTH))[:-1]
    writer.array("title_buckets", buckets)
    return profiles


@kernel
def _fill_words(profiles: Array, names: Ragged, qualifiers: Ragged, words: WordTopics) -> None:
    """A long title keeps its first words and its last, which is often the telling one."""
    for i in range(len(profiles)):
        profile = profiles[i]
        name = names.values[names.bounds[i] : names.bounds[i + 1]]
        qualifier = qualifiers.values[qualifiers.bounds[i] : qualifiers.bounds[i + 1]]
        qualifier = qualifier[-_QUALIFIER_WORDS:]
        room = TITLE_WORDS - len(qualifier)
        if len(name) > room:
            name = np.concatenate((name[: room - 1], name[-1:]))
        profile.name_words, profile.qualifier_words = len(name), len(qualifier)
        for place, stem in enumerate(np.concatenate((name, qualifier))):
            profile.stems[place] = stem
            weight = words.weights[words.vocabulary[slot_of(words.vocabulary, stem)].row]
            profile.stem_weights[place] = weight if weight else _RARE_WORD_WEIGHT


@kernel
def _index_titles(names: Ragged, first_entity: int, buckets: Array) -> Ragged:
    """Put the entities into the buckets, and return each one's distinct short grams."""
    count = len(names.bounds) - 1
    short = np.empty(len(names.values), np.uint16)
    bounds = np.zeros(count + 1, np.int64)
    grams, bands = np.empty(len(names.values), np.uint64), np.empty(2 * BANDS, np.uint32)
    last_seen_in = np.full(1 << 16, -1)
    for i in range(count):
        found = write_grams(names.values[names.bounds[i] : names.bounds[i + 1]], grams)
        end = bounds[i]
        for gram in grams[: min(found, _MOST_GRAMS)]:
            short[end] = short_gram(gram)
            if last_seen_in[short[end]] != i:
                last_seen_in[short[end]] = i
                end += 1
        bounds[i + 1] = end
        write_bands(grams[:found], bands)
        for band in bands[:BANDS]:
            add_to_bucket(buckets, band, first_entity + i)
    return Ragged(short[: bounds[count]], bounds)
