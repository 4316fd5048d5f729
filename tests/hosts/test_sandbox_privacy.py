"""The sandbox's files are their owner's alone."""

import os
import stat

import pytest

from headrace.sandbox import Sandbox
from tests.support.factories import pipeline, service, web

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_to_others(folder):
    return sorted(path.name for path in folder.iterdir() if mode(path) & 0o077)


def test_all_that_a_run_writes_is_private(build, tmp_path):
    services = {"Lake": service("AzureBlobStorage"), "Db": service("AzureSqlDatabase")}
    factory = build(pipeline(web("Post")), services=services)
    factory.files("Lake").write("box/a.csv", "a")
    factory.tables("Db").sql("CREATE TABLE t (n int)")
    assert factory.run("Main").status == "Succeeded"
    sandbox = tmp_path / "sandbox"
    assert (mode(sandbox), open_to_others(sandbox)) == (0o700, [".gitignore"])
    held = (
        "runs.db",
        "runs.db-wal",
        "outbox.jsonl",
        "databases/db.duckdb",
        "storage/Lake/box/a.csv",
    )
    assert {mode(sandbox / name) for name in held} == {0o600}


@pytest.mark.parametrize("files", [["storage/lake/a"], [".gitignore", "runs.db", "databases/a"]])
def test_a_sandbox_that_was_open_is_closed(tmp_path, files):
    for file in map((tmp_path / "box").joinpath, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    Sandbox(tmp_path / "box").create()
    assert (mode(tmp_path / "box"), open_to_others(tmp_path / "box")) == (0o700, [".gitignore"])


@pytest.mark.parametrize("own_files", [[], ["notes.txt"], [".gitignore", "notes.txt"]])
def test_a_folder_of_the_user_s_keeps_its_mode_and_its_files(tmp_path, own_files):
    (folder := tmp_path / "project").mkdir()
    for name in own_files:
        (folder / name).write_text("mine")
    for _ in range(2):
        Sandbox(folder).create()
    assert (mode(folder), open_to_others(folder)) == (0o755, own_files)
    assert all((folder / name).read_text() == "mine" for name in own_files)


def test_a_link_to_the_user_s_data_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "box").mkdir()
    (tmp_path / "box/storage").symlink_to(tmp_path / "data")
    Sandbox(tmp_path / "box").create()
    assert mode(tmp_path / "data") == 0o755
