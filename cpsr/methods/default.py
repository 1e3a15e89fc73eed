"""`cpsr`, the default: candidates, a local score, cliques, and a final score.

It is a cascade. Hopeless senses get no features, unlikely candidates do not enter the graph, and
only the names that the local score leaves in doubt are decided there. A model that was trained
without the cascade runs without it, since pruning changes the features of the other candidates.

Training runs these same stages, so each is a function of its own.
"""

from itertools import pairwise

import numpy as np

from cpsr.batch import Batch, Scores, split_into_sections
from cpsr.candidates.countries import NO_COUNTRIES, country_words
from cpsr.candidates.expanded import expanded_candidates
from cpsr.candidates.groups import group_by_name_and_label
from cpsr.candidates.own_words import group_by_own_words
from cpsr.graph.likely_graph import Nodes, partition_section
from cpsr.kb.affixes import lexicon_of
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.ragged import Ragged
from cpsr.methods.method import Method, Resources, SectionGraph, Trace
from cpsr.scoring.features import FINAL_FEATURES, as_matrix
from cpsr.scoring.final import (
    VIAS,
    FeaturisedCandidates,
    FeaturisedNodes,
    choose_nodes,
    featurise_nodes,
    final_scores,
)
from cpsr.scoring.local import local_features
from cpsr.spotting.spots import Spotting

# A book is linked in sections of about this many names, which keeps its cost linear.
SECTION_GROUPS = 100


def featurise_candidates(
    batch: Batch,
    kb: KnowledgeBase,
    max_candidates: int,
    cascade: bool = True,
    own_words: bool = True,
) -> FeaturisedCandidates:
    """Group a batch's mentions, generate their candidates, and compute the local features."""
    if own_words:
        groups, countries = group_by_own_words(batch, kb.arrays.folding), country_words()
    else:
        groups, countries = group_by_name_and_label(batch), NO_COUNTRIES
    candidates = expanded_candidates(
        batch, groups, kb, max_candidates, prune=cascade, countries=countries
    )
    batch.stats.lap("candidates")
    sections = split_into_sections(groups.bounds, np.arange(len(groups.rows) + 1), SECTION_GROUPS)
    features = local_features(
        groups.rows,
        candidates,
        sections,
        batch.mention_bounds,
        batch.text,
        kb.arrays,
        lexicon_of(kb).words,
    )
    return FeaturisedCandidates(groups, sections, candidates, as_matrix(features), cascade)


def _score(batch: Batch, resources: Resources) -> Scores:
    kb, options, model = resources.kb, resources.options, resources.model
    featurised = featurise_candidates(
        batch, kb, options.max_candidates, model.has_cascade, model.reads_own_words
    )
    kept, nodes = choose_nodes(featurised, model.local)
    batch.stats.lap("local_score")
    final = featurise_nodes(featurised, kept, nodes, kb.arrays)
    batch.stats.lap("cliques")
    confidences, vias = final_scores(len(featurised.features), kept, final, model.final)
    groups, candidates = featurised.groups, featurised.candidates
    if resources.traces is not None:
        resources.traces.append(_trace(featurised, kept, nodes, final, kb))
    return Scores(groups, candidates, confidences, vias, final.iterations, final.exact)


def _trace(
    featurised: FeaturisedCandidates,
    kept: Ragged,
    nodes: Nodes,
    final: FeaturisedNodes,
    kb: KnowledgeBase,
) -> Trace:
    features = np.full((len(featurised.features), len(FINAL_FEATURES)), np.nan)
    features[:, : featurised.features.shape[1]] = featurised.features
    features[kept.values] = final.features
    sections = []
    for first, end in pairwise(kept.bounds[featurised.sections.bounds]):
        own = Nodes(*(column[first:end] for column in nodes))
        graph = partition_section(own, kb.arrays)
        weights = np.zeros((end - first, end - first))
        ones, others = graph.edges["one"], graph.edges["other"]
        weights[ones, others] = weights[others, ones] = graph.weights
        sections.append(SectionGraph(kept.values[first:end], weights, graph.cliques))
    return Trace(dict(zip(FINAL_FEATURES[1:], features.T[1:], strict=True)), sections)


DEFAULT = Method(_score, VIAS, uses_model=True, spotting=Spotting.LEARNT)
