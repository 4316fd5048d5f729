"""Skipping, logging, verifying and stopping."""

import io
import threading
from csv import DictReader

import pytest

from headrace.connectors.attempt import Attempt, Stopped
from headrace.errors import HeadraceError
from headrace.formats import encodings
from tests.copying.rig import binary, csv, mapped, parquet

TYPED = mapped(("n", {"name": "n", "type": "Int32"}), ("b", {"name": "b", "type": "Boolean"}))
LOG = {"logLocationSettings": {"linkedServiceName": {"referenceName": "Logs"}, "path": "logs"}}


def logged(rig, output):
    (name,) = rig.names(folder := output["logFilePath"].rstrip("/"))
    return list(DictReader(io.StringIO(rig.text(f"{folder}/{name}"))))


def test_incompatible_rows_are_skipped_and_logged(rig):
    rig.put("in/f.csv", 'n,b\n1,true\n=cmd()\nx,true\n4,"open\n5,maybe\n6,false\n')
    output = rig.copy(
        csv("in/f.csv"),
        parquet("out/f.parquet"),
        source={"storeSettings": {"deleteFilesAfterCompletion": True}},
        translator=TYPED,
        enableSkipIncompatibleRow=True,
        logSettings=LOG,
    )
    assert rig.get_table("out/f.parquet").to_pydict() == {"n": [1, 6], "b": [True, False]}
    assert (output["rowsRead"], output["rowsCopied"], output["rowsSkipped"]) == (6, 2, 4)
    assert output["logFilePath"] == "logs/copyactivity-logs/Load/run-1/"
    assert [(row["OperationItem"], row["Message"][:16]) for row in logged(rig, output)] == [
        ("'=cmd()", "in/f.csv, line 3"),
        ('{"n":"x","b":"true"}', "in/f.csv, line 4"),
        ('4,"open', "in/f.csv, line 5"),
        ('{"n":"5","b":"maybe"}', "in/f.csv, line 6"),
    ]
    assert rig.names("in") == ["f.csv"]


def test_a_bad_value_deep_in_a_file_names_its_line_and_keeps_the_old_copy(rig, monkeypatch):
    monkeypatch.setattr(encodings, "CHUNK", 100)
    threads = set(threading.enumerate())
    rig.put("out/f.parquet", "old")
    rig.put("in/f.csv", "n,b,c\n" + '1,true,"\n"\n' * 500 + "2,maybe,\n" + "1,true,\n" * 500)
    with pytest.raises(HeadraceError, match="line 1002, column 'b': 'maybe' isn't true or false"):
        rig.copy(csv("in/f.csv"), parquet("out/f.parquet"), translator=TYPED)
    assert rig.text("out/f.parquet") == "old"
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("sink", [csv, parquet])
@pytest.mark.parametrize("patience", [3, 20, 200])
def test_a_stopped_copy_leaves_no_file(rig, monkeypatch, sink, patience):
    class Impatient(Attempt):
        checks = 0

        def checkpoint(self):
            self.checks += 1
            if self.checks > patience:
                raise Stopped("Cancelled.")

    monkeypatch.setattr(encodings, "CHUNK", 100)
    rig.put("in/f.csv", "n\n" + "1\n" * 10_000)
    rig.attempt = Impatient()
    with pytest.raises(Stopped):
        rig.copy(csv("in/f.csv", nullValue="-"), sink("out/f"))
    assert rig.names("") == ["in/f.csv"]


def test_a_listed_file_that_is_gone_is_skipped_unless_told_otherwise(rig):
    rig.put("in/here")
    rig.put("lists/all", "gone\nhere\n")
    source = {"storeSettings": {"fileListPath": "lists/all"}}
    output = rig.copy(binary("in/"), binary("out/"), source=source, logSettings=LOG)
    assert (output["filesWritten"], output["filesSkipped"]) == (1, 1)
    (row,) = logged(rig, output)
    assert (row["OperationName"], row["OperationItem"]) == ("FileSkip", "gone")
    with pytest.raises(HeadraceError, match=r"no file or folder at .*gone"):
        rig.copy(binary("in/"), binary("out/"), source=source, skipErrorFile={"fileMissing": False})


def test_verification_catches_a_source_that_changes(rig, monkeypatch):
    rig.put("in/calm")
    rig.put("in/busy")
    open_file = rig.files.open

    def open_and_append(file):
        if file.name == "busy":
            with open(rig.files.locate(file.path), "ab") as stream:  # noqa: PTH123
                stream.write(b"more")
        return open_file(file)

    monkeypatch.setattr(rig.files, "open", open_and_append)
    with pytest.raises(HeadraceError, match="busy changed while it was being copied"):
        rig.copy(binary("in/"), binary("out/"), validateDataConsistency=True)
    skip = {"dataInconsistency": True}
    output = rig.copy(
        binary("in/"), binary("out/"), validateDataConsistency=True, skipErrorFile=skip
    )
    assert rig.names("out") == ["calm"]
    assert output["dataConsistencyVerification"] == {
        "VerificationResult": "Verified",
        "InconsistentData": "Skipped",
    }


def test_a_log_s_messages_hold_no_secret_and_its_rows_stay_whole(rig):
    rig.put("in/f.csv", "n,b\nhttps://example.com/?sig=private,true\n")
    output = rig.copy(
        csv("in/f.csv"),
        parquet("out/f.parquet"),
        translator=TYPED,
        enableSkipIncompatibleRow=True,
        logSettings=LOG,
    )
    (row,) = logged(rig, output)
    assert "?sig=private" in row["OperationItem"]
    assert "?sig=**********" in row["Message"]
