"""Several typed files that go to one place keep every value, whichever file comes first."""

import io
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import orc

from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from tests.copying.rig import csv, dataset, jsons, mapped, parquet, table

STUDIO = mapped(allowDataTruncation=True)
FIRST = {
    "price": [5],
    "rate": [Decimal("1.5")],
    "zip": [12345],
    "x": pa.array([1.5], pa.float32()),
    "at": [date(2024, 1, 31)],
}
SECOND = {
    "rate": [Decimal("1.256")],
    "Price ": [2.75],
    "zip": ["00731"],
    "x": [123456789.123],
    "at": [datetime(2024, 1, 31, 9, 30)],
}
WIDENED = [
    {"price": 5, "rate": Decimal("1.5"), "zip": "12345", "x": 1.5, "at": datetime(2024, 1, 31)},
    {name.strip().lower(): values[0] for name, values in SECOND.items()},
]


def folder(rig, *tables, kind="Parquet"):
    for number, columns in enumerate(tables):
        rig.put_table(f"parts/{number}", pa.table(columns))
        if kind == "Orc":
            orc.write_table(pa.table(columns), file := io.BytesIO())
            rig.put(f"parts/{number}", file.getvalue())
        elif kind == "Avro":
            renamed = mapped(*((name, name.strip()) for name in columns))
            part = f"parts/{number}"
            rig.copy(parquet(part), dataset(kind, part), translator=renamed)
    return dataset(kind, "parts/")


@pytest.mark.parametrize("kind", ["Parquet", "Avro", "Orc"])
def test_each_file_keeps_its_own_types_in_text_and_the_widest_elsewhere(sql_rig, kind):
    rig, source = sql_rig, folder(sql_rig, FIRST, SECOND, kind=kind)
    output = rig.copy(source, csv("out/f.csv"), translator=STUDIO)
    assert rig.text("out/f.csv").splitlines() == [
        "price,rate,zip,x,at",
        "5,1.5,12345,1.5,2024-01-31",
        '2.75,1.256,"00731",123456789.123,2024-01-31 09:30:00.0000000',
    ]
    rig.copy(source, jsons("out/f.json"), translator=STUDIO)
    assert rig.text("out/f.json").splitlines() == [
        '{"price":5,"rate":1.5,"zip":12345,"x":1.5,"at":"2024-01-31"}',
        '{"price":2.75,"rate":1.256,"zip":"00731","x":123456789.123,"at":"2024-01-31T09:30:00"}',
    ]
    typed = rig.copy(source, parquet("out/f"), translator=STUDIO)
    assert rig.get_table("out/f").to_pylist() == WIDENED
    assert (typed["filesRead"], typed["dataRead"]) == (2, output["dataRead"])
    rig.copy(source, table("t"), sink={"tableOption": "autoCreate"}, translator=STUDIO)
    assert rig.sql("SELECT price, rate, zip, x FROM t ORDER BY x") == [
        {name: value for name, value in row.items() if name != "at"} for row in WIDENED
    ]


def test_into_a_new_delta_table(rig):
    delta = Dataset("Table", "LakehouseTable", {"table": "t"})
    rig.copy(folder(rig, FIRST, SECOND), delta, translator=STUDIO)
    rig.copy(delta, parquet("out/f"))
    assert rig.get_table("out/f").to_pylist() == WIDENED


@pytest.mark.parametrize(
    "values",
    [
        [None, 7, None],
        [{"a": 1}, {"a": 1.5, "b": [2]}],
        [{"a": None}, {"a": 2}],
        [[], [1], [2.5]],
    ],
)
def test_null_and_nested_columns_grow(rig, values):
    source = folder(rig, *({"id": [1], "v": [value]} for value in values))
    rig.copy(source, jsons("out/f.json"))
    assert [json.loads(line)["v"] for line in rig.text("out/f.json").splitlines()] == values
    rig.copy(source, parquet("out/f"))
    assert rig.get_table("out/f")["v"].to_pylist() == pa.array(values).to_pylist()


def test_columns_that_a_mapping_takes_by_their_place(rig):
    source = folder(rig, {"a": [5]}, {"b": [2.75]})
    translator = mapped(({"ordinal": 1}, "v"), allowDataTruncation=True)
    rig.copy(source, parquet("out/f"), translator=translator)
    assert rig.get_table("out/f")["v"].to_pylist() == [5, 2.75]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0.5], [2**53 + 1]),
        ([0.5], [Decimal("0.12345678901234567890")]),
        ([{"a": 0.5}], [{"a": 2**53 + 1}]),
        (pa.array([1], pa.timestamp("ns")), [datetime.max]),
    ],
)
def test_a_value_that_no_one_type_holds_is_named(rig, first, second):
    source = folder(rig, {"v": first}, {"v": second})
    with pytest.raises(HeadraceError, match=r"parts/1, row 1, column 'v': "):
        rig.copy(source, parquet("out/f"), translator=STUDIO)
    assert rig.names("out") == []


@pytest.mark.parametrize(
    ("kind", "other"),
    [
        (pa.decimal128(38, 18), pa.array([5], pa.decimal128(38, 0))),
        (pa.decimal128(2, 1), pa.array([2**62])),
    ],
)
def test_merged_decimals_fit_a_new_table(sql_rig, kind, other):
    parts = folder(sql_rig, {"n": pa.array([Decimal("1.5")], kind)}, {"n": other})
    sql_rig.copy(parts, table("t"), sink={"tableOption": "autoCreate"})
    assert [row["n"] for row in sql_rig.sql("SELECT n FROM t")] == [1.5, other[0].as_py()]
