"""A slip in headrace.toml, or a policy that isn't implemented, never passes silently."""

import pytest

from headrace.errors import DefinitionError
from tests.layouts.writing import csv_dataset, lookup, problems, report
from tests.support.factories import pipeline, service, wait, write_factory

PIPELINES = {"Reads": pipeline(lookup("Read", "File")), "Waits": pipeline(wait("Pause"))}
DATASETS = {"File": csv_dataset("Storage", "a.csv")}
SERVICES = {"Storage": service("AzureBlobFS")}


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("linkedServices.Gone.sandbox = 'x'", "There is no linked service 'Gone' to bind."),
        ("[[mocks]]\nactivity = 'Puase'", "No pipeline has an activity 'Puase'. Did you mean"),
        ("functions.CreateManifst.linkedService = 'Storage'", "No function 'CreateManifst' is"),
        ("functions.CreateManifest.output = 'x'", "The property 'output' isn't supported."),
        (
            "[functions.ResizeImages]\nblobTriger = 'in'\nlinkedService = 'Storage'",
            "The property 'blobTriger' isn't supported. Did you mean 'blobTrigger'?",
        ),
    ],
)
def test_a_name_that_leads_nowhere_is_reported(tmp_path, toml, message):
    found = report(write_factory(tmp_path, PIPELINES, DATASETS, SERVICES, {"headrace.toml": toml}))
    (problem,) = found["otherProblems"]
    assert (problem["file"], problem["message"][: len(message)]) == ("headrace.toml", message)
    assert all(each["runnable"] for each in found["pipelines"])


def test_a_misspelt_binding_stops_the_pipelines_that_would_miss_it(build):
    toml = {"headrace.toml": "linkedServices.Storge.url = 'https://dev.dfs.core.windows.net'"}
    factory = build(PIPELINES, DATASETS, SERVICES, toml)
    assert factory.run("Waits").status == "Succeeded"
    with pytest.raises(DefinitionError, match=r"'Storge' to bind\. Did you mean 'Storage'"):
        factory.run("Reads")


@pytest.mark.parametrize(
    "toml",
    [
        "linkedServices.Lake.url = 'http://127.0.0.1:1/dev'",
        "sandbox.linkedServices.Lake.url = 'https://dev.dfs.core.windows.net'",
    ],
)
def test_a_local_binding_of_any_unknown_name_stops_the_unbound_services(build, toml):
    factory = build(PIPELINES, DATASETS, SERVICES, {"headrace.toml": toml})
    assert factory.run("Waits").status == "Succeeded"
    with pytest.raises(DefinitionError, match="no linked service 'Lake' to bind"):
        factory.run("Reads")


def test_a_pipeline_s_own_policy(tmp_path):
    policies = {
        "Usual": {"elapsedTimeMetric": {"duration": "0.00:10:00"}, "cancelAfter": {}},
        "Cancels": {"cancelAfter": {"duration": "0.00:10:00"}},
    }
    pipelines = {name: pipeline(wait("W"), policy=policy) for name, policy in policies.items()}
    refusal = ("$.properties.policy.cancelAfter", "The property 'cancelAfter' isn't supported.")
    assert problems(write_factory(tmp_path, pipelines)) == {
        "Usual": [],
        "Cancels": [("pipeline/Cancels.json", *refusal)],
    }
