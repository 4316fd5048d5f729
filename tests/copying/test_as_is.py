"""A copy between identical formats moves bytes, unless it is asked to change the rows."""

import pyarrow as pa
import pytest

from tests.copying.rig import csv, dataset, jsons, mapped, parquet

UNTIDY = b'\xef\xbb\xbfid,name \n007,"a, b"\r\n,\n1,too,long'
TIDY = "id,name\n007,x\n"
STUDIO = {"type": "DelimitedTextWriteSettings", "quoteAllText": True, "fileExtension": ".txt"}


@pytest.mark.parametrize(
    ("kind", "content"),
    [("DelimitedText", UNTIDY), ("Json", b'[ {"a": 1.10},\n {"b": null} ]'), ("Avro", b"Obj")],
)
def test_the_bytes_arrive_unchanged_and_no_rows_are_counted(rig, kind, content):
    rig.put("in/a", content)
    output = rig.copy(dataset(kind, "in/a"), dataset(kind, "out/b"))
    assert rig.get("out/b") == content
    assert (output["filesWritten"], output["dataWritten"]) == (1, len(content))
    assert not {"rowsRead", "rowsCopied"} & output.keys()


def test_parquet_keeps_its_row_groups_and_metadata(rig):
    rows = pa.table({"n": [1, 2, 3]}, metadata={"owner": "sales"})
    rig.put_table("in/a.parquet", rows, row_group_size=1)
    rig.copy(parquet("in/"), parquet("out/"))
    assert rig.get("out/a.parquet") == rig.get("in/a.parquet")


def test_what_adf_studio_always_writes_asks_for_no_change(rig):
    rig.put("in/day/a.csv", UNTIDY)
    translator = {"type": "TabularTranslator", "typeConversion": True}
    rig.copy(
        csv("in/day/a.csv"), csv("out/"), sink={"formatSettings": STUDIO}, translator=translator
    )
    assert rig.get("out/a.csv") == UNTIDY


@pytest.mark.parametrize(
    ("sink", "properties"),
    [
        (csv("out/", columnDelimiter=";"), {}),
        (csv("out/", firstRowAsHeader=False), {}),
        (csv("out/", compressionCodec="gzip"), {}),
        (jsons("out/"), {}),
        (csv("out/"), {"translator": mapped(("id", "id"))}),
        (csv("out/"), {"source": {"additionalColumns": [{"name": "x", "value": "1"}]}}),
        (csv("out/"), {"sink": {"formatSettings": {"maxRowsPerFile": 5}}}),
        (csv("out/"), {"sink": {"storeSettings": {"copyBehavior": "MergeFiles"}}}),
        (csv("out/"), {"enableSkipIncompatibleRow": True}),
    ],
)
def test_anything_that_changes_rows_has_them_read(rig, sink, properties):
    rig.put("in/a.csv", TIDY)
    assert rig.copy(csv("in/"), sink, **properties)["rowsCopied"] == 1


def test_files_merged_into_one_have_one_header(rig):
    rig.put("in/a.csv", TIDY)
    rig.put("in/b.csv", TIDY)
    rig.copy(csv("in/"), csv("out/all.csv"))
    assert rig.rows(csv("out/all.csv")) == [{"id": "007", "name": "x"}] * 2
