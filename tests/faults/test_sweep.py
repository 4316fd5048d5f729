"""Whatever fails, and wherever, a job that is recovered ends as an undisturbed one does."""

import pytest

from headrace.copying import shares
from tests.faults.jobs import JOBS
from tests.faults.sweep import Sweep


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sandbox", "Azurite"])
@pytest.mark.parametrize("name", JOBS)
def test_a_fault_at_any_operation_loses_and_doubles_nothing(
    request, monkeypatch, tmp_path, server, name, store
):
    job, recoveries = JOBS[name], [("error", "retry"), ("kill", "rerun")]
    if store == "sandbox":
        recoveries += [("kill", "redelivery")]
        recoveries += [("error", "new run"), ("kill", "new run")] * job.new_run
    azurite = request.getfixturevalue("azurite") if store == "Azurite" else None
    struck = Sweep(monkeypatch, tmp_path, job, server, azurite).run(recoveries)
    assert any(point.startswith("after") for point in struck)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["move, flattened", "move into a table"])
def test_a_move_in_shares_loses_and_doubles_nothing(monkeypatch, tmp_path, server, name):
    monkeypatch.setattr(shares, "is_many", bool)
    monkeypatch.setattr(shares, "FILES_PER_SHARE", 1)
    monkeypatch.setattr("headrace.runs.shares._AT_ONCE_LOCALLY", 1)
    recoveries = [("error", "retry"), ("kill", "new run"), ("kill", "redelivery")]
    assert "after delete" in Sweep(monkeypatch, tmp_path, JOBS[name], server).run(recoveries)
