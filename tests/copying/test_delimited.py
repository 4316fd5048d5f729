"""Reading and writing delimited text, through Lookup and Copy."""

import random

import pyarrow as pa
import pytest

from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from headrace.formats import encodings
from headrace.formats.delimited import splitting
from tests.copying.rig import csv, mapped, parquet

CLEAN = [{"id": "1", "name": "Zoë"}, {"id": "2", "name": "Bo"}]


def read(rig, content, source=None, **properties):
    rig.put("in/f.csv", content)
    return rig.rows(csv("in/f.csv", **properties), **(source or {}))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (r"C:\temp\new", r"C:\temp\new"),
        (r'"C:\temp\new"', r"C:\temp\new"),
        (r"\\server\share", r"\\server\share"),
        (r'"ends\\"', "ends\\"),
        (r'"say \"hi\""', 'say "hi"'),
        ('"a ""b"" c"', 'a "b" c'),
        ('5" pipe', '5" pipe'),
        ('"a,b\r\nc"', "a,b\r\nc"),
        *((text, text) for text in ("007", "NA", "1e5", "true", "null", " padded ")),
        ("", None),
        ('""', ""),
    ],
)
def test_a_value_is_read_as_it_was_written(rig, cell, value):
    assert read(rig, f"k,v\n1,{cell}\n") == [{"k": "1", "v": value}]


def test_escaped_and_doubled_quotes_share_a_file(rig):
    rows = read(rig, 'a,b\n"say \\"hi\\"","a ""b"" c"\n"",C:\\\n')
    assert rows == [{"a": 'say "hi"', "b": 'a "b" c'}, {"a": "", "b": "C:\\"}]


@pytest.mark.parametrize("chunk", range(1, 24))
def test_no_place_that_a_read_block_ends_changes_a_value(rig, monkeypatch, chunk):
    monkeypatch.setattr(encodings, "CHUNK", chunk)
    rows = read(rig, 'a,b\r\n"x\r\ny",é\r\n\ufeffz,"\\"\n"\r\n')
    assert rows == [{"a": "x\r\ny", "b": "é"}, {"a": "\ufeffz", "b": '"\n'}]


def test_a_million_rows_with_quoted_line_breaks(rig):
    rig.put("in/f.csv", "n,text\n" + "".join(f'{n},"a\r\nb\nc"\n' for n in range(1_000_000)))
    assert rig.copy(csv("in/f.csv"), parquet("out/f.parquet"))["rowsCopied"] == 1_000_000
    copied = rig.get_table("out/f.parquet")
    assert copied["text"].unique().to_pylist() == ["a\r\nb\nc"]
    assert copied["n"].to_pylist() == [str(n) for n in range(1_000_000)]


def test_awkward_column_names_are_kept(rig):
    names = ["a,b", "unit price", "[x]", 'say "y"', " quoted pad "]
    rig.put("in/f.csv", '"a,b",unit price,[x],"say ""y"""," quoted pad "\n1,2,3,4,5\n')
    rig.copy(csv("in/f.csv"), parquet("out/f.parquet"))
    assert rig.get_table("out/f.parquet").column_names == names


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_another_delimiter_is_named(rig, delimiter, quote):
    content = f"{quote}a{quote}{delimiter}{quote}b{quote}\n1{delimiter}2\n"
    with pytest.raises(HeadraceError) as error:
        read(rig, content)
    assert f"columnDelimiter to {delimiter!r}" in str(error.value)


def test_one_declared_column_may_hold_another_delimiter(rig):
    assert read(rig, "a;b\n1;2\n", schema=[{"name": "a;b"}]) == [{"a;b": "1;2"}]


@pytest.mark.parametrize(
    ("content", "properties"),
    [
        ("\ufeffid,name\r\n1,Zoë\r\n2,Bo", {}),
        ("id,name\r1,Zoë\r2,Bo\r", {}),
        ("\n,\nid,name\n\n1,Zoë\n,\n  \n2,Bo\n,,,\n\n", {}),
        *((f"id,name\r\n1,Zoë\r\n2,Bo{end}", {}) for end in ("\x1a", "\r\n\x1a", "\r\n\x1a\r\n")),
        ("id\\tname\n1\\tZoë\n2\\tBo\n", {"columnDelimiter": "\\t"}),
        ('id, name\n1, "Zoë"\n2,  Bo\n', {}),
        ("id,name,,\n1,Zoë,,\n2,Bo,,\n", {}),
        ("id¦name\n1¦Zoë\n2¦Bo\n", {"columnDelimiter": "¦"}),
        ("id||name~~1||Zoë~~2||Bo~~\r\n", {"columnDelimiter": "||", "rowDelimiter": "~~"}),
        (
            "id\x01name\r\n1\x01Zoë\r\n2\x01Bo\r\n",
            {"columnDelimiter": "\x01", "rowDelimiter": "\n"},
        ),
        ("id,name\nþ1þ,þZoëþ\n2,Bo\n", {"quoteChar": "þ"}),
        ("id,name\n1,Zoë\n2,Bo\n".encode("utf-16"), {"encodingName": "UTF-16"}),
        ("id,name\n1,Zoë\n2,Bo\n".encode("cp1252"), {"encodingName": "WINDOWS-1252"}),
        ("id,name\n1,Zoë\n2,Bo\n".encode("cp037"), {"encodingName": "IBM037"}),
    ],
)
def test_files_as_people_save_them(rig, content, properties):
    assert read(rig, content, **properties) == CLEAN


@pytest.mark.parametrize(
    ("content", "properties", "message"),
    [
        ("Sales report\n\nid,name\n1,Zoë\n", {}, "names one column, .* skipLineCount"),
        ("sep=,\nid,name,x\n1,2,3\n", {}, "line 2: the row has 3 values.* skipLineCount"),
        ("Sales report,\n,\nid,name\n1,Zoë\n", {}, "names one column, .* skipLineCount"),
        ('a,b\n1,"x\ny"\n\n2\n', {}, "f.csv, line 5: the row has 1 value, but the header has 2"),
        ('a,b\n1,"open\n2,3\n4,"x"\n', {}, "line 2: a quoted value doesn't end"),
        ('a,b\n1,2\n3,"never closed\n', {}, "line 3: a quoted value doesn't end"),
        ('a,b\n"C:\\dir\\",2\n', {}, "set the dataset's escapeChar to \""),
        ("a,b\n1,Zoë\n".encode("cp1252"), {}, "isn't valid UTF-8.* encodingName"),
        ("a,b\n1,2\n", {"rowDelimiter": "\r\n"}, "Correct the dataset's rowDelimiter"),
        ("a\n1\n", {"rowDelimiter": "|"}, "Correct the dataset's rowDelimiter"),
        (b"\x1f\x8b\x08", {}, "isn't valid UTF-8.* its compression"),
        ("a,a\n1,2\n", {}, "2 columns named 'a'"),
        ("a\n", {"encodingName": "rot13"}, "encodingName 'rot13' isn't supported"),
        ("a\n", {"quoteChar": ","}, "must differ"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(rig, content, properties, message):
    with pytest.raises(HeadraceError, match=message):
        read(rig, content, **properties)


def test_an_endless_row_is_refused(rig, monkeypatch):
    monkeypatch.setattr(splitting, "MAX_ROW", 1000)
    with pytest.raises(HeadraceError, match=r"line 2: a row runs past the limit of 1,000"):
        read(rig, 'a,b\n1,"' + "x\n" * 1000)


def test_the_other_read_properties(rig):
    skip = {"formatSettings": {"skipLineCount": 2}}
    assert read(rig, 'Report "x\n\nby me\nid,name\n1,Zoë\n2,Bo\n', skip) == CLEAN
    assert read(rig, "1,2\n", firstRowAsHeader=False) == [{"Prop_0": "1", "Prop_1": "2"}]
    assert read(rig, ",a\n0,1\n") == [{"Prop_0": "0", "a": "1"}]
    assert read(rig, 'a,b,c\n\\N,,"\\N"', nullValue="\\N") == [{"a": None, "b": "", "c": "\\N"}]
    assert read(rig, 'a,b\n"x\\,y,C:\\t\\\\', quoteChar="") == [{"a": '"x,y', "b": "C:\\t\\"}]
    assert read(rig, 'a,b\n"C:\\",2', escapeChar='"') == [{"a": "C:\\", "b": "2"}]
    assert read(rig, "a,b\r\nx\ny,z\r\n", rowDelimiter="\r\n") == [{"a": "x\ny", "b": "z"}]
    assert read(rig, "a,b\n1,2\n", columnDelimiter="") == [{"a,b": "1,2"}]
    assert read(rig, "") == read(rig, "a,b\n") == []


@pytest.mark.parametrize(
    ("properties", "settings", "expected"),
    [
        ({}, {}, 'n,"a,b"\r\n1,"say \\"\\\\\\""\r\n2,""\r\n3,\r\n4,"x"\r\n,\r\n'),
        (
            {"escapeChar": '"', "rowDelimiter": "\n", "nullValue": "-", "columnDelimiter": ";"},
            {"quoteAllText": False},
            'n;a,b\n1;"say ""\\"""\n2;""\n3;-\n4;x\n-;-\n',
        ),
        (
            {"quoteChar": "", "columnDelimiter": " ", "firstRowAsHeader": False},
            {},
            '1 say\\ "\\\\"\r\n2 \r\n3 \r\n4 x\r\n \r\n',
        ),
    ],
)
def test_what_is_written(rig, properties, settings, expected):
    rows = pa.table({"n": [1, 2, 3, 4, None], "a,b": ['say "\\"', "", None, "x", None]})
    rig.put_table("in/f.parquet", rows)
    sink = {"formatSettings": settings}
    rig.copy(parquet("in/f.parquet"), csv("out/f.csv", **properties), sink=sink)
    assert rig.text("out/f.csv") == expected


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"quoteChar": "", "escapeChar": ""}, "'é,' in column 'a' holds a delimiter"),
        ({"encodingName": "US-ASCII"}, "US-ASCII has no 'é'"),
    ],
)
def test_a_value_that_cannot_be_written_leaves_no_file(rig, properties, message):
    rig.put("in/f.csv", 'a\n"é,"\n')
    with pytest.raises(HeadraceError, match=message):
        rig.copy(csv("in/f.csv"), csv("out/f.csv", **properties))
    assert rig.names("out") == []


@pytest.mark.parametrize("seed", range(40))
def test_any_text_survives_any_dialect(rig, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(encodings, "CHUNK", chance.choice([7, 64, 4096]))
    dialect = {
        "columnDelimiter": chance.choice([",", "\t", "¦", "||", "\x1f", ", "]),
        "rowDelimiter": chance.choice(["", "\n", "\r\n", "\r", "~~", "#\r\n"]),
        "quoteChar": chance.choice(['"', "'", "þ"]),
        "escapeChar": chance.choice(["\\", "", "§"]),
        "nullValue": chance.choice(["", "NULL"]),
        "encodingName": chance.choice(["UTF-8", "UTF-16"]),
    }
    pieces = [*",\t¦|\x1f \r\n~#\"'þ\\§a😀\0", "\r\n", "NULL"]

    def value():
        text = "".join(chance.choices(pieces, k=chance.randrange(5)))
        return None if chance.random() < 0.1 else text

    rows = [{"k": value() or "k", "b": value(), "c": value()} for _ in range(60)]
    rig.put_table("in/f.parquet", pa.Table.from_pylist(rows))
    sink = {"formatSettings": {"quoteAllText": seed % 2 == 0}}
    rig.copy(parquet("in/f.parquet"), csv("out/f.csv", **dialect), sink=sink)
    assert rig.rows(csv("out/f.csv", **dialect)) == rows


@pytest.mark.parametrize(
    "content",
    ['a,b\r\n,\r\n1,"x y"\r\n,\r\n', "a,b\r\n,\r\n1,True\r\n\r\n,\r\n", "a,b\n,\n,\n,\n"],
)
def test_a_row_of_nulls_as_adf_writes_it_is_kept(rig, content):
    rows = read(rig, content)
    assert len(rows) == 3
    assert rows[0] == rows[2] == {"a": None, "b": None}


@pytest.mark.parametrize(
    "properties", [{}, {"firstRowAsHeader": False}, {"quoteChar": ""}, {"nullValue": "NULL"}]
)
def test_a_row_of_nulls_survives_being_written(rig, properties):
    rows = {"a": [None, "x", None, "y", None], "b": [None, None, None, b"hi", None]}
    rig.put_table("in/f.parquet", pa.table(rows))
    rig.copy(parquet("in/f.parquet"), csv("out/f.csv", **properties))
    values = [[*row.values()] for row in rig.rows(csv("out/f.csv", **properties))]
    assert values == [[None, None], ["x", None], [None, None], ["y", "aGk="], [None, None]]


@pytest.mark.parametrize(
    "content", ["id,name\n1,Zoë\n,\n\n2,Bo\n,\n", "id\n1\n\n2\n\n", ",,\nid,name\n1,Zoë\n,,,\n2,Bo"]
)
def test_empty_rows_that_are_passed_over_are_counted(rig, content):
    rig.put("in/f.csv", content)
    output = rig.copy(csv("in/f.csv"), parquet("out/f.parquet"))
    assert (output["rowsRead"], output["rowsCopied"], output["emptyRowsSkipped"]) == (2, 2, 2)
    found = rig.lookup(csv("in/f.csv"), firstRowOnly=False)
    assert (found["count"], found["emptyRowsSkipped"]) == (2, 2)


@pytest.mark.parametrize("column", ["|", "~"])
def test_delimiters_that_a_file_lacks_read_it_as_one_value(rig, column):
    whole = {"columnDelimiter": column, "rowDelimiter": "|", "firstRowAsHeader": False}
    assert read(rig, "SELECT a,\r\n b", **whole) == [{"Prop_0": "SELECT a,\r\n b"}]
    assert read(rig, "a|b", **whole) == [{"Prop_0": "a"}, {"Prop_0": "b"}]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("odd", "lines"), [("1,x", 1), ("", 1), (",", 1), ('1,"a\nb\r\nc"', 3)])
def test_lines_are_counted_across_blocks(rig, monkeypatch, end, odd, lines):
    monkeypatch.setattr(encodings, "CHUNK", 700)
    plain = [f'1,"{"x" * 600}"', *["2,y"] * 400]
    rig.put("in/f", end.join(["a,b", *plain, odd, *plain, "3,z,extra", ""]))
    with pytest.raises(HeadraceError, match=f"in/f, line {804 + lines}: the row has 3 values"):
        rig.rows(csv("in/f"))


def test_names_keep_their_spaces_and_match_without_them(rig):
    rig.put("in/f.csv", "town,Q1 , Q2\nOslo,1,2\n")
    assert rig.rows(csv("in/f.csv")) == [{"town": "Oslo", "Q1 ": "1", " Q2": "2"}]
    rig.copy(csv("in/f.csv"), csv("out/f.csv", columnDelimiter=";"))
    assert rig.text("out/f.csv").startswith("town;Q1 ; Q2\r\n")
    rig.copy(csv("in/f.csv"), parquet("out/f"), translator=mapped(("Q1", "a"), ("q2", "b")))
    assert rig.get_table("out/f").to_pylist() == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("content", "name", "typed", "code"),
    [
        ("1\tOslo\n", "columnDelimiter", r"\t", "%09"),
        ("1\tOslo\n", "columnDelimiter", r"\\t", "%09"),
        ("1\x01Oslo\n", "columnDelimiter", r"\u0001", "%01"),
        ("1\x01Oslo\n", "columnDelimiter", r"\001", "%01"),
        ("1¦Oslo\n", "columnDelimiter", r"\u00a6", "%C2%A6"),
        ("1\r\n2\r\n", "rowDelimiter", r"\r\n", "%0D%0A"),
    ],
)
def test_a_delimiter_typed_as_an_escape_is_named(rig, content, name, typed, code, header):
    message = rf"{name} is the {len(typed)} characters .* @decodeUriComponent\('{code}'\)"
    with pytest.raises(HeadraceError, match=message):
        read(rig, content, firstRowAsHeader=header, **{name: typed})
    rig.put_table("in/f.parquet", pa.table({"a": [1], "b": [2]}))
    with pytest.raises(HeadraceError, match=message):
        rig.copy(parquet("in/f.parquet"), csv("out/f.csv", **{name: typed}))


@pytest.mark.parametrize(
    ("content", "properties"),
    [
        ("1;Oslo\n2;Leeds\n", {"firstRowAsHeader": False}),
        ("1\tOslo\n", {"firstRowAsHeader": False, "columnDelimiter": "tab"}),
        ("1,a\n2,b\n", {"firstRowAsHeader": False, "columnDelimiter": "|", "schema": [{}, {}]}),
        ("id\x01town\n1\x01Oslo\n", {}),
        ("id¦town\n1¦Oslo\n", {}),
    ],
)
def test_one_column_that_another_delimiter_would_split_is_refused(rig, content, properties):
    with pytest.raises(HeadraceError, match="Set the dataset's columnDelimiter"):
        read(rig, content, **properties)


@pytest.mark.parametrize(
    ("lines", "delimiter"),
    [(["1,a", "2,b"], "~"), (["1,a", "2,b"], r"\u0001"), (["USE a;", "GO;"], ","), (["a;b"], ",")],
)
def test_whole_lines_can_be_read_as_values(rig, lines, delimiter):
    rows = read(rig, "\n".join(lines), firstRowAsHeader=False, columnDelimiter=delimiter)
    assert rows == [{"Prop_0": line} for line in lines]


@pytest.mark.parametrize(("setting", "value"), [(True, None), (False, "")])
def test_an_older_source_says_whether_empty_is_null(rig, setting, value):
    rig.put("in/f.csv", "a,b\n\\N,\n")
    text = {"type": "TextFormat", "firstRowAsHeader": True}
    old = Dataset("Old", "AzureBlob", {"folderPath": "in", "fileName": "f.csv", "format": text})
    assert rig.rows(old, treatEmptyAsNull=setting) == [{"a": None, "b": value}]


def test_too_many_columns_are_refused(rig):
    with pytest.raises(HeadraceError, match=r"more columns than the limit of 10,000.*rowDel"):
        read(rig, "1," * 10_000, firstRowAsHeader=False)
