"""One contract, kept by every store."""

import ntpath
import os
import random
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from azure.storage.blob import generate_container_sas

from headrace.connectors.attempt import Attempt, Stopped
from headrace.connectors.base import Access
from headrace.connectors.blob import BlobAccount
from headrace.connectors.blob_streams import BLOCK
from headrace.connectors.file_server import FileServer
from headrace.connectors.rooted import without_containers
from headrace.connectors.stores import (
    BadName,
    Changed,
    Entry,
    Exists,
    Forbidden,
    Missing,
    StoreError,
)
from headrace.errors import HeadraceError
from headrace.sandbox.folder_store import FolderStore

LARGE = random.Random(1).randbytes(2 * BLOCK + 1000)


def blob_store(**properties):
    return BlobAccount(**properties).open(Access("Lake", identity=None))


@pytest.fixture(params=["folder", "blobs", "rooted", "local", "sftp", "s3", "share"])
def place(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "account"), "box"
    if request.param == "rooted":
        return without_containers(tmp_path / "account", "below"), "box"
    if request.param == "blobs":
        return request.getfixturevalue("blobs")
    return request.getfixturevalue(f"{request.param}_store"), f"box{uuid.uuid4().hex}"


@pytest.fixture
def blobs(azurite):
    return blob_store(connection_string=azurite.connection_string), azurite.new_container_name()


def put(store, path, data=b"x"):
    with store.create(path, Attempt()) as writer:
        writer.write(data)


def get(store, path):
    with store.open(store.stat(path)) as reader:
        return reader.read()


def listing(store, folder, **options):
    return [entry.order.removeprefix(f"{folder}/") for entry in store.list(folder, **options)]


@pytest.mark.parametrize("data", [b"", b"hello", LARGE], ids=len)
def test_a_file_reads_back_from_a_container_made_on_write(place, data):
    store, box = place
    assert store.stat(box) is None
    put(store, f"{box}/a b/é#%20+.bin", data)
    entry = store.stat(f"{box}/a b/é#%20+.bin")
    assert (entry.name, entry.is_folder, entry.size) == ("é#%20+.bin", False, len(data))
    assert abs(entry.modified - datetime.now(UTC)) < timedelta(minutes=2)
    assert get(store, entry.path) == data
    assert store.stat(box).is_folder
    assert store.stat(f"{box}/a b").is_folder
    assert store.stat(f"{box}/a") is None


def test_a_reader_seeks(place):
    store, box = place
    put(store, f"{box}/big", LARGE)
    with store.open(store.stat(f"{box}/big")) as reader:
        reader.seek(-8, os.SEEK_END)
        assert reader.read(100) == LARGE[-8:]
        reader.seek(BLOCK - 3)
        assert reader.read(6) == LARGE[BLOCK - 3 : BLOCK + 3]
        assert reader.tell() == BLOCK + 3


def test_listings_are_in_name_order(place):
    store, box = place
    for name in ("b.txt", "a/2.txt", "a/deep/3.txt", "a.txt", "ab/4.txt"):
        put(store, f"{box}/{name}")
    assert listing(store, box) == ["a.txt", "a/", "ab/", "b.txt"]
    assert listing(store, f"{box}/a", recursive=True) == ["2.txt", "deep/3.txt"]
    assert listing(store, f"{box}/none") == listing(store, "none") == []
    assert f"{box}/" in listing(store, "")


@pytest.mark.parametrize("data", [b"new", LARGE], ids=len)
def test_a_file_appears_whole_or_not_at_all(place, data):
    store, box = place
    put(store, f"{box}/kept", b"old")

    def fail_to_write(name):
        with store.create(f"{box}/{name}", Attempt()) as writer:
            writer.write(data)
            assert listing(store, box) == ["kept"]
            assert all(entry.is_folder for entry in store.list(""))
            raise ZeroDivisionError

    for name in ("kept", "folder/new"):
        with pytest.raises(ZeroDivisionError):
            fail_to_write(name)
    assert listing(store, box) == ["kept"]
    assert store.stat(f"{box}/folder/new") is None
    assert get(store, f"{box}/kept") == b"old"


def test_a_stopped_attempt_commits_nothing(place):
    class Cancelled(Attempt):
        def point_of_no_return(self, **_):
            raise Stopped("Cancelled.")

    store, box = place
    with pytest.raises(Stopped), store.create(f"{box}/late", Cancelled()) as writer:
        writer.write(b"x")
    assert store.stat(f"{box}/late") is None


def test_two_writers_of_one_file_never_mix(place):
    store, box = place
    first, second = b"1" * (BLOCK + 1), b"2" * (BLOCK + 1)
    try:
        with store.create(f"{box}/shared", Attempt()) as writer:
            writer.write(first)
            put(store, f"{box}/shared", second)
    except StoreError:
        first = second
    assert get(store, f"{box}/shared") == first


def test_the_etag_follows_the_content(place):
    store, box = place
    put(store, f"{box}/f", b"1")
    before = store.stat(f"{box}/f").etag
    assert [entry.etag for entry in store.list(box)] == [before]
    put(store, f"{box}/f", b"2")
    assert store.stat(f"{box}/f").etag != before


def test_delete_takes_files_and_only_empty_folders(place):
    store, box = place
    put(store, f"{box}/d/f")
    file = store.stat(f"{box}/d/f")
    store.delete(store.stat(f"{box}/d"))
    assert get(store, file.path) == b"x"
    store.delete(file)
    store.delete(file)
    store.delete(Entry(f"{box}/d", is_folder=True))
    assert listing(store, box) == []
    with pytest.raises(Missing):
        store.open(file)


@pytest.mark.parametrize("name", ["../x", "a/../../x", "a\\..\\x", "a//x", "./x", "x/"])
def test_a_path_cannot_leave_its_folder(place, name):
    store, box = place
    with pytest.raises(BadName, match="outside its folder"):
        put(store, f"{box}/{name}")
    with pytest.raises(BadName, match="outside its folder"):
        store.stat(f"{box}/{name}")


NOT_ON_WINDOWS = ["C:x", "a?b", "a*b", "a|b", '<"a">.csv', "nul", "COM1.txt", "dot.", "pad "]


@pytest.mark.parametrize("name", [*NOT_ON_WINDOWS, "é" * 200, "x" * 300 + ".csv"])
def test_the_sandbox_holds_any_blob_name_in_a_file_that_windows_allows(tmp_path, name):
    path = f"box/{name}/{name}"
    put(FolderStore(tmp_path), path, b"held")
    store = FolderStore(tmp_path)
    assert (listing(store, ""), listing(store, "box")) == (["box/"], [f"{name}/"])
    assert [entry.path for entry in store.list("", recursive=True)] == [path]
    assert get(store, path) == Path(store.locate(path)).read_bytes() == b"held"
    assert not any(ntpath.isreserved(file.name) for file in tmp_path.rglob("*"))
    with pytest.raises(Exists), store.create(path, Attempt(), replace=False):
        pass
    store.delete(store.stat(path))
    assert listing(store, "box", recursive=True) == []


def test_names_that_look_alike_or_escaped_stay_apart_in_the_sandbox(tmp_path):
    store = FolderStore(tmp_path)
    put(store, "box/10:30.csv", b"10:30.csv")
    substitute = Path(store.locate("box/10:30.csv")).name
    others = ["10?30.csv", "10_30.csv", "10%3A30.csv", "a~0123456789abcdef.csv", substitute]
    for name in others:
        put(store, f"box/{name}", name.encode())
    assert listing(store, "box") == sorted(["10:30.csv", *others])
    assert all(get(store, f"box/{name}") == name.encode() for name in listing(store, "box"))


@pytest.mark.skipif(os.name == "nt", reason="Windows can't make the file")
def test_a_file_put_in_the_sandbox_by_hand_keeps_its_name(tmp_path):
    (tmp_path / "box").mkdir()
    (tmp_path / "box/10:30.csv").write_bytes(b"by hand")
    store = FolderStore(tmp_path)
    assert get(store, "box/10:30.csv") == b"by hand"
    put(store, "box/10:30.csv", b"replaced")
    assert [file.read_bytes() for file in (tmp_path / "box").iterdir()] == [b"replaced"]


@pytest.mark.parametrize("name", NOT_ON_WINDOWS)
def test_a_share_s_stand_in_refuses_names_that_windows_forbids(tmp_path, name):
    with pytest.raises(BadName, match="Windows forbids"):
        put(FileServer(host=r"\\server\share").stand_in(tmp_path / "server"), name)
    assert list(tmp_path.iterdir()) == []


def test_the_sandbox_refuses_a_control_character(tmp_path):
    with pytest.raises(BadName, match="control character"):
        put(FolderStore(tmp_path), "box/a\0")


def test_the_sandbox_sweeps_up_after_a_killed_writer(tmp_path):
    old, recent = tmp_path / f".{'a' * 32}.partial", tmp_path / f".{'b' * 32}.partial"
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    put(FolderStore(tmp_path), "box/f")
    assert sorted(path.name for path in tmp_path.iterdir()) == [recent.name, "box"]


def test_blob_etags_are_the_services_own(blobs, azurite):
    store, box = blobs
    put(store, f"{box}/10:30.csv")
    real = azurite.client.get_blob_client(box, "10:30.csv").get_blob_properties().etag
    assert f'"{store.stat(f"{box}/10:30.csv").etag}"' == real


def test_adls_folder_markers_are_folders(blobs, azurite):
    store, box = blobs
    put(store, f"{box}/full/f")
    for name in ("full", "empty"):
        marker = azurite.client.get_blob_client(box, name)
        marker.upload_blob(b"", metadata={"hdi_isfolder": "true"})
    assert listing(store, box) == ["empty/", "full/"]
    assert listing(store, box, recursive=True) == ["full/f"]
    store.delete(store.stat(f"{box}/empty"))
    assert listing(store, box) == ["full/"]


def test_a_blob_replaced_in_mid_read_is_noticed(blobs):
    store, box = blobs
    put(store, f"{box}/big", LARGE)
    with store.open(store.stat(f"{box}/big")) as reader:
        reader.read(10)
        put(store, f"{box}/big", LARGE[::-1])
        with pytest.raises(Changed):
            reader.read()


def test_the_service_copies_within_an_account(blobs):
    store, box = blobs
    put(store, f"{box}/a b", b"moved")
    assert store.fetch(store, store.stat(f"{box}/a b"), f"{box}/copy", Attempt())
    assert get(store, f"{box}/copy") == b"moved"


def test_a_key_or_a_container_sas_opens_the_account(blobs, azurite):
    store, box = blobs
    put(store, f"{box}/f")
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas(azurite.account, box, azurite.key, permission="rl", expiry=expiry)
    assert get(blob_store(url=azurite.url, account_key=azurite.key), f"{box}/f") == b"x"
    assert listing(blob_store(sas_uri=azurite.url, sas_token=f"?{sas}"), box) == ["f"]
    read_only = blob_store(sas_uri=f"{azurite.url}/{box}?{sas}")
    assert get(read_only, f"{box}/f") == b"x"
    with pytest.raises(Forbidden) as refusal:
        put(read_only, f"{box}/g")
    assert f"{azurite.url}/{box}/g was refused" in str(refusal.value)
    assert "sig=" not in str(refusal.value)


@pytest.mark.parametrize(
    ("properties", "account", "host"),
    [
        ({"url": "https://lake.dfs.core.windows.net/"}, "lake", "lake.blob.core.windows.net"),
        ({"connection_string": "AccountName=a1;"}, "a1", "a1.blob.core.windows.net"),
        ({"connection_string": "UseDevelopmentStorage=true"}, "devstoreaccount1", "127.0.0.1"),
        ({"sas_uri": "https://b.blob.core.windows.net/c?sig=1"}, "b", "b.blob.core.windows.net"),
    ],
)
def test_a_definition_shows_its_account_and_host(properties, account, host):
    connector = BlobAccount(**properties)
    assert (connector.sandbox_name(), connector.hosts()) == (account, [host])


def test_identities_come_from_the_host():
    asked = []

    class Identity:
        def managed(self):
            asked.append("managed")

        def principal(self, *details):
            asked.append(details)

    url, access = "https://127.0.0.1/lake", Access("Lake", Identity())
    BlobAccount(url=url).open(access)
    principal = {"tenant": "t", "service_principal_id": "app", "service_principal_key": "s"}
    BlobAccount(service_endpoint=url, **principal).open(access)
    assert asked == ["managed", ("t", "app", "s")]
    with pytest.raises(HeadraceError, match="needs its accountKey or sasToken"):
        BlobAccount(connection_string=f"BlobEndpoint={url}").open(access)


@pytest.mark.parametrize("data", [b"second", LARGE], ids=["small", "large"])
def test_a_file_can_be_created_only_if_it_is_new(place, data):
    store, box = place
    with store.create(f"{box}/a", Attempt(), replace=False) as writer:
        writer.write(b"first")
    with pytest.raises(Exists), store.create(f"{box}/a", Attempt(), replace=False) as writer:
        writer.write(data)
    assert get(store, f"{box}/a") == b"first"
