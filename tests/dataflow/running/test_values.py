"""A value goes through a flow as it is, or fails it. Only what is no value becomes null."""

import io
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from tests.support.running_flows import CSV, csv, to_csv, to_output

PARQUET = "format: 'parquet', container: 'c', folderPath: 'in'"
JSON = "format: 'json', container: 'c', folderPath: 'in'"


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def column_of(*texts):
    return "id,v\n" + "".join(f'{n},"{text}"\n' for n, text in enumerate(texts))


def outcome(rig):
    """The rows and the warnings, or else the error's message."""
    run = rig.factory.run("Main").activity("Run")
    if run.status == "Failed":
        return run.error.message
    return run.output["runStatus"]["output"]["Out"]["value"], run.output.get("warnings", [])


READ = [
    ("integer", ["+7", " 7 ", "007", "7.0", "1,234"], [7, 7, 7, 7, 1234]),
    ("double", ["1,234.5", "-.5", "1e3"], [1234.5, -0.5, 1000]),
    ("decimal(6,2) '#,##0.00' 'de'", ["1.234,50", "1,5"], [1234.5, 1.5]),
    ("double '$0.00;($0.00)'", ["$5", "($12)"], [5, -12]),
    ("boolean", ["yes", "N", "TRUE", "0"], [True, False, True, False]),
    ("date", ["31/12/2024", "01/02/2024"], ["2024-12-31", "2024-02-01"]),
    ("date", ["2024/01/31", "Jan 5 2024"], ["2024-01-31", "2024-01-05"]),
    ("date", ["2024-01-31 00:00:00", "2024-1-3"], ["2024-01-31", "2024-01-03"]),
    ("date 'dd/MM/yyyy'", ["1/2/2024", "01/02/2024 00:00"], ["2024-02-01"] * 2),
    ("date 'M/d/yyyy'", ["1/31/2024 12:00:00 AM"], ["2024-01-31"]),
    ("date 'yyyy-MM-dd'", ["2024-01-31T00:00:00.000+00:00"], ["2024-01-31"]),
    ("timestamp", ["2024-01-31 09:30:00.25 UTC"], ["2024-01-31T09:30:00.25"]),
    ("timestamp", ["2024-01-31 09:30:00+02:00"], ["2024-01-31T07:30:00"]),
    ("timestamp", ["9999-12-31 23:59:59.9999990"], ["9999-12-31T23:59:59.999999"]),
]


def test_other_spellings_are_read_and_what_is_no_value_is_counted(flow):
    script, files = "", {}
    for n, (type, texts, _) in enumerate(READ):
        files[f"{n}.csv"] = column_of(*texts, "N/A", " ", "#DIV/0!")
        script += csv(f"{n}.csv", f"output(v as {type})", f"In{n}") + to_output(f"In{n}", f"O{n}")
    status = flow(script, files).run()
    for n, (_, _, values) in enumerate(READ):
        assert [row["v"] for row in status["output"][f"O{n}"]["value"]] == [*values, *[None] * 3]
        assert status["metrics"][f"O{n}"]["sources"][f"In{n}"]["valuesNulled"] == {"v": 2}


UNFIT = {
    "integer": ["12.50 EUR", "1,5", "(12)", "12.7", "1.000", "3000000000", "0x10"],
    "double": ["1.234,50", "$5", "5%", "1e999", "9007199254740993"],
    "float": ["1e39", "123456789.123"],
    "decimal(5,2)": ["1000", "999.995", "Infinity"],
    "double '###.##'": ["12,50", "5%"],
    "date": ["01/02/2024", "2024-01-31 09:30:00", "2024-02-30", "24/01/15"],
    "date 'dd/MM/yyyy'": ["2024-01-31", "31/01/24", "31/01/2024 09:30", "1/1/2024 12:00 PM"],
    "timestamp": ["2024-01-31 09:30:00.123456789"],
    "timestamp 'yyyy-MM-dd HH:mm'": ["2024-01-31 09:30 PM", "2024-01-31 09:30+02:00"],
}
ROUTES = {
    "the projection": lambda type: csv("a.csv", f"output(v as {type})") + to_output(),
    "a cast": lambda type: (
        csv("a.csv") + f"In cast(output(v as {type}), errors: true) ~> Cast\n" + to_output("Cast")
    ),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("type", UNFIT)
def test_a_value_that_would_be_lost_or_changed_fails_the_flow(flow, type, route):
    rig = flow(ROUTES[route](type))
    for text in UNFIT[type]:
        rig.files.write("c/a.csv", column_of("", text))
        assert str(outcome(rig)).startswith(f"c/a.csv, row 2, column 'v': '{text}' ")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("type", ["decimal(5,2)", "decimal(5,2) '#,##0.00'"])
def test_a_declared_decimal_rounds_to_its_scale_as_in_adf(flow, type, route):
    rig = flow(ROUTES[route](type), {"a.csv": column_of("1.005", "-1.005", "12.340000000000002")})
    assert [row["v"] for row in rig.rows()] == [1.01, -1.01, 12.34]


def test_decimals_of_two_types_are_united_without_rounding(flow):
    def one(name, value, precision, scale):
        return f"In derive(v = toDecimal('{value}', {precision}, {scale})) ~> {name}\n"

    script = csv("a.csv") + one("Fine", "0.1234567891", 38, 18) + one("Whole", "5", 38, 0)
    script += "Fine, Whole union(byName: true) ~> Both\n" + to_output("Both")
    assert [row["v"] for row in flow(script, {"a.csv": column_of(1)}).rows()] == [0.1234567891, 5]


def test_a_failure_names_the_right_file_and_the_fix_and_leaves_the_source(flow):
    files = {f"in/{n}.csv": column_of(1, 2, "12.50 EUR" if n == 2 else 3) for n in range(4)}
    script = f"source(output(v as integer), {CSV}, folderPath: 'in', purgeFiles: true) ~> In\n"
    rig = flow(script + to_csv("out"), files)
    assert rig.failure() == (
        "c/in/2.csv, row 3, column 'v': '12.50 EUR' isn't a number. Give its format, as in "
        "'$#,##0.00', or a type that holds it, in the source's projection. Or declare it as "
        "string, and convert it in a derived column. (step 'In')"
    )
    assert len(rig.files.list("c")) == 4


def test_a_point_that_may_mark_thousands_is_not_guessed(flow):
    files = {"in/1.csv": "id;v\n1;1.25\n", "in/2.csv": "id;v\n1;1.250\n"}
    options = f"output(v as double), {CSV}, folderPath: 'in', columnDelimiter: ';'"
    failure = flow(f"source({options}) ~> In\n" + to_output(), files).failure()
    assert failure.startswith("c/in/2.csv, row 1, column 'v': '1.250' could have")


def test_one_file_s_dates_do_not_settle_another_s(flow):
    files = {"in/1.csv": column_of("31/12/2024"), "in/2.csv": column_of("01/02/2024")}
    script = f"source(output(v as date), {CSV}, folderPath: 'in') ~> In\n" + to_output()
    assert outcome(flow(script, files)).startswith("c/in/2.csv, row 1, column 'v': '01/02/2024'")


NESTED = "(lines as (n as integer)[], tags as [string,date])"


@pytest.mark.parametrize("route", ["source", "column", "parse"])
def test_values_are_checked_at_any_depth(flow, route):
    script = {
        "source": f"source(output(v as {NESTED}), {JSON}) ~> Out1\n",
        "column": csv("a.csv", f"output(v as {NESTED}), allowSchemaDrift: false", "Out1"),
        "parse": csv("a.csv", "output(v as string), allowSchemaDrift: false")
        + f"In parse(v = v ? {NESTED}, format: 'json') ~> Out1\n",
    }[route]
    rig = flow(script + to_output("Out1"))

    def result(value):
        values = [{"lines": [{"n": 1}, {"n": 2}]}, value]
        rig.files.write("c/in/a", "\n".join(json.dumps({"v": each}) for each in values))
        rig.files.write("c/a.csv", column_of(*(json.dumps(v).replace('"', '""') for v in values)))
        return outcome(rig)

    rows, said = result({"lines": [{"n": "N/A"}, None, "-"], "tags": {"a": "2024-01-31"}})
    assert rows[1] == {"v": {"lines": [{"n": None}, None, None], "tags": {"a": "2024-01-31"}}}
    assert sorted(each.partition(":")[0] for each in said) == ["Out1.v.lines", "Out1.v.lines.n"]
    for value, fault in [
        ({"lines": [{"n": 3}, {"n": 3000000000}]}, "'v.lines.n': '3000000000'"),
        ({"lines": [{"n": 12.7}]}, "'v.lines.n': '12.7'"),
        ({"lines": [5]}, "'v.lines': '5'"),
        ({"tags": {"a": "2024-01-31 09:30"}}, "'v.tags': '2024-01-31 09:30'"),
    ]:
        assert f", row 2, column {fault} " in result(value)


def test_xml_values_are_checked_and_an_element_s_text_is_kept(flow):
    projection = "output(o as (price as ({@cur} as string, {_value_} as short)[]))"
    script = f"source({projection}, format: 'xml', container: 'c') ~> In\n" + to_output()
    rig = flow(script, {"a.xml": '<o><price cur="EUR">1</price><price>2</price></o>'})
    prices = [{"@cur": "EUR", "_value_": 1}, {"@cur": None, "_value_": 2}]
    assert outcome(rig) == ([{"o": {"price": prices}}], [])
    rig.files.write("c/a.xml", "<o><price>70000</price></o>")
    assert "column 'o.price._value_': '70000'" in outcome(rig)


@pytest.mark.parametrize("text", ["<a><n>2</a>", "<a><n>2</m></a>", "2"])
def test_xml_that_is_not_well_formed_fails_a_parse(flow, text):
    script = csv("a.csv") + "In parse(p = v ? (a as (n as long)), format: 'xml') ~> Z\n"
    rig = flow(script + to_output("Z"), {"a.csv": column_of("<a><b/><n>1</n></a>", "N/A", text)})
    assert rig.failure().startswith(f"c/a.csv, row 3, column 'p': '{text}' isn't a well-formed")


def test_json_with_very_many_keys_is_refused_unless_they_are_declared_a_map(flow):
    files = {"in/a": "\n".join(json.dumps({"a": {f"k{n}": n}}) for n in range(10_001))}
    last = "In filter(a['k10000'] > 0) ~> Z\n" + to_output("Z")
    assert "limit of 10,000" in flow(f"source({JSON}) ~> In\n" + to_output(), files).failure()
    assert len(flow(f"source(output(a as [string,long]), {JSON}) ~> In\n" + last).rows()) == 1


def test_a_delimiter_may_be_spelled_with_a_backslash(flow):
    script = csv("a.csv", r"columnDelimiter: '\\u0001'")
    script += r"In parse(v = v ? (a as long, b as long), format: 'delimited', "
    script += r"columnDelimiter: '\\t') ~> Z" + "\n" + to_output("Z")
    assert flow(script, {"a.csv": "id\x01v\nx\x011\t2\n"}).rows() == [
        {"id": "x", "v": {"a": 1, "b": 2}}
    ]


def test_long_json_numbers_keep_their_digits(flow):
    text = '{"d": {"x": [99999999999999.99]}, "big": 123456789012345678901234, "f": 0.1, '
    text += '"long": 9223372036854775807, "s": "a: 1234567890.1234567890,"}'
    script = f"source(output(d as (x as decimal(16,2)[])), {JSON}) ~> In\n"
    script += "In sink(format: 'parquet', container: 'c', partitionFileNames: ['o']) ~> Out"
    rig = flow(script, {"in/a": text})
    rig.run()
    assert parquet.read_table(rig.files.store.locate("c/o")).to_pylist() == [
        {"d": {"x": [Decimal("99999999999999.99")]}, "big": "123456789012345678901234", "f": 0.1}
        | {"long": 2**63 - 1, "s": "a: 1234567890.1234567890,"}
    ]


def test_a_json_number_s_final_zeros_do_not_make_it_long(flow):
    text = '{"f": 1234.560000000000000000, "d": 0.000001000000000000, "e": 9007199254740993.000}'
    source = f"source(output(d as decimal(38,18), e as decimal(38,3)), {JSON}) ~> In\n"
    rig = flow(source + "In derive(d = toString(d), e = toString(e)) ~> A\n" + to_output("A"))
    rig.files.write("c/in/a", text)
    assert rig.rows() == [{"d": "0.000001000000000000", "e": "9007199254740993.000", "f": 1234.56}]


def test_a_pivot_converts_only_the_rows_that_it_lists(flow):
    step = "In pivot(groupBy(g), pivotBy(k, ['n']), s = sum(toInteger(v))) ~> A\n"
    text = "g,k,v\na,n,5\na,code,X1\nb,code,X2\n"
    rows = flow(csv("a.csv") + step + to_output("A"), {"a.csv": text}).rows()
    assert rows == [{"g": "a", "sn": 5}, {"g": "b", "sn": None}]


def test_extreme_values_pass_through_whole(flow):
    columns = {
        "unsigned": pa.array([2**64 - 1], pa.uint64()),
        "wide": pa.array([Decimal("9" * 38)], pa.decimal128(38, 0)),
        "late": pa.array([datetime(9999, 12, 31, 23, 59, 59)], pa.timestamp("ms")),
        "early": pa.array([date(1, 1, 1)]),
        "nested": pa.array([[{"n": 2**64 - 1}]], pa.list_(pa.struct([("n", pa.uint64())]))),
        "double": pa.array([123456789.123]),
    }
    script = f"source({PARQUET}) ~> In\n"
    script += "In sink(format: 'parquet', container: 'c', partitionFileNames: ['o']) ~> Out"
    rig = flow(script, {"in/a": as_parquet(**columns)})
    rig.run()
    written = parquet.read_table(rig.files.store.locate("c/o"))
    assert written.to_pylist() == pa.table(columns).to_pylist()


NANOSECONDS = pa.array([0, 1_500_000_001], pa.timestamp("ns"))


@pytest.mark.parametrize(
    ("values", "declared"),
    [
        ([1, 3_000_000_000], "integer"),
        ([1.0, 12.7], "long"),
        ([1.5, 123456789.123], "float"),
        ([1, 2**53 + 1], "double"),
        ([1.256, 999.996], "decimal(5,2)"),
        ([Decimal("1.25"), Decimal("99.95")], "decimal(3,1)"),
        ([datetime(2024, 1, 31), datetime(2024, 1, 31, 9)], "date"),
        ([[{"n": 1}, {"n": 2}], [{"n": 70_000}]], "(n as short)[]"),
        (pa.array([[], [("a", 0.5)]], pa.map_(pa.string(), pa.float64())), "[string,long]"),
        ([None, {"a": 1}], "integer"),
        (NANOSECONDS, "timestamp"),
        (pa.ListArray.from_arrays([0, 1, 2], NANOSECONDS), "timestamp[]"),
        (pa.array([0, 2**62], pa.timestamp("ms")), "timestamp"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_typed_values_are_not_narrowed(flow, values, declared):
    script = f"source(output(v as {declared}), {PARQUET}) ~> In\n" + to_output()
    failure = flow(script, {"in/a": as_parquet(v=values)}).failure()
    assert failure.startswith("c/in/a, row 2, column 'v")


def test_a_date_of_zeros_is_no_value_and_a_number_of_zeros_is_one(flow):
    script = csv("a.csv", "output(a as date 'yyyyMMdd', b as date, c as string, n as integer)")
    script += "In derive(c = toDate(c, 'dd.MM.yyyy')) ~> A\n" + to_output("A")
    text = "a,b,c,n\n00000000,00000000,00.00.0000,00000000\n,,,N/A\n"
    assert flow(script, {"a.csv": text}).rows()[0] == {"a": None, "b": None, "c": None, "n": 0}


def test_a_whole_number_is_read_as_a_date_by_its_format(flow):
    script = f"source(output(v as date 'yyyyMMdd'), {PARQUET}) ~> In\n" + to_output()
    assert flow(script, {"in/a": as_parquet(v=[20240131])}).rows() == [{"v": "2024-01-31"}]


def test_a_timestamp_declared_as_text_keeps_its_nanoseconds(flow):
    script = f"source(output(v as string), {PARQUET}) ~> In\n" + to_output()
    assert flow(script, {"in/a": as_parquet(v=NANOSECONDS)}).rows() == [
        {"v": "1970-01-01 00:00:00"},
        {"v": "1970-01-01 00:00:01.500000001"},
    ]


def test_files_whose_types_differ_each_keep_their_values(flow):
    one = as_parquet(zip=[12345], o=[{"a": 1}], x=pa.array([1.5], pa.float32()), none=[None])
    two = as_parquet(zip=["00731"], o=[{"a": 2.5, "b": 2}], x=[123456789], none=[7])
    assert flow(f"source({PARQUET}) ~> In\n" + to_output(), {"in/1": one, "in/2": two}).rows() == [
        {"zip": "12345", "o": {"a": 1, "b": None}, "x": 1.5, "none": None},
        {"zip": "00731", "o": {"a": 2.5, "b": 2}, "x": 123456789, "none": 7},
    ]


def test_codes_and_long_numbers_are_not_inferred_to_be_numbers(flow):
    text = "code,phone,exact,n\n" + "1,47,1.5,-1\n" * 200 + "007,+47,0.12345678901234567891,0\n"
    rows = flow(csv("a.csv", "inferDriftedColumnTypes: true") + to_output(), {"a.csv": text}).rows()
    assert rows[-1] == {"code": "007", "phone": "+47", "exact": "0.12345678901234567891", "n": 0}


DERIVED = "In derive(n = toInteger(v)) ~> A\n"
TEXTS = {"a.csv": column_of("1", "N/A", "12.50 EUR")}


@pytest.mark.parametrize(
    ("steps", "values", "nulled"),
    [
        ("In derive(n = iif(isInteger(v), toInteger(v), -1)) ~> Z", [1, -1, -1], None),
        ("In derive(n = id == '0' && toInteger(v) > 0) ~> Z", [True, False, False], None),
        ("In derive(n = id != '0' || toInteger(v) == 0) ~> Z", [False, True, True], None),
        ("In derive(n = isNull(toInteger(v))) ~> Z", [False, True, True], None),
        ("In derive(n = iifNull(toInteger(v), 0)) ~> Z", [1, 0, 0], "Z.v: 2"),
        (
            "In derive(n = coalesce(toDouble(v), toDouble(v, '0.00 \\'EUR\\''))) ~> Z",
            [1, None, 12.5],
            "Z.v: 1",
        ),
        (DERIVED + "A filter(!isNull(n)) ~> Z", [1], "A.v: 2"),
        (DERIVED + "A assert(expectTrue(n > 0)) ~> Z", [1, None, None], "A.v: 2"),
        (
            "In derive(m = toLong(v)) ~> A\nA select(mapColumn(n = m)) ~> B\n"
            "B derive(n = iifNull(n, 0)) ~> Z",
            [1, 0, 0],
            "A.v: 2",
        ),
        (
            "In cast(output(v as integer), errors: true) ~> A\nA derive(n = isError()) ~> Z",
            [False, True, True],
            "A.v: 2",
        ),
        ("In aggregate(n = avgIf(id != '2', toDecimal(v))) ~> Z", [1], "Z.v: 1"),
    ],
)
def test_a_flow_may_test_whether_values_convert(flow, steps, values, nulled):
    rows, said = outcome(flow(csv("a.csv") + steps + "\n" + to_output("Z"), TEXTS))
    assert [row["n"] for row in rows] == values
    assert [each.partition(" of ")[0] for each in said] == ([nulled] if nulled else [])


@pytest.mark.parametrize(
    "steps",
    [
        "In derive(n = toInteger(v)) ~> Z",
        "In filter(!isNull(v)) ~> A\nA derive(v = toInteger(v)) ~> Z",
        "In derive(each(match(name == 'v'), $$ = toDouble($$))) ~> Z",
        "In filter(v > 0) ~> Z",
        "In unpivot(output(k as string, n as long), ungroupBy(id)) ~> Z",
        "In aggregate(groupBy(id), n = sum(toLong(v))) ~> Z",
        "In parse(p = v ? (n as long), format: 'delimited') ~> Z",
    ],
)
def test_a_conversion_that_nothing_tests_fails(flow, steps):
    failure = flow(csv("a.csv") + steps + "\n" + to_output("Z"), TEXTS).failure()
    assert failure.startswith("c/a.csv, row 3, column '")
    assert "'12.50 EUR' doesn't fit" in failure
    assert failure.endswith("(step 'Z')")


@pytest.mark.parametrize(
    ("type", "text", "step", "fault"),
    [
        ("integer", "2000000000", "derive(n = v + v)", "2000000000 + 2000000000 is too large"),
        ("long", str(2**63 - 1), "aggregate(n = sum(v))", "the sum is too large"),
        ("double", "1e308", "aggregate(n = sum(v))", "the sum is too large"),
        ("double", "1e308", "window(over(v), n = avg(v))", "the sum is too large"),
        ("decimal(38,0)", "9" * 37, "aggregate(n = avg(v))", "is too large"),
        ("long", "1", "keyGenerate(output(n as byte), startAt: 127L)", "'128' doesn't fit"),
    ],
)
def test_an_overflow_names_its_step_and_column(flow, type, text, step, fault):
    script = csv("a.csv", f"output(v as {type})") + f"In {step} ~> Z\n" + to_output("Z")
    failure = flow(script, {"a.csv": column_of(text, text)}).failure()
    assert "olumn 'n': " in failure
    assert fault in failure
    assert failure.endswith("(step 'Z')")


def test_rows_of_only_delimiters_are_passed_over_and_counted(flow):
    files = {"in/1.csv": "a,b\n1,x\n,\n3,y\n", "in/2.csv": "a,b\n,\n5,z\n"}
    rows, said = outcome(flow(f"source({CSV}, folderPath: 'in') ~> In\n" + to_output(), files))
    assert [row["a"] for row in rows] == ["1", "3", "5"]
    assert said == ["In: 2 of its rows held no values, and were passed over."]


@pytest.mark.parametrize("format", ["json", "parquet"])
def test_options_for_text_leave_other_formats_typed(flow, format):
    place = f"format: '{format}', container: 'c', folderPath: 'out'"
    row = {"id": 1, "ok": True, "owner": {"name": "Bo"}, "tags": [1, 2]}
    script = f"source({JSON}) ~> In\nIn sink({place}, quoteAll: true) ~> Out"
    flow(script, {"in/a": json.dumps(row)}).run()
    assert flow(f"source({place}) ~> In\n" + to_output()).rows() == [row]
