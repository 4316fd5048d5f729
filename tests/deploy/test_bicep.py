import json
import platform
import re
import shutil
import subprocess

import pytest

from headrace import app_settings
from headrace.deployment.package import FACTORY_FOLDER
from tests.support.tiers import ROOT, need

FOLDER = ROOT / "infra" / "bicep"
TEXTS = {file.stem: file.read_text(encoding="utf-8") for file in sorted(FOLDER.rglob("*.bicep"))}
SAMPLE = json.loads((ROOT / "local.settings.sample.json").read_text(encoding="utf-8"))["Values"]


@pytest.fixture(scope="module")
def parsed():
    from pycep import BicepParser

    parser = BicepParser()
    return {name: parser.parse(text=text) for name, text in TEXTS.items()}


@pytest.fixture(scope="module")
def settings(parsed):
    return parsed["main"]["modules"]["app"]["config"]["params"]["settings"]


def test_every_file_parses_and_each_module_is_given_its_parameters(parsed):
    used = {"main", "events"}
    for module in (m for file in parsed.values() for m in file.get("modules", {}).values()):
        used.add(name := re.search(r"(\w+)\.bicep", module["detail"]["path"])[1])
        body = module["config"].get("config", module["config"])  # Deeper, under a condition.
        assert set(body["params"]) == set(parsed[name]["parameters"])
    assert used == set(parsed)


@pytest.mark.slow
@pytest.mark.parametrize("template", ["main", "events"])
def test_it_compiles_and_every_property_is_one_that_azure_knows(template):
    if not shutil.which("bicep") and platform.machine() != "x86_64":
        pytest.skip("Bicep tier: conda-forge builds `bicep` for x86-64 alone")
    need("Bicep", shutil.which("bicep"), "install the `bicep` command")
    command = ["bicep", "build", FOLDER / f"{template}.bicep", "--stdout"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"BCP0(?:3[567]|53|81|88|89).*", done.stderr) == []
    assert json.loads(done.stdout)["resources"]


def test_the_template_the_sample_the_guide_and_the_code_name_the_same_settings(settings):
    in_code = {value for name, value in vars(app_settings).items() if name.endswith("_SETTING")}
    in_template = {name.partition("__")[0] for name in settings}
    guide = (ROOT / "docs" / "deploy.md").read_text(encoding="utf-8")

    # The template would undo `deploy --start-triggers` at the next deployment.
    kept = {app_settings.START_TRIGGERS_SETTING}
    assert {name for name in in_template if name.startswith("HEADRACE_")} == in_code - kept
    assert {name for name in SAMPLE if name.startswith("HEADRACE_")} == in_code
    assert set(re.findall(r"`(HEADRACE_\w+?)`", guide)) == in_code
    # Flex Consumption takes the runtime as a property of the app, and refuses the setting.
    assert set(SAMPLE) - in_template == {"FUNCTIONS_WORKER_RUNTIME", *kept}
    assert settings["PYTHON_THREADPOOL_THREAD_COUNT"] == SAMPLE["PYTHON_THREADPOOL_THREAD_COUNT"]
    assert settings[app_settings.FACTORY_SETTING] == FACTORY_FOLDER


def test_they_agree_on_the_queue_the_functions_and_the_retention(parsed):
    registered = (ROOT / "function_app.py").read_text(encoding="utf-8")
    (blob_function,) = re.findall(r"Host\.Functions\.(\w+)", TEXTS["events"])
    queues = parsed["main"]["modules"]["hostAccount"]["config"]["params"]["queues"]

    assert queues == re.findall(r"queueName: '(.*)'", TEXTS["events"])
    assert queues == [app_settings.EVENTS_QUEUE]
    assert {f'"{name}"' in registered for name in (blob_function, "Events")} == {True}
    assert parsed["main"]["variables"]["token"] == parsed["events"]["variables"]["token"]
    days = parsed["main"]["parameters"]["retentionDays"]["default"]
    assert days == app_settings.DEFAULT_RETENTION_DAYS == int(SAMPLE["HEADRACE_RETENTION_DAYS"])


def test_azure_s_defaults_that_would_lose_events_or_start_instances_are_replaced():
    queues = json.loads((ROOT / "host.json").read_bytes())["extensions"]["queues"]
    assert (queues["visibilityTimeout"], queues["maxDequeueCount"]) == ("00:02:00", 24 * 30)
    assert "perInstanceConcurrency: 16" in TEXTS["app"]


def test_no_setting_or_output_holds_a_key():
    listing = {name for name, text in TEXTS.items() if re.search(r"list(Keys|Callback)", text)}
    # One goes to Event Grid's subscription, and the other to the vault.
    assert listing == {"events", "email"}
    assert [name for name in listing if "\noutput " in TEXTS[name]] == []
    assert "allowSharedKeyAccess: false" in TEXTS["storage"]
    assert "DisableLocalAuth: true" in TEXTS["monitoring"]


def test_the_logic_app_reads_what_an_alert_sends_and_mails_it_as_plain_text():
    from headrace.alerts.bodies import BODIES
    from headrace.alerts.notice import Notice

    text = (FOLDER / "modules" / "email-workflow.json").read_text(encoding="utf-8")
    content = json.loads(text)["actions"]["Send"]["inputs"]["body"]["content"]
    read = set(re.findall(r"triggerBody\(\)\?\['(\w+)'\]", text))
    assert set(content) == {"subject", "plainText"}
    assert {"title", "message"} <= read <= set(BODIES["logicApp"](Notice("failure", *"x" * 10)))
