"""The default method's spotter, which finds names whether or not the KB has them."""

import base64
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.source import Page
from cpsr.builder.sources.pages import in_memory
from cpsr.documents import Document, Mention
from cpsr.kernels.ragged import code_points
from cpsr.spotting.spotter import Spotter, SpotterModel
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import Alias
from recipes.spotter_training import train_spotter
from tests.helpers.making import document, page, titles


@pytest.fixture(scope="module")
def spotter(demo_kb):
    return Linker.open(demo_kb, spot=True)


def spots(linker, text):
    return [each.text for each in linker.link({"text": text}).annotations]


@pytest.mark.parametrize(
    "marked",
    [
        "[Page] played [Kashmir] at [Knebworth].",
        "On Tuesday, Mr [Odalys Quorvane] of [Zentrix Labs Inc] flew to [London].",
        "However, [O'Brien]'s band won't tour the [U.S.] in March.",
        "Write to London@example.org, or see https://example.org/Peru and www.London.org now.",
        "The file is called old_London_map today.",
        "[SEATTLE] - The farmers blocked the roads.",
        "Thanks. It was a long day, and I slept.",
        "Police said nothing, and he flew from [London] & [Seattle] to [Peru].",
        "",
    ],
)
def test_names_are_found_and_nothing_else(spotter, marked):
    expected = document(marked)
    names = [expected["text"][each["start"] : each["end"]] for each in expected["mentions"]]
    assert spots(spotter, expected["text"]) == names


def test_a_name_that_the_kb_lacks_is_nil(spotter):
    result = spotter.link({"text": "Robert Plant met Odalys Quorvane."})
    assert titles(result) == ["Robert Plant", None]


def test_added_names_are_found_in_any_script_but_never_inside_a_word(demo_kb):
    kb = LiveKB(demo_kb)
    for name in ("the old smoke", "パリ", "서울"):
        kb.add(Alias(name, "London"))
    linker = Linker.open(kb, spot=True)
    assert spots(linker, "back in the old smoke, パリへ, 서울은") == [
        "the old smoke",
        "パリ",
        "서울",
    ]
    assert spots(linker, "パリティ検査, 동서울") == []


def test_concepts_are_found_only_on_request(tmp_path):
    pages = [page(f"Page {n}", "Hard rock|hard rock", "London") for n in range(9)]
    build_kb([in_memory(msgspec.convert(pages, list[Page]))], tmp_path / "kb")
    for concepts, expected in ((False, ["London"]), (True, ["hard rock", "London"])):
        linker = Linker.open(tmp_path / "kb", spot=True, concepts=concepts)
        assert spots(linker, "They played hard rock in London.") == expected


@pytest.mark.parametrize("word", ["A" * 1001, "Ж" + "ж" * 1000, "A" + "\u0301" * 5000, "Ab" * 9000])
def test_a_word_that_is_too_long_for_a_name_is_passed_over(spotter, word):
    assert spots(spotter, f"He flew to London with {word} and then to Peru.") == ["London", "Peru"]


IMAGE = random.Random(0).randbytes(20_000) + bytes(300) + random.Random(1).randbytes(333)


@pytest.mark.parametrize("method", ["cpsr", "prior"])
@pytest.mark.parametrize(
    "data",
    [
        f'<img src="data:image/png;base64,{base64.b64encode(IMAGE).decode()}">',
        base64.urlsafe_b64encode(IMAGE).decode(),
        "\n" + base64.encodebytes(IMAGE).decode(),
        "\r\n" + base64.encodebytes(IMAGE).decode().replace("\n", "\r\n"),
        IMAGE[:32].hex().upper(),
        base64.b64encode(IMAGE[:60]).decode() + "/Seattle+" + base64.b64encode(IMAGE[:60]).decode(),
    ],
    ids=["inline", "URL-safe", "wrapped", "CRLF", "hash", "with a name by chance"],
)
def test_encoded_data_holds_no_names(demo_kb, method, data):
    linker = Linker.open(demo_kb, method=method, spot=True)
    assert spots(linker, f"He flew to London with {data} and then to Peru.") == ["London", "Peru"]


def test_names_that_are_joined_by_signs_are_not_encoded_data(spotter):
    places = ["London", "Seattle", "Peru", "Knebworth"] * 3
    assert spots(spotter, f"He flew on the route {'/'.join(places)} today.") == places


PIECES = ["London", "Jimmy", "of", " ", ". ", ".", "'", "@", "-", "\n", "😀", "東", "A", "7", "&"]


@settings(deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=300).map("".join))
def test_spots_are_in_order_and_never_cut_a_word(spotter, text):
    end = 0
    for each in spotter.link({"text": text}).annotations:
        assert end <= each.start < each.end
        end = each.end
        for edge in (each.start, each.end):
            pair = text[max(edge - 1, 0) : edge + 1]
            assert not (len(pair) == 2 and pair.isascii() and pair.isalnum())


@pytest.mark.slow
def test_a_trained_spotter_finds_what_it_was_shown(spotter, tmp_path):
    marked = [document(f"Today we saw [{name} Vale] again.") for name in ("Ann", "Bo", "Cy") * 9]
    documents = [Document([Mention(**m) for m in d["mentions"]], d["text"]) for d in marked]
    kb = spotter.kb
    model = train_spotter(documents, [], [kb.optional_array("phrases")], kb.arrays.folding)
    model.save(tmp_path / "spotter.json")
    trained = Spotter(SpotterModel.load(tmp_path / "spotter.json"), kb)
    text = code_points(["Today we saw Eve Moor again."])
    assert trained.find(text, 255).tolist() == [[13, 21]]
