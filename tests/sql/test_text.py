"""Names, batches and parameter values as users write them."""

from decimal import Decimal

import pytest

from headrace.connectors.databases import TableName
from headrace.connectors.sql import text
from headrace.connectors.sql.dialects.oracle import Oracle
from headrace.connectors.sql.dialects.tsql import Tsql
from headrace.connectors.sql.parameters import Argument, parameter
from headrace.errors import HeadraceError


@pytest.mark.parametrize(
    ("written", "schema", "name"),
    [
        ("Cars", None, "Cars"),
        (" dbo . Order Lines ", "dbo", "Order Lines"),
        ("[[dbo].[Cars]", "dbo", "Cars"),
        ("[a.b].[c]]d]", "a.b", "c]d"),
        ('"a""b".`c`', 'a"b', "c"),
    ],
)
def test_names(written, schema, name):
    assert text.parse_name(written) == TableName(schema, name)


def test_a_name_with_a_database_is_refused():
    with pytest.raises(HeadraceError, match=r"name or schema\.name"):
        text.parse_name("other.dbo.Cars")


def test_a_closing_bracket_is_escaped():
    assert Tsql().qualify(TableName("a]b", "c")) == "[a]]b].[c]"


def test_go_counts_only_on_a_line_of_its_own():
    sql = "a /* /* */\nGO\n*/ [it's]\r\n go 2 -- twice\r\nGOTO b\nGO\n-- nothing\n"
    first = "a /* /* */\nGO\n*/ [it's]\r\n"
    assert text.batches(sql, text.TSQL) == [first, first, "\nGOTO b\n"]


def test_oracle_takes_a_semicolon_only_after_a_block():
    statements = Oracle().script("DELETE FROM t;\nGO\nBEGIN p; END;", [])
    assert [each.sql.strip() for each in statements] == ["DELETE FROM t", "BEGIN p; END;"]


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("String", {"a": 1}, '{"a":1}'),
        ("String", "", ""),
        ("Int32", "", None),
        ("Int", " 7 ", 7),
        ("Int64", "9007199254740993", 9007199254740993),
        ("Decimal", 1e-7, Decimal("0.0000001")),
        ("Boolean", "0", False),
        ("Datetime", "2024-05-06 07:08:09.1234567", "2024-05-06T07:08:09.1234567"),
        ("Datetime", "2024-05-06", "2024-05-06T00:00:00"),
        ("Datetime", "5/6/2024 7:08:09 PM", "2024-05-06T19:08:09"),
        ("DateTimeOffset", "2024-05-06 07:08:09 +02:00", "2024-05-06T07:08:09+02:00"),
        ("Datetime", "2024-05-06T07:08:09+02:00", "2024-05-06T05:08:09Z"),
        ("Byte[]", "AAE=", b"\x00\x01"),
    ],
)
def test_parameter_values(kind, given, value):
    assert parameter("@p", Argument(value=given, type=kind)).value == value


@pytest.mark.parametrize(
    ("kind", "given"), [("Int32", "1.5"), ("Datetime", "soon"), ("Guid", "x"), ("Decimal", "NaN")]
)
def test_a_value_of_the_wrong_type_is_named(kind, given):
    with pytest.raises(HeadraceError, match=f"'p' has the type {kind}, which '{given}' isn't"):
        parameter("p", Argument(value=given, type=kind))


@pytest.mark.parametrize(
    ("sql", "is_one"),
    [
        ("SELECT a FROM t WHERE b IN (SELECT 1) UNION ALL SELECT 'if; throw';", True),
        ("WITH c AS (SELECT 1 AS a) SELECT * FROM c -- then; nothing", True),
        ("SELECT 1 AS a SELECT 1/0", False),
        ("SELECT a FROM t IF @@ROWCOUNT < 5 RAISERROR('few', 16, 1)", False),
        ("SELECT 1; DO $$ BEGIN END $$", False),
        ("", False),
    ],
)
def test_one_query_is_told_from_several_statements(sql, is_one):
    assert text.is_one_query(sql) == is_one
