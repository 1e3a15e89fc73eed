"""The order of a name's senses, however they were added."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.pages import in_memory
from cpsr.kb.records import AS_WORD, SENSE, TITLE_START
from cpsr.kb.senses import sort_senses
from cpsr.kb.verify import verify_kb
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import Alias, EntityUpdate
from tests.helpers.making import built_in, demo_pages, names, titles

LINKS = st.lists(st.sampled_from([0, 1, 2, 5000, 2**32 - 1]), min_size=3, max_size=3)


@given(st.lists(st.none() | LINKS, max_size=12))
def test_whole_names_come_first_from_the_most_linked_and_ties_stay(counts):
    rows = [(n, each or [0] * 3, AS_WORD if each else TITLE_START) for n, each in enumerate(counts)]
    senses = np.array(rows, SENSE)
    sort_senses(senses)
    expected = sorted(rows, key=lambda row: (row[2] != AS_WORD, -sum(row[1])))
    assert senses["entity"].tolist() == [row[0] for row in expected]


# In the demo corpus, `Led` is only a part of a title, and `Page` has linked senses.
@pytest.mark.parametrize("name", ["Led", "Page"])
def test_a_live_alias_comes_before_the_names_other_senses(demo_kb, name):
    kb = LiveKB(demo_kb)
    kb.add(EntityUpdate("Zentrix Labs"), Alias(name, "Zentrix Labs"))
    assert titles(Linker.open(kb, method="prior").link(names(name))) == ["Zentrix Labs"]


def test_an_own_entitys_alias_comes_before_the_parts_of_titles(tmp_path):
    own = EntityUpdate("Zentrix Labs", id="1", aliases=["Led"])
    build_kb([in_memory(demo_pages()), built_in(own)], tmp_path / "kb")
    verify_kb(tmp_path / "kb")
    linker = Linker.open(tmp_path / "kb", method="prior")
    assert titles(linker.link(names("Led"))) == ["Zentrix Labs"]
