"""Runs that go only as far as one activity."""

import pytest

from headrace.errors import HeadraceError
from headrace.runs import launch
from tests.support.factories import activity, for_each, pipeline, web

API = "https://api.example.com"


def call(name, after=None):
    return web(name, f"{API}/{name}", after)


BODY = [call("first"), call("here", "first"), call("next", "here"), call("beside")]
OTHER = [call("other")]


def switch(on, **bodies):
    return activity("Box", "Switch", "before", on=on, **bodies)


def condition(holds, true, false):
    bodies = {"ifTrueActivities": true, "ifFalseActivities": false}
    return activity("Box", "IfCondition", "before", expression=holds, **bodies)


@pytest.mark.parametrize(
    ("box", "times"),
    [
        (for_each("Box", [1, 2], *BODY, after="before", isSequential=True), 2),
        (activity("Box", "Until", "before", expression="@false", activities=BODY), 1),
        (condition("@true", BODY, OTHER), 1),
        (condition("@false", OTHER, BODY), 1),
        (condition("@false", BODY, OTHER), 0),
        (switch("b", cases=[{"value": "a"}, {"value": "b", "activities": BODY}]), 1),
        (switch("b", cases=[{"value": "a", "activities": OTHER}], defaultActivities=BODY), 1),
        (switch("a", cases=[{"value": "a", "activities": OTHER}], defaultActivities=BODY), 0),
        (condition("@true", [for_each("Loop", [1], *BODY), call("then", "Loop")], []), 1),
    ],
)
def test_nothing_after_a_nested_activity_runs(build, box, times):
    factory = build(pipeline(call("before"), box, call("after", "Box")))
    run = factory.host.wait(launch.start_run(factory.host.runtime, "Main", until="Here"))
    called = [request.url.removeprefix(f"{API}/") for request in factory.requests]
    assert (run.status, called) == ("Succeeded", ["before", *["first", "here"] * times])


def test_a_name_that_two_activities_have_is_refused(build):
    factory = build(pipeline(call("before"), condition("@true", BODY, BODY)))
    with pytest.raises(HeadraceError, match="2 activities named 'here'"):
        launch.start_run(factory.host.runtime, "Main", until="here")
