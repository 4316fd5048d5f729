import pytest

from headrace.definitions.factory import NotDefined
from headrace.errors import HeadraceError
from headrace.runs.records import ActivityRun, Failure, changed
from headrace.triggering import control, history
from headrace.triggering.windows import advance_after
from tests.triggers.rig import at, call, tumbling

RETRY = {"count": 2, "intervalInSeconds": 60}


def after(name, **more):
    reference = {"referenceName": name, "type": "TriggerReference"}
    return {
        "type": "TumblingWindowTriggerDependencyReference",
        "referenceTrigger": reference,
    } | more


def after_itself(offset="-01:00:00", **more):
    return {"type": "SelfDependencyTumblingWindowTriggerReference", "offset": offset} | more


def rerun(rig, start, name="T"):
    return control.rerun(rig.runtime, name, rig.window(start, name).trigger_run_id)


def test_a_backfill_goes_oldest_first_within_its_concurrency_and_needs_no_more_ticks(rig):
    rig.deploy(T=tumbling(maxConcurrency=2))
    rig.tick("05:30")
    assert rig.running() == ["00:00", "01:00"]
    rig.end("01:00")
    assert rig.running() == ["00:00", "02:00"]
    while rig.running():
        rig.end()
    assert rig.started() == ["00:00", "01:00", "02:00", "03:00", "04:00"]
    assert {run.status for run in rig.history()} == {"Succeeded"}
    assert control.get_trigger(rig.runtime, "T").next_firings[0] == at("06:00")


def test_a_delay_puts_off_the_run_but_not_the_window_s_bounds(rig):
    bounds = "@{trigger().outputs.windowStartTime} @{trigger().outputs.windowEndTime}"
    rig.deploy(T=tumbling(bounds, startTime="2027-03-01T00:10:10Z", delay="00:10:00"))
    rig.tick("01:20:09")
    assert rig.started() == []
    rig.tick("01:20:10")
    assert rig.started() == ["2027-03-01T00:10:10.0000000Z 2027-03-01T01:10:10.0000000Z"]


def test_monthly_windows_keep_to_their_day(rig):
    day = "@substring(trigger().outputs.windowEndTime, 0, 10)"
    rig.deploy(T=tumbling(day, frequency="Month", startTime="2026-12-31T00:00:00Z"))
    rig.tick("2027-04-29 00:00")
    assert rig.started() == ["2027-01-31", "2027-02-28", "2027-03-31"]


def test_a_later_end_time_keeps_the_windows_that_are_done(rig):
    for end in ("02:00", "03:30"):
        rig.deploy(T=tumbling(endTime=f"2027-03-01T{end}:00Z"))
        rig.tick("09:00")
        rig.end()
    assert rig.started() == ["00:00", "01:00", "02:00"]


def test_windows_that_have_run_can_t_be_moved(rig):
    rig.deploy(T=tumbling())
    rig.tick("01:00")
    rig.deploy(T=tumbling(interval=2))
    rig.tick("09:00")
    assert rig.started() == ["00:00"]
    assert "interval 1, which can't change" in control.get_trigger(rig.runtime, "T").problems[0]


def test_retries_wait_reuse_the_parameters_and_run_out(rig):
    rig.deploy(T=tumbling("@concat(guid(), utcNow())", retryPolicy=RETRY))
    rig.tick("01:00")
    for attempts in (1, 2):
        rig.end(status="Failed")
        rig.tick(seconds=59)
        assert (len(rig.started()), rig.window("00:00").status) == (attempts, "Inprogress")
        rig.tick(seconds=1)
    rig.end(status="Failed")
    rig.tick(minutes=10)
    (ended,) = rig.history()
    assert (len(rig.started()), len(set(rig.started()))) == (3, 1)
    assert (ended.status, ended.message) == ("Failed", "It broke.")
    assert ended.triggered_pipelines == {"Main": rig.runs()[-1].run_id}


@pytest.mark.parametrize(("status", "runs"), [("Cancelled", 1), ("Interrupted", 2)])
def test_an_interrupted_run_is_retried_and_a_cancelled_one_isn_t(rig, status, runs):
    rig.deploy(T=tumbling(retryPolicy=RETRY))
    rig.tick("01:00")
    rig.end(status=status)
    rig.tick(minutes=5)
    assert len(rig.started()) == runs


@pytest.mark.parametrize("in_a_child", [False, True])
def test_a_run_that_may_have_taken_effect_isn_t_retried(rig, in_a_child):
    rig.deploy(T=tumbling(retryPolicy=RETRY))
    rig.tick("01:00")
    (run,), log = rig.runs(), rig.runtime.log
    lost = ActivityRun(
        activity_run_id="a",
        pipeline_run_id="child" if in_a_child else run.run_id,
        activity_name="Post",
        activity_type="WebActivity",
        status="Failed",
        activity_run_start=run.run_start,
        scope="top",
        error=Failure(error_code="OutcomeUnknown", message=""),
    )
    calling = changed(lost, activity_run_id="b", pipeline_run_id=run.run_id)
    failure = Failure(error_code="Failed", message="")
    log.create(
        changed(run, run_id="child", invoked_by=changed(run.invoked_by, pipeline_run_id=run.run_id))
    )
    log.record([lost, changed(calling, output={"pipelineRunId": "child"}, error=failure)])
    rig.end(status="Failed")
    rig.tick(minutes=5)
    assert len(rig.started()) == 1
    assert "may have taken effect" in rig.window("00:00").message


def test_a_window_that_can_t_start_fails_and_can_be_rerun_on_new_definitions(rig):
    rig.deploy(T=tumbling() | {"pipeline": call(count="many")})
    rig.tick("02:00")
    assert [(r.status, r.triggered_pipelines) for r in rig.history()] == [("Failed", {})] * 2
    rig.deploy(T=tumbling() | {"runtimeState": "Stopped"})
    again = rerun(rig, "01:00")
    with pytest.raises(HeadraceError, match="hasn't ended"):
        rerun(rig, "01:00")
    with pytest.raises(NotDefined, match="has no run 'other'"):
        control.rerun(rig.runtime, "T", "other")
    rig.end()
    assert rig.started() == ["01:00"]
    assert (rig.window("01:00").trigger_run_id, rig.window("01:00").status) == (again, "Succeeded")


def test_a_stopped_trigger_sees_its_runs_out_and_catches_up_when_started(rig):
    rig.deploy(T=tumbling(maxConcurrency=1))
    rig.tick("02:00")
    control.stop_trigger(rig.runtime, "T")
    rig.end()
    rig.tick("03:00")
    assert (rig.started(), rig.window("00:00").status) == (["00:00"], "Succeeded")
    control.start_trigger(rig.runtime, "T")
    rig.tick("03:01")
    rig.end()
    assert rig.started() == ["00:00", "01:00", "02:00"]


def test_a_dependent_waits_for_every_upstream_window_in_its_period(rig):
    rig.deploy(Up=tumbling(), Down=tumbling(interval=2, dependsOn=[after("up")]))
    rig.tick("04:00")
    rig.end("00:00", "02:00", "03:00", of="Up")
    assert rig.started("Down") == ["02:00"]
    waiting = rig.window("00:00", "Down")
    assert (waiting.status, waiting.message) == ("Inprogress", "Waiting for its dependencies.")
    rig.end("01:00", status="Failed", of="Up")
    rig.tick(minutes=1)
    assert rig.window("00:00", "Down").dependency_status == {"up": "Failed"}
    rerun(rig, "01:00", "Up")
    rig.end(of="Up")
    assert rig.started("Down") == ["02:00", "00:00"]


def test_an_offset_and_a_size_move_the_period(rig):
    period = after("Up", offset="-01:00:00", size="03:00:00")
    rig.deploy(Up=tumbling(), Down=tumbling(dependsOn=[period]))
    rig.tick("05:00")
    rig.end("00:00", status="Failed", of="Up")
    rig.end(of="Up")
    assert rig.started("Down") == ["02:00", "03:00"]


def test_waiting_fails_after_seven_days(rig):
    once = {"endTime": "2027-03-01T01:00:00Z"}
    rig.deploy(Up=tumbling(**once), Down=tumbling(dependsOn=[after("Up")], **once))
    rig.tick("01:00")
    rig.end(status="Failed")
    rig.tick(days=6, hours=23)
    assert history.prune(rig.runtime, rig.engine.now())
    assert rig.window("00:00", "Down").status == "Inprogress"
    rig.tick(hours=1)
    assert (
        rig.window("00:00", "Down").message == "Its dependencies didn't succeed within seven days."
    )


def test_a_self_dependency_runs_in_order_however_long_that_takes_and_stops_at_a_failure(rig):
    rig.deploy(T=tumbling(dependsOn=[after_itself()], endTime="2027-03-01T04:00:00Z"))
    rig.tick("04:00")
    rig.tick(days=8)
    rig.end()
    assert rig.running() == ["01:00"]
    rig.end(status="Failed")
    assert rig.started() == ["00:00", "01:00"]


def test_a_waiting_window_can_be_cancelled(rig):
    rig.deploy(T=tumbling(dependsOn=[after_itself()]))
    rig.tick("02:00")
    control.cancel_window(rig.runtime, "T", rig.window("01:00").trigger_run_id)
    rig.end()
    assert (rig.started(), rig.window("01:00").message) == (["00:00"], "The window was cancelled.")


def test_cancelling_a_running_window_cancels_its_run_and_nothing_retries_it(rig):
    rig.deploy(T=tumbling(retryPolicy=RETRY))
    rig.tick("01:00")
    control.cancel_window(rig.runtime, "T", rig.window("00:00").trigger_run_id)
    assert rig.runtime.log.is_stopped(rig.runs()[0].run_id)
    rig.end(status="Failed")
    rig.tick(minutes=5)
    assert (len(rig.started()), rig.window("00:00").message) == (1, "Its run was cancelled.")


def test_a_person_s_rerun_of_a_window_s_pipeline_run_moves_nothing_on(rig):
    rig.deploy(T=tumbling())
    rig.tick("01:00")
    rig.engine.moment = at("05:00")
    advance_after(rig.runtime, changed(rig.runs()[0], run_id="another"))
    assert rig.started() == ["00:00"]


def test_state_doesn_t_grow_with_the_windows_done_and_pruning_repeats_none(rig):
    rig.deploy(T=tumbling(frequency="Minute", interval=5))
    rig.tick("12:00")
    while rig.running():
        rig.end()
    (progress,) = (s.value for s in rig.storage.scan("triggers/") if "/windows/" in s.key)
    assert len(progress) < 150
    assert history.prune(rig.runtime, at("12:01"))
    rig.tick("12:01")
    assert (len(rig.started()), rig.history()) == (144, [])
