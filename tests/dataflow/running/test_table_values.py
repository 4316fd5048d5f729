"""Values on their way from a table into a flow, and from a flow into a table."""

import pyarrow as pa
import pytest

from headrace.rows.columns import Traits, with_traits
from headrace.sandbox.database.session import SandboxSession
from tests.support.running_flows import csv, to_output


@pytest.mark.parametrize("declared", ["", "output(at as timestamp, zoned as timestamp), "])
def test_a_database_s_timestamp_drops_its_seventh_digit(flow, declared, monkeypatch):
    # These are SQL Server's columns. The sandbox's own keep six digits.
    schema = pa.schema(
        with_traits(pa.field(name, pa.string()), Traits(kind=kind))
        for name, kind in (("at", "datetime"), ("zoned", "datetimeoffset"))
    )
    values = [["9999-12-31T23:59:59.9999999"], ["1969-12-31T09:30:00.1234567+02:00"]]
    monkeypatch.setattr(
        SandboxSession, "read", lambda *_: pa.table(values, schema=schema).to_reader()
    )
    rig = flow(f"source({declared}format: 'table', tableName: 't') ~> In\n" + to_output())
    rig.sql("CREATE TABLE t (at datetime2(7), zoned datetimeoffset(7))")
    assert rig.rows() == [
        {"at": "9999-12-31T23:59:59.999999", "zoned": "1969-12-31T07:30:00.123456"}
    ]


@pytest.mark.parametrize(
    ("stored", "declared"), [("datetime2(7)", "date"), ("varchar(30)", "timestamp")]
)
def test_a_database_s_other_values_are_not_narrowed(flow, stored, declared):
    source = f"source(output(v as {declared}), format: 'table', tableName: 't') ~> In\n"
    rig = flow(source + to_output())
    rig.sql(f"CREATE TABLE t (v {stored}); INSERT INTO t VALUES ('2024-01-31 09:30:00.1234567')")
    assert "row 1, column 'v'" in rig.failure()


@pytest.mark.parametrize(
    ("value", "column"),
    [
        ("12.7", "int"),
        ("3000000000L", "int"),
        ("'1,5'", "float"),
        ("toTimestamp('2024-01-31 09:30:00')", "date"),
    ],
)
def test_a_table_takes_no_value_that_it_would_change(flow, value, column):
    script = csv("a.csv") + f"In derive(v = {value}) ~> A\n"
    rig = flow(script + "A sink(format: 'table', tableName: 't') ~> Out", {"a.csv": "v\nx\n"})
    rig.sql(f"CREATE TABLE t (v {column})")
    failure = rig.failure()
    assert "row 1, column 'v'" in failure
    assert "translator" not in failure
    assert rig.sql("SELECT * FROM t") == []


def test_a_delta_table_takes_no_value_that_it_would_change(flow):
    pytest.importorskip("deltalake")

    def writing(value):
        script = csv("a.csv") + f"In derive(v = {value}) ~> A\n"
        sink = "A sink(format: 'delta', container: 'c', folderPath: 'delta') ~> Out"
        return flow(script + sink, {"a.csv": "v\nx\n"})

    writing("@(n = [1], f = 0.5f)").run()
    writing("@(n = [2L], f = 0.25)").run()
    assert "column 'v.n': '3000000000'" in writing("@(n = [3000000000L], f = 0.5)").failure()
    assert "column 'v.f': '123456789.123'" in writing("@(n = [1], f = 123456789.123)").failure()
    assert "no field 'v.more'" in writing("@(n = [1], f = 0.5, more = 1)").failure()
