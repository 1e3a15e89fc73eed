"""Names as lists have them, in a KB that holds nothing but the list."""

import pytest

from cpsr import Document, Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.finding import find_sources
from cpsr.explaining.explanation import explain
from cpsr.methods import METHODS
from tests.helpers.making import document

TABLE = """\
id,title,aliases,ticker,description,type,related
MSFT,Microsoft,,MSFT,Software,company,
TSLA,"Tesla, Inc.",,,Cars,company,
HD,Home Depot (The),,,Retail,company,
JNJ,Johnson & Johnson,,,Drugs,company,
NWT,Northwind Traders Ltd,,,Food wholesaler,company,
QV,QUORVANE MINING CORP,,,,company,
KP,Kenya Police,,,,organisation,
GART,Gartner,IT,,Research,company,
ALLS,Allstate,,ALL,Insurer,company,
BRK,Berkshire Hathaway,BRK,BRK.B,,company,
ATT,AT&T,,,,,
NOW,ServiceNow,,NOW,Software,company,
XM5,WH-1000XM5,,SKU-4471,Sony headphones,product,
S24,Samsung Galaxy S24,,,,product,
ALPH,Alphabet Inc. (Class A),,,,,
COST,COSTCO WHOLESALE CORP /NEW,,,,,
VISA,Visa Inc.,,,,company,
SURF,Surface,,,A tablet computer,product,
CEO,John Smith,,,Chief executive,person,
CFO,"Garcia, Maria",,,,person,NWT
RARE,Odalys Vantek,,,,person,
TX,Paris,,,"City in Texas, United States",city,
FR,Paris,,,Capital of France,city,
"""


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("list")
    (folder / "own.csv").write_text(TABLE)
    build_kb(find_sources([folder / "own.csv"]), folder / "kb")
    return Linker.open(folder / "kb", spot=True)


def ids(result):
    return [annotation.entity and annotation.entity.id for annotation in result.annotations]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("[Microsoft Corp.|ORG], [Tesla|ORG] and [Home Depot|ORG]", ["MSFT", "TSLA", "HD"]),
        ("[Johnson and Johnson] and [Northwind Traders Limited]", ["JNJ", "NWT"]),
        ("[Northwind] and [Nortwind Traders]", ["NWT", "NWT"]),
        ("[Southwind Traders Ltd|ORG] filed.", [None]),
        ("[WH-1000XM4] and [Sony WH-1000XM5]", [None, "XM5"]),
        ("[Galaxy S24], [Galaxy S23] and [Samsung|ORG]", ["S24", None, None]),
        ("[Alphabet|ORG] and [Costco Wholesale Corp.]", ["ALPH", "COST"]),
        ("[Kenya] voted.", [None]),
        ("[John Smith|PER], 34, was jailed. [Smith|PER] wept.", [None, None]),
        ("[John Smith|PER], the chief executive, left. [Smith|PER] wept.", ["CEO", "CEO"]),
        ("[Maria Garcia] sang.", [None]),
        ("[Maria Garcia] joins [Northwind Traders].", ["CFO", "NWT"]),
        ("[Odalys Vantek] sang.", ["RARE"]),
        ("[Odalys Vantek'e|PER] ve [Microsoft'a|ORG] yazdı.", ["RARE", "MSFT"]),
        ("[Paris, Texas|GPE] has a rodeo.", ["TX"]),
        ("[Paris, Kentucky|GPE] has none.", [None]),
        ("[Paris|GPE] is the capital of France.", ["FR"]),
        ("[NOW|ORG], [Now|ORG], [now], [$ALL] and [IT|PER]", ["NOW", None, None, "ALLS", None]),
    ],
)
def test_mentions_that_are_sent(spotter, text, wanted):
    assert ids(spotter.link(document(text))) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("She said it was all over now. ALL of IT, NOW!", []),
        ("Surface water lay on the surface.", []),
        ("He sold his Surface to Quorvane Mining.", ["SURF", "QV"]),
        ("🎸 $NOW rose, and so did NYSE: ALL.", ["NOW", "ALLS"]),
        ("Odalys Vantek of Northwind Traders signed.", ["RARE", "NWT"]),
        ("Visa rules changed.", []),
        ("Visa said that sales rose.", ["VISA"]),
        ("I have a Samsung Galaxy S24.", ["S24"]),
        ("I have a Samsung Galaxy S24 Ultra.", []),
        ("Gartner says IT spending is up.", ["GART"]),
        ("Gartner (IT) rose.", ["GART", "GART"]),
        ("MSFT rose.", []),
        ("Surface sales are up. We like the Surface, said AT&T.", ["SURF", "SURF", "ATT"]),
        ("Microsoft did well, and MSFT rose.", ["MSFT", "MSFT"]),
        ("Send two of SKU-4471, not sku-4471.", ["XM5"]),
    ],
)
def test_mentions_that_are_spotted(spotter, text, wanted):
    assert [*filter(None, ids(spotter.link({"text": text, "offsets": "utf16"})))] == wanted


@pytest.mark.parametrize("method", [n for n, each in METHODS.items() if "views" not in each.needs])
def test_every_method_links_names_and_codes(spotter, method):
    linker = Linker.open(spotter.kb, method=method)
    linker.warm_up()
    result = linker.link(document("[Northwind Traders] and [NOW]"))
    assert (ids(result), result.annotations[1].via) == (["NWT", "NOW"], "code")


def test_a_code_replaces_the_spot_inside_it_and_can_be_explained(spotter):
    explained = explain(spotter, Document(text="Paris bought $BRK.B from Microsoft."))
    found = [(each.text, each.via) for each in explained.result.annotations]
    assert ("BRK.B", "code") in found
    assert "BRK" not in dict(found)
