"""Files read over HTTP."""

import base64
import io
import random
import ssl
import zipfile
from contextlib import nullcontext

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from headrace.connectors.http_store import Download
from headrace.connectors.stores import StoreError
from headrace.connectors.web_messages import Reply
from headrace.errors import HeadraceError
from tests.support.factories import service
from tests.support.web import _self_signed, running_server


def located(kind, url, settings=None, **properties):
    location = {"type": "HttpServerLocation", "relativeUrl": url}
    return "Far", kind, {"location": location, **properties}, {"storeSettings": settings}


def test_a_file_keeps_its_name_and_is_asked_for_once(copier, server):
    data = random.Random(1).randbytes(9_000_000)
    server.answer = lambda request: data
    run = copier.prepare(
        service("HttpServer", url=f"{server.url}/pub"),
        located("Binary", "a%20b.bin?v=../1"),
        copier.file("Binary", ""),
        validateDataConsistency=True,
    ).run("Main")
    assert (run.message, run.activity("Copy").output["dataRead"]) == ("", len(data))
    assert copier.near.read_bytes("box/a b.bin") == data
    assert [request.path for request in server.received] == ["/pub/a%20b.bin?v=../1"]


@pytest.mark.parametrize(
    ("url", "path"),
    [("pub/2024/a.bin", "pub/2024/a.bin"), ("/x/../../a%2Fb.bin", "x/a_b.bin"), ("", "all.bin")],
)
def test_a_file_keeps_the_folders_of_its_relative_url(copier, server, url, path):
    far = service("HttpServer", url=f"{server.url}/root/{'' if url else path}")
    run = copier.prepare(far, located("Binary", url), copier.file("Binary", "")).run("Main")
    assert (run.message, copier.near.list("")) == ("", [f"box/{path}"])


def test_parquet_can_seek(copier, server):
    pq.write_table(pa.table({"n": [1, 2]}), file := io.BytesIO())
    server.answer = lambda request: file.getvalue()
    far = service("HttpServer", url=f"{server.url}/n.parquet")
    assert (
        copier.prepare(far, located("Parquet", ""), copier.file("Json")).run("Main").message == ""
    )
    assert copier.documents() == [{"n": 1}, {"n": 2}]


def test_an_older_dataset_posts_for_a_zipped_file(copier, server):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("rows.csv", "n\n1\n")
    server.answer = lambda request: file.getvalue()
    old = {"relativeUrl": "?q=1", "requestMethod": "Post", "requestBody": "a=1"}
    old["additionalHeaders"] = "Content-Type: text/plain\r\nX-Time: 10:30\n"
    old["format"] = {"type": "TextFormat", "firstRowAsHeader": True}
    old["compression"] = {"type": "ZipDeflate"}
    source = ("Far", "HttpFile", old, {"httpRequestTimeout": "00:01:00"})
    far = service("HttpServer", url=f"{server.url}/export")
    assert copier.prepare(far, source, copier.file("Json")).run("Main").message == ""
    (request,) = server.received
    assert (request.method, request.path, request.body) == ("POST", "/export?q=1", b"a=1")
    assert (request.headers["content-type"], request.headers["x-time"]) == ("text/plain", "10:30")
    assert copier.documents() == [{"n": "1"}]


def test_a_download_streams_until_its_reader_seeks():
    def download(chunks):
        return Download(nullcontext(Reply(200, {"Content-Length": str(10 * 2**20)}, chunks)))

    chunks = iter([bytes([n]) * 2**20 for n in range(10)])
    with download(chunks) as file:
        assert file.read(2) == b"\0\0"
        assert next(chunks)[0] == 1
    with download(iter([bytes([n]) * 2**20 for n in range(10)])) as file:
        file.read(5)
        file.seek(-1, io.SEEK_END)
        assert (file.read(5), file.seek(0), file.read(1)) == (b"\x09", 0, b"\0")
    with download(iter([bytes(2**20)] * 10)) as file:
        file.readall()
        with pytest.raises(StoreError, match="can't be read straight from HTTP"):
            file.seek(0)


def test_a_reply_that_is_cut_short_writes_nothing(copier, server):
    server.answer = lambda request: (200, b"9\r\nn\n1", {"Transfer-Encoding": "chunked"})
    far = service("HttpServer", url=server.url)
    run = copier.prepare(far, located("Binary", "a"), copier.file("Binary")).run("Main")
    assert ("/a failed" in run.message, copier.near.exists("box/out")) == (True, False)


def test_digest_meets_the_challenge(copier, server):
    challenge = {"WWW-Authenticate": 'Digest realm="r", nonce="n", algorithm=MD5'}
    server.answer = lambda r: b"x" if "authorization" in r.headers else (401, b"", challenge)
    login = {"authenticationType": "Digest", "userName": "ann", "password": "open sesame"}
    far = service("HttpServer", url=server.url, **login)
    assert (
        copier.prepare(far, located("Binary", "a"), copier.file("Binary")).run("Main").message == ""
    )
    assert server.received[1].headers["authorization"].startswith('Digest username="ann"')


@pytest.mark.parametrize("checked", [True, False])
def test_certificates(copier, tmp_path, checked):
    context = _self_signed(tmp_path / "server.pem")
    _self_signed(tmp_path / "client.pem")
    context.load_verify_locations(tmp_path / "client.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    pem, locked = (tmp_path / "client.pem").read_bytes(), serialization.BestAvailableEncryption
    key, own = serialization.load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
    pfx = pkcs12.serialize_key_and_certificates(None, key, own, None, locked(b"open sesame"))
    login = {"authenticationType": "ClientCertificate", "password": "open sesame"}
    login["embeddedCertData"] = base64.b64encode(pfx).decode()
    with running_server(context) as server:
        far = service(
            "HttpServer", url=server.url, enableServerCertificateValidation=checked, **login
        )
        run = copier.prepare(far, located("Binary", "a"), copier.file("Binary")).run("Main")
    assert ("CERTIFICATE_VERIFY_FAILED" in run.message, len(server.received)) == (
        checked,
        1 - checked,
    )


def test_the_sandbox_answers_from_a_mock(copier):
    source = located("DelimitedText", "rates.csv", firstRowAsHeader=True)
    factory = copier.prepare(
        service("HttpServer", url="https://files.invalid"), source, copier.file("Json")
    )
    assert 'url = "https://files.invalid/rates.csv"' in factory.run("Main").message
    factory.mock_url("https://files.invalid/*", "rate\n1.5\n")
    assert (factory.run("Main").message, copier.documents()) == ("", [{"rate": "1.5"}])


def test_it_is_never_a_sink(copier):
    far = service("HttpServer", url="https://files.invalid")
    factory = copier.prepare(far, copier.file("Binary"), located("Binary", "a"))
    with pytest.raises(HeadraceError, match="can only be the source"):
        factory.run("Main")
