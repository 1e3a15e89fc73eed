"""A first run compiles on several cores, and a wrong list of kernels does no harm."""

import json

import numba
import numpy as np
import pytest

from cpsr.kernels import ahead, cache
from cpsr.kernels.compiler import kernel
from tests.kernels.signatures import current_signatures


@kernel
def first(values):
    return values[0]


def listed(name, *arguments, task="link"):
    return {"kernel": f"{__name__}:{name}", "tasks": [task], "arguments": arguments}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache, on a machine with two cores."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(ahead, "SIGNATURES", tmp_path / "signatures.json")
    monkeypatch.setattr(ahead, "cores", lambda: 2)
    numba.config.reload_config()
    cache._open_folders.cache_clear()
    cache.announce_compiling.cache_clear()
    yield tmp_path / "cpsr"
    monkeypatch.undo()
    numba.config.reload_config()
    cache._open_folders.cache_clear()


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_other_processes_fill_the_cache_and_pass_over_wrong_entries(
    start, folder, monkeypatch, caplog, capfd
):
    monkeypatch.setattr(ahead, "START_METHOD", start)
    calls = [
        listed("first", "int64"),
        listed("first", "int64 1C", "int64"),
        listed("removed", "int64 1C"),
        listed("first", f"{__name__}:REMOVED 1C"),
        listed("first", "int64 1C"),
        listed("first", "float32 1C readonly"),
        listed("first", "uint8 1C", task="demo"),
    ]
    ahead.SIGNATURES.write_text(json.dumps(calls))
    ahead.compile_ahead("link")
    assert len(list(folder.iterdir())) == 2
    assert first(np.array([7])) == 7
    assert first(np.frombuffer(bytes(4), np.float32)) == 0
    assert not first.stats.cache_misses
    assert (len(caplog.messages), capfd.readouterr()) == (1, ("", ""))

    ahead.SIGNATURES.write_text(json.dumps(calls[2:]))
    monkeypatch.delattr(ahead, "multiprocessing")  # with nothing left to do, it starts no process
    ahead.compile_ahead("link")


@pytest.mark.slow
def test_the_list_is_that_of_todays_kernels():
    def unordered(calls):
        return sorted(map(json.dumps, calls))

    stored = json.loads(ahead.SIGNATURES.read_bytes())
    assert unordered(stored) == unordered(current_signatures()), (
        "run `python -m tests.kernels.signatures`"
    )
