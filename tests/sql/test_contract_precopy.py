"""Pre-copy scripts of copies that read the database which they write."""

from dataclasses import replace

import pytest

from headrace.connectors.attempt import Attempt
from headrace.connectors.sql.dependencies import dependencies
from headrace.errors import HeadraceError
from tests.support.databases import opened
from tests.support.sql import TABLES, FakeCall, only_on, use

ROWS = "SELECT id, n FROM t ORDER BY id"
BEFORE = [(1, 10), (2, 20)]
CLEAR = "TRUNCATE TABLE t"


@pytest.fixture(autouse=True)
def tables(db):
    db.rows("""CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 10), (2, 20);
        CREATE TABLE s (id int, n int); INSERT INTO s VALUES (1, 1), (2, 2), (3, 3)
        GO
        CREATE VIEW inner_view AS SELECT id, n FROM t
        GO
        CREATE VIEW v AS SELECT id, n FROM inner_view""")


def procedure(db, name, body):
    db.rows(
        f"CREATE PROCEDURE {name} AS BEGIN {body}; END",
        postgresql=f"CREATE FUNCTION {name}() RETURNS SETOF s LANGUAGE sql AS $$ {body} $$",
        mysql=f"CREATE PROCEDURE {name}() BEGIN {body}; END",
    )
    return {"sqlReaderStoredProcedureName": name}


def copy(db, source, script, reading=None, **sink):
    source = {"sqlReaderQuery": source} if isinstance(source, str) else source
    given = use(db, **source)
    given = replace(given, link=FakeCall(reading)) if reading else given
    with (
        TABLES.source(given) as parts,
        TABLES.sink(use(db, attempt=given.attempt, preCopyScript=script, **sink)) as to,
    ):
        to.write(parts)


def refused(db, source, script=CLEAR):
    with pytest.raises(HeadraceError, match="Copy by way of a second table"):
        copy(db, source, script)
    assert db.rows(ROWS) == BEFORE


def test_a_source_that_would_lose_the_cleared_rows_is_refused_however_it_reads_them(db):
    ranges = {"partitionOption": "DynamicRange", "partitionSettings": {"partitionColumnName": "id"}}
    for source in (
        {},
        {"table": "v"},
        {"table": "v", **ranges},
        "SELECT t.id, t.n FROM s JOIN t ON s.id = t.id",
        "SELECT id, n FROM v UNION SELECT id, n FROM s",
        "SELECT s.id, t.n FROM s LEFT JOIN t ON s.id = t.id",
        "SELECT x.id, x.n FROM (SELECT id FROM s GROUP BY id) y, /* it's */ t x WHERE x.id = y.id",
        "SELECT x.id, x.n FROM (t x JOIN s ON s.id = x.id)",
        "SELECT id, (SELECT MAX(n) FROM t) AS n FROM s",
        "SELECT id, CAST(SUM(n) AS int) AS n FROM (SELECT * FROM s UNION ALL SELECT * FROM v) x "
        "GROUP BY id",
        procedure(db, "p", "SELECT id, n FROM v"),
    ):
        refused(db, source)
    refused(db, {}, "DELETE FROM t WHERE id = 1")


def test_a_script_that_clears_through_a_procedure_is_refused(db):
    procedure(db, "wipe", db.sql(CLEAR, postgresql=f"{CLEAR}; SELECT * FROM s"))
    refused(db, {}, db.sql("EXEC wipe", postgresql="SELECT wipe()", mysql="CALL wipe()"))


def test_a_script_that_drops_the_source_is_refused(db):
    drop = db.sql("DROP TABLE t", postgresql="DROP TABLE t CASCADE")
    refused(db, {}, f"{drop};\nGO\nCREATE TABLE t (id int, n int)")


def test_a_script_that_empties_the_source_instead_of_the_target_is_refused(db):
    refused(db, {"table": "s"}, "TRUNCATE TABLE s")
    assert len(db.rows("SELECT * FROM s")) == 3


def test_a_script_that_empties_the_source_by_a_foreign_key_is_refused(db):
    db.rows("""CREATE TABLE a (id int PRIMARY KEY);
        CREATE TABLE b (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON DELETE CASCADE);
        CREATE TABLE c (id int, n int, FOREIGN KEY (id) REFERENCES b (id) ON DELETE CASCADE);
        INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1, 5)""")
    refused(db, {"table": "c"}, db.sql("DELETE FROM a", postgresql="TRUNCATE a CASCADE"))
    assert db.rows("SELECT * FROM c") == [(1, 5)]


def test_a_column_or_alias_with_the_target_s_name_does_not_read_it(db):
    db.rows("ALTER TABLE s ADD t int")
    query = "SELECT id, COALESCE(t, n) AS n FROM s AS t /* feeds t */ WHERE 't' > '' ORDER BY n, t"
    with db.database.session(Attempt()) as session:
        assert {table.name for table in dependencies(session, query).objects} == {"s"}
    drop = db.sql("DROP TABLE t", postgresql="DROP TABLE t CASCADE")
    copy(db, query, f"{drop};\nGO\nCREATE TABLE t (id int, n int)")
    assert db.rows(ROWS) == [(1, 1), (2, 2), (3, 3)]


@only_on("sandbox", "sqlserver")
def test_synonyms_and_dynamic_sql_are_seen_through(db):
    db.rows("CREATE SYNONYM other FOR dbo.t")
    refused(db, "SELECT * FROM other")
    refused(db, "EXEC ('SELECT * FROM inner' + '_view')")


@only_on("postgresql", "postgresql_odbc")
def test_a_partition_is_part_of_its_table(db):
    db.rows("""CREATE TABLE whole (id int, n int) PARTITION BY RANGE (id);
        ALTER TABLE whole ATTACH PARTITION t FOR VALUES FROM (0) TO (9)""")
    refused(db, {"table": "whole"})


@only_on("mariadb")
def test_a_table_that_cannot_roll_back_is_not_cleared(db):
    db.rows("ALTER TABLE t ENGINE = MyISAM")
    refused(db, {})


@only_on("mariadb")
def test_another_login_reads_the_rows_before_a_script_that_commits(db):
    text = db.fresh.connection_string.replace("UID=tester", "UID=other")
    with opened(db.fresh.service | {"connectionString": text}) as other:
        assert other.database.locate() != db.database.locate()
        copy(db, {}, "DROP TABLE t", other.database, tableOption="autoCreate")
    assert db.rows(ROWS) == BEFORE


def test_a_source_may_read_the_target_to_see_what_is_missing(db):
    copy(db, "SELECT id, n FROM s WHERE id NOT IN (SELECT id FROM t)", "DELETE FROM t WHERE id = 2")
    assert db.rows(ROWS) == [(1, 10), (2, 2), (3, 3)]


def test_the_time_of_a_reading_is_no_lost_row(db):
    db.rows("ALTER TABLE t ADD at {datetime2}(6)")
    now = db.sql("SYSDATETIME()", postgresql="clock_timestamp()::timestamp", mysql="SYSDATE(6)")
    copy(db, f"SELECT id, n, {now} AS at FROM s WHERE id NOT IN (SELECT id FROM t)", CLEAR)
    assert db.rows(ROWS) == [(1, 1), (2, 2), (3, 3)]


def test_a_script_may_refill_or_create_the_source(db):
    copy(db, {"table": "s"}, f"{CLEAR};\nGO\nDELETE FROM s;\nGO\nINSERT INTO s VALUES (7, 7)")
    assert db.rows(ROWS) == [(7, 7)]
    copy(db, {"table": "u"}, f"{CLEAR};\nGO\nCREATE TABLE u (id int, n int)")
    assert db.rows(ROWS) == []


def test_a_source_procedure_takes_effect_once(db):
    db.rows("CREATE TABLE calls (n int)")
    body = "INSERT INTO calls VALUES (1); SELECT * FROM s WHERE id NOT IN (SELECT id FROM t)"
    copy(db, procedure(db, "p", body), CLEAR)
    assert (len(db.rows(ROWS)), db.rows("SELECT * FROM calls")) == (3, [(1,)])
