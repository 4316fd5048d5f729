"""A flow removes or replaces its source files only when all that they hold has been delivered."""

import pytest

from tests.support.running_flows import CSV, to_csv

TO_TABLE = "In sink(format: 'table', tableName: 't', insertable: true{}) ~> Table\n"
SET_ASIDE = ", errorHandlingOption: 'allErrors', reportSuccessOnError: true"
TWO_SINKS = TO_TABLE.format(", saveOrder: 1") + to_csv("out/day", "saveOrder: 2")


def source(options=""):
    return f"source(output(n as integer), {CSV}, folderPath: 'in'{options}) ~> In\n"


@pytest.mark.parametrize(
    ("text", "sink"),
    [
        ("n\n1\nN/A\n", to_csv("out")),
        ("n\n1\n99999\n", TO_TABLE.format(SET_ASIDE)),
        ("n,note\n1,kept nowhere\n", TO_TABLE.format("")),
    ],
)
def test_a_file_with_the_only_copy_of_a_value_is_not_purged(flow, text, sink):
    rig = flow(source(", allowSchemaDrift: true, purgeFiles: true") + sink, {"in/a.csv": text})
    rig.sql("CREATE TABLE t (n smallint)")
    run = rig.factory.run("Main")
    assert run.status == "Succeeded"
    assert "purge" in run.activity("Run").output["warnings"][-1]
    assert rig.texts("in") == {"a.csv": text}


@pytest.mark.parametrize("replacing", ["truncate: true", "partitionFileNames: ['a.csv']"])
@pytest.mark.parametrize(("text", "options"), [("n\n1\nN/A\n", ""), ("n\n1\n2\n", ", limit: 1")])
def test_a_file_with_the_only_copy_of_a_value_is_not_replaced(flow, replacing, text, options):
    rig = flow(source(options) + to_csv("in", replacing), {"in/a.csv": text})
    assert "would replace the files that hold the only copy" in rig.failure()
    assert rig.texts("in") == {"a.csv": text}


@pytest.fixture
def half_written(flow, tmp_path):
    """A purging flow, and its run that loaded a table and couldn't write its files."""
    rig = flow(source(", purgeFiles: true") + TWO_SINKS, {"in/a.csv": "n\n1\n", "out/day": "x"})
    rig.sql("CREATE TABLE t (n int)")
    run = rig.factory.run("Main")
    assert "These sinks were written: 'Table'." in run.message
    (tmp_path / "sandbox/storage/Store/c/out/day").unlink()
    return rig, run


@pytest.mark.parametrize("is_rerun", [True, False])
def test_a_sink_that_was_written_is_kept_and_a_new_file_waits(half_written, is_rerun):
    rig, run = half_written
    rig.files.write("c/in/b.csv", "n\n2\n")
    again = rig.factory.rerun(run, from_failed=True) if is_rerun else rig.factory.run("Main")
    assert again.status == "Succeeded"
    assert rig.sql("SELECT n FROM t") == [(1,)]
    assert list(rig.texts("out/day").values()) == ["n\n1\n"]
    assert rig.texts("in") == {"b.csv": "n\n2\n"}


def test_a_rerun_refuses_files_that_changed_after_a_sink_was_written(half_written):
    rig, run = half_written
    rig.files.write("c/in/a.csv", "n\n1\n2\n")
    error = rig.factory.rerun(run, from_failed=True).activity("Run").error
    assert error.error_code == "SourceChanged"
    assert rig.sql("SELECT n FROM t") == [(1,)]
    assert list(rig.texts("in")) == ["a.csv"]
