"""A rerun from failure, after the items or the pipeline were edited."""

import pytest

from headrace.errors import HeadraceError
from tests.orchestration.reruns import API, called, edit, failing, post, recovered
from tests.support.factories import activity, execute, for_each, pipeline, set_variable

LOAD = post("Load", path="@{item()}")


def loop(*body, items=("a", "bad", "c"), name="Loop", after=None):
    return for_each(name, list(items), *(body or [LOAD]), after=after, isSequential=True)


def inside_if(*body, name="If", after=None):
    return activity(name, "IfCondition", after, expression="@true", ifTrueActivities=list(body))


@pytest.mark.parametrize(
    ("before", "after", "sent"),
    [
        ("a bad c", "a c", ""),
        ("a bad c", "good", "good"),
        ("a bad c", "c new bad a", "new bad"),
        ("a bad c", "a a bad c c", "a bad c"),
        ("a a bad a", "a bad a", "bad"),
        ("bad bad c", "bad c", ""),  # Only the first of the two failed.
        ("bad bad c", "c bad bad", "bad"),
    ],
)
def test_items_are_known_by_their_values(build, before, after, sent):
    listed = set_variable("List", "items", "@split(pipeline().parameters.items, ' ')")
    each = for_each("Loop", "@variables('items')", LOAD, after="List", isSequential=True)
    declared = {"parameters": {"items": "string"}, "variables": {"items": "Array"}}
    factory = build(pipeline(listed, each, **declared))
    run = failing(factory, "bad", items=before)
    assert recovered(factory, run, items=after) == ("Succeeded", sent.split())


@pytest.mark.parametrize(
    ("source", "allowed", "sent"),
    [("list", [], "bad"), ("list", ["List"], "list new"), ("edited", [], "edited new")],
)
def test_a_list_is_read_again_if_that_is_asked_for(build, source, allowed, sent):
    each = for_each("Loop", "@activity('List').output.value", LOAD, after="List")
    factory = build(pipeline(post("List", method="GET"), each))
    factory.mock_url(f"{API}/list", {"value": ["a", "bad"]})
    run = failing(factory, "bad")
    factory.mock_url(f"{API}/{source}", {"value": ["new", "a"]})
    edit(factory, pipeline(post("List", path=source, method="GET"), each))
    assert recovered(factory, run, allow_repeat=allowed) == ("Succeeded", sent.split())


def test_a_long_list_is_matched_across_its_portions(build):
    each = for_each("Loop", "@range(pipeline().parameters.first, 70)", LOAD)
    factory = build(pipeline(each, parameters={"first": "int"}))
    status, sent = recovered(factory, failing(factory, "60", first=0), first=1)
    assert (status, sorted(sent)) == ("Succeeded", ["60", "70"])


@pytest.mark.parametrize("broken", ["bad", "last"])
def test_a_list_that_is_spelled_anew_is_refused(build, broken):
    factory = build(pipeline(loop(), post("Last", "Loop")))
    run = failing(factory, broken)
    edit(factory, pipeline(loop(items=["A", "BAD", "C"]), post("Last", "Loop")))
    assert recovered(factory, run) == ("Failed", [])


def test_a_call_of_a_copy_of_its_child_is_refused_once_that_took_effect(build):
    children = dict.fromkeys(["Child", "Copy"], pipeline(post("First"), post("Last", "First")))
    factory = build({"Main": pipeline(execute("Call", "Child"))} | children)
    early, late = failing(factory, "first"), failing(factory, "last")
    edit(factory, {"Main": pipeline(execute("Call", "Copy"))} | children)
    assert recovered(factory, early) == ("Succeeded", ["first", "last"])
    with pytest.raises(HeadraceError, match=r"now calls 'Copy'.*--allow-repeat \"Call\""):
        factory.rerun(late, from_failed=True)
    assert recovered(factory, late, allow_repeat=["Call"]) == ("Succeeded", ["first", "last"])


def test_an_object_that_may_be_an_edited_item_is_refused(build):
    load = post("Load", path="@{item().name}")
    factory = build(pipeline(loop(load, items=[{"name": "a", "n": 1}, {"name": "bad"}])))
    run = failing(factory, "bad")
    edit(factory, pipeline(loop(load, items=[{"name": "a", "n": 2}, {"name": "bad"}])))
    refused = factory.rerun(run, from_failed=True)
    assert ("lost 1 of the items" in refused.message, called(factory)) == (True, [])
    edit(factory, pipeline(loop(load, items=[{"n": 1, "name": "a"}, {"name": "good"}])))
    again = factory.rerun(refused, from_failed=True)
    assert called(factory) == ["good"]
    edit(factory, pipeline(loop(load, items=[{"name": "z"}])))
    assert recovered(factory, again, allow_repeat=["Loop"]) == ("Succeeded", ["z"])


FIRST = post("First")


@pytest.mark.parametrize(
    ("edited", "sent"),
    [
        ([post("New"), post("First", "New"), loop(after="First")], "new bad"),
        ([FIRST, post("New", "First"), loop(after="New")], "new bad"),
        ([FIRST, loop(after="First"), post("New", "Loop")], "bad new"),
        ([FIRST, loop(post("New"), post("Load", "New", "@{item()}"))], "new new bad new"),
        ([loop()], "bad"),
        ([post("One", path="first"), loop(post("Two", path="@{item()}"), name="Each")], "bad"),
        ([post("First", path="elsewhere"), loop(post("Load", path="v2/@{item()}"))], "v2/bad"),
        ([inside_if(FIRST, loop(inside_if(LOAD, name="Inner"), after="First"))], "bad"),
    ],
)
def test_activities_are_followed_through_edits(build, edited, sent):
    factory = build(pipeline(FIRST, loop(after="First")))
    run = failing(factory, "bad")
    edit(factory, pipeline(*edited))
    assert recovered(factory, run) == ("Succeeded", sent.split())


@pytest.mark.parametrize(
    ("main", "child", "cause", "name"),
    [
        ([post("One", path="other")], [post("Inner")], "'First' is gone", "One"),
        ([loop(FIRST, items=[1])], [post("Inner")], "moved into or out of a loop", "First"),
        ([], [post("Inner"), FIRST], "'First' is gone", "First"),
        ([FIRST, post("Inner")], [], "'Inner' is gone", "Inner"),
    ],
)
def test_an_edit_that_hides_what_was_done_is_refused(build, main, child, cause, name):
    rest = [execute("Call", "Child"), post("Last", "Call")]
    factory = build({"Main": pipeline(FIRST, *rest), "Child": pipeline(post("Inner"))})
    run = failing(factory, "last")
    edit(factory, {"Main": pipeline(*main, *rest), "Child": pipeline(*child)})
    with pytest.raises(HeadraceError, match=f'{cause}.*--allow-repeat "{name}"'):
        factory.rerun(run, from_failed=True)
    assert (len(list(factory.host.runtime.log.runs())), called(factory)) == (2, [])
    assert recovered(factory, run, allow_repeat=[name])[0] == "Succeeded"


def test_an_activity_that_was_removed_and_is_back_is_kept(build):
    factory = build(pipeline(FIRST, post("Last", "First")))
    run = failing(factory, "last", times=2)
    edit(factory, pipeline(post("Last")))
    run = factory.rerun(run, from_failed=True)
    edit(factory, pipeline(FIRST, post("Last", "First")))
    assert recovered(factory, run) == ("Succeeded", ["last", "last"])


def test_namesakes_in_two_loops_are_kept_apart(build):
    other = loop(post("Load", path="other/@{item()}"), name="Other", after="Loop")
    factory = build(pipeline(loop(), other))
    sent = ["bad", "other/a", "other/bad", "other/c"]
    assert recovered(factory, failing(factory, "bad")) == ("Succeeded", sent)


def test_work_keeps_its_id_until_it_has_succeeded(build):
    factory = build(pipeline(loop(LOAD | {"policy": {"retry": 1}})))
    run = failing(factory, "bad", times=2)
    a, bad, retry, c = (record.work_id for record in run.activities("Load"))
    edit(factory, pipeline(loop(post("Renamed", path="@{item()}"), items=["bad", "c"])))
    again = factory.rerun(run, from_failed=True)
    assert [record.work_id for record in again.activities("Renamed")] == [bad, c]
    repeated = factory.rerun(again, from_activity="Renamed").activities("Renamed")
    assert (retry, len({a, bad, c, *(record.work_id for record in repeated)})) == (bad, 5)
