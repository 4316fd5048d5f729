"""The run log keeps no secrets, so a rerun reads them again, does without, or is refused."""

import pytest

from headrace.errors import HeadraceError
from tests.orchestration.reruns import API, called, failing, post, recovered
from tests.support.factories import execute, for_each, pipeline, set_variable

SECURE = {"secureOutput": True}
REPLY = {"id": "7", "token": "abcdefghijklmnop"}
TOKEN = "@activity('Get').output.token"


def secrets_logged(factory):
    stored = factory.host.runtime.log.storage.scan("")
    return [each.key for each in stored if REPLY["token"].encode() in each.value]


@pytest.mark.parametrize("policy", [None, SECURE])
@pytest.mark.parametrize(
    ("path", "more"),
    [
        ("secret", {"method": "GET"}),
        ("oauth2/token", {}),
        ("issue", {"body": "grant_type=client_credentials"}),
    ],
)
def test_a_read_or_a_token_request_is_made_again(build, path, more, policy):
    steps = [
        post("Get", path=path, policy=policy, **more),
        set_variable("Hold", "v", TOKEN, "Get"),
        post("First", "Hold", body=TOKEN),
        post("Use", "First", body="@variables('v')"),
    ]
    factory = build(pipeline(*steps, variables={"v": "String"}))
    factory.mock_url(f"{API}/{path}", REPLY)
    factory.rerun(failing(factory, "use"), from_failed=True)
    assert factory.requests[-1].body.decode() == REPLY["token"]
    assert (called(factory), secrets_logged(factory)) == ([path, "use"], [])


@pytest.mark.parametrize("policy", [None, SECURE])
@pytest.mark.parametrize("read", [TOKEN, "@variables('v')"])
@pytest.mark.parametrize("parent", [False, True])
def test_another_request_is_sent_again_only_if_allowed(build, policy, read, parent):
    steps = [
        post("Get", policy=policy),
        set_variable("Hold", "v", TOKEN, "Get"),
        post("Use", "Hold", body=read),
    ]
    work = pipeline(*steps, variables={"v": "String"})
    factory = build({"Main": pipeline(execute("Call", "Work")), "Work": work} if parent else work)
    factory.mock_url(f"{API}/get", REPLY)
    run = failing(factory, "use")
    with pytest.raises(HeadraceError, match="'Use' needs a secret that 'Get' gave"):
        factory.rerun(run, from_failed=True)
    assert called(factory) == []
    assert recovered(factory, run, allow_repeat=["Get"]) == ("Succeeded", ["get", "use"])


@pytest.mark.parametrize("policy", [None, SECURE])
def test_a_secret_that_nothing_needs_any_more_is_done_without(build, policy):
    body = [
        post("Get", policy=policy),
        set_variable("Hold", "v", TOKEN, "Get"),
        post("Use", "Hold", body="@variables('v')"),
        post("End", "Use", "end/@{item()}"),
    ]
    factory = build(pipeline(for_each("Loop", [1, 2], *body), variables={"v": "String"}))
    factory.mock_url(f"{API}/get", REPLY)
    assert recovered(factory, failing(factory, "end/2")) == ("Succeeded", ["end/2"])


def test_the_part_of_a_reply_that_is_not_masked_is_kept(build):
    factory = build(pipeline(post("Get"), post("Use", "Get", "@{activity('Get').output.id}")))
    factory.mock_url(f"{API}/get", REPLY, headers={"Set-Cookie": "affinity=1"})
    assert recovered(factory, failing(factory, "7")) == ("Succeeded", ["7"])


@pytest.mark.parametrize("count", [2, 70])
def test_a_mask_is_never_sent_for_a_secret(build, count):
    loop = for_each(
        "Loop", "@range(0, pipeline().parameters.n)", post("Use", body=TOKEN), after="Get"
    )
    main = pipeline(post("Get", policy=SECURE), loop, post("End", "Loop"), parameters={"n": "int"})
    factory = build(main)
    factory.mock_url(f"{API}/get", REPLY)
    run = factory.rerun(failing(factory, "end", n=1), from_failed=True, n=count)
    assert ('--allow-repeat "Get"' in run.message, called(factory)) == (True, [])


def test_a_secret_made_at_random_is_not_made_again_unasked(build):
    make = set_variable("Make", "v", "@guid()", policy=SECURE)
    steps = [post(name, "Make", body="@variables('v')") for name in ("Set", "Store")]
    factory = build(pipeline(make, *steps, variables={"v": "String"}))
    with pytest.raises(HeadraceError, match="'Store' needs a secret that 'Make' gave"):
        factory.rerun(failing(factory, "store"), from_failed=True)


def test_a_secure_parameter_is_given_again(build):
    use = post("Use", body="@pipeline().parameters.pin")
    factory = build(pipeline(use, parameters={"pin": "SecureString"}))
    run = failing(factory, "use", pin="8642")
    with pytest.raises(HeadraceError, match="Give it again: -p pin=VALUE"):
        factory.rerun(run, from_failed=True)
    factory.rerun(run, from_failed=True, pin="8642")
    assert factory.requests[-1].body == b"8642"
