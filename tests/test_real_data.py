"""On the Wikipedia sample and the gold sets in CPSR_DATA."""

import json
import re
import signal
import unicodedata

import pytest

from cpsr import Linker
from cpsr.evaluation.scores import evaluate
from cpsr.gold.documents import read_gold
from cpsr.training.name_noise import with_names
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import EntityUpdate
from tests.helpers import oracle
from tests.helpers.kafka import Pipeline, header, wait_until
from tests.helpers.lists import recall_and_f1
from tests.helpers.making import book, cpsr, document, encode, titles

pytestmark = pytest.mark.slow  # building the sample KB takes long

ACCURACY = {"aida": 0.74, "wiki": 0.55, "news": 0.535}


@pytest.mark.parametrize("name", ACCURACY)
def test_the_default_is_accurate_calibrated_and_beats_the_baselines(sample_kb, data, name):
    gold = read_gold(data / "gold" / "dev" / f"{name}.jsonl")
    default, *baselines = (
        evaluate(Linker.open(sample_kb, method=method), gold)
        for method in ("cpsr", "prior", "in-links")
    )
    assert default.micro_accuracy >= ACCURACY[name] > max(each.micro_accuracy for each in baselines)
    assert default.links.f1 > max(each.links.f1 for each in baselines)
    assert default.calibration_error <= 0.05
    assert default.confident_precision >= 0.9
    assert default.exact_documents >= 0.99


def test_the_thesis_is_exact_and_agrees_with_networkx_on_real_documents(sample_kb, data):
    linker = Linker.open(sample_kb, method="cpsr-thesis")
    documents = read_gold(data / "gold" / "dev" / "aida.jsonl")
    results = linker.link_many(documents)
    assert sum(result.metrics.exact for result in results) >= 0.99 * len(results)
    small = [
        pair for pair in zip(documents, results, strict=True) if pair[1].metrics.candidates < 120
    ]
    assert len(small) > 100
    for sent, result in small:
        answers = [each.entity and (each.entity.title, each.via) for each in result.annotations]
        assert answers == oracle.link(sent, linker.kb)


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("[John Smithers|PER] flew to [Germany|LOC].", [None, "Germany"]),
        ("[John Smithers] spoke. [Smithers] left.", [None, None]),
        ("[John Smithers|PER] spoke. [Smithers] left.", [None, None]),
        ("Our neighbour [Barack Obama|PER] borrowed the ladder again.", [None]),
        ("Last week my hero [Barack Obama|PER] gave a speech.", ["Barack Obama"]),
        ("[GERMANY|LOC] and [the Soviet Union|LOC]", ["Germany", "Soviet Union"]),
        ("[Barack Obama's|PER] visit to [Sao Paulo|LOC]", ["Barack Obama", "São Paulo"]),
        ("[Arnold Schwarzeneger|PER] of [California|LOC]", ["Arnold Schwarzenegger", "California"]),
        ("[Jordan|PER] scored for the [Chicago Bulls|ORG].", ["Michael Jordan", "Chicago Bulls"]),
    ],
)
def test_everyday_names(sample_kb, marked, expected):
    assert titles(Linker.open(sample_kb).link(document(marked))) == expected


@pytest.mark.parametrize("words", ["[{}] said that it would reply.", "[{}] won the vote."])
def test_a_place_that_acts_is_not_taken_for_a_person(sample_kb, words):
    linker = Linker.open(sample_kb)
    places = [x.title for x in linker.kb.most_linked(4000) if x.type == "place"]
    places = [title for title in places if title.isalpha()]
    results = linker.link_many(document(words.format(title)) for title in places)
    right = [titles(result) == [title] for result, title in zip(results, places, strict=True)]
    assert len(right) > 200 and sum(right) >= 0.9 * len(right)


def test_names_without_their_accents_keep_their_links(sample_kb, data):
    linker, kept = Linker.open(sample_kb), []
    for each in read_gold(data / "gold" / "dev" / "news.jsonl"):
        names = [each.text[mention.start : mention.end] for mention in each.mentions]
        plain = [re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", x)) for x in names]
        before, after = (titles(linker.link(with_names(each, x))) for x in (names, plain))
        for i, mention in enumerate(each.mentions):
            if plain[i].isascii() and plain[i] != names[i] and before[i] == mention.gold:
                kept.append(after[i] == mention.gold)
    assert len(kept) > 50 and sum(kept) >= 0.9 * len(kept)


def test_two_workers_lose_nothing_when_one_is_killed(broker, sample_kb, data, tmp_path):
    files = {name: data / "gold" / "dev" / f"{name}.jsonl" for name in ACCURACY}
    lines = [line for path in files.values() for line in path.read_bytes().splitlines()]
    wiki = map(json.loads, files["wiki"].read_bytes().splitlines())
    lines.insert(1000, encode(book(list(wiki), 10_000)))
    printed = cpsr("link", "--kb", sample_kb, stdin=b"\n".join(lines))
    assert printed.returncode == 0

    pipeline = Pipeline(broker, sample_kb, tmp_path)
    try:
        victim, survivor = pipeline.start_worker(), pipeline.start_worker()
        for worker in (victim, survivor):
            worker.wait_until_ready()
        pages = lambda: [worker.get("/metrics")[1] for worker in (victim, survivor)]  # noqa: E731
        wait_until(lambda: all(page.count("cpsr_lag{") == 2 for page in pages()), "an even share")
        for number, line in enumerate(lines):
            pipeline.send(line, str(number))
            if number == 300:
                pipeline.flush()
                wait_until(lambda: victim.metric("cpsr_documents_total"), "the first results")
            if number == 1800:
                pipeline.flush()
                victim.stop(signal.SIGKILL)
        pipeline.wait_until_committed()
        results, dead_letters = pipeline.read(pipeline.output), pipeline.read(pipeline.dlq)
    finally:
        pipeline.close()
    assert {(int(m.key()), m.value()) for m in results} == set(
        enumerate(printed.stdout.splitlines())
    )
    assert len({header(message, "cpsr-source") for message in results}) == len(lines) == 2423
    assert dead_letters == []


@pytest.mark.parametrize(
    ("row", "name"),
    [
        (EntityUpdate("ZEUS", id="V1", type="vessel"), "Zeus"),
        (EntityUpdate("ALI, Muhammad Zentrik", id="P1", type="person"), "Muhammad Ali"),
    ],
)
def test_a_row_does_not_take_over_its_famous_namesake(sample_kb, row, name):
    (kb := LiveKB(sample_kb)).add(row)
    assert Linker.open(kb).link(document(f"[{name}]")).annotations[0].entity.key == name


def test_listed_names_are_matched_better_than_by_the_best_open_matcher(demo_kb, data):
    folder = data / "lists" / "dev"
    documents = read_gold(folder / "ofac.jsonl")
    results = Linker.open(demo_kb, overlay=folder / "ofac.csv", min_match=0).link_many(documents)
    matches = [result.annotations[0].matches for result in results]
    firsts = [(own[0].score, own[0].id) if own else (0, None) for own in matches]
    recall, f1 = recall_and_f1(firsts, [each.mentions[0].gold for each in documents])
    assert (recall >= 0.65, f1 >= 0.76) == (True, True)
