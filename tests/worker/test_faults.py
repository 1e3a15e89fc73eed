"""A short fault run. `tests.bench.operations` has the long one."""

import pytest

from tests.helpers.faults import CLEAN, FAULTS, LONG_SESSION, FaultRun, losses_when_committing_first

pytestmark = pytest.mark.slow


def test_stopping_joining_and_leaving_repeat_nothing(pipeline):
    run = FaultRun(pipeline, seed=1, burst=8_000, session=LONG_SESSION)
    run.strike(CLEAN)
    assert run.check() == (0, {})


def test_faults_lose_nothing_and_repeat_nothing_in_transactions(pipeline, mode):
    run = FaultRun(pipeline, seed=1, burst=8_000)
    run.strike([*FAULTS, FaultRun.remake_updates])
    duplicates, problems = run.check()
    assert problems == {}
    assert not (mode and duplicates)
    with pytest.raises(AssertionError, match="MSG_SIZE_TOO_LARGE"):
        pipeline.send_at_the_limit(b"", extra=1)


def test_the_checker_fails_if_the_commit_comes_before_the_delivery(pipeline):
    assert losses_when_committing_first(pipeline, seed=1) > 0
