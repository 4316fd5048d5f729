"""The sandbox database as other processes use it."""

import subprocess
import sys

import pytest

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import TableName
from headrace.errors import HeadraceError
from headrace.sandbox.database import file

T = TableName(None, "t")


def python(sandbox, code, **options):
    preamble = (
        "import sys, pathlib, pyarrow as pa\n"
        "from headrace.connectors.attempt import Attempt\n"
        "from headrace.connectors.databases import TableName\n"
        "from headrace.sandbox.database import SandboxDatabase\n"
        "database, t = SandboxDatabase(pathlib.Path(sys.argv[1])), TableName(None, 't')\n"
    )
    command = [sys.executable, "-c", preamble + code, sandbox.database.locate()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_another_process_takes_its_turn_and_imports_little(sandbox):
    sandbox.rows("CREATE TABLE t (id int IDENTITY PRIMARY KEY, n int, at date DEFAULT GETDATE())")
    code = (
        "with database.transaction(Attempt()) as session:\n"
        "    session.create(TableName('s', 'u'), session.columns(t))\n"
        "    session.insert(t, [pa.record_batch({'n': [5]})])\n"
        "    session.read(t).read_all()\n"
        "print({'sqlglot', 'pandas', 'numpy', 'pyarrow.dataset'} & set(sys.modules))"
    )
    assert python(sandbox, code).communicate()[0] == "set()\n"
    assert sandbox.rows("SELECT id, n FROM t WHERE at IS NOT NULL") == [(1, 5)]


def test_a_result_that_is_left_unfinished_does_not_keep_the_file(sandbox):
    sandbox.rows("CREATE TABLE t (n int) INSERT t VALUES (1)")
    with sandbox.database.session(Attempt()) as session:
        unfinished = session.read(T)
        assert next(unfinished).num_rows == 1
    sandbox.database.close()
    code = "with database.session(Attempt()) as session: print(session.columns(t).names)"
    assert python(sandbox, code).communicate()[0] == "['n']\n"


def test_a_process_that_keeps_the_file_is_named_and_its_death_frees_it(sandbox, monkeypatch):
    code = (
        "with database.session(Attempt()) as session:\n"
        "    sql = 'CREATE TABLE t (n int) INSERT t VALUES (1) BEGIN TRAN INSERT t VALUES (2)'\n"
        "    list(session.execute(sql).sets)\n"
        "    print(flush=True); input()"
    )
    with python(sandbox, code, stdin=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(file, "WAIT_SECONDS", 0.1)
            with pytest.raises(HeadraceError, match="Another process has been using"):
                sandbox.rows("SELECT 1")
        holder.kill()
    assert sandbox.rows("SELECT n FROM t") == [(1,)]


def test_a_process_whose_sessions_overlap_without_end_gives_way(sandbox):
    code = """
import threading, time
def work(id):
    attempt = Attempt()
    attempt.id = id
    while True:
        with database.session(attempt) as session, database.session(attempt):
            if session.columns(t) is not None:
                return
            print(flush=True)
            time.sleep(0.1)
for id in "abc":
    threading.Thread(target=work, args=[id]).start()
"""
    with python(sandbox, code) as busy:
        try:
            busy.stdout.readline()
            sandbox.rows("CREATE TABLE t (n int)")
            assert busy.wait(60) == 0
        finally:
            busy.kill()
