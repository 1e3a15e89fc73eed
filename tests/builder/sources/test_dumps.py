import bz2
import gzip
import lzma
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from cpsr import CpsrError, Linker
from cpsr.builder.sources import mediawiki
from cpsr.builder.sources.finding import find_sources
from cpsr.evaluation.scores import evaluate
from cpsr.kb.titles import ENGLISH_WIKIPEDIA
from tests.helpers.dumps import dump, marked, page_props, pages_in, wiki_page
from tests.helpers.held_out import build_held_out
from tests.helpers.making import noise

PAGES = [wiki_page(f"Page {n}", f"See [[page {n + 1}]]. {noise(400 + n)}", n) for n in range(1, 31)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(mediawiki, "CHUNK_BYTES", 2000)


def written(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def multistream(xml):
    return b"".join(bz2.compress(xml[start : start + 3000]) for start in range(0, len(xml), 3000))


@pytest.mark.parametrize(
    "files",
    [
        {"Export.XML": b"\xef\xbb\xbf" + dump(*PAGES).replace(b"\n", b"\r\n")},
        {"a.xml.gz": gzip.compress(dump(*PAGES[:9])), "b.xml.xz": lzma.compress(dump(*PAGES[9:]))},
        {
            "enwiki-20260101-pages-articles-multistream.xml.bz2": multistream(dump(*PAGES)),
            "enwiki-20260101-pages-articles-multistream-index.txt.bz2": b"not read",
            "enwiki-20260101-stub-articles.xml.gz": b"not read",
            "dumpstatus.json": b"not read",
        },
        {
            "enwiki-20260101-pages-articles1.xml-p1p9.bz2": bz2.compress(dump(*PAGES[:9])),
            "enwiki-20260101-pages-articles2.xml-p10p30.bz2": bz2.compress(dump(*PAGES[9:])),
            "enwiki-20260101-pages-articles3.xml-p31p40.bz2": bz2.compress(dump()),
        },
        {
            "enwiki-2026-01-01-p1p2.xml.bz2": bz2.compress(dump(*PAGES[:2])),
            "enwiki-2026-01-01-p3p30.xml.bz2": bz2.compress(dump(*PAGES[2:])),
        },
    ],
)
def test_every_layout_gives_the_same_pages(tmp_path, files):
    (source,) = find_sources([written(tmp_path, files)])
    assert source.wiki == ENGLISH_WIKIPEDIA
    tasks = [pickle.loads(pickle.dumps(task)) for task in source.tasks(tmp_path)]
    assert [marked(page) for task in tasks for page in task().pages] == [
        f"See <page {n + 1}|Page {n + 1}>. {noise(400 + n)}" for n in range(1, 31)
    ]


def test_redirects_and_namespaces_are_read_in_old_and_new_schemas(tmp_path):
    pages = [
        wiki_page("A", "#WEITERLEITUNG [[x]]", redirect="Stated"),
        wiki_page("B", "#redirect:[[new_York#Parks|x]]\n#REDIRECT [[Y]]", ns=None),
        wiki_page("C", "#تحويل [[AT&amp;T]]"),
        wiki_page("D", "#First [[item]]\n#Second"),
        wiki_page("E", "#REDIRECT [[Diskussion:E]]"),
        wiki_page("Diskussion:F", "Talk", ns=None),
        wiki_page("Anhang:G", "Other", ns=104),
        wiki_page("H", "Old").replace("</page>", "<revision><text>New</text></revision></page>"),
    ]
    found = pages_in(written(tmp_path, {"a.xml": dump(*pages, namespaces={1: "Diskussion"})}))
    assert {page.title: page.redirect or page.text for page in found} == {
        **{"A": "Stated", "B": "New York", "C": "AT&T", "D": "First item\nSecond", "H": "New"}
    }


def test_page_props_gives_qids_and_overrules_templates(tmp_path, monkeypatch):
    monkeypatch.setattr("cpsr.builder.sources.page_props.CHUNK_BYTES", 70)
    props = page_props(
        "(1,'defaultsort','x\\' (2,\\'wikibase_item\\',\\'Q666\\')',NULL),\n"
        "(1,'wikibase_item','Q123456789',NULL)",
        "(3,'disambiguation','',NULL),(3,'wikibase_item','Q3',NULL),(4,'wikibase_item','Q4',NULL)",
    )
    pages = [wiki_page(f"P{n}", "{{dab}}" if n > 3 else "", n) for n in range(1, 6)]
    files = {
        "dewiki-1-pages-articles.xml": dump(*pages[:1], language="de"),
        "enwiki-1-pages-articles.xml": dump(*pages),
        "enwiki-1-page_props.sql.gz": gzip.compress(props),
    }
    assert [(page.qid, page.disambiguation) for page in pages_in(written(tmp_path, files))] == [
        *[(None, False), ("Q123456789", False), (None, False)],
        *[("Q3", True), ("Q4", False), (None, True)],
    ]


@pytest.mark.parametrize(
    ("base", "prefix"),
    [
        ("http://en.wikipedia.org/wiki/Main_Page", ENGLISH_WIKIPEDIA),
        ("https://pt.wikibooks.org/wiki/Wikilivros:A/B", "https://pt.wikibooks.org/wiki/"),
        ("http://wiki.test/w/index.php/Home", "http://wiki.test/w/index.php/"),
        ("http://wiki.test/index.php?title=Home", "http://wiki.test/index.php?title="),
    ],
)
def test_the_url_prefix_comes_from_the_main_page(tmp_path, base, prefix):
    assert find_sources([written(tmp_path, {"a.xml": dump(base=base)})])[0].wiki == prefix


@pytest.mark.parametrize("hang", ["{{a|[[b|" * 5000, "}}]]" * 5000 + "{{a|[[b|" * 5000], ids=len)
def test_a_page_that_hangs_the_parser_is_skipped_and_counted(tmp_path, monkeypatch, hang):
    monkeypatch.setattr(mediawiki, "_SECONDS_FOR_A_PAGE", 1)
    xml = dump(wiki_page("Before", "a"), wiki_page("Hang", hang), wiki_page("After", "[[b]]"))
    (source,) = find_sources([written(tmp_path, {"a.xml": xml})])
    parsed = [task() for task in source.tasks(tmp_path)]
    assert [page.title for each in parsed for page in each.pages] == ["Before", "After"]
    assert sum(each.skipped for each in parsed) == 1


def test_a_dump_can_be_read_in_any_thread(tmp_path):
    with ThreadPoolExecutor() as pool:
        assert len(pool.submit(pages_in, written(tmp_path, {"a.xml": dump(*PAGES)})).result()) == 30


WHOLE, PACKED, PROPS = dump(*PAGES), multistream(dump(*PAGES)), page_props("(1,'a','b',NULL)" * 9)


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"a.xml": WHOLE[:-30]}, r"a.xml is cut short.* line 121"),
        ({"a.xml": WHOLE.removesuffix(b"</mediawiki>\n")}, r"a.xml is cut short.* line 123"),
        ({"a.xml": WHOLE[:300]}, r"a.xml, line 5: bad XML"),
        ({"a.xml": WHOLE.replace(b"Page 20<", b"Page & 20<")}, r"a.xml, line 80: bad XML"),
        ({"a.xml": WHOLE.replace(b"Page 20<", b"Page \xff<")}, r"a.xml, line 80: bad XML"),
        ({"a.xml.bz2": PACKED[:-900]}, r"a.xml.bz2 is damaged .* after line \d+"),
        ({"a.xml.bz2": PACKED[:5000] + b"??" + PACKED[5002:]}, r"a.xml.bz2 is .*damaged.* line"),
        ({"a.xml.gz": gzip.compress(WHOLE)[:-900]}, r"a.xml.gz is damaged .* after line \d+"),
        ({"a.xml": b""}, r"a.xml is not a MediaWiki dump"),
        ({"a.xml": b"<mediawiki></mediawiki>"}, r"a.xml: it has no <siteinfo>"),
        ({"a.xml": WHOLE, "b.xml": dump(*PAGES[:3])}, r"a.xml and .*b.xml both hold .*'Page 1'"),
        ({"a.xml": WHOLE, "page_props.sql": PROPS[:-30]}, r"page_props.sql is cut short.* line 2"),
        ({"a.xml": WHOLE, "page_props.sql": b"<html>"}, r"page_props.sql is not an SQL dump"),
        ({"a.xml": WHOLE, "dewiki-1-page_props.sql": PROPS}, r"needs the XML dump of its wiki"),
    ],
)
def test_a_damaged_dump_is_named_with_the_place(tmp_path, files, fault):
    with pytest.raises(CpsrError, match=fault):
        pages_in(written(tmp_path, files))


def test_real_shards_are_read_with_their_page_props(data):
    pages = {page.title: page for page in pages_in(data / "dumps" / "enwiki-20210701")}
    assert len(pages) == 10
    assert pages["Samwise Gamgee"].qid == "Q219473"
    assert "spoken <narrative|Narrative> <fiction|Fiction>." in marked(pages["Literary element"])


@pytest.mark.parametrize("wiki", ["extwiki", "kswiki"])
def test_the_default_beats_the_prior_on_held_out_pages(data, tmp_path, wiki):
    gold = build_held_out(data / "dumps" / f"{wiki}-2022.xml.bz2", tmp_path / "kb")
    default, prior = (
        evaluate(Linker.open(tmp_path / "kb", method=method), gold) for method in ("cpsr", "prior")
    )
    assert default.micro_accuracy > prior.micro_accuracy > 0.8
