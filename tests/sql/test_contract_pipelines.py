"""Whole runs, with an Azure SQL linked service rebound to each server."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace.connectors.attempt import Attempt
from headrace.connectors.handles import Tables
from headrace.errors import HeadraceError
from tests.support.factories import activity, pipeline, reference, service
from tests.support.sql import only_on


def dataset(kind, linked_service, **properties):
    link = reference(linked_service, "LinkedService")
    return {"type": kind, "linkedServiceName": link, "typeProperties": properties}


def file(kind, name, **properties):
    location = {"type": "AzureBlobStorageLocation", "container": "in", "fileName": name}
    return dataset(kind, "Lake", location=location, **properties)


def copy(name, source, sink, after=None, reading=None, **writing):
    sides = {"inputs": [reference(source, "Dataset")], "outputs": [reference(sink, "Dataset")]}
    return activity(name, "Copy", after, outer=sides, source=reading or {}, sink=writing)


def lookup(name, query, after=None):
    source = {"type": "AzureSqlSource", "sqlReaderQuery": query}
    return activity(name, "Lookup", after, dataset=reference("T", "Dataset"), source=source)


@pytest.fixture
def sandbox_database(factory):
    """The database that the factory's runs use."""
    from tests.support.databases import FreshDatabase

    return FreshDatabase(factory({}).host.workspace.link("Sql", {}).database(), {})


@pytest.fixture
def factory(build):
    def opened(binding, *activities):
        bound = "".join(f"{key} = {json.dumps(value)}\n" for key, value in binding.items())
        return build(
            pipeline(*activities),
            {
                "Csv": file("DelimitedText", "a.csv", firstRowAsHeader=True),
                "Parquet": file("Parquet", "a.parquet"),
                "T": dataset("AzureSqlTable", "Sql", schema="dbo", table="t"),
                "U": dataset("AzureSqlTable", "Sql", schema="dbo", table="u"),
            },
            {
                "Lake": service("AzureBlobFS", url="https://lake.dfs.core.windows.net"),
                "Sql": service("AzureSqlDatabase", server="shop.example.com", database="sales"),
            },
            {"headrace.toml": f"[linkedServices.Sql]\n{bound}"},
        )

    return opened


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "sandbox/storage/lake/in").mkdir(parents=True)
    return folder


@pytest.fixture
def run(db, factory):
    return lambda *activities: factory(db.fresh.service, *activities).run("Main")


def test_text_that_is_too_long_is_an_error_with_its_row_and_column(db, run, folder):
    db.rows("CREATE TABLE t (code {nvarchar}(5)); INSERT INTO t VALUES ('old')")
    (folder / "a.csv").write_text("Code\nfits\n0123456789\n", encoding="utf-8")
    finished = run(copy("Load", "Csv", "T", preCopyScript="DELETE FROM t"))
    assert finished.status == "Failed"
    assert "line 3, column 'Code': '0123456789' is longer than the column's 5" in finished.message
    assert db.rows("SELECT code FROM t") == [("old",)]


@only_on("sandbox", "sqlserver")
@pytest.mark.parametrize(("kind", "value"), [("datetime", "0001-01-01"), ("float", "NaN")])
def test_a_value_outside_its_type_is_an_error_with_its_place(db, run, folder, kind, value):
    db.rows(f"CREATE TABLE t (v {kind})")
    (folder / "a.csv").write_text(f"v\n{value}\n", encoding="utf-8")
    said = f"a.csv, line 2, column 'v': '{value}' is outside the column's range"
    assert said in run(copy("Load", "Csv", "T")).message


def test_a_float_goes_into_text_as_it_reads(db, run, folder):
    db.rows("CREATE TABLE t (rate {nvarchar}(10))")
    pq.write_table(pa.table({"rate": [0.087]}), folder / "a.parquet")
    assert run(copy("Load", "Parquet", "T")).status == "Succeeded"
    assert db.rows("SELECT rate FROM t") == [("0.087",)]


def test_csv_to_a_table_to_a_new_table_to_parquet(db, run, folder):
    db.rows("CREATE TABLE t (id int, price decimal(5,2), at {datetime2}(6), paid {bit})")
    lines = "id,price,at,paid\n1,-999.99,9999-12-31 23:59:59.999999,true\n2,,,\n"
    (folder / "a.csv").write_text(lines, encoding="utf-8")
    finished = run(
        copy("Load", "Csv", "T"),
        copy("Clone", "T", "U", "Load", tableOption="autoCreate"),
        copy("Export", "U", "Parquet", "Clone"),
    )
    assert finished.message == ""
    assert finished.activity("Export").output["rowsCopied"] == 2
    exported = pq.read_table(folder / "a.parquet")
    assert exported.schema.types == [
        pa.int32(),
        pa.decimal128(5, 2),
        pa.timestamp("us"),
        pa.bool_(),
    ]
    assert [tuple(row.values()) for row in exported.to_pylist()] == db.rows("SELECT * FROM t")


def test_a_watermark_loses_no_row_and_repeats_none(db, run):
    for name in "tu":
        db.rows(f"CREATE TABLE {name} (at {{datetime2}}(6))")
    db.rows("INSERT INTO u VALUES ('0001-01-01T00:00:00')")
    newer = "SELECT at FROM t WHERE at > '@{activity('Mark').output.firstRow.at}'"
    steps = (
        lookup("Mark", "SELECT MAX(at) AS at FROM u"),
        copy("Load", "T", "U", "Mark", reading={"sqlReaderQuery": newer}),
    )
    copied = []
    for added in ("2024-05-06T07:08:09.123456", "2024-05-06T07:08:09.123457", None):
        if added:
            db.rows(f"INSERT INTO t VALUES ('{added}')")
        copied.append(run(*steps).activity("Load").output["rowsCopied"])
    assert copied == [1, 1, 0]


def test_a_first_row_lookup_fails_on_an_error_after_its_rows(db, run):
    query = db.sql(
        "SELECT 1 AS a; SELECT * FROM nowhere",
        tsql="SELECT 1 AS a IF @@ROWCOUNT < 5 THROW 50001, 'nowhere near enough', 1",
    )
    finished = run(lookup("Bad", query), lookup("Good", "SELECT 1 AS a; SELECT 2"))
    assert "nowhere" in finished.activity("Bad").error.message
    assert finished.activity("Good").output["firstRow"] == {"a": 1}


def test_a_column_is_never_dropped_for_its_name(db, run, folder):
    query = "SELECT 1 AS a, 2 AS a, 3 AS a_2"
    link = {"linkedServiceName": reference("Sql", "LinkedService")}
    finished = run(
        lookup("Lookup", query),
        activity("Script", "Script", outer=link, scripts=[{"text": query}]),
        copy("Csv", "T", "Csv", reading={"sqlReaderQuery": query}),
        copy("Table", "T", "U", reading={"sqlReaderQuery": query}, tableOption="autoCreate"),
    )
    for name in ("Lookup", "Script", "Csv", "Table"):
        assert "2 columns named 'a'" in finished.activity(name).error.message
    assert Tables(db.database, Attempt()).sql(query) == [{"a": 1, "a_3": 2, "a_2": 3}]


def test_a_transaction_that_is_left_open_is_an_error(db, run):
    db.rows("CREATE TABLE t (n int)")
    sql = db.sql("BEGIN", tsql="BEGIN TRAN") + "; INSERT INTO t VALUES (1); SELECT n FROM t"
    link = {"linkedServiceName": reference("Sql", "LinkedService")}
    script = activity("Script", "Script", outer=link, scripts=[{"text": sql}])
    for step in (script, lookup("Lookup", sql)):
        assert "rolled back" in run(step).message
    with pytest.raises(HeadraceError, match="rolled back"):
        Tables(db.database, Attempt()).sql(sql)
    assert db.rows("SELECT n FROM t") == []
    assert Tables(db.database, Attempt()).sql(f"{sql}; COMMIT") == [{"n": 1}]
