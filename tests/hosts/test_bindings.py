"""A mistyped binding never passes for the real thing."""

from contextlib import closing

import pytest

from headrace.errors import HeadraceError
from headrace.local.workspace import Workspace
from tests.support.factories import activity, pipeline, reference, service, write_factory

SERVICES = {
    "Db": service("AzureSqlDatabase", connectionString="Server=db.example.com;Database=sales"),
    "Split": service("AzureSqlDatabase", server="db.example.com", database="split"),
    "Lake": service("AzureBlobFS", url="https://lake.dfs.core.windows.net"),
    "Share": service("FileServer", host="\\\\server\\share"),
    "Api": service("RestService", url="https://api.example.com"),
}
QUERY = activity(
    "Query",
    "Script",
    outer={"linkedServiceName": reference("Db", "LinkedService")},
    scripts=[{"type": "Query", "text": "SELECT 1 AS n"}],
)


def factory(tmp_path, toml, **files):
    files = {"headrace.toml": toml, **files}
    return write_factory(tmp_path / "factory", pipeline(QUERY), services=SERVICES, files=files)


def landing(tmp_path, name, toml, **flags):
    with closing(Workspace(factory(tmp_path, toml), tmp_path / "sandbox", **flags)) as workspace:
        return workspace.link(name).landing()


@pytest.mark.parametrize(
    ("name", "table", "binding", "cause"),
    [
        ("Db", "sandbox.", 'server = "dev.example.com"', "leads to dev.example.com"),
        ("Db", "sandbox.", 'type = "Odbc"\nconnectionString = "DSN=dev"', "doesn't show that"),
        ("Share", "sandbox.", 'host = "/data"', "doesn't show that"),
        ("Db", "", 'server = "localhots"', "leads to localhots"),
        ("Db", "", 'server = "127.0.0..1"', "isn't loopback"),
        ("Db", "", 'server = "0.0.0.0"', "isn't loopback"),
        ("Api", "", 'url = "localhost:8000"', "isn't a URL such as"),
        ("Db", "", 'server = "127.0.0.1:1433"', "doesn't show that"),
        ("Db", "", 'connectionString = "Sever=127.0.0.1"', "option 'sever' isn't supported"),
        ("Db", "", 'connectionString = "dev"', "isn't a list of key=value pairs"),
        ("Db", "", 'connectionString = { env = "MISTYPED" }', "leads to 127.0.0.l"),
        ("Split", "", 'connectionString = "Server=localhost"', "leads to db.example.com"),
        ("Lake", "", 'type = "AzureStorage"\nconnectionString = "UseDevStorage=true"', "no valid"),
        ("Api", "", 'url = "http://locahost:8000"', "leads to locahost"),
    ],
)
def test_a_binding_meant_for_the_sandbox_fails_if_it_cannot_be_used(
    tmp_path, monkeypatch, name, table, binding, cause
):
    monkeypatch.setenv("MISTYPED", "Server=127.0.0.l")
    with pytest.raises(HeadraceError, match=f"gives '{name}' isn't used.*{cause}.*--allow {name}"):
        landing(tmp_path, name, f"[{table}linkedServices.{name}]\n{binding}")


@pytest.mark.parametrize(
    ("name", "toml", "lands"),
    [
        ("Db", 'linkedServices.Db.server = "production.example.com"', "sales.duckdb"),
        ("Db", 'linkedServices.Db.server = "10.0.0.1"', "sales.duckdb"),
        ("Db", 'sandbox.linkedServices.Db.database = "other"', "other.duckdb"),
        ("Api", 'sandbox.linkedServices.Api.url = "https://mocked.example.com"', "the outbox"),
        ("Db", 'linkedServices.Db.server = { env = "HERE" }', "the real service"),
        ("Db", 'linkedServices.Db.server = "p"\nsandbox.linkedServices.DB.server = "."', "service"),
    ],
)
def test_other_bindings_land_as_they_say(tmp_path, monkeypatch, name, toml, lands):
    monkeypatch.setenv("HERE", "localhost")
    assert landing(tmp_path, name, toml).endswith(lands)


def test_a_server_from_the_environment_decides_over_a_loopback_connection_string(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("THERE", "production.example.com")
    toml = '[linkedServices.Db]\nconnectionString = "Server=localhost"\nserver = { env = "THERE" }'
    with pytest.raises(HeadraceError, match="isn't loopback"):
        landing(tmp_path, "Db", toml)


def test_allow_makes_a_sandbox_binding_usable(tmp_path):
    toml = 'sandbox.linkedServices.Db.server = "dev.example.com"'
    assert landing(tmp_path, "Db", toml, allow=["Db"]) == "the real service"


def test_a_misspelt_table_stops_a_query_too(tmp_path):
    with pytest.raises(HeadraceError, match="no linked service 'Splitt' to bind"):
        landing(tmp_path, "Split", 'linkedServices.Splitt.server = "127.0.0.1"')


def test_its_pipelines_are_refused_before_they_start(serve, tmp_path):
    toml = 'linkedServices.Db.server = "localhots"'
    api = serve(factory(tmp_path, toml, **{"seed/Db.sql": "CREATE TABLE t (n int)"}))
    refusal = api.http.post("/pipelines/Main/createRun").json()["error"]["message"]
    assert "it leads to localhots, which isn't loopback" in refusal
    assert list((tmp_path / "sandbox/databases").iterdir()) == []


def test_a_connection_test_passes_only_if_the_real_service_answers(serve, tmp_path):
    toml = 'linkedServices.Db.server = "production.example.com"\n'
    toml += f'[linkedServices.Share]\nhost = "{tmp_path.as_posix()}"'
    api = serve(factory(tmp_path, toml), allow=["Share"])
    assert api.post("/console/service/test", name="Share")["reached"] is True
    for name in ("Lake", "Split", "Api"):
        tried = api.post("/console/service/test", name=name)
        assert tried["reached"] is False
        assert tried["message"].startswith("The real service wasn't tried")
    refusal = api.http.post("/console/service/test?name=Db").json()["error"]["message"]
    assert "it leads to production.example.com, which isn't loopback" in refusal
