"""Select, derive, sink mapping, patterns and drift."""

import pytest

from headrace.dataflow.syntax import FlowError
from tests.support.transformations import Session, Table, flow_of, preview, sinks

PEOPLE = {
    "s": Table(
        "id as integer, name as string, score as double",
        [(1, " Ann ", 1.5, "x", "7"), (2, None, None, None, "8")],
        drifted="note as string, {Size 2} as string",
    )
}
NESTED = {"s": Table("id as integer, a as (b as integer, c as string)", [(1, {"b": 2, "c": "x"})])}
SKIP = "skipDuplicateMapInputs: true, skipDuplicateMapOutputs: true"


def test_select_renames_reorders_and_drops():
    out = preview("s select(mapColumn(who = NAME, id)) ~> out", PEOPLE)
    assert (out.names, out.rows) == (["who", "id"], [(" Ann ", 1), (None, 2)])


def test_select_without_a_mapping_keeps_drifted_columns():
    out = preview(f"s select({SKIP}) ~> out", PEOPLE)
    assert out.names == ["id", "name", "score", "note", "Size 2"]


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        ("each(match(type == 'string'), $$ + '_s' = $$)", ["name_s", "note_s", "Size 2_s"]),
        ("each(match(position > 3))", ["note", "Size 2"]),
        ("each(match(origin == 's' && name == 'id'), 'key' = $$)", ["key"]),
        ("each(patternMatch(`^(n)(.)`), $2 + $1 = $$)", ["an", "on"]),
        ("each(patternMatch(`o`), match(type == 'double'))", ["score"]),
        ("score, each(match(true()))", ["score", "id", "name", "note", "Size 2"]),
    ],
)
def test_rules(rule, names):
    assert preview(f"s select(mapColumn({rule}), {SKIP}) ~> out", PEOPLE).names == names


@pytest.mark.parametrize(
    ("inputs", "outputs", "names", "row"),
    [
        ("false", "false", ["id", "copy", "id"], (1, 1, 1.5)),
        ("true", "false", ["id", "id"], (1, 1.5)),
        ("false", "true", ["id", "copy"], (1, 1)),
        ("true", "true", ["id"], (1,)),
    ],
)
def test_skipping_duplicates_keeps_the_first(inputs, outputs, names, row):
    skips = f"skipDuplicateMapInputs: {inputs}, skipDuplicateMapOutputs: {outputs}"
    out = preview(f"s select(mapColumn(id, copy = id, id = score), {skips}) ~> out", PEOPLE)
    assert (out.names, out.rows[0]) == (names, row)


def test_a_copied_column_is_no_duplicate_of_its_original():
    out = preview(f"s derive(copy = id) ~> d d select(mapColumn(id, copy), {SKIP}) ~> out", PEOPLE)
    assert out.names == ["id", "copy"]


def test_hierarchies():
    out = preview("s select(mapColumn(each(a, match(true())), d = a.b, a.c)) ~> out", NESTED)
    assert (out.names, out.rows) == (["b", "c", "d", "c"], [(2, "x", 2, "x")])


def test_derive_replaces_in_place_and_sees_only_its_input():
    out = preview("s derive(next = id + 1, ID = id * 10, again = id) ~> out", PEOPLE)
    assert out.names == ["ID", "name", "score", "note", "Size 2", "next", "again"]
    assert out.rows[1] == (20, None, None, None, "8", 3, 2)


def test_derive_patterns_reach_drifted_columns():
    rule = "each(match(type == 'string'), $$ = trim($$), $$ + '_is' = $0)"
    out = preview(f"s derive({rule}) ~> out", PEOPLE)
    assert out.names[5:] == ["name_is", "note_is", "Size 2_is"]
    assert out.rows[0] == (1, "Ann", 1.5, "x", "7", "name", "note", "Size 2")


def test_locals_are_computed_once_in_any_order():
    out = preview(
        "s derive(a = :b, same = :u == :u, b := :c * 2, c := id, u := uuid()) ~> out", PEOPLE
    )
    assert [row[-2:] for row in out.rows] == [(2, True), (4, True)]


def test_structures():
    columns = "a.b = a.b + 1, a.n.m = id, t = @(id, each(match(name == 'id'), 'k' = $$))"
    out = preview(f"s derive({columns}) ~> out", NESTED)
    assert out.rows == [(1, {"b": 3, "c": "x", "n": {"m": 1}}, {"id": 1, "k": 1})]


def test_drift_functions():
    columns = (
        "a = toInteger(byName('size 2')), b = byPosition(4), c = byName('absent'), "
        "d = concatWS('|', byNames(['id', 'note'])), e = size(columnNames())"
    )
    out = preview(f"s derive({columns}) ~> out", PEOPLE)
    assert out.rows[0][5:] == (7, "x", None, "1|x", 5)


def test_unfold_and_next_sequence():
    tables = {"s": Table("t as string", [("a,b",), (None,), ("c",)])}
    script = "s derive(t = unfold(split(t, ','))) ~> d d derive(n = nextSequence()) ~> out"
    assert preview(script, tables).rows == [("a", 1), ("b", 2), (None, 3), ("c", 4)]


def test_names_may_hold_any_character():
    tables = {"s": Table('{a"b} as integer, {x; DROP --} as string, f1 as integer', [(2, "p", 1)])}
    script = """s derive({it's ü} = {A"B} + 1) ~> d d sort(asc(f1)) ~> o o sink() ~> out"""
    out = sinks(script, tables)["out"]
    assert (out.names, out.rows) == (['a"b', "x; DROP --", "f1", "it's ü"], [(2, "p", 1, 3)])


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ("", ["id", "name", "score", "note", "Size 2"]),
        ("allowSchemaDrift: false", ["id", "name", "score"]),
        ("input(NOTE as string, id as long), allowSchemaDrift: false", ["id", "note"]),
        ("mapColumn(key = id, each(match(name == 'note')))", ["key", "note"]),
    ],
)
def test_sink_mapping(settings, names):
    assert sinks(f"s sink({settings}) ~> out", PEOPLE)["out"].names == names


def test_columns_that_place_files_reach_the_sink_unmapped():
    script = "s sink(mapColumn(id), rowUrlColumn: 'NAME', partitionBy('hash', 2, id, score)) ~> out"
    with Session(PEOPLE) as session:
        (sink,) = session.plan(flow_of(script, PEOPLE)).sinks
        assert (sink.unmapped, session.result(sink.rows).rows[0]) == (
            ("name", "score"),
            (1, " Ann ", 1.5),
        )


def test_skipping_duplicates_after_a_join_keeps_the_first_of_two_columns():
    tables = {
        "pets": Table("pet as string, kind as integer", [("Rex", 1), ("Tom", 2)]),
        "kinds": Table("kind as integer, label as string", [(1, "dog")]),
    }
    script = "pets, kinds join(pets@kind == kinds@kind, joinType: 'left') ~> both\n"
    script += "both select(mapColumn(pet, kind, label){}) ~> out"
    skipping = script.format(", skipDuplicateMapInputs: true, skipDuplicateMapOutputs: true")
    assert preview(skipping, tables).rows == [("Rex", 1, "dog"), ("Tom", 2, None)]
    with pytest.raises(FlowError, match="More than one column is named 'kind'"):
        preview(script.format(""), tables)


def test_a_column_that_is_only_null_is_written_as_text():
    out = sinks("s derive(x = null()) ~> d d sink(mapColumn(x)) ~> out", PEOPLE)["out"]
    assert (out.types, out.rows) == (["string"], [(None,), (None,)])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("s sink(mapColumn(id, ID = name)) ~> out", "More than one column named 'id'"),
        ("s sink(mapColumn(each(match(false())))) ~> out", "No column reaches this sink"),
        ("s derive(a = :b, b := :b) ~> d d sink() ~> out", "The local 'b' depends on itself"),
        ("s derive(id.x = 1) ~> d d sink() ~> out", "can't be set inside integer"),
        ("s derive(id + 1) ~> d d sink() ~> out", "Give this column a name"),
        ("s sink(mapColumn(each(patternMatch(`(`)))) ~> out", "can't be read"),
    ],
)
def test_mistakes(script, message):
    with pytest.raises(FlowError, match=message):
        sinks(script, PEOPLE)
