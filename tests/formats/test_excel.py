"""Excel workbooks as a source."""

import gzip
import io
import random
import re
import zipfile
import zlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
import xlwt

from headrace.errors import HeadraceError
from headrace.formats import compression
from headrace.formats.excel import survey, table
from tests.copying.rig import csv, dataset, mapped, parquet
from tests.copying.rig import table as sql_table

CLEAN = [{"id": "1", "name": "Zoë", "city": "Oslo"}, {"id": "2", "name": "Bo", "city": None}]
HEADER, BODY = ["id", "name", "city"], [[1, "Zoë", "Oslo"], [2, "Bo", None]]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(autouse=True, params=["whole", "in pieces", "streamed"])
def either_library(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(survey, "PIECE", 300)
    if request.param == "streamed":
        monkeypatch.setattr(survey, "LOADED_CELLS", -1)


def excel(path="in/f.xlsx", **properties):
    return dataset("Excel", path, **{"firstRowAsHeader": True} | properties)


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(content := io.BytesIO())
    return content.getvalue()


def with_shared_text(fill):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        fill(book.add_worksheet())
    return content.getvalue()


def edited(content, edit, part=SHEET):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, edit(text) if name == part else text)
    return result.getvalue()


def read(rig, content, **properties):
    rig.put("in/f.xlsx", content if isinstance(content, bytes) else workbook(content))
    return rig.rows(excel(**properties))


VALUES = [
    (42, "42"),
    (-0.087, "-0.087"),
    (1e-7, "0.0000001"),
    (123456789012345, "123456789012345"),
    (1.5e20, "150000000000000000000"),
    ("007", "007"),
    (" padded\nline ", " padded\nline "),
    (True, "True"),
    (date(2024, 1, 31), "2024-01-31"),
    (datetime(2024, 1, 31), "2024-01-31"),
    (datetime(2024, 1, 31, 9, 30), "2024-01-31 09:30:00"),
    (datetime(2024, 1, 31, 0, 0, 0, 250000), "2024-01-31 00:00:00.25"),
    (date(9999, 12, 31), "9999-12-31"),
    (date(1900, 2, 28), "1900-02-28"),
    (time(9, 30), "09:30:00"),
    (timedelta(hours=30), "1.06:00:00"),
    (date(1850, 6, 1), "1850-06-01"),
    (0, "0"),
]


def test_every_kind_of_cell_alone_and_mixed(rig):
    values, texts = zip(*VALUES, strict=True)
    assert read(rig, [["v"], *zip(values)]) == [{"v": text} for text in texts]
    (row,) = read(rig, [values[:-2]], firstRowAsHeader=False)
    assert row == {f"Prop_{n}": text for n, text in enumerate(texts[:-2])}


def test_an_integer_too_long_for_a_float_is_exact(rig):
    content = edited(workbook([["n"], [7]]), lambda xml: xml.replace(">7<", ">9007199254740993<"))
    assert read(rig, content) == [{"n": "9007199254740993"}]


def test_the_1904_date_system(rig):
    def as_on_an_old_mac(sheet):
        sheet.parent.epoch = datetime(1904, 1, 1)

    content = workbook([["d"], [date(2024, 1, 31)]], as_on_an_old_mac)
    assert read(rig, content) == [{"d": "2024-01-31"}]


def test_cells_take_a_mappings_types_in_any_culture(rig):
    rows = [[1.234, "1,5", datetime(2024, 2, 1)], [2, "2", datetime(2024, 2, 1, 9, 30)]]
    rig.put("in/f.xlsx", workbook([["n", "typed", "at"], *rows]))
    types = {"n": "Decimal", "typed": "Double", "at": "DateTime"}
    pairs = ((name, {"name": name, "type": kind}) for name, kind in types.items())
    translator = mapped(*pairs, culture="de-DE", dateTimeFormat="dd.MM.yyyy")
    rig.copy(excel(), parquet("out/f"), translator=translator)
    assert rig.get_table("out/f").to_pydict() == {
        "n": [Decimal("1.234"), 2],
        "typed": [1.5, 2],
        "at": [datetime(2024, 2, 1), datetime(2024, 2, 1, 9, 30)],
    }


def test_a_bad_value_names_its_row(rig):
    rig.put("in/f.xlsx", workbook([[], ["n"], [1], [], ["many"]]))
    translator = mapped(("n", {"name": "n", "type": "Int32"}))
    with pytest.raises(HeadraceError, match="line 5, column 'n': 'many' isn't a number"):
        rig.copy(excel(), parquet("out/f"), translator=translator)


def test_a_formula_gives_its_saved_value(rig):
    def fill(sheet):
        sheet.write_row(0, 0, ["sum", "word"])
        sheet.write_formula(1, 0, "=1+1", None, 2)
        sheet.write_formula(1, 1, '="a"&"b"', None, "ab")

    assert read(rig, with_shared_text(fill)) == [{"sum": "2", "word": "ab"}]


def test_a_formula_that_was_never_calculated_is_named(rig):
    with pytest.raises(HeadraceError, match="cell B2: the formula has no saved value"):
        read(rig, [["a", "b"], [1, "=A2*2"]])
    assert rig.rows(excel(range="A1:A9")) == [{"a": "1"}]


def test_the_zero_that_xlsxwriter_saves_for_each_formula_is_no_value(rig):
    def fill(sheet):
        sheet.write_column(0, 0, ["a", 4, "=A2*2"])

    with pytest.raises(HeadraceError, match="cell A3: the formula has no saved value"):
        read(rig, with_shared_text(fill))

    def calculated(sheet):
        sheet.write(0, 0, "a")
        for row in range(1, 20):
            sheet.write_formula(row, 0, "=1*(ROW()=20)", None, int(row == 19))

    assert [row["a"] for row in read(rig, with_shared_text(calculated))] == [*"0" * 18, "1"]


def test_an_error_cell_fails_or_is_null_or_is_skipped(rig):
    with pytest.raises(HeadraceError, match=r"cell B3: the cell shows the error #N/A.*nullValue"):
        read(rig, [["a", "b"], [1, 2], [3, "#N/A"], [5, 6]])
    assert [row["b"] for row in rig.rows(excel(nullValue="#N/A"))] == ["2", None, "6"]
    assert rig.lookup(excel()) == {"firstRow": {"a": "1", "b": "2"}}
    output = rig.copy(excel(), csv("out/f", quoteChar=""), enableSkipIncompatibleRow=True)
    assert (output["rowsSkipped"], rig.text("out/f")) == (1, "a,b\r\n1,2\r\n5,6\r\n")


def test_a_merged_value_is_in_its_first_cell(rig):
    content = workbook([HEADER, *BODY], lambda sheet: sheet.merge_cells("C2:C3"))
    assert read(rig, content) == CLEAN


def far_formatting(sheet):
    sheet["XFD2"].number_format = sheet["A5000"].number_format = "0.00"


@pytest.mark.parametrize(
    "content",
    [
        workbook([[], [], *([None, None, *row] for row in (HEADER, *BODY))]),
        workbook([HEADER, [], BODY[0], [" ", ""], BODY[1], [None, " "]]),
        workbook([[*HEADER, " "], *BODY]),
        workbook([HEADER, *BODY], far_formatting),
        edited(workbook([HEADER, *BODY]), lambda xml: xml.replace("A1:C3", "A1")),
        edited(workbook([HEADER, *BODY]), lambda xml: re.sub(r' r="\w+"', "", xml)),
        edited(
            workbook([HEADER, *BODY]),
            lambda xml: re.sub("<(/?)(?=[a-z])", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        ),
    ],
    ids=["margins", "blank rows", "padding", "formats", "wrong size", "no references", "prefixes"],
)
def test_sheets_as_people_and_programs_save_them(rig, content):
    assert read(rig, content) == CLEAN


@pytest.mark.parametrize(
    "above", [[["Sales"]], [["Sales"], ["2024"], []], [[None, "Sales"]], [["Made", 2024], []]]
)
def test_a_title_names_the_range_that_mends_it(rig, above):
    cell = f"A{len(above) + 1}"
    with pytest.raises(HeadraceError, match=f"looks like a title.* range .* such as {cell}\\."):
        read(rig, [*above, HEADER, *BODY])
    assert rig.rows(excel(range=cell)) == CLEAN


def test_row_labels_need_no_name(rig):
    assert read(rig, [[None, "n"], ["a", 1]]) == [{"Prop_0": "a", "n": "1"}]


@pytest.mark.parametrize(
    ("area", "expected"),
    [
        ("B2", [["5", "6"], ["8", "9"]]),
        ("$a$2:$b$2", [["4", "5"]]),
        ("C3:C3", [["9"]]),
        ("C3:D9", [["9", None]]),
        ("B:B", [["2"], ["5"], ["8"]]),
        ("F9", []),
    ],
)
def test_a_range(rig, area, expected):
    rows = read(rig, [[1, 2, 3], [4, 5, 6], [7, 8, 9]], range=area, firstRowAsHeader=False)
    assert [list(row.values()) for row in rows] == expected


def test_a_late_value_beside_the_table_is_never_dropped(rig, monkeypatch):
    monkeypatch.setattr(table, "BATCH_CELLS", 4)
    with pytest.raises(HeadraceError, match=r"cell D8: .* range .* such as A1:B1048576"):
        read(rig, [["a", "b"], *[[1, 2]] * 6, [1, 2, None, "note"]])


def test_a_sheet_by_name_or_index(rig):
    def add(sheet):
        sheet.parent.create_sheet("Año 2").append(["second"])
        sheet.parent.create_sheet("Empty")

    rig.put("in/f.xlsx", workbook([["first"]], add))
    choices = ({}, {"sheetIndex": 1}, {"sheetName": "AÑO 2 "}, {"sheetName": "Empty"})
    found = [rig.rows(excel(firstRowAsHeader=False, **choice)) for choice in choices]
    assert found == [[{"Prop_0": "first"}], [{"Prop_0": "second"}], [{"Prop_0": "second"}], []]


@pytest.mark.parametrize(
    ("content", "properties", "message"),
    [
        ([HEADER], {"sheetName": "Sheet1"}, "sheetName 'Sheet1'. Did you mean 'Sheet'?"),
        ([HEADER], {"sheetIndex": 1}, "no sheet at sheetIndex 1. It counts from 0 to 0"),
        ([HEADER], {"range": "C3:A1"}, "range 'C3:A1' can't be read"),
        ([["a", "a"], [1, 2]], {}, "2 columns named 'a'"),
        (b"id,name\n1,Bo\n", {}, "isn't an Excel workbook: it starts with b'id,name"),
        (workbook([HEADER])[:-100], {}, "can't be read as .xlsx or .xls"),
        (
            edited(workbook([HEADER, *BODY]), lambda xml: xml[: xml.index('<row r="3"')]),
            {},
            "can't",
        ),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_says_why(rig, content, properties, message):
    with pytest.raises(HeadraceError) as error:
        read(rig, content, **properties)
    assert message in str(error.value)


def test_two_far_cells_need_no_memory_for_those_between(rig):
    content = workbook([[1]], lambda sheet: sheet.cell(1_048_576, 200, 2))
    rows = read(rig, content, firstRowAsHeader=False)
    assert [(row["Prop_0"], row["Prop_199"]) for row in rows] == [("1", None), (None, "2")]


def test_bombs_are_refused(rig, monkeypatch):
    monkeypatch.setattr(compression, "FREE_EXPANSION", 10**6)
    monkeypatch.setattr(survey, "MAX_CELLS", 10**6)
    padded = edited(workbook([HEADER]), lambda xml: xml + " " * 10**7)
    repeated = with_shared_text(lambda sheet: sheet.write_column(0, 0, ["x" * 30_000] * 200))
    sparse = with_shared_text(lambda sheet: sheet.write_column(0, 16_383, [1] * 100))
    for bomb in (padded, repeated, sparse):
        with pytest.raises(HeadraceError, match=r"limit of [\d,]+ (bytes|cells), and is refused"):
            read(rig, bomb)


def test_the_older_xls(rig):
    book = xlwt.Workbook()
    sheet, dated = book.add_sheet("Data"), xlwt.easyxf(num_format_str="dd/mm/yyyy")
    for column, (name, value) in enumerate({"id": 1, "name": "Zoë", "price": 0.1}.items(), 1):
        sheet.write(1, column, name)
        sheet.write(2, column, value)
    sheet.write(1, 4, "on")
    sheet.write(2, 4, date(2024, 1, 31), dated)
    book.save(content := io.BytesIO())
    rows = read(rig, content.getvalue(), sheetName="data", range="B2")
    assert rows == [{"id": "1", "name": "Zoë", "price": "0.1", "on": "2024-01-31"}]


def test_structure_of_a_compressed_workbook(rig):
    rig.put("in/f.gz", gzip.compress(workbook([HEADER, *BODY])))
    found = rig.metadata(excel("in/f.gz", compression={"type": "gzip"}), "structure", "columnCount")
    assert found == {"structure": [{"name": n, "type": "String"} for n in HEADER], "columnCount": 3}


def test_a_folder_of_workbooks_merges_without_excels_lock_file(rig):
    for name in ("a", "b"):
        rig.put(f"in/{name}.xlsx", workbook([["n"], [name]]))
    rig.put("in/~$a.xlsx", "lock")
    rig.copy(excel("in/"), csv("out/f", quoteChar=""))
    assert rig.text("out/f") == "n\r\na\r\nb\r\n"


def test_into_a_table(sql_rig):
    sql_rig.sql("CREATE TABLE dbo.T (id int, price decimal(9, 2), sold date, paid bit)")
    rows = [["ID", " Price", "sold", "paid"], [1, 19.99, date(2024, 2, 1), True]]
    sql_rig.put("in/f.xlsx", workbook(rows))
    sql_rig.copy(excel(), sql_table("T"))
    expected = {"id": 1, "price": Decimal("19.99"), "sold": date(2024, 2, 1), "paid": True}
    assert sql_rig.sql("SELECT * FROM dbo.T") == [expected]


def test_it_is_no_sink(rig):
    rig.put("in/f.csv", "a\n1\n")
    with pytest.raises(HeadraceError, match="Excel can be a source, but not a sink"):
        rig.copy(csv("in/f.csv"), excel("out/f.xlsx"))
    assert rig.names("out") == []


@pytest.mark.parametrize("seed", range(4))
def test_any_table_survives(rig, monkeypatch, seed):
    monkeypatch.setattr(table, "BATCH_CELLS", 50)
    chance = random.Random(seed)
    makers = {
        "Int64": lambda: chance.randrange(-(10**15), 10**15),
        "Double": lambda: float(f"{chance.uniform(-1, 1):.14f}e{chance.randrange(-20, 20)}"),
        "Boolean": lambda: chance.random() < 0.5,
        "DateTime": lambda: datetime(1901, 1, 1) + timedelta(seconds=chance.randrange(10**11)),
        "String": lambda: "s" + "".join(chance.choices("\"<&>\r\n\t é😀'", k=chance.randrange(6))),
    }
    rows = [
        {
            kind: make() if kind == "Int64" or chance.random() < 0.9 else None
            for kind, make in makers.items()
        }
        for _ in range(60)
    ]
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(content := io.BytesIO(), options) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([list(makers), *(row.values() for row in rows)]):
            sheet.write_row(number, 0, row)
    rig.put("in/f.xlsx", content.getvalue())
    translator = mapped(*((kind, {"name": kind, "type": kind}) for kind in makers))
    rig.copy(excel(), parquet("out/f"), translator=translator)
    assert rig.get_table("out/f").to_pylist() == rows


def test_an_ordinary_sheet_never_needs_the_slow_library(rig, monkeypatch):
    monkeypatch.setattr(survey, "LOADED_CELLS", 1000)
    rig.put("in/f.xlsx", workbook([["n"], *([-n] if n % 7 else [] for n in range(200))]))
    monkeypatch.delattr(openpyxl, "load_workbook")
    assert rig.rows(excel()) == [{"n": f"-{n}"} for n in range(200) if n % 7]


def test_a_large_deflated_workbook(rig):
    content = io.BytesIO(workbook([HEADER, *BODY]))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("xl/media/logo.bin", random.Random(1).randbytes(100_000))
    rig.put("in/f.xlsx", zlib.compress(content.getvalue(), wbits=-zlib.MAX_WBITS))
    assert rig.rows(excel(compression={"type": "deflate"})) == CLEAN


@pytest.mark.parametrize(
    ("saved", "shown"),
    [
        ("434.99999999999994", "435"),
        ("3.3000000000000003", "3.3"),
        ("-0.33333333333333331", "-0.333333333333333"),
        ("1.1000000000000002E+17", "110000000000000000"),
        ("1.234567890123456E+15", "1234567890123456"),
        ("7.0000000000000005E-8", "0.00000007"),
    ],
)
def test_a_number_has_the_15_digits_that_excel_shows(rig, saved, shown):
    content = edited(workbook([["n"], [7], [0.5]]), lambda xml: xml.replace(">7<", f">{saved}<"))
    assert read(rig, content) == [{"n": shown}, {"n": "0.5"}]


def test_names_keep_their_spaces(rig):
    assert read(rig, [["Q1 ", " ", "b"], [1, 2, 3]]) == [{"Q1 ": "1", "Prop_1": "2", "b": "3"}]


@pytest.mark.parametrize("folder", ["", "book/parts/"])
def test_parts_are_found_wherever_the_package_says(rig, folder):
    def fill(sheet):
        sheet.write_row(0, 0, ["name", "day"])
        sheet.write_row(1, 0, ["Bo"])
        sheet.write(1, 1, 45322, book.add_format({"num_format": "yyyy-mm-dd"}))

    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        fill(book.add_worksheet())
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(moved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(
                name.replace("xl/", folder), old.read(name).decode().replace("xl/", folder)
            )
    assert read(rig, moved.getvalue()) == [{"name": "Bo", "day": "2024-01-31"}]
