"""Why the linker answered one document as it did: its graph, its cliques and its evidence."""

from dataclasses import dataclass, field

import networkx as nx
import numpy as np
from msgspec.structs import replace

from cpsr.batch import REFUSED, Batch, Scores
from cpsr.documents import Document, Entity, Result
from cpsr.errors import CpsrError
from cpsr.graph.partition import NOT_CHOSEN
from cpsr.kernels.compiler import Array
from cpsr.kernels.ragged import owners
from cpsr.linker import Linker
from cpsr.results import annotate
from cpsr.stats import LinkingStats

MAX_MENTIONS = 500


@dataclass
class Candidate:
    """One candidate of one group, with the evidence that the method had on it."""

    number: int
    group: int
    title: str
    url: str | None
    confidence: float | None
    evidence: dict[str, float]
    is_answer: bool
    iteration: int | None = None  # the one whose clique chose it, from 1


@dataclass
class MentionGroup:
    """Mentions that share one answer, and their candidates, best first."""

    name: str
    mentions: list[int]
    candidates: list[Candidate] = field(default_factory=list)


@dataclass
class Iteration:
    """One round of the partition loop: its clique's weight, and the candidates that it added."""

    weight: float
    chosen: list[Candidate]


@dataclass
class Explanation:
    """All that the page of `cpsr explain` shows of one document."""

    document: Document
    starts: list[int]  # of each mention, in code points
    result: Result
    groups: dict[int, MentionGroup]
    iterations: list[Iteration]
    graph: "nx.Graph[int]"  # its nodes are candidates' numbers


def explain(linker: Linker, document: Document) -> Explanation:
    """Link one document, and collect the candidates, evidence and cliques behind its answers.

    Raises CpsrError if it has more than MAX_MENTIONS mentions.
    """
    prepared = linker.prepare(document)
    if len(prepared.spans.names) > MAX_MENTIONS:
        raise CpsrError(f"only a document of up to {MAX_MENTIONS} mentions can be explained")
    batch = Batch([prepared], linker.kb, LinkingStats())
    scores = linker.method.score(batch, linker.resources)
    trace = linker.method.trace(batch, linker.resources)
    # Unlike a result, the page also shows the spots that were left out.
    (annotations,) = annotate(batch, scores, linker.method, linker.min_confidence, linker.kb)
    result = replace(linker.link(document), annotations=annotations)

    groups: dict[int, MentionGroup] = {}
    for mention, number in enumerate(scores.groups.of_mention.tolist()):
        name = batch.surface_forms[scores.groups.rows[number]["first_mention"]]
        groups.setdefault(number, MentionGroup(name, [])).mentions.append(mention)
    answers = {number: annotations[group.mentions[0]].entity for number, group in groups.items()}
    candidates = _candidates(linker, scores, trace.evidence, answers)
    for candidate in sorted(candidates, key=lambda each: -scores.confidences[each.number]):
        groups[candidate.group].candidates.append(candidate)

    graph: nx.Graph[int] = nx.Graph()
    iterations: list[Iteration] = []
    for nodes, weights, cliques in trace.sections:
        members = [candidates[node] for node in nodes]
        earlier = len(iterations)
        iterations += [Iteration(float(weight), []) for weight in cliques.clique_weights]
        for member, iteration in zip(members, cliques.chosen_in.tolist(), strict=True):
            if iteration != NOT_CHOSEN:
                member.iteration = earlier + iteration + 1
                iterations[earlier + iteration].chosen.append(member)
            graph.add_node(member.number, **_attributes(member, groups[member.group]))
        for one, other in zip(*np.nonzero(np.triu(weights)), strict=True):
            graph.add_edge(int(nodes[one]), int(nodes[other]), weight=float(weights[one, other]))
    return Explanation(document, prepared.spans.starts, result, groups, iterations, graph)


def _candidates(
    linker: Linker, scores: Scores, seen: dict[str, Array], answers: dict[int, Entity | None]
) -> list[Candidate]:
    rows = scores.candidates.values
    entities = linker.kb.entities(rows["entity"])
    in_links = linker.kb.arrays.profiles["in_links"][rows["entity"]]
    evidence = {"links": rows["links"], "in_links": in_links, **seen}
    is_rated = (scores.confidences != REFUSED) & linker.method.has_confidence
    return [
        Candidate(
            number,
            group,
            entity.title,
            entity.url,
            float(scores.confidences[number]) if is_rated[number] else None,
            {name: float(x[number]) for name, x in evidence.items() if not np.isnan(x[number])},
            entity == answers[group],
        )
        for number, (group, entity) in enumerate(
            zip(owners(scores.candidates.bounds).tolist(), entities, strict=True)
        )
    ]


def _attributes(candidate: Candidate, group: MentionGroup) -> dict[str, object]:
    optional = {"confidence": candidate.confidence, "iteration": candidate.iteration}
    return {
        "title": candidate.title,
        "mention": group.name,
        "group": candidate.group,
        "is_answer": candidate.is_answer,
        **{name: value for name, value in optional.items() if value is not None},
        **candidate.evidence,
    }
