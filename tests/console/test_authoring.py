"""What the wizard, the gallery, the editor and `headrace new` write."""

import io
import json
import os
import shutil
from datetime import timedelta

import openpyxl
import pytest
from azure.mgmt.datafactory import models

from headrace.app import load
from headrace.authoring import ends, gallery
from headrace.console import probes
from headrace.local.server import listening, serving
from tests.support.factories import EXAMPLES, headrace, pipeline, service, wait, write_factory

CSV = {"service": "Storage", "path": "in/a.csv"}
TABLE = {"service": "Warehouse", "path": "dbo.a"}


@pytest.fixture
def folder(blank):
    return blank


@pytest.fixture
def api(serve, folder):
    served = serve(folder)
    served.files("Storage").write("in/a.csv", "id,name\n1,Ash\n2,Elm\n")
    return served


def copy(api, source=CSV, sink=TABLE, name="Load", **more):
    api.post("/authoring/copy", {"name": name, "source": source, "sink": sink} | more)
    assert api.finished(api.start(name))["message"] == ""


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({}, ["Ash", "Elm", "Oak", "Old"]),
        ({"write": "replace"}, ["Ash", "Elm"]),
        ({"write": "upsert", "keys": ["id"]}, ["Ash", "Elm", "Oak"]),
    ],
)
def test_a_copy_adds_replaces_or_upserts(api, how, expected):
    table = "dbo.[it's]] @{odd}]"
    api.tables("Warehouse").insert(table, [{"id": 2, "name": "Old"}, {"id": 3, "name": "Oak"}])
    copy(api, sink=TABLE | {"path": table}, **how)
    assert sorted(row["name"] for row in api.tables("Warehouse").rows(table)) == expected


@pytest.mark.parametrize("ending", ["tsv", "csv.gz", "json", "parquet", "avro", "orc"])
def test_a_file_of_each_format_is_written_and_read_back(api, ending):
    middle = {"service": "Storage", "path": f"out/@b.{ending}"}
    copy(api, sink=middle, name="Out")
    assert api.post("/authoring/source/preview", middle)["rows"] == [["1", "Ash"], ["2", "Elm"]]
    copy(api, source=middle, columns=[{"source": "id", "sink": "key", "type": "Int32"}])
    assert api.tables("Warehouse").rows("a") == [{"key": 1}, {"key": 2}]


def test_types_are_suggested_from_every_row(api):
    rows = "1,1,true,2026-01-31,\n" * 100_000 + "007,1.5,,2026-02-01,\n"
    api.files("Storage").write("in/b.csv", f"code,price,ok,day,none\n{rows}")
    found = api.post("/authoring/source/types", CSV | {"path": "in/b.csv"})
    assert found == {"price": "Decimal", "ok": "Boolean", "day": "Date"}


def test_a_file_with_a_title_and_no_header_is_mapped_by_position(api):
    api.files("Storage").write("in/b.txt", "Trees\n1|Ash\n")
    source = {
        "service": "Storage",
        "path": "in/b.txt",
        "delimiter": "|",
        "header": False,
        "skipLines": 1,
    }
    second = api.post("/authoring/source/preview", source)["columns"][1]["name"]
    copy(api, source, columns=[{"source": second, "sink": "name"}])
    assert api.tables("Warehouse").rows("a") == [{"name": "Ash"}]


def test_json_keys_that_hold_dots_are_mapped_and_a_json_file_is_one_array(api, folder):
    api.files("Storage").write("in/a.json", '[{"@odata.id": "x", "size": {"v1.2": 12.50}}]')
    source = CSV | {"path": "in/a.json"}
    columns = [
        {"source": column["name"], "path": column["path"], "sink": column["name"]}
        for column in api.post("/authoring/source/preview", source)["columns"]
    ]
    copy(api, source, CSV | {"path": "out/a.json"}, columns=columns)
    written = json.loads(api.files("Storage").read_bytes("out/a.json"))
    assert written == [{"@odata.id": "x", "size.v1.2": 12.5}]
    assert '"name": "@@odata.id"' not in (folder / "pipeline/Load.json").read_text("utf-8")


def test_a_source_s_encoding_escape_and_sheet_can_be_given(api):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("Second")
    sheet.append(["name"])
    sheet.append(["Oak"])
    book.save(saved)
    api.files("Storage").write("in/b.xlsx", saved.getvalue())
    api.files("Storage").write("in/b.csv", 'name\n"José \\"J\\""\n'.encode("cp1252"))
    copy(api, CSV | {"path": "in/b.xlsx", "sheet": "Second"})
    copy(api, CSV | {"path": "in/b.csv", "encoding": "WINDOWS-1252", "escape": "\\"}, name="Text")
    assert sorted(row["name"] for row in api.tables("Warehouse").rows("a")) == ['José "J"', "Oak"]


@pytest.mark.parametrize("kind", [*ends.STORES, *ends.DATABASES])
def test_each_service_gets_only_settings_that_adf_has(serve, tmp_path, kind):
    services = {"Storage": service("AzureBlobStorage"), "Other": service(kind)}
    api = serve(folder := write_factory(tmp_path / "f", services=services))
    is_table = kind in ends.DATABASES
    other = {"service": "Other", "path": "s.t" if is_table else "box/t.csv"}
    job = {"name": "Out", "source": CSV, "sink": other}
    job |= {"write": "upsert", "keys": ["id"]} if is_table else {}
    answer = api.http.post("/authoring/copy", json=job)
    if kind in ("AmazonS3", "Oracle"):
        assert refusal(answer)[1].startswith("ADF can't")
        return
    (written,) = json.loads((folder / "pipeline/Out.json").read_bytes())["properties"]["activities"]
    sink = written["typeProperties"]["sink"]
    for settings in filter(None, (sink, sink.get("storeSettings"))):
        known = getattr(models, settings["type"])()._attr_to_rest_field.values()
        assert set(settings) <= {each._rest_name for each in known}
    if is_table:
        api.files("Storage").write("in/a.csv", "id,name\n1,Ash\n")
        api.tables("Other").insert("s.t", [{"id": 1, "name": "Old"}])
        assert api.finished(api.start("Out"))["message"] == ""
        assert api.tables("Other").rows("s.t") == [{"id": 1, "name": "Ash"}]


def test_microsoft_s_models_know_every_type_that_the_wizard_writes(api, folder):
    every = {"frequency": "Hour", "startTime": "2031-01-01T01:00:00+01:00"}
    copy(api, schedule=every)

    def read(model, path):
        return model(json.loads((folder / path).read_bytes())).properties

    written = json.loads((folder / "pipeline/Load.json").read_bytes())["properties"]
    activity = models.CopyActivity(*written["activities"])
    source = read(models.DatasetResource, "dataset/Load_Source.json")
    sink = read(models.DatasetResource, "dataset/Load_Sink.json")
    found = [
        activity.source,
        activity.source.store_settings,
        activity.sink,
        source,
        source.location,
        sink,
    ]
    assert [type(each).__name__ for each in found] == [
        *("DelimitedTextSource", "AzureBlobStorageReadSettings", "AzureSqlSink"),
        *(
            "DelimitedTextDataset",
            "AzureBlobStorageLocation",
            "AzureSqlTableDataset",
        ),
    ]
    assert api.get("/triggers/Load_Schedule")["nextFirings"][0] == "2031-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "../Load"}, "only letters, digits and _"),
        ({"name": "taken"}, "already"),
        ({"source": CSV | {"path": "a.csv"}}, "Start the path with its container"),
        ({"source": CSV | {"path": "in/../a.csv"}}, "could lead outside"),
        ({"sink": CSV | {"path": "out/a.xlsx"}}, "must end in one of"),
        ({"sink": CSV}, "would overwrite its own source"),
        ({"sink": {"service": "Vault", "path": "a"}}, "is AzureKeyVault"),
        ({"source": TABLE, "sink": TABLE | {"path": "[A]"}}, "would overwrite its own source"),
        ({"sink": CSV | {"path": "out/a.parquet.gz"}}, "without .gz"),
        ({"sink": CSV | {"path": "out/a.csv"}, "write": "upsert", "keys": ["id"]}, "for tables"),
        ({"write": "upsert"}, "key column"),
        (
            {"columns": [{"source": "id", "sink": "x"}, {"source": "name", "sink": "X"}]},
            "of its own",
        ),
    ],
)
def test_a_copy_that_can_t_work_is_refused_and_writes_nothing(api, folder, change, cause):
    job = {"name": "Taken", "source": CSV, "sink": TABLE}
    api.post("/authoring/copy", job)
    before = files_in(folder)
    assert (
        cause in refusal(api.http.post("/authoring/copy", json=job | {"name": "New"} | change))[1]
    )
    assert files_in(folder) == before


def test_every_template_joins_one_factory_and_runs_there(api):
    joining = [template for template in gallery.TEMPLATES if not template.is_workspace]
    for template in joining:
        api.post("/authoring/template", name=template.name)
        assert api.post("/authoring/template", name=template.name) == []
    assert [entry["name"] for entry in api.get("/console/pipelines") if entry["problems"]] == []
    for template in joining:
        for name in template.pipelines[: template.name != "triggers"]:
            assert api.finished(api.start(name))["message"] == "", name
    triggers = api.get("/triggers")["value"]
    assert [t["name"] for t in triggers if t["properties"]["runtimeState"] == "Started"] == [
        "ResizeImages"
    ]


def test_a_template_overwrites_nothing(serve, tmp_path):
    own = {"Storage": service("AzureBlobStorage", connectionString="AccountName=mine")}
    folder = write_factory(tmp_path / "g", {"loadcars": pipeline(wait("Mine"))}, services=own)
    api, before = serve(folder), files_in(folder)
    assert refusal(api.http.post("/authoring/template?name=load-csv")) == (
        409,
        "This factory has another pipeline named 'LoadCars'.",
    )
    assert files_in(folder) == before
    api.post("/authoring/template", name="copy-if-missing")
    assert files_in(folder).items() > before.items()


def test_a_template_whose_table_exists_is_refused_and_the_sandbox_stays_usable(api, folder):
    api.tables("Warehouse").insert("orders", [{"mine": 1}])
    before = files_in(folder)
    status, message = refusal(api.http.post("/authoring/template?name=incremental-load"))
    assert (status, "an object named 'orders'" in message) == (409, True)
    assert files_in(folder) == before
    tables = api.tables("Warehouse").sql("SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES")
    assert tables == [{"TABLE_NAME": "orders"}]


def test_a_template_adds_nothing_to_the_example_that_it_came_from(serve, tmp_path):
    api = serve(shutil.copytree(EXAMPLES / "basics", tmp_path / "g"))
    assert api.post("/authoring/template", name="load-csv") == []


def test_a_template_brings_only_the_linked_services_that_it_uses(api):
    written = api.post("/authoring/template", name="file-audit")
    assert [file for file in written if "Lake" in file or "Sales" in file] == []


def test_a_template_refuses_a_linked_service_of_another_type(serve, tmp_path):
    api = serve(write_factory(tmp_path / "g", services={"Storage": service("AzureBlobFS")}))
    assert refusal(api.http.post("/authoring/template?name=copy-if-missing")) == (
        409,
        "The template needs 'Storage' to be AzureBlobStorage, and this factory's isn't.",
    )


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_private_settings_stay_private_when_a_template_adds_to_them(api, folder):
    (settings := folder / "headrace.toml").touch(mode=0o600)
    assert "headrace.toml" in api.post("/authoring/template", name="manifest")
    assert settings.stat().st_mode & 0o777 == 0o600


def test_the_fabric_template_starts_a_workspace_that_runs(serve, tmp_path):
    assert headrace("new", "fabric", "-f", "w", cwd=tmp_path).returncode == 0
    api = serve(tmp_path / "w")
    assert api.finished(api.start("TableToLakehouse"))["message"] == ""
    assert "only to ADF's Git folder" in api.get("/authoring/choices")["whyClosed"]


def test_an_endless_query_is_stopped_and_frees_its_database(api, monkeypatch):
    api.post("/authoring/sql", "SELECT 1 AS n", service="Warehouse")
    with monkeypatch.context() as patch:
        patch.setattr(probes, "PATIENCE", timedelta(milliseconds=1))
        endless = api.http.post("/authoring/sql?service=Warehouse", json="WHILE 1 = 1 PRINT 'x'")
    assert "the console's limit" in refusal(endless)[1]
    answer = api.post("/authoring/sql", "SELECT 1 AS n", service="Warehouse")
    assert answer["sets"][0]["rows"] == [["1"]]


def test_decimals_are_shown_with_all_their_digits(api):
    query = "SELECT CAST(12.5 AS decimal(9, 2)) AS a, CAST('0.00000001' AS decimal(9, 8)) AS b"
    (found,) = api.post("/authoring/sql", query, service="Warehouse")["sets"]
    assert found["rows"] == [["12.50", "0.00000001"]]


def test_a_listing_that_is_cut_short_says_so(api, monkeypatch):
    monkeypatch.setattr(probes, "_MOST_LISTED", 1)
    assert api.get("/authoring/folder", service="Storage", folder="in")["more"] is False
    api.files("Storage").write("in/b.csv", "")
    assert api.get("/authoring/folder", service="Storage", folder="in")["more"] is True


def test_the_editor_keeps_line_ends_and_never_undoes_another_edit(api, folder):
    file, name = folder / "linkedService" / "Vault.json", "linkedService/Vault.json"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    opened = api.get("/authoring/file", file=name)
    edited = opened | {"text": opened["text"].replace("\r", "").replace("example", "ünï")}
    assert api.http.put("/authoring/file", params={"file": name}, json=edited).status_code == 200
    assert file.read_bytes() == opened["text"].replace("example", "ünï").encode()
    assert refusal(api.http.put("/authoring/file", params={"file": name}, json=opened))[0] == 409


def test_broken_settings_fail_no_save_and_are_shown(api, folder):
    (folder / "headrace.toml").write_text("[[[", encoding="utf-8")
    name = "linkedService/Vault.json"
    opened = api.get("/authoring/file", file=name)
    assert api.http.put("/authoring/file", params={"file": name}, json=opened).status_code == 200
    (problem,) = api.get("/authoring/file/problems", file=name)
    assert "headrace.toml" in problem["message"]
    assert api.get("/console/about")["settingsFault"] == problem["message"]


@pytest.mark.parametrize("file", ["../outside.json", "headrace.toml", "functions.py", "new.json"])
def test_the_editor_opens_only_the_files_of_definitions(api, folder, file):
    (folder / file).write_text("", encoding="utf-8")
    assert refusal(api.http.get("/authoring/file", params={"file": file}))[0] == 404


def test_an_upload_may_be_large_and_replaces_only_when_told(api):
    def upload(path, content, **query):
        query |= {"service": "Storage", "path": path}
        return api.http.put("/authoring/upload", params=query, content=content).status_code

    big = b" padded \n" * 1_000_000
    assert [upload("in/a.csv", b"x"), upload("../a", b"x"), upload("in/big", big)] == [
        409,
        400,
        200,
    ]
    assert upload("in/a.csv", b"", overwrite=True) == 200
    assert list(map(api.files("Storage").read_bytes, ("in/big", "in/a.csv"))) == [big, b""]


def test_sql_and_uploads_never_reach_a_real_service(serve, folder):
    api = serve(folder, live=True)
    assert api.http.post("/authoring/sql?service=Warehouse", json="SELECT 1").status_code == 403
    assert api.http.put("/authoring/upload?service=Storage&path=a/b").status_code == 403


def test_the_deployed_app_has_no_authoring_route_and_its_page_needs_sign_in(api, monkeypatch):
    monkeypatch.setenv("WEBSITE_AUTH_ENABLED", "True")
    app, signed_in = (
        load("triggers.http").deployed_app(lambda: api.runtime, by_entra=True),
        {"X-MS-CLIENT-PRINCIPAL-ID": "someone"},
    )
    with listening(0) as (listener, url), serving(app, listener):
        statuses = {
            api.http.request(
                each.method, f"{url}/api/authoring{each.path}", headers=signed_in
            ).status_code
            for each in load("triggers.http.authoring").endpoints(print)
        }
        assert statuses == {404}
        assert [
            api.http.get(f"{url}{path}").status_code for path in ("/", "/api/console/about")
        ] == [401] * 2
        assert "/authoring" not in api.http.get(f"{url}/", headers=signed_in).text


def test_headrace_new_starts_a_factory_and_writes_a_copy(tmp_path):
    def done(*arguments, **more):
        finished = headrace(*arguments, "-f", "new", cwd=tmp_path, **more)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    assert "Next: headrace run LoadCars" in done("new", "load-csv")
    options = ("--to", "Warehouse:dbo.thirsty", "--column", "mpg=economy:Double", "--every", "1h")
    written = json.loads(
        done("new", "copy", "Thirst", *options, "--json", stdin="Storage:input/cars.csv\n")
    )
    assert "trigger/Thirst_Schedule.json" in written["files"]
    done("run", "Thirst")
    first = done(
        "sql", "Warehouse", "SELECT COUNT(*) AS n, MIN(economy) AS least FROM thirsty", "--json"
    )
    assert json.loads(first)[0]["n"] == 406
