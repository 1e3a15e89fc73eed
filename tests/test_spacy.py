"""The spaCy component."""

import subprocess
import sys

import pytest
import spacy
from spacy.tokens import DocBin
from spacy.util import ignore_error

from cpsr import CpsrError, DocumentError
from cpsr.options import LinkingOptions
from cpsr.scoring.model import SHIPPED_MODEL

TEXTS = ["🎸 Page and Plant of Led  Zeppelin met Zyx in 1979.", "Page and Brin", "", "no names"]
EXPECTED = [
    ["Jimmy Page", "Robert Plant", "Led Zeppelin", "NIL", "NIL"],
    ["Larry Page", "Sergey Brin"],
    [],
    [],
]
LONG = "x" * 1_001


def make_nlp(kb, **config):
    nlp = spacy.blank("en")
    labels = {"Led  Zeppelin": "ORG", "1979": "DATE"}
    names = ["Page", "Plant", "Brin", "Zyx", LONG, *labels]
    patterns = [{"pattern": name, "label": labels.get(name, "PERSON")} for name in names]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.add_pipe("cpsr", config={"kb": kb and str(kb), **config})
    return nlp


def kb_ids(docs):
    return [[span.kb_id_ for span in doc.ents] for doc in docs]


@pytest.mark.parametrize("options", [{}, {"batch_size": 3}, {"n_process": 2, "batch_size": 1}])
def test_entities_get_their_ids_however_they_are_batched(demo_kb, linker, options):
    nlp = make_nlp(demo_kb)
    docs = list(nlp.pipe(TEXTS, **options))
    assert kb_ids(docs) == kb_ids(map(nlp, TEXTS)) == EXPECTED
    assert [token.ent_kb_id_ for token in docs[0].ents[2]] == ["Led Zeppelin"] * 3
    assert [doc._.cpsr for doc in docs] == [linker.link({"ents": []} | d.to_json()) for d in docs]


def test_the_config_reaches_the_linker(demo_kb, monkeypatch):
    monkeypatch.setenv("CPSR_KB", str(demo_kb))
    doc = make_nlp(None, method="prior", identifier="url")("Page and Brin")
    assert doc.ents[0].kb_id_ == "https://en.wikipedia.org/wiki/Jimmy_Page"
    assert kb_ids([make_nlp(None, min_confidence=1)("Page")]) == [["NIL"]]
    assert make_nlp(None).config["components"]["cpsr"].keys() >= vars(LinkingOptions()).keys()
    with pytest.raises(ValueError, match="max_candidates"):
        make_nlp(None, max_candidates="many")
    monkeypatch.delenv("CPSR_KB")
    with pytest.raises(CpsrError, match="name the KB"):
        make_nlp(None)


@pytest.mark.slow
def test_a_saved_pipeline_loads_in_a_program_that_never_imports_cpsr(demo_kb, tmp_path):
    nlp = make_nlp(demo_kb, method="prior", model=str(SHIPPED_MODEL))
    nlp.to_disk(tmp_path / "nlp")
    program = """import sys, spacy
spacy.blank("en")
assert "numba" not in sys.modules
print(spacy.load("nlp")("Page and Brin").ents[0].kb_id_)"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert printed == b"Jimmy Page\n"
    other = spacy.load(tmp_path / "nlp", config={"components.cpsr.method": "cpsr"})
    stored = DocBin(store_user_data=True, docs=other.pipe(TEXTS)).to_bytes()
    docs = list(DocBin().from_bytes(stored).get_docs(spacy.blank("en").vocab))
    assert kb_ids(docs) == EXPECTED
    assert docs[0]._.cpsr.annotations[4].nil == "not_a_name"


def test_a_bad_document_goes_to_the_error_handler_alone(demo_kb):
    nlp = make_nlp(demo_kb)
    with pytest.raises(DocumentError, match="1,000 characters"):
        list(nlp.pipe([LONG]))
    nlp.set_error_handler(ignore_error)
    assert kb_ids(nlp.pipe([TEXTS[0], LONG, TEXTS[1]])) == EXPECTED[:2]


def test_a_pipeline_with_no_ner_must_ask_for_spotting(demo_kb):
    nlp = spacy.blank("en")
    nlp.add_pipe("cpsr", config={"kb": str(demo_kb)})
    with pytest.raises(DocumentError, match="no list of mentions"):
        nlp("Led Zeppelin")
    nlp.replace_pipe("cpsr", "cpsr", config={"kb": str(demo_kb), "spot": True})
    (doc,) = nlp.pipe(["🎸 Jimmy Page's band is Led Zeppelin."])
    assert [(span.text, span.kb_id_) for span in doc.ents] == [
        ("Jimmy Page", "Jimmy Page"),
        ("Led Zeppelin", "Led Zeppelin"),
    ]
