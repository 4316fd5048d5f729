"""Copy between files and tables."""

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from tests.copying.rig import csv, jsons, mapped, parquet, table

CARS = """CREATE TABLE cars (id int IDENTITY, Name nvarchar(5) NOT NULL, mpg decimal(4, 1),
    built datetime2, origin nvarchar(9) NOT NULL DEFAULT 'unknown')"""


@pytest.fixture
def cars(sql_rig):
    sql_rig.sql(CARS)
    return sql_rig


def test_a_csv_goes_into_typed_columns_despite_case_and_padding(cars):
    cars.put("in/cars.csv", " NAME ,MPG,Built\nford,18.5,1970-01-31\nfiat,,\n")
    output = cars.copy(csv("in/cars.csv"), table("cars"))
    assert cars.sql("SELECT * FROM cars ORDER BY id") == [
        {
            "id": 1,
            "Name": "ford",
            "mpg": Decimal("18.5"),
            "built": datetime(1970, 1, 31),
            "origin": "unknown",
        },
        {"id": 2, "Name": "fiat", "mpg": None, "built": None, "origin": "unknown"},
    ]
    counts = {key: output[key] for key in ("dataRead", "filesRead", "rowsRead", "rowsCopied")}
    assert counts == {"dataRead": 45, "filesRead": 1, "rowsRead": 2, "rowsCopied": 2}
    assert cars.attempt.reports[-1]["dataToRead"] == 45


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            'Name,mpg\n"a\nb",1\n\nc,fast\n',
            "in/cars.csv, line 5, column 'mpg': 'fast' isn't a number.",
        ),
        ("Name\nchevrolet\n", "line 2, column 'Name': 'chevrolet' is longer than the column's 5"),
        ("Name,mpg\n,1\n", "line 2, column 'Name': the value is empty, and the column takes no"),
        ("Name,built\na,01/02/2024\n", "'01/02/2024' could start with the day or the month."),
        ("Name,mph\na,1\n", "no column 'mph' in the sink's table, so in/cars.csv doesn't fit."),
        ("mpg\n1\n", "Nothing in in/cars.csv fills the column 'Name'"),
        ("name,NAME\na,b\n", "2 columns named 'Name'"),
    ],
)
def test_a_bad_file_names_the_cause_and_changes_nothing(cars, content, message):
    cars.sql("INSERT INTO cars (Name) VALUES ('old')")
    cars.put("in/cars.csv", content)
    with pytest.raises(HeadraceError) as error:
        cars.copy(csv("in/cars.csv"), table("cars"), sink={"preCopyScript": "DELETE FROM cars"})
    assert message in str(error.value)
    assert cars.sql("SELECT Name FROM cars") == [{"Name": "old"}]


def test_a_headerless_file_is_mapped_by_ordinal(cars):
    cars.put("in/cars.csv", "18,ford\n")
    source = csv("in/cars.csv", firstRowAsHeader=False)
    with pytest.raises(HeadraceError, match="firstRowAsHeader, or map its columns by ordinal"):
        cars.copy(source, table("cars"))
    translator = mapped(({"ordinal": 2}, "name"), ({"ordinal": 1}, "mpg"))
    cars.copy(source, table("cars"), translator=translator)
    assert cars.sql("SELECT Name, mpg FROM cars") == [{"Name": "ford", "mpg": 18}]


def test_a_table_goes_to_files_named_after_it(cars):
    cars.sql("INSERT INTO cars (Name, mpg, built) VALUES ('ford', 18.5, '9999-12-31 01:02:03')")
    cars.copy(table("cars"), csv("out/"), sink={"formatSettings": {"fileExtension": ".csv"}})
    assert cars.text("out/dbo.cars.csv") == (
        'id,Name,mpg,built,origin\r\n1,"ford",18.5,9999-12-31 01:02:03.0000000,"unknown"\r\n'
    )
    cars.copy(table("cars"), parquet("out/"))
    assert cars.get_table("out/dbo.cars.parquet").schema.types == [
        *(pa.int32(), pa.string(), pa.decimal128(4, 1), pa.timestamp("us"), pa.string())
    ]
    assert cars.attempt.places[-1] == cars.files.locate("out/dbo.cars.parquet")


def test_identity_values_are_kept_between_tables(cars):
    cars.sql(CARS.replace("cars", "twins"))
    cars.sql("INSERT INTO cars (Name) VALUES ('a'), ('b'); DELETE FROM cars WHERE id = 1")
    cars.copy(table("cars"), table("twins"))
    assert cars.sql("SELECT id, Name FROM twins") == [{"id": 2, "Name": "b"}]


def test_many_files_fill_one_created_table(sql_rig):
    sql_rig.put("in/1.csv", "a,b\n1,2\n")
    sql_rig.put("in/2.csv", "")
    sql_rig.put("in/3.csv", "B,A\n4,3\n")
    sql_rig.copy(csv("in/"), table("made"), sink={"tableOption": "autoCreate"})
    assert sql_rig.sql("SELECT * FROM made") == [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]


def test_json_goes_into_a_table(cars):
    cars.put("in/cars.json", '[{"name": "ford", "mpg": 18}, {"name": "fiat", "mpg": 30.5}]')
    cars.copy(jsons("in/cars.json"), table("cars"))
    assert [row["mpg"] for row in cars.sql("SELECT mpg FROM cars")] == [18, Decimal("30.5")]


def test_a_source_is_deleted_only_after_the_table_commits(cars):
    move = {"storeSettings": {"deleteFilesAfterCompletion": True}}
    cars.put("in/1.csv", "Name\nford\n")
    cars.put("in/2.csv", "Name\nchevrolet\n")
    with pytest.raises(HeadraceError, match="longer than"):
        cars.copy(csv("in/"), table("cars"), source=move)
    assert cars.names("in") == ["1.csv", "2.csv"]
    cars.put("in/2.csv", "Name\nfiat\n")
    assert cars.copy(csv("in/"), table("cars"), source=move)["rowsCopied"] == 2
    assert cars.names("in") == []


def test_lookup_reads_a_table(cars):
    assert cars.lookup(table("cars")) == {}
    assert cars.lookup(table("cars"), firstRowOnly=False) == {"count": 0, "value": []}
    query = {"sqlReaderQuery": "SELECT 1.5 AS n, CAST('2024-01-31 09:30' AS datetime2) AS t"}
    found = cars.lookup(table("cars"), source=query)
    assert found == {"firstRow": {"n": 1.5, "t": "2024-01-31T09:30:00"}}


def test_duplicate_keys_are_skipped_logged_and_counted(sql_rig):
    sql_rig.sql(
        "CREATE TABLE t (id int IDENTITY PRIMARY KEY, code nvarchar(9), n int);"
        "CREATE UNIQUE INDEX codes ON t (code) WHERE code IS NOT NULL"
    )
    sql_rig.put("in/f.csv", "code,n\na,1\nA ,2\n,3\n,4\nb,x\nb,6\n")
    log = {"logLocationSettings": {"linkedServiceName": {"referenceName": "L"}, "path": "logs"}}
    output = sql_rig.copy(
        csv("in/f.csv"), table("t"), enableSkipIncompatibleRow=True, logSettings=log
    )
    assert [output[key] for key in ("rowsRead", "rowsCopied", "rowsSkipped")] == [6, 4, 2]
    assert [row["n"] for row in sql_rig.sql("SELECT n FROM t ORDER BY id")] == [1, 3, 4, 6]
    assert [(row["OperationItem"], row["Message"]) for row in sql_rig.rows(csv("logs/"))][1] == (
        '{"code":"A ","n":2}',
        "The row repeats the key 'codes' of 'dbo.t'.",
    )


def test_a_table_s_bytes_are_counted_once(sql_rig):
    sql_rig.put("in/f.csv", "n\n" + "1\n" * 1000)
    sql_rig.sql("CREATE TABLE t (n bigint)")
    written = sql_rig.copy(csv("in/f.csv"), table("t"))["dataWritten"]
    read = sql_rig.copy(table("t"), csv("out/"))["dataRead"]
    assert (written // 1000, read // 1000) == (8, 8)


def test_an_upsert_key_matches_a_name_with_spaces(sql_rig):
    upsert = {"writeBehavior": "upsert", "upsertSettings": {"keys": ["id"]}}
    delta = Dataset("Delta", "LakehouseTable", {"table": "t"})
    for value in "ab":
        sql_rig.put("in/f.csv", f"id ,v\n1,{value}\n")
        sql_rig.copy(csv("in/f.csv"), table("t"), sink=upsert | {"tableOption": "autoCreate"})
        sink = {"tableActionOption": "Upsert", "keyColumns": ["id"]}
        sql_rig.copy(csv("in/f.csv"), delta, sink=sink)
    assert sql_rig.rows(table("t")) == sql_rig.rows(delta) == [{"id ": "1", "v": "b"}]
