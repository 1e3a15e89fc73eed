"""Baselines that look at each name alone. The confidence is the winner's share."""

import numpy as np

from cpsr.batch import Batch, Scores
from cpsr.candidates.dictionary import plain_candidates
from cpsr.candidates.groups import group_by_name
from cpsr.kernels import Array
from cpsr.methods.method import Method, Resources, scores_without_graph
from cpsr.ragged import owners


def _by_prior(batch: Batch, resources: Resources) -> Scores:
    groups = group_by_name(batch)
    candidates = plain_candidates(batch, groups, resources.kb, resources.max_candidates)
    shares = _shares(candidates.values["links"], candidates.bounds)
    return scores_without_graph(groups, candidates, shares)


def _by_in_links(batch: Batch, resources: Resources) -> Scores:
    groups = group_by_name(batch)
    candidates = plain_candidates(batch, groups, resources.kb, resources.max_candidates)
    in_links = resources.kb.arrays.profiles["in_links"][candidates.values["entity"]]
    return scores_without_graph(groups, candidates, _shares(in_links, candidates.bounds))


def _shares(counts: Array, bounds: Array) -> Array:
    """Each count as a share of its list's total; even shares where that is zero."""
    lists = owners(bounds)
    weights = counts + (np.bincount(lists, counts) == 0)[lists]
    shares: Array = weights / np.bincount(lists, weights)[lists]
    return shares


PRIOR = Method(_by_prior, steps=("prior",))
IN_LINKS = Method(_by_in_links, steps=("in-links",))
