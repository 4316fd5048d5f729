"""`headrace deploy` against a stand-in for `az` that records what it is given."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from headrace.cli import headrace
from headrace.deployment import az as driver
from tests.support.factories import pipeline, wait, write_factory
from tests.triggers.rig import schedule, tumbling

STAND_IN = """
import json, pathlib, sys
here, arguments = pathlib.Path(__file__).parent, sys.argv[1:]
named = [pathlib.Path(a.lstrip("@")) for a in arguments if a.endswith((".json", ".bicep", ".zip"))]
files = {f.name: f.read_bytes()[:2000].decode("latin-1") for f in named}
with (here / "calls").open("a") as calls:
    print(json.dumps({"arguments": arguments, "files": files}), file=calls)
for failure in sorted(here.glob("fail-*")):
    if failure.read_text() in arguments:
        failure.unlink()
        sys.exit(1)
if arguments[:2] == ["group", "exists"]:
    print(json.dumps("old" in arguments))
elif arguments[:2] == ["functionapp", "show"]:
    print(json.dumps("/sites/plant"))
elif "main.bicep" in arguments:
    print(json.dumps({"url": {"value": "https://plant.example.com"}}))
"""
ACCOUNT = "/subscriptions/1/resourceGroups/data/providers/Microsoft.Storage/storageAccounts/lake"
TARGET = '[deploy]\nresourceGroup = "new"\nappName = "plant"\n'


@pytest.fixture
def az(tmp_path, monkeypatch):
    """It is all that the path holds, so a real `az` can't be reached."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "az").write_text(f"#!{sys.executable}\n{STAND_IN}", encoding="utf-8")
    (folder / "az").chmod(0o755)
    (folder / "az.cmd").write_text(f'@"{sys.executable}" "%~dp0az" %*', encoding="utf-8")
    (folder / "calls").touch()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(driver, "PAUSE_SECONDS", 0)

    def calls():
        lines = (folder / "calls").read_text(encoding="utf-8").splitlines()
        return [SimpleNamespace(**json.loads(line)) for line in lines]

    def fail(*markers):
        for number, marker in enumerate(markers):
            (folder / f"fail-{number}").write_text(marker, encoding="utf-8")

    def lines():
        return [" ".join(call.arguments).replace(" --output json", "") for call in calls()]

    return SimpleNamespace(calls=calls, lines=lines, fail=fail, folder=folder)


@pytest.fixture
def deploy(tmp_path, az):
    def run(*arguments, settings=TARGET, files=None):
        files = {"headrace.toml": settings} | (files or {})
        folder = write_factory(tmp_path / "plant", pipeline(wait("W")), files=files)
        command = ["deploy", "-f", str(folder), *arguments]
        return CliRunner().invoke(headrace, command, catch_exceptions=False)

    return run


def test_it_deploys_the_infrastructure_then_the_code_then_the_subscriptions(deploy, az):
    address = 'o\'brien&"%PATH%"@example.com'
    settings = (
        f'{TARGET}watch = ["{ACCOUNT}"]\n'
        f'[deploy.parameters]\nalertEmails = [{json.dumps(address)}]\nblobContainer = "input"'
    )

    done = deploy("-l", "eastus", "--json", settings=settings)

    assert json.loads(done.stdout) == {"outputs": {"url": "https://plant.example.com"}, "notes": []}
    template = (
        "deployment group create --resource-group new --name plant-{0} --template-file {0}.bicep "
        "--parameters {0}.parameters.json --query properties.outputs"
    )
    assert az.lines() == [
        "group exists --resource-group new",
        "group create --resource-group new --location eastus",
        template.format("main"),
        "functionapp deployment source config-zip --resource-group new --name plant "
        "--src app.zip --build-remote true",
        template.format("events"),
        "functionapp show --resource-group new --name plant --query id",
        f"eventgrid event-subscription create --name headrace-plant --source-resource-id {ACCOUNT} "
        "--endpoint-type azurefunction --endpoint /sites/plant/functions/Events "
        "--included-event-types Microsoft.Storage.BlobCreated Microsoft.Storage.BlobDeleted",
    ]
    main, code, events = (call.files for call in az.calls()[2:5])
    assert json.loads(main["main.parameters.json"])["parameters"] == {
        "appName": {"value": "plant"},
        "location": {"value": "eastus"},
        "blobContainer": {"value": "input"},
        "alertEmails": {"value": [address]},
    }
    assert code["app.zip"].startswith("PK")
    assert set(json.loads(events["events.parameters.json"])["parameters"]) == {
        *("appName", "blobContainer")
    }


def test_options_win_and_a_group_that_exists_is_left_alone(deploy, az):
    deploy("-g", "old", "-l", "eastus", "--subscription", "My sub", "--only", "infrastructure")
    assert [call.arguments[:2] for call in az.calls()] == [
        ["group", "exists"],
        ["deployment", "group"],
    ]
    assert all({"old", "My sub"} <= set(call.arguments) for call in az.calls())


def test_a_dry_run_shows_the_commands_that_would_run_and_runs_none(deploy, az):
    shown = json.loads(deploy("--dry-run", "--json").stdout)["commands"]
    assert deploy("--dry-run").stdout.endswith("Nothing was run.\n")
    assert az.calls() == []
    deploy()
    assert [["az", *call.arguments] for call in az.calls()] == shown


def test_triggers_start_only_when_the_user_says_so(deploy, az):
    defined = {"Hourly": tumbling(), "Off": schedule() | {"runtimeState": "Stopped"}}
    files = {f"trigger/{name}.json": json.dumps({"properties": p}) for name, p in defined.items()}
    said = " ".join(deploy(files=files).stderr.split())
    assert "as ADF may still be running them: Hourly. Stop them in ADF, then deploy with" in said
    assert "every window from their startTime: Hourly." in said
    assert not any("appsettings" in line for line in az.lines())

    assert "These triggers start" in deploy("--start-triggers", files=files).stderr
    assert az.lines()[-1] == (
        "functionapp config appsettings set --resource-group new --name plant "
        "--settings HEADRACE_START_TRIGGERS=true --output none"
    )


def test_a_failure_stops_it(deploy, az):
    az.fail("main.bicep")
    done = deploy()
    assert (done.exit_code, len(az.calls())) == (1, 1)
    assert "Deploying the infrastructure failed" in done.stderr


def test_steps_that_wait_on_new_roles_are_tried_again(deploy, az):
    az.fail("app.zip", "events.bicep", "events.bicep")
    assert (deploy().exit_code, len(az.calls())) == (0, 6)


def test_a_trigger_whose_events_wouldn_t_arrive_is_pointed_out(deploy):
    trigger = {"properties": {"type": "BlobEventsTrigger", "typeProperties": {"scope": ACCOUNT}}}
    done = deploy("--dry-run", files={"trigger/Arrival.json": json.dumps(trigger)})
    assert f"add its scope to `watch` under [deploy]: {ACCOUNT}" in done.stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "Give --resource-group, or `resourceGroup` under [deploy]"),
        (TARGET.replace("new", "a&b"), "--resource-group can't be 'a&b'"),
        (TARGET.replace("new", "@file"), "--resource-group can't be '@file'"),
        (TARGET.replace("plant", "my_app"), "2 to 32 letters, digits and hyphens"),
        (f'{TARGET}subscription = "--debug"', "--subscription can't be"),
        (f'{TARGET}watch = ["lake"]', "'lake' isn't one"),
        (f"{TARGET}parameters.retentionDay = 1", "Did you mean 'retentionDays'?"),
        (f'{TARGET}parameters.entraClientId = "1"', "list who may sign in"),
        (
            f'{TARGET}[linkedServices.S]\nconnectionString = "UseDevelopmentStorage=true"',
            "Move it under [sandbox.linkedServices]",
        ),
    ],
)
def test_a_mistake_is_found_before_anything_is_run(deploy, az, settings, cause):
    done = deploy(settings=settings)
    assert (done.exit_code, az.calls()) == (2, [])
    assert cause in done.stderr


def test_windows_batch_file_is_given_nothing_that_its_shell_would_read(deploy, az, monkeypatch):
    monkeypatch.setattr(driver.shutil, "which", lambda _: str(az.folder / "az.cmd"))
    done = deploy("-g", "data(prod)")
    assert (done.exit_code, az.calls()) == (2, [])
    assert "az.cmd can't safely be given 'data(prod)'" in done.stderr


def test_without_the_cli_it_says_to_install_it(deploy, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(Path(tmp_path, "empty")))
    assert "The Azure CLI isn't installed" in deploy().stderr


def test_secrets_reach_the_app_s_settings_before_its_code_and_show_nowhere(deploy, az):
    settings = f'{TARGET}[[alerts]]\nurl = "https://example.com/hooks/private"'
    done = deploy("--only", "code", settings=settings)
    secrets, code = az.calls()
    assert secrets.arguments[:4] == ["functionapp", "config", "appsettings", "set"]
    (setting,) = json.loads(secrets.files["secrets.json"])
    assert setting["value"] == "https://example.com/hooks/private"
    assert "config-zip" in code.arguments
    assert setting["name"] in done.output
    assert "private" not in f"{done.output}{az.lines()}"
