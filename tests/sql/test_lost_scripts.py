"""Scripts whose process is lost, and the commits that the sandbox holds back for them."""

import threading
from types import SimpleNamespace

import pytest

from activities import script
from headrace.connectors.attempt import Attempt, Stopped
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError
from headrace.runs.claims import Claims
from headrace.runs.runner import run_attempt
from headrace.sandbox.database import script_connection
from headrace.sandbox.database.connection import Connection
from tests.runs.test_at_most_once import Died, dispatch, runtime  # noqa: F401
from tests.support.sql import only_on, run_activity

ROWS = "SELECT n FROM t ORDER BY n"
TWO_INSERTS = "INSERT t VALUES (1); BEGIN TRAN; INSERT t VALUES (2); COMMIT; SELECT 7 AS n"


@pytest.fixture(autouse=True)
def table(db):
    db.rows("CREATE TABLE t (n int PRIMARY KEY)")


def run(db, sql, attempt=None, **settings):
    return run_activity(script, db, attempt, scripts=[{"text": sql}], **settings)


def module_of(run):
    return SimpleNamespace(Settings=type("Settings", (Shape,), {}), run=run)


@pytest.fixture
def redeliver(db, runtime, dispatch, monkeypatch):  # noqa: F811
    """Lose the process at the first DuckDB commit, and deliver the attempt again."""

    def outcome(sql, *, lands):
        module = module_of(lambda _, call: run(db, sql, call.attempt))

        def commit(connection, statement):
            if statement != "COMMIT" or lands:
                control(connection, statement)
            if statement == "COMMIT":
                raise Died

        control = Connection._control
        with monkeypatch.context() as patch, pytest.raises(Died):  # noqa: PT012
            patch.setattr(Connection, "_control", commit)
            run_attempt(runtime, module, dispatch)
        runtime.claims = Claims(runtime.claims.storage, lapse_seconds=0.01)
        return run_attempt(runtime, module, dispatch)

    return outcome


@only_on("sandbox")
@pytest.mark.parametrize("lands", [False, True])
def test_a_script_that_is_lost_in_its_commit_takes_effect_once(db, redeliver, lands):
    outcome = redeliver(TWO_INSERTS, lands=lands)
    assert (outcome.status, db.rows(ROWS)) == ("Succeeded", [(1,), (2,)])
    assert outcome.output["resultSets"][0]["rows"] == [{"n": 7}]


@only_on("sandbox")
@pytest.mark.parametrize(("repeatable", "status"), [(True, "Succeeded"), (False, "Failed")])
def test_a_receipt_answers_only_for_the_last_effect(db, runtime, dispatch, repeatable, status):  # noqa: F811
    def then_die(_, call):
        run(db, TWO_INSERTS, call.attempt)
        call.attempt.point_of_no_return(repeatable=repeatable)
        raise Died

    with pytest.raises(Died):
        run_attempt(runtime, module_of(then_die), dispatch)
    runtime.claims = Claims(runtime.claims.storage, lapse_seconds=0.01)
    assert run_attempt(runtime, module_of(then_die), dispatch).status == status


@only_on("sandbox")
def test_a_script_that_is_lost_half_way_is_not_run_again(db, redeliver):
    outcome = redeliver("INSERT t VALUES (1); WAITFOR DELAY '0:0'; INSERT t VALUES (2)", lands=True)
    assert (outcome.error.error_code, db.rows(ROWS)) == ("OutcomeUnknown", [(1,)])


@only_on("sandbox")
@pytest.mark.parametrize(
    "rest",
    [
        "THROW 50001, 'No.', 1",
        "INSERT t VALUES (2), (1)",
        "SELECT 1 / (n - 1) FROM t",
        "BEGIN TRAN; INSERT t VALUES (2)",
        "BEGIN TRAN; INSERT t VALUES (2); ROLLBACK; SELECT * FROM nowhere",
        "SET XACT_ABORT ON; BEGIN TRAN; INSERT t VALUES (2); SELECT 1 / 0",
        "BEGIN TRAN; INSERT t VALUES (2); WHILE 1 = 1 PRINT ''",
    ],
)
def test_what_a_script_committed_outlasts_its_failure(db, rest):
    with pytest.raises(HeadraceError):
        run(db, f"INSERT t VALUES (1); {rest}", scriptBlockExecutionTimeout="00:00:01")
    assert db.rows(ROWS) == [(1,)]


@only_on("sandbox")
def test_a_script_that_waits_for_another_session_lets_it_write(db, monkeypatch):
    monkeypatch.setattr(script_connection, "HELD_SECONDS", 0.05)
    wait = "WHILE NOT EXISTS (SELECT 1 FROM t WHERE n = {}) PRINT ''".format
    other = threading.Thread(target=run, args=[db, f"{wait(1)}; INSERT t VALUES (2)"])
    other.start()
    run(db, f"INSERT t VALUES (1); {wait(2)}", scriptBlockExecutionTimeout="00:01:00")
    other.join()
    assert db.rows(ROWS) == [(1,), (2,)]


@only_on("postgresql", "postgresql_odbc")
@pytest.mark.parametrize("form", ["{}", "BEGIN; {}; SELECT 1; COMMIT;"])
def test_one_transaction_passes_the_point_of_no_return_only_at_its_commit(db, form):
    class Lost(Attempt):
        def point_of_no_return(self, **_):
            assert db.rows("SELECT last_value FROM s") == [(5,)]
            raise Stopped("Cancelled.")

    db.rows("CREATE SEQUENCE s")
    sql = form.format("INSERT INTO t VALUES (setval('s', 5))")
    with pytest.raises(Stopped):
        run(db, sql, Lost())
    assert db.rows(ROWS) == []
    run(db, sql)
    assert db.rows(ROWS) == [(5,)]
