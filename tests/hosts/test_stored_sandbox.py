"""A whole sandbox as the release at 47b2a84 left it. Never regenerate the archive.

It holds the factory `mill`, its sandbox, and `reported.json`: what that release said of the runs.
`Load` ran once, and failed at `Close books`, which lacks a table. Then `serve` ran two windows and
a blob trigger, and the trigger `Paused` was stopped.
"""

import json
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from headrace import cli
from headrace.testing.harness import SandboxedFactory
from tests.support.serve import Served

ORDERS = [{"id": 1, "item": "flour"}, {"id": 2, "item": "bran"}, {"id": 3, "item": "oats"}]
ORDERS_CSV = ["id,item", '1,"flour"', '2,"bran"', '3,"oats"']
EVENTS = ["00:00", "01:00", "first.csv", "published"]


@pytest.fixture
def mill(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("sandbox_47b2a84.tar.xz")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "mill")
    return tmp_path / "mill"


@pytest.fixture
def reported(mill):
    return json.loads((mill / "reported.json").read_bytes())


def headrace(*arguments):
    done = CliRunner().invoke(cli.headrace, [*arguments, "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def as_far_as(then, now):
    """`now`, without the keys that were added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_far_as(then[key], value) for key, value in now.items() if key in then}
    if isinstance(then, list) and isinstance(now, list):
        return [as_far_as(*pair) for pair in zip(then, now, strict=True)]
    return now


def events():
    return [row["what"] for row in headrace("sql", "Audit", "SELECT what FROM events ORDER BY 1")]


def outbox(mill):
    lines = (mill / ".headrace/outbox.jsonl").read_text(encoding="utf-8").splitlines()
    return [(sent["url"], sent["body"]) for sent in map(json.loads, lines)]


def test_its_runs_read_as_they_did(reported):
    pipelines = [run["pipelineName"] for run in reported["runs"]]
    assert pipelines == ["Arrival", "Window", "Window", "Publish", "Load"]
    assert as_far_as(reported["runs"], headrace("runs")) == reported["runs"]
    for report in reported["reports"]:
        assert as_far_as(report, headrace("runs", report["runId"])) == report


def test_its_runs_do_not_claim_to_have_touched_nothing_real(mill):
    assert {run["touched"] for run in headrace("runs")} == {None}
    listed = CliRunner().invoke(cli.headrace, ["runs"]).stdout
    assert (listed.count("not recorded"), listed.count("sandbox")) == (5, 0)


def test_each_service_lands_where_it_did(mill):
    landings = {s["name"]: s["lands"] for s in headrace("validate")["linkedServices"]}
    del landings["Vault"]
    assert {name: Path(place).as_posix() for name, place in landings.items()} == {
        "Audit": ".headrace/databases/audit.duckdb",
        "Drop": ".headrace/storage/Drop",
        "Lake": ".headrace/storage/milllake",
        "Ledger": ".headrace/databases/accounts.duckdb",
        "Partner": ".headrace/storage/sftp.example.com_mill",
        "Shop": ".headrace/databases/sales.duckdb",
    }


def test_its_databases_hold_their_rows_and_are_not_seeded_again(mill):
    assert headrace("sql", "Shop", "SELECT * FROM orders ORDER BY id") == ORDERS
    assert headrace("sql", "Ledger", "SELECT * FROM balances") == [
        {"account": "cash", "amount": 12.5}
    ]
    assert events() == EVENTS


def test_its_files_keep_their_names_and_a_deleted_seed_stays_deleted(mill):
    def contents(files, *folders):
        paths = [path for folder in folders for path in files.list(folder)]
        return {path: files.read_text(path).splitlines() for path in paths}

    with SandboxedFactory(mill, mill / ".headrace") as factory:
        assert contents(factory.files("Lake"), "") == {
            "inbox/first.csv": ["id"],
            "odd/10%3A30.csv": ["escaped"],
            "odd/50%25 é.csv": ["percent"],
            "raw/north.csv": ["id,item", "1,flour", "2,bran"],
            "raw/south.csv": ["id,item", "3,oats"],
        }
        assert contents(factory.files("Drop"), "") == {"reports/orders 100%.csv": ORDERS_CSV}
        assert contents(factory.files("Partner"), "") == {"inbound/orders.csv": ORDERS_CSV}


def test_a_rerun_from_failure_repeats_nothing_that_succeeded(mill, reported):
    headrace("sql", "Ledger", "CREATE TABLE closings (n int)")
    again = headrace("rerun", reported["runs"][-1]["runId"], "--from-failed")
    assert (again["status"], again["variables"]) == ("Succeeded", {"state": "closed"})
    assert headrace("sql", "Ledger", "SELECT n FROM closings") == [{"n": 1}]
    assert headrace("sql", "Shop", "SELECT * FROM orders ORDER BY id") == ORDERS
    assert events() == EVENTS
    assert outbox(mill) == [("https://hooks.example.com/loaded", {"job": "orders"})]


def test_its_triggers_go_on_where_they_stopped(mill, reported):
    api = Served(mill, Path(".headrace"))
    try:
        history = api.post("/queryTriggerRuns")["value"]
        assert as_far_as(reported["triggerRuns"], history) == reported["triggerRuns"]
        api.tick()
        api.settle()
        states = {t["name"]: t["properties"]["runtimeState"] for t in api.get("/triggers")["value"]}
        assert states == {"Arrived": "Started", "Hourly": "Started", "Paused": "Stopped"}
        started = [run["pipelineName"] for run in api.post("/queryPipelineRuns")["value"]]
        assert started.count("Window") == 2
    finally:
        api.close()
