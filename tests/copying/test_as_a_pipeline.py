"""Copy through validation and the command line."""

import json

import pytest

from tests.copying.rig import binary, copy_factory, csv, dataset, mapped, parquet
from tests.support.factories import (
    activity,
    headrace,
    pipeline,
    reference,
    write_factory,
)


def copying(folder, source, sink, /, **properties):
    write_factory(folder, *copy_factory(source, sink, **properties))
    (inbox := folder / ".headrace" / "storage" / "Lake" / "in").mkdir(parents=True)
    return inbox


@pytest.mark.parametrize(
    ("source", "properties", "message"),
    [
        (binary("in/f"), {}, "A Binary dataset can only be copied to or from another Binary"),
        (csv("in/f", compressionCodec="snappy"), {}, "but found 'snappy'"),
        (csv("in/f", location={"type": "NoSuchLocation"}), {}, "but found 'NoSuchLocation'"),
        (csv("in/f"), {"preserve": ["ACL"]}, "'preserve' isn't supported"),
        (csv("in/f"), {"sink": {"storeSettings": {"tags": [1]}}}, "'tags' isn't supported"),
        (csv("in/f"), {"source": {"additionalColumns": [{}]}}, "'name' is missing"),
    ],
)
def test_what_is_not_supported_fails_by_name(tmp_path, source, properties, message):
    copying(tmp_path, source, parquet("out/f"), **properties)
    (checked,) = json.loads(headrace("validate", "--json", cwd=tmp_path).stdout)["pipelines"]
    assert not checked["runnable"]
    assert message in checked["problems"][0]["message"]


def test_an_unsupported_source_is_not_blamed_on_a_binary_sink(tmp_path):
    copying(tmp_path, dataset("Office365Table", "in/f"), binary("out/"))
    (checked,) = json.loads(headrace("validate", "--json", cwd=tmp_path).stdout)["pipelines"]
    (problem,) = checked["problems"]
    assert "'Office365Table' aren't supported" in problem["message"]


def test_validate_refuses_a_filter_that_get_metadata_lacks(tmp_path):
    copying(tmp_path, csv("in/"), csv("out/"))
    asked = {"fieldList": ["childItems"], "storeSettings": {"prefix": "a"}}
    listing = activity("List", "GetMetadata", dataset=reference("From", "Dataset"), **asked)
    write_factory(tmp_path, pipeline(listing))
    (checked,) = json.loads(headrace("validate", "--json", cwd=tmp_path).stdout)["pipelines"]
    assert "prefix isn't supported in GetMetadata" in checked["problems"][0]["message"]


def test_a_sandboxed_copy_with_a_computed_translator_loads_no_heavy_library(tmp_path):
    typed = json.dumps(mapped(("n", {"name": "n", "type": "Int32"})))
    translator = {"type": "Expression", "value": f"@json('{typed}')"}
    inbox = copying(tmp_path, csv("in/f.csv"), csv("out/"), translator=translator)
    (inbox / "f.csv").write_bytes(b"n,x\n007,y\n")
    done = headrace("run", "Main", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert (inbox.parent / "out" / "f.csv").read_bytes() == b"n\r\n7\r\n"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in imported
    assert not imported & {"azure.storage.blob", "duckdb", "babel", "pyarrow.parquet"}


def test_the_command_line_counts_the_empty_rows_that_were_passed_over(tmp_path):
    inbox = copying(tmp_path, csv("in/f"), parquet("out/f"))
    (inbox / "f").write_text("id,name\n1,Bo\n,\n,\n")
    assert "1 row, 1 file, 2 skipped empty rows" in headrace("run", "Main", cwd=tmp_path).stdout
