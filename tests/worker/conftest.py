import pytest


@pytest.fixture(params=["at least once", "exactly once"])
def mode(request, monkeypatch):
    """Runs a test in each delivery mode. True under `--exactly-once`."""
    monkeypatch.setenv("CPSR_EXACTLY_ONCE", str(request.param == "exactly once"))
    return request.param == "exactly once"
