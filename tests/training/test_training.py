import itertools
import json
import random

import msgspec
import numpy as np
import pytest

from cpsr import CpsrError, Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.source import Page
from cpsr.builder.sources.pages import in_memory
from cpsr.evaluation.gold_entities import gold_batches
from cpsr.kb.reader import KnowledgeBase
from cpsr.scoring.model import SHIPPED_MODEL, Model
from cpsr.training.own_links import own_links_training_set
from tests.helpers.making import cpsr, demo_gold, names, page, titles, write_lines


@pytest.mark.slow
def test_a_model_learns_the_habits_of_its_gold_and_is_reproducible(demo_kb, tmp_path):
    # These annotators mean the club by a lone "Liverpool", and never link "London".
    habits = [{"mentions": [{"text": "Liverpool", "gold": "Liverpool F.C."}]}] * 60
    habits += [{"mentions": [{"text": "London", "gold": None}]}] * 200
    gold = write_lines(tmp_path / "gold.jsonl", demo_gold() + habits)
    for name in ("a.json", "b.json"):
        arguments = "--kb", demo_kb, "--out", tmp_path / name, "--from-scratch", "--force"
        assert cpsr("train", *arguments, gold).returncode == 0
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()

    trained, shipped = Linker.open(demo_kb, model=tmp_path / "a.json"), Linker.open(demo_kb)
    assert titles(shipped.link(names("London"))) == ["London"]
    assert titles(trained.link(names("London"))) == [None]
    assert titles(trained.link(names("Liverpool"))) == ["Liverpool F.C."]
    printed = cpsr("link", "--kb", demo_kb, "--model", tmp_path / "a.json", gold)
    assert (
        json.loads(printed.stdout.splitlines()[0])["model"] == trained.model_id != shipped.model_id
    )


@pytest.mark.slow
def test_too_little_gold_is_refused(demo_kb, tmp_path):
    few = [each | {"mentions": each["mentions"][:1]} for each in demo_gold()[:6]]
    gold = write_lines(tmp_path / "gold.jsonl", few)
    for arguments, problem in [
        ([gold], b"tuning needs 10"),
        ([gold, "--from-scratch"], b"training needs 100"),
    ]:
        printed = cpsr("train", "--kb", demo_kb, "--out", tmp_path / "model.json", *arguments)
        assert printed.returncode == 1
        assert problem in printed.stderr
    assert b"cannot write" in cpsr("train", "--kb", demo_kb, "--out", gold, gold).stderr
    assert not (tmp_path / "model.json").exists()


def topical_pages():
    """Ten topics share thirty names, so only a page's other links say what a name means."""
    rng, pages = random.Random(0), []
    for number in range(800):
        topic = number % 10
        links = [f"Name{n}x (topic {topic})|Name{n}x" for n in rng.sample(range(30), 3)]
        links += [f"Landmark {topic}x{n}" for n in rng.sample(range(8), 2)]
        pages.append(page(f"Page {number}", *links, f"Once {number}|Rare{number}x"))
    return msgspec.convert(pages, list[Page])


@pytest.mark.slow
def test_training_on_own_links_sees_the_kb_as_if_built_without_those_pages(tmp_path):
    pages = topical_pages()
    build_kb([in_memory(pages)], tmp_path / "kb")
    view, held_out, *_ = own_links_training_set(KnowledgeBase(tmp_path / "kb"))
    texts = {document.text for document in held_out}
    build_kb([in_memory(each for each in pages if each.text not in texts)], tmp_path / "rest")
    rest = KnowledgeBase(tmp_path / "rest")
    assert 60 < len(held_out) < 140

    def evidence(kb):
        for batch, _ in gold_batches(held_out, kb):
            senses, bounds = kb.senses(batch.names.keys)
            profiles = kb.arrays.profiles[senses["entity"]]
            rows = list(
                zip(
                    kb.titles(senses["entity"]),
                    senses["links"].tolist(),
                    profiles["in_links"].tolist(),
                    strict=True,
                )
            )
            yield from (sorted(rows[a:b]) for a, b in itertools.pairwise(bounds))

    assert list(evidence(view)) == list(evidence(rest))
    heads = view.arrays.in_links
    for profile in view.arrays.profiles:
        head = heads[profile["in_links_start"] :][: profile["in_links"]]
        assert not np.isin(head, [document.id for document in held_out]).any()


@pytest.mark.slow
def test_training_on_own_links_learns_that_other_links_decide_a_name(tmp_path):
    build_kb([in_memory(topical_pages())], tmp_path / "kb")
    # So few pages move the model only if it is held loosely.
    options = ["--kb", tmp_path / "kb", "--out", tmp_path / "own.json", "--stiffness", 0.01]
    assert cpsr("train", *options).returncode == 0
    linker = Linker.open(tmp_path / "kb", model=tmp_path / "own.json")
    found = titles(linker.link(names("Name3x", "Landmark 7x1", "Landmark 7x2")))
    assert found[0] == "Name3x (topic 7)"


def test_a_model_file_is_plain_json_that_survives_new_features(tmp_path):
    content, path = SHIPPED_MODEL.read_bytes(), tmp_path / "model.json"
    assert Model.load(SHIPPED_MODEL).dump() == content
    stored = json.loads(content)
    del stored["local"]["hidden"]["cosine"]
    path.write_text(json.dumps(stored))
    assert np.count_nonzero(~Model.load(path).local.hidden.any(axis=1)) == 1
    stored["final"]["hidden"]["from_the_future"] = stored["final"]["output"]
    path.write_text(json.dumps(stored))
    with pytest.raises(CpsrError, match="unknown features: from_the_future"):
        Model.load(path)
