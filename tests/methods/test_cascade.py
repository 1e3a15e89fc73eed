"""The default method spends its effort on the doubtful names."""

import numpy as np
import pytest

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.finding import find_sources
from cpsr.graph.likely_graph import Nodes, partition_section
from cpsr.graph.partition import NOT_CHOSEN
from tests.helpers.making import document, page, titles, write_lines


@pytest.fixture(scope="module")
def towns(tmp_path_factory):
    """`Avon` is a town 200 times, and a club once."""
    pages = [
        {"title": "Avon", "text": "Avon is a town in the north."},
        {"title": "Avon Rovers", "text": "Avon Rovers is a football club."},
        page("League", "Avon Rovers|Avon"),
        *(page(f"Road {n}", "Avon") for n in range(200)),
    ]
    folder = tmp_path_factory.mktemp("towns")
    build_kb(find_sources([write_lines(folder / "pages.jsonl", pages)]), folder / "kb")
    return Linker.open(folder / "kb")


def test_a_hopeless_sense_is_no_candidate(towns):
    result = towns.link(document("We drove to [Avon]."))
    assert (titles(result), result.metrics.candidates) == (["Avon"], 1)


def test_a_rare_sense_stays_if_the_label_rules_out_the_commonest(towns):
    assert towns.link(document("[Avon|ORG] won the cup.")).metrics.candidates == 2


def test_sure_names_need_no_clique(towns):
    result = towns.link(document("We drove to [Avon|LOC] in the north."))
    assert (result.annotations[0].via, result.metrics.iterations) == ("sure", 0)


def test_the_sure_nodes_are_one_node_whose_edges_are_their_sums(linker):
    names = ["Led Zeppelin", "Jimmy Page", "Larry Page", "Robert Plant"]
    entities = np.array([record.number for record in linker.kb.find(names)], np.int32)
    is_sure = np.array([True, False, False, True])
    nodes = Nodes(entities, np.array([0, 1, 1, 2]), np.array([0.95, 0.4, 0.5, 0.95]), is_sure)
    graph = partition_section(nodes, linker.kb.arrays)
    pairs = {frozenset(pair) for pair in graph.edges[["one", "other"]].tolist()}
    assert pairs == {frozenset({0, 1}), frozenset({1, 3})}
    assert graph.cliques.chosen_in.tolist() == [0, 0, NOT_CHOSEN, 0]
    assert graph.cliques.clique_weights.tolist() == [pytest.approx(graph.weights.sum())]
