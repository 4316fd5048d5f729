"""The process, or a server, dies while a copy is held at a known point."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from azure.core.pipeline.transport import HttpTransport

from headrace.connectors.attempt import Attempt
from headrace.connectors.blob_streams import BLOCK
from headrace.errors import HeadraceError
from tests.copying.rig import binary, copy_factory, csv, rig_on, table
from tests.support.azurite import running_azurite
from tests.support.databases import running_postgres
from tests.support.factories import environment, headrace, write_factory
from tests.support.waiting import eventually

ROWS = 13_000
CONTENT = b"n,text\r\n" + b"".join(b'"%d","%s"\r\n' % (n, b"x" * 1000) for n in range(ROWS))
OLD_TABLE = "CREATE TABLE t (n int, text varchar(1000)); INSERT INTO t VALUES (-1, 'old')"
REPLACING = {"preCopyScript": "TRUNCATE TABLE t"}
at_each_point = pytest.mark.parametrize("point", ["midway", "before the commit"])


def prepare(folder, source, sink, /, toml="", **properties):
    write_factory(folder, *copy_factory(source, sink, **properties), {"headrace.toml": toml})
    (lake := folder / ".headrace" / "storage" / "Lake" / "in").mkdir(parents=True)
    (lake / "big.csv").write_bytes(CONTENT)
    return lake


def kill_at(point, folder):
    command = [sys.executable, "-P", Path(__file__).with_name("held.py"), "run", "Main", "--json"]
    variables = environment(HOLD=point)
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"held\n"
        finally:
            process.kill()


@at_each_point
def test_a_killed_process_leaves_the_old_file_and_nothing_to_read(rig, tmp_path, point):
    move = {"storeSettings": {"deleteFilesAfterCompletion": True}}
    lake = prepare(tmp_path, binary("in/big.csv"), binary("in/old.csv"), source=move)
    (lake / "old.csv").write_bytes(b"old")
    kill_at(point, tmp_path)
    (unfinished,) = lake.parent.glob(".*.partial")
    assert unfinished.stat().st_size >= 2 * BLOCK
    rig.files = type(rig.files)(lake.parent)
    assert rig.copy(binary("/"), binary("out/"))["filesRead"] == 2
    assert (rig.get("out/in/old.csv"), rig.get("out/in/big.csv")) == (b"old", CONTENT)


@at_each_point
def test_a_killed_process_leaves_the_old_blob(tmp_path, azurite, point):
    rig, box = rig_on(azurite), azurite.new_container_name()
    toml = f"linkedServices.Lake.connectionString = {json.dumps(azurite.connection_string)}"
    prepare(tmp_path, csv(f"{box}/big.csv", nullValue="-"), csv(f"{box}/old.csv"), toml)
    rig.put(f"{box}/big.csv", CONTENT)
    rig.put(f"{box}/old.csv", "old")
    kill_at(point, tmp_path)
    assert (rig.names(box), rig.text(f"{box}/old.csv")) == (["big.csv", "old.csv"], "old")
    assert headrace("run", "Main", cwd=tmp_path).returncode == 0
    assert rig.get(f"{box}/old.csv") == CONTENT


@at_each_point
@pytest.mark.parametrize("server", ["sandbox", "PostgreSQL"])
def test_a_killed_process_leaves_the_table_unchanged(request, tmp_path, server, point):
    toml = ""
    if server == "PostgreSQL":
        text = json.dumps(request.getfixturevalue("postgres_database").connection_string)
        toml = f'[linkedServices.Database]\ntype = "PostgreSql"\nconnectionString = {text}'
    prepare(tmp_path, csv("in/big.csv"), table("t"), toml, sink=REPLACING)
    headrace("sql", "Database", OLD_TABLE, cwd=tmp_path)
    kill_at(point, tmp_path)
    found = headrace("sql", "Database", "SELECT * FROM t", "--json", cwd=tmp_path)
    assert json.loads(found.stdout) == [{"n": -1, "text": "old"}]


@pytest.mark.parametrize("dying", ["source", "sink"])
def test_a_blob_service_that_dies_leaves_the_old_file(rig, tmp_path, monkeypatch, dying):
    monkeypatch.setattr(HttpTransport, "sleep", lambda self, seconds: None)
    (home := tmp_path / "azurite").mkdir()
    with running_azurite(home) as service:
        for side in (rig, rig_on(service)):
            side.put("box/big", bytes(8 * BLOCK))
            side.put("box/old", "old")
        service.process.terminate()  # Only then is it sure to have saved them.
        service.process.wait()

    class Killer(Attempt):
        def progress(self, **counters):
            if counters.get("dataRead", 0) >= 2 * BLOCK:
                service.process.kill()
                service.process.wait()

    with running_azurite(home) as service:
        rig.attempt, source, sink = Killer(), binary("box/big"), binary("box/old")
        rig.elsewhere = [(source if dying == "source" else sink, rig_on(service))]
        with pytest.raises(HeadraceError, match=r"Can't reach http://127.0.0.1:\d+/\w+/box/\w+\. "):
            rig.copy(source, sink)
    assert not any((tmp_path / "account").glob(".*"))
    with running_azurite(home) as service:
        for side in (rig, rig_on(service)):
            assert (side.names("box"), side.text("box/old")) == (["big", "old"], "old")


WAITS_AT_A_ROW = f"""
CREATE FUNCTION pass(n int) RETURNS boolean LANGUAGE sql
    AS 'SELECT n <> {ROWS - 10} OR pg_advisory_xact_lock(1)::text = ''''';
ALTER TABLE t ADD CHECK (pass(n))
"""


def survivors(admin):
    try:
        return admin.rows("SELECT * FROM t")
    except HeadraceError:
        return None


@pytest.mark.parametrize("dying", ["source", "sink"])
def test_a_database_that_dies_leaves_the_old_table_and_file(rig, dying):
    rig.put("in/big.csv", CONTENT)
    rig.put("in/old.csv", "old")
    query = f"SELECT n, repeat('x', 1000) FROM generate_series(1, {ROWS}) AS n WHERE pass(n)"
    copies = {
        "source": lambda: rig.copy(table("t"), csv("in/old.csv"), source={"query": query}),
        "sink": lambda: rig.copy(csv("in/big.csv"), table("t"), sink=REPLACING),
    }
    with running_postgres(fsync="off") as cluster, ThreadPoolExecutor(1) as pool:
        admin, rig.tables = cluster.admin, cluster.admin.database
        admin.rows(f"{OLD_TABLE}; {WAITS_AT_A_ROW}")
        with admin.database.session(Attempt()) as gate:
            gate.execute("SELECT pg_advisory_lock(1)::text").finish()
            copying, waiting = (
                pool.submit(copies[dying]),
                "SELECT pid FROM pg_locks WHERE NOT granted",
            )
            eventually(lambda: admin.rows(waiting))
            # The server then ends all of its processes, and recovers as from any crash.
            os.kill(admin.rows(waiting)[0][0], signal.SIGKILL)
            assert isinstance(copying.exception(), HeadraceError)
        eventually(lambda: survivors(admin) == [(-1, "old")])
    assert (rig.names("in"), rig.text("in/old.csv")) == (["big.csv", "old.csv"], "old")
