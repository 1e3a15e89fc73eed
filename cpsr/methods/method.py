"""What every method is given, and what the linker needs of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cpsr.batch import Batch, Groups, Scores
from cpsr.candidates.spotting import Spotting
from cpsr.graph.partition import Partition
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import Ragged
from cpsr.options import LinkingOptions
from cpsr.scoring.cues import Cues
from cpsr.scoring.model import Model


@dataclass(frozen=True)
class Resources:
    kb: KnowledgeBase
    options: LinkingOptions
    model: Model
    cues: Cues | None  # only for a method that reads them


class Section(NamedTuple):
    candidates: Array  # the one behind each node
    weights: Array
    cliques: Partition


class Workings(NamedTuple):
    """What a method saw on its way to the scores, for explaining them."""

    evidence: dict[str, Array]  # for each candidate; NaN where it was not computed
    sections: list[Section]


@dataclass(frozen=True)
class Method:
    score: Callable[[Batch, Resources], Scores]
    steps: tuple[str, ...]  # what `via` can say, besides `pin`
    workings: Callable[[Batch, Resources], Workings] = lambda *_: Workings({}, [])
    has_confidence: bool = True
    uses_model: bool = False
    min_confidence: float = 0  # the default, unless it uses the model's
    has_ambiguity_list: bool = False  # all rejected candidates are alternatives, not the best few
    needs: tuple[str, ...] = ()  # arrays that a KB may lack; see cpsr.kb.extras
    options: tuple[str, ...] = ()  # of Linker.open, that mean nothing to other methods
    spotting: Spotting = Spotting.LONGEST


def scores_without_graph(groups: Groups, candidates: Ragged, confidences: Array) -> Scores:
    documents = len(groups.bounds) - 1
    vias = np.zeros(len(confidences), np.uint8)
    return Scores(
        groups, candidates, confidences, vias, np.zeros(documents, int), np.ones(documents, bool)
    )
