"""Whatever fails, and wherever, a job that is recovered ends as an undisturbed one does."""

import pytest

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
