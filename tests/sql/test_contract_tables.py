"""Tables as sources and sinks, on every server."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from headrace.connectors.attempt import Attempt, Stopped
from headrace.datasets.base import Part
from headrace.errors import HeadraceError
from tests.support.sql import TABLES, only_on, read_rows, use, write

ALL_ROWS = "SELECT id, name FROM t ORDER BY id"


@pytest.fixture
def table(db):
    db.rows(
        "CREATE TABLE t (id int PRIMARY KEY, name {nvarchar}(20)); INSERT INTO t VALUES (1, 'old')"
    )


def exists(db, name):
    return TABLES.metadata(use(db, name), ["exists"])["exists"]


def test_insert_appends_and_a_pre_copy_script_runs_first(db, table):
    write(db, {"id": [2], "name": ["two"]})
    assert db.rows(ALL_ROWS) == [(1, "old"), (2, "two")]
    write(db, {"id": [1], "name": ["new"]}, preCopyScript="DELETE FROM t")
    assert db.rows(ALL_ROWS) == [(1, "new")]


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM t",
        "TRUNCATE TABLE t;",
        "UPDATE t SET name = 'a;b';\nGO\ntruncate table t -- all",
    ],
)
def test_a_failed_copy_rolls_back_its_pre_copy_script(db, table, script):
    ids = [*range(2500), 1700, *range(2500, 3000)]
    with pytest.raises(HeadraceError, match=r"(?i)duplicate"):
        write(db, {"id": ids}, preCopyScript=script)
    assert db.rows(ALL_ROWS) == [(1, "old")]


@only_on("sandbox", "postgresql", "postgresql_odbc", "sqlserver")
def test_a_commit_in_the_pre_copy_script_does_not_end_the_transaction(db, table):
    with pytest.raises(HeadraceError, match=r"(?i)duplicate"):
        write(db, {"id": [5, 5]}, preCopyScript="BEGIN TRANSACTION; DELETE FROM t; COMMIT")
    assert db.rows(ALL_ROWS) == [(1, "old")]


def test_a_failing_pre_copy_script_says_so(db, table):
    with pytest.raises(HeadraceError, match=r"The pre-copy script failed: .*nowhere"):
        write(db, {"id": [2]}, preCopyScript="DELETE FROM t; DELETE FROM nowhere")
    assert db.rows(ALL_ROWS) == [(1, "old")]


def test_a_source_that_fails_leaves_no_new_table(db):
    def batches():
        yield pa.record_batch({"id": [1]})
        raise HeadraceError("The file ended early.")

    rows = pa.RecordBatchReader.from_batches(pa.schema([("id", pa.int64())]), batches())
    with (
        pytest.raises(HeadraceError, match=r"^The file ended early\.$"),
        TABLES.sink(use(db, tableOption="autoCreate")) as sink,
    ):
        sink.write([Part("rows", rows)])
    assert not exists(db, "t")


def test_an_attempt_that_lost_its_claim_commits_nothing(db, table):
    class Lost(Attempt):
        def point_of_no_return(self):
            raise Stopped("Timed out.")

    with pytest.raises(Stopped):
        write(db, {"id": [2]}, attempt=Lost(), preCopyScript="DELETE FROM t")
    assert db.rows(ALL_ROWS) == [(1, "old")]


def test_a_pre_copy_script_may_drop_the_table_that_auto_create_makes_again(db, table):
    write(db, {"other": ["x"]}, preCopyScript="DROP TABLE IF EXISTS t", tableOption="autoCreate")
    assert read_rows(db).to_pylist() == [{"other": "x"}]


def test_auto_create_with_no_rows_makes_an_empty_table(db):
    write(db, {"id": pa.array([], pa.int32())}, tableOption="autoCreate")
    assert read_rows(db).schema.names == ["id"]


def test_parallel_copies_create_their_schema_once(db):
    def load(number):
        table = {"schema": "landing", "table": f"p{number}"}
        write(db, {"id": [number]}, table, tableOption="autoCreate", preCopyScript="SELECT 1")
        return read_rows(db, table).to_pylist()

    db.rows("SELECT 1", mysql="DROP DATABASE IF EXISTS landing")
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(load, range(6))) == [[{"id": number}] for number in range(6)]


def test_a_missing_table_is_one_clear_message(db):
    with pytest.raises(HeadraceError, match=r"^The table 'dbo\.t' doesn't exist in .*autoCreate"):
        write(db, {"id": [1]})
    with pytest.raises(HeadraceError, match=r"^The table 'dbo\.t' doesn't exist in "):
        read_rows(db)


@pytest.mark.parametrize(
    "spelling",
    [{"tableName": "[dbo].[T]"}, {"tableName": "t"}, {"schema": "[dbo]", "table": "[T]"}],
)
def test_a_table_is_found_however_its_name_is_spelled(db, table, spelling):
    assert read_rows(db, spelling).to_pylist() == [{"id": 1, "name": "old"}]


def test_names_and_values_stay_text(db, table):
    name = f"{db.brackets}\"`'; DELETE FROM t --"
    write(db, {name: [name]}, name, tableOption="autoCreate")
    assert read_rows(db, name).to_pylist() == [{name: name}]
    assert db.rows(ALL_ROWS) == [(1, "old")]


def test_columns_left_out_get_their_identity_and_default(db):
    db.rows("CREATE TABLE t (id {identity} PRIMARY KEY, name {nvarchar}(9), n int DEFAULT 7)")
    write(db, {"name": ["a", "b"]})
    write(db, {"id": [50], "name": ["c"]})
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "a", 7), (2, "b", 7), (50, "c", 7)]


@pytest.mark.parametrize("settings", [{}, {"useTempDB": True, "keys": ["ID"]}])
def test_upsert_updates_and_inserts_and_the_last_duplicate_wins(db, table, settings):
    db.rows("INSERT INTO t VALUES (9, 'untouched')")
    rows = {"id": [1, 2, 1, 2], "name": ["first", "second", "third", None]}
    write(db, rows, writeBehavior="upsert", upsertSettings=settings)
    assert db.rows(ALL_ROWS) == [(1, "third"), (2, None), (9, "untouched")]


def test_upsert_by_keys_that_have_no_index(db):
    db.rows("CREATE TABLE t (id {identity} PRIMARY KEY, a int, b int, v int)")
    keys = {"writeBehavior": "upsert", "upsertSettings": {"keys": ["a", "b"]}}
    write(db, {"a": [1, 1], "b": [1, 2], "v": [10, 20]}, **keys)
    write(db, {"a": [1, 1, 1], "b": [2, None, None], "v": [21, 30, 40]}, **keys)
    assert db.rows("SELECT b, v FROM t ORDER BY v") == [(1, 10), (2, 21), (None, 30), (None, 40)]


def test_upsert_by_an_identity_key(db):
    db.rows("CREATE TABLE t (id {identity} PRIMARY KEY, name {nvarchar}(9))")
    write(db, {"name": ["old"]})
    write(db, {"id": [1, 7], "name": ["new", "seven"]}, writeBehavior="upsert")
    assert db.rows(ALL_ROWS) == [(1, "new"), (7, "seven")]


def test_upsert_names_what_it_lacks(db):
    db.rows("CREATE TABLE t (code int)")
    with pytest.raises(HeadraceError, match="has no primary key"):
        write(db, {"code": [1]}, writeBehavior="upsert")
    with pytest.raises(HeadraceError, match=r"'cod' isn't a copied column\. Did you mean 'code'"):
        write(db, {"code": [1]}, writeBehavior="upsert", upsertSettings={"keys": ["cod"]})


def test_a_large_result_streams_whole_or_can_be_left_unread(db):
    count = 2000 if db.server == "sqlserver" else 12_000
    write(db, {"id": range(count), "text": ["a\r\n" * 200] * count}, tableOption="autoCreate")
    with TABLES.source(use(db)) as parts:
        assert next(parts).rows.read_next_batch()["text"][0].as_py() == "a\r\n" * 200
    rows = read_rows(db)
    assert sorted(rows["id"].to_pylist()) == list(range(count))
    assert rows["text"].unique().to_pylist() == ["a\r\n" * 200]


def test_rows_of_a_single_null_are_kept(db):
    write(db, {"v": pa.array([None, None, None], pa.string())}, tableOption="autoCreate")
    assert read_rows(db)["v"].to_pylist() == [None, None, None]


def test_partitioned_sources_give_every_row_once(db, table):
    bounds = {"partitionColumnName": "id", "partitionLowerBound": 5, "partitionUpperBound": 9}
    options = {"partitionOption": "DynamicRange", "partitionSettings": bounds}
    query = "SELECT id FROM t WHERE ?AdfDynamicRangePartitionCondition AND name = 'old'"
    assert read_rows(db, **options).num_rows == 1
    assert read_rows(db, sqlReaderQuery=query, **options).to_pylist() == [{"id": 1}]


def test_a_query_may_follow_other_statements(db, table):
    query = "UPDATE t SET name = 'it''s; new'; -- a ; comment\nSELECT name FROM t;"
    rows = read_rows(db, sqlReaderQuery=query, isolationLevel="ReadUncommitted")
    assert rows.to_pylist() == [{"name": "it's; new"}]


def test_statements_after_the_first_result_run_though_the_reader_stops(db, table):
    with TABLES.source(use(db, sqlReaderQuery="SELECT id FROM t; DELETE FROM t")) as parts:
        assert next(parts).rows.read_next_batch().to_pylist() == [{"id": 1}]
    assert db.rows(ALL_ROWS) == []


def test_a_query_without_rows_to_return_fails(db, table):
    with pytest.raises(HeadraceError, match="The query ran, but returned no result set"):
        read_rows(db, sqlReaderQuery="UPDATE t SET name = 'x'")


@only_on("sandbox", "sqlserver")
def test_a_writer_procedure_takes_batches_in_one_transaction(db, table):
    db.rows("""CREATE TYPE dbo.Names AS TABLE (id int, name nvarchar(20))
        GO
        CREATE PROCEDURE dbo.Load @rows dbo.Names READONLY, @suffix nvarchar(5) AS
        INSERT INTO t SELECT id, name + @suffix + CAST((SELECT COUNT(*) FROM @rows) AS nvarchar(5))
        FROM @rows""")
    writer = {
        "sqlWriterStoredProcedureName": "[dbo].[Load]",
        "sqlWriterTableType": "[dbo].[Names]",
        "storedProcedureTableTypeParameterName": "rows",
        "storedProcedureParameters": {"suffix": {"value": " of "}},
        "writeBatchSize": 2,
    }
    write(db, {"name": ["b", "c", "d"], "id": [2, 3, 4]}, **writer)
    loaded = [(1, "old"), (2, "b of 2"), (3, "c of 2"), (4, "d of 1")]
    assert db.rows(ALL_ROWS) == loaded
    with pytest.raises(HeadraceError, match=r"(?i)duplicate"):
        write(db, {"id": [5, 6, 1]}, **writer)
    assert db.rows(ALL_ROWS) == loaded


def test_a_catalog_view_is_a_table(db, table):
    listed = read_rows(db, {"schema": "INFORMATION_SCHEMA", "table": "TABLES"})
    assert "t" in listed.column(2).to_pylist()
    if db.dialect == "tsql":
        assert read_rows(db, {"tableName": "sys.tables"})["name"].to_pylist() == ["t"]


@only_on("postgresql", "postgresql_odbc")
def test_a_name_that_the_server_would_cut_is_refused(db):
    for rows, name in (({"é" * 32: [1]}, "t"), ({"n": [1]}, "t" * 64)):
        with pytest.raises(HeadraceError, match="has 64 bytes, and PostgreSQL keeps only 63"):
            write(db, rows, name, tableOption="autoCreate")
    write(db, {"x" * 63: [1]}, tableOption="autoCreate")
    assert read_rows(db).to_pylist() == [{"x" * 63: 1}]


@pytest.mark.parametrize("clearing", [False, True])
def test_parallel_copies_of_separate_keys_all_succeed(db, table, clearing):
    def load(n):
        script = f"DELETE FROM t WHERE id BETWEEN {n * 100} AND {n * 100 + 99}"
        how = {"preCopyScript": script} if clearing else {"writeBehavior": "upsert"}
        write(db, {"id": range(n * 100, n * 100 + 100)}, **how)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(load, range(1, 9)))
    assert db.rows("SELECT COUNT(*) FROM t") == [(801,)]
