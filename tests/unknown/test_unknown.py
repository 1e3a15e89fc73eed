"""`cpsr unknown`, on results in files."""

import csv
import gzip
import json

import pyarrow.parquet as pq
import pytest

from cpsr import CpsrError, Linker
from cpsr_workers.commands.unknown import list_unknown
from tests.helpers.making import cpsr, document, encode, titles, write_lines


def linked(linker, texts):
    sent = [encode(document(text, id=f"d{number}")) for number, text in enumerate(texts)]
    return list(map(json.loads, linker.link_messages(sent)))


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def rows_of(tmp_path):
    """The rows of the table for some results, or for a file of them."""

    def rows_of(results, top=300):
        if isinstance(results, list):
            results = write_lines(tmp_path / "results.jsonl", results)
        (out := tmp_path / "unknown.csv").unlink(missing_ok=True)
        list_unknown([results], top, out)
        return read_rows(out)

    return rows_of


NEWS = [
    "[Zentrix Labs|ORG] opened in [Peru|LOC] in [1979|DATE].",
    "[Zentrix Labs Ltd|ORG] hired [Ilka Vorn|PER] in [Peru|LOC]. [Zentrix|ORG] is pleased.",
    "[Led Zeppelin] played.",
    "[ZENTRIX LABS] left [Peru|LOC] for [London|LOC].",
]


def test_a_row_has_the_counts_variants_type_entities_and_samples_of_a_name(linker, rows_of):
    results = linked(linker, NEWS)
    assert [row["title"] for row in rows_of(results)] == ["Zentrix Labs", "Ilka Vorn"]
    assert rows_of(results, top=1) == [
        {
            "id": f"nil-{results[0]['annotations'][0]['cluster']}",
            "title": "Zentrix Labs",
            "type": "organisation",
            "aliases": "Zentrix|Zentrix Labs Ltd",
            "related": "Peru|London",
            "same_as": "",
            "documents": "3",
            "recent": "1",
            "mentions": "4",
            "novelty": "1.0",
            "nearest": "",
            "samples": "d3|d1|d0",
        }
    ]


def test_the_table_links_its_names_once_it_is_laid_over_the_kb(linker, rows_of, tmp_path):
    rows_of(linked(linker, [*NEWS, "[Quell, Vorn; Zyx|ORG] is in [Peru]."]))
    updated = Linker.open(linker.kb.path, overlay=[tmp_path / "unknown.csv"])
    found = titles(updated.link(document(NEWS[1] + " [Quell, Vorn; Zyx|ORG] too.")))
    assert found == ["Zentrix Labs", "Ilka Vorn", "Peru", "Zentrix Labs", "Quell, Vorn; Zyx"]


def test_a_rising_name_comes_before_a_steady_one_and_a_fading_one(linker, rows_of):
    texts = ["[Fading Name]"] * 12 + ["[Peru]"] * 36 + ["[Rising Name]"] * 8
    texts = [text + " [Steady Name]" * (at % 5 == 0) for at, text in enumerate(texts)]
    found = [(row["title"], row["documents"]) for row in rows_of(linked(linker, texts))]
    assert found == [("Rising Name", "8"), ("Steady Name", "12"), ("Fading Name", "12")]


def test_a_name_that_the_kb_may_have_comes_after_a_new_one(rows_of):
    guess = {"title": "Kashmir (song)", "confidence": 0.3}
    doubtful = {"text": "Kashmir", "alternatives": [guess, guess | {"title": "Kashmir"}]}
    results = [{"id": n, "annotations": [doubtful, {"text": "Zyx"}]} for n in range(4)]
    found = [(row["title"], row["novelty"], row["nearest"]) for row in rows_of(results)]
    assert found == [("Zyx", "1.0", ""), ("Kashmir", "0.4", "Kashmir (song)")]


def test_doubtful_links_add_to_a_name_that_is_also_nil(rows_of):
    def linked_to(title, confidence, text="Zyx Labs"):
        return {"text": text, "entity": {"title": title}, "confidence": confidence}

    annotations = [[{"text": "Zyx Labs"}], [linked_to("Zyx", 0.4)], [linked_to("Zyx", 0.9)]]
    annotations.append([linked_to("Kashmir (song)", 0.4, "Kashmir")])
    (row,) = rows_of([{"id": n, "annotations": each} for n, each in enumerate(annotations)])
    found = [row[name] for name in ("title", "documents", "novelty", "nearest", "related")]
    assert found == ["Zyx Labs", "2", "0.8", "Zyx", ""]


@pytest.mark.parametrize(
    ("full", "other"),
    [
        ("Ilka Vorn|PER", "Vorn|PER"),
        ("Quell Water Board|ORG", "QWB|ORG"),
        ("Quell International Airport", "Quell Airport"),
        ("Mohammed Zyxsky|PER", "Muhamad Zyxskiy|PER"),
        ("Quelly", "Quellian"),
        ("zyx drone", "zyx drones"),
    ],
)
def test_forms_of_a_name_in_other_documents_are_one_row(linker, rows_of, full, other):
    (row,) = rows_of(linked(linker, [f"[{each}] in [Peru]." for each in (full, full, other)]))
    assert [row["title"], row["aliases"]] == [each.partition("|")[0] for each in (full, other)]


@pytest.mark.parametrize(
    "texts",
    [
        ["[Ilka Vorn|PER] in [Peru].", "[Vorn|PER] in [London]."],
        ["[Ilka Vorn|PER] in [Peru].", "[Tamo Vorn|PER] in [Peru].", "[Vorn|PER] in [Peru]."],
        ["[Maria Zyxi|PER] in [Peru].", "[Mario Zyxi|PER] in [Peru]."],
        ["[Quellia|LOC] and [Peru].", "[Bank of Quellia|ORG] and [Peru]."],
        ["[Zyx Prize for Fiction] in [Peru].", "[Zyx Prize for Non-Fiction] in [Peru]."],
    ],
)
def test_names_that_may_differ_stay_apart(linker, rows_of, texts):
    assert len(rows_of(linked(linker, texts))) == len(texts)


def test_a_redelivered_document_counts_once_and_as_it_was_last_linked(linker, rows_of):
    results = linked(linker, NEWS)
    assert rows_of([*results, *results, {"id": 9, "error": "a failure"}]) == rows_of(results)
    relinked = json.loads(json.dumps(results[1]))
    relinked["annotations"][1]["entity"] = {"title": "Ilka Vorn"}
    assert [row["title"] for row in rows_of([*results, relinked])] == ["Zentrix Labs"]
    assert rows_of([results[0] | {"id": None}] * 3)[0]["documents"] == "3"


def test_results_that_have_no_keys_give_the_same_table(linker, rows_of):
    results = linked(linker, NEWS)
    expected = rows_of(results)
    for annotation in (each for result in results for each in result["annotations"]):
        annotation.pop("cluster", None)
    assert rows_of(results) == expected


def test_parquet_and_compressed_files_give_the_same_table(linker, rows_of, tmp_path):
    sent = [document(text, id=f"d{number}") for number, text in enumerate(NEWS)]
    columns = {name: [each[name] for each in sent] for name in sent[0]}
    (folder := tmp_path / "linked").mkdir()
    pq.write_table(linker.link_arrow(columns), folder / "part.parquet")
    lines = b"\r\n\r\n".join(map(encode, linked(linker, NEWS)))
    (packed := tmp_path / "results.jsonl.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + lines))
    assert rows_of(folder) == rows_of(packed) == rows_of(linked(linker, NEWS))


def test_a_name_stays_text_in_a_spreadsheet_and_in_a_terminal(rows_of, tmp_path, capsys):
    results = [{"id": "=1+1", "annotations": [{"text": '=HYPERLINK("x")\x1b[2J'}]}]
    (row,) = rows_of(results)
    assert row["title"].startswith("'=HYPERLINK") and row["samples"] == "'=1+1"
    list_unknown([tmp_path / "results.jsonl"], 5, None)
    assert '=HYPERLINK("x") [2J' in capsys.readouterr().out


def test_no_results_and_no_nils_give_an_empty_table(linker, rows_of):
    assert rows_of([]) == rows_of(linked(linker, ["[Peru] in [1979|DATE]."])) == []


def test_documents_are_refused_and_an_edited_table_is_kept(rows_of, tmp_path):
    with pytest.raises(CpsrError, match="line 1: it has no `annotations`"):
        rows_of([document("[Peru]")])
    (edited := tmp_path / "edited.csv").write_text("my edits")
    with pytest.raises(CpsrError, match="may hold your edits"):
        list_unknown([tmp_path / "results.jsonl"], 5, edited)
    assert edited.read_text() == "my edits"


@pytest.mark.slow
def test_the_command_reads_a_pipe(linker):
    printed = cpsr("unknown", stdin=b"\n".join(map(encode, linked(linker, NEWS))))
    assert printed.stdout.splitlines()[2].split()[:3] == [b"Zentrix", b"Labs", b"organisation"]
    assert printed.stderr.endswith(b"cpsr: 2 names from 4 documents\n")
