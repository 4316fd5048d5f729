import json
import re

import pytest

from tests.support.running_flows import csv, to_output

SERVERS = ["postgres_database", "postgres_odbc_database", "mariadb_database", "sqlserver_database"]
IDENTITY = {
    "postgres": "int GENERATED ALWAYS AS IDENTITY",
    "mariadb": "int AUTO_INCREMENT",
}
IN = csv("in.csv", "output(id as integer, name as string, op as string)")
TAGGED = IN + (
    "In alterRow(deleteIf(op == 'd'), updateIf(op == 'u'), upsertIf(op == 'p')) ~> Tagged\n"
)
THREE = "VALUES (1, 'a'), (2, 'b'), (3, 'c')"
BEFORE = [(1, "a"), (2, "b"), (3, "c")]
ALL = "keys: ['ID'], deletable: true, updateable: true, upsertable: true"


def table(options="", after="In", name="Out", columns="id, name"):
    more = f", {options}" if options else ""
    return f"{after} sink(format: 'table', tableName: 't', mapColumn({columns}){more}) ~> {name}\n"


@pytest.fixture(params=["sandbox", *SERVERS])
def on_server(request, flow):
    bound = {} if request.param == "sandbox" else request.getfixturevalue(request.param).service
    toml = "\n".join(f"linkedServices.Db.{key} = {json.dumps(v)}" for key, v in bound.items())
    identity = IDENTITY.get(request.param.partition("_")[0], "int IDENTITY")

    def made(script, lines, key="int"):
        rig = flow(script, {"in.csv": f"id,name,op\n{lines}"}, toml=toml)
        if key:
            kind = identity if key == "identity" else key
            rig.sql(f"CREATE TABLE t (id {kind} PRIMARY KEY, name varchar(5) NOT NULL)")
            values = "(name) VALUES ('a'), ('b'), ('c')"
            rig.sql(f"INSERT INTO t {values if key == 'identity' else THREE}")
        return rig

    return made


def rows(rig):
    return rig.sql("SELECT * FROM t ORDER BY id")


def test_each_tag_acts_by_key(on_server):
    lines = "1,again,i\n1,,d\n2,B,u\n9,none,u\n,none,d\n3,C,p\n4,D,p\n5,E,i\n"
    rig = on_server(TAGGED + table(ALL, "Tagged"), lines)
    assert rig.run()["metrics"]["Out"]["rowsWritten"] == 7
    assert rows(rig) == [(1, "again"), (2, "B"), (3, "C"), (4, "D"), (5, "E")]


def test_rows_with_a_tag_that_is_not_allowed_are_counted(on_server):
    options = "keys: ['id'], updateable: true, insertable: false"
    rig = on_server(TAGGED + table(options, "Tagged"), "1,,d\n2,B,u\n5,E,i\n")
    metrics = rig.run()["metrics"]["Out"]
    assert (metrics["rowsWritten"], metrics["rowsIgnored"]) == (1, 2)
    assert rows(rig) == [(1, "a"), (2, "B"), (3, "c")]


def test_the_table_makes_up_keys_that_are_not_written(on_server):
    script = TAGGED + table(f"{ALL}, skipKeyWrites: true", "Tagged")
    rig = on_server(script, "1,A,u\n2,B,p\n70,D,p\n,E,p\n,F,i\n", key="identity")
    rig.run()
    assert [name for _, name in rows(rig)] == ["A", "B", "c", "D", "E", "F"]
    assert rows(rig)[-1][0] < 70


@pytest.mark.parametrize(
    ("options", "lines", "message"),
    [
        ("truncate: true", "7,too long,i\n", "column 'name': 'too long' is longer than"),
        ("truncate: true", "7,new,p\n", "would clear its table and write nothing"),
        (ALL, "1,,d\n2,B,u\n3,twice,i\n", "step 'Out'"),
        (
            "preSQLs: ['DELETE FROM t'], postSQLs: ['SELECT * FROM no']",
            "7,G,i\n",
            "postSQLs failed",
        ),
    ],
)
def test_a_failure_leaves_the_table_as_it_was(on_server, options, lines, message):
    rig = on_server(TAGGED + table(options, "Tagged"), lines)
    assert message in rig.failure()
    assert rows(rig) == BEFORE


def test_a_flow_may_truncate_the_table_that_it_reads(on_server):
    script = "source(format: 'table', tableName: 't') ~> In\n"
    script += "In derive(name = upper(toString(byName('name')))) ~> Upper\n"
    scripts = "preSQLs: ['DELETE FROM t'], postSQLs: ['DELETE FROM t WHERE id = 2']"
    rig = on_server(script + table(f"truncate: true, {scripts}", "Upper"), "")
    rig.run()
    assert rows(rig) == [(1, "A"), (3, "C")]


@pytest.mark.parametrize(
    "clearing",
    [
        "recreate: true",
        "truncate: true",
        "preSQLs: ['DROP TABLE t', 'CREATE TABLE t (id int, name varchar(5))']",
    ],
)
def test_a_failed_flow_keeps_the_table_that_it_reads_and_clears(on_server, clearing):
    query = "SELECT a.id, b.name FROM (SELECT id FROM t) a JOIN t b ON a.id = b.id"
    script = (
        f"source(output(id as integer, name as string), format: 'query', query: '{query}') ~> In\n"
    )
    rig = on_server(script + table(f"{clearing}, postSQLs: ['SELECT * FROM no']"), "")
    assert re.search("postSQLs failed|can't roll back", rig.failure())
    assert rows(rig) == BEFORE


def test_a_missing_table_is_created_and_recreate_replaces_one(on_server):
    typed = "In derive(price = toDecimal(id / 4, 6, 2), day = toDate('2026-01-31')) ~> Typed\n"
    rig = on_server(
        IN + typed + table("recreate: true", "Typed", columns="id, price, day"), "1,a,\n", None
    )
    rig.run()
    rig.sql("ALTER TABLE t ADD extra int")
    rig.run()
    assert rows(rig) == [(1, 0.25, "2026-01-31")]


def test_a_later_sink_s_query_sees_what_an_earlier_sink_wrote(on_server):
    script = IN + "source(format: 'query', query: 'SELECT MAX(id) AS most FROM t') ~> Most\n"
    script += "In, Most join(true(), joinType: 'cross') ~> Both\n" + table("saveOrder: 1", name="T")
    script += "Both sink(store: 'cache', output: true, saveOrder: 2, mapColumn(id, most)) ~> Out"
    assert on_server(script, "8,H,\n9,I,\n").rows() == [{"id": 8, "most": 9}, {"id": 9, "most": 9}]


@pytest.mark.parametrize("succeeds", [True, False])
def test_error_rows_are_set_aside(on_server, succeeds):
    options = (
        "errorHandlingOption: 'allErrors', outputRejectedData: true, rejectedData_container: 'c', "
        f"rejectedData_folderPath: 'bad', reportSuccessOnError: {str(succeeds).lower()}"
    )
    rig = on_server(IN + table(options), "4,D,\n5,too long,\n6,,\n1,twice,\n")
    if succeeds:
        metrics = rig.run()["metrics"]["Out"]
        assert (metrics["rowsWritten"], metrics["rowsRejected"]) == (1, 3)
    else:
        assert "rejected 3 of its rows" in rig.failure()
    assert rows(rig) == [*BEFORE, (4, "D")]
    (log,) = rig.texts("bad").values()
    assert len(log.splitlines()) == 4
    assert "too long" in log


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        (table("upsertable: true, keys: ['idd']"), "keys names 'idd'"),
        (table("upsertable: true, insertable: false, keys: ['id']"), "Put an alterRow before it"),
        (table("validateSchema: true", columns="id, op"), "has no column 'op'."),
        (table(columns="id, nam = name"), "has no column 'nam'. Did you mean 'name'?"),
    ],
)
def test_a_sink_that_cannot_work_says_why(flow, sink, message):
    rig = flow(IN + sink, {"in.csv": "id,name,op\n1,a,\n"})
    rig.sql("CREATE TABLE t (id int, name varchar(5))")
    assert message in rig.failure()


def test_numbers_are_rounded_to_the_column_and_never_overflow_it(flow):
    steps = "In derive(a = id / 3, b = toDecimal(id, 9, 3) / 8) ~> Parts\n"
    rig = flow(IN + steps + table(after="Parts", columns="a, b"), {"in.csv": "id,name,op\n5,,"})
    rig.sql("CREATE TABLE t (a decimal(3,2), b decimal(3,2))")
    rig.run()
    rig.files.write("c/in.csv", "id,name,op\n30,,")
    assert "column 'a': '10.0' is too large for decimal(3, 2)" in rig.failure()
    assert rig.sql("SELECT * FROM t") == [(1.67, 0.63)]


def test_a_column_that_the_table_lacks_is_left_out_and_named(flow):
    rig = flow(
        IN + "In sink(format: 'table', tableName: 't') ~> Out", {"in.csv": "id,name,op\n1,a,x"}
    )
    rig.sql("CREATE TABLE t (id int, name varchar(5))")
    assert rig.run()["metrics"]["Out"]["columnsNotWritten"] == ["op"]
    assert rows(rig) == [(1, "a")]


def test_a_procedure_s_rows_keep_their_types(flow):
    options = "format: 'procedure', schemaName: 'dbo', procedureName: 'p', inputs: ['@n' -> 2]"
    rig = flow(f"source({options}, resultSet: true) ~> In\n" + to_output())
    rig.sql(
        "CREATE PROCEDURE p @n int AS SELECT @n * 2 AS n, CAST('9999-12-31 23:59:59' AS datetime2) "
        "AS at, CAST('2026-01-31 09:00 +02:00' AS datetimeoffset) AS zoned, "
        "CAST(200 AS tinyint) AS b"
    )
    assert rig.rows() == [
        {"n": 4, "at": "9999-12-31T23:59:59", "zoned": "2026-01-31T07:00:00", "b": 200}
    ]


DELTA = "format: 'delta', container: 'c', folderPath: 'delta'"


def test_delta_appends_merges_overwrites_and_goes_back(flow):
    def write(options, lines):
        sink = f"Tagged sink({DELTA}, mapColumn(id, name), vacuum: 0, {options}) ~> Out"
        flow(TAGGED + sink, {"in.csv": f"id,name,op\n{lines}"}).run()

    def read(options="ignoreNoFilesFound: true"):
        script = f"source(output(id as long, name as string), {DELTA}, {options}) ~> In\n"
        return sorted(tuple(row.values()) for row in flow(script + to_output()).rows())

    assert read() == []
    write("partitionBy('key', 0, name)", "1,a,\n2,b,\n")
    write("insertable: true", "3,c,\n")
    assert read() == BEFORE
    write(ALL, "1,,d\n2,B,u\n9,none,u\n4,D,p\n5,E,i\n")
    assert read() == [(2, "B"), (3, "c"), (4, "D"), (5, "E")]
    write("overwrite: true", "7,G,\n")
    assert read() == [(7, "G")]
    assert read("versionAsOf: 1") == BEFORE
