import pytest

from tests.orchestration.reruns import API, called, failing, post, recovered
from tests.support.factories import (
    activity,
    append,
    execute,
    fail,
    for_each,
    pipeline,
    set_variable,
    web,
)


def test_a_rerun_from_failure_keeps_outputs_and_variables(build):
    main = pipeline(
        set_variable("Stamp", "v", "@guid()"),
        web("First", f"{API}/first", "Stamp"),
        web(
            "Second",
            f"{API}/second",
            "First",
            body="@{variables('v')} @{activity('First').output.id}",
        ),
        web("Cleanup", f"{API}/cleanup", {"Second": "Completed"}),
        web("Last", f"{API}/last", {"Second": "Succeeded", "Cleanup": "Succeeded"}),
        variables={"v": "String"},
    )
    factory = build(main)
    factory.mock_url(f"{API}/first", {"id": 7}, times=1)
    factory.mock_url(f"{API}/second", status=500, times=1)
    failed = factory.run("Main")
    assert (failed.status, called(factory)) == ("Failed", ["first", "second", "cleanup"])

    again = factory.rerun(failed, from_failed=True)
    assert factory.requests[0].json == f"{failed.variables['v']} 7"
    assert (again.status, called(factory)) == ("Succeeded", ["second", "last"])
    assert [r.activity_name for r in again.activity_runs if r.reused] == [
        "Stamp",
        "First",
        "Cleanup",
    ]

    factory.mock_url(f"{API}/first", {"id": 8})
    whole = factory.rerun(failed)
    assert (called(factory), whole.variables != failed.variables) == (
        ["first", "second", "cleanup", "last"],
        True,
    )


@pytest.mark.parametrize("count", [6, 80])
def test_only_the_failed_items_run_again(build, count):
    body = (
        web("Load", f"{API}/load/@{{item()}}"),
        web("Check", f"{API}/check/@{{item()}}", "Load"),
        append("Note", "done", "@item()", "Check"),
    )
    factory = build(
        pipeline(for_each("Loop", f"@range(0, {count})", *body), variables={"done": "Array"})
    )
    factory.mock_url(f"{API}/load/2", status=500, times=2)
    factory.mock_url(f"{API}/check/4", status=500, times=1)
    run = factory.run("Main")
    called(factory)
    run = factory.rerun(run, from_failed=True)
    assert (run.status, sorted(called(factory))) == ("Failed", ["check/4", "load/2"])
    run = factory.rerun(run, from_failed=True)
    assert (run.status, called(factory)) == ("Succeeded", ["load/2", "check/2"])
    assert run.variables == {"done": list(range(count))}


def test_another_item_in_the_same_place_is_not_taken_as_done(build):
    loop = for_each("Loop", "@pipeline().parameters.items", web("Load", f"{API}/@{{item()}}"))
    factory = build(pipeline(loop, parameters={"items": "array"}))
    factory.mock_url(f"{API}/bad", status=500)
    failed = factory.run("Main", items=["a", "b", "bad"])
    called(factory)
    factory.rerun(failed, from_failed=True, items=["a", "c", "good"])
    assert sorted(called(factory)) == ["c", "good"]


def test_a_failure_handled_inside_a_finished_item_stands(build):
    loop = for_each(
        "Loop", [1], web("Try", f"{API}/try"), web("Catch", f"{API}/catch", {"Try": "Failed"})
    )
    factory = build(pipeline(loop, web("End", f"{API}/end", "Loop")))
    factory.mock_url(f"{API}/try", status=500)
    factory.mock_url(f"{API}/end", status=500, times=1)
    failed = factory.run("Main")
    called(factory)
    assert (factory.rerun(failed, from_failed=True).status, called(factory)) == (
        "Succeeded",
        ["end"],
    )


def test_a_child_and_an_until_resume_where_they_failed(build):
    body = [
        set_variable("Count", "n", "@add(variables('n'), 1)"),
        web("Page", f"{API}/@{{variables('n')}}", "Count"),
    ]
    paging = activity("Until", "Until", expression="@equals(variables('n'), 3)", activities=body)
    factory = build(
        {
            "Main": pipeline(execute("Call", "Child")),
            "Child": pipeline(paging, variables={"n": "Integer"}),
        }
    )
    factory.mock_url(f"{API}/3", status=500, times=1)
    failed = factory.run("Main")
    assert called(factory) == ["1", "2", "3"]
    assert (factory.rerun(failed, from_failed=True).status, called(factory)) == ("Succeeded", ["3"])


def test_what_followed_an_optional_step_is_kept(build):
    loop = for_each("Loop", ["a", "b"], post("Load", path="@{item()}"), after="Next")
    after = {"Optional": "Completed", "Fallback": "Succeeded Skipped"}
    steps = [post("Optional"), post("Fallback", {"Optional": "Failed"}), post("Next", after), loop]
    factory = build(pipeline(*steps))
    run = failing(factory, "optional", "optional", "b")
    assert recovered(factory, run) == ("Succeeded", ["optional", "b"])


@pytest.mark.parametrize("then", [post("Next", "Load"), fail("Stop", "Tell")])
def test_a_new_failure_of_the_run_is_handled_anew(build, then):
    handlers = [post("Undo", {"Load": "Failed"}), post("Tell", "Undo")]
    factory = build(pipeline(post("Load"), *handlers, then))
    run = failing(factory, "load", times=2)
    assert recovered(factory, run) == ("Failed", ["load", "undo", "tell"])


def test_a_check_on_a_step_that_failed_is_made_again(build):
    note = set_variable("Note", "v", "@activity('Load').status", {"Load": "Completed"})
    failed = "@equals(variables('v'), 'Failed')"
    check = activity("If", "IfCondition", "Note", expression=failed, ifTrueActivities=[fail("No")])
    factory = build(pipeline(post("Load"), note, check, variables={"v": "String"}))
    assert recovered(factory, failing(factory, "load")) == ("Succeeded", ["load"])


def test_an_until_s_rounds_stand_once_another_has_followed(build):
    note = set_variable("Note", "v", "@activity('Send').status", {"Send": "Completed"})
    sent = "@equals(variables('v'), 'Succeeded')"
    until = activity("Until", "Until", expression=sent, activities=[post("Send"), note])
    factory = build(pipeline(until, post("End", "Until"), variables={"v": "String"}))
    assert recovered(factory, failing(factory, "send", "send", "end")) == ("Succeeded", ["end"])
