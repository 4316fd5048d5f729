import threading
import time

import pytest

from tests.support.factories import (
    activity,
    append,
    fail,
    for_each,
    pipeline,
    set_variable,
    wait,
    web,
)

SEEN = {"seen": "Array", "last": "String", "n": "Integer"}
COUNT = set_variable("Count", "n", "@add(variables('n'), 1)")


def until(condition, *body, **more):
    return activity("Until", "Until", expression=condition, activities=list(body), **more)


@pytest.mark.parametrize("count", [0, 5, 130])
def test_parallel_iterations_see_their_own_writes_and_merge_in_item_order(build, count):
    body = (
        set_variable("Mine", "last", "@string(item())"),
        wait("Out of order", "@mod(mul(item(), 7), 5)", "Mine"),
        append("Note", "seen", "@int(variables('last'))", "Out of order"),
    )
    run = build(pipeline(for_each("Loop", list(range(count)), *body), variables=SEEN)).run("Main")
    assert run.variables == {
        "seen": list(range(count)),
        "last": str(count - 1) if count else "",
        "n": 0,
    }
    assert [record.iteration for record in run.activities("Note")] == [(n,) for n in range(count)]


@pytest.mark.parametrize("count", [5, 130])
def test_sequential_iterations_see_those_before(build, count):
    total = set_variable("Sum", "n", "@add(variables('n'), item())")
    loop = for_each("Loop", f"@range(1, {count})", total, isSequential="true")
    assert (
        build(pipeline(loop, variables=SEEN)).run("Main").variables["n"] == count * (count + 1) // 2
    )


@pytest.mark.parametrize("count", [12, 120])
def test_batch_count_is_how_many_run_at_once(build, count):
    factory = build(pipeline(for_each("Loop", f"@range(0, {count})", web("Work"), batchCount=3)))
    running, most, first_three = [], [], threading.Barrier(3)

    def work(_):
        running.append(None)
        most.append(len(running))
        if len(most) <= 3:
            first_three.wait(10)
        time.sleep(0.002)
        running.pop()
        return {}

    factory.mock_activity("Work", work)
    assert (factory.run("Main").status, max(most), len(most)) == ("Succeeded", 3, count)


@pytest.mark.parametrize("count", [4, 70])
def test_every_item_runs_after_one_fails(build, count):
    check = activity(
        "If", "IfCondition", expression="@equals(item(), 1)", ifTrueActivities=[fail("Bad")]
    )
    loop = for_each(
        "Loop",
        f"@range(0, {count})",
        check,
        append("Note", "seen", "@item()", "If"),
        isSequential=True,
    )
    run = build(pipeline(loop, variables=SEEN)).run("Main")
    assert (run.status, run.variables["seen"]) == ("Failed", [0, *range(2, count)])
    assert run.message.endswith("Inner activity name: Bad, Error: It broke.")


def test_loops_nest_and_read_what_is_outside_them(build):
    outside = "@{activity('Outside').output.a.b}@{pipeline().parameters.p?.q}"
    value = "@{variables('last')}@{item()}" + outside
    inner = for_each("Inner", ["x", "y"], append("Note", "seen", value), after="Row")
    outer = for_each(
        "Outer", [1, 2, 3], set_variable("Row", "last", "@string(item())"), inner, after="Outside"
    )
    factory = build(
        pipeline(web("Outside"), outer, variables=SEEN, parameters={"p": ("object", {"q": "?"})})
    )
    factory.mock_activity("Outside", {"a": {"b": "!", "c": 0}, "d": 0})
    run = factory.run("Main")
    assert run.variables["seen"] == [f"{row}{column}!?" for row in "123" for column in "xy"]
    assert run.activities("Note")[-1].iteration == (2, 1)


def test_portions_of_portions(build):
    inner = for_each("Inner", "@createArray(item())", append("Note", "seen", "@item()"))
    run = build(pipeline(for_each("Outer", "@range(0, 230)", inner), variables=SEEN)).run("Main")
    assert run.variables["seen"] == list(range(230))


def test_too_many_items_are_refused(build):
    loop = for_each("Loop", "@union(range(0, 100000), createArray(-1))", wait("W"))
    run = build(pipeline(loop)).run("Main")
    assert "at most 100,000 items, not 100,001" in run.message
    assert len(run.activity_runs) == 1


def test_items_must_be_an_array(build):
    run = build(pipeline(for_each("Loop", "@concat('a', 'b')", wait("W")))).run("Main")
    assert "Expected an array, but found text" in run.message


@pytest.mark.parametrize("rounds", [1, 7, 2700])
def test_until_runs_its_body_and_then_tests(build, rounds):
    after = set_variable("After", "last", "@string(activity('Count').output.value)", "Until")
    main = pipeline(
        until(f"@greaterOrEquals(variables('n'), {rounds})", COUNT), after, variables=SEEN
    )
    assert build(main).run("Main").variables == {"seen": [], "last": str(rounds), "n": rounds}


def test_until_goes_on_after_a_failed_round(build):
    factory = build(pipeline(until("@equals(activity('Try').status, 'Succeeded')", web("Try"))))
    factory.mock_url("*", status=503, times=2)
    run = factory.run("Main")
    assert [record.status for record in run.activities("Try")] == ["Failed", "Failed", "Succeeded"]
    assert run.status == "Succeeded"


def test_until_times_out(build):
    run = build(pipeline(until("@equals(1, 2)", wait("W", 60), timeout="0.00:54:30"))).run("Main")
    assert (run.status, run.activity("Until").status, len(run.activities("W"))) == (
        "Failed",
        "TimedOut",
        55,
    )


def test_until_sees_a_variable_that_another_branch_sets_late(build):
    polling = until("@equals(variables('last'), 'done')", wait("Poll", 10))
    main = pipeline(
        polling, wait("Work", 545), set_variable("Done", "last", "done", "Work"), variables=SEEN
    )
    assert len(build(main).run("Main").activities("Poll")) == 55


def test_a_bad_condition_fails_the_until(build):
    run = build(pipeline(until("@int('x')", wait("W")))).run("Main")
    assert run.activity("Until").error.error_code == "InvalidTemplate"
    assert len(run.activities("W")) == 1


def test_a_sequential_loop_sees_another_branch_s_write(build):
    body = wait("Poll", 60), append("Note", "seen", "@variables('last')", "Poll")
    loop = for_each("Loop", "@range(0, 52)", *body, isSequential=True)
    main = pipeline(
        loop, wait("Work", 150), set_variable("Stop", "last", "stop", "Work"), variables=SEEN
    )
    assert build(main).run("Main").variables["seen"] == ["", ""] + ["stop"] * 50


def test_a_loop_that_indexes_a_large_output(build):
    note = append("Note", "seen", "@activity('Rows').output.value[item()].id")
    factory = build(
        pipeline(
            web("Rows"),
            for_each("Loop", "@range(0, 300)", note, after="Rows", batchCount=2),
            variables=SEEN,
        )
    )
    factory.mock_activity("Rows", {"value": [{"id": -n, "pad": "x" * 500} for n in range(300)]})
    assert factory.run("Main").variables["seen"] == [-n for n in range(300)]


def test_long_polling_goes_on_in_portions(build):
    factory = build(pipeline(web("Job")))
    factory.mock_url("*", status=202, headers={"Location": "/status"}, times=125)
    factory.mock_url("*", {"state": "done"})
    assert (factory.run("Main").activity("Job").output["state"], len(factory.requests)) == (
        "done",
        126,
    )
