"""The sandbox database as copies, threads and other processes use it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from headrace.connectors.attempt import Attempt, Stopped
from headrace.connectors.databases import SqlParameter, TableName
from headrace.connectors.sql.tsql_ranges import RANGES
from headrace.errors import HeadraceError
from headrace.rows.columns import Traits, traits
from headrace.sandbox.database import SandboxDatabase, loading

T = TableName(None, "t")
ENDLESS = """WITH c AS (SELECT 1 n UNION ALL SELECT n FROM c)
    SELECT COUNT(*) FROM c OPTION (MAXRECURSION 0)"""


class Stoppable(Attempt):
    def __init__(self, after):
        self._stopped, self._interrupts = threading.Event(), []
        threading.Timer(after, self._stop).start()

    def _stop(self):
        self._stopped.set()
        for interrupt in self._interrupts:
            interrupt()

    def checkpoint(self):
        if self._stopped.is_set():
            raise Stopped("stopped")

    point_of_no_return = checkpoint

    @contextmanager
    def interruptible(self, interrupt):
        self._interrupts = [interrupt]
        yield
        self._interrupts = []


def load(sandbox, *batches, keys=(), attempt=None):
    with sandbox.database.transaction(attempt or Attempt()) as session:
        session.upsert(T, map(pa.record_batch, batches), keys)


def test_columns_keep_their_spelling_and_what_sql_server_knows(sandbox):
    sandbox.rows(
        "CREATE TABLE [T] (Id int IDENTITY PRIMARY KEY, [Full Name] nvarchar(5) NOT NULL, "
        "at datetimeoffset DEFAULT SYSDATETIMEOFFSET(), price money, twice AS price * 2)"
    )
    with sandbox.database.session(Attempt()) as session:
        columns = session.columns(TableName("DBO", "t"))
        assert session.primary_key(T) == ["Id"]
        assert session.columns(TableName("other", "t")) is None
    assert [(c.name, str(c.type), c.nullable, traits(c)) for c in columns] == [
        ("Id", "int32", False, Traits(generated=True)),
        ("Full Name", "string", False, Traits(max_length=5)),
        ("at", "string", True, Traits(kind="datetimeoffset", has_default=True)),
        ("price", "decimal128(19, 4)", True, Traits(range=RANGES["money"])),
        ("twice", "decimal128(19, 4)", True, Traits(range=RANGES["money"], generated=True)),
    ]


def test_a_load_fills_and_rounds_as_an_insert_does(sandbox):
    sandbox.rows("CREATE TABLE t (id int IDENTITY, at datetime, c char(2), n int DEFAULT 7)")
    at = datetime(2024, 1, 1, 0, 0, 0, 2000)
    load(sandbox, {"at": [at], "c": ["a"]}, {"at": [None], "c": ["b"]})
    assert sandbox.rows("SELECT * FROM t ORDER BY id") == [
        (1, at.replace(microsecond=3000), "a ", 7),
        (2, None, "b ", 7),
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("toolong", "truncated in table 'dbo.t', column 'k', row 2"),
        (None, "NULL into column 'k', table 'dbo.t', row 2"),
        ("A ", r"duplicate key value is \(A \)"),
    ],
)
def test_a_bad_row_fails_the_whole_load(sandbox, second, message):
    sandbox.rows("CREATE TABLE t (k varchar(3) PRIMARY KEY)")
    with pytest.raises(HeadraceError, match=message):
        load(sandbox, {"k": ["a"]}, {"k": pa.array([second], pa.string())})
    assert sandbox.rows("SELECT * FROM t") == []


def test_an_upsert_matches_keys_as_sql_server_does(sandbox):
    sandbox.rows("CREATE TABLE t (k varchar(3), v int, w int); INSERT t VALUES ('a', 0, 9)")
    load(sandbox, {"k": ["a", "b", "B", None, None], "v": [1, 2, 3, 4, 5]}, keys=["K"])
    assert sandbox.rows("SELECT v, w FROM t ORDER BY v") == [
        (1, 9),
        (3, None),
        (4, None),
        (5, None),
    ]


def test_an_upsert_is_the_same_however_its_rows_are_cut(sandbox, monkeypatch):
    monkeypatch.setattr(loading, "_APPLIED_AT_ONCE", 2)
    sandbox.rows("CREATE TABLE t (id int IDENTITY, k int, v int); INSERT t VALUES (1, 0), (9, 0)")
    cut = [{"k": [1, 2], "v": [1, 2]}, {"k": [3], "v": [3]}, {"k": [2, 4], "v": [4, 5]}]
    for _ in range(2):
        load(sandbox, *cut, keys=["k"])
    expected = [(1, 1, 1), (2, 9, 0), (3, 3, 3), (4, 2, 4), (5, 4, 5)]
    assert sandbox.rows("SELECT * FROM t ORDER BY id") == expected


def test_a_script_cannot_end_a_copys_transaction(sandbox):
    sandbox.rows("CREATE TABLE t (n int); INSERT t VALUES (1)")

    def copy(script):
        with sandbox.database.transaction(Attempt()) as session:
            list(session.execute(script).sets)
            session.insert(T, [pa.record_batch({"n": [2]})])

    with pytest.raises(HeadraceError, match="COMMIT of the transaction that a copy runs in"):
        copy("DELETE t COMMIT")
    with pytest.raises(HeadraceError, match="rolled back, so nothing was written"):
        copy("DELETE t ROLLBACK")
    assert sandbox.rows("SELECT n FROM t") == [(1,)]


def test_nothing_runs_on_after_an_error_has_lost_a_load(sandbox):
    sandbox.rows("CREATE TABLE t (n int)")

    def copy():
        with sandbox.database.transaction(Attempt()) as session:
            session.insert(T, [pa.record_batch({"n": [0]})])
            script = (
                "BEGIN TRY SELECT 1 / n FROM t END TRY BEGIN CATCH END CATCH INSERT t VALUES (5)"
            )
            list(session.execute(script).sets)

    with pytest.raises(HeadraceError, match="Divide by zero"):
        copy()
    assert sandbox.rows("SELECT n FROM t") == []


def test_an_open_transaction_ends_with_its_session(sandbox):
    sandbox.rows("CREATE TABLE t (n int) BEGIN TRAN INSERT t VALUES (1)")
    assert sandbox.rows("INSERT t VALUES (2) SELECT n FROM t") == [(2,)]


def test_results_carry_counts_messages_and_output_parameters(sandbox):
    parameters = [
        SqlParameter("text", "'); DROP TABLE t --\0"),
        SqlParameter("price", Decimal("-0.50"), "Decimal"),
        SqlParameter("count", None, "Int32", "Output"),
    ]
    with sandbox.database.session(Attempt()) as session:
        results = session.execute(
            "CREATE TABLE t (s nvarchar(30)) INSERT t VALUES (@TEXT), (?) PRINT 'done' "
            "SET NOCOUNT ON UPDATE t SET s = s SET @count = @@ROWCOUNT "
            "SELECT DISTINCT s AS Text, @price FROM t",
            parameters,
        )
        sets = [rows.read_all().to_pylist() for rows in results.sets]
    assert sets == [[{"Text": "'); DROP TABLE t --\0", "": Decimal("-0.5")}]]
    assert (results.records_affected, results.messages) == (2, ["done"])
    assert results.output_parameters == {"count": 2}


def test_errors_give_the_line_and_the_procedure(sandbox):
    sandbox.rows("CREATE PROC p AS\nPRINT 1\nSELECT 1 / 0")
    with pytest.raises(HeadraceError) as caught:
        sandbox.rows("EXEC p")
    assert str(caught.value) == "Divide by zero error encountered. (Msg 8134, Procedure p, Line 3)"
    with pytest.raises(HeadraceError, match=r"Did you mean 'name'\? \(Msg 207, Line 4\)"):
        sandbox.rows("CREATE TABLE t (name int)\nGO\n\nSELECT nam FROM t")


def test_many_threads_create_and_fill_tables(sandbox):
    sandbox.rows("CREATE TABLE counter (n int) INSERT counter VALUES (0)")

    def copy(number):
        rows, table = pa.record_batch({"n": [number]}), TableName("stage", f"t{number % 20}")
        with sandbox.database.transaction(Attempt()) as session:
            if session.columns(table) is None:
                session.create(table, rows.schema)
            session.insert(table, [rows])
        sandbox.rows("UPDATE counter SET n += 1")

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(copy, range(40)))
    found = (
        "SELECT n, (SELECT COUNT(*) FROM sys.tables), (SELECT SUM(n) FROM stage.t7) FROM counter"
    )
    assert sandbox.rows(found) == [(40, 21, 34)]


@pytest.mark.parametrize("source", ["SELECT n FROM t", "SELECT n FROM t; UPDATE log SET n = 1"])
def test_a_table_streams_into_its_own_database(sandbox, source):
    sandbox.rows("CREATE TABLE t (n bigint) CREATE TABLE log (n int)")
    load(sandbox, {"n": range(300_000)})
    with sandbox.database.session(Attempt()) as reading:
        sets = reading.execute(source).sets
        rows = next(sets)
        with sandbox.database.transaction(Attempt()) as writing:
            writing.insert(T, rows)
            assert list(sets) == []
            writing.insert(T, writing.read(T))
    assert sandbox.rows("SELECT COUNT(*) FROM t") == [(1_200_000,)]


def test_an_error_in_a_late_row_is_raised(sandbox):
    sandbox.rows("CREATE TABLE t (n bigint)")
    load(sandbox, {"n": range(1_000_000, -1, -1)})
    with sandbox.database.session(Attempt()) as session:
        with pytest.raises(HeadraceError, match="Divide by zero"):
            list(session.execute("SELECT 1 / n FROM t").sets)
        assert session.read(T).read_all().num_rows == 1_000_001


@pytest.mark.parametrize("sql", [ENDLESS, "WHILE 1 = 1 BEGIN END", "WAITFOR DELAY '01:00'"])
def test_stopping_ends_a_statement_and_its_transaction(sandbox, sql):
    sandbox.rows("CREATE TABLE t (n int)")
    script = f"BEGIN TRAN INSERT t VALUES (1) BEGIN TRY {sql} END TRY BEGIN CATCH END CATCH"
    with pytest.raises(Stopped), sandbox.database.session(Stoppable(0.2)) as session:
        list(session.execute(script).sets)
    assert sandbox.rows("INSERT t VALUES (2) SELECT n FROM t") == [(2,)]


def test_stopping_ends_the_wait_for_another_writer(sandbox):
    sandbox.rows("CREATE TABLE t (n int)")
    with sandbox.database.transaction(Attempt()), ThreadPoolExecutor() as pool:
        waiting = pool.submit(load, sandbox, {"n": [1]}, attempt=Stoppable(0.1))
        assert isinstance(waiting.exception(), Stopped)
        assert pool.submit(sandbox.rows, "SELECT COUNT(*) FROM t").result() == [(0,)]


def test_a_file_of_a_later_format_is_left_alone(sandbox):
    sandbox.rows("SELECT 1")
    sandbox.database.close()
    with duckdb.connect(sandbox.database.locate()) as engine:
        engine.execute("UPDATE format SET version = 2")
    with pytest.raises(HeadraceError, match=r"has format 2.*Upgrade Headrace"):
        sandbox.rows("SELECT 1")


def test_a_file_that_is_no_database_is_named(tmp_path):
    (path := tmp_path / "broken.duckdb").write_text("not a database", encoding="utf-8")
    with (
        pytest.raises(HeadraceError, match=r"broken\.duckdb can't be opened"),
        SandboxDatabase(path).session(Attempt()),
    ):
        pass


def test_a_refusal_names_the_linked_service_to_bind(tmp_path):
    database = SandboxDatabase(tmp_path / "test.duckdb", "Sales DB")
    with (
        pytest.raises(HeadraceError, match=r'PIVOT.*\[linkedServices."Sales DB"\]'),
        database.session(Attempt()) as session,
    ):
        list(session.execute("SELECT * FROM (SELECT 1 a) s PIVOT (MAX(a) FOR a IN ([1])) p").sets)
    database.close()


def test_a_view_is_not_reported_as_missing(sandbox):
    sandbox.rows("CREATE TABLE base (id int)\nGO\nCREATE VIEW t AS SELECT id FROM base")
    with (
        pytest.raises(HeadraceError, match="doesn't support a copy into a view"),
        sandbox.database.transaction(Attempt()) as session,
    ):
        session.insert(T, [pa.record_batch({"id": [1]})])
    with pytest.raises(HeadraceError, match=r"'dbo\.t' is a view"):
        sandbox.rows("SET IDENTITY_INSERT t ON")


def test_a_warehouses_create_table_as_select_leaves_the_identity_behind(sandbox):
    assert sandbox.rows("""
        CREATE TABLE t (id int IDENTITY, n int) INSERT t VALUES (5)
        CREATE TABLE u WITH (DISTRIBUTION = HASH(id), HEAP) AS SELECT * FROM t OPTION (LABEL = 'x')
        CREATE TABLE v AS WITH c AS (SELECT * FROM u) SELECT * FROM c
        INSERT u VALUES (9, 6)
        SELECT * FROM u UNION ALL SELECT * FROM v ORDER BY id
    """) == [(1, 5), (1, 5), (9, 6)]


def test_each_session_has_its_own_id(sandbox):
    ((first, again),), ((other, _),) = (sandbox.rows("SELECT @@SPID, @@SPID") for _ in range(2))
    assert first == again != other
