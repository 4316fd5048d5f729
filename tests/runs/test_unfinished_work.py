"""What a later run does with a move or a purging flow that an earlier one left unfinished."""

import os
from datetime import UTC, datetime

import pytest

from headrace.connectors.stores import StoreError
from headrace.copying import shares
from headrace.local import engine
from headrace.runs import launch
from headrace.sandbox.folder_store import FolderStore
from tests.copying.rig import binary, copy_factory, csv, jsons, table
from tests.support.factories import activity, pipeline, reference
from tests.support.running_flows import CSV, flow, run_flow, to_csv

__all__ = ["flow"]

MOVE = {"deleteFilesAfterCompletion": True}
DAY = "pipeline().globalParameters.day"
FIRST_DAY = 'globalParameters = { day = "2026-01-01" }'


def purging(options=""):
    return (
        f"source(output(n as integer), {CSV}, folderPath: 'in', purgeFiles: true{options}) ~> In\n"
    )


def to_table(name="'t'", options=""):
    return f"In sink(format: 'table', tableName: {name}, insertable: true{options}) ~> T\n"


def fill(factory, *numbers):
    for n in numbers:
        factory.files("Lake").write(f"in/{n}.csv", f"n\n{n}\n")


def stop_before_the_deletes(factory):
    def refuse(store, entry):
        raise StoreError("The store is busy.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FolderStore, "delete", refuse)
        assert "Everything was delivered" in factory.run("Main").message


def test_the_next_day_s_move_fills_its_own_file(build):
    dated = jsons("out/")
    dated.properties["location"]["fileName"] = "@dataset().day"
    main, datasets, services = copy_factory(csv("in/"), dated, source={"storeSettings": MOVE})
    datasets["To"]["parameters"] = {"day": {"type": "string"}}
    main["activities"][0]["outputs"] = [reference("To", "Dataset", day=f"@{DAY}")]
    factory = build(main, datasets, services, files={"headrace.toml": FIRST_DAY})
    fill(factory, 1, 2)
    stop_before_the_deletes(factory)
    fill(factory, 3)
    factory.global_parameters["day"] = "2026-01-02"
    assert factory.run("Main").activity("Copy").output["rowsCopied"] == 1
    lake = factory.files("Lake")
    assert {p: lake.read_text(p).count("\n") for p in lake.list("")} == {
        "out/2026-01-01": 2,
        "out/2026-01-02": 1,
    }


def test_a_move_of_another_time_window_is_not_passed_over(build):
    source = {"storeSettings": MOVE | {"modifiedDatetimeStart": f"@{DAY}"}}
    made = copy_factory(csv("in/"), jsons("out/all.json"), source=source)
    factory = build(*made, files={"headrace.toml": FIRST_DAY})
    fill(factory, 1, 2)
    stop_before_the_deletes(factory)
    fill(factory, 3)
    factory.global_parameters["day"] = "2026-01-02"
    assert factory.run("Main").activity("Copy").output["rowsCopied"] == 1
    assert factory.files("Lake").list("in") == []


def test_moves_that_wait_leave_a_worker_for_the_shares_of_the_first(build, monkeypatch):
    monkeypatch.setattr(shares, "FILES_PER_SHARE", 1)
    monkeypatch.setattr(engine, "_ACTIVITY_THREADS", 1)
    policy = {"policy": {"timeout": "0.00:00:30"}}
    made = copy_factory(binary("in/"), binary("out/"), policy, source={"storeSettings": MOVE})
    first = made[0]["activities"][0]
    made[0]["activities"].append(first | {"name": "Second"})
    factory = build(*made)
    fill(factory, 1, 2, 3)
    run = factory.host.wait(launch.start_run(factory.host.runtime, "Main", {}))
    assert run.status == "Succeeded", run.message
    assert factory.files("Lake").list("") == ["out/1.csv", "out/2.csv", "out/3.csv"]


@pytest.mark.parametrize("sink", [{}, {"preCopyScript": "DELETE t"}])
def test_files_that_a_move_kept_for_a_skipped_row_are_in_the_table_once(build, sink):
    skipping = {"source": {"storeSettings": MOVE}, "enableSkipIncompatibleRow": True}
    factory = build(*copy_factory(csv("in/"), table("t"), sink=sink, **skipping))
    tables = factory.tables("Database")
    tables.sql("CREATE TABLE t (n int)")
    fill(factory, 1, "x")
    (warning,) = factory.run("Main").activity("Copy").output["warnings"]
    assert warning.startswith("The source's files weren't deleted")
    fill(factory, 2)
    (warning,) = factory.run("Main").activity("Copy").output["warnings"]
    assert sink or warning.startswith("Passed over in/1.csv, in/x.csv, which an earlier run loaded")
    assert sorted(row["n"] for row in tables.rows("t")) == [1, 2]
    assert {"in/1.csv", "in/x.csv"} <= {*factory.files("Lake").list("in")}


def test_a_file_that_a_flow_kept_is_loaded_again_only_once_it_is_saved_again(flow):
    rig = flow(purging() + to_table(), {"in/a.csv": "n\n1\nN/A\n"})
    rig.sql("CREATE TABLE t (n int)")
    rig.run()
    output = rig.factory.run("Main").activity("Run").output
    assert output["runStatus"]["metrics"]["T"]["rowsWritten"] == 0
    assert output["warnings"][0].startswith("Passed over c/in/a.csv")
    rig.files.write("c/in/b.csv", "n\n2\n")
    rig.run()
    assert list(rig.texts("in")) == ["a.csv"]
    rig.files.write("c/in/a.csv", "n\n3\n")
    rig.run()
    assert rig.sql("SELECT n FROM t WHERE n > 0 ORDER BY n") == [(1,), (2,), (3,)]
    assert rig.texts("in") == {}
    assert list(rig.factory.host.runtime.log.storage.scan("work/kept/")) == []


def test_a_flow_that_clears_its_table_reads_a_kept_file_again(flow):
    rig = flow(purging() + to_table(options=", truncate: true"), {"in/a.csv": "n\n1\nN/A\n"})
    rig.run()
    rig.files.write("c/in/b.csv", "n\n2\n")
    rig.run()
    assert rig.sql("SELECT n FROM t WHERE n > 0 ORDER BY n") == [(1,), (2,)]


@pytest.fixture
def half_written(flow, tmp_path):
    """A purging flow, and its run that loaded `a.csv` into a table and couldn't write its files."""
    lake = tmp_path / "sandbox/storage/Store/c"

    def failed(*before, options="", table_name="'t'"):
        script = (
            "parameters{day as string}\n"
            + purging(options)
            + to_table(table_name, ", saveOrder: 1")
            + to_csv("out/day", "saveOrder: 2")
        )
        after = [{"activity": a["name"], "dependencyConditions": ["Succeeded"]} for a in before]
        call = {"parameters": {"day": f"'@{{{DAY}}}'"}}
        main = pipeline(*before, run_flow(call=call, outer={"dependsOn": after}))
        rig = flow(script, {"in/a.csv": "n\n1\n", "out/day": "x"}, main=main, toml=FIRST_DAY)
        os.utime(lake / "in/a.csv", (0, datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp()))
        rig.sql("CREATE TABLE t (n int); CREATE TABLE u (n int); INSERT u VALUES (0)")
        run = rig.factory.run("Main")
        assert "These sinks were written: 'T'." in run.message
        (lake / "out/day").unlink()
        return rig, run

    return failed


def test_the_next_day_s_flow_keeps_the_table_though_its_parameters_differ(half_written):
    rig, _ = half_written()
    rig.factory.global_parameters["day"] = "2026-01-02"
    rig.files.write("c/in/b.csv", "n\n2\n")
    (warning,) = rig.factory.run("Main").activity("Run").output["warnings"]
    assert warning.endswith("is left for the next run.")
    assert (rig.sql("SELECT n FROM t"), list(rig.texts("in"))) == ([(1,)], ["b.csv"])


def test_another_table_gets_the_rows_before_they_are_purged(half_written):
    rig, _ = half_written(table_name="(iif($day == 'u', 'u', 't'))")
    rig.factory.global_parameters["day"] = "u"
    rig.run()
    assert rig.sql("SELECT n FROM u ORDER BY n") == [(0,), (1,)]


@pytest.mark.parametrize("is_rerun", [True, False])
def test_a_table_that_was_emptied_is_written_again(half_written, is_rerun):
    outer = {"linkedServiceName": reference("Db", "LinkedService")}
    scripts = [{"type": "NonQuery", "text": "TRUNCATE TABLE t"}]
    rig, run = half_written(activity("Empty", "Script", outer=outer, scripts=scripts))
    again = rig.factory.rerun(run, from_activity="Empty") if is_rerun else rig.factory.run("Main")
    assert again.status == "Succeeded"
    assert (rig.sql("SELECT n FROM t"), rig.texts("in")) == ([(1,)], {})


def test_a_flow_goes_on_once_the_file_that_failed_is_taken_away(half_written, tmp_path):
    rig, _ = half_written()
    (tmp_path / "sandbox/storage/Store/c/in/a.csv").unlink()
    rig.files.write("c/in/b.csv", "n\n2\n")
    rig.run()
    assert (rig.sql("SELECT n FROM t ORDER BY n"), rig.texts("in")) == ([(1,), (2,)], {})


@pytest.mark.parametrize("empties", [True, False])
def test_mended_files_are_not_loaded_on_top_of_their_earlier_rows(half_written, empties):
    rig, _ = half_written()
    rig.files.write("c/in/a.csv", "n\n1\n10\n")
    rig.files.write("c/in/b.csv", "n\n2\n")
    for _ in range(2):
        run = rig.factory.run("Main")
        assert '--allow-repeat "Run"' in run.message
        assert (rig.sql("SELECT n FROM t"), len(rig.texts("in"))) == ([(1,)], 2)
    if empties:
        rig.sql("DELETE t")
        rig.run()
    else:
        rig.sql("UPDATE t SET n = 0")
        assert rig.factory.rerun(run, from_failed=True, allow_repeat=["Run"]).status == "Succeeded"
    loaded = rig.sql("SELECT n FROM t WHERE n > 0 ORDER BY n")
    assert (loaded, rig.texts("in")) == ([(1,), (2,), (10,)], {})


def test_a_flow_that_fails_on_rejected_rows_adds_the_others_once(flow):
    sink = to_table(options=", errorHandlingOption: 'allErrors'")
    rig = flow(purging() + sink, {"in/a.csv": "n\n1\n300\n"})
    rig.sql("CREATE TABLE t (n tinyint)")
    assert "rejected 1 of its rows" in rig.factory.run("Main").message
    run = rig.factory.run("Main")
    assert ("--allow-repeat" in run.message, rig.sql("SELECT n FROM t")) == (True, [(1,)])
    rig.sql("DROP TABLE t; CREATE TABLE t (n int); INSERT t VALUES (0)")
    assert rig.factory.rerun(run, from_failed=True, allow_repeat=["Run"]).status == "Succeeded"
    assert (rig.sql("SELECT n FROM t ORDER BY n"), rig.texts("in")) == ([(0,), (1,), (300,)], {})


def test_a_run_on_other_files_leaves_a_failed_run_s_record_for_its_rerun(half_written):
    rig, run = half_written(options=", modifiedAfter: (toTimestamp($day + ' 00:00:00'))")
    rig.files.write("c/in/b.csv", "n\n2\n")
    rig.factory.global_parameters["day"] = "2026-01-02"
    rig.run()
    rig.factory.global_parameters["day"] = "2026-01-01"
    assert rig.factory.rerun(run, from_failed=True).status == "Succeeded"
    assert (rig.sql("SELECT n FROM t ORDER BY n"), rig.texts("in")) == ([(1,), (2,)], {})
