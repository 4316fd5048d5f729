"""Scripts, procedures, timeouts and session state, on every server."""

import threading
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import pytest

from activities import script, stored_procedure
from headrace.connectors.attempt import Attempt, Stopped
from headrace.errors import HeadraceError
from headrace.sandbox.folder_store import FolderStore
from tests.support.sql import only_on, read_rows, run_activity

GUID = "6f9619ff-8b86-d011-b42d-00c04fc964ff"


def run_script(db, *blocks, **properties):
    scripts = [block if isinstance(block, dict) else {"text": block} for block in blocks]
    return run_activity(script, db, scripts=scripts, **properties)


def call(db, name, **parameters):
    properties = {"storedProcedureName": name, "storedProcedureParameters": parameters}
    return run_activity(stored_procedure, db, **properties)


def slow_query(db):
    if db.is_babelfish:
        pytest.skip("Babelfish can't cancel a running statement")
    return db.sql(
        postgresql="SELECT pg_sleep(60)",
        mysql="SELECT SLEEP(60)",
        tsql="DECLARE @i bigint = 0; WHILE @i < 9000000000 SET @i = @i + 1; SELECT @i",
    )


def test_a_script_returns_each_result_set_and_counts_changes(db):
    output = run_script(
        db,
        {"type": "NonQuery", "text": "CREATE TABLE t (id int)\nGO\nINSERT INTO t VALUES (1), (2)"},
        {"type": "NonQuery", "text": "UPDATE t SET id = id + 1; SELECT 1 AS ignored"},
        "SELECT id FROM t ORDER BY id; SELECT 'a;\nGO\nb' AS s; SELECT id FROM t WHERE id > 9",
    )
    assert output == {
        "resultSetCount": 3,
        "recordsAffected": 4,
        "resultSets": [
            {"rowCount": 2, "rows": [{"id": 2}, {"id": 3}]},
            {"rowCount": 1, "rows": [{"s": "a;\nGO\nb"}]},
            {"rowCount": 0, "rows": []},
        ],
        "outputParameters": {},
        "outputLogs": "",
        "outputLogsLocation": "",
        "outputTruncated": False,
    }


def test_script_parameters_are_bound(db):
    db.rows("CREATE TABLE t (n int, s {nvarchar}(50))")
    parameters = [
        {"name": "n", "type": "Int32", "value": "41", "direction": "Input"},
        {"name": "@s", "type": "String", "value": "'); DELETE FROM t; -- 😀?"},
    ]
    text = "INSERT INTO t VALUES (@n + 1, @s); SELECT n, s, '@n?' AS literal FROM t WHERE n > @n"
    output = run_script(db, {"text": text, "parameters": parameters})
    row = {"n": 42, "s": "'); DELETE FROM t; -- 😀?", "literal": "@n?"}
    assert output["resultSets"] == [{"rowCount": 1, "rows": [row]}]


def test_output_parameters(db):
    parameters = [
        {"name": "total", "type": "Int32", "value": 20, "direction": "InputOutput"},
        {"name": "word", "type": "String", "direction": "Output", "size": 10},
    ]
    text = db.sql(
        "SET @total = @total + 1; SET @word = 'Zoë'",
        postgresql="SELECT @total + 1 AS total, 'Zoë' AS word",
    )
    output = run_script(db, {"text": text, "parameters": parameters})
    assert (output["outputParameters"], output["resultSets"]) == ({"total": 21, "word": "Zoë"}, [])


@only_on("sandbox", "postgresql", "postgresql_odbc", "sqlserver")
def test_messages_reach_the_output_when_logging_is_on(db):
    text = db.sql("PRINT '[a] (1)'", postgresql="DO $$ BEGIN RAISE NOTICE '[a] (1)'; END $$")
    assert run_script(db, text)["outputLogs"] == ""
    logged = run_script(db, text, logSettings={"logDestination": "ActivityOutput"})
    assert logged["outputLogs"] == "[a] (1)"


def test_an_error_late_in_a_script_fails_it_and_earlier_statements_stand(db):
    db.rows("CREATE TABLE t (id int PRIMARY KEY)")
    with pytest.raises(HeadraceError, match=r"(?i)duplicate") as caught:
        run_script(db, "INSERT INTO t VALUES (1); SELECT 1 AS a; INSERT INTO t VALUES (1)")
    assert "[" not in str(caught.value)
    assert db.rows("SELECT id FROM t") == [(1,)]


def test_a_procedure_takes_typed_parameters_by_name(db):
    columns = "name {nvarchar}(20), at {datetime2}(6), price decimal(20,4), flag {bit}"
    columns += ", id {uniqueidentifier}, nothing int"
    names = [column.split()[0] for column in columns.split(", ")]
    variables = ", ".join(f"@{name}" for name in names)
    db.rows(f"CREATE TABLE t ({columns})")
    db.rows(
        tsql=f"CREATE PROCEDURE dbo.Note @{columns.replace(', ', ', @')} "
        f"AS INSERT INTO t VALUES ({variables})",
        postgresql=f"CREATE PROCEDURE note({columns}) LANGUAGE sql "
        f"BEGIN ATOMIC INSERT INTO t VALUES ({', '.join(names)}); END",
        mysql=f"CREATE PROCEDURE Note({columns}) "
        f"BEGIN INSERT INTO t VALUES ({', '.join(names)}); END",
    )
    output = call(
        db,
        "[dbo].[Note]",
        nothing={"value": None, "type": "Int32"},
        ID={"value": GUID.upper(), "type": "Guid"},
        flag={"value": "True", "type": "Boolean"},
        price={"value": "1234567890123456.7891", "type": "Decimal"},
        at={"value": "2024-05-06T07:08:09.1234560Z", "type": "DateTime"},
        Name={"value": "O'Neil 東京"},
    )
    at, price = datetime(2024, 5, 6, 7, 8, 9, 123456), Decimal("1234567890123456.7891")
    assert output == {}
    assert db.rows("SELECT * FROM t") == [("O'Neil 東京", at, price, True, GUID, None)]


def test_a_procedure_as_a_source(db):
    db.rows(
        tsql="CREATE PROCEDURE Twice @n int AS SELECT @n * 2 AS result",
        postgresql="CREATE FUNCTION twice(n int) RETURNS TABLE (result int) "
        "LANGUAGE sql AS 'SELECT n * 2'",
        mysql="CREATE PROCEDURE Twice(n int) SELECT n * 2 AS result",
    )
    source = {
        "sqlReaderStoredProcedureName": "dbo.Twice",
        "storedProcedureParameters": {"n": {"type": "Int", "value": 21}},
    }
    assert read_rows(db, {}, **source).to_pylist() == [{"result": 42}]


def test_a_procedure_that_returns_rows_and_then_fails_fails_the_activity(db):
    db.rows(
        tsql="CREATE PROCEDURE Late AS BEGIN SELECT 1 AS a; THROW 50001, 'Too late.', 1; END",
        postgresql="CREATE FUNCTION late() RETURNS TABLE (a int) LANGUAGE plpgsql "
        "AS $$ BEGIN RETURN QUERY SELECT 1; RAISE 'Too late.'; END $$",
        mysql="CREATE PROCEDURE Late() BEGIN SELECT 1 AS a; "
        "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Too late.'; END",
    )
    with pytest.raises(HeadraceError, match=r"Too late\."):
        call(db, "Late")
    with pytest.raises(HeadraceError, match=r"Too late\."):
        read_rows(db, sqlReaderStoredProcedureName="Late")


def test_a_missing_procedure_is_named(db):
    with pytest.raises(HeadraceError, match=r"(?i)nowhere"):
        call(db, "dbo.Nowhere")


def test_a_statement_past_its_timeout_is_cancelled(db):
    with pytest.raises(HeadraceError, match=r"ran past its queryTimeout of 0:00:00\.3"):
        read_rows(db, sqlReaderQuery=slow_query(db), queryTimeout="00:00:00.3")
    with pytest.raises(HeadraceError, match="ran past its scriptBlockExecutionTimeout"):
        run_script(db, slow_query(db), scriptBlockExecutionTimeout="00:00:00.3")
    assert db.rows("SELECT 1") == [(1,)]


def test_stopping_the_attempt_cancels_the_statement(db):
    stopped, waiting = threading.Event(), []

    class Supervised(Attempt):
        def checkpoint(self):
            if stopped.is_set():
                raise Stopped("Cancelled.")

        @contextmanager
        def interruptible(self, interrupt):
            waiting.append(interrupt)
            try:
                yield
            finally:
                waiting.remove(interrupt)

    def stop():
        stopped.set()
        for interrupt in list(waiting):
            interrupt()

    query = slow_query(db)
    threading.Timer(0.5, stop).start()
    with pytest.raises(Stopped):
        run_script(db, query, attempt=Supervised())


def test_a_session_leaves_nothing_to_the_next(db):
    db.rows("CREATE TABLE t (id int)")
    temporary = db.sql("CREATE TEMPORARY TABLE scratch (id int)", tsql="CREATE TABLE #s (id int)")
    begin = db.sql("BEGIN TRANSACTION", mysql="START TRANSACTION")
    for _ in range(2):
        run_script(db, temporary)
    for _ in range(2):
        with pytest.raises(HeadraceError, match="rolled back"):
            run_script(db, temporary, f"{begin}; INSERT INTO t VALUES (1)")
    assert db.rows("SELECT COUNT(*) FROM t") == [(0,)]


@only_on("sandbox")
def test_logs_can_go_to_a_store(db, tmp_path):
    location = {"linkedServiceName": {"referenceName": "Logs"}, "path": "logs"}
    settings = {"logDestination": "ExternalStore", "logLocationSettings": location}
    output = run_script(db, "PRINT 'Zoë'", files=FolderStore(tmp_path), logSettings=settings)
    log = tmp_path / output["outputLogsLocation"] / "log.txt"
    assert (output["outputLogs"], log.read_text(encoding="utf-8")) == ("", "Zoë")


@only_on("postgresql")
def test_rows_that_a_script_cannot_return_whole_fail_it(db):
    with pytest.raises(HeadraceError, match="more than 16 MB"):
        run_script(db, "SELECT repeat('x', 100000) FROM generate_series(1, 200)")
    with pytest.raises(HeadraceError, match="2 columns named 'a'"):
        run_script(db, "SELECT 1 AS a, 2 AS a")


@only_on("sandbox")
def test_oracles_number_settings_are_accepted(db):
    db.rows("CREATE TABLE t (id int)")
    assert read_rows(db, numberPrecision=38, numberScale=18).column_names == ["id"]
