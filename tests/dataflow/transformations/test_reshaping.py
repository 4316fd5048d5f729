"""Flatten, unpivot, parse and stringify."""

import pytest

from headrace.dataflow.syntax import FlowError
from tests.support.transformations import Table, preview


def order(number, *items):
    return {"id": number, "box": {"items": [{"sku": sku} for sku in items]}}


SHOPS = {
    "s": Table(
        "shop as string, tags as string[], "
        "sales as (orders as (id as integer, box as (items as (sku as string)[]))[])",
        [
            ("north", ["p", "q"], {"orders": [order(1, "a", "b"), order(2)]}),
            ("south", [], {"orders": []}),
            ("west", None, None),
        ],
    )
}
ITEMS = "shop, sales.orders.id, sales.orders.box.items.sku"
NORTH = [("north", 1, "a"), ("north", 1, "b")]


@pytest.mark.parametrize(
    ("unroll", "columns", "rows"),
    [
        (
            "unroll(tags)",
            "shop, tags",
            [("north", "p"), ("north", "q"), ("south", None), ("west", None)],
        ),
        ("unroll(tags, tags)", "tags", [("p",), ("q",)]),
        ("unroll((byName('tags')), (byName('TAGS', 's')))", "tags", [("p",), ("q",)]),
        (
            "unroll((byPath('sales.' + 'orders')), sales.orders)",
            "each((byPath('sales.orders')), match(name == 'id')), each(byName('no'), match(true))",
            [(1,), (2,)],
        ),
        (
            "unroll(sales.orders.box.items)",
            ITEMS,
            [*NORTH, ("north", 2, None), ("south", None, None), ("west", None, None)],
        ),
        ("unroll(sales.orders.box.items, sales.orders)", ITEMS, [*NORTH, ("north", 2, None)]),
        ("unroll(sales.orders.box.items, sales.orders.box.items)", ITEMS, NORTH),
        ("unroll(sales.orders, sales.orders)", ITEMS, [("north", 1, ["a", "b"]), ("north", 2, [])]),
        (
            "unrollMultiple(tags, sales.orders)",
            "tags, each(sales.orders, match(type == 'integer'))",
            [("p", 1), ("p", 2), ("q", 1), ("q", 2), (None, None), (None, None)],
        ),
        ("unroll(match(type == 'array'))", "tags", [("p",), ("q",), (None,), (None,)]),
    ],
)
def test_flatten(unroll, columns, rows):
    assert preview(f"s foldDown({unroll}, mapColumn({columns})) ~> out", SHOPS).rows == rows


@pytest.mark.parametrize(
    ("unroll", "message"),
    [("shop", "Only an array can be unrolled"), ("tags, sales.orders", "The unroll root must be")],
)
def test_what_cannot_be_flattened(unroll, message):
    with pytest.raises(FlowError, match=message):
        preview(f"s foldDown(unroll({unroll}), mapColumn(shop)) ~> out", SHOPS)


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ("ignoreNullPivots: false", [(1, "a", 5.0), (1, "b", 2.5), (2, "a", None), (2, "b", 1.0)]),
        ("ignoreNullPivots: true", [(1, "a", 5.0), (1, "b", 2.5), (2, "b", 1.0)]),
        ("pivotValues: ['b']", [(1, "b", 2.5), (2, "b", 1.0)]),
    ],
)
def test_unpivot(settings, rows):
    table = Table("id as integer, a as integer", [(1, 5, "2.5"), (2, None, "1")], "b as string")
    script = (
        f"s unpivot(output(k as string, v as double), ungroupBy(id), lateral: true, {settings})"
    )
    out = preview(f"{script} ~> out", {"s": table})
    assert (out.names, out.rows) == (["id", "k", "v"], rows)


def parsed(texts, type, settings):
    tables = {"s": Table("t as string", [(text,) for text in texts])}
    return preview(f"s parse(p = t ? {type}, {settings}) ~> out", tables).column("p")


def test_parse_json():
    texts = ['{"a": 1, "b": {"c": ["x", 2]}, "z": 0}', '{"a": "no"}', "N/A", "", None]
    assert parsed(texts, "(a as integer, b as (c as string[]))", "format: 'json'") == [
        {"a": 1, "b": {"c": ["x", "2"]}},
        {"a": None, "b": None},
        None,
        None,
        None,
    ]


def test_parse_json_arrays_and_maps():
    settings = "format: 'json', documentForm: 'arrayOfDocuments'"
    assert parsed(['[{"a": true}, {}]'], "(a as boolean)[]", settings) == [
        [{"a": True}, {"a": None}]
    ]
    assert parsed(['{"k": 1.5}'], "[string, double]", "format: 'json'") == [{"k": 1.5}]


@pytest.mark.parametrize(
    ("text", "settings", "fields"),
    [
        ("1|x|y", "columnDelimiter: '|'", (1, "x", "y")),
        ("1||y|extra", "columnDelimiter: '|'", (1, None, "y")),
        (",,y", "", (None, None, "y")),
        ("no,x", "", (None, "x", None)),
        ('1,"a,""b""\n","c\\"d"', "", (1, 'a,"b"\n', 'c"d')),
        ("1,C:\\temp,NA", "nullValue: 'NA'", (1, "C:\\temp", None)),
        (
            "n::a::b\r\n2::x\n3::y::z",
            "columnDelimiter: '::', columnNamesAsHeader: true",
            (2, "x", None),
        ),
    ],
)
def test_parse_delimited(text, settings, fields):
    type = "(n as integer, a as string, b as string)"
    found = parsed([text, None], type, f"format: 'delimited', {settings}".rstrip(", "))
    assert found == [dict(zip("nab", fields, strict=True)), None]


def test_parse_xml():
    document = """<?xml version="1.0"?><!-- <car/> --><cars at='a>b'>
        <car model="&quot;Z&#233;&#x41;&quot;"><year> 1989 </year><car><year>1</year></car></car>
        <car xmodel="no"><note lang="en">a &amp;lt; <![CDATA[<b>&amp;"]]></note><year/></car>
    </cars>"""
    car = "({@model} as string, year as integer, note as ({@lang} as string, {_value_} as string))"
    cars = [
        {"@model": '"ZéA"', "year": 1989, "note": None},
        {"@model": None, "year": None, "note": {"@lang": "en", "_value_": 'a &lt; <b>&amp;"'}},
    ]
    texts = [document, "<other/>", "N/A", None]
    assert parsed(texts, f"(cars as ({{@at}} as string, car as {car}[]))", "format: 'xml'") == [
        {"cars": {"@at": "a>b", "car": cars}},
        {"cars": None},
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        ("format: 'json'", '{"n":1,"t":"a,\\"b"}'),
        ("format: 'delimited'", '1,"a,\\"b"'),
        (
            "format: 'delimited', columnDelimiter: ';', quoteChar: '', columnNamesAsHeader: true",
            'n;t\n1;a,"b',
        ),
    ],
)
def test_stringify(settings, text):
    tables = {"s": Table("v as (n as integer, t as string)", [({"n": 1, "t": 'a,"b'},), (None,)])}
    assert preview(f"s stringify(v = v ? string, {settings}) ~> out", tables).rows == [
        (text,),
        (None,),
    ]
