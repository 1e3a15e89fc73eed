"""A new field of an entity is declared in three classes, and nowhere else."""

import subprocess
import sys

import pytest

from tests.helpers.making import write_lines

# The classes are extended before the rest is imported, as editing their files would do.
SCRIPT = """
import msgspec
from cpsr import documents
from cpsr.builder import source
from cpsr.updates import messages

def extend(module, name, **options):
    fields, base = [("founded", int | None, None)], getattr(module, name)
    setattr(module, name, msgspec.defstruct(name, fields, bases=(base,), **options))

extend(documents, "Entity")
extend(source, "Page")
extend(messages, "EntityUpdate", tag="entity")
messages.Update = messages.EntityUpdate
messages._decode = msgspec.json.Decoder(messages.EntityUpdate).decode

from pathlib import Path
import numpy as np
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.finding import find_sources
from cpsr.updates.live_kb import LiveKB

build_kb(find_sources([Path("pages.jsonl"), Path("own.csv")]), Path("kb"))
kb = LiveKB("kb")
kb.add(messages.EntityUpdate("Zentrix", founded=2020), messages.EntityUpdate("Bonn", qid="Q586"))
numbers = [record.number for record in kb.find(["Bonn", "Ulm", "C1", "C2", "Zentrix"])]
print([entity.founded for entity in kb.entities(np.array(numbers))])
"""


@pytest.mark.slow
def test_a_new_field_is_carried_from_pages_tables_and_updates(tmp_path):
    write_lines(tmp_path / "pages.jsonl", [{"title": "Bonn", "founded": -11}, {"title": "Ulm"}])
    (tmp_path / "own.csv").write_text("id,title,Founded\nC1,Acme,1949\nC2,Apex,\n")
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout == "[-11, None, 1949, None, 2020]\n", run.stderr
