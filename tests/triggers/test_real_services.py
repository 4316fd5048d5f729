"""Work done against stand-ins is still due for a real service, and real work is done once."""

import json
from pathlib import Path

import pytest

from headrace.app import load
from headrace.errors import HeadraceError
from headrace.triggering import arming, control
from tests.support.factories import activity, pipeline, reference, service, wait, web
from tests.triggers.rig import (
    LAKE,
    at,
    on_blobs,
    on_orders,
    order,
    schedule,
    tumbling,
    write_triggers,
)
from tests.triggers.test_watcher import Watching

SERVICES = {
    name: service("AzureSqlDatabase", server=f"{name.lower()}.invalid", database=name)
    for name in ("Sales", "Stock", "Other")
} | {"Lake": LAKE}
BOUND = '[linkedServices.Sales]\nserver = "127.0.0.1"'
WINDOWS = ["00:00", "01:00"]


def script(name):
    return activity(name, "Script", scripts=[{"type": "Query", "text": "SELECT 1"}]) | {
        "linkedServiceName": reference(name, "LinkedService")
    }


def using(*steps):
    steps = (script(step) if isinstance(step, str) else step for step in steps)
    return pipeline(*steps, parameters={"x": ("string", "")})


@pytest.fixture
def spell(rig):
    """Serves, starts the trigger and ticks. Gives what was started."""

    def served(*allow, toml="", main=None, trigger=None, until="02:00"):
        before = len(rig.engine.started)
        runtime = rig.deploy(
            T=trigger or tumbling(),
            pipelines=main or using("Sales", "Stock"),
            services=SERVICES,
            files={"headrace.toml": toml},
            allow=allow,
        )
        if allow:
            arming.disarm_all(runtime)
            control.start_trigger(runtime, "T")
        rig.tick(until)
        rig.end()
        return rig.started()[before:]

    return served


def test_windows_are_due_once_for_each_of_the_sandbox_a_binding_and_the_real_service(spell):
    for expected in (WINDOWS, []):
        assert [spell(), spell(toml=BOUND), spell("Sales")] == [expected] * 3


@pytest.mark.parametrize(
    "again",
    [
        ["stock", "SALES"],
        ["Other", "Sales", "Stock", "unrelated.invalid"],
        ["sales.invalid", "stock.invalid"],
        ["Sales"],
    ],
    ids=str,
)
def test_real_work_isn_t_forgotten(spell, again):
    assert spell("Sales", "Stock") == WINDOWS
    assert spell(*again, until="03:00") == ["02:00"]


def test_what_ran_while_one_service_stood_in_is_due_when_it_is_real_too(spell):
    spell("Sales", "Stock")
    assert spell("Sales", until="03:00") == ["02:00"]
    assert spell("Sales", "Stock", until="04:00") == ["02:00", "03:00"]
    assert spell("Sales", until="04:00") == []


def test_windows_that_went_to_the_outbox_are_due_when_the_url_is_on_loopback(spell):
    main = using(web("Send", "@pipeline().globalParameters.url"))
    for host, due in {"api.invalid": WINDOWS, "127.0.0.1:1": WINDOWS, "localhost:2": []}.items():
        assert spell(main=main, toml=f'globalParameters.url = "http://{host}"') == due


def test_an_allow_that_the_pipeline_doesn_t_use_changes_nothing(spell):
    assert [spell(), spell("Other", "unrelated.invalid")] == [WINDOWS, []]
    assert [spell(toml=BOUND), spell("Sales", toml=BOUND)] == [WINDOWS, []]


def test_an_edit_to_the_pipeline_makes_nothing_due_again_even_if_it_breaks_it(spell):
    allow = ("Sales", "Stock")
    assert spell(*allow, main=using("Sales")) == WINDOWS
    assert spell(*allow, main=using("Missing")) == []
    assert spell(*allow, until="03:00") == ["02:00"]


@pytest.mark.parametrize(
    "url",
    ["https://api.invalid/a", "@concat('https://API.invalid/', 'a')", "@pipeline().parameters.x"],
)
def test_a_host_that_a_web_activity_calls_counts_too(spell, url):
    main = using(web("Send", url))
    assert [spell(main=main), spell("Other", main=main)] == [WINDOWS, []]
    assert spell("api.invalid", main=main) == WINDOWS
    assert spell("other.invalid", "api.invalid", main=main) == []


def test_a_schedule_makes_up_for_a_bound_service_what_it_did_in_the_sandbox(spell):
    def hourly(until, toml=""):
        return spell(trigger=schedule("Hour", 1), toml=toml, until=until)

    assert hourly("00:00") + hourly("01:00") == WINDOWS
    assert hourly("01:30", BOUND) == WINDOWS
    assert [hourly("02:00"), hourly("02:00", BOUND), hourly("02:00")] == [["02:00"], ["02:00"], []]


def test_an_event_fires_once_for_stand_ins_and_once_for_a_real_service(rig, spell):
    fired = []
    for allow in ([], ["Sales", "Stock"], ["Stock", "Other"], []):
        spell(*allow, trigger=on_orders())
        fired.append(len(load("triggers.events").receive(rig.runtime, order(1))["triggerRuns"]))
    assert fired == [1, 1, 0, 0]


def test_a_file_that_fired_in_the_sandbox_fires_for_a_bound_service_too(rig):
    lake = Watching(rig)
    lake.write("raw/in/old.csv")
    for toml in ("", BOUND, "", BOUND):
        files = {"headrace.toml": toml}
        lake.serve(T=on_blobs(), pipelines=using("Sales"), services=SERVICES, files=files)
        if not rig.started():
            lake.write("raw/in/new.csv")
        lake.poll()
    assert rig.started() == ["raw/in|new.csv"] * 2


def test_a_sandbox_window_can_t_be_rerun_against_a_real_service(rig, spell):
    spell()
    sandboxed = rig.window("00:00").trigger_run_id
    spell("Sales")
    with pytest.raises(HeadraceError, match="made when other services were real"):
        control.rerun(rig.runtime, "T", sandboxed)


@pytest.mark.parametrize("had_allow", [False, True])
@pytest.mark.parametrize("allow_first", [False, True])
def test_format_1_s_windows_count_for_allow_only_if_it_was_ever_given(rig, had_allow, allow_first):
    frozen = json.loads(Path(__file__).with_name("format_1.json").read_bytes())
    stored, key = frozen["stored"], "triggers/sandbox-b000bc8870c5/arming"
    stored |= {f"{key}-on-request": stored[key]} if had_allow else {}
    rig.storage.put({key: json.dumps(value).encode() for key, value in stored.items()})
    upcoming = {}
    for allow in (allow_first, not allow_first):
        options = {"pipelines": using("Sales"), "services": SERVICES, "allow": ["Sales"] * allow}
        runtime = rig.deploy(frozen["triggers"], **options)
        upcoming[allow] = control.get_trigger(runtime, "Windows").next_firings[0]
    assert upcoming == {False: at("04:00"), True: at("04:00" if had_allow else "01:00")}


def unfinished_run(serve, tmp_path, **options):
    later = script("Sales") | {
        "dependsOn": [{"activity": "W", "dependencyConditions": ["Succeeded"]}]
    }
    folder = write_triggers(tmp_path / "f", {}, using(wait("W", 3600), later), SERVICES)
    api = serve(folder, **options)
    api.reached(run_id := api.start("Main"), "W")
    return api, folder, run_id


@pytest.mark.parametrize(
    ("began", "allow", "toml", "resumes"),
    [
        ([], ["Sales"], "", False),
        ([], [], BOUND, False),
        (["Sales"], [], "", False),
        ([], ["Other"], "", True),
        (["Sales"], ["Other", "sales"], "", True),
    ],
)
def test_a_run_resumes_only_against_what_it_began_with(
    serve, tmp_path, began, allow, toml, resumes
):
    first, folder, run_id = unfinished_run(serve, tmp_path, allow=began)
    first.close()
    (folder / "headrace.toml").write_text(toml, encoding="utf-8")
    second = serve(folder, allow=allow)
    assert second.service.resumed == [run_id] * resumes
    assert second.get(f"/pipelineruns/{run_id}")["message"] == (
        "" if resumes else "It wasn't resumed, as --allow or a binding changed where 'sales' leads."
    )


def test_a_binding_that_is_added_meanwhile_cancels_the_run_but_other_edits_don_t(serve, tmp_path):
    api, folder, run_id = unfinished_run(serve, tmp_path)
    (folder / "headrace.toml").write_text(BOUND.replace("Sales", "Other"), encoding="utf-8")
    api.tick()
    assert not api.runtime.log.is_stopped(run_id)
    (folder / "headrace.toml").write_text(BOUND + "\n", encoding="utf-8")
    api.tick()
    assert api.finished(run_id)["status"] == "Cancelled"
