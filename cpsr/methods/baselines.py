"""Baselines that look at each name alone. The confidence is the winner's share."""

from collections.abc import Callable
from functools import partial

from cpsr.batch import Batch, Scores
from cpsr.candidates.dictionary import plain_candidates
from cpsr.candidates.groups import group_by_name
from cpsr.kb.optional_arrays import of_entities, require_array
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.compiler import Array
from cpsr.methods.method import Method, Resources, scores_without_graph
from cpsr.scoring.shares import shares


def _score(
    count: Callable[[Array, KnowledgeBase], Array], batch: Batch, resources: Resources
) -> Scores:
    groups = group_by_name(batch)
    candidates = plain_candidates(batch, groups, resources.kb, resources.options.max_candidates)
    counts = count(candidates.values, resources.kb)
    return scores_without_graph(groups, candidates, shares(counts, candidates.bounds))


def _links(candidates: Array, kb: KnowledgeBase) -> Array:
    return candidates["links"]


def _in_links(candidates: Array, kb: KnowledgeBase) -> Array:
    in_links: Array = kb.arrays.profiles["in_links"][candidates["entity"]]
    return in_links


def _views(candidates: Array, kb: KnowledgeBase) -> Array:
    return of_entities(require_array(kb, "views"), candidates["entity"])


PRIOR = Method(partial(_score, _links), vias=("prior",))
IN_LINKS = Method(partial(_score, _in_links), vias=("in-links",))
VIEWS = Method(partial(_score, _views), vias=("views",), needs=("views",))
