"""What the tests of reruns share."""

from headrace.local.workspace import Workspace
from tests.support.factories import web, write_factory

API = "https://api.example.com"


def post(name, after=None, path=None, **more):
    return web(name, f"{API}/{path or name.lower()}", after, **more)


def called(factory):
    """The paths requested since the last look."""
    paths = [request.url.removeprefix(f"{API}/") for request in factory.requests]
    factory.requests.clear()
    return paths


def failing(factory, *paths, times=1, **parameters):
    """A run of Main in which those paths fail."""
    for path in paths:
        factory.mock_url(f"{API}/{path}", status=500, times=times)
    run = factory.run("Main", **parameters)
    assert run.status == "Failed"
    called(factory)
    return run


def recovered(factory, run, **how):
    """The status of a rerun from failure, and what it requested."""
    return factory.rerun(run, from_failed=True, **how).status, called(factory)


def edit(factory, pipelines):
    runtime, folder = factory.host.runtime, factory.host.runtime.factory.folder
    for file in folder.glob("pipeline/*.json"):
        file.unlink()
    edited = Workspace(write_factory(folder, pipelines), folder.with_name("sandbox"))
    runtime.replace_definitions(edited.factory, runtime.config)
    edited.close()
