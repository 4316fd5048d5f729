"""Recoveries that follow one another, through children too, and those that start at an activity."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from headrace.errors import HeadraceError
from headrace.runs import cancelling, launch
from headrace.runs.records import changed
from tests.orchestration.reruns import API, called, edit, failing, post, recovered
from tests.support.factories import activity, execute, for_each, pipeline, wait, web
from tests.support.waiting import eventually

LOOP = for_each("Loop", ["a", "b", "c"], post("Load", path="@{item()}"), isSequential=True)
FAMILY = {"Main": pipeline(execute("Call", "Child"), post("End", "Call")), "Child": pipeline(LOOP)}


@pytest.mark.parametrize("from_failed", [True, False])
def test_a_run_that_was_rerun_is_not_recovered_again(build, from_failed):
    factory = build(pipeline(LOOP))
    run = failing(factory, "b")
    again = factory.rerun(run, from_failed=from_failed)
    with pytest.raises(HeadraceError, match=f"rerun already, last as {again.run_id}"):
        factory.rerun(run, from_failed=True)


def test_of_recoveries_that_race_one_runs(build, tmp_path):
    factory = build(pipeline(LOOP))
    run, runtime = failing(factory, "b"), factory.host.runtime
    with ThreadPoolExecutor(8) as pool:
        asked = [pool.submit(launch.rerun, runtime, run.run_id, from_failed=True) for _ in range(8)]
    factory.host.wait_for_all()
    assert [each.exception().code for each in asked if each.exception()] == ["Conflict"] * 7
    assert (called(factory), len(list(runtime.log.runs()))) == (["b"], 2)


@pytest.mark.parametrize(("from_failed", "first"), [(True, ["b"]), (False, ["a", "b", "c"])])
def test_a_parent_keeps_what_its_child_s_own_rerun_did(build, from_failed, first):
    factory = build(FAMILY)
    run = failing(factory, "b")
    factory.rerun(factory.child(run.activity("Call")), from_failed=from_failed)
    assert called(factory) == first
    assert recovered(factory, run) == ("Succeeded", ["end"])


@pytest.mark.parametrize("noted", [True, False])
def test_a_child_that_its_parent_recovered_is_not_recovered_again(build, noted):
    factory = build(FAMILY)
    run, log = failing(factory, "b"), factory.host.runtime.log
    child = log.run(run.activity("Call").output["pipelineRunId"])
    assert recovered(factory, run) == ("Succeeded", ["b", "end"])
    if not noted:  # As format 1 began.
        log.storage.delete("reruns/")
        log.save(child)
    for earlier in (child, run):
        with pytest.raises(HeadraceError, match="rerun already"):
            factory.rerun(earlier, from_failed=True)


def test_a_retried_call_recovers_its_child(build):
    call = execute("Call", "Child") | {"policy": {"retry": 1}}
    factory = build(FAMILY | {"Main": pipeline(call)})
    factory.mock_url(f"{API}/b", status=500, times=1)
    assert (factory.run("Main").status, called(factory)) == ("Succeeded", ["a", "b", "c", "b"])


def test_a_recovery_that_was_cancelled_loses_nothing(build):
    factory = build(FAMILY, skip_waits=False)
    run, runtime = failing(factory, "b"), factory.host.runtime
    edit(factory, FAMILY | {"Main": pipeline(wait("Long", 3600), execute("Call", "Child", "Long"))})
    waiting = runtime.log.run(launch.rerun(runtime, run.run_id, from_failed=True))
    eventually(lambda: runtime.log.activity_runs(waiting))
    with pytest.raises(HeadraceError, match=f"is being rerun as {waiting.run_id}"):
        factory.rerun(run)
    cancelling.cancel_run(runtime, waiting, with_detached=False)
    factory.host.wait(waiting.run_id)
    edit(factory, FAMILY)
    assert recovered(factory, waiting) == ("Succeeded", ["b", "end"])


def test_a_child_that_has_left_the_log_is_refused(build):
    factory = build(FAMILY)
    run, log = failing(factory, "b"), factory.host.runtime.log
    log.remove(log.run(run.activity("Call").output["pipelineRunId"]))
    with pytest.raises(HeadraceError, match="no longer in the run log"):
        factory.rerun(run, from_failed=True)


@pytest.mark.parametrize("committing", [False, True])
def test_a_request_that_may_have_gone_out_is_sent_again_only_if_allowed(build, committing):
    factory = build(pipeline(post("Order")))
    run, log = failing(factory, "order"), factory.host.runtime.log
    lost = changed(run.activity("Order"), status="Interrupted", error=None, committing=committing)
    log.record([lost])
    if committing:
        with pytest.raises(HeadraceError, match="'Order' had begun to commit or send"):
            factory.rerun(run, from_failed=True)
    assert recovered(factory, run, allow_repeat=["order"] * committing) == ("Succeeded", ["order"])


@pytest.mark.parametrize(
    "edited", [post("Renamed", path="v2"), for_each("Loop", [1], post("Order"))]
)
def test_an_edit_does_not_hide_a_request_that_may_have_gone_out(build, edited):
    factory = build(pipeline(post("Order")))
    run = failing(factory, "order")
    lost = changed(run.activity("Order"), status="Interrupted", error=None, committing=True)
    factory.host.runtime.log.record([lost])
    edit(factory, pipeline(edited))
    with pytest.raises(HeadraceError, match="can't be recovered: 'Order'"):
        factory.rerun(run, from_failed=True)


def test_a_request_that_a_cancel_cut_off_is_not_sent_again_unasked(build, server):
    factory, released = build(pipeline(web("Order", server.url))), threading.Event()
    server.answer = lambda request: {"released": released.wait(60)}
    run_id = launch.start_run(factory.host.runtime, "Main")
    eventually(lambda: server.received)
    factory.host.cancel_all()
    run = factory.host.wait(run_id)
    released.set()
    with pytest.raises(HeadraceError, match="'Order' had begun to commit or send"):
        factory.rerun(run, from_failed=True)


def from_activity(factory, run, name, *iteration):
    how = {"from_failed": False, "from_activity": name, "iteration": iteration}
    return factory.host.wait(launch.rerun(factory.host.runtime, run.run_id, **how))


def test_one_iteration_is_rerun_from_its_activity(build):
    steps = [("Get", None), ("Load", "Get"), ("Note", "Load")]
    body = [post(name, after, f"{name}/@{{item()}}") for name, after in steps]
    factory = build(pipeline(for_each("Loop", ["a", "b", "c"], *body), post("End", "Loop")))
    run = from_activity(factory, failing(factory, "Load/b", "Load/c"), "Load", 1)
    assert (run.status, called(factory)) == ("Failed", ["Load/b", "Note/b"])
    run = from_activity(factory, run, "Note", 0)
    assert (run.status, called(factory)) == ("Failed", ["Note/a"])
    with pytest.raises(HeadraceError, match="'Load' has no iteration 3"):
        from_activity(factory, run, "Load", 3)
    assert recovered(factory, run) == ("Succeeded", ["Load/c", "Note/c", "end"])


def test_what_a_rerun_from_an_activity_did_not_reach_is_still_due(build):
    inner = activity("If", "IfCondition", "A", expression="@true", ifTrueActivities=[post("B")])
    factory = build(pipeline(post("A"), inner, post("C", "If")))
    run = factory.run("Main")
    factory.mock_url(f"{API}/b", status=500, times=1)
    run = factory.rerun(run, from_activity="B")
    assert called(factory) == ["a", "b", "c", "b"]
    assert recovered(factory, run) == ("Succeeded", ["b", "c"])
