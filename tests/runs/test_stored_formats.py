"""Run logs as earlier releases stored them. Never regenerate a file: add one for each format."""

import json
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from headrace.runs import launch
from tests.orchestration.reruns import edit


@pytest.mark.parametrize("items", [[1, 2], [2, 1]])
def test_a_run_in_format_1_opens_whole_and_can_be_rerun(build, tmp_path, items):
    stored = json.loads(Path(__file__).with_name("format_1.json").read_bytes())
    (tmp_path / "sandbox").mkdir()
    with closing(apsw.Connection(str(tmp_path / "sandbox/runs.db"))) as db, db:
        db.execute("CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB, version INTEGER)")
        rows = [(key, json.dumps(value).encode()) for key, value in stored.items()]
        db.executemany("INSERT INTO records VALUES (?, ?, 1)", rows)
    (pinned,) = (value for key, value in stored.items() if key.startswith("definitions/"))
    factory = build(pinned["documents"][0]["properties"])
    runtime = factory.host.runtime

    (summary,) = runtime.log.runs()
    run = runtime.log.run(summary.run_id)
    assert run.to_json().items() >= stored[f"runs/{run.run_id}"].items()
    assert runtime.log.pinned(run.definitions).name == "factory"
    assert [(r.activity_name, r.iteration, r.status) for r in runtime.log.activity_runs(run)] == [
        ("Stamp", (), "Succeeded"),
        ("Loop", (), "Failed"),
        ("Send", (0,), "Succeeded"),
        ("Send", (1,), "Failed"),
    ]

    properties = pinned["documents"][0]["properties"]
    properties["activities"][1]["typeProperties"]["items"] = items
    edit(factory, properties)
    again = factory.host.wait(launch.rerun(runtime, run.run_id, from_failed=True))
    assert (again.status, again.variables) == ("Succeeded", run.variables)
    assert [request.url for request in factory.requests] == ["https://api.example.com/2"]
