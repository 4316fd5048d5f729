"""What is particular to ORC."""

import io
import os
from contextlib import suppress
from datetime import date, datetime

import pyarrow as pa
import pyorc
import pytest
from pyarrow import orc

from headrace.datasets import files
from headrace.errors import HeadraceError
from headrace.formats.apart import read_apart
from tests.copying.rig import dataset, parquet


def crash(stream, path):
    yield stream.read(2)
    os._exit(1)


def test_a_reader_that_crashes_fails_only_its_read(rig):
    reading = read_apart(crash, io.BytesIO(b"ORC"), "in/f")
    assert next(reading) == b"OR"
    with pytest.raises(HeadraceError, match="reading in/f crashed"):
        next(reading)
    orc.write_table(pa.table({"n": [1]}), content := io.BytesIO())
    rig.put("in/good", content.getvalue())
    assert rig.rows(dataset("Orc", "in/good")) == [{"n": 1}]


def test_a_stream_given_to_the_wrong_column(rig):
    """ORC's own library reads past its memory here, so only our survival is certain."""
    rows = [{"a": [datetime.max], "b": "xy" * n, "m": [n]} for n in range(9)]
    orc.write_table(pa.table({"s": rows}), content := io.BytesIO())
    index_of_column_6, of_column_1 = b"\x08\x06\x10\x06\x18", b"\x08\x01\x10\x06\x18"
    assert index_of_column_6 in content.getvalue()
    damaged = content.getvalue().replace(index_of_column_6, of_column_1)
    rig.put("in/f", damaged.replace(b"\x00\x04xyxy", b"\x00\x7fxyxy"))
    rig.put("in/good", content.getvalue())
    with suppress(HeadraceError):
        rig.rows(dataset("Orc", "in/f"))
    assert len(rig.rows(dataset("Orc", "in/good"))) == 9


class Counts(pyorc.converters.TimestampConverter):
    @staticmethod
    def to_orc(count, *zone):
        return (count, 0) if zone else count


@pytest.mark.parametrize("far", [False, True])
def test_sparks_calendar_and_its_times_with_no_zone(rig, far):
    plain = pyorc.BigInt()
    plain.set_attributes({"spark.sql.catalyst.type": "timestamp_ntz"})
    columns = pyorc.Struct(on=pyorc.Date(), at=pyorc.Timestamp(), plain=plain)
    converters = dict.fromkeys((pyorc.TypeKind.DATE, pyorc.TypeKind.TIMESTAMP), Counts)
    with pyorc.Writer(content := io.BytesIO(), columns, converters=converters) as writer:
        writer.set_user_metadata(**{"org.apache.spark.version": b"4.0.0"})
        writer.write((-719_164, -719_164 * 86_400 if far else 0, 1_500_000))
        writer.writerows([(-141_428, None, None), (-141_427, 60, -719_162 * 86_400 * 10**6)])
    rig.put("in/f", content.getvalue())
    rig.copy(dataset("Orc", "in/f"), parquet("out/f"))
    assert rig.get_table("out/f").to_pydict() == {
        "on": [date.min, date(1582, 10, 4), date(1582, 10, 15)],
        "at": [datetime.min if far else datetime(1970, 1, 1), None, datetime(1970, 1, 1, 0, 1)],
        "plain": [datetime(1970, 1, 1, 0, 0, 1, 500_000), None, datetime.min],
    }


@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: [{"x": v}]])
def test_a_time_that_java_could_not_read_back_is_refused(rig, wrap):
    moments = [datetime(1960, 1, 1), datetime(2024, 1, 1, 0, 0, 0, 5), None]
    moments.append(datetime(1960, 1, 1, 0, 0, 0, 500_000))
    rig.put_table("in/f", pa.table({"at": list(map(wrap, moments))}))
    with pytest.raises(HeadraceError, match=r"in/f, row 4, column 'at': .*00\.5.* before 1970"):
        rig.copy(parquet("in/f"), dataset("Orc", "out/f"))
    assert rig.names("out") == []


def test_how_studio_imports_the_schema_is_no_problem(rig):
    orc.write_table(pa.table({"n": [1]}), content := io.BytesIO())
    rig.put("in/f", content.getvalue())
    saved = dataset("Orc", "in/f", enablePhysicalSchema=True, orcCompressionCodec="snappy")
    assert list(files.check(saved, "source", {}, saved.where)) == []
    assert rig.rows(saved) == [{"n": 1}]
