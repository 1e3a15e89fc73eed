"""`cpsr train` from the shipped model: what it learns, what it keeps, and what it refuses."""

import json

import msgspec
import numpy as np
import pytest

from cpsr import CpsrError, Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.pages import in_memory
from cpsr.evaluation.scores import evaluate
from cpsr.gold.documents import GoldDocument
from cpsr.kb.reader import KnowledgeBase
from cpsr.options import LinkingOptions
from cpsr.scoring.model import SHIPPED_MODEL, Model
from cpsr.training.comparison import compare
from cpsr.training.folds import held_out_models
from cpsr.training.own_links import own_links_training_set
from cpsr.training.train import TrainingSet
from cpsr.training.tuning import rehearsal, tune
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import EntityUpdate
from tests.helpers.making import (
    built_in,
    cpsr,
    demo_gold,
    demo_pages,
    encode,
    names,
    titles,
    write_lines,
)

SHIPPED = Model.load(SHIPPED_MODEL)


def habit(count, name="Page", gold="Jimmy Page"):
    """Documents of a source in which a lone name always has this answer."""
    mentions = [{"start": 0, "end": len(name), "gold": gold}]
    return [{"id": n, "text": f"{name}, item {n}.", "mentions": mentions} for n in range(count)]


def as_set(kb, documents):
    return TrainingSet(kb, msgspec.convert(documents, list[GoldDocument]))


def distance(model):
    return np.linalg.norm(model.final.hidden - SHIPPED.final.hidden)


def test_more_gold_moves_the_model_further_and_stiffness_holds_it_back(linker):
    def tuned(count, stiffness=1):
        return tune([as_set(linker.kb, habit(count))], SHIPPED, [], stiffness)

    assert 0 < distance(tuned(12)) < distance(tuned(300))
    assert distance(tuned(300, stiffness=30)) < distance(tuned(300))
    assert tuned(12).dump() == tuned(12).dump()
    assert tuned(12).min_confidence == SHIPPED.min_confidence


def test_rehearsal_keeps_the_answers_on_other_text(linker):
    def confidences(model):
        results = Linker(linker.kb, LinkingOptions(min_confidence=0), model=model).link_many(pages)
        return np.array([a.confidence or 0 for each in results for a in each.annotations])

    pages, gold = demo_gold(), [as_set(linker.kb, habit(20) + habit(300, "London", None))]
    rehearsed = [rehearsal(as_set(linker.kb, pages), SHIPPED)]
    alone, held = (confidences(tune(gold, SHIPPED, each)) for each in ([], rehearsed))
    assert np.abs(held - confidences(SHIPPED)).mean() < np.abs(alone - confidences(SHIPPED)).mean()


def test_each_document_is_held_out_once_and_with_its_copies(linker):
    gold, seen, held_out = as_set(linker.kb, habit(12) * 2), [], []
    for _, held in held_out_models([gold], lambda sets: seen.append(sets[0].documents), seed=0):
        assert {each.id for each in held.documents}.isdisjoint(each.id for each in seen[-1])
        assert len(held.documents) + len(seen[-1]) == 24
        held_out += [each.id for each in held.documents]
    assert sorted(held_out) == sorted([*range(12)] * 2)
    with pytest.raises(CpsrError, match="5 different documents"):
        next(held_out_models([as_set(linker.kb, habit(4) * 50)], None, seed=0))


def test_the_comparison_has_the_f1_of_cpsr_eval(linker):
    gold = as_set(linker.kb, demo_gold() + habit(30) + habit(9, "Zyx", "Not In The KB"))
    model = tune([as_set(linker.kb, habit(300))], SHIPPED, [])
    comparison = compare(SHIPPED, [(model, gold)])
    linkers = linker, Linker(linker.kb, LinkingOptions(), model=model)
    expected = [100 * evaluate(each, gold.documents).links.f1 for each in linkers]
    assert [comparison.before, comparison.after] == pytest.approx(expected)
    assert comparison.margin > 0 == compare(SHIPPED, [(SHIPPED, gold)]).margin


def test_gold_teaches_when_a_row_is_meant_and_the_model_file_keeps_that(demo_kb, tmp_path):
    (kb := LiveKB(demo_kb)).add(EntityUpdate("John Smith", id="P1", type="person"))
    gold, path = habit(300, "John Smith", "P1"), tmp_path / "model.json"
    tune([as_set(kb, gold)], SHIPPED, []).save(path)
    answers = [Linker.open(kb, model=x).link(gold[0]).annotations[0].entity for x in (None, path)]
    assert [each and each.id for each in answers] == [None, "P1"]


@pytest.mark.slow
def test_a_kb_with_a_table_built_in_is_seen_without_its_training_pages(tmp_path):
    own, kb = EntityUpdate("Zentrix Labs", id="C1"), tmp_path / "kb"
    build_kb([in_memory(demo_pages()), built_in(own)], kb)
    view, pages, *_ = own_links_training_set(KnowledgeBase(kb))
    assert pages and Linker(view, LinkingOptions()).kb is view


@pytest.mark.slow
def test_a_kb_with_a_table_built_in_trains_on_its_ids(tmp_path):
    own, kb = EntityUpdate("Zentrix Labs", id="C1"), tmp_path / "kb"
    build_kb([in_memory(demo_pages()), built_in(own)], kb)
    gold = write_lines(tmp_path / "gold.jsonl", habit(20, "Zentrix Labs", "C1"))
    printed = cpsr("train", "--kb", kb, "--out", tmp_path / "model.json", gold)
    assert b"lacks" not in printed.stderr and b"100.00" in printed.stdout


@pytest.mark.slow
def test_corrected_results_teach_a_habit(linker, demo_kb, tmp_path):
    sent = [each | {"mentions": [{"start": 0, "end": 9}]} for each in habit(200)]
    results = [json.loads(each) for each in linker.link_messages(list(map(encode, sent)))]
    assert titles(linker.link(sent[0])) != ["Jimmy Page"]
    for result in results:
        result["annotations"][0]["entity"] = "Jimmy Page"
    results[0]["annotations"][0]["entity"] = "Jimy Page (misspelt)"
    corrected, out = write_lines(tmp_path / "corrected.jsonl", results), tmp_path / "model.json"
    documents = write_lines(tmp_path / "documents.jsonl", sent)
    printed = cpsr("train", "--kb", demo_kb, "--out", out, corrected, "--documents", documents)
    assert printed.returncode == 0, printed.stderr
    assert b"lacks 1 of the answers, which count as NIL: 'Jimy Page (miss" in printed.stderr
    (row,) = (each.split() for each in printed.stdout.splitlines() if each.startswith(b"held out"))
    assert row[2] == b"200" and float(row[3]) < 5 and float(row[4]) > 95
    trained = Linker.open(demo_kb, model=out)
    assert titles(trained.link(sent[0])) == ["Jimmy Page"]
    assert titles(trained.link(names("Page", "Led Zeppelin"))) == ["Jimmy Page", "Led Zeppelin"]


@pytest.mark.slow
def test_a_model_that_is_worse_on_another_source_is_written_only_by_force(demo_kb, tmp_path):
    # The other source means by a lone "Page" whomever the shipped model links it to.
    (usual,) = titles(Linker.open(demo_kb).link(habit(1)[0]))
    (rival,) = {"Jimmy Page", "Larry Page"} - {usual}
    gold = write_lines(tmp_path / "gold.jsonl", habit(200, gold=rival))
    other = write_lines(tmp_path / "other.jsonl", habit(20, gold=usual))
    out = tmp_path / "model.json"
    out.write_text("the last model")
    refused = cpsr("train", "--kb", demo_kb, "--out", out, gold, "--check", other)
    assert refused.returncode == 1 and f"worse on {other}, so".encode() in refused.stderr
    assert out.read_text() == "the last model"
    forced = cpsr("train", "--kb", demo_kb, "--out", out, gold, "--check", other, "--force")
    assert forced.returncode == 0 and Model.load(out).content_id.encode() in forced.stdout


@pytest.mark.slow
def test_a_model_that_is_worse_on_its_own_held_out_gold_is_not_written(demo_kb, tmp_path):
    # These five documents disagree, so each is misled by the others.
    documents = habit(2, "London", "London") + habit(5, "London", None)[2:]
    gold, out = write_lines(tmp_path / "gold.jsonl", documents * 50), tmp_path / "model.json"
    refused = cpsr("train", "--kb", demo_kb, "--out", out, gold, "--stiffness", 0.01)
    assert b"worse on the documents that were held out" in refused.stderr
    assert refused.returncode == 1 and not out.exists()
