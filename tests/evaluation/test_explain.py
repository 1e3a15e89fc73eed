import json
from html.parser import HTMLParser

import networkx as nx
import pytest

from cpsr import Linker
from cpsr.evaluation.explanation import explain
from cpsr.evaluation.page import as_graphml, as_html
from cpsr.formats.messages import as_document
from cpsr.methods import METHODS
from tests.helpers.making import cpsr, document, names, write_lines

ROCK = document("[Page|PER] played [Kashmir|MISC] at [Knebworth].", id="a1")


class ParsedHtml(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_page_and_the_graph_show_the_clique(demo_kb, linker, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [names(id=0), ROCK])
    out = ["--out", tmp_path / "page.html", "--graphml", tmp_path / "graph.xml"]
    assert b"choose one with --id" in cpsr("explain", "--kb", demo_kb, source, *out).stderr
    assert cpsr("explain", "--kb", demo_kb, source, "--id", "a1", *out).returncode == 0
    page = (tmp_path / "page.html").read_bytes()
    assert "Jimmy Page; Kashmir (song); Knebworth" in ParsedHtml(page).text
    assert "local probability" in ParsedHtml(page).text
    spread_out = json.dumps(ROCK, indent=2).encode()
    assert cpsr("explain", "--kb", demo_kb, stdin=spread_out).stdout == page

    graph = nx.read_graphml(tmp_path / "graph.xml")
    clique = graph.subgraph(n for n, iteration in graph.nodes(data="iteration") if iteration == 1)
    assert clique.number_of_edges() == 3
    confidences = {
        data["title"]: round(data["confidence"], 4) for _, data in clique.nodes(data=True)
    }
    assert confidences == {a.entity.title: a.confidence for a in linker.link(ROCK).annotations}


@pytest.mark.parametrize("method", METHODS)
def test_document_text_stays_text(demo_kb, method):
    markup = '</title></div><script>alert(1)</script><img src=x onerror="1">{{ 7 * 7 }}&amp;\x00'
    sent = document(f"{markup} [Page|{markup}] [{markup}] [Led Zeppelin]", id=markup)
    sent["mentions"] += [
        {"text": markup, "pin": "Robert Plant"},
        {"start": 3, "end": len(markup) + 3},
    ]
    explained = explain(Linker.open(demo_kb, method=method), as_document(sent))
    parsed = ParsedHtml(as_html(explained))
    assert not {"script", "img", "link"} & {tag for tag, _ in parsed.tags}
    assert not [
        name for _, attributes in parsed.tags for name in attributes if name in ("src", "onerror")
    ]
    assert markup in parsed.text
    assert len(nx.parse_graphml(as_graphml(explained).decode())) == len(explained.graph)


@pytest.mark.parametrize("sent", [names(), names("Zyx"), names("Page")])
def test_a_document_without_a_graph_is_explained_too(linker, sent):
    assert (
        "No two candidates were joined"
        in ParsedHtml(as_html(explain(linker, as_document(sent)))).text
    )
