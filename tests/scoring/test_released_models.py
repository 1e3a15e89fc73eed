"""A stored model keeps its accuracy. `released/` holds the model that each release shipped."""

from pathlib import Path

import msgspec
import pytest

from cpsr import Linker
from cpsr.evaluation.scores import evaluate
from cpsr.gold.documents import GoldDocument, read_gold
from cpsr.scoring.model import Model
from cpsr.training.train import TrainingSet
from cpsr.training.tuning import tune
from tests.helpers.making import demo_gold

RELEASED = Path(__file__).with_name("released")
SETS = ("aida", "wiki", "news", "reuters", "rss", "reddit")
# Each model's F1 on the sample KB under its own release. Never change a row; add one per release.
F1 = {
    "0.2.0": (79.17, 61.51, 62.25, 50.00, 55.52, 76.25),
    "0.3.0": (79.03, 61.92, 60.74, 59.19, 56.73, 81.42),
    "0.4.0": (80.40, 62.00, 62.19, 58.71, 58.35, 80.57),
    "0.4.0-second": (80.60, 62.20, 62.32, 58.72, 57.92, 80.31),
}


@pytest.mark.slow
@pytest.mark.parametrize("release", F1)
def test_a_released_model_keeps_its_f1_within_half_a_point(sample_kb, data, release):
    linker = Linker.open(sample_kb, model=RELEASED / f"{release}.json")
    losses = {
        name: f1 - 100 * evaluate(linker, read_gold(data / f"gold/dev/{name}.jsonl")).links.f1
        for name, f1 in zip(SETS, F1[release], strict=True)
    }
    assert {name: loss for name, loss in losses.items() if loss > 0.5} == {}


@pytest.mark.parametrize(("release", "has_cascade"), [("0.2.0", False), ("0.3.0", True)])
def test_only_a_model_that_was_trained_with_the_cascade_gets_it(linker, release, has_cascade):
    start = Model.load(RELEASED / f"{release}.json")
    gold = msgspec.convert(demo_gold(), list[GoldDocument])
    for model in (start, tune([TrainingSet(linker.kb, gold)], start, [])):
        results = Linker(linker.kb, linker.options, model=model).link_many(gold)
        vias = {each.via for result in results for each in result.annotations}
        assert ("sure" in vias) == model.has_cascade == has_cascade
