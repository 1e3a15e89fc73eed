"""Training: the local network, then the final one on its output, then the threshold."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cpsr.errors import CpsrError
from cpsr.evaluation.gold_entities import GOLD_NIL, gold_batches, gold_entities
from cpsr.gold.documents import GoldDocument
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY
from cpsr.kernels.compiler import Array
from cpsr.kernels.network import Network, forward, probabilities
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, owners
from cpsr.methods.default import featurise_candidates
from cpsr.options import LinkingOptions
from cpsr.scoring.features import FINAL_FEATURES
from cpsr.scoring.final import FeaturisedCandidates, choose_nodes, featurise_nodes
from cpsr.scoring.model import Model
from cpsr.training.augmentation import add_exact_title_distractors, augment, hide_gold_entities
from cpsr.training.fit import EPOCHS, Examples, fit

# A few entities make up most of a corpus. Damping them teaches more about the rest.
_FREQUENCY_DAMPING = 0.25
_HIDDEN_SHARE = 0.1
_MIN_RIGHT_ANSWERS = 100


class TrainingSet(NamedTuple):
    """Gold documents, the KB to link them to, and how much each of their mentions counts."""

    kb: KnowledgeBase
    documents: Sequence[GoldDocument]
    weight: float = 1
    variations: int = 4  # how many times each document is also seen in a varied form


class GoldBatch(NamedTuple):
    """A batch of gold documents after the stages that need no model."""

    kb: KnowledgeBase
    featurised: FeaturisedCandidates
    examples: Examples
    linked_gold: int


def train(
    training_sets: Sequence[TrainingSet],
    seed: int = 0,
    without: Collection[str] = (),
    *,
    epochs: int = EPOCHS,
) -> Model:
    """Fit a model for the default method. Features in `without` are left out, for ablations.

    Raises CpsrError if too few gold entities are among their mentions' candidates.
    """
    random = np.random.default_rng(seed)
    as_given = [batch for each in training_sets for batch in gold_examples(each)]
    require_enough(as_given)
    batches = as_given + _varied_examples(training_sets, random)

    is_left_out = np.isin(FINAL_FEATURES, list(without))
    local = fit(joined([batch.examples for batch in batches], is_left_out), random, epochs=epochs)
    examples = [final_examples(batch, local) for batch in batches]
    final = fit(joined(examples, is_left_out), random, epochs=epochs)
    linked_gold = sum(batch.linked_gold for batch in as_given)
    threshold = _best_threshold(joined(examples[: len(as_given)], is_left_out), final, linked_gold)
    return Model(local, final, threshold)


def require_enough(batches: Sequence[GoldBatch]) -> None:
    """Raise CpsrError if too few gold entities are among their mentions' candidates."""
    if (found := int(sum(batch.examples.right.sum() for batch in batches))) < _MIN_RIGHT_ANSWERS:
        raise CpsrError(
            f"only {found} gold mentions have their entity among their candidates; training needs"
            f" {_MIN_RIGHT_ANSWERS}. Check that the gold titles are this KB's, or give more"
        )


def _varied_examples(
    training_sets: Sequence[TrainingSet], random: np.random.Generator
) -> list[GoldBatch]:
    batches = []
    for kb, documents, weight, variations in training_sets:
        for _ in range(variations):
            with_gaps = hide_gold_entities(kb, documents, _HIDDEN_SHARE, random)
            augmented = [augment(document, kb, random) for document in documents]
            for batch in gold_examples(TrainingSet(with_gaps, augmented, weight)):
                add_exact_title_distractors(batch.examples)
                batches.append(batch)
    return batches


def gold_examples(
    training_set: TrainingSet, cascade: bool = True, own_words: bool = True
) -> list[GoldBatch]:
    """The documents in batches, each with the examples for the local network."""
    kb, documents, weight, _ = training_set
    all_gold = gold_entities(documents, kb)
    frequencies = np.bincount(all_gold[all_gold >= 0], minlength=1)
    batches = []
    for batch, gold in gold_batches(documents, kb):
        featurised = featurise_candidates(
            batch, kb, LinkingOptions.max_candidates, cascade, own_words
        )
        (candidates, bounds), is_free = featurised.candidates, batch.pins == NO_ENTITY
        group_of, gold = featurised.groups.of_mention[is_free], gold[is_free]
        rarity = np.where(gold >= 0, frequencies[np.maximum(gold, 0)], 1) ** -_FREQUENCY_DAMPING
        entities = Ragged(candidates["entity"], bounds)
        examples = labelled(featurised.features, entities, group_of, gold, weight * rarity)
        batches.append(GoldBatch(kb, featurised, examples, int(np.sum(gold != GOLD_NIL))))
    return batches


def labelled(
    features: Array, entities: Ragged, group_of: Array, gold: Array, weights: Array
) -> Examples:
    """Examples of `entities` [group][candidate], from each mention's group, gold and weight."""
    answers = np.sort(group_of.astype(np.int64) << 32 | gold & 0xFFFFFFFF)
    keys, groups = owners(entities.bounds) << 32 | entities.values, len(entities.bounds) - 1
    right = answers.searchsorted(keys, "right") - answers.searchsorted(keys, "left")
    mentions = np.bincount(group_of, minlength=groups)
    means = np.bincount(group_of, weights, groups) / np.maximum(mentions, 1)
    return Examples(features, entities.bounds, right, mentions, means)


def final_examples(batch: GoldBatch, local: Network) -> Examples:
    """The examples for the final network, on the candidates that `local` keeps."""
    kept, nodes = choose_nodes(batch.featurised, local)
    features = featurise_nodes(batch.featurised, kept, nodes, batch.kb.arrays).features
    right = batch.examples.right[kept.values]
    return batch.examples._replace(features=features, bounds=kept.bounds, right=right)


def joined(parts: Sequence[Examples], is_left_out: Array | None = None) -> Examples:
    """The examples as one set, with zeros for the FINAL_FEATURES that are left out."""
    features = np.concatenate([part.features for part in parts])
    if is_left_out is not None:
        features[:, is_left_out[: features.shape[1]]] = 0
    return Examples(
        features,
        bounds_from_sizes(np.concatenate([np.diff(part.bounds) for part in parts])),
        np.concatenate([part.right for part in parts]),
        np.concatenate([part.mentions for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )


def link_counts(examples: Examples, final: Network, thresholds: Sequence[float]) -> Array:
    """How many links are right, and how many are given, at each threshold: [threshold, 2]."""
    confidences = probabilities(forward(final, examples.features), examples.bounds)
    has_answer = np.diff(examples.bounds) > 0
    best = np.lexsort((-confidences, owners(examples.bounds)))[examples.bounds[:-1][has_answer]]
    counts = np.stack([examples.right[best], examples.mentions[has_answer]], axis=1)
    return np.array([counts[confidences[best] >= each].sum(axis=0) for each in thresholds])


def _best_threshold(examples: Examples, final: Network, linked_gold: int) -> float:
    """The minimum confidence, in hundredths, with the best F1."""
    right, given = link_counts(examples, final, [each / 100 for each in range(100)]).T
    return int(np.argmax(right / (given + linked_gold))) / 100
