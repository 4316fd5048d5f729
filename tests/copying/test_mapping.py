"""The translator, and Parquet's types."""

import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from tests.copying.rig import csv, mapped, parquet


def test_a_mapping_renames_orders_and_types(rig):
    rig.put(
        "in/f.csv", "Price,id,at,paid,day,unused\n1.50,007,31.01.2024 09:30,true,2024-01-31,x\n"
    )
    translator = mapped(
        ({"name": "ID", "type": "Int32"}, "key"),
        ("price", {"name": "price", "type": "Decimal", "precision": 10, "scale": 2}),
        ({"name": "at", "format": "dd.MM.yyyy HH:mm"}, {"name": "at", "type": "Datetime"}),
        ("paid", {"name": "paid", "type": "Boolean"}),
        ("day", {"name": "day", "type": "DateTime", "physicalType": "DATE"}),
        ({"ordinal": 2}, {"name": "code", "type": "String"}),
    )
    rig.copy(csv("in/f.csv"), parquet("out/f.parquet"), translator=translator)
    copied = rig.get_table("out/f.parquet")
    assert [(column.name, str(column.type)) for column in copied.schema] == [
        *(("key", "int32"), ("price", "decimal128(10, 2)"), ("at", "timestamp[us]")),
        *(("paid", "bool"), ("day", "date32[day]"), ("code", "string")),
    ]
    assert list(copied.to_pylist()[0].values()) == [
        *(7, Decimal("1.50"), datetime(2024, 1, 31, 9, 30), True, date(2024, 1, 31), "007")
    ]


@pytest.mark.parametrize(
    "translator",
    [
        {"columnMappings": "b: second, a: first"},
        {"columnMappings": {"b": "second", "a": "first"}},
        json.dumps(mapped(("b", "second"), ("a", "first"))),
        mapped(("a", {"name": "first", "ordinal": 2}), ("b", {"name": "second", "ordinal": 1})),
    ],
)
def test_each_spelling_of_a_mapping(rig, translator):
    rig.put("in/f.csv", "a,b,c\n1,2,3\n")
    rig.copy(csv("in/f.csv"), csv("out/f.csv"), translator=translator)
    assert rig.text("out/f.csv") == 'second,first\r\n"2","1"\r\n'


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("prise", "reads 'prise', which in/f.csv lacks. Did you mean 'price'?"),
        ({"ordinal": 4}, "reads column 4, but in/f.csv has 3."),
        ("ab", "'ab' could be 'Ab' or 'aB' of in/f.csv"),
    ],
)
def test_a_mapping_that_does_not_fit_says_why(rig, source, message):
    rig.put("in/f.csv", "price,Ab,aB\n1,2,3\n")
    with pytest.raises(HeadraceError) as error:
        rig.copy(csv("in/f.csv"), csv("out/f.csv"), translator=mapped((source, "x")))
    assert message in str(error.value)


def test_conversion_settings_spell_a_text_file(rig):
    rig.put_table("in/f.parquet", pa.table({"t": [datetime(2024, 2, 1)], "b": [True], "n": [1.5]}))
    settings = {"dateTimeFormat": "d MMMM yyyy", "culture": "de-DE", "treatBooleanAsNumber": True}
    rig.copy(parquet("in/f.parquet"), csv("out/f.csv"), translator=mapped(**settings))
    assert rig.text("out/f.csv") == 't,b,n\r\n"1 Februar 2024",1,"1,5"\r\n'


def test_parquet_keeps_every_type(rig):
    rows = pa.table(
        {
            "nanoseconds": pa.array([1, None], pa.timestamp("ns", "UTC")),
            "wide": pa.array([Decimal("9" * 50), None], pa.decimal256(50, 0)),
            "nested": [{"a": [1, None]}, None],
            "category": pa.array(["x", None]).dictionary_encode(),
            "bytes": [b"\xff", None],
        }
    )
    rig.put_table("in/part-0.parquet", rows)
    rig.put("in/_SUCCESS", "")
    rig.copy(parquet("in/"), parquet("out/f.parquet", compressionCodec="gzip"))
    assert rig.get_table("out/f.parquet").equals(rows)
    rig.copy(parquet("in/"), csv("out/f.csv"))
    assert rig.text("out/f.csv").splitlines()[1] == (
        f'1970-01-01 00:00:00.000000001,{"9" * 50},"{{\\"a\\":[1,null]}}","x","/w=="'
    )


def test_int96_timestamps_reach_the_year_9999(rig):
    rows = pa.table({"t": [datetime(9999, 12, 31), datetime(1, 1, 1)]})
    rig.put_table("in/f.parquet", rows, use_deprecated_int96_timestamps=True, store_schema=False)
    times = [row["t"] for row in rig.rows(parquet("in/f.parquet"))]
    assert times == ["9999-12-31T00:00:00", "0001-01-01T00:00:00"]


@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_a_file_that_is_not_parquet_is_named(rig, content):
    rig.put("in/f.parquet", content)
    with pytest.raises(HeadraceError, match=r"in/f.parquet can't be read as Parquet"):
        rig.rows(parquet("in/f.parquet"))


def test_legacy_datasets(rig):
    rig.put("in/2024/f.txt", "title\n1;\\N;\n")
    text = {"type": "TextFormat", "columnDelimiter": ";", "skipLineCount": 1}
    properties = {"folderPath": "in/20*", "fileName": "*.txt", "format": text}
    source = Dataset("Old", "AzureBlob", properties, schema=[{"name": "id"}, {"name": "note"}])
    assert rig.rows(source) == [{"id": "1", "note": None, "Prop_2": None}]
    json_format = {"type": "JsonFormat", "filePattern": "arrayOfObjects"}
    sink = {"folderPath": "out/x", "fileName": "f.json", "format": json_format}
    rig.copy(source, Dataset("New", "AzureBlobFSFile", sink), source={"recursive": True})
    assert json.loads(rig.get("out/x/f.json")) == [{"id": "1", "note": None, "Prop_2": None}]
    rig.copy(*(Dataset("Raw", "AzureBlob", {"folderPath": folder}) for folder in ("in", "raw")))
    assert rig.text("raw/2024/f.txt") == "title\n1;\\N;\n"


def legacy(path, format, *structure):
    folder, _, name = path.rpartition("/")
    properties = {"folderPath": folder, "fileName": name, "format": format}
    return Dataset("Old", "AzureBlob", properties, schema=[*structure])


def test_a_legacy_structure_types_its_columns(rig):
    rig.put("in/f.txt", "007;01.02.2024;1,5;007\n")
    source = legacy(
        "in/f.txt",
        {"type": "TextFormat", "columnDelimiter": ";"},
        {"name": "id", "type": "Int32", "description": "The key"},
        {"name": "day", "type": "Datetime", "format": "dd.MM.yyyy"},
        {"name": "kg", "type": "Double", "culture": "de-de"},
        {"name": "code", "type": "String"},
    )
    (row,) = rig.rows(source)
    assert (row["id"], row["kg"], row["code"]) == (7, 1.5, "007")
    rig.copy(source, parquet("out/f.parquet"))
    (row,) = rig.get_table("out/f.parquet").to_pylist()
    assert (row["id"], str(row["day"]), row["kg"]) == (7, "2024-02-01 00:00:00", 1.5)
    assert rig.lookup(source)["firstRow"]["day"] == "2024-02-01T00:00:00"


def test_a_legacy_sink_takes_the_types_of_its_structure(rig):
    rig.put("in/f.csv", "id,code\n007,007\n")
    sink = legacy("out/f.parquet", {"type": "ParquetFormat"}, {"name": "ID", "type": "Int64"})
    rig.copy(csv("in/f.csv"), sink)
    assert rig.get_table("out/f.parquet").to_pylist() == [{"id": 7, "code": "007"}]


def test_a_date_that_contradicts_its_format_is_not_guessed(rig):
    rig.put("in/f.csv", "a\n01/02/2024\n")
    translator = mapped(("a", {"name": "a", "type": "DateTime"}), dateTimeFormat="yyyy-MM-dd")
    with pytest.raises(HeadraceError, match="isn't a date in the format 'yyyy-MM-dd'"):
        rig.copy(csv("in/f.csv"), parquet("out/f.parquet"), translator=translator)


def test_a_mapping_s_type_chooses_between_the_time_and_span_formats(rig):
    rig.put("in/f.csv", "at,took\n9.30 PM,01-05\n")
    ends = [({"name": n, "type": t}, n) for n, t in (("at", "Time"), ("took", "TimeSpan"))]
    translator = mapped(*ends, timeFormat="h.mm tt", timeSpanFormat=r"mm\-ss")
    rig.copy(csv("in/f.csv"), parquet("out/f"), translator=translator)
    (row,) = rig.get_table("out/f").to_pylist()
    assert [str(value) for value in row.values()] == ["21:30:00", "00:01:05"]
    rig.copy(parquet("out/f"), csv("out/f.csv"), translator=translator)
    assert rig.text("out/f.csv") == 'at,took\r\n"9.30 PM","01-05"\r\n'


def numbers_from(rig, values, kind, delimiter=",", **settings):
    rig.put("in/f.csv", "n\n" + "".join(f'"{value}"\n' for value in values))
    translator = mapped(("n", {"name": "n", "type": kind}), **settings)
    source = csv("in/f.csv", columnDelimiter=delimiter)
    rig.copy(source, parquet("out/f"), translator=translator, enableSkipIncompatibleRow=True)
    return rig.get_table("out/f")["n"].to_pylist()


@pytest.mark.parametrize(
    ("values", "kind", "delimiter"),
    [
        (["1.000", "500"], "Int32", ","),
        (["1.250"], "Int32", ","),
        (["1.234", "2.345"], "Double", ";"),
        (["1.250", "500"], "Decimal", ","),
        (["1.234", "2,5"], "Double", ","),
    ],
)
def test_a_point_that_may_mark_thousands_is_never_guessed(rig, values, kind, delimiter):
    with pytest.raises(HeadraceError, match=r"line 2, column 'n': .* thousands point.*culture"):
        numbers_from(rig, values, kind, delimiter)
    thousands = numbers_from(rig, values, kind, delimiter, culture="de-DE")
    assert thousands[0] == int(values[0].replace(".", ""))


@pytest.mark.parametrize(
    ("values", "kind", "delimiter", "settings"),
    [
        (["1.000", "1500.000"], "Int32", ",", {}),
        (["1.000"], "Int32", ";", {"culture": "en-US"}),
        (["1.234", "0.125"], "Double", ";", {}),
        (["1.250", "2.345"], "Double", ",", {}),
        (["1.234", "500"], "Double", ",", {}),
    ],
)
def test_a_decimal_point_that_leaves_no_doubt(rig, values, kind, delimiter, settings):
    assert numbers_from(rig, values, kind, delimiter, **settings) == [*map(float, values)]
