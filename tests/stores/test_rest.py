"""REST sources and sinks, against a loopback server and the sandbox's mocks."""

import gzip
import io
import json
from urllib.parse import parse_qs, urlsplit

import pyarrow.parquet as pq
import pytest

from headrace.connectors.base import Access
from headrace.connectors.web_messages import Reply
from headrace.connectors.web_services import RestService
from headrace.datasets import rest
from headrace.definitions.model import Dataset
from headrace.errors import Where
from tests.support.factories import service, vault_secret
from tests.support.web import RecordingIdentity, running_server


@pytest.fixture
def fetch(copier, server):
    def run(rules=None, url="items", far=None, **source):
        source = {"paginationRules": rules, "requestInterval": "00.00:00:00.001"} | source
        far = service("RestService", **{"url": f"{server.url}/api/"} | (far or {}))
        resource = ("Far", "RestResource", {"relativeUrl": url}, source)
        return copier.prepare(far, resource, copier.file("Json")).run("Main")

    return run


def in_turn(server, *answers):
    answers = iter(answers)
    server.answer = lambda request: next(answers)


def paths(server):
    return [request.path for request in server.received]


PAGING = {
    "a URL in the body": (
        ({"AbsoluteUrl": "$.['@odata.nextLink']"}, "items"),
        [{"@odata.nextLink": "/api/two?a=1"}, {"@odata.nextLink": "three"}, {"last": 1}],
        "items two?a=1 three",
    ),
    "a name with a dot, unbracketed": (
        ({"AbsoluteUrl": "$.@odata.nextLink"}, "items"),
        [{"@odata.nextLink": "two"}, {}],
        "items two",
    ),
    "a filter": (
        ({"AbsoluteUrl": "$.links[?(@.rel=='next')].href"}, "items"),
        [{"links": [{"rel": "self", "href": "a"}, {"rel": "next", "href": "b"}]}, {"links": []}],
        "items b",
    ),
    "a slice and the last item": (
        ({"QueryParameters.a": "$.data[-1:].id", "QueryParameters.b": "$.data[-1].id"}, "items"),
        [{"data": [{"id": 1}, {"id": 2}]}, {"data": []}],
        "items items?a=2&b=2",
    ),
    "an only page": (
        ({"AbsoluteUrl": "$.links.next.href"}, "items"),
        [
            {
                "links": {"self": {"href": "a"}, "last": {"href": "a"}},
                "rows": [{"links": {"next": {"href": "b"}}, "next": 2}],
                "nextSyncToken": "c",
                "has_more": False,
            }
        ],
        "items",
    ),
    "an only page that says so": (
        ({"AbsoluteUrl": "$.paging.next"}, "items"),
        [{"paging": {"next": None}, "next_cursor": "a"}],
        "items",
    ),
    "a URL in a header": (
        ({"AbsoluteUrl": "Headers['X-Next']"}, "/items"),
        [(200, {}, {"x-next": "?p=2"}), {}],
        "items items?p=2",
    ),
    "a cursor": (
        ({"QueryParameters.after": "$.paging.cursors[0]"}, "items?after=&n=2"),
        [{"paging": {"cursors": ["a&b c"]}}, {"paging": {"cursors": [7]}}, {"paging": None}],
        "items?after=&n=2 items?n=2&after=a%26b%20c items?n=2&after=7",
    ),
    "a range": (
        ({"QueryParameters.{offset}": "RANGE:0:20:10"}, "items?from={offset}"),
        [{}, {}, {}],
        "items?from=0 items?from=10 items?from=20",
    ),
    "a range with no mark in the URL": (
        ({"QueryParameters['page']": "RANGE:1:2:1"}, "items"),
        [{}, {}],
        "items?page=1 items?page=2",
    ),
    "until empty": (
        ({"AbsoluteUrl.{id}": "RANGE:1::1", "EndCondition:$.data": "Empty"}, "t{id}"),
        [{"Data": [0]}, {"Data": []}],
        "t1 t2",
    ),
    "until absent": (
        ({"AbsoluteUrl.{id}": "RANGE:1::", "EndCondition:$.data": "NonExist"}, "t{id}"),
        [{"data": []}, {}],
        "t1 t2",
    ),
    "until a value": (
        ({"AbsoluteUrl.{id}": "RANGE:1::1", "EndCondition:$.done": "Const:true"}, "t{id}"),
        [{"done": False}, {"done": True}],
        "t1 t2",
    ),
    "until a header": (
        ({"AbsoluteUrl.{id}": "RANGE:5::5", "EndCondition:headers.Done": "Exist"}, "t{id}"),
        [{}, (200, {}, {"done": "1"})],
        "t5 t10",
    ),
    "up to a number": (
        ({"AbsoluteUrl": "$.next", "MaxRequestNumber": 3}, "items"),
        [{"next": "items"}] * 3,
        "items items items",
    ),
    "a cursor that stays while its pages change": (
        ({"QueryParameters.id": "$.id"}, "items"),
        [{"id": "s", "n": 1}, {"id": "s", "n": 2}, {"id": "s", "n": 3}, {}],
        "items items?id=s items?id=s items?id=s",
    ),
    "links, by default": (
        (None, "items"),
        [(200, {}, {"Link": '<one>; rel="prev", <two?a=1,2>; title="x"; rel="next"'}), {}],
        "items two?a=1,2",
    ),
    "links turned off": (
        ({"supportRFC5988": "false"}, "items"),
        [(200, {}, {"Link": "<two>; rel=next"})],
        "items",
    ),
}


@pytest.mark.parametrize(("given", "answers", "asked"), PAGING.values(), ids=PAGING)
def test_paging(fetch, copier, server, given, answers, asked):
    in_turn(server, *answers)
    assert fetch(*given).message == ""
    assert paths(server) == [f"/api/{path}" for path in asked.split()]
    assert copier.documents() == [a[1] if isinstance(a, tuple) else a for a in answers]


def test_paging_by_headers_ends_at_no_content(fetch, copier, server):
    in_turn(server, (200, [{"n": 1}, {"n": 2}], {"Next": "abc"}), (204, b""))
    rules = {"Headers.{at}": "RANGE:0::10", "Headers['Cursor']": "Headers.Next"}
    run = fetch(rules, additionalHeaders={"Start": "row {at}", "accept": "text/xml"})
    sent = [(r.headers["start"], r.headers.get("cursor")) for r in server.received]
    assert sent == [("row 0", None), ("row 10", "abc")]
    assert server.received[0].headers["accept"] == "application/json"
    assert (run.activity("Copy").output["rowsCopied"], copier.documents()[1]) == (2, {"n": 2})


def test_an_array_can_end_paging(fetch, copier, server):
    in_turn(server, [{"n": 1}], [])
    assert fetch({"QueryParameters.p": "RANGE:1::1", "EndCondition:$": "Empty"}).message == ""
    assert copier.documents() == [{"n": 1}]


@pytest.mark.parametrize(
    ("rules", "answer", "requests"),
    [
        ({"AbsoluteUrl": "$.next"}, {"next": "items"}, 2),
        ({"QueryParameters.p": "RANGE:1::1"}, {"data": []}, 5),
        (None, (200, {}, {"Link": "<items>; rel=next"}), 2),
    ],
)
def test_endless_paging_fails_and_writes_nothing(fetch, copier, server, rules, answer, requests):
    server.answer = lambda request: answer
    assert "doesn't end: page" in fetch(rules).message
    assert (len(server.received), copier.near.exists("box/out")) == (requests, False)


BY_NUMBER = {"QueryParameters.p": "RANGE:1::1", "EndCondition:$.items": "Empty"}


@pytest.mark.parametrize(
    ("rules", "answer"),
    [
        ({"AbsoluteUrl": "$['@odata.nextLink']"}, {"value": [{}], "@odata.deltaLink": "b"}),
        ({"AbsoluteUrl": "$.@odata.nextLink"}, {"value": [{}], "@odata.editLink": "b"}),
        ({"Headers.p": "Headers.X-Paging-Next-Page"}, (200, [{}], {"X-Paging-Page": "1"})),
        (BY_NUMBER, {"item": "none", "links": [{"rel": "self"}]}),
        ({"QueryParameters.p": "RANGE:1::1", "EndCondition:$.next": "NonExist"}, {"data": [{}]}),
    ],
)
def test_an_only_page_is_no_missed_page(fetch, server, rules, answer):
    server.answer = lambda request: answer
    assert (fetch(rules).message, len(server.received)) == ("", 1)


@pytest.mark.parametrize(
    ("rules", "answer", "sign"),
    [
        ({"AbsoluteUrl": "$.value.nextLink"}, {"value": [{}], "@odata.nextLink": "b"}, "@odata"),
        ({"AbsoluteUrl": "$.links.href"}, {"links": [{"href": "b"}]}, "an array at $['links']"),
        ({"AbsoluteUrl": "$.links[?(@.rel=='nxt')].href"}, {"links": [{"rel": "next"}]}, "array"),
        ({"QueryParameters.c": "$.after"}, {"paging": {"after": "b"}}, "$['paging']['after']"),
        ({"QueryParameters.c": "$.cursr"}, {"cursor": "b"}, "$['cursor']"),
        ({"AbsoluteUrl": "Headers.Nxt"}, (200, {}, {"x-next": "b"}), "Headers['x-next']"),
        ({"AbsoluteUrl": "$.next"}, (200, {}, {"Link": "<b>; rel=next"}), "a Link header"),
        ({"QueryParameters.p": "RANGE:1::1", "EndCondition:$.dta": "Empty"}, {"data": [1]}, "data"),
        (BY_NUMBER, {"data": [{}]}, "rows at $['data']"),
        (BY_NUMBER, [{}], "rows at $."),
        ({"AbsoluteUrl": "$.link[?(@.rel=='next')].url"}, {"link": [{"relation": "next"}]}, "arr"),
    ],
)
def test_a_rule_that_misses_the_next_page_fails(fetch, copier, server, rules, answer, sign):
    server.answer = lambda request: answer
    before, _, after = fetch(rules).message.partition("finds nothing in the first page")
    assert ("pagination rule" in before, sign in after) == (True, True)
    assert not copier.near.exists("box/out")


@pytest.mark.parametrize("rules", [{"AbsoluteUrl": "$.a[?("}, {"EndCondition:$.a[": "Empty"}])
def test_a_bad_path_is_refused_before_the_run(rules):
    options = {"paginationRules": rules}
    (problem,) = rest.check(Dataset("In", "RestResource", {}), "source", options, Where("p"))
    assert problem.message.startswith("The JSON path $.a[")


def test_an_unknown_rule_is_refused_before_the_run():
    options = {"paginationRules": {"AbsoluteUrl": "body.next", "MaxRequestNumber": "@item()"}}
    (problem,) = rest.check(Dataset("In", "RestResource", {}), "source", options, Where("p"))
    assert problem.message == "The pagination rule 'AbsoluteUrl': 'body.next' isn't supported."


def test_pages_are_unfolded_into_rows(copier, server):
    in_turn(server, {"v": [{"id": 1}, {"id": 2}], "next": "b"}, {"v": [{"id": 3}]})
    source = {"paginationRules": {"AbsoluteUrl": "$.next"}, "requestInterval": "00:00:00"}
    source |= {"requestMethod": "Post", "requestBody": '{"q": "é"}'}
    mappings = [{"source": {"path": "['id']"}, "sink": {"name": "id"}}]
    run = copier.prepare(
        service("RestService", url=server.url),
        ("Far", "RestResource", {}, source),
        copier.file("DelimitedText", firstRowAsHeader=True, quoteChar=""),
        translator={"mappings": mappings, "collectionReference": "$['v']"},
    ).run("Main")
    assert (run.message, copier.near.read_text("box/out").split()) == ("", ["id", "1", "2", "3"])
    assert [request.json for request in server.received] == [{"q": "é"}] * 2


@pytest.mark.parametrize("move", ["link", "redirect"])
def test_credentials_stay_with_their_own_site(fetch, server, move):
    far = {"authenticationType": "Basic", "userName": "ann", "password": "open sesame"}
    far["authHeaders"] = {"X-Key": {"type": "SecureString", "value": "made-up"}}
    with running_server() as other:
        moved = {"next": other.url} if move == "link" else (302, b"", {"Location": other.url})
        in_turn(server, moved, {})
        in_turn(other, {"next": server.url})
        run = fetch({"AbsoluteUrl": "$.next"}, far=far, additionalHeaders={"X-Own": "1"})
    assert run.message == ""
    for request in server.received:
        assert request.headers["authorization"] == "Basic YW5uOm9wZW4gc2VzYW1l"
        assert (request.headers["x-key"], request.headers["x-own"]) == ("made-up", "1")
    assert {*other.received[0].headers} == {"host", "accept", "user-agent"}


def test_oauth_asks_once_for_a_token(fetch, server):
    def answer(request):
        if urlsplit(request.path).path == "/token":
            return {"access_token": "granted", "expires_in": 3600}
        return {}

    server.answer = answer
    far = {"authenticationType": "OAuth2ClientCredential", "tokenEndpoint": f"{server.url}/token"}
    far |= {"clientId": "app", "clientSecret": "a&b", "scope": "read"}
    assert fetch({"QueryParameters.p": "RANGE:1:2:1"}, far=far).message == ""
    token, *pages = server.received
    assert parse_qs(token.body.decode()) == {
        "grant_type": ["client_credentials"],
        "client_id": ["app"],
        "client_secret": ["a&b"],
        "scope": ["read"],
    }
    assert [page.headers["authorization"] for page in pages] == ["Bearer granted"] * 2


def test_entra_identities_come_from_the_host():
    class Identity(RecordingIdentity):
        def certified(self, *details):
            self.principals.append(details)
            return self

    access = Access("Api", identity := Identity())
    principal = {"tenant": "t", "service_principal_id": "app"}
    principal["authentication_type"] = "AadServicePrincipal"
    certificate = {"service_principal_credential_type": "ServicePrincipalCert"}
    for given in (
        {"authentication_type": "ManagedServiceIdentity"},
        principal | {"service_principal_key": "s"},
        principal | certificate | {"service_principal_embedded_cert": "pfx"},
    ):
        headers = RestService(aad_resource_id="api://x", **given).headers(access)
        assert headers == {"Authorization": "Bearer entra-token-for-tests"}
    assert identity.principals == [("t", "app", "s"), ("t", "app", "pfx", "")]
    assert identity.scopes == ["api://x/.default"] * 3


def test_a_throttled_request_is_repeated(fetch, copier, server):
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    in_turn(server, (429, {}, {"Retry-After": "0"}), (503, {}, past), {"n": 1})
    assert (fetch().message, copier.documents()) == ("", [{"n": 1}])


@pytest.mark.parametrize(
    ("answer", "requests", "said"),
    [
        ((429, b"Slow down.", {"Retry-After": "0"}), 10, "answered 429: Slow down."),
        ((429, b"", {"Retry-After": "86400"}), 1, "a wait of 86400 seconds, and the limit is 600"),
        ((404, b""), 1, "/api/items answered 404."),
        (b"<html>", 1, "For anything else, use an HTTP dataset."),
    ],
)
def test_a_refusal_fails_the_copy(fetch, server, answer, requests, said):
    server.answer = lambda request: answer
    assert said in fetch().message
    assert len(server.received) == requests


@pytest.mark.parametrize(
    ("header", "seconds"), [("2", 2), ("0.5", 0.5), ("soon", None), ("-1", None), ("", None)]
)
def test_retry_after(header, seconds):
    assert Reply(429, {"retry-after": header}, iter(())).retry_after == seconds


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_sandbox_needs_a_mock_and_no_secret(fetch, copier, method):
    far = {"url": "https://api.invalid", "authenticationType": "Basic", "userName": "ann"}
    run = fetch(far=far | {"password": vault_secret("absent")}, requestMethod=method)
    assert 'url = "https://api.invalid/items"' in run.message
    copier.factory.mock_url("https://api.invalid/items", [{"n": 1}])
    assert (copier.factory.run("Main").message, copier.documents()) == ("", [{"n": 1}])


@pytest.fixture
def send(copier):
    def run(url, translator=None, **sink):
        source = copier.file("DelimitedText", "in", firstRowAsHeader=True)
        target = ("Far", "RestResource", {"relativeUrl": "rows"}, {"writeBatchSize": 2} | sink)
        factory = copier.prepare(
            service("RestService", url=url), source, target, translator=translator
        )
        copier.near.write("box/in", "n\n1\n2\n3\n")
        return factory.run("Main")

    return run


def test_a_sink_sends_arrays_of_rows(send, server):
    in_turn(server, {}, (429, {}, {"Retry-After": "0"}), {})
    nested = {"mappings": [{"source": {"name": "n", "type": "Int32"}, "sink": {"path": "$.a.b"}}]}
    run = send(server.url, nested, requestMethod="PATCH", httpCompressionType="gzip")
    assert (run.message, run.activity("Copy").output["rowsCopied"]) == ("", 3)
    first, _, last = (json.loads(gzip.decompress(request.body)) for request in server.received)
    assert (first, last) == ([{"a": {"b": 1}}, {"a": {"b": 2}}], [{"a": {"b": 3}}])
    assert {(r.method, r.headers["content-encoding"]) for r in server.received} == {
        ("PATCH", "gzip")
    }


def test_a_failed_sink_repeats_nothing_and_says_what_was_sent(send, server):
    in_turn(server, {}, (500, b"Broken."))
    assert "500: Broken. The first 2 rows had been sent" in send(server.url).message
    assert len(server.received) == 2


def test_a_sandboxed_sink_fills_the_outbox(send, copier):
    assert send("https://api.invalid", httpCompressionType="gzip").message == ""
    lines = copier.factory.host.workspace.sandbox.outbox.read_text("utf-8").splitlines()
    assert [json.loads(line)["body"] for line in lines] == [[{"n": "1"}, {"n": "2"}], [{"n": "3"}]]


@pytest.mark.parametrize("rules", [None, {"AbsoluteUrl": "$.next"}])
def test_a_page_in_another_encoding_is_read_by_its_charset_or_refused(fetch, server, copier, rules):
    page = '{"name": "Zoë"}'.encode("latin-1")
    in_turn(server, page, (200, page, {"Content-Type": "application/json; charset=iso-8859-1"}))
    assert "isn't valid UTF-8" in fetch(rules).message
    assert fetch(rules).message == ""
    assert copier.near.read_text("box/out") == '{"name":"Zoë"}\n'


def test_later_pages_help_to_decide_the_columns(copier, server):
    in_turn(server, {"v": [{"price": 1}], "next": "/2"}, {"v": [{"price": 1.5, "note": "new"}]})
    paging = {"paginationRules": {"AbsoluteUrl": "$.next"}, "requestInterval": "00:00:00"}
    factory = copier.prepare(
        service("RestService", url=server.url),
        ("Far", "RestResource", {}, paging),
        copier.file("Parquet"),
        translator={"collectionReference": "$.v"},
    )
    assert factory.run("Main").message == ""
    written = pq.read_table(io.BytesIO(copier.near.read_bytes("box/out")))
    assert written.to_pydict() == {"price": [1.0, 1.5], "note": [None, "new"]}
