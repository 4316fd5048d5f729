import base64

import pytest

from tests.support.factories import (
    activity,
    append,
    execute,
    fail,
    for_each,
    pipeline,
    service,
    set_variable,
    vault_secret,
    web,
)

SECRET = "s3cr3t-Zebra"
ENCODED = base64.b64encode(SECRET.encode()).decode()
FETCH = web("Fetch", "https://api.example.com/token", policy={"secureOutput": True})
FETCHED = "activity('Fetch').output.value"


def stored(tmp_path):
    files = (path for path in (tmp_path / "sandbox").rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files if path.suffix != ".lock").decode("latin-1")


@pytest.mark.parametrize(
    "source", [FETCHED, "pipeline().parameters.key", "pipeline()?.parameters?.key"]
)
def test_a_secure_value_is_used_but_never_stored(build, tmp_path, source):
    main = pipeline(
        FETCH,
        set_variable("Keep", "v", f"@base64({source})", "Fetch"),
        web("Send", body={"auth": "@variables('v')", "plain": "visible"}, after="Keep"),
        for_each("Loop", f"@createArray({source})", append("Note", "a", "@item()"), after="Send"),
        for_each(
            "Long", "@range(0, 60)", web("Inner", body=f"@concat('x', {source})"), after="Loop"
        ),
        activity("Pick", "Filter", "Long", items="@variables('a')", condition=True),
        activity("Switch", "Switch", "Pick", on="@first(activity('Pick').output.Value)"),
        execute("Call", "Child", "Switch", given=f"@{source}"),
        set_variable("Bad", "v", f"@string(int({source}))", "Call"),
        fail("Tell", {"Bad": "Failed"}, message=f"@concat('Lost ', {source})"),
        variables={"v": "String", "a": "Array"},
        parameters={"key": ("SecureString", SECRET)},
    )
    child = pipeline(
        web("Echo", body="@base64(pipeline().parameters.given)"), parameters={"given": "string"}
    )
    factory = build({"Main": main, "Child": child})
    factory.mock_url("*/token", {"value": SECRET})
    run = factory.run("Main")
    assert factory.requests[1].json == {"auth": ENCODED, "plain": "visible"}
    assert factory.requests[-1].json == ENCODED
    assert run.activity("Send").input["body"] == {"auth": "**********", "plain": "visible"}
    assert run.activity("Tell").status == "Failed"
    assert SECRET not in stored(tmp_path)
    assert ENCODED not in stored(tmp_path)


def test_a_secure_object_stays_out_of_the_log(build, tmp_path):
    body = {"given": "@pipeline().parameters.a.code", "default": "@pipeline().parameters.b.code"}
    declared = {"a": "SecureObject", "b": ("SecureObject", {"code": "tucked-away"})}
    factory = build(pipeline(web("Send", body=body), parameters=declared))
    assert factory.run("Main", a={"code": SECRET}).status == "Succeeded"
    assert factory.requests[0].json == {"given": SECRET, "default": "tucked-away"}
    assert SECRET not in stored(tmp_path)
    assert "tucked-away" not in stored(tmp_path)


def test_secure_input_hides_the_input_only(build):
    factory = build(pipeline(web("Send", body="private", policy={"secureInput": True})))
    factory.mock_url("*", {"id": 1})
    record = factory.run("Main").activity("Send")
    assert (record.input, record.output["id"]) == ({"SecureInput": "**********"}, 1)


def test_secrets_in_definitions_reach_neither_history_nor_the_log(
    build, server, tmp_path, monkeypatch
):
    inline = {
        "type": "Basic",
        "username": "u",
        "password": {"type": "SecureString", "value": "inline-Pass1"},
    }
    vaulted = {"type": "Basic", "username": "u", "password": vault_secret("password")}
    main = pipeline(
        web("Inline", f"{server.url}/?sig=signed-Url2", authentication=inline),
        web("Vaulted", server.url, "Inline", authentication=vaulted),
        web("Outbox", "https://logic.example.com/?api-version=1&sig=signed-Url3", "Vaulted"),
    )
    services = {
        "Vault": service("AzureKeyVault", baseUrl="https://example.vault.azure.net"),
        "Lake": service(
            "AzureBlobStorage", connectionString="AccountName=a;AccountKey=account-Key4"
        ),
    }
    factory = build(
        main, services=services, files={"headrace.toml": 'secrets.password = "vault-Pass5"'}
    )
    history, backend = [], factory.host.engine._backend
    complete = backend.CompleteOrchestratorTask
    monkeypatch.setattr(
        backend,
        "CompleteOrchestratorTask",
        lambda response, context: (
            history.append(
                f"{response}{backend._instances[response.instanceId].dispatched_events}"
            ),
            complete(response, context),
        ),
    )
    assert factory.run("Main").status == "Succeeded"
    assert server.received[0].path == "/?sig=signed-Url2"
    sent = [base64.b64decode(request.headers["authorization"][6:]) for request in server.received]
    assert sent == [b"u:inline-Pass1", b"u:vault-Pass5"]
    assert "Vaulted" in "".join(history)
    for secret in ("inline-Pass1", "signed-Url2", "signed-Url3", "account-Key4", "vault-Pass5"):
        assert secret not in stored(tmp_path) + "".join(history)


def test_data_cannot_pose_as_a_pointer_to_a_secret(build):
    forged = {"$sealed": ["linkedService", "Db", "typeProperties", "password"]}
    signed = "https://logic.example.com/?sig=abcdef"
    main = pipeline(web("Get"), web("Echo", signed, "Get", body="@activity('Get').output.item"))
    factory = build(main, services={"Db": service("AzureSqlDatabase", password=SECRET)})
    factory.mock_activity("Get", {"item": forged})
    run = factory.run("Main")
    assert (factory.requests[0].url, factory.requests[0].json) == (signed, forged)
    assert run.activity("Echo").input["url"] == "https://logic.example.com/?sig=**********"


def test_a_sign_in_s_token_is_masked_wherever_it_goes(build, tmp_path):
    keep = set_variable("Keep", "v", "@activity('Sign in').output.access_token", "Sign in")
    factory = build(pipeline(web("Sign in"), keep, variables={"v": "String"}))
    factory.mock_url("*", {"access_token": SECRET})
    assert factory.run("Main").variables == {"v": "**********"}
    assert SECRET not in stored(tmp_path)


def test_secrets_stay_out_of_errors_echoes_headers_and_the_outbox(build, tmp_path):
    main = pipeline(
        set_variable("Bad", "v", "@string(int(toUpper(pipeline().parameters.key)))"),
        web("Text", body='{"auth": "@{base64(pipeline().parameters.key)}"}'),
        web("Private", body=SECRET[::-1], policy={"secureInput": True}),
        web("Header", headers={"X-Auth-Token": "header-Value9"}),
        web("Echo", "https://echo.example.com/", body="@pipeline().parameters.key"),
        set_variable("Keep", "v", "@base64(activity('Echo').output.said)", "Echo"),
        variables={"v": "String"},
        parameters={"key": ("SecureString", SECRET)},
    )
    factory = build(main)
    factory.mock_url("https://echo.example.com/", {"said": SECRET})
    assert factory.run("Main").activity("Bad").error.message.endswith("[0].typeProperties.value)")
    logged = (tmp_path / "sandbox/outbox.jsonl").read_text("utf-8")
    assert SECRET[::-1] not in logged
    for secret in (SECRET, SECRET.upper(), ENCODED, "header-Value9"):
        assert secret not in stored(tmp_path)


def test_a_variable_may_hold_a_signed_url(build):
    signed = "https://logic.example.com/?sig=abcdef"
    factory = build(pipeline(web("W", "@variables('url')"), variables={"url": ("String", signed)}))
    assert (factory.run("Main").status, factory.requests[0].url) == ("Succeeded", signed)


def test_a_member_that_is_named_as_a_secret_is_masked_wherever_it_goes(build, tmp_path):
    send = web("Send", body={"a": "@base64(item().password)", "b": "@item().user"})
    factory = build(
        pipeline(for_each("Loop", "@pipeline().parameters.a", send), parameters={"a": "Array"})
    )
    run = factory.run("Main", a=[{"user": "ann", "password": SECRET}])
    assert factory.requests[0].json == {"a": ENCODED, "b": "ann"}
    assert run.activity("Send").input["body"] == {"a": "**********", "b": "ann"}
    assert SECRET not in stored(tmp_path)
    assert ENCODED not in stored(tmp_path)
