from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cpsr.builder.sources.site import read_site
from cpsr.builder.sources.wikitext import parse_wikitext
from tests.helpers.dumps import dump, marked


def parse(wikitext, **site):
    return parse_wikitext(wikitext, read_site(fromstring(dump(**site))))


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("Two [[bus]]es, [[bus]]'s", "Two <buses|Bus>, <bus|Bus>'s"),
        ("[[bus]]<nowiki/>es [[bus]]Es '''[[bus]]'''es", "<bus|Bus>es <bus|Bus>Es <bus|Bus>es"),
        ("[[Москв|москв]]ичи [[Fluss|Flu]]ßes", "<москвичи|Москв> <Flußes|Fluss>"),
        ("[[كتاب]]ها [[भारत]]ीय", "<كتابها|كتاب> <भारतीय|भारत>"),
        ("[[東京]]は [[서울]]은 [[ไทย]]มี", "<東京|東京>は <서울|서울>은 <ไทย|ไทย>มี"),
        ("😀 [[Paris#History|old ''Paris'']] [[#Top|up]]", "😀 <old Paris|Paris> up"),
        ("[[ new_York  city |NY]] [[:Rome]]", "<NY|New York city> <Rome|Rome>"),
        ("[[AT&amp;T]] [[Caf%C3%A9|x]] [[100%]]", "<AT&T|AT&T> <x|Café> <100%|100%>"),
        ("[[Cafe\u0301\u200e|x]]&nbsp;&#x41;&#66;&#1;", "<x|Café> AB"),
        ("[[ßeta]] [[თბილისი]] [[élan]]", "<ßeta|ßeta> <თბილისი|თბილისი> <élan|Élan>"),
        ("[[CSI: Miami]] [[Re:Zero]]", "<CSI: Miami|CSI: Miami> <Re:Zero|Re:Zero>"),
        ("A[[Category:B|c]][[de:Haus]][[zh-min-nan:X]]", "A"),
        ("[[wikt:run|run]] [[:de:Haus|Haus]] [[:Category:B|Bs]] [[User:X|x]]", "run Haus Bs x"),
        ("[[File:a.jpg|thumb|alt=b|In [[Rome]]|9px]]Text", "Text\nIn <Rome|Rome>"),
        ("[[Bild:a.JPG|mini|No link]]Text", "Text"),
        ("<gallery>\na.jpg|Of [[Rome]]\nb.jpg|None\n</gallery>Text", "Text\nOf <Rome|Rome>"),
        ("A<ref name=a/> b<ref name='c'>[[D]] <i>e</i></REF><!-- [[F]] -->.", "A b."),
        ("<nowiki>[[A]]</nowiki> <math>{{x</math><small>[[B]]</small><br>c", "[[A]] <B|B>\nc"),
        ("__NOTOC__\n== [[A]] ==\n* [[B]], b\n#: [[C]]", "<A|A>\n<B|B>, b\n<C|C>"),
        ("See [https://x.org the site][https://y.org] https://z.org", "See the site"),
        ("A ({{IPA|x}}){{cn|date=May}}, is {{convert|5|km|mi}} long", "A, is 5 km long"),
        ("{{hlist|[[A]]|b|[[C]]}} [[D|{{lang|fr|Dé}}]] [[E|{{x}}]]", "<A|A>, <C|C> <Dé|D> <E|E>"),
        ("[[{{PAGENAME}} (film)|film]] [[Rome {{x}}|it]]", "film it"),
        ("{{Infobox x\n|born=1970 in [[Rome]]\n|age=5}}\nText", "Text\n1970 in <Rome|Rome>"),
        ('{| class="a"\n! H\n|-\n| b=1 | [[A]] || 2\n|-\n| 3\n|}\nText', "Text\n<A|A>; 2"),
        pytest.param("{|\n|" + "<a " * 9999 + "\n|}b", "b", id="open tags"),
        ("An [[open link, and [[B]]", "An [[open link, and <B|B>"),
    ],
)
def test_wikitext_becomes_prose_with_links(wikitext, expected):
    assert marked(parse(wikitext)) == expected


def test_titles_follow_the_wikis_own_rules():
    local = {6: "Archivu", 14: "Categoría", 4: "Güiquipeya"}
    wikitext = "[[archivu:a|thumb]][[Categoria: B]][[Güiquipeya:C|c]]"
    assert marked(parse(wikitext, namespaces=local)) == "c"
    assert marked(parse("[[iPod]]", case="case-sensitive")) == "<iPod|iPod>"
    assert marked(parse("[[istanbul]]", language="tr")) == "<istanbul|İstanbul>"


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("{{About|x}}{{Infobox_football biography <!-- c -->\n|a=b}}", "football biography"),
        ("{{Template:Infobox person|module={{Infobox writer}}}}{{Infobox film}}", "person"),
        ("{{Ficha de persona}}", "persona"),
        ("{{Album infobox}}", "album"),
        ("{{Infobox}} {{cite web}}", ""),
    ],
)
def test_the_first_infobox_gives_the_type(wikitext, expected):
    assert parse(wikitext).infobox == expected


def test_only_a_disambiguation_pages_own_templates_mark_it():
    marks = ["{{Disambiguation|geo}}", "{{hndis}}", "{{Place name disambiguation}}", "__DISAMBIG__"]
    marks += ["{{Desambiguáncia}}", "{{Begriffsklärung}}", "{{homonymie}}", "{{неоднозначность}}"]
    hatnotes = ["{{disambiguation needed}}", "{{dablink|x}}", "{{Begriffsklärungshinweis}}"]
    assert [mark for mark in marks + hatnotes if parse(mark).disambiguation] == marks


PIECES = "[[ ]] [[A| [[File:a| {{ }} {{{ }}} {{lang| {| |} |- | ! = == '' < > <ref> </ref> <br>"
PIECES += " <!-- --> <nowiki> </nowiki> [http://a ] &#1; &#2; &amp; %01 * : # ( ) __ [[B]] é x"


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*PIECES.split(), " ", "\n"]), max_size=40))
def test_any_markup_gives_ordered_links_and_no_markers(pieces):
    prose = parse("".join(pieces))
    assert not set(prose.text) & set("\x01\x02\x03\x04")
    end = 0
    for link in prose.links:
        assert end <= link.start < link.end <= len(prose.text) and link.target
        end = link.end
