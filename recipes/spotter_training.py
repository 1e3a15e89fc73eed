"""Training the spotter on texts in which a NER has marked every name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from cpsr.documents import Document, Mention
from cpsr.kb.overlay import NO_ROWS
from cpsr.kb.phrases import CERTAIN, character_kinds
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.ragged import code_points
from cpsr.mentions.offsets import read_spans
from cpsr.names.affixes import letters_of, listed, word_lists
from cpsr.names.labels import ORGANISATION, PERSON, PLACE, label_kind
from cpsr.scoring.features import as_matrix
from cpsr.spotting.features import SPOT_FEATURES, SpotText, new_buffer, write_spans
from cpsr.spotting.spotter import SpotterModel, WordShares, word_uses
from cpsr.spotting.tokens import UNLISTED_SHARES, WORD_USE, read_tokens
from cpsr.training.fit import Examples, fit
from cpsr.training.name_noise import LEGAL_FORMS, pick, with_names

_FOLDS, _EPOCHS = 4, 10
_MIN_USES = 4
# A word that is seldom in lower case is listed only if it is common, or is no name.
_MIN_USES_OF_A_NAME = 40
_SHORTEN, _TITLE, _LEGAL_FORM, _COMPANY = 0.4, 0.15, 0.15, 0.3
_LOWER_CASE, _UPPER_CASE, _ABBREVIATED, _AMPERSAND = 0.06, 0.02, 0.05, 0.5
_MOST_SPANS_A_TOKEN = 24
_SURNAMES_A_SENTENCE, _CLEAR_LEAD = 8, 0.1
_SENTENCE = re.compile(r"(?:^|(?<=\. ))([A-Z][a-z]+)( [a-z][^.\n]*\.)", re.MULTILINE)

# Keys are a word and the name of one of its counts.
_WordCounts = Counter[tuple[str, str]]


def train_spotter(
    documents: Sequence[Document],
    plain_texts: Iterable[str],
    phrase_tables: Sequence[Array],
    folding: Array,
    companies: Sequence[str] = (),
    seed: int = 0,
) -> SpotterModel:
    """Fit a spotter to the documents' mentions, which must be all their names.

    Each document is seen with each of `phrase_tables`, as it is or varied. `plain_texts` add to
    what is known of the letter case of words, and `companies` are real names with legal forms.
    """
    random = np.random.default_rng(seed)
    plain = _count_words([Document([], text) for text in plain_texts], folding, is_labelled=False)
    folds = [documents[fold::_FOLDS] for fold in range(_FOLDS)]
    counts = [_count_words(fold, folding, is_labelled=True) for fold in folds]
    total = sum(counts, plain)
    parts = []
    for fold, own_counts in zip(folds, counts, strict=True):
        # A text must not be evidence on its own words.
        uses = word_uses(_word_shares(total - own_counts), folding)
        for phrases in phrase_tables:
            varied = [
                _vary(each, companies, random) if random.random() < 0.5 else each for each in fold
            ]
            parts += [_examples(each, folding, uses, phrases) for each in varied]
            lone = (made for each in fold for made in _lone_sentences(each, random))
            parts += filter(_is_fair, (_examples(each, folding, uses, phrases) for each in lone))
    features, right = map(np.concatenate, zip(*parts, strict=True))
    ones = np.ones(len(right))
    network = fit(
        Examples(features, np.arange(len(right) + 1), right, ones, ones), random, epochs=_EPOCHS
    )
    return SpotterModel(network, _word_shares(total))


def _count_words(documents: Sequence[Document], folding: Array, is_labelled: bool) -> _WordCounts:
    counts: _WordCounts = Counter()
    no_uses = np.zeros(1, WORD_USE)
    for document in documents:
        text = document.text or ""
        tokens, traits = read_tokens(
            code_points([text]).values, folding, character_kinds(), no_uses
        )
        in_name = np.zeros(len(text), bool)
        for mention in document.mentions:
            in_name[mention.start : mention.end] = True
        spans = tokens[["start", "end"]].tolist()
        words = np.array([text[start:end].lower() for start, end in spans], object)
        is_capital, is_name = traits["is_capital"], in_name[tokens["start"]]
        follows = np.roll(is_capital & traits["starts_sentence"], 1) & ~is_capital & ~is_name
        is_subject = is_name | np.isin(words, sorted(listed("subject_pronouns")))
        uses = {"any": np.ones(len(words), bool), "lower": ~is_capital}
        if is_labelled:
            uses |= {"capital": is_capital, "capital_in_name": is_capital & is_name}
            uses |= {"small": ~is_capital, "small_in_name": ~is_capital & is_name}
            uses |= {"follows": follows, "follows_name": follows & np.roll(is_subject, 1)}
        for use, chosen in uses.items():
            counts.update((word, use) for word in words[chosen])
    return counts


def _word_shares(counts: _WordCounts) -> WordShares:
    """The SHARES of the common words, each smoothed towards what is usual."""
    shares = {}
    for word in sorted(word for word, use in counts if use == "any"):
        if counts[word, "any"] < _MIN_USES or not word.isalpha() or word != letters_of(word):
            continue
        lower = counts[word, "lower"] / counts[word, "any"]
        usual = UNLISTED_SHARES[1] - 0.4 * lower
        capital = (counts[word, "capital_in_name"] + usual) / (counts[word, "capital"] + 1)
        if lower > 0.1 or capital < 0.5 or counts[word, "any"] >= _MIN_USES_OF_A_NAME:
            small = counts[word, "small_in_name"] / (counts[word, "small"] + 2)
            after = (counts[word, "follows_name"] + UNLISTED_SHARES[3]) / (
                counts[word, "follows"] + 1
            )
            shares[word] = (
                round(100 * lower),
                round(100 * capital),
                round(100 * small),
                round(100 * after),
            )
    # An encyclopedia has too few of these to learn them from.
    shares |= dict.fromkeys(sorted(listed("conversational")), (100, 0, 0, 20))
    shares |= dict.fromkeys(sorted(listed("calendar")), (0, 0, 0, 50))
    return shares


def _lone_sentences(document: Document, random: np.random.Generator) -> Iterator[Document]:
    """The sentences whose first word is no name, each as a document of its own.

    `He` and `She` give way to surnames that are ordinary words too, and to words that are no
    surnames. These are hard to tell apart, as in `Page said` and `Police said`.
    """
    spans = [(each.start or 0, each.end or 0) for each in document.mentions]
    for found in _SENTENCE.finditer(document.text or ""):
        if any(start <= found.start() < end for start, end in spans):
            continue
        inside = [
            (start, end) for start, end in spans if found.start() < start < end <= found.end()
        ]
        firsts = [(found[1], False)]
        if found[1].lower() in listed("subject_pronouns"):
            surnames, nouns = (
                word_lists()[f"ordinary_{x}"].split() for x in ("surnames", "subjects")
            )
            firsts = [(pick(surnames, random).title(), True) for _ in range(_SURNAMES_A_SENTENCE)]
            firsts.append((pick(nouns, random).title(), False))
        for first, is_person in firsts:
            shift = len(first) - found.end(1)
            others = [Mention(start + shift, end + shift) for start, end in inside]
            yield Document([Mention(0, len(first))] * is_person + others, first + found[2])


def _is_fair(examples: tuple[Array, Array]) -> bool:
    """Whether a lone sentence starts with no name, or with one that the KB links more than a word.

    Without that evidence, nothing would tell `Price rose` from `Prices rose`.
    """
    features, is_name = examples
    return not is_name[:1].any() or features[0, SPOT_FEATURES.index("capital_lead")] > _CLEAR_LEAD


def _with_ampersands(document: Document) -> Document:
    """A copy with `&` for each `and` between two names, as in headlines and posts."""
    gaps = [Mention(one.end, other.start) for one, other in pairwise(document.mentions)]
    gaps = [gap for gap in gaps if (document.text or "")[gap.start : gap.end] == " and "]
    names = [*read_spans(document).names, *[" & "] * len(gaps)]
    changed = with_names(replace(document, mentions=[*document.mentions, *gaps]), names)
    return replace(changed, mentions=changed.mentions[: len(document.mentions)])


def _vary(document: Document, companies: Sequence[str], random: np.random.Generator) -> Document:
    """A copy with surnames, titles and legal forms, as news has them, or in one letter case."""
    if random.random() < _AMPERSAND:
        document = _with_ampersands(document)
    names, titles = read_spans(document).names, []
    for i, mention in enumerate(document.mentions):
        kind, (shorten, affix) = label_kind(mention.label), random.random(2)
        has_title = kind == PERSON and affix < _TITLE
        titles.append(
            pick(word_lists()["titles"].split(), random).title() + " " if has_title else ""
        )
        if kind == PERSON and shorten < _SHORTEN:
            # Many surnames are ordinary words too.
            is_ordinary = shorten < _SHORTEN / 3
            ordinary = word_lists()["ordinary_surnames"].split()
            names[i] = pick(ordinary, random).title() if is_ordinary else names[i].split()[-1]
        if kind == ORGANISATION and affix < _LEGAL_FORM:
            names[i] += " " + pick(LEGAL_FORMS, random)
        elif kind == ORGANISATION and companies and affix > 1 - _COMPANY:
            names[i] = pick(companies, random)
        elif kind == PLACE and affix < _ABBREVIATED:
            names[i] = pick(" ".join(word_lists()["regions"].values()).split(), random).rstrip(".")
        names[i] = titles[i] + names[i]
    varied = with_names(document, names)
    if varied is document:
        return document
    mentions = [
        replace(mention, start=(mention.start or 0) + len(title), text=None)
        for mention, title in zip(varied.mentions, titles, strict=True)
    ]
    draw, text = random.random(), varied.text or ""
    recased = (
        text.lower() if draw < _LOWER_CASE else text.upper() if draw > 1 - _UPPER_CASE else text
    )
    return Document(mentions, recased if len(recased) == len(text) else text)


def _examples(
    document: Document, folding: Array, uses: Array, phrases: Array
) -> tuple[Array, Array]:
    """The features of a document's spans, and whether each is exactly one of its names."""
    text = document.text or ""
    characters = code_points([text]).values
    tokens, traits = read_tokens(characters, folding, character_kinds(), uses)
    spans, rows = _all_spans(
        SpotText(characters, tokens, traits, uses, phrases, NO_ROWS, CERTAIN, False)
    )
    # A span ends with a letter, so it lacks the last stop of `U.S.`
    names = {
        (m.start, (m.start or 0) + len(text[m.start : m.end].rstrip(".")))
        for m in document.mentions
    }
    is_name = [span in names for span in spans[["start", "end"]].tolist()]
    return as_matrix(rows), np.array(is_name, np.float32)


@kernel
def _all_spans(text: SpotText) -> tuple[Array, Array]:
    """The SPAN and SPOT_ROW rows [span] of a whole text."""
    buffer = new_buffer(text, _MOST_SPANS_A_TOKEN * len(text.tokens))
    count = write_spans(text, 0, buffer)[1]
    return buffer.spans[:count].copy(), buffer.rows[:count].copy()
