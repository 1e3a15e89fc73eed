"""The kinds of input on which linkers are known to break."""

import gc
import sys
import unicodedata

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpsr import DocumentError, Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.source import Page
from cpsr.builder.sources.pages import in_memory
from cpsr.formats.messages import JSON, MSGPACK
from cpsr.methods import METHODS
from tests.helpers.making import demo_pages, document, encode, names, page, titles
from tests.helpers.ner_outputs import CODECS, ROCK, SHAPES, written

NAMES = [
    "McDonald's",
    "Barack Obama",
    "Netherlands",
    "The Hague",
    "Germany",
    "São Paulo",
    "Côte d'Ivoire",
    "Łódź",
    "Jean-Paul Sartre",
    "AT&T",
    "Tom Moody",
    "Αθήνα",
    "Нью-Йорк",
]
OTHERS = [
    "McDonald",
    "Us (film)|Us",
    "United States|US",
    "World Health Organization|WHO",
    "Who (pronoun)|Who",
    "Moody, Texas|Moody",
]
RESPELLINGS = {
    "upper": str.upper,
    "lower": str.lower,
    "decomposed": lambda name: unicodedata.normalize("NFD", name),
    "no accents": lambda name: "".join(
        x for x in unicodedata.normalize("NFD", name) if not unicodedata.combining(x)
    ),
    "no-break space": lambda name: name.replace(" ", "\xa0"),
    "line break": lambda name: name.replace(" ", " \r\n"),
    "curly apostrophe": lambda name: name.replace("'", "’"),
    "dash": lambda name: name.replace("-", "–"),
    "invisible": lambda name: f"\u200e{name[:2]}\xad{name[2:]}\u200b",
    "padded": " {}\n".format,
    "quoted": "“{}”".format,
    "possessive": lambda name: name.removesuffix("'s") + "'s",
    "curly possessive": lambda name: name.removesuffix("'s") + "’s",
    "article": lambda name: name if "'s" in name else "the " + name.removeprefix("The "),
}


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    path = tmp_path_factory.mktemp("hard") / "kb"
    more = [page(f"List {n}", name) for n, name in enumerate((NAMES + OTHERS) * 10)]
    build_kb([in_memory([*demo_pages(), *msgspec.convert(more, list[Page])])], path)
    return Linker.open(path).kb


@pytest.fixture(scope="module", params=METHODS)
def any_linker(request, kb):
    return Linker.open(kb, method=request.param, min_confidence=0)


@pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
def test_a_respelled_name_keeps_its_entity_and_its_span(any_linker, respell):
    sent = [document(f"🎸 It is [{respell(name)}] again.") for name in NAMES]
    results = any_linker.link_many(sent)
    assert [titles(result)[0] for result in results] == NAMES
    spans = [{"start": a.start, "end": a.end} for result in results for a in result.annotations]
    assert spans == [each["mentions"][0] for each in sent]


@pytest.mark.parametrize("method", ["cpsr", "prior"])
def test_normalisation_confuses_no_two_names(kb, method):
    expected = {
        "US": "United States",
        "U.S.": "United States",
        "Us": "Us (film)",
        "WHO": "World Health Organization",
        "Who": "Who (pronoun)",
        "C": "C (programming language)",
        "C++": "C++",
        "C#": "C Sharp (programming language)",
        "McDonald": "McDonald",
        "McDonald's": "McDonald's",
    }
    linker = Linker.open(kb, method=method, min_confidence=0)
    alone = [titles(result)[0] for result in linker.link_many(map(names, expected))]
    assert alone == list(expected.values())


@pytest.mark.parametrize("label", ["", "|PER"])
@pytest.mark.parametrize("short", ["T. Moody", "T.Moody", "Moody", "MOODY", "Moody's"])
@pytest.mark.parametrize(("full", "title"), [("Tom Moody", "Tom Moody"), ("Tzyx Moody", None)])
def test_a_short_name_is_the_same_person_before_or_after(kb, label, short, full, title):
    if not (label or title) and "T." not in short:
        # Nothing else would say that the unknown name is a person, and not a part of the town.
        full += "|PER"
    sent = document(f"[{short}{label}] spoke. [{full}{label}] is here, and [{short}{label}] too.")
    assert titles(Linker.open(kb).link(sent)) == [title] * 3


spans = st.lists(st.tuples(st.integers(0, 29), st.integers(1, 12)), max_size=8)


@given(spans, st.sampled_from(list(CODECS)))
def test_any_spans_in_any_unit_get_one_annotation_each_in_order(any_linker, spans, unit):
    text = "🎸 Jimmy Page, Page of São Paulo and London"
    sent = [{"start": start, "end": start + size, "label": "X"} for start, size in spans]
    _, ours = written("spacy", {"text": text, "mentions": sent}, unit)
    found = [(a.start, a.end, a.text) for a in any_linker.link(ours).annotations]
    assert found == [(m["start"], m["end"], m["text"]) for m in ours["mentions"]]


@pytest.mark.parametrize("label", ["DATE", "CARDINAL", "money", "B-TIME", "Quantity"])
def test_what_is_not_a_name_is_kept_out_of_the_graph(any_linker, label):
    result = any_linker.link(document(f"[Page] [Brin|{label}] [Google|{label}]"))
    alone = any_linker.link(document("[Page] Brin Google"))
    assert titles(result) == [*titles(alone), None, None]
    assert [(a.nil, a.label) for a in result.annotations[1:]] == [("not_a_name", label)] * 2
    assert result.metrics.candidates == alone.metrics.candidates


def test_ever_new_names_and_labels_leave_nothing_behind(any_linker):
    def blocks_after(turn):
        found = [{"text": f"Zyx {turn} {n}", "label": f"L{turn}-{n}"} for n in range(5_000)]
        any_linker.link_messages([encode({"mentions": found})])
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(0)
    assert blocks_after(1) - before < 500


leaves = st.none() | st.booleans() | st.integers(-2, 2**63 - 1) | st.floats() | st.text(max_size=3)
values = leaves | st.lists(leaves, max_size=2) | st.just({})


def changed(draw, value):
    """With one part replaced, or left out."""
    if not (value and isinstance(value, dict | list)) or not draw(st.integers(0, 7)):
        return draw(values)
    value = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = changed(draw, value[key])
    if not draw(st.integers(0, 7)):
        del value[key]
    return value


@st.composite
def messages(draw):
    shape, unit = (draw(st.sampled_from(list(each))) for each in (SHAPES, CODECS))
    sent = draw(st.sampled_from(written(shape, ROCK, unit)))
    for _ in range(draw(st.integers(0, 2))):
        sent = changed(draw, sent)
    encoding = draw(st.sampled_from([JSON, MSGPACK]))
    return encoding.dump(sent), encoding


@given(st.lists(messages(), min_size=1, max_size=5))
def test_a_damaged_message_of_any_shape_is_linked_or_named_and_alone(any_linker, sent):
    together = any_linker.link_messages(*zip(*sent, strict=True))
    alone = [any_linker.link_messages([message], [encoding])[0] for message, encoding in sent]
    assert list(map(str, together)) == list(map(str, alone))
    assert "internal" not in {each.cause for each in together if isinstance(each, DocumentError)}
