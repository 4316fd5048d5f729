import gzip
import io
import os
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from tests.support.factories import pipeline, reference, service
from tests.support.running_flows import CSV, csv, run_flow, to_csv, to_output


def wild(pattern, options=""):
    return f"source({CSV}, wildcardPaths: [{pattern}]{options}) ~> In\n"


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_columns_match_by_name_and_others_drift_in_as_text(flow):
    files = {"in/1.csv": "extra,ID\n007,1\n", "in/2.csv": "id,later\n2,x\n"}
    rig = flow(wild("'in/*.csv'", ", output(id as integer, gone as date)") + to_output(), files)
    status = rig.run()
    assert status["output"]["Out"]["value"] == [
        {"id": 1, "gone": None, "extra": "007", "later": None},
        {"id": 2, "gone": None, "extra": None, "later": "x"},
    ]
    assert status["metrics"]["Out"]["sources"]["In"]["columnsMissing"] == ["gone"]


def test_without_drift_only_the_projection_is_read(flow):
    script = csv("a.csv", "output(id as long), allowSchemaDrift: false") + to_output()
    assert flow(script, {"a.csv": "id,extra\n1,x\n"}).rows() == [{"id": 1}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("output(id as long, nme as string), validateSchema: true", "'nme', which c/a.csv lacks"),
        (
            "output(id as long), validateSchema: true, allowSchemaDrift: false",
            "There is a column 'name' in c/a.csv",
        ),
        ("output(one as long, other as long)", "The projection has the column 'one'"),
    ],
)
def test_a_file_that_does_not_match_its_projection(flow, options, message):
    failure = flow(csv("a.csv", options) + to_output(), {"a.csv": "id,name\n1,x\n"}).failure()
    assert message in failure
    assert "step 'In'" in failure


def test_headerless_columns_go_by_position(flow):
    script = "source(output(id as integer), format: 'delimited', container: 'c') ~> In\n"
    assert flow(script + to_output(), {"a.csv": "1,x\n"}).rows() == [{"id": 1, "Column_2": "x"}]


def test_a_drifted_type_is_inferred_from_every_row(flow):
    text = "n,late,big,f,b,d,t,own\n" + "1,1,1,1,true,2026-01-31,2026-01-31,31.01.2026\n" * 90_000
    text += "2,x,3000000000,1.5,FALSE,,2026-01-31 09:30:00,01.02.2026\n"
    script = csv("a.csv", "inferDriftedColumnTypes: true, dateFormats: ['dd.MM.yyyy']")
    script += "In filter(byName('n') == 2) ~> Last\n" + to_output("Last")
    assert flow(script, {"a.csv": text}).rows() == [
        {"n": 2, "late": "x", "big": 3000000000, "f": 1.5, "b": False, "d": None}
        | {"t": "2026-01-31T09:30:00", "own": "2026-02-01"}
    ]


TREE = ["a/1.csv", "a/2.txt", "a/b/3.csv", "a/b/c/4.csv", "a/_SUCCESS", "a/.5.csv", "d/10.csv"]


@pytest.mark.parametrize(
    ("patterns", "found"),
    [
        ("'a/*.csv'", ["/a/1.csv"]),
        ("'/a'", ["/a/1.csv", "/a/2.txt"]),
        ("'a/**/*.csv'", ["/a/1.csv", "/a/b/3.csv", "/a/b/c/4.csv"]),
        ("'*/?.csv', 'a/1.*'", ["/a/1.csv"]),
        ("'{d,a/b}/[0-3]*.csv'", ["/d/10.csv", "/a/b/3.csv"]),
    ],
)
def test_wildcards_and_the_file_name_column(flow, patterns, found):
    script = wild(patterns, ", rowUrlColumn: 'file'") + to_output()
    assert [row["file"] for row in flow(script, dict.fromkeys(TREE, "n\n1\n")).rows()] == found


def test_a_list_of_files(flow):
    files = {
        "lists/today.txt": "in/2.csv\r\n\r\n/in/1.csv\r\n",
        "in/1.csv": "n\n1",
        "in/2.csv": "n\n2",
    }
    rig = flow(csv("lists/today.txt", "fileList: true") + to_output(), files)
    assert rig.rows() == [{"n": "2"}, {"n": "1"}]
    rig.files.write("c/lists/today.txt", "in/3.csv")
    assert "names 'in/3.csv', which isn't there" in rig.failure()


def test_files_by_the_time_that_they_changed(flow):
    script = wild("'*.csv'", ", modifiedAfter: (toTimestamp('2020-01-01 00:00:00'))") + to_output()
    rig = flow(script, {"old.csv": "n\n1\n", "new.csv": "n\n2\n"})
    os.utime(rig.files.store.locate("c/old.csv"), (1e9, 1e9))
    assert rig.rows() == [{"n": "2"}]


def test_partition_folders_become_columns(flow):
    files = {"s/year=2025/city=A%2FB/1.csv": "n\n1\n", "s/year=2026/city=C/1.csv": "n\n2\n"}
    script = wild("'s/**/*.csv'", ", partitionRootPath: 's', output(n as long, year as short)")
    assert flow(script + to_output(), files).rows() == [
        {"n": 1, "year": 2025, "city": "A/B"},
        {"n": 2, "year": 2026, "city": "C"},
    ]


def test_no_files(flow):
    assert "No files were found at" in flow(wild("'in/*.csv'") + to_output()).failure()


def test_no_files_may_be_allowed(flow):
    rig = flow(wild("'in/*'", ", ignoreNoFilesFound: true, output(id as long)") + to_csv("out"))
    rig.run()
    assert rig.texts("out") == {"out.csv": "id\n"}


def test_no_files_and_no_projection_give_no_rows_to_any_sink(flow):
    script = wild("'in/*'", ", ignoreNoFilesFound: true") + to_csv(
        "out", "truncate: true", name="F"
    )
    script += "In sink(format: 'table', tableName: 't', truncate: true) ~> Table\n" + to_output()
    rig = flow(script, {"out/old.csv": "n\n1\n"})
    rig.sql("CREATE TABLE t (n int); INSERT t VALUES (1)")
    assert rig.rows() == rig.sql("SELECT * FROM t") == rig.files.list("c") == []


@pytest.mark.parametrize("format", ["avro", "orc"])
def test_other_typed_formats_go_out_and_come_back(flow, format):
    place = f"format: '{format}', container: 'c', folderPath: 'out'"
    script = csv("a.csv", "output(n as long, day as date)") + f"In sink({place}) ~> Out"
    flow(script, {"a.csv": "n,day\n1,2026-01-31\n"}).run()
    assert flow(f"source({place}) ~> In\n" + to_output()).rows() == [{"n": 1, "day": "2026-01-31"}]


def test_xml_whose_elements_may_or_may_not_repeat(flow):
    files = {"1.xml": '<o id="1"><n>1</n><n>2</n></o>', "2.xml": '<o id="2"><n>3</n></o>'}
    projection = "output(o as ({@id} as integer, n as long[]))"
    options = "format: 'xml', container: 'c', validationMode: 'none', namespaces: true"
    assert flow(f"source({projection}, {options}) ~> In\n" + to_output(), files).rows() == [
        {"o": {"@id": 1, "n": [1, 2]}},
        {"o": {"@id": 2, "n": [3]}},
    ]


def test_an_excel_sheet(flow):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    for row in (["n", "day"], [1.5, datetime(2026, 1, 31)]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    options = "format: 'excel', container: 'c', sheetName: 'Sales', firstRowAsHeader: true"
    script = f"source(output(n as double, day as date), {options}) ~> In\n" + to_output()
    assert flow(script, {"a.xlsx": file.getvalue()}).rows() == [{"n": 1.5, "day": "2026-01-31"}]


def test_a_limit_spans_files_and_spares_them_from_purging(flow):
    files = {"1.csv": "n\n1\n2\n", "2.csv": "n\n3\n4\n"}
    rig = flow(wild("'*.csv'", ", limit: 3, purgeFiles: true") + to_output(), files)
    assert [row["n"] for row in rig.rows()] == ["1", "2", "3"]
    assert rig.files.list("c") == ["c/1.csv", "c/2.csv"]


@pytest.mark.parametrize(
    ("option", "left"),
    [("purgeFiles: true", []), ("moveFiles: ['/in', 'done/x']", ["c/done/x/day/1.csv"])],
)
def test_files_are_moved_or_purged_only_after_every_sink(flow, option, left):
    script = wild("'in/*/*.csv'", f", {option}") + to_csv("out", "saveOrder: 1")
    script += "In sink(format: 'table', tableName: 't', saveOrder: 2) ~> Table\n"
    rig = flow(script, {"in/day/1.csv": "n\nx\n"})
    rig.sql("CREATE TABLE t (n int)")
    assert "These sinks were written: 'Out'." in rig.failure()
    assert rig.files.list("c/in") == ["c/in/day/1.csv"]

    rig.files.write("c/in/day/1.csv", "n\n1\n")
    rig.run()
    assert rig.files.list("c/in") + rig.files.list("c/done") == left
    assert all(rig.files.read_text(path) == "n\n1\n" for path in left)


def test_a_file_that_the_flow_rewrote_is_not_purged(flow):
    rig = flow(csv("io/out.csv", "purgeFiles: true") + to_csv("io"), {"io/out.csv": "n\r\n1\r\n"})
    rig.run()
    assert rig.texts("io") == {"out.csv": "n\n1\n"}


def test_a_file_outside_the_folder_to_move_from_stays_and_is_counted(flow):
    rig = flow(csv("in/a.csv", "moveFiles: ['i', 'x']") + to_output(), {"in/a.csv": "n\n1"})
    assert rig.run()["metrics"]["Out"]["sources"]["In"]["filesNotMoved"] == 1
    assert rig.files.list("c") == ["c/in/a.csv"]


def test_parquet_files_keep_and_widen_their_types(flow):
    moment = pa.array([datetime(2026, 1, 31, 9)], pa.timestamp("ns", "Asia/Tokyo"))
    files = {
        "1.parquet": as_parquet(n=pa.array([1], pa.int32()), d=[Decimal("1.50")], at=moment),
        "2.parquet": as_parquet(N=[2**40], tags=[["a"]], unused=[1]),
    }
    script = "source(format: 'parquet', container: 'c') ~> In\n"
    script += "In select(mapColumn(each(match(name != 'unused')))) ~> Some\n" + to_output("Some")
    assert flow(script, files).rows() == [
        {"n": 1, "d": 1.5, "at": "2026-01-31T09:00:00", "tags": None},
        {"n": 2**40, "d": None, "at": None, "tags": ["a"]},
    ]


def test_times_inside_parquet_structures_are_read(flow):
    kind = pa.list_(pa.struct([("at", pa.timestamp("ns", "UTC"))]))
    files = {"1.parquet": as_parquet(visits=pa.array([[{"at": 1_500_000_000}], None], kind))}
    rig = flow("source(format: 'parquet', container: 'c') ~> In\n" + to_output(), files)
    assert rig.rows() == [{"visits": [{"at": "1970-01-01T00:00:01.5"}]}, {"visits": None}]


def test_a_structure_with_a_repeated_field_is_refused(flow):
    files = {"1.parquet": as_parquet(s=pa.StructArray.from_arrays([[1], [2]], ["x", "X"]))}
    rig = flow("source(format: 'parquet', container: 'c') ~> In\n" + to_output(), files)
    assert rig.failure().startswith("A structure has two fields named 'X'")


def test_a_column_with_a_blank_header_is_named_as_by_spark(flow):
    script = csv("in.csv", "output({_c0} as integer, a as string)") + to_output()
    assert flow(script, {"in.csv": ",a,b,\n0,x,y,z\n"}).rows() == [
        {"_c0": 0, "a": "x", "b": "y", "_c3": "z"}
    ]


def test_clearing_the_source_s_folder_does_not_lose_the_files_to_be_moved(flow):
    script = wild("'in/*.csv'", ", moveFiles: ['in', 'done']") + to_csv("in", "truncate: true")
    rig = flow(script, {"in/a.csv": "n\n1\n", "in/old.txt": "old"})
    rig.run()
    assert rig.texts("done") == {"a.csv": "n\n1\n"}
    assert list(rig.texts("in")) == ["part-00000.csv"]


def test_a_count_reads_rows_though_it_needs_no_column(flow):
    script = "source(format: 'parquet', container: 'c') ~> In\nIn aggregate(n = count()) ~> Count\n"
    assert flow(script + to_output("Count"), {"a": as_parquet(a=[1, 2, 3])}).rows() == [{"n": 3}]


def test_json_by_its_projection_and_with_keys_that_come_late(flow):
    projection = "id as integer, exact as decimal(25,2), lines as (sku as string, n as short)[]"
    text = '{"ID": "1", "exact": 12345678901234567890.12, "lines": [{"sku": 7, "n": 2}]}\n'
    text += '{"ID": 2, "pad": "%s"}\n' % ("x" * 5000) * 1000
    text += '{"ID": "x", "lines": {"sku": "one"}, "late": {"a": [1, 2.5], "b": true}}\n'
    script = f"source(output({projection}), format: 'json', container: 'c') ~> In\n"
    script += "In filter(isNull(id) || id == 1) ~> Few\n" + to_output("Few")
    status = flow(script, {"a.json": text}).run()
    assert status["output"]["Out"]["value"] == [
        {"id": 1, "exact": "12345678901234567890.12", "lines": [{"sku": "7", "n": 2}]}
        | {"pad": None, "late": None},
        {"id": None, "exact": None, "lines": [{"sku": "one", "n": None}]}
        | {"pad": None, "late": {"a": [1.0, 2.5], "b": True}},
    ]
    assert status["metrics"]["Out"]["sources"]["In"]["valuesNulled"] == {"id": 1}


def test_a_json_key_with_values_of_several_kinds_is_text(flow):
    files = {"1.json": '{"a": 1, "b": {}}', "2.json": '{"a": {"x": 1}, "b": {"y": 2}}'}
    assert flow("source(format: 'json', container: 'c') ~> In\n" + to_output(), files).rows() == [
        {"a": "1", "b": {"y": None}},
        {"a": '{"x":1}', "b": {"y": 2}},
    ]


def test_a_dataset_with_parameters_and_compression(flow):
    location = {"container": "c", "fileName": "@dataset().file"}
    dataset = service(
        "DelimitedText", location=location, columnDelimiter=";", compressionCodec="gzip"
    ) | {
        "linkedServiceName": reference("Store", "LinkedService"),
        "parameters": {"file": {"type": "string"}},
    }
    call = {"datasetParameters": {"In": {"file": "@concat('a', '.gz')"}}}
    rig = flow(
        "source() ~> In\n" + to_output(),
        {"a.gz": gzip.compress(b"1;2\n")},
        main=pipeline(run_flow(call=call)),
        steps={"In": {"dataset": reference("File", "Dataset")}},
        datasets={"File": dataset},
    )
    assert rig.rows() == [{"Column_1": "1", "Column_2": "2"}]


def test_a_rest_source(flow):
    options = "entity: 'items', queryParameters: ['q' -> 'a&b', 'top' -> 2], httpMethod: 'GET'"
    projection = "output(body as (id as long), headers as [string,string])"
    script = f"source({projection}, format: 'rest', {options}) ~> In\n"
    script += "In derive(page = headers['page']) ~> Paged\n"
    rig = flow(script + to_output("Paged"))
    url = "https://api.example.com/items?q=a%26b&top=2"
    rig.factory.mock_url(url, [{"id": 1}, {"id": 2}], headers={"page": "7"})
    assert [(row["body"], row["page"]) for row in rig.rows()] == [
        ({"id": 1}, "7"),
        ({"id": 2}, "7"),
    ]


def test_a_broken_line_names_its_file_and_writes_nothing(flow):
    text = "a,b\n" + "1,2\n" * 400_000 + "1,2,3\n"
    rig = flow(csv("a.csv") + to_csv("out"), {"a.csv": text})
    assert rig.failure().startswith("c/a.csv, line 400002: the row has 3 values")
    assert rig.texts("out") == {}


def test_names_keep_their_spaces_and_match_without_them(flow):
    files = {"in/1.csv": "id ,Q1 \n1,a\n", "in/2.csv": "id,Q1\n2,b\n"}
    rig = flow(wild("'in/*.csv'", ", output(id as integer)") + to_output(), files)
    assert rig.rows() == [{"id": 1, "Q1 ": "a"}, {"id": 2, "Q1 ": "b"}]
    derived = "In derive(q = toString(byName('Q1'))) ~> Derived\n"
    script = wild("'in/*.csv'") + derived + to_output().replace("In ", "Derived ", 1)
    assert [row["q"] for row in flow(script, files).rows()] == ["a", "b"]
