"""Tuning: a model learns from a few gold documents, and stays near the model that it starts from.

Two things hold it there. A prior keeps its weights near the start's, and rehearsal keeps its
answers near the start's on other text. Both have a fixed strength, so more gold moves it further.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from cpsr.errors import CpsrError
from cpsr.evaluation.gold_entities import gold_batches, gold_entities
from cpsr.gold.documents import GoldDocument
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.network import forward, probabilities
from cpsr.kernels.ragged import Ragged
from cpsr.linker import Linker
from cpsr.methods.default import DEFAULT
from cpsr.options import LinkingOptions
from cpsr.rows.model import shipped_row_network
from cpsr.scoring.features import as_matrix
from cpsr.scoring.model import Model
from cpsr.training.augmentation import augment, excerpt
from cpsr.training.fit import Examples, fit_near
from cpsr.training.train import TrainingSet, final_examples, gold_examples, joined, labelled
from cpsr.updates.overlaid_kb import OverlaidKB
from cpsr.updates.row_stage import RowStage

_PRIOR_PRECISION = 200
_MIN_RIGHT_ANSWERS = 10
_REHEARSED_MENTIONS = 15_000
_REHEARSED_WEIGHT = 0.6  # of a group, where a gold mention has about 1
_EXCERPT_MENTIONS = (2, 4, 8, 16, 32)
_LABELS = {"person": "PER", "place": "LOC", "organisation": "ORG", "other": "MISC"}


def tune(
    training_sets: Sequence[TrainingSet],
    start: Model,
    rehearsed: Sequence[Examples],
    stiffness: float = 1,
    seed: int = 0,
) -> Model:
    """The model `start`, with its final network fitted to the gold and to the `rehearsal`s.

    If mentions match rows of the user's own, the network for rows is fitted too. `stiffness` scales
    all that holds them back. Raises CpsrError if too few gold entities are likely candidates.
    """
    gold = joined([part for each in training_sets for part in _examples(each, start)])
    rows = [part for each in training_sets for part in _row_examples(each, start)]
    if (found := int(sum(each.right.sum() for each in (gold, *rows)))) < _MIN_RIGHT_ANSWERS:
        raise CpsrError(
            f"only {found} gold mentions have their entity among their likely candidates; tuning"
            f" needs {_MIN_RIGHT_ANSWERS}. Check that the gold titles are this KB's, or give more"
        )
    # Lighter copies of the gold make up half of each step, so that a step is never without it.
    copies = max(sum(len(each.mentions) for each in rehearsed) // len(gold.mentions), 1)
    parts = [gold._replace(weights=gold.weights / copies)] * copies
    parts += [each._replace(weights=each.weights * stiffness) for each in rehearsed]
    random, precision, model = np.random.default_rng(seed), _PRIOR_PRECISION * stiffness, start
    if any(len(each.right) for each in parts):
        model = replace(model, final=fit_near(start.final, joined(parts), precision, random))
    if rows:
        network = fit_near(start.rows or shipped_row_network(), joined(rows), precision, random)
        model = replace(model, rows=network)
    return model


def rehearsal(pages: TrainingSet, start: Model, seed: int = 0) -> Examples:
    """Examples from varied excerpts of a KB's pages, whose right answers are those of `start`."""
    random, excerpts = np.random.default_rng(seed), []
    sizes = np.array([len(page.mentions) for page in pages.documents])
    wanted = min(_REHEARSED_MENTIONS, sizes.sum())
    while wanted > 0:
        page = pages.documents[random.choice(np.flatnonzero(sizes))]
        first, count = random.integers(len(page.mentions)), random.choice(_EXCERPT_MENTIONS)
        labelled = _with_labels(excerpt(page, int(first), int(count)), pages.kb)
        excerpts.append(augment(labelled, pages.kb, random))
        wanted -= len(excerpts[-1].mentions)
    examples = joined(_examples(TrainingSet(pages.kb, excerpts), start))
    answers = probabilities(forward(start.final, examples.features), examples.bounds)
    ones = np.ones(len(examples.mentions))
    return examples._replace(right=answers, mentions=ones, weights=_REHEARSED_WEIGHT * ones)


def _examples(training_set: TrainingSet, start: Model) -> list[Examples]:
    batches = gold_examples(training_set, start.has_cascade, start.reads_own_words)
    return [final_examples(batch, start.local) for batch in batches]


def _row_examples(training_set: TrainingSet, start: Model) -> Iterator[Examples]:
    """Examples of whether mentions mean the rows that they match."""
    kb, documents, weight, _ = training_set
    if not isinstance(kb, OverlaidKB) or not kb.own.store.layers:
        return
    linker = Linker(kb, LinkingOptions(), model=start)
    stage = RowStage(DEFAULT, kb, linker.options.min_match)
    for batch, gold in gold_batches(documents, kb):
        scores = DEFAULT.score(batch, linker.resources)
        if pairs := stage.find_pairs(batch, scores):
            (matches, bounds), features = pairs.matches, as_matrix(pairs.evidence)
            entities = Ragged(kb.own.subjects[matches["row"]], bounds)
            yield labelled(
                features, entities, scores.groups.of_mention, gold, np.full(len(gold), weight)
            )


def _with_labels(page: GoldDocument, kb: KnowledgeBase) -> GoldDocument:
    """A copy whose links are labelled with their entities' types, as a NER might label them."""
    kinds = [entity.type or "other" for entity in kb.entities(gold_entities([page], kb))]
    pairs = zip(page.mentions, kinds, strict=True)
    mentions = [msgspec.structs.replace(each, label=_LABELS[kind]) for each, kind in pairs]
    return msgspec.structs.replace(page, mentions=mentions)
