"""Rerunning a trigger run starts what is owed, with the same values, and only once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace.app import load
from headrace.errors import HeadraceError
from headrace.runs import queues
from headrace.triggering import control
from tests.support.factories import pipeline, wait
from tests.triggers.rig import (
    MAIN,
    blob_event,
    call,
    on_blobs,
    on_orders,
    order,
    schedule,
    tumbling,
)

ONE_AT_A_TIME = MAIN | {"concurrency": 1}
KINDS = {
    "schedule": (schedule(), lambda rig, n: rig.tick(f"00:{5 * n:02}"), "00:10"),
    "window": (tumbling(), lambda rig, n: rig.tick(f"{n + 1:02}:00"), "02:00"),
    "blob": (
        on_blobs(),
        lambda rig, n: send(rig, blob_event(f"raw/in/blobs/{n}")),
        "raw/in/blobs|2",
    ),
    "custom": (on_orders(), lambda rig, n: send(rig, order(n)), "2"),
}


def send(rig, event):
    return load("triggers.events").receive(rig.runtime, event)["triggerRuns"]


def failed(rig):
    (run,) = (run for run in rig.history() if run.status == "Failed")
    return run.trigger_run_id


def rerun(rig, trigger_run_id):
    return control.rerun(rig.runtime, "T", trigger_run_id)


@pytest.mark.parametrize(("trigger", "occur", "value"), KINDS.values(), ids=KINDS)
def test_a_firing_that_met_a_full_queue_is_rerun_once(rig, monkeypatch, trigger, occur, value):
    monkeypatch.setattr(queues, "MAX_QUEUED", 1)
    rig.deploy(T=trigger, pipelines=ONE_AT_A_TIME)
    for number in range(3):
        occur(rig, number)
    asked, before = failed(rig), rig.started()

    rig.deploy()
    with ThreadPoolExecutor(4) as pool:
        (answer,) = set(pool.map(lambda _: rerun(rig, asked), range(4)))
    rig.end()
    assert rerun(rig, asked) == answer
    occur(rig, 2)

    assert (len(before), rig.started()) == (2, [*before, value])
    (shown,) = (run for run in rig.history() if run.trigger_run_id == answer)
    assert (shown.status, shown.triggered_pipelines) == (
        "Succeeded",
        {"Main": rig.runs()[2].run_id},
    )


def test_a_rerun_that_can_t_start_either_says_why_and_can_be_asked_for_again(rig):
    rig.deploy(T=on_orders(), pipelines={"Other": MAIN})
    send(rig, order(1))
    with pytest.raises(HeadraceError, match="There is no pipeline 'Main'"):
        rerun(rig, failed(rig))
    rig.deploy(T=on_orders())
    rerun(rig, failed(rig))
    assert rig.started() == ["1"]


@pytest.mark.parametrize("reordered", [False, True])
def test_only_the_pipelines_that_didn_t_start_are_started(rig, reordered):
    calls = [call("Late", x="late"), call(x="first"), call("Late", x="later")]
    rig.deploy(T=schedule("Minute", 5, *calls))
    rig.tick("00:00")
    mended = (
        schedule("Minute", 5, *calls[1:], calls[0]) if reordered else schedule("Minute", 5, *calls)
    )
    rig.deploy(T=mended, pipelines={"Main": MAIN, "Late": MAIN})
    rig.engine.moment = rig.engine.moment.replace(minute=3)
    rerun(rig, failed(rig))
    assert sorted(rig.started()) == ["first", "late", "later"]
    assert len({str(run.invoked_by) for run in rig.runs()}) == 1
    assert len(rig.history()[0].triggered_pipelines) == 3


def test_an_event_s_secret_isn_t_kept_so_sending_it_again_is_the_rerun(rig):
    given = call(x="@triggerBody().event.data.order", pin="@triggerBody().event.data.code")
    declared = {"x": "string", "pin": "securestring"}
    event = order(1, data={"order": 1, "code": "a-private-value"})
    broken = pipeline(wait("W", "@pipeline().parameters.nope"), parameters=declared)
    rig.deploy(T=on_orders(given), pipelines=broken)
    send(rig, event)
    assert not any(b"a-private-value" in stored.value for stored in rig.storage.scan(""))

    rig.deploy(T=on_orders(given), pipelines=pipeline(wait("W"), parameters=declared))
    with pytest.raises(HeadraceError, match="send the same event again"):
        rerun(rig, failed(rig))
    assert [[run["status"] for run in send(rig, event)] for _ in range(2)] == [["Succeeded"], []]
    assert rig.started() == ["1"]


def test_what_isn_t_a_failed_firing_is_refused(rig):
    rig.deploy(T=schedule())
    rig.tick("00:00")
    with pytest.raises(HeadraceError, match="Rerun their runs instead"):
        rerun(rig, rig.history()[0].trigger_run_id)
    with pytest.raises(HeadraceError, match="has no run 'other'"):
        rerun(rig, "other")
    rig.tick("09:00")
    with pytest.raises(HeadraceError, match="only counts occurrences that were missed"):
        rerun(rig, failed(rig))


def test_a_window_whose_rerun_failed_is_rerun_from_its_latest_trigger_run(rig):
    rig.deploy(T=tumbling())
    rig.tick("01:00")
    rig.end(status="Failed")
    second = rerun(rig, first := failed(rig))
    rig.end(status="Failed")
    with pytest.raises(HeadraceError, match=f"was rerun as {second}"):
        rerun(rig, first)
    third = rerun(rig, second)
    assert rig.started() == ["00:00"] * 3
    assert {run.trigger_run_id: run.properties.get("RerunAs") for run in rig.history()} == {
        first: second,
        second: third,
        third: None,
    }
