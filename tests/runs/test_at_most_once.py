"""Azure may deliver an activity twice, even at the same moment."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest

from headrace.definitions.documents import Contents
from headrace.definitions.shapes import Shape
from headrace.runs.claims import Claims
from headrace.runs.messages import Dispatch, Outcome, timed_out
from headrace.runs.records import ActivityRun, changed
from headrace.runs.runner import run_attempt
from tests.support.factories import pipeline


class Died(BaseException):
    """The process is gone: nothing more of this delivery runs."""


@pytest.fixture
def runtime(build):
    return build(pipeline(), skip_waits=False).host.runtime


@pytest.fixture
def dispatch(runtime):
    now = runtime.engine.now()
    record = ActivityRun(
        activity_run_id="a", pipeline_run_id="r", activity_name="A", activity_type="T",
        status="InProgress", activity_run_start=now, scope="top",
    )  # fmt: skip
    return Dispatch(
        record=record, definitions=runtime.log.pin(Contents("f", []), now), properties={},
        file="f", path="$", deadline=now + timedelta(hours=1), instance_id="r",
    )  # fmt: skip


def module(effects, before=lambda: None, after=lambda: None, **how):
    def run(settings, call):
        before()
        call.attempt.point_of_no_return(**how)
        effects.append(None)
        after()
        return {"effect": len(effects)}

    return SimpleNamespace(Settings=type("Settings", (Shape,), {}), run=run)


def die():
    raise Died


def test_simultaneous_deliveries_share_one_result(runtime, dispatch):
    effects = []
    slow = module(effects, before=lambda: threading.Event().wait(0.2))
    with ThreadPoolExecutor(6) as pool:
        outcomes = list(pool.map(lambda _: run_attempt(runtime, slow, dispatch), range(6)))
    assert (effects, outcomes) == ([None], [Outcome(status="Succeeded", output={"effect": 1})] * 6)


@pytest.mark.parametrize(("dies", "status"), [("before", "Succeeded"), ("after", "Failed")])
def test_a_delivery_that_died_is_redone_only_if_it_had_no_effect(runtime, dispatch, dies, status):
    effects = []
    with pytest.raises(Died):
        run_attempt(runtime, module(effects, **{dies: die}), dispatch)
    runtime.claims = Claims(runtime.claims.storage, lapse_seconds=0.1)
    outcome = run_attempt(runtime, module(effects), dispatch)
    assert (outcome.status, effects) == (status, [None])
    if dies == "after":
        assert (outcome.error.error_code, outcome.may_retry) == ("OutcomeUnknown", False)


def test_a_delivery_that_died_after_a_repeatable_effect_is_redone(runtime, dispatch):
    with pytest.raises(Died):
        run_attempt(runtime, module([], after=die, repeatable=True), dispatch)
    runtime.claims = Claims(runtime.claims.storage, lapse_seconds=0.1)
    assert run_attempt(runtime, module([], repeatable=True), dispatch).status == "Succeeded"


@pytest.mark.parametrize("repeatable", [False, True])
def test_the_log_says_whether_a_lost_attempt_was_committing(runtime, dispatch, repeatable):
    with pytest.raises(Died):
        run_attempt(runtime, module([], after=die, repeatable=repeatable), dispatch)
    (record,) = runtime.log.activity_runs(SimpleNamespace(run_id="r", status="Interrupted"))
    assert (record.status, record.committing) == ("Interrupted", not repeatable)


def test_an_attempt_that_was_given_up_on_does_not_commit(runtime, dispatch):
    effects = []
    late = module(effects, before=lambda: runtime.claims.settle(dispatch, timed_out(dispatch)))
    assert (run_attempt(runtime, late, dispatch).status, effects) == ("TimedOut", [])


def test_an_attempt_past_its_deadline_or_its_run_s_end_does_nothing(runtime, dispatch):
    effects = []
    overdue = changed(dispatch, deadline=runtime.engine.now())
    assert run_attempt(runtime, module(effects), overdue).status == "TimedOut"
    runtime.log.mark_stopped("r")
    runtime.claims.forget("r")
    assert (run_attempt(runtime, module(effects), dispatch).status, effects) == ("Cancelled", [])


def test_a_delivery_after_the_run_s_end_leaves_the_record_alone(runtime, dispatch):
    run_attempt(runtime, module([]), dispatch)
    runtime.log.mark_stopped("r")
    runtime.claims.forget("r")
    run_attempt(runtime, module([]), dispatch)
    (record,) = runtime.log.activity_runs(SimpleNamespace(run_id="r", status="Succeeded"))
    assert (record.status, record.output) == ("Succeeded", {"effect": 1})


def test_a_delivery_that_was_only_slow_yields_to_the_one_that_took_over(runtime, dispatch):
    effects, taken_over, first_gave_way = [], threading.Event(), threading.Event()
    runtime.claims._lapse_seconds = 0.2

    def second_takes_over():
        runtime.claims._lapse_seconds = 60
        taken_over.set()
        first_gave_way.wait(0.5)

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(
            run_attempt, runtime, module(effects, lambda: taken_over.wait(20)), dispatch
        )
        while not runtime.supervisor._attempts:
            first_gave_way.wait(0.01)
        second = run_attempt(runtime, module(effects, second_takes_over), dispatch)
    assert (second.status, slow.result(), effects) == ("Succeeded", second, [None])
