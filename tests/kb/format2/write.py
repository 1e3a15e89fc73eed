"""Writes the files of `format2.tar.xz` into the current folder. Run it under commit 03e8ffb."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
from cpsr_workers.demo.samples import DOCUMENTS, sample_pages

OWN_ENTITIES = """\
id,title,aliases,type
C1,Seattle Software,Seattle,company
C2,Page Industries,Page,company
C3,Zentrix Labs,Led|ZTX,company
"""


def cpsr(*arguments):
    command = [sys.executable, "-m", "cpsr", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def as_gold(page):
    mentions = [{"start": x.start, "end": x.end, "gold": x.target} for x in page.links]
    return {"id": page.title, "text": page.text, "mentions": mentions}


pages = [msgspec.structs.replace(page, views=len(page.text)) for page in sample_pages()]
write_lines("pages.jsonl", msgspec.to_builtins(pages))
write_lines("gold.jsonl", map(as_gold, pages))
Path("own.csv").write_text(OWN_ENTITIES)
Path("documents.jsonl").write_bytes(DOCUMENTS.read_bytes())
cpsr("kb", "build", "pages.jsonl", "--out", "kb")
cpsr("kb", "build", "pages.jsonl", "own.csv", "--out", "kb-own")
cpsr("train", "gold.jsonl", "--kb", "kb", "--out", "model.json")
linked = cpsr("link", "documents.jsonl", "--kb", "kb", "--model", "model.json")
Path("results.jsonl").write_bytes(linked)
