"""Values that DuckDB or Arrow can hold, and SQL Server can't."""

import math
from datetime import datetime

import pyarrow as pa
import pytest

from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import TableName
from headrace.connectors.handles import Tables
from headrace.errors import HeadraceError

OUTSIDE = [
    ("float", pa.array([1.0, math.nan])),
    ("float", pa.array([1.0, -math.inf])),
    ("real", pa.array([1.0, math.inf], pa.float32())),
    ("date", pa.array([0, 2932897], pa.date32())),
    ("date", pa.array([0, -719163], pa.date32())),
    ("datetime2", pa.array([0, 253402300800 * 10**6], pa.timestamp("us"))),
    ("datetime", pa.array([datetime(1753, 1, 1), datetime(1752, 12, 31)])),
    ("smalldatetime", pa.array([datetime(2079, 6, 6), datetime(2079, 6, 7)])),
    ("smallmoney", pa.array(["214748.3647", "214748.3648"]).cast(pa.decimal128(10, 4))),
    ("datetimeoffset", pa.array(["2020-01-01T00:00:00+14:00", "2020-01-01T00:00:00+14:01"])),
]


@pytest.mark.parametrize(("kind", "values"), OUTSIDE)
def test_a_load_takes_the_last_value_inside_a_range_and_not_the_next(sandbox, kind, values):
    def load(values):
        with sandbox.database.transaction(Attempt()) as session:
            session.insert(TableName(None, "t"), [pa.record_batch({"v": values})])

    sandbox.rows(f"CREATE TABLE t (v {kind})")
    load(values[:1])
    with pytest.raises(HeadraceError, match=r"Msg (241|242|8115)"):
        load(values)
    assert sandbox.rows("SELECT COUNT(*) FROM t") == [(1,)]


def test_a_parameter_and_a_new_table_take_no_nan(sandbox):
    tables = Tables(sandbox.database, Attempt())
    with pytest.raises(HeadraceError, match="outside the range of float"):
        tables.sql("SELECT @v AS v INTO t", v=math.nan)
    with pytest.raises(HeadraceError, match="Row 2, column 'v': 'nan' is outside"):
        tables.insert("t", [{"v": 1.0}, {"v": math.nan}])
