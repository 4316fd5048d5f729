"""Between any two formats, a value at the edge of its type arrives exactly, or is named.

The libraries write each source and read each sink, so no two faults can hide each other.
"""

import csv as plain_csv
import io
import json
import re
from datetime import date
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pyorc
import pytest
from deltalake import DeltaTable, write_deltalake

from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from tests.copying.rig import csv, dataset, mapped, parquet

UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d):(\d\d):(\d\d)(?:\.(\d+))?)?(Z| ?[-+]\d\d:\d\d)?"
)
NUMBERS = {
    "int64": (pa.int64(), "Int64", ["-9223372036854775808", "9223372036854775807"]),
    "uint32": (pa.uint32(), "UInt32", ["4294967295"]),
    "uint64": (pa.uint64(), "UInt64", ["18446744073709551615", "9223372036854775808"]),
    "float32": (pa.float32(), "Single", ["16777216", "0.15625"]),
    "float64": (
        pa.float64(),
        "Double",
        ["1.7976931348623157e308", "5e-324", "0.30000000000000004"],
    ),
    "decimal": (pa.decimal128(38, 18), "Decimal", ["-" + "9" * 20 + "." + "9" * 18, "1e-18"]),
    "whole": (pa.decimal128(38, 0), None, ["9" * 38, "-9007199254740993"]),
    "decimal256": (pa.decimal256(76, 30), None, ["9" * 46 + "." + "9" * 30]),
}
MOMENTS = {
    "date": (pa.date32(), "Date", ["0001-01-01", "1582-10-10", "9999-12-31"]),
    "s": (pa.timestamp("s"), "DateTime", ["0001-01-01T00:00:00", "9999-12-31T23:59:59"]),
    "ms": (pa.timestamp("ms"), "DateTime", ["0001-01-01T00:00:00", "9999-12-31T23:59:59.999"]),
    "us": (pa.timestamp("us"), "DateTime", ["1677-01-01T00:00:00", "9999-12-31T23:59:59.999999"]),
    "early": (pa.timestamp("us"), "DateTime", ["1900-01-01T00:00:00.000001"]),
    "zoned": (pa.timestamp("us", "Europe/Oslo"), "DateTime", ["2024-10-27T02:30:00+01:00"]),
    "ticks": (pa.timestamp("ns"), "DateTime", ["2024-01-31T09:30:00.1234567"]),
    "ns": (pa.timestamp("ns"), "DateTime", ["2262-04-11T23:47:16.123456789"]),
    "early ns": (pa.timestamp("ns"), "DateTime", ["1678-01-01T00:00:00.000000001"]),
    "far ticks": (None, "DateTime", ["9999-12-31T23:59:59.9999999", "0001-01-01T00:00:00"]),
}
EDGES = NUMBERS | MOMENTS
FINE = {"ticks", "ns", "early ns", "far ticks"}
TEXTS = ("Json", "DelimitedText", "Xml", "Excel")


def exact(value):
    """A number as a Decimal, and a moment as its nanoseconds from 1970."""
    if not (isinstance(value, str) and (found := MOMENT.fullmatch(value))):
        return Decimal(repr(value) if isinstance(value, float) else value)
    day, hours, minutes, seconds, fraction, zone = found.groups("0")
    hours = int(hours) - (0 if zone in "0Z" else int(zone.strip()[:3]))
    days = (date.fromisoformat(day) - date(1970, 1, 1)).days
    seconds = ((days * 24 + hours) * 60 + int(minutes)) * 60 + int(seconds)
    return seconds * 10**9 + int(fraction.ljust(9, "0"))


def step_of(kind):
    return 86_400 * 10**9 if pa.types.is_date(kind) else UNITS[kind.unit]


def as_arrow(kind, texts):
    if pa.types.is_temporal(kind):
        return pa.array([text and exact(text) // step_of(kind) for text in texts], kind)
    return pa.array(texts).cast(kind)


def from_arrow(values):
    if not pa.types.is_temporal(kind := values.type):
        return values.to_pylist()
    ticks = values.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    return [tick if tick is None else tick * step_of(kind) for tick in ticks]


class Nanoseconds(pyorc.converters.TimestampConverter):
    from_orc = staticmethod(lambda seconds, nanoseconds, zone: seconds * 10**9 + nanoseconds)
    to_orc = staticmethod(lambda value, zone: divmod(value, 10**9))


class Days(pyorc.converters.DateConverter):
    from_orc = staticmethod(lambda days: days * step_of(pa.date32()))
    to_orc = staticmethod(lambda value: value // step_of(pa.date32()))


ORC_TIMES = {
    pyorc.TypeKind.TIMESTAMP: Nanoseconds,
    pyorc.TypeKind.TIMESTAMP_INSTANT: Nanoseconds,
    pyorc.TypeKind.DATE: Days,
}
ORC_TYPES = {"int64": "bigint", "float32": "float", "float64": "double", "date": "date"}
ORC_TYPES |= {"decimal": "decimal(38,18)", "whole": "decimal(38,0)"}
ORC_TYPES |= dict.fromkeys(("us", "early", *FINE), "timestamp")
ORC_TYPES |= {"zoned": "timestamp with local time zone"}
AVRO_TYPES = {"int64": "long", "float32": "float", "float64": "double"}
AVRO_TYPES |= {
    name: {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
    for name, precision, scale in (("decimal", 38, 18), ("whole", 38, 0), ("decimal256", 76, 30))
}
AVRO_TYPES |= {
    name: {"type": "int" if name == "date" else "long", "logicalType": logical}
    for name, logical in {
        "date": "date",
        "ms": "local-timestamp-millis",
        "us": "local-timestamp-micros",
        "zoned": "timestamp-micros",
        "ns": "local-timestamp-nanos",
    }.items()
}
DELTA_TYPES = ("int64", "float32", "float64", "decimal", "whole", "date", "us", "early")


def int96(texts):
    """No library writes every such value, so they take the place of others in a file."""

    def stored(nanoseconds):
        days, rest = divmod(nanoseconds, 86_400 * 10**9)
        return rest.to_bytes(8, "little") + (days + 2_440_588).to_bytes(4, "little")

    marks = [text and 123_456_789 + index for index, text in enumerate(texts)]
    options = {"use_dictionary": False, "compression": "none", "store_schema": False}
    rows = pa.table({"n": range(len(texts)), "v": pa.array(marks, pa.timestamp("ns"))})
    pq.write_table(rows, file := io.BytesIO(), use_deprecated_int96_timestamps=True, **options)
    content = file.getvalue()
    for mark, text in zip(marks[1:], texts[1:], strict=True):
        content = content.replace(stored(mark), stored(exact(text)))
    return content


def content_of(format, edge):
    """A file whose column `v` holds a null and then the values. None if it has no such type."""
    kind, _, texts = EDGES[edge]
    rows, file = list(enumerate([None, *texts])), io.BytesIO()
    if format == "Parquet" and kind:
        pq.write_table(pa.table({"n": range(len(rows)), "v": as_arrow(kind, [None, *texts])}), file)
    elif format == "Int96" and edge in MOMENTS.keys() - {"date", "zoned"}:
        file.write(int96([None, *texts]))
    elif format == "Orc" and edge in ORC_TYPES:
        with pyorc.Writer(file, f"struct<n:int,v:{ORC_TYPES[edge]}>", converters=ORC_TIMES) as orc:
            read = {"int64": int, "float32": float, "float64": float}.get(edge, exact)
            orc.writerows((n, text and read(text)) for n, text in rows)
    elif format == "Avro" and edge in AVRO_TYPES:
        fields = [{"name": "n", "type": "int"}, {"name": "v", "type": ["null", AVRO_TYPES[edge]]}]
        values = as_arrow(kind, [None, *texts])
        if edge in MOMENTS:
            values = values.cast(pa.int32() if edge == "date" else pa.int64())
        records = [{"n": n, "v": value} for n, value in enumerate(values.to_pylist())]
        fastavro.writer(file, {"type": "record", "name": "R", "fields": fields}, records)
    elif format == "Json":
        spell = json.dumps if edge in MOMENTS else lambda text: text or "null"
        return "".join(f'{{"n":{n},"v":{spell(text)}}}\n' for n, text in rows)
    elif format == "DelimitedText":
        return "n,v\n" + "".join(f"{n},{text or ''}\n" for n, text in rows)
    elif format == "Xml":
        return f"<r>{''.join(f'<e><n>{n}</n><v>{text or ""}</v></e>' for n, text in rows)}</r>"
    elif format == "Excel":
        book = openpyxl.Workbook()
        for row in [("n", "v"), *rows]:
            book.active.append(row)
        book.save(file)
    return file.getvalue() or None


def source_of(rig, format, edge):
    if format == "Delta":
        if edge not in DELTA_TYPES:
            return None
        kind, _, texts = EDGES[edge]
        rows = pa.table({"n": range(len(texts) + 1), "v": as_arrow(kind, [None, *texts])})
        write_deltalake(rig.files.locate(f"in{edge}"), rows)
        return Dataset("Table", "LakehouseTable", {"table": f"in{edge}"})
    if content := content_of(format, edge):
        rig.put("in/f", content)
        header = {"firstRowAsHeader": True} if format in ("DelimitedText", "Excel") else {}
        return dataset(format.replace("Int96", "Parquet"), "in/f", **header)
    return None


def from_avro(content):
    reader = fastavro.reader(io.BytesIO(content))
    kind = reader.writer_schema["fields"][1]["type"][1]
    logical = kind.get("logicalType", "") if isinstance(kind, dict) else ""
    if "timestamp" not in logical and logical != "date":
        return [row["v"] for row in reader]
    step = {"millis": 10**6, "micros": 10**3, "nanos": 1}.get(logical.rpartition("-")[2])
    counts = content.replace(b"logicalType", b"logicalNone")
    rows = fastavro.reader(io.BytesIO(counts))
    return [row["v"] and row["v"] * (step or step_of(pa.date32())) for row in rows]


def from_parquet(content):
    return from_arrow(pq.read_table(io.BytesIO(content))["v"])


READERS = {
    "Parquet": from_parquet,
    "Avro": from_avro,
    "Orc": lambda data: [row[1] for row in pyorc.Reader(io.BytesIO(data), converters=ORC_TIMES)],
    "Json": lambda data: [json.loads(line, parse_float=Decimal)["v"] for line in data.splitlines()],
    "DelimitedText": lambda data: [
        row["v"] for row in plain_csv.DictReader(data.decode().splitlines())
    ],
}


def arrived(rig, source, sink, translator, name):
    if sink == "Lookup":
        rows = rig.rows(source)
        return [row["v"] for row in (rows[0]["r"]["e"] if source.type == "Xml" else rows)]
    if source.type == "Xml":
        translator = translator | {"collectionReference": "$.r.e"}
    if sink == "Delta":
        name = f"out{name.replace(' ', '')}"
        rig.copy(source, Dataset("Table", "LakehouseTable", {"table": name}), translator=translator)
        (file,) = DeltaTable(rig.files.locate(name)).file_uris()
        return from_arrow(pq.read_table(file)["v"])
    # With other settings than the source's, so that the rows are read.
    other = {"Parquet": {"compressionCodec": "gzip"}, "Orc": {"compressionCodec": "zlib"}}
    other |= {"Avro": {"avroCompressionCodec": "deflate"}, "Json": {"encodingName": "US-ASCII"}}
    other |= {"DelimitedText": {"firstRowAsHeader": True, "rowDelimiter": "\n"}}
    rig.copy(source, dataset(sink, "out/f", **other[sink]), translator=translator)
    return READERS[sink](rig.get("out/f"))


def must_fail(format, sink, edge, typed):
    """Only where the sink's type has no room for the value."""
    if sink == "Lookup" or (format in TEXTS and not typed):
        return False
    if sink == "Orc" and edge in ("early", "early ns"):
        return True
    if format in TEXTS:
        return edge in FINE and sink not in TEXTS
    if sink == "Delta":
        return edge in FINE
    return edge == "far ticks" and sink in ("Parquet", "Avro", "Orc")


@pytest.mark.parametrize("sink", [*READERS, "Delta", "Lookup"])
@pytest.mark.parametrize("format", ["Parquet", "Int96", "Avro", "Orc", "Delta", *TEXTS])
def test_every_value_arrives_exactly_or_is_named(rig, format, sink):
    found, expected = {}, {}
    for edge, (_, type_name, texts) in EDGES.items():
        if not (source := source_of(rig, format, edge)):
            continue
        for typed in {False, bool(type_name) and sink != "Lookup"}:
            typing = mapped(("n", "n"), ("v", {"name": "v", "type": type_name})) if typed else {}
            expected[edge, typed] = [None, *map(exact, texts)]
            if must_fail(format, sink, edge, typed):
                expected[edge, typed] = "named"
            try:
                values = arrived(rig, source, sink, typing, f"{edge}{typed}")
                found[edge, typed] = [exact(value) if value else None for value in values]
            except HeadraceError as error:
                named = re.match(r"in\S+, (row 2|line 3|object 2), column 'v': ", str(error))
                found[edge, typed] = "named" if named else str(error)
    assert {key: value for key, value in found.items() if value != expected[key]} == {}
    assert len(found) >= 8


@pytest.mark.parametrize("format", ["Int96", "Orc"])
def test_digits_that_a_sink_lacks_are_dropped_when_truncation_is_allowed(rig, format):
    source, allowed = source_of(rig, format, "far ticks"), mapped(allowDataTruncation=True)
    rig.copy(source, parquet("out/f", compressionCodec="gzip"), translator=allowed)
    assert from_parquet(rig.get("out/f"))[1] == exact("9999-12-31T23:59:59.999999")
    rig.copy(source, csv("out/f"), translator=allowed)
    assert "9999-12-31 23:59:59.9999999" in rig.text("out/f")


@pytest.mark.parametrize("format", ["Int96", "Orc"])
def test_nanoseconds_are_stored_as_int96_for_spark(rig, format):
    rig.copy(source_of(rig, format, "ticks"), parquet("out/f", compressionCodec="gzip"))
    assert pq.ParquetFile(io.BytesIO(rig.get("out/f"))).schema.column(1).physical_type == "INT96"


def test_nested_timestamps_keep_their_nanoseconds_or_are_named(rig):
    def lookup(*texts):
        kind = "struct<v:array<struct<at:timestamp>>>"
        with pyorc.Writer(file := io.BytesIO(), kind, converters=ORC_TIMES) as orc:
            orc.writerows(([(exact(text),)],) for text in texts)
        rig.put("in/f", file.getvalue())
        return [row["v"][0]["at"] for row in rig.rows(dataset("Orc", "in/f"))]

    fine, far = "2024-01-31T09:30:00.123456789", "9999-12-31T23:59:59.999999"
    assert lookup(fine) + lookup(far) == [fine, far]
    with pytest.raises(HeadraceError, match="in/f, row 2, column 'v': a nested column can't"):
        lookup(fine, far)


@pytest.mark.parametrize("last", ["2024-01-31T09:30:00.1234567", "9999-12-31T23:59:59.9999999"])
def test_a_seventh_digit_late_in_a_large_file(rig, last):
    first, kind = exact("1960-01-01T00:00:00"), "struct<n:int,v:timestamp>"
    moments = [*range(first, first + 40_000 * 10**9, 10**9), exact(last)]
    with pyorc.Writer(file := io.BytesIO(), kind, converters=ORC_TIMES) as orc:
        orc.writerows(enumerate(moments))
    rig.put("in/f", file.getvalue())
    assert [*map(exact, arrived(rig, dataset("Orc", "in/f"), "Json", {}, ""))] == moments
