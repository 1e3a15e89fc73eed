"""The cache of compiled kernels works wherever cpsr is installed, and runs no doubtful code."""

import os

import numba
import numpy as np
import pytest

from cpsr.kernels import cache
from cpsr.kernels.compiler import kernel


def start(values=(1, 2), factor=2):
    """Call a kernel as a new process would, and say whether it came from the cache."""
    cache._open_folders.cache_clear()

    @kernel
    def scaled_sum(values):
        return factor * values.sum()

    assert scaled_sum(np.array(values)) == factor * sum(values)
    return "loaded" if scaled_sum.stats.cache_hits else "compiled"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    numba.config.reload_config()
    cache._warn_once.cache_clear()
    yield
    monkeypatch.undo()
    numba.config.reload_config()
    cache._open_folders.cache_clear()


@pytest.fixture
def chosen(tmp_path):
    return tmp_path / "chosen" / "cpsr"


@pytest.fixture
def temporary(tmp_path):
    return tmp_path / f"cpsr-kernels-{os.geteuid()}"


def test_each_signature_and_closure_is_compiled_once(chosen):
    calls = [{}, {"values": (1.5, 2.5)}, {"factor": 3}]
    assert [start(**each) for each in calls * 2] == ["compiled"] * 3 + ["loaded"] * 3
    assert len(list(chosen.iterdir())) == 3


def test_compiling_is_announced_once_and_loading_is_not(caplog):
    for announcements in (1, 0):
        cache.announce_compiling.cache_clear()
        caplog.clear()
        start(), start(factor=3)
        assert caplog.text.count("cpsr is compiling") == announcements


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda x: x[: len(x) // 2], lambda x: x[:900] + bytes(99 * [7]) + x[999:]],
    ids=["emptied", "cut short", "overwritten"],
)
def test_a_damaged_entry_is_mended(chosen, damage):
    start()
    (entry,) = chosen.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [start(), start()] == ["compiled", "loaded"]


def test_a_read_only_cache_is_read_and_a_private_folder_takes_the_rest(
    chosen, temporary, monkeypatch
):
    start()
    # Permissions do not stop root, who may be running this.
    monkeypatch.setattr(os, "access", lambda path, _: path != chosen)
    monkeypatch.setattr(os, "replace", refusing(os.replace, chosen))
    assert [start(), start(factor=3), start(factor=3)] == ["loaded", "compiled", "loaded"]
    assert [len(list(each.iterdir())) for each in (chosen, temporary)] == [1, 1]
    assert temporary.stat().st_mode & 0o777 == 0o700


def refusing(replace, folder):
    def refuse(*names, **descriptors):
        if os.path.samestat(os.fstat(descriptors["dst_dir_fd"]), folder.stat()):
            raise PermissionError
        replace(*names, **descriptors)

    return refuse


@pytest.mark.parametrize("mode", [0o775, 0o757, 0o1777])
def test_a_folder_that_others_can_write_to_is_not_used(chosen, temporary, mode):
    start()
    chosen.chmod(mode)
    assert [start(), start()] == ["compiled", "loaded"]
    assert len(list(temporary.iterdir())) == 1


def test_with_no_safe_folder_kernels_still_run(tmp_path, temporary, caplog):
    (tmp_path / "chosen").touch()
    (tmp_path / "elsewhere").mkdir()
    temporary.symlink_to(tmp_path / "elsewhere")
    assert [start(), start()] == ["compiled", "compiled"]
    assert list((tmp_path / "elsewhere").iterdir()) == []
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1
