"""`cpsr kb upgrade`, on KBs that the released commit wrote."""

import os
import shutil
from itertools import count

import numpy as np
import pytest

from cpsr import CpsrError, KBError, Linker
from cpsr.builder.upgrade import upgrade_kb
from cpsr.builder.workspace import workspace_for
from cpsr.kb.manifest import read_manifest
from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.tables import TABLES, BuildStage, Loading, Table
from cpsr.kb.verify import verify_kb
from tests.helpers.making import cpsr, names, titles
from tests.helpers.small_kb import build, edited_manifest, unpack_released

NO_STAGE = BuildStage("later", "")


@pytest.fixture
def released(tmp_path):
    return unpack_released(tmp_path)


def listing(kb):
    return sorted(path.name for path in kb.iterdir())


def test_an_upgrade_mends_the_senses_under_a_running_reader(released):
    kb = released / "kb-own"
    reader, before = Linker.open(kb, method="prior"), read_manifest(kb)
    assert upgrade_kb(kb) == ["names", "common_senses", "rare_names", "affixes"]
    after = verify_kb(kb)
    assert after.counts == before.counts
    assert after.content_id != before.content_id
    assert listing(kb) == [after.folder, "manifest.json"]
    for linker in (reader, Linker.open(kb, method="prior")):
        assert titles(linker.link(names("Led", "London"))) == ["Zentrix Labs", "London"]
        assert linker.kb.optional_array("views").any()
    assert upgrade_kb(kb) == []
    assert read_manifest(kb) == after


def test_the_mended_kb_answers_as_a_new_build_does(released):
    upgrade_kb(released / "kb-own")
    build(released / "new", released / "pages.jsonl", released / "own.csv")
    linkers = (Linker.open(released / name, method="prior") for name in ("kb-own", "new"))
    upgraded, new = (titles(each.link(names("Led", "Zentrix Labs", "London"))) for each in linkers)
    assert upgraded == new == ["Zentrix Labs", "Zentrix Labs", "London"]


def test_a_kb_with_nothing_to_mend_keeps_its_files_and_its_content_id(released, monkeypatch):
    for name in ("rare_names", "affixes"):
        monkeypatch.setitem(TABLES, name, TABLES[name]._replace(derive=None))
    before = read_manifest(released / "kb")
    assert upgrade_kb(released / "kb")
    after = verify_kb(released / "kb")
    assert (after.content_id, after.folder) == (before.content_id, before.folder)
    assert (after.tables["names"].version, bool(after.checksum)) == (TABLES["names"].version, True)


def upgrade_and_die(kb, step):
    """Upgrade in a child that dies, with no clean-up, before its `step`th change of a name."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps = count()

    def fatal(call):
        return lambda *a, **k: os._exit(9) if next(steps) == step else call(*a, **k)

    try:
        os.replace, os.rmdir = fatal(os.replace), fatal(os.rmdir)
        upgrade_kb(kb)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["kb", "kb-own"])
def test_a_kill_at_any_step_leaves_a_whole_kb_that_a_rerun_upgrades(released, name):
    for step in count():
        kb = shutil.copytree(released / name, released / f"killed-{step}")
        status = upgrade_and_die(kb, step)
        assert status in (0, 9)
        assert KnowledgeBase(kb).find(["London"])[0].title == "London"
        upgrade_kb(kb)
        assert listing(kb) == [verify_kb(kb).folder, "manifest.json"]
        if status == 0:
            break
    assert step > 3


@pytest.mark.parametrize("name", ["kb", "kb-own"])
def test_a_damaged_kb_is_not_given_new_checksums(released, name):
    kb = released / name
    before, views = read_manifest(kb), next(kb.rglob("views.npy"))
    views.write_bytes(views.read_bytes()[:-1] + b"\x01")
    with pytest.raises(KBError, match=r"damaged.*views.npy"):
        upgrade_kb(kb)
    assert read_manifest(kb) == before
    assert listing(kb) == [before.folder, "manifest.json"]


def test_an_upgrade_is_refused_beside_a_build_or_with_an_unknown_table(released):
    kb = released / "kb-own"
    with workspace_for(kb, None), pytest.raises(CpsrError, match="another build or upgrade"):
        upgrade_kb(kb)
    with edited_manifest(kb) as manifest:
        manifest["tables"]["later"] = {"version": 1, "rows": 0}
    with pytest.raises(CpsrError, match="does not know, `later`"):
        upgrade_kb(kb)


def derive_array(old, writer):
    writer.array("later", old.array("profiles")["links"] * 2)
    return True


def derive_records(old, writer):
    writer.table("later", [(b"key", b"value")])
    return True


@pytest.mark.parametrize("load", Loading)
def test_a_new_optional_table_leaves_older_kbs_whole(released, monkeypatch, load):
    table = Table("later", NO_STAGE, load, required=False)
    if load is Loading.ON_OPENING:  # it must be a field of `Arrays`, so one of those stands in
        table = table._replace(field="word_weights", default=np.zeros(3))
    monkeypatch.setitem(TABLES, "later", table)
    kb = KnowledgeBase(released / "kb")
    assert kb.optional_array("later") is None
    assert (kb.arrays.word_weights is table.default) == (load is Loading.ON_OPENING)
    assert "later" not in upgrade_kb(released / "kb-own")


@pytest.mark.parametrize(
    ("load", "derive"),
    [(Loading.ON_FIRST_USE, "derive_array"), (Loading.ROCKSDB, "derive_records")],
)
def test_a_new_required_table_asks_for_the_upgrade_that_adds_it(
    released, monkeypatch, load, derive
):
    monkeypatch.setitem(
        TABLES, "later", Table("later", NO_STAGE, load, derive=f"{__name__}:{derive}")
    )
    with pytest.raises(KBError, match=r"lacks the table `later`.*cpsr kb upgrade"):
        KnowledgeBase(released / "kb")
    assert "later" in upgrade_kb(released / "kb")
    kb = KnowledgeBase(released / "kb")
    if load is Loading.ROCKSDB:
        assert kb._folder.get("later", [b"key"]) == [b"value"]
    else:
        assert kb.optional_array("later").sum() == 2 * kb.manifest.counts.links
    monkeypatch.undo()
    assert "later" in verify_kb(released / "kb").tables  # a release without it still reads the KB


def test_a_version_that_is_no_longer_read_asks_for_the_upgrade(released, monkeypatch):
    monkeypatch.setitem(TABLES, "names", TABLES["names"]._replace(oldest_readable=2))
    with pytest.raises(KBError, match=r"`names` has version 1.*cpsr kb upgrade"):
        KnowledgeBase(released / "kb")
    upgrade_kb(released / "kb")
    assert KnowledgeBase(released / "kb").find(["London"])[0]


@pytest.mark.slow
def test_the_command(released):
    kb = released / "kb-own"
    assert b"cpsr kb upgrade" in cpsr("kb", "verify", "--kb", kb).stderr
    assert b"upgraded names" in cpsr("kb", "upgrade", "--kb", kb).stdout
    assert b"up to date" in cpsr("kb", "upgrade", "--kb", kb).stdout
    assert cpsr("kb", "verify", "--kb", kb).returncode == 0
    assert b"no KB at" in cpsr("kb", "upgrade", "--kb", released / "none").stderr
    assert not (released / "none").exists()
