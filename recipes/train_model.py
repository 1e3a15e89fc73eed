"""Train the shipped model: `uv run python -m recipes.train_model`."""

import numpy as np
from msgspec.structs import replace

from cpsr.evaluation.gold_entities import gold_entities
from cpsr.kb.records import TITLE
from cpsr.kernels.ragged import code_points
from cpsr.mentions.offsets import read_spans
from cpsr.names.folding import ACRONYM, normalise
from cpsr.scoring.model import SHIPPED_MODEL
from cpsr.training.own_links import own_links_training_set
from cpsr.training.train import TrainingSet, train
from recipes.aliases import with_aliases
from recipes.materials import SETS, gold_kb, labelled_gold, ner_documents, sample_kb, wide_kb
from recipes.own_words import own_word_documents, towns_as_names
from recipes.plain_sentences import in_borrowed_words, in_plain_sentences, plain_phrases
from recipes.unlinked_names import with_unlinked_names

KB_SIZES = (1, 4, 16)
# Only AIDA marks every name, as a NER does. The others have the links that editors chose to make.
SET_WEIGHTS = {"aida": 3, "wiki": 1.2, "news": 1.8}
SMALL_KB_WEIGHT, PLAIN_WEIGHT, OWN_PAGES_WEIGHT = 0.7, 1.5, 0.7
BORROWED_WEIGHT = 1.5
RIVAL_PRIOR, KNOWN_PRIOR, KNOWN_LINKS = 0.15, 0.3, 30
EPOCHS = 14
TEMPERATURE = 1.07  # a network is surer of its training data than it should be of new text


def without_missing_redirects(document, kb):
    """The document without links such as `[[USA]]`, whose target the KB should redirect.

    Such a target is the name itself, while a better known entity has a good share of the name's
    links. As gold, it would teach the model to prefer any exact title to the entity that is meant.
    """
    keys = normalise(code_points(read_spans(document).names), kb.arrays.folding).keys
    (all_senses, bounds), in_links = kb.senses(keys), kb.arrays.profiles["in_links"]
    kept = []
    for i, gold in enumerate(gold_entities([document], kb)):
        senses = all_senses[bounds[i] : bounds[i + 1]]
        links = senses["links"].sum(axis=1)
        is_title = np.any((senses["entity"] == gold) & (senses["sources"] & TITLE != 0))
        rivals = senses["entity"][links > RIVAL_PRIOR * (links.sum() + 1)]
        if not (is_title and np.any(in_links[rivals] > in_links[gold])):
            kept.append(document.mentions[i])
    return replace(document, mentions=kept)


def without_false_nils(document, kb):
    """The document without the NILs that are well-known acronyms. AIDA never links `UK` or `EU`."""
    names = normalise(code_points(read_spans(document).names), kb.arrays.folding)
    (senses, bounds), kept = kb.senses(names.keys), []
    for i, mention in enumerate(document.mentions):
        links = senses["links"][bounds[i] : bounds[i + 1], ACRONYM]
        is_known = links.max(initial=0) >= max(KNOWN_LINKS, KNOWN_PRIOR * links.sum())
        if mention.gold or names.cases[i] != ACRONYM or not is_known:
            kept.append(mention)
    return replace(document, mentions=kept)


def wide_sets(wide, sets):
    """For the wide KB: `sets` with more names, some in plain sentences, and its own pages."""
    sets = dict(sets)
    for name in ("wiki", "news"):
        pairs = zip(sets[name], ner_documents("train", name), strict=True)
        sets[name] = [with_unlinked_names(document, found, wide) for document, found in pairs]
    own = own_links_training_set(wide)
    pages = [without_missing_redirects(page, wide) for page in own.documents]
    documents = [document for name in SETS for document in sets[name]]
    phrases, random = plain_phrases(documents), np.random.default_rng(0)
    plain = in_plain_sentences(documents, phrases, wide, random)
    plain += own_word_documents(sets, phrases, wide, random)
    in_text = in_borrowed_words(sets["aida"], [*sets["wiki"], *sets["news"]], random)
    return [
        TrainingSet(wide, in_text, BORROWED_WEIGHT, variations=2),
        *(TrainingSet(wide, sets[name], SET_WEIGHTS[name]) for name in SETS),
        TrainingSet(wide, plain, PLAIN_WEIGHT, variations=2),
        TrainingSet(wide, towns_as_names(documents, wide, random), PLAIN_WEIGHT, variations=0),
        TrainingSet(*with_aliases(documents, wide, random), PLAIN_WEIGHT, variations=1),
        TrainingSet(own.kb, pages, OWN_PAGES_WEIGHT, variations=1),
    ]


def training_sets(kb_sizes=KB_SIZES, *, with_wide_kb=True):
    """The training documents, paired with each of the KBs that the shipped model is fitted on."""
    wide, sets = wide_kb(), {name: labelled_gold("train", name) for name in SETS}
    sets["wiki"] = [without_missing_redirects(document, wide) for document in sets["wiki"]]
    sets["aida"] = [without_false_nils(document, wide) for document in sets["aida"]]
    whole = wide_sets(wide, sets) if with_wide_kb else []
    for kb in map(sample_kb, kb_sizes):
        whole += [
            TrainingSet(kb, sets[name], SMALL_KB_WEIGHT * SET_WEIGHTS[name], 1) for name in SETS
        ]
    # The sample knows little of most documents' topics, so its graph is seldom decisive. A KB made
    # of half the documents knows those of the other half, as a complete KB would.
    documents = [document for name in SETS for document in labelled_gold("train", name)]
    halves = documents[0::2], documents[1::2]
    return whole + [
        TrainingSet(gold_kb(f"half-{i}", halves[1 - i]), halves[i], SMALL_KB_WEIGHT, 1)
        for i in (0, 1)
    ]


if __name__ == "__main__":
    model = train(training_sets(), seed=6, epochs=EPOCHS)
    model.final.output[:] /= TEMPERATURE
    model.save(SHIPPED_MODEL)
    print(f"model {model.content_id}, min confidence {model.min_confidence}")
