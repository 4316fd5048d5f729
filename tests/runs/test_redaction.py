import re

import pytest

from headrace.definitions import parse
from headrace.definitions.documents import Contents, Document
from headrace.runs.recovery.effects import has_effects
from headrace.runs.recovery.tracks import definition_of
from headrace.secrets.redaction import MASK, Redactor, secrets_in_input
from headrace.secrets.sealing import seal, unseal_documents
from tests.support.factories import activity, pipeline


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("https://a/b?sv=1&sig=abc%2F&se=2", "https://a/b?sv=1&sig=*&se=2"),
        ("https://a/api/f?code=0123456789abcdefXY==", "https://a/api/f?code=*"),
        ("https://a/rates?code=EUR", "https://a/rates?code=EUR"),
        ("Server=s;Password={a;b}}c};User=u", "Server=s;Password=*;User=u"),
        ("AccountName=a;accountkey=abc==;X=1", "AccountName=a;accountkey=*;X=1"),
        ("postgres://ann:pw@host/db", "postgres://ann:*@host/db"),
        ("grant_type=x&client_secret=abc&scope=y", "grant_type=x&client_secret=*&scope=y"),
        ('{"user": "ann", "password": "a\\"b"}', '{"user": "ann", "password": "*"}'),
        (
            "https://x.webhook.office.com/webhookb2/a@b/c",
            "https://x.webhook.office.com/webhookb2/*",
        ),
        (
            {"Authorization": "Basic x", "key": "id", "access_token": "t"},
            {"Authorization": "*", "key": "id", "access_token": "*"},
        ),
        ([{"type": "SecureString", "value": "x"}], [{"type": "SecureString", "value": "*"}]),
        ({"note": 'the learnt "välue"!'}, {"note": "the *!"}),
    ],
)
def test_what_is_masked(value, shown):
    redactor = Redactor()
    redactor.learn('learnt "välue"')
    assert repr(redactor.redact(value)).replace("**********", "*") == repr(shown)


def test_a_run_keeps_its_definitions_but_reads_today_s_secret():
    def contents(server, **secret):
        properties = {"typeProperties": {"server": server} | secret}
        return Contents("f", [Document("linkedService", "Db", "Db.json", properties)])

    pinned = seal(contents("old", password="first"))
    assert "first" not in repr(pinned)
    assert unseal_documents(pinned, contents("new", password="second")) == contents(
        "old", password="second"
    )
    assert (
        "was removed after this run started"
        in unseal_documents(pinned, contents("new")).documents[0].fault
    )


@pytest.mark.parametrize(
    ("secret", "echoed", "shown"),
    [
        ("p+1/ é", "No /a?x=p+1/%20%C3%A9", "No /a?x=**********"),
        ("p+1/ é", "No /a?x=p%2B1%2F%20%C3%A9", "No /a?x=**********"),
        ("https://example.com/hooks/0123456789", "No POST /hooks/0123456789", "No POST **********"),
        ("a'b \\é", "Not a''b+%5C%25C3%25A9 or a&#39;b \\\\\\u00e9.", f"Not {MASK} or {MASK}."),
        ("https://example.com/api/", "No GET /api/cars", "No GET /api/cars"),
    ],
)
def test_a_secret_is_masked_as_a_server_quotes_it_back(secret, echoed, shown):
    assert Redactor().redact(echoed, [secret]) == shown


@pytest.mark.parametrize(
    "shown",
    [
        "grant_type=refresh_token&refresh_token=<1.Ab-c_d>&scope=y",
        "username=ann&password=<p%40ss>&grant_type=password",
        "CREATE CREDENTIAL c WITH IDENTITY = 'Key', SECRET = '<sv=1&sp=r;it''s>'",
        "ALTER LOGIN ann WITH PASSWORD = N'<a b;c>' OLD_PASSWORD='<old>'",
        "EXEC('CREATE LOGIN a WITH PASSWORD = ''<inner>''')",
        "EXEC sp_addlinkedsrvlogin @rmtuser = 'ann', @rmtpassword = '<pw>'",
        "CREATE ROLE ann WITH LOGIN PASSWORD '<pw>'",
        "create user ann with password '<pw>'",
        "alter role ann password '<pw>'",
        "DECLARE @Password AS nvarchar(50) = N'<pw>', @name varchar(9) = 'ann'",
        "app --client-secret <a1b2c3> --no-password --user ann --token '<a b>'",
        "parameters{ apiKey as string ('<abc>'), region as string ('eu') }",
        "jdbc:oracle:thin:scott/<pw>@host:1521:sid",
        "curl -H 'Authorization: Basic <YW5uOmxvbmctcGFzc3dvcmQ=>' host",
        "load --AccountKey=<bWFkZS11cC9rZXkrZm9yLXRlc3Q=> db_pass=<pw>",
        "CREATE USER ann IDENTIFIED BY '<pw>'",
        "ALTER USER ann IDENTIFIED BY <pw>;",
        "COPY INTO t FROM @s CREDENTIALS = (AWS_KEY_ID='AKIA' AWS_SECRET_KEY='<a/b>')",
        "SELECT DecryptByPassPhrase('<words>', c) FROM t",
        "Password=<a&b=c d>;Server=s",
        "Host=h; Token = <a b>;Port=1",
        "Data Source=s;Application Key=<abc>;Fed=true",
        "BlobEndpoint=https://a/;SharedAccessSignature=<sv=1&sig=abc>",
        "Accept: text/csv\nX-Api-Key: <abc def>\nAuthorization: <Basic YTpi>",
        "{'refresh_token': '<abc>', 'scope': 'all'}",
        '{"body": "{\\"clientSecret\\": \\"<abc>\\", \\"id\\": 1}"}',
        "https://<a1b2c3d4e5f6g7h8i9j0k1>@host/repo?auth=<a1b2c3d4e5f6g7h8>&q=Oslo",
        "https://host/weather?q=Oslo&appid=<a1b2c3d4e5f6g7h8>",
        "mongodb://ann:<p@ss>@host/db",
        "https://api.telegram.org/bot<123456:AAbbCCddEEffGGhhIIjjKK>/sendMessage",
        "It refused <eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2ln> as old.",
        "-----BEGIN PRIVATE KEY-----<\nMIIE+/a=\n>-----END PRIVATE KEY-----",
        "--conf fs.azure.account.key.lake.dfs.core.windows.net=<abc==> --verbose",
    ],
)
def test_a_secret_in_a_text_is_masked_and_the_rest_kept(shown):
    text = shown.replace("<", "").replace(">", "")
    assert Redactor().redact(text) == re.sub(r"(?s)<.*?>", MASK, shown)


@pytest.mark.parametrize(
    "ordinary",
    [
        {"key": "a", "tokenCount": "7", "nextPageToken": "p2", "PartitionKey": "eu", "bypass": "x"},
        {"x-ms-continuation-token": "c", "Idempotency-Key": "1", "secretName": "db", "pass": "y"},
        {"AccountKey": 7, "ClientKey": "C1", "isSecret": "no", "passwordPolicy": "strong"},
        "SELECT token, [key] FROM t JOIN u ON t.token = u.token WHERE password = @password",
        "UPDATE users SET password=NULL, secret = HASHBYTES('MD5', name)",
        "SELECT 1 FROM f JOIN dim ON f.AccountKey=dimension_of_account.AccountKey",
        "SELECT 1 FROM f WHERE AccountKey=5 OR SubscriptionKey = 'A100'",
        "sales/AccountKey=17/year=2024/part-0.parquet",
        "GetToken: POST https://example.com answered 401.",
        "Customers identified by email are merged.",
        "https://salesdatalakeaccount@{pipeline().parameters.env}.example.com?auth=basic",
        "https://example.com:8080?mail=ann@example.com",
        {"firstPass": "yes", "Key": "region", "Value": "eu"},
        "The sandbox has no secret 'db-password'. Add it.",
        "Invalid token: the audience is wrong. Wrong password: try again.",
        "https://example.com:8443/a@b?key=name&pageToken=CAESBk1hcmNoMjAyNA",
    ],
)
def test_what_is_ordinary_stays_readable(ordinary):
    assert Redactor().redact(ordinary) == ordinary


@pytest.mark.parametrize(
    ("name", "value"), [("name", "value"), ("Name", "Value"), ("key", "value")]
)
def test_a_value_that_is_named_as_a_secret_is_masked(name, value):
    assert Redactor().redact({name: "DbPassword", value: "x"}) == {name: "DbPassword", value: MASK}


def test_secrets_are_found_in_a_flow_s_map_and_in_a_program_s_arguments():
    properties = {
        "script": "source(headers: ['x-api-key' -> 'in-a-map', 'token' -> $given, 'a' -> 'b'])",
        "parameters": ["--no-password", "--user-name", "ann-smith", "--password", "in-a-list"],
    }
    assert secrets_in_input(properties, secure=False) == ["in-a-map", "in-a-list"]


def test_a_key_is_masked_when_an_error_cuts_it_or_changes_its_case():
    key = "Zq7" + "k2Lm9Pw8" * 10
    message = f"Expected a number, but found '{key[:60]}' in ...{key[-20:].upper()}."
    assert Redactor().redact(message, [key]) == (
        f"Expected a number, but found '{MASK}' in ...{MASK}."
    )


def test_a_rerun_can_tell_what_a_secure_activity_does_and_which_it_is():
    def pinned(name, kind, **properties):
        written = activity(name, kind, outer={"policy": {"secureInput": True}}, **properties)
        contents = seal(Contents("f", [Document("pipeline", "P", "P.json", pipeline(written))]))
        assert "private" not in repr(contents)
        return parse.pipeline(contents.documents[0]).activities[0]

    def lookup(query):
        return pinned("A", "Lookup", source={"sqlReaderQuery": query})

    def post(name, path, body=None):
        return pinned(name, "WebActivity", method="POST", url=f"https://a.b/{path}", body=body)

    assert has_effects(lookup("UPDATE t SET a = 'private' OUTPUT inserted.a"))
    assert not has_effects(lookup("SELECT 'private'"))
    assert not has_effects(post("A", "private", "grant_type=password&code=private"))
    assert definition_of(post("A", "private/a")) != definition_of(post("B", "private/b"))
