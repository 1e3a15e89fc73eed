import json

import numpy as np
import pytest

from cpsr.evaluation.scores import calibration_error
from tests.making import cpsr, write_lines


def gold(*pairs):
    return {"mentions": [{"text": text, "gold": title} for text, title in pairs]}


def test_every_score_on_a_small_case(demo_kb, tmp_path):
    # The prior gives Page to Jimmy Page at 0.625, and the other names have one sense.
    path = write_lines(
        tmp_path / "gold.jsonl",
        [
            gold(("London", "London"), ("Page", "Jimmy Page")),
            gold(("Page", "Larry Page"), ("Zyx", "Peru"), ("Peru", "Not here"), ("India", "India")),
            gold(("Zyx", None), ("Brazil", None)),
        ],
    )
    options = ["--kb", demo_kb, "--method", "prior,cpsr-thesis", "--min-confidence", 0.7, path]
    report = json.loads(cpsr("eval", *options, "--json").stdout)[str(path)]
    assert report["prior"] == {
        "documents": 3,
        "mentions": 8,
        "linked_mentions": 6,
        "min_confidence": 0.7,
        "micro_accuracy": 3 / 6,
        "macro_accuracy": (1 + 1 / 4) / 2,
        "candidate_recall": 4 / 6,
        "links": {"precision": 2 / 4, "recall": 2 / 6, "f1": 0.4},
        "macro_links": {"precision": 0.5, "recall": 0.375, "f1": pytest.approx(3 / 7)},
        "nil": {"precision": 1 / 4, "recall": 1 / 3, "f1": 2 / 7},
        "calibration_error": (2 + 0.25) / 6,
        "sure_answers": 4,
        "sure_precision": 0.5,
        "exact_documents": 1,
        "errors": {
            "linked_a_nil": 1,
            "not_in_kb": 1,
            "not_a_candidate": 1,
            "wrong_candidate": 1,
            "abstained": 1,
        },
    }
    assert report["cpsr-thesis"]["calibration_error"] is None
    rows = [line.split() for line in cpsr("eval", *options).stdout.decode().splitlines()]
    assert ["prior", "cpsr-thesis"] in rows
    assert ["candidate", "recall", "66.7", "66.7"] in rows


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"mentions": [{"text": "Page"}]}, b"line 1: Object missing required field `gold`"),
        ({"text": "a", "mentions": [{"start": 0, "end": 5, "gold": None}]}, b"line 1: mention 0"),
        ({"mentions": []}, b"holds no gold mentions"),
    ],
)
def test_a_faulty_gold_file_is_named(demo_kb, tmp_path, document, words):
    printed = cpsr("eval", "--kb", demo_kb, write_lines(tmp_path / "gold.jsonl", [document]))
    assert printed.returncode == 1
    assert words in printed.stderr


def test_true_probabilities_have_no_calibration_error():
    rng = np.random.default_rng(0)
    confidences = rng.random(100_000)
    is_right = rng.random(100_000) < confidences
    assert calibration_error(confidences, is_right) < 0.005
    assert calibration_error(confidences**2, is_right) == pytest.approx(1 / 6, abs=0.01)
