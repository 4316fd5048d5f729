"""What Avro, ORC and Parquet share: they keep types."""

import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import WriterProperties, write_deltalake

from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from tests.copying.rig import csv, dataset, parquet, rig_on

CODECS = [
    *(
        ("Avro", {"avroCompressionCodec": c})
        for c in ("none", "snappy", "bzip2", "xz", "zstandard")
    ),
    ("Avro", {"avroCompressionCodec": "deflate", "avroCompressionLevel": 9}),
    *(("Orc", {"orcCompressionCodec": codec}) for codec in ("none", "zlib", "snappy")),
    ("Orc", {"compressionCodec": "zstd"}),
    *(("Parquet", {"compressionCodec": codec}) for codec in ("snappy", "gzip")),
]
EITHER = pytest.mark.parametrize("kind", ["Avro", "Orc"])


def random_table(chance, kind, *, nested, far):
    first, last = (
        (datetime.min, datetime.max) if far else (datetime(1900, 1, 1), datetime(2200, 1, 1))
    )

    def moment():
        found = chance.choice([first, last, first + (last - first) * chance.uniform(0, 0.99)])
        return found.replace(microsecond=0) if kind == "Orc" and found.year < 1970 else found

    def whole(bits):
        limit = 2 ** (bits - 1)
        return lambda: chance.choice(
            [-limit, limit - 1, chance.randrange(-limit, limit) >> chance.randrange(bits)]
        )

    def text():
        return "".join(chance.choices('"\\\n\0,é😀', k=chance.randrange(6)))

    def exact():
        return Decimal(f"{chance.choice([1 - 10**38, 10**38 - 1, whole(120)(), whole(9)()])}e-10")

    def some(make):
        return [maybe(make) for _ in range(chance.randrange(3))]

    def maybe(make):
        return make() if chance.random() < 0.85 else None

    columns = {
        pa.int32(): whole(32),
        pa.int64(): whole(64),
        pa.float32(): lambda: chance.randrange(-999, 999) / 8,
        pa.float64(): lambda: chance.choice([float("inf"), chance.uniform(-1e300, 1e300)]),
        pa.bool_(): lambda: chance.random() < 0.5,
        pa.string(): text,
        pa.binary(): lambda: chance.randbytes(chance.randrange(200)),
        pa.decimal128(38, 10): exact,
        pa.date32(): lambda: moment().date(),
        pa.timestamp("us"): moment,
        pa.timestamp("us", "UTC"): lambda: moment().replace(tzinfo=UTC),
    }
    if nested:
        record = pa.struct({"at": pa.timestamp("us"), "amounts": pa.list_(pa.decimal128(38, 10))})
        columns[pa.list_(record)] = lambda: some(lambda: {"at": moment(), "amounts": some(exact)})
        columns[pa.map_(pa.string(), pa.date32())] = lambda: {
            text(): maybe(lambda: moment().date())
        }
    return pa.table(
        {
            f"c{n}": pa.array([maybe(make) for _ in range(150)], held)
            for n, (held, make) in enumerate(columns.items())
        }
    )


def through(rig, kind, table, **properties):
    rig.put_table("in/f.parquet", table, row_group_size=64)
    rig.copy(parquet("in/f.parquet"), dataset(kind, "out/f", **properties))
    rig.copy(dataset(kind, "out/f"), parquet("out/back"))
    return rig.get_table("out/back")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("seed", range(len(CODECS)))
def test_any_rows_survive_with_their_types(rig, seed, nested):
    kind, properties = CODECS[seed]
    table = random_table(random.Random(seed), kind, nested=nested, far=seed % 3 > 0)
    back = through(rig, kind, table, **properties)
    assert back.to_pylist() == table.to_pylist()
    assert back.schema.types == table.schema.types


@EITHER
def test_a_type_that_the_format_lacks_takes_the_nearest(rig, kind):
    table = pa.table(
        {
            "huge": pa.array([2**64 - 1], pa.uint64()),
            "byte": pa.array([[255]], pa.list_(pa.uint8())),
            "nothing": pa.nulls(1),
            "word": pa.array(["a"]).dictionary_encode(),
            "span": [timedelta(days=1, seconds=1)],
            "clock": [time(9, 30)],
            "by_number": pa.array([{1: timedelta(0)}], pa.map_(pa.int8(), pa.duration("s"))),
            "wide": pa.array([Decimal(10**49 + 1)], pa.decimal256(50, 0)),
        }
    )
    assert through(rig, kind, table).to_pylist() == [
        {
            "huge": 2**64 - 1,
            "byte": [255],
            "nothing": None,
            "word": "a",
            "span": "1.00:00:01",
            "clock": {"Avro": time(9, 30), "Orc": "09:30:00"}[kind],
            "by_number": '{"1":"00:00:00"}',
            "wide": {"Avro": 10**49 + 1, "Orc": str(10**49 + 1)}[kind],
        }
    ]


@EITHER
def test_through_blobs(azurite, kind):
    rig, box = rig_on(azurite), azurite.new_container_name()
    table = random_table(random.Random(0), kind, nested=True, far=True)
    rig.put_table(f"{box}/f.parquet", table)
    rig.copy(parquet(f"{box}/f.parquet"), dataset(kind, f"{box}/f"))
    rig.copy(dataset(kind, f"{box}/f"), parquet(f"{box}/back"))
    assert rig.get_table(f"{box}/back").to_pylist() == table.to_pylist()


def test_a_far_date_late_in_an_orc_file(rig):
    moments = [datetime(2024, 1, 1) + timedelta(seconds=n) for n in range(40_000)] + [datetime.max]
    rig.put_table("in/f.parquet", pa.table({"at": moments}))
    rig.copy(parquet("in/f.parquet"), dataset("Orc", "out/f"))
    rig.copy(dataset("Orc", "out/f"), parquet("out/back"))
    assert rig.get_table("out/back")["at"].to_pylist() == moments


@EITHER
def test_lookup_and_structure_of_the_current_and_the_legacy_dataset(rig, kind):
    rig.put_table("in/f.parquet", pa.table({"n": [Decimal("1.50")], "on": [date(2024, 1, 31)]}))
    place = {"folderPath": "out", "fileName": "f", "format": {"type": f"{kind}Format"}}
    legacy = Dataset("Old", "AzureBlob", place)
    rig.copy(parquet("in/f.parquet"), legacy)
    structure = [{"name": "n", "type": "Decimal"}, {"name": "on", "type": "DateTime"}]
    for source in (legacy, dataset(kind, "out/f")):
        assert rig.rows(source) == [{"n": 1.5, "on": "2024-01-31"}]
        found = rig.metadata(source, "structure", "columnCount")
        assert found == {"structure": structure, "columnCount": 2}


@EITHER
def test_a_folder_of_parts_with_sparks_marker(rig, kind):
    rig.put("in/f.csv", "n\n1\n2\n3\n")
    rig.copy(csv("in/f.csv"), dataset(kind, "out/"), sink={"formatSettings": {"maxRowsPerFile": 2}})
    assert rig.names("out") == [f"f_0000{n}.{kind.lower()}" for n in range(2)]
    rig.put("out/_SUCCESS", "")
    assert rig.rows(dataset(kind, "out/")) == [{"n": "1"}, {"n": "2"}, {"n": "3"}]


@EITHER
@pytest.mark.parametrize(("content", "columns"), [("a,b\n", 2), ("", 0)])
def test_no_rows(rig, kind, content, columns):
    rig.put("in/f.csv", content)
    rig.copy(csv("in/f.csv"), dataset(kind, "out/f"))
    assert rig.rows(dataset(kind, "out/f")) == []
    assert rig.metadata(dataset(kind, "out/f"), "columnCount") == {"columnCount": columns}


@EITHER
@pytest.mark.parametrize("kept", [0, 3, 60, -20, -1])
def test_a_file_that_is_cut_short_is_refused(rig, kind, kept):
    through(rig, kind, pa.table({"n": range(200)}))
    rig.put("in/cut", rig.get("out/f")[:kept])
    with pytest.raises(HeadraceError, match=f"(?i)in/cut can't be read as {kind}"):
        rig.rows(dataset(kind, "in/cut"))


def test_a_time_that_its_zone_moved_past_the_year_9999_stays_readable(rig):
    rig.put_table("in/f", pa.table({"at": pa.array([253_402_304_399], pa.timestamp("s"))}))
    assert rig.rows(parquet("in/f")) == [{"at": "10000-01-01T00:59:59"}]


@pytest.mark.parametrize("kind", ["Parquet", "Avro", "Orc"])
@pytest.mark.parametrize(
    "shaped",
    [
        lambda texts: pa.array(texts),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.array([{"in": ["a", text]} for text in texts]),
        lambda texts: pa.array([{text: 1} for text in texts], pa.map_(pa.string(), pa.int32())),
    ],
)
def test_text_that_is_not_utf8_is_named(rig, kind, shaped):
    rows = pa.table({"id": range(4), "s": shaped(["é", "ok", "cafX", "ok"])})
    rig.put_table("in/f", rows, compression="none", row_group_size=2)
    if kind != "Parquet":
        plain = {"orcCompressionCodec": "none"} if kind == "Orc" else {}
        rig.copy(parquet("in/f"), dataset(kind, "in/f", **plain))
    rig.put("in/f", rig.get("in/f").replace(b"cafX", b"caf\xe9"))
    message = r"in/f, row 3, column 's': the text isn't valid UTF-8"
    with pytest.raises(HeadraceError, match=message):
        rig.rows(dataset(kind, "in/f"))
    with pytest.raises(HeadraceError, match=message):
        rig.copy(dataset(kind, "in/f"), dataset("Json", "out/f"))


@pytest.mark.parametrize(
    "values",
    [
        pa.array([0, 2**63 - 1], pa.timestamp("us")),
        pa.array([[], [0, 2**31 - 1]], pa.list_(pa.date32())),
        pa.array([0, 25 * 3_600_000]).cast(pa.int32()).view(pa.time32("ms")),
        pa.array([1, 1000], pa.decimal128(4)).view(pa.decimal128(3)),
    ],
)
def test_a_value_outside_its_own_type_is_named(rig, values):
    rig.put_table("in/f", pa.table({"v": values}))
    with pytest.raises(HeadraceError, match=r"in/f, row 2, column 'v': the value is outside"):
        rig.copy(parquet("in/f"), csv("out/f"))


def test_text_that_is_not_utf8_in_a_delta_table_is_named(rig):
    rows, plain = pa.table({"s": ["ok", "cafX"]}), WriterProperties(compression="UNCOMPRESSED")
    write_deltalake(rig.files.locate("t"), rows, writer_properties=plain)
    (name,) = (name for name in rig.names("t") if name.endswith(".parquet"))
    rig.put(f"t/{name}", rig.get(f"t/{name}").replace(b"cafX", b"caf\xe9"))
    with pytest.raises(HeadraceError, match=f"t/{name}, row 2, column 's': the text isn't valid"):
        rig.rows(Dataset("Table", "LakehouseTable", {"table": "t"}))


@EITHER
def test_a_list_view_is_written_as_json(rig, kind):
    lists = pa.table({"v": pa.array([[1], None], pa.list_view(pa.int8()))})
    assert through(rig, kind, lists)["v"].to_pylist() == ["[1]", None]


def test_too_many_columns_for_orc_are_refused(rig):
    rig.put("in/f", "1," * 2000)
    with pytest.raises(HeadraceError, match="more columns than the limit of 2,000"):
        rig.copy(csv("in/f", firstRowAsHeader=False), dataset("Orc", "out/f"))
