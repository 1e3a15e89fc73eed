"""Names as text writes them: with titles and legal forms, in short forms, and in datelines."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.source import Page
from cpsr.builder.sources.pages import in_memory
from cpsr.builder.upgrade import upgrade_kb
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.ragged import code_points
from cpsr.names.folding import normalise
from cpsr.names.lexicon import FIRST
from tests.helpers.making import document, encode, page, titles

PEOPLE = ["Tony Blair", "Angela Merkel", "Ada Okonedo", "Ben Quorvane", "Ines Zabel", "Karl Ott"]
TYPES = {
    "person": [*PEOPLE, "Michael Jordan"],
    "company": [
        *["Netflix", "Thermwood Corporation", "Procter & Gamble", "Dominion Textile", "BBC"],
        *["International Criminal Court", "Газпром"],
    ],
    "city": ["Salem, Oregon", "Salem, Massachusetts", "Oregon", "Köln", "Jordan", "Amman", "德国"],
}
LINKS = [title for names in TYPES.values() for title in names if "Jordan" not in title]
PAGES = [
    *(page(title, types=[kind]) for kind, names in TYPES.items() for title in names),
    *(page(f"Index {n}", *LINKS[n % 3 :: 3], "Salem, Massachusetts|Salem") for n in range(30)),
    *(page(f"Levant {n}", "Jordan", "Amman") for n in range(30)),
    *(page(f"Sport {n}", "Michael Jordan") for n in range(30)),
    *({"title": f"Tohtori {name}", "redirect": name} for name in PEOPLE[1:]),
]


def build(path, **options):
    build_kb([in_memory(msgspec.convert(PAGES, list[Page]))], path, **options)
    return path


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return Linker.open(build(tmp_path_factory.mktemp("readings") / "kb"))


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("[Netflix Inc] and [Thermwood Corp] rose.", ["Netflix", "Thermwood Corporation"]),
        ("[Procter and Gamble Co] or [Procter &amp; Gamble]", ["Procter & Gamble"] * 2),
        ("[Prime Minister Tony Blair] came. [Mr Blair] left.", ["Tony Blair"] * 2),
        ("[Dr Jo Blair] came. [Blair] left.", [None, None]),
        ("[Dominion Textile Inc] bid. [Dominion] won.", ["Dominion Textile"] * 2),
        ("[Michael Jordan] won. [Jordan] said so.", ["Michael Jordan"] * 2),
        ("[Michael Jordan] is in [Jordan], near [Amman].", ["Michael Jordan", "Jordan", "Amman"]),
        ("The [International Criminal Court (ICC)]", ["International Criminal Court"]),
        ("[ICC] ([International Criminal Court])", ["International Criminal Court"] * 2),
        ("The [Bristol Bowling Club] ([BBC]) met. The [BBC] voted.", [None] * 3),
        ("[Bea Brick|PER] ([BBC]) reports.", [None, "BBC"]),
        ("A plant in [Salem], [Ore.] shut.", ["Salem, Oregon", "Oregon"]),
        ("A plant in [Salem] shut.", ["Salem, Massachusetts"]),
        ("[Koeln], [Газпрома], [德國]", ["Köln", "Газпром", "德国"]),
        ("Last week my plumber [Tony Blair|PER] fixed the sink.", [None]),
        ("Last week my hero [Tony Blair|PER] gave a speech.", ["Tony Blair"]),
    ],
)
def test_a_name_is_read_as_it_is_meant(linker, marked, expected):
    assert titles(linker.link(document(marked))) == expected


def test_a_kb_learns_what_its_names_can_drop(linker):
    (affix,) = linker.kb.optional_array("affixes")
    assert affix["key"] == normalise(code_points(["Tohtori"]), linker.kb.arrays.folding).keys[0]
    assert affix["drop_chances"][FIRST] == pytest.approx(5 / 7)
    assert titles(linker.link(document("[Tohtori Tony Blair]"))) == ["Tony Blair"]


@pytest.mark.slow
def test_an_upgrade_derives_the_same_affixes(linker, tmp_path):
    path = build(tmp_path / "kb", without=["affixes"])
    assert titles(Linker.open(path).link(document("[Netflix Inc]"))) == ["Netflix"]
    assert upgrade_kb(path) == ["affixes"]
    assert KnowledgeBase(path).manifest.content_id == linker.kb.manifest.content_id


WORDS = "Mr Dr. Jr Inc Co S.A. and & &amp; Blair Tony Salem Ore. N.J. , ( ) M.A. A BBC ' 德國 the"
PHRASES = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=14).map(" ".join)


@settings(max_examples=200, deadline=None)
@given(st.lists(st.tuples(PHRASES, st.sampled_from([" ", ", ", " (", ") "])), max_size=6))
def test_any_mix_of_affixes_is_linked_alike_alone_and_in_a_batch(linker, pieces):
    sent = encode(document("".join(f"[{name}]{gap}" for name, gap in pieces)))
    (alone,) = linker.link_messages([sent])
    assert isinstance(alone, bytes)
    assert linker.link_messages([encode(document("[Mr Blair], [Salem]")), sent])[1] == alone


def test_a_word_that_mostly_names_people_refers_to_an_unknown_full_name(tmp_path):
    people = [page(f"{name} Vantry", types=["person"]) for name in ("Edda", "Milo")]
    town = page("Vantry", types=["city"])
    pages = [town, *people, page("Index", "Vantry", "Edda Vantry", "Milo Vantry")]
    build_kb([in_memory(msgspec.convert(pages, list[Page]))], tmp_path / "kb")
    linker = Linker.open(tmp_path / "kb")
    assert titles(linker.link(document("We drove to [Vantry]."))) == ["Vantry"]
    full, short = linker.link(document("[Bartholomew Vantry] spoke. [Vantry] left.")).annotations
    assert (full.entity, short.entity, short.cluster) == (None, None, full.cluster)
