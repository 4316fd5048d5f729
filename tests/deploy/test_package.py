import json
import os
import shutil
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from headrace.definitions.layouts import load_factory
from headrace.deployment.package import build
from headrace.errors import HeadraceError
from tests.support.factories import (
    activity,
    headrace,
    pipeline,
    reference,
    service,
    set_variable,
    wait,
    web,
    write_factory,
)
from tests.support.tiers import ROOT

NAMED = pipeline(
    set_variable("Name", "name", "@pipeline().DataFactory"), variables={"name": "String"}
)
KEY = "u:private-key-of-ours"
SETTINGS = """
[secrets]
password = "private-1"
[[mocks]]
url = "https://example.com/private-2"
[linkedServices.Sales]
password = "private-3"
[linkedServices.Archive]
sandbox = "private-4"
[sandbox.globalParameters]
key = "private-5"
[[sandbox.alerts]]
url = "https://example.com/private-6"
# private-7
[live.linkedServices.Sales]
password = { env = "SALES_PASSWORD" }
[[live.alerts]]
url = { env = "ALERT_EMAIL_URL" }
"""


def packed(folder):
    done = headrace("package", "-f", folder, "--json", cwd=folder.parent)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(folder.parent / "headrace-app.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}, json.loads(done.stdout)


def own(files):
    return {name.removeprefix("factory/") for name in files if name.startswith("factory/")}


def test_nothing_of_the_sandbox_or_the_developer_is_packed(tmp_path):
    private = [".env", "prod.env", ".git/config", "local.settings.json", "box/runs.db", "box/a.csv"]
    files = {
        "headrace.toml": f'{SETTINGS}[deploy]\ninclude = ["*"]',
        "rates.csv": "1",
    }
    files |= dict.fromkeys(private, "private-8")
    services = {"Sales": service("AzureSqlDatabase"), "Archive": service("AzureBlobFS")}
    folder = write_factory(tmp_path / "f", NAMED, services=services, files=files)

    files, said = packed(folder)

    assert own(files) == {
        "headrace-factory.json",
        "headrace.toml",
        "rates.csv",
        "pipeline/Main.json",
        "linkedService/Sales.json",
        "linkedService/Archive.json",
    }
    assert [name for name in own(files) if b"private-" in files[f"factory/{name}"]] == []
    assert tomllib.loads(files["factory/headrace.toml"].decode()) == {
        "linkedServices": {"Sales": {"password": {"env": "SALES_PASSWORD"}}},
        "alerts": [{"url": {"env": "ALERT_EMAIL_URL"}}],
    }
    assert said["notes"] == [
        "headrace.toml reads these app settings: ALERT_EMAIL_URL, SALES_PASSWORD."
    ]


def test_functions_bring_the_modules_that_they_import_and_their_requirements(tmp_path):
    files = {
        "functions.py": "import json, helper\ndef go():\n    from rules.tax import rate",
        "helper.py": "import deeper",
        "deeper.py": "import helper",
        "rules/tax.py": "rate = 1",
        "scratch.py": "",
        "seed/Storage/in/a.csv": "a",
    }
    folder = write_factory(tmp_path / "f", NAMED, files=files)
    wanted = "# Ours\nheadrace[s3]\nnumpy>=2  # sums\npywin32; sys_platform == 'win32'\n"
    (folder / "requirements.txt").write_text(wanted, encoding="utf-16")

    files, _ = packed(folder)

    assert own(files) - {"headrace-factory.json", "headrace.toml"} == {
        *("functions.py", "helper.py", "deeper.py", "rules/tax.py")
    }
    lines = files["requirements.txt"].decode().splitlines()
    assert [line for line in lines if "==" not in line] == ["numpy>=2"]


def git_folder(folder):
    return write_factory(folder, NAMED), "plant"


def arm_template(folder):
    resource = {
        "type": "Microsoft.DataFactory/factories/pipelines",
        "name": "[concat(parameters('factoryName'), '/Main')]",
        "properties": NAMED,
    }
    parameters = {"factoryName": {"type": "string", "defaultValue": "FromArm"}}
    template = {"contentVersion": "1.0.0.0", "parameters": parameters, "resources": [resource]}
    folder.mkdir()
    (folder / "export.json").write_text(json.dumps(template), encoding="utf-8")
    return folder / "export.json", "FromArm"


def chosen_factory(folder):
    files = {f"factory/{name}.json": json.dumps({"name": name}) for name in ("Dev", "Prod")}
    return write_factory(folder, NAMED, files=files) / "factory" / "Prod.json", "Prod"


def fabric_workspace(folder):
    item = folder / "Main.DataPipeline"
    item.mkdir(parents=True)
    (item / "pipeline-content.json").write_text(json.dumps({"properties": NAMED}), encoding="utf-8")
    return folder, None


@pytest.mark.parametrize("layout", [git_folder, arm_template, chosen_factory, fabric_workspace])
def test_a_packed_factory_of_any_layout_runs_as_its_source_does(tmp_path, layout):
    def name_in(factory):
        done = headrace("run", "Main", "-f", factory, "--json", cwd=tmp_path)
        return json.loads(done.stdout)["variables"]["name"]

    source, name = layout(tmp_path / "plant")
    assert headrace("package", "-f", source, "-o", "out/app.zip", cwd=tmp_path).returncode == 0
    shutil.unpack_archive(tmp_path / "out" / "app.zip", tmp_path / "app")
    assert name_in(tmp_path / "app" / "factory") == (name or name_in(source))


def test_the_same_factory_gives_the_same_bytes(tmp_path):
    first = write_factory(tmp_path / "a" / "f", NAMED, files={"functions.py": "def go(): pass"})
    second = shutil.copytree(first, tmp_path / "b" / "f")
    os.utime(second / "functions.py", (10**9, 10**9))
    assert packed(first)[1]["sha256"] == packed(second)[1]["sha256"]


def test_pipelines_that_can_t_run_are_named(tmp_path):
    call = activity("Call", "ExecutePipeline", pipeline=reference("Gone", "Pipeline"))
    folder = write_factory(tmp_path, {"Good": pipeline(wait("W")), "Bad": pipeline(call)})
    assert build(folder).notes == [
        "These pipelines can't run: Bad. `headrace validate --live` says why."
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"trigger/Nightly.json": "{"}, "can't be read as JSON"),
        ({"headrace.toml": "secret = 1"}, "unknown field `secret`"),
        ({"headrace.toml": "[[live.alerts]]\nurl='https://a.b'\npipelines=['X']"}, "matches 'X'"),
        ({"functions.py": "def go(:"}, "isn't valid Python"),
        ({"functions.py": "", "requirements.txt": "pyarrow<2"}, "asks for pyarrow<2, but"),
        ({"functions.py": "", "requirements.txt": "a\n-i https://u:private@a.b"}, "Line 2 of"),
        ({"functions.py": "", "requirements.txt": "a @ https://u:private@a.b/a.whl"}, "Line 1 of"),
        ({"headrace.toml": "deploy.include = ['.env']", ".env": ""}, "matches no file to pack"),
        ({"headrace.toml": "deploy.include = ['../a.txt']", "../a.txt": ""}, "matches no file"),
        ({"headrace.toml": "deploy.include = ['/']"}, "matches no file"),
        ({"headrace.toml": "globalParameters.a = { password = 'u:private' }"}, "a.password"),
        (
            {"headrace.toml": f"globalParameters.apiKey = '{KEY}'", "functions.py": f"k = '{KEY}'"},
            r"can't be packed.*functions\.py",
        ),
    ],
)
def test_what_wouldn_t_load_or_install_is_refused(tmp_path, files, cause):
    services = {"Vault": service("AzureKeyVault", baseUrl="https://v.example.com")}
    folder = write_factory(tmp_path / "f", NAMED, services=services, files=files)
    with pytest.raises(HeadraceError, match=cause) as refused:
        build(folder)
    assert "u:private" not in str(refused.value)


def test_a_refusal_leaves_the_last_package(tmp_path):
    write_factory(tmp_path, {})
    (tmp_path / "headrace-app.zip").write_bytes(b"earlier")
    done = headrace("package", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "headrace-app.zip").read_bytes()) == (2, b"earlier")
    assert "has no pipeline to deploy" in done.stderr


def test_the_pins_cover_every_dependency_and_extra():
    def names(lines):
        return {canonicalize_name(Requirement(line).name) for line in lines}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"] | {"dev": project["dependencies"]}
    pinned = names((ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines())
    wanted = names(line for lines in extras.values() for line in lines) - {"headrace"}
    assert wanted - pinned == set(), "run `python dev.py lock`"


def test_a_written_secret_moves_to_an_app_setting(tmp_path, monkeypatch):
    main = pipeline(web("Tell", "https://logic.example.com/run?sig=private-1&v=2"))
    services = {
        "Sales": service("AzureSqlDatabase", connectionString='Server=s;Password={private"\\2}'),
        "Bound": service("Sftp", password="private-3", encryptedCredential="private-4"),
    }
    settings = {"globalParameters": {"apiKey": {"type": "string", "value": "private-5"}}}
    files = {
        "headrace.toml": "[live.linkedServices.Bound]\npassword = { env = 'SFTP' }",
        "factory/f.json": json.dumps({"name": "f", "properties": settings}),
    }
    folder = write_factory(tmp_path / "f", main, services=services, files=files)

    done = headrace("package", "-f", folder, "--secrets", "settings.json", cwd=tmp_path)

    shutil.unpack_archive(tmp_path / "headrace-app.zip", tmp_path / "app")
    app = tmp_path / "app" / "factory"
    assert "private" not in done.stderr + (app / "headrace-factory.json").read_text("utf-8")
    assert "pipeline/Main.json, at $.properties.activities[0].typeProperties.url" in done.stderr
    with pytest.raises(HeadraceError, match="app setting HEADRACE_SECRET_MAIN_URL_"):
        load_factory(app).pipeline("Main")
    assert "HEADRACE_SECRET_APIKEY_" in load_factory(app).contents.unsettled["apiKey"]
    moved = json.loads((tmp_path / "settings.json").read_bytes())
    assert sorted(each["value"] for each in moved) == ["private-1", "private-5", '{private"\\2}']
    for each in moved:
        monkeypatch.setenv(each["name"], each["value"])
    deployed, source = load_factory(app), load_factory(folder)
    assert deployed.pipeline("Main") == source.pipeline("Main")
    assert deployed.linked_service("Sales") == source.linked_service("Sales")
    assert deployed.contents.global_parameters == {"apiKey": "private-5"}


def test_a_definition_with_a_secret_can_t_be_included_as_a_file(tmp_path):
    files = {"headrace.toml": "deploy.include = ['*']"}
    write_factory(tmp_path, NAMED, services={"S": service("Sftp", password="pw")}, files=files)
    with pytest.raises(HeadraceError, match=r"can't be packed.*linkedService/S\.json"):
        build(tmp_path)
