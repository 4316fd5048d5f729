"""A key that is a near miss for one of ADF's is a problem, and the right key is suggested."""

import json

import pytest

from headrace.config import Config
from headrace.definitions.layouts import load_factory
from headrace.errors import DefinitionError
from headrace.validation import Validator
from tests.support.factories import (
    activity,
    for_each,
    pipeline,
    reference,
    service,
    vault_secret,
    wait,
    web,
    write_factory,
)

LOOKUP = activity(
    "Read",
    "Lookup",
    source={"type": "JsonSource"},
    dataset=reference("File", "Dataset"),
    firstRowOnly=False,
)
MAIN = pipeline(
    web("First", {"value": "@pipeline().parameters.url", "type": "Expression"}),
    for_each("Loop", [1], wait("Inner"), after="First"),
    activity("Pick", "Switch", on="a", cases=[{"value": "a", "activities": [wait("Case")]}]),
    web("Last", policy={"secureInput": False}),
    LOOKUP,
    parameters={"url": ("String", "https://example.com")},
    concurrency=1,
)
FILE = service("Json", location={"type": "AzureBlobStorageLocation", "container": "in"}) | {
    "linkedServiceName": reference("Lake", "LinkedService")
}
DAILY = service("ScheduleTrigger", recurrence={"frequency": "Day", "startTime": "2030-01-01"}) | {
    "runtimeState": "Started",
    "pipelines": [{"pipelineReference": {"referenceName": "Main"}}],
}


@pytest.fixture
def folder(tmp_path):
    services = {
        "Lake": service("AzureBlobStorage", connectionString=vault_secret("lake")),
        "Vault": service("AzureKeyVault", baseUrl="https://example.vault.azure.net"),
    }
    settings = {"globalParameters": {"a": {"type": "string", "value": "b"}}}
    files = {
        "trigger/Daily.json": json.dumps({"name": "Daily", "properties": DAILY}),
        "factory/f.json": json.dumps({"name": "f", "properties": settings}),
    }
    return write_factory(tmp_path / "factory", MAIN, {"File": FILE}, services, files)


def messages(folder):
    validator = Validator(load_factory(folder), Config())
    verdict = validator.verdict("Main")
    return " ".join(p.message for p in [*verdict.problems, *validator.unreported([verdict])])


@pytest.mark.parametrize(
    ("file", "key", "slip", "occurrence"),
    [
        ("pipeline/Main", "properties", "propertes", 0),
        ("pipeline/Main", "name", "nmae", 0),
        *(("pipeline/Main", "activities", "activites", n) for n in range(3)),
        ("pipeline/Main", "concurrency", "concurency", 0),
        ("pipeline/Main", "defaultValue", "default_value", 0),
        *(("pipeline/Main", "dependsOn", "dependOn", n) for n in range(3)),
        ("pipeline/Main", "dependencyConditions", "dependencyCondition", 0),
        ("pipeline/Main", "typeProperties", "typeProperty", 0),
        ("pipeline/Main", "policy", "polciy", 0),
        ("pipeline/Main", "secureInput", "secureInputs", 0),
        ("pipeline/Main", "firstRowOnly", "firstRowOnyl", 0),
        ("pipeline/Main", "referenceName", "refrenceName", 0),
        ("pipeline/Main", "value", "vaule", 0),
        ("dataset/File", "linkedServiceName", "linkedService", 0),
        ("dataset/File", "location", "locaton", 0),
        ("dataset/File", "parameters", "paramters", 0),
        ("linkedService/Lake", "typeProperties", "typeProperies", 0),
        ("linkedService/Lake", "secretName", "secretNam", 0),
        ("trigger/Daily", "runtimeState", "runtimeStatus", 0),
        ("trigger/Daily", "pipelines", "piplines", 0),
        ("factory/f", "globalParameters", "globalParameter", 0),
        ("factory/f", "value", "values", 0),
    ],
)
def test_the_right_key_is_suggested(folder, file, key, slip, occurrence):
    assert messages(folder) == ""
    parts = (path := folder / f"{file}.json").read_text("utf-8").split(f'"{key}"')
    parts[occurrence : occurrence + 2] = [f'"{slip}"'.join(parts[occurrence : occurrence + 2])]
    path.write_text(f'"{key}"'.join(parts), "utf-8")
    assert f"'{slip}'" in messages(folder)
    assert f"Did you mean '{key}'?" in messages(folder)


def test_it_stops_a_run(build):
    factory = build(pipeline(wait("A"), wait("B") | {"dependOn": [{"activity": "A"}]}))
    with pytest.raises(DefinitionError, match=r"mean 'dependsOn'.*activities\[1\]\.dependOn"):
        factory.run("Main")


def test_other_keys_and_other_letter_cases_are_admitted(tmp_path):
    step = wait("A") | {"UserProperties": [], "comment": "Ours"}
    write_factory(tmp_path, pipeline(step, lastPublishTime="2030-01-01", Annotations=[]))
    assert messages(tmp_path) == ""
