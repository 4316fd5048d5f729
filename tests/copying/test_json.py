"""JSON as a source and as a sink."""

import json
import random
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from headrace.copying import unfolding
from headrace.definitions.model import Dataset
from headrace.errors import HeadraceError
from headrace.formats import encodings
from headrace.formats.json import scanning
from tests.copying.rig import csv, jsons, mapped, parquet

OBJECTS = [{"id": 1, "tags": [{"id": "}{"}]}, {"id": 2.5, "é": None}, {}, {"id": {"id": True}}]
SHAPES = {
    "array": json.dumps,
    "indented array": lambda items: "\ufeff" + json.dumps(items, indent=2).replace("\n", "\r\n"),
    "lines": lambda items: "\n\n".join(json.dumps(item, ensure_ascii=False) for item in items),
    "concatenated": lambda items: "".join(json.dumps(item, indent=1) for item in items),
}
ORDER = """{"number": "01", "city": [{"name": "Oslo"}],
    "lines": [{"item": "p1", "price": 2.50}, {"item": "p2", "price": 13, "gift": true}]}
    {"number": "02", "lines": []}"""


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("chunk", [1, 5, 150, 10**6])
def test_every_shape_gives_the_same_objects(rig, monkeypatch, shape, chunk):
    monkeypatch.setattr(encodings, "CHUNK", chunk)
    rig.put("in/f.json", SHAPES[shape](OBJECTS * 5))
    assert rig.rows(jsons("in/f.json")) == OBJECTS * 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2}\n{"a": 3,}\n{"a": 4}', "f.json, line 3: this isn't valid JSON"),
        ('[{"a": 1},\n{"a": 2}', "line 2: the file ends too soon"),
        ('{"a": "cut', "line 1: this isn't valid JSON"),
        ('[{"a": 1}, {"a": 2}, 3, {"a": 4}]', "expected {, but found '3'"),
        ('[{"a": 1} {"a": 2}]', "expected , or ], but found '{'"),
        ('{"a": NaN}', "NaN"),
        ('[{"a": 1},\n]', "line 2: expected {, but found ']'. Remove the comma"),
        ('{"a": 1}\n// end', "line 2: expected { or [, but found '/'. JSON has no comments"),
        ('{"a": 1}\n{"a": "x\ny"}\n{"a": 1}\n', "line 2: this isn't valid JSON"),
        ('{"a": 1}'.encode("utf-16-le"), "encodingName"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_broken_json_names_its_line(rig, content, message):
    rig.put("in/f.json", content)
    with pytest.raises(HeadraceError) as error:
        rig.rows(jsons("in/f.json"))
    assert message in str(error.value)


def test_an_endless_object_is_refused(rig, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_DOCUMENT", 100)
    rig.put("in/f.json", '{"a": "' + "x" * 200)
    with pytest.raises(HeadraceError, match="runs past the limit of 100"):
        rig.rows(jsons("in/f.json"))


def test_json_to_json_keeps_every_digit_and_key(rig):
    rig.put("in/f.json", '[{"a": 0.10000000000000000001},\n {"b": [1, {"c": 1e400}]}]')
    lines = {"formatSettings": {"filePattern": "setOfObjects"}}
    rig.copy(jsons("in/f.json"), jsons("out/f.json"), sink=lines)
    assert rig.text("out/f.json") == '{"a":0.10000000000000000001}\n{"b":[1,{"c":1e400}]}\n'


def test_objects_are_flattened_and_typed(rig):
    rig.put("in/f.json", '{"n": 1, "at": {"x": 1.5}, "l": [1]} {"n": 2, "ok": true, "zip": "007"}')
    rig.copy(jsons("in/f.json"), parquet("out/f.parquet"))
    assert rig.get_table("out/f.parquet").to_pydict() == {
        "n": [1, 2],
        "at.x": [1.5, None],
        "l": ["[1]", None],
        "ok": [None, True],
        "zip": [None, "007"],
    }


@pytest.mark.parametrize(
    ("late", "message"),
    [
        ('{"a": 1, "b": 2}', "has 'b', which the first objects lacked"),
        ('{"a": 1.5}', "object 91, column 'a': 1.5 isn't an exact Int64"),
        ('{"a": "007"}', "object 91, column 'a': .007. isn't an exact Int64.* mappings"),
        ('{"r": 0.10000000000000000001}', "column 'r': 0.10+1 isn't an exact Double"),
    ],
)
def test_a_late_surprise_is_never_dropped(rig, monkeypatch, late, message):
    monkeypatch.setattr(encodings, "CHUNK", 64)
    rig.put("in/f.json", '{"a": 1, "r": 0.5}\n' * 90 + late)
    with pytest.raises(HeadraceError, match=message):
        rig.copy(jsons("in/f.json"), parquet("out/f.parquet"))
    assert rig.names("out") == []


@pytest.mark.parametrize(
    "translator",
    [
        mapped(
            ({"path": "$['number']"}, "order"),
            ({"path": "$.city[0].name"}, "city"),
            ({"path": "['price']"}, "price"),
            ({"path": "Gift"}, "gift"),
        ),
        {
            "schemaMapping": {
                "$.number": "order",
                "$.city[0].name": "city",
                "price": "price",
                "gift": "gift",
            }
        },
    ],
)
def test_a_collection_gives_a_row_for_each_element(rig, translator):
    rig.put("in/f.json", ORDER)
    translator = translator | {"collectionReference": "$['lines']"}
    rig.copy(jsons("in/f.json"), csv("out/f.csv", quoteChar=""), translator=translator)
    expected = "order,city,price,gift\r\n01,Oslo,2.50,\r\n01,Oslo,13,True\r\n"
    assert rig.text("out/f.csv") == expected


def test_a_culture_does_not_change_json_numbers(rig):
    rig.put("in/f.json", '{"number": 1.234, "text": "1.234"}')
    pairs = ((name, {"name": name, "type": "Double"}) for name in ("number", "text"))
    rig.copy(jsons("in/f.json"), parquet("out/f"), translator=mapped(*pairs, culture="de-DE"))
    assert rig.get_table("out/f").to_pylist() == [{"number": 1.234, "text": 1234}]


def test_a_bad_value_names_its_object(rig):
    rig.put("in/f.json", ORDER.replace("[]", '[{"price": "free"}]'))
    translator = mapped(({"path": "price"}, {"name": "price", "type": "Double"}))
    translator["collectionReference"] = "$.lines"
    with pytest.raises(HeadraceError, match="object 2, column 'price': 'free' isn't a number"):
        rig.copy(jsons("in/f.json"), parquet("out/f"), translator=translator)


def test_a_mistyped_collection_is_named(rig):
    rig.put("in/f.json", ORDER)
    with pytest.raises(HeadraceError, match=r"Nothing in in/f.json is at \$.line\. "):
        rig.copy(jsons("in/f.json"), csv("out/"), translator={"collectionReference": "$.line"})


def test_sink_paths_nest_values(rig):
    rig.put("in/f.json", ORDER)
    translator = mapped(
        ({"path": "$.number"}, {"path": "$['head']['id']", "type": "Int32"}),
        ({"path": "$.city"}, {"path": "$['head']['cities']"}),
    )
    array = {"formatSettings": {"filePattern": "arrayOfObjects"}}
    rig.copy(jsons("in/f.json"), jsons("out/f.json"), translator=translator, sink=array)
    assert json.loads(rig.get("out/f.json")) == [
        {"head": {"id": 1, "cities": [{"name": "Oslo"}]}},
        {"head": {"id": 2, "cities": None}},
    ]


def test_typed_rows_as_json(rig):
    row = {"d": Decimal("1234567890123456789.10"), "t": datetime(2024, 1, 31), "s": {"a": [1]}}
    rig.put_table("in/f.parquet", pa.Table.from_pylist([row]))
    rig.copy(parquet("in/f.parquet"), jsons("out/f.json"))
    expected = '{"d":1234567890123456789.10,"t":"2024-01-31T00:00:00","s":{"a":[1]}}\n'
    assert rig.text("out/f.json") == expected


@pytest.mark.parametrize("seed", range(6))
def test_rows_survive_json_and_parquet(rig, seed):
    chance = random.Random(seed)
    makers = {
        "whole": lambda: chance.randrange(-(2**63), 2**63),
        "real": lambda: chance.uniform(-1, 1) * 10 ** chance.randrange(-20, 20),
        "truth": lambda: chance.random() < 0.5,
        'te"xt': lambda: "".join(chance.choices('"\\\n\0{}[],é😀\u2028', k=chance.randrange(6))),
    }
    rows = [
        {k: make() if chance.random() < 0.9 else None for k, make in makers.items()}
        for _ in range(80)
    ]
    rig.put_table("in/f.parquet", pa.Table.from_pylist(rows))
    sink = {"formatSettings": {"filePattern": ("setOfObjects", "arrayOfObjects")[seed % 2]}}
    rig.copy(parquet("in/f.parquet"), jsons("out/f.json"), sink=sink)
    rig.copy(jsons("out/f.json"), parquet("out/f.parquet"))
    assert rig.get_table("out/f.parquet").to_pylist() == rows


def test_a_mapping_finds_a_nested_value_by_its_flattened_name(rig):
    rig.put("in/f.json", '{"address": {"city": "Oslo"}}')
    rig.copy(jsons("in/f.json"), parquet("out/f"), translator=mapped(("address.city", "city")))
    assert rig.get_table("out/f").to_pylist() == [{"city": "Oslo"}]


def test_an_additional_column_never_replaces_a_key(rig):
    rig.put("in/f.json", '{"note": "file", "inner": {"file": 1}}\n{"source": "till"}')
    added = [{"name": "file", "value": "$$FILENAME"}]
    assert rig.rows(jsons("in/f.json"), additionalColumns=added)[1]["file"] == "f.json"
    with pytest.raises(HeadraceError, match="'source' is in the source already"):
        rig.rows(jsons("in/f.json"), additionalColumns=[{"name": "source", "value": "x"}])


def test_a_fraction_is_cut_only_if_truncation_is_allowed(rig):
    rig.put("in/f.json", '{"n": -1.7}{"n": 2}')
    pair = ("n", {"name": "n", "type": "Int32"})
    with pytest.raises(HeadraceError, match="isn't a whole number"):
        rig.copy(jsons("in/f.json"), parquet("out/f"), translator=mapped(pair))
    translator = mapped(pair, allowDataTruncation=True)
    rig.copy(jsons("in/f.json"), parquet("out/f"), translator=translator)
    assert rig.get_table("out/f").to_pydict() == {"n": [-1, 2]}


def test_keys_that_differ_by_case_stay_apart_unless_one_mapping_names_them(rig, monkeypatch):
    monkeypatch.setattr(encodings, "CHUNK", 64)
    rig.put("in/f.json", '{"a": 1, "A": 2}\n' + '{"A": 3}\n' * 99)
    for translator in (None, mapped(("a", "a"), ("A", "A"))):
        rig.copy(jsons("in/f.json"), parquet("out/f"), translator=translator)
        assert rig.get_table("out/f").to_pydict() == {"a": [1] + [None] * 99, "A": [2] + [3] * 99}
    rig.copy(jsons("in/f.json"), parquet("out/f"), translator=mapped(("a", "a")))
    assert rig.get_table("out/f").to_pydict() == {"a": [1] + [3] * 99}


def test_late_empty_objects_fit(rig, monkeypatch):
    monkeypatch.setattr(encodings, "CHUNK", 64)
    rig.put("in/f.json", '{"at": {"x": 1}}\n' + '{"at": {}}\n' * 99)
    rig.copy(jsons("in/f.json"), parquet("out/f"))
    assert rig.get_table("out/f").to_pydict() == {"at.x": [1] + [None] * 99}


def test_a_mapping_that_finds_nothing_is_named(rig):
    rig.put("in/f.json", '{"data": [{"id": 1}]}')
    with pytest.raises(HeadraceError, match=r"whose objects have 'data'.*collectionReference"):
        rig.copy(jsons("in/f.json"), csv("out/f"), translator=mapped(("id", "id")))


def test_values_of_every_kind_as_text(rig):
    values = [
        '"\\u00e9\\n"',
        '"null"',
        '""',
        "null",
        "1e3",
        "-2.50",
        "true",
        '{"a": [1, "\\u00e9"]}',
    ]
    texts = ["é\n", "null", "", None, "1000", "-2.50", "True", '{"a":[1,"é"]}']
    alone = ",".join(f'"{n}": {value}' for n, value in enumerate(values))
    rig.put("in/f.json", "".join(f'{{"mixed": {value}, {alone}}}' for value in values))
    pairs = [(name, {"name": name, "type": "String"}) for name in ("mixed", *"01234567")]
    rig.copy(jsons("in/f.json"), parquet("out/f"), translator=mapped(*pairs))
    found = rig.get_table("out/f").to_pydict()
    assert found == {"mixed": texts} | {str(n): [text] * 8 for n, text in enumerate(texts)}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("chunk", [3, 40, 300])
@pytest.mark.parametrize("outside", [{}, {"$.page": 12345, "$.result.next": "end"}])
def test_a_collection_is_read_past_the_limit_of_an_object(rig, monkeypatch, indent, chunk, outside):
    monkeypatch.setattr(encodings, "CHUNK", chunk)
    monkeypatch.setattr(scanning, "MAX_DOCUMENT", 400)
    items = [{"id": n, "parts": [{"id": "],"}]} for n in range(100)]
    document = {"page": 12345, "result": {"other": [1], "Items": items, "next": "end"}}
    rig.put("in/f.json", json.dumps([document, document], indent=indent))
    translator = mapped(*(({"path": path}, path) for path in ("id", *outside)))
    translator["collectionReference"] = "$.result.items"
    rig.copy(jsons("in/f.json"), parquet("out/f"), translator=translator)
    assert rig.get_table("out/f").to_pylist() == [{"id": n} | outside for n in range(100)] * 2


def test_a_path_from_the_root_finds_values_in_parquet(rig):
    rig.put_table("in/f.parquet", pa.Table.from_pylist([{"n": 1, "l": [{"x": 0.5}, {"x": 2.0}]}]))
    translator = mapped(({"path": "$.n"}, "n"), ({"path": "x"}, "x"))
    translator["collectionReference"] = "$.l"
    rig.copy(parquet("in/f.parquet"), parquet("out/f"), translator=translator)
    assert rig.get_table("out/f").to_pydict() == {"n": [1, 1], "x": [0.5, 2.0]}


@pytest.mark.parametrize("chunk", [20, 10**6])
@pytest.mark.parametrize(
    ("node", "definition", "expected"),
    [
        ("$.lines", {"n": "$.number", "p": "price"}, [{"n": "01", "p": 2.5}, {"n": "01", "p": 13}]),
        ("", {"town": "$.city[0].name"}, [{"town": "Oslo"}, {"town": None}]),
        ("$.city", {}, [{"name": "Oslo"}]),
    ],
)
def test_a_legacy_dataset_selects_by_path(rig, monkeypatch, chunk, node, definition, expected):
    monkeypatch.setattr(encodings, "CHUNK", chunk)
    rig.put("in/f.json", ORDER)
    format = {"type": "JsonFormat", "jsonNodeReference": node, "jsonPathDefinition": definition}
    legacy = Dataset("Old", "AzureBlob", {"folderPath": "in", "format": format})
    rig.copy(legacy, parquet("out/f"))
    assert rig.get_table("out/f").to_pylist() == expected


def test_objects_that_each_have_their_own_keys(rig, monkeypatch):
    monkeypatch.setattr(unfolding, "_BATCH_CELLS", 2000)
    objects = [{"id": n, "a": {f"k{n % 90}": [n, f"x{n}", n / 2][n % 3]}} for n in range(200)]
    rig.put("in/f.json", "\n".join(map(json.dumps, objects)))
    rig.copy(jsons("in/f.json"), parquet("out/f"))
    rows = rig.get_table("out/f").to_pylist()
    filled = [{key: value for key, value in row.items() if value is not None} for row in rows]
    assert filled == [{"id": o["id"]} | {f"a.{k}": v for k, v in o["a"].items()} for o in objects]


def test_too_many_keys_for_columns_are_refused(rig):
    rig.put("in/f.json", "\n".join(json.dumps({"a": {f"k{n}": 1}}) for n in range(10_001)))
    with pytest.raises(HeadraceError, match=r"in/f.json has more columns than the limit of 10,000"):
        rig.copy(jsons("in/f.json"), parquet("out/f"))
    whole = {"columnFlattenSettings": {"treatStructAsString": True}}
    assert rig.copy(jsons("in/f.json"), parquet("out/f"), translator=whole)["rowsCopied"] == 10_001
