"""The package away from the checkout, under Microsoft's Python worker.

Tests stay off the network, so the package's requirements aren't installed afresh. Their files are
linked from this environment into an empty folder, which is all that the worker's Python can see.
"""

import json
import os
import shutil
import site
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.factories import activity, headrace, pipeline, reference, service, write_factory
from tests.support.tiers import ROOT

pytestmark = pytest.mark.slow

DRIVER = """
import importlib.util, json, runpy, sys
from pathlib import Path
with runpy.run_path(sys.argv[1])["running_host"](Path.cwd()) as app:
    run_id = app.http("HttpApi", "POST", "/api/pipelines/Main/createRun")[1]["runId"]
    app.engine.wait(lambda running: run_id not in running)
    records = app.http("HttpApi", "POST", f"/api/pipelineruns/{run_id}/queryActivityruns")[1]
    print(json.dumps({
        "functions": list(app.functions),
        "answer": records["value"][0]["output"].get("answer"),
        "library": sys.modules["headrace"].__file__,
        "pytest": importlib.util.find_spec("pytest") is not None,
    }))
"""


@pytest.fixture
def factory(tmp_path):
    link = {"linkedServiceName": reference("App", "LinkedService")}
    call = activity("Call", "AzureFunctionActivity", outer=link, functionName="go", method="GET")
    return write_factory(
        tmp_path / "plant",
        pipeline(call),
        services={"App": service("AzureFunction", functionAppUrl="https://app.example.com")},
        files={
            "functions.py": "import helper\ndef go():\n    return {'answer': helper.ANSWER}",
            "helper.py": "ANSWER = 42",
        },
    )


def python(*arguments, cwd, path, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))} | variables
    done = subprocess.run(
        [sys.executable, "-S", *map(str, arguments)],
        cwd=cwd,
        env=environment,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_files(names, folder):
    for file in (file for name in names for file in distribution(name).files):
        if file.parts[0] != ".." and not (folder / file).exists():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).symlink_to(file.locate())


@pytest.mark.skipif(sys.platform != "linux", reason="the package's requirements are Linux's")
def test_the_worker_indexes_it_and_runs_the_factory(tmp_path, factory, azurite):
    headrace("package", "-f", factory, cwd=tmp_path)
    shutil.unpack_archive(tmp_path / "headrace-app.zip", app := tmp_path / "app")
    shutil.rmtree(factory)
    lines = (app / "requirements.txt").read_text(encoding="utf-8").splitlines()
    link_files([*(Requirement(x).name for x in lines), "azure-functions-runtime"], tmp_path / "lib")

    shown = python(
        *("-c", DRIVER, ROOT / "tests" / "hosts" / "functions_host.py"),
        cwd=app,
        path=[tmp_path / "lib"],
        HEADRACE_FACTORY="factory",
        HEADRACE_BLOB_CONTAINER="input",
        AzureWebJobsStorage=azurite.connection_string,
        PYTHON_THREADPOOL_THREAD_COUNT="32",
    )

    seen = json.loads(shown.splitlines()[-1])
    assert {"HttpApi", "Tick", "Events", "BlobArrived", "Copy"} <= set(seen["functions"])
    assert (seen["answer"], seen["pytest"]) == (42, False)
    assert Path(seen["library"]).is_relative_to(app.resolve())


def test_a_wheel_packs_the_same_zip_as_a_checkout_and_has_the_templates(tmp_path, factory):
    libraries = site.getsitepackages()
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT, path=libraries)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")

    def from_wheel(*arguments):
        path = [tmp_path / "site", *libraries]
        return json.loads(python("-m", "headrace", *arguments, "--json", cwd=factory, path=path))

    from_checkout = json.loads(headrace("package", "--json", cwd=factory).stdout)
    assert from_wheel("package")["sha256"] == from_checkout["sha256"]
    assert len(from_wheel("deploy", "-g", "g", "-n", "app", "--dry-run")["commands"]) == 3
