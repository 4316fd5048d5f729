"""Plants a secret in every place that can hold one, and searches all that Headrace writes."""

import inspect
import json
import random
import re
import string
import zipfile
from urllib.parse import quote, quote_plus

import pytest
from azure.mgmt.datafactory import models
from click.testing import CliRunner

from headrace.cli import headrace
from tests.support.factories import (
    activity,
    execute,
    fail,
    for_each,
    pipeline,
    reference,
    service,
    set_variable,
    vault_secret,
    web,
    write_factory,
)
from tests.support.waiting import eventually

SECURE = {"secureInput": True, "secureOutput": True}
OUTSIDE = "https://api.example.com"


class Secrets:
    """Each has two ends that no escaping changes, and those are what is searched for."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.ends = {}

    def __call__(self, place, middle="/+ é\"&'%", *, generated=False):
        """A `generated` one mixes letters and digits. Any other could be a word."""
        ends = ["".join(self.random.choices(string.ascii_letters, k=12)) for _ in range(2)]
        if generated:
            ends = [
                re.sub(r"(..).", lambda m: f"{m[1]}{self.random.randrange(10)}", e) for e in ends
            ]
        self.ends |= dict.fromkeys(ends, place)
        return middle.join(ends)

    def found_in(self, text):
        return {place for end, place in self.ends.items() if end.lower() in text.lower()}


def typed_as_secrets():
    """The linked services' properties that ADF's own schema types as secrets."""
    for name in dir(models):
        if name.endswith("LinkedServiceTypeProperties"):
            for field, kind in inspect.get_annotations(getattr(models, name)).items():
                if re.search("Secret(Base|Reference)|SecureString", str(kind)):
                    key = re.sub("_(.)", lambda letter: letter[1].upper(), field)
                    yield name.removesuffix("LinkedServiceTypeProperties"), key


def secure_string(value):
    return {"type": "SecureString", "value": value}


def linked_services(secret, url):
    services = {
        "Vault": service("AzureKeyVault", baseUrl="https://example.vault.azure.net"),
        "Db": service(
            "AzureSqlDatabase",
            connectionString=f"Server=db.example.com;Database=d;Password={secret('pwd', '/+ &')}",
        ),
        "Lake": service(
            "AzureBlobStorage",
            sasUri=f"https://lake.example.com/?sv=1&sig={quote(secret('sasUri'), '')}",
        ),
        "Mongo": service("MongoDbV2", connectionString=f"mongodb://u:{secret('user', '%2F')}@h/d"),
        "Spark": service(
            "AzureDatabricks",
            newClusterSparkConf={"fs.azure.account.key.a.dfs.core.windows.net": secret("conf")},
            newClusterSparkEnvVars={"API_TOKEN": secret("variable")},
        ),
        "Api": service(
            "RestService",
            url=f"{url}/refuses",
            authenticationType="Anonymous",
            authHeaders={"X-A": secret("authHeaders", "/+"), "X-B": "@linkedService().code"},
        )
        | {"parameters": {"code": {"type": "string", "defaultValue": secret("feeds", "/+")}}},
    }
    for kind, key in typed_as_secrets():
        written = services.setdefault(f"Any{kind}", service(kind))["typeProperties"]
        written[key] = secret.random.choice([str, secure_string])(secret(f"{kind}.{key}"))
    return services


def requests(secret, url):
    """Web activities for one address: a server that echoes, one that refuses, or the outbox."""
    basic = {"type": "Basic", "username": "u", "password": secure_string(secret("basic"))}
    settings = "pipeline().globalParameters"
    given = "pipeline().parameters"
    ways = [
        {"url": f"{url}?sig={quote(secret('sig'), '')}"},
        {"url": f"{url}/{secret('path', '-')}/send", "policy": SECURE},
        {"url": f"{url}/{secret('input path', '%20')}", "policy": {"secureInput": True}},
        {"headers": {"X-A": secret("secure header", "/+")}, "policy": {"secureInput": True}},
        {"body": {"a": secret("secure body", generated=True)}, "policy": SECURE},
        {"headers": {"Authorization": f"Bearer {secret('bearer', '.')}"}},
        {"headers": {"x-functions-key": secret("header", "/+")}},
        {"body": f"grant_type=refresh_token&refresh_token={quote_plus(secret('form'))}&a=b"},
        {"body": {"user": "u", "password": secret("JSON body")}},
        {"body": json.dumps({"client_secret": secret("JSON text")})},
        {"body": f"@concat('a=', pipeline().RunId, '&api_key={secret('expression', '%2F')}')"},
        {"authentication": basic},
        {"authentication": basic | {"password": vault_secret("password")}},
        *({"body": {"a": f"@{given}.{name}"}} for name in ("typed", "apiKey", "given", "object")),
        {"headers": {"Authorization": f"Token @{{{given}.plain}}"}},
        {"url": f"{url}/@{{uriComponent({settings}.botToken)}}"},
        {"headers": {"X-A": f"@{settings}.apiKey", "X-B": f"@{settings}.tomlSecret"}},
        {"body": "@variables('password')"},
    ]
    return [web(f"{url[-7:]} {n}", **{"url": url} | way) for n, way in enumerate(ways)]


def scripts(secret):
    def script(name, text, policy=None, **more):
        outer = {"linkedServiceName": reference("Db", "LinkedService"), "policy": policy or {}}
        blocks = [{"type": "Query", "text": text}]
        return activity(name, "Script", outer=outer, scripts=blocks, **more)

    stored = {"linkedServiceName": reference("Lake", "LinkedService"), "path": "logs"}
    logged = {"logDestination": "ExternalStore", "logLocationSettings": stored}

    def quoted(place, **more):
        return "'" + secret(place, **more).replace("'", "''") + "'"

    return [
        script("Credential", f"CREATE CREDENTIAL c WITH IDENTITY = 'a', SECRET = {quoted('SQL')}"),
        script("Login", f"CREATE LOGIN a WITH PASSWORD = N{quoted('login')} oops"),
        script("Cast", f"SELECT CAST({quoted('secure SQL', generated=True)} AS int)", SECURE),
        script("Print", "PRINT '@{pipeline().parameters.plain}'", logSettings=logged),
        script("Given", "SELECT CAST('@{pipeline().parameters.plain}' AS int)"),
    ]


def plant(folder, secret, url):
    rest = {"type": "RestResource", "linkedServiceName": reference("Api", "LinkedService")}
    activities = [
        *requests(secret, f"{url}/echoes"),
        *requests(secret, f"{url}/refuses"),
        *requests(secret, OUTSIDE),
        *scripts(secret),
        web("Reply", f"{url}/tells/{secret('reply', '-')[::-1]}", policy={"secureOutput": True}),
        activity(
            "Rest", "Lookup", source={"type": "RestSource"}, dataset=reference("Rest", "Dataset")
        ),
        set_variable("Keep", "password", secret("set")),
        set_variable("Parse", "note", "@string(json(pipeline().parameters.apiKey))"),
        set_variable("Private", "note", secret("secure set", generated=True), policy=SECURE),
        execute("Call", "Child", code=secret("passed")),
        activity("Code", "Fail", message="Lost", errorCode="@pipeline().parameters.typed"),
        fail("Tell", message="@concat('Lost ', pipeline().parameters.typed)"),
    ]
    secret.random.shuffle(activities)
    inside, outside = activities[:20], activities[20:]
    main = pipeline(
        for_each("Loop", "@range(0, 1)", *inside),
        *outside,
        variables={"password": ("String", secret("variable's default")), "note": "String"},
        parameters={
            "typed": ("SecureString", secret("SecureString")),
            "object": ("SecureObject", {"a": secret("SecureObject")}),
            "apiKey": ("String", secret("named")),
            "plain": ("String", secret("used", "/+")),
            "given": "SecureString",
        },
    )
    child = pipeline(
        web("Echo", f"{url}/echoes", body="@pipeline().parameters.code"),
        parameters={"code": "SecureString"},
    )
    broken = pipeline(
        web("Headers", headers=f"Authorization: {secret('wrong type')}"),
        web("Syntax", body=f"@concat('a&password={secret('cut', '', generated=True) * 4}' oops)"),
    )
    call = {
        "pipelineReference": {"referenceName": "Child"},
        "parameters": {"code": secret("trigger")},
    }
    daily = {"frequency": "Day", "interval": 1, "startTime": "2030-01-01T00:00:00Z"}
    trigger = service("ScheduleTrigger", recurrence=daily) | {"pipelines": [call]}
    settings = {"botToken": secret("global"), "apiKey": secret("global header", "/+")}
    declared = {name: {"type": "string", "value": value} for name, value in settings.items()}
    files = {
        "trigger/Daily.json": json.dumps({"name": "Daily", "properties": trigger}),
        "factory/f.json": json.dumps({"name": "f", "properties": {"globalParameters": declared}}),
        "headrace.toml": f"""
            secrets.password = {json.dumps(secret("vault"))}
            globalParameters.tomlSecret = "{secret("setting", "/+")}"
            live.linkedServices.Db.password = {json.dumps(secret("binding"))}
            [[alerts]]
            url = "{url}/alert/{secret("alert", "-")}"
            signingSecret = "{secret("signing", "/+")}"
        """,
    }
    pipelines = {"Main": main, "Child": child, "Broken": broken}
    return write_factory(folder, pipelines, {"Rest": rest}, linked_services(secret, url), files)


def answer(request):
    if request.path.startswith("/tells"):
        return 400, {"a": request.path.rpartition("/")[2][::-1]}
    said = {
        "path": request.path,
        "body": request.body.decode(),
        "sent": [*request.headers.values()],
    }
    return (400 if request.path.startswith("/refuses") else 200), said


def command_line(folder, sandbox, given):
    def run(*words):
        arguments = [*words, "-f", str(folder), "--sandbox", str(sandbox)]
        return CliRunner().invoke(headrace, arguments, catch_exceptions=False).output

    ran = run("run", "Main", "-p", f"given={given}", "--json")
    yield "run --json", ran
    yield "runs", run("runs", json.JSONDecoder().raw_decode(ran[ran.index("{") :])[0]["runId"])
    yield "run", run("run", "Broken") + run("run", "Main", "-p", f'object={{"a": {given}')
    yield "validate", run("validate") + run("validate", "--json")
    yield "package", run("package", "-o", str(zipped := folder.parent / "app.zip"))
    with zipfile.ZipFile(zipped) as archive:
        own = (name for name in archive.namelist() if name.startswith("factory/"))
        yield from ((name, archive.read(name).decode()) for name in own)


def api_replies(api, folder, given):
    run = api.start("Main", {"given": given})
    yield "the run", json.dumps([api.finished(run), api.activities(run)])
    paths = [
        *("/pipelines", "/datasets", "/linkedservices", "/triggers", "/console/about"),
        *("/console/pipelines", "/console/services", f"/console/runs/{run}/outline"),
        *(f"/console/pipeline?name={name}" for name in ("Main", "Broken")),
    ]
    for file in folder.glob("[!f]*/*.json"):
        paths.append(f"/authoring/file?file={file.relative_to(folder).as_posix()}")
    for path in paths:
        yield path, api.http.get(path).raise_for_status().text
    for name in ("Db", "Lake", "Api", "AnySftp"):
        yield name, api.http.post("/console/service/test", params={"name": name}).text


@pytest.mark.parametrize("seed", [1, 2])
def test_no_secret_shows_anywhere(seed, tmp_path, server, serve, caplog):
    secret, sandbox = Secrets(seed), tmp_path / "sandbox"
    server.answer = answer
    folder = plant(tmp_path / "f", secret, server.url)

    def alerts():
        return [each.body.decode() for each in server.received if each.path.startswith("/alert")]

    written = list(command_line(folder, sandbox, secret("-p")))
    written += api_replies(api := serve(folder), folder, secret("createRun"))
    eventually(lambda: len(alerts()) == 2)
    api.tick()
    for _ in ("while it serves", "once it has stopped"):
        files = (file for file in sandbox.rglob("*") if file.is_file() and file.suffix != ".lock")
        written += [(file.name, file.read_bytes().decode("latin-1")) for file in files]
        api.close()
    written += [("alerts", "".join(alerts())), ("log", caplog.text)]

    assert {(name, place) for name, text in written for place in secret.found_in(text)} == set()
    assert {"runs.db", "runs.db-wal", "outbox.jsonl", "log.txt"} <= {name for name, _ in written}
    sent = secret.found_in(repr(server.received))
    assert {"path", "form", "passed", "global", "setting", "-p", "createRun", "named"} <= sent
    assert len(set(secret.ends.values())) > 200


@pytest.mark.parametrize(
    ("action", "is_hidden"),
    [("listKeys", True), ("listConnectionStrings", True), ("regenerateKey", True), ("stop", False)],
)
def test_the_keys_that_azure_lists_are_used_and_not_logged(build, action, is_hidden):
    url = f"https://management.example.com/subscriptions/1/providers/a/b/{action}?api-version=1"
    use = web("Use", f"{OUTSIDE}/use", body="@activity('Ask').output.keys[0].value", after="Ask")
    factory = build(pipeline(web("Ask", url), use))
    factory.mock_url(url, {"keys": [{"keyName": "key1", "value": "open-sesame"}]})
    factory.run("Main")
    assert factory.requests[-1].body == b"open-sesame"
    logged = b"".join(each.value for each in factory.host.runtime.log.storage.scan(""))
    assert (b"open-sesame" not in logged) == is_hidden


def test_an_error_of_a_secure_activity_still_names_its_cause(build, server):
    server.answer = lambda _: (401, {"error": "invalid_client", "hint": "private"})
    run = build(pipeline(web("Sign in", f"{server.url}/private", policy=SECURE))).run("Main")
    assert run.activity("Sign in").error.message == (
        f"POST {server.url}/********** answered 401 (invalid_client). "
        "The reply is withheld, as the activity has secureOutput."
    )


@pytest.mark.parametrize(
    "message",
    [
        "Conversion failed when converting the varchar value '<it's>' to data type int.",
        "Cannot insert duplicate key in object 'dbo.t'. The duplicate key value is (<a, b>).",
        'invalid input syntax for type integer: "<a b>"',
        "Key (email)=(<a@example.com>) already exists.",
        "Duplicate entry '<a>' for key 'PRIMARY'",
    ],
)
def test_an_error_of_a_secure_activity_quotes_no_row(build, message):
    factory = build(pipeline(web("Read", policy={"secureOutput": True})))
    factory.mock_activity("Read", error=re.sub("[<>]", "", message))
    error = factory.run("Main").activity("Read").error
    assert error.message == re.sub("<.*>", "**********", message)
