"""The console's page, and what it reads beyond ADF's API. Other programs mustn't rely on these."""

from contextlib import suppress
from itertools import islice

from starlette.responses import HTMLResponse, Response

from headrace import alerts
from headrace.console import bundle, catalogue, outlines, probes, progress
from headrace.console.outlines import Outline
from headrace.console.samples import Sample
from headrace.errors import HeadraceError
from headrace.runs.records import ActivityRun, changed
from headrace.runs.runtime import Runtime
from headrace.values import JsonObject

from .endpoints import REPLY_HEADERS, Endpoint
from .queries import Count
from .runs import in_adf_s_shape


def page(path: str, *, authoring: bool) -> Endpoint:
    def show() -> Response:
        html, policy = bundle.document(authoring=authoring)
        guarded = {"Content-Security-Policy": policy, "Referrer-Policy": "strict-origin"}
        return HTMLResponse(html, headers=REPLY_HEADERS | guarded)

    return Endpoint("GET", path, show)


def pipeline(runtime: Runtime, name: str) -> Outline:
    return outlines.current_pipeline(runtime, name)


def flow(runtime: Runtime, name: str) -> Outline:
    from headrace.console import flows

    return flows.outline(runtime, name)


def preview_step(runtime: Runtime, name: str, step: str, body: dict[str, str]) -> Sample:
    from headrace.console import flows

    return flows.preview(runtime, name, step, body)


def run_outline(runtime: Runtime, run: str) -> Outline:
    found = runtime.log.run(run)
    with suppress(HeadraceError):  # The run's records are worth showing without its graph.
        return outlines.pinned_pipeline(runtime, found.definitions, found.pipeline_name)
    return Outline(name=found.pipeline_name)


def run_progress(runtime: Runtime, run: str, body: dict[str, int] | None = None) -> JsonObject:
    found = runtime.log.run(run)
    return {
        "run": in_adf_s_shape(found),
        "glances": progress.glances(runtime.log, found, body or {}),
        "alerts": alerts.deliveries(runtime.log.storage, run),
        "now": runtime.engine.now(),
    }


def iterations(
    runtime: Runtime,
    run: str,
    scope: str,
    loop: str,
    most: Count,
    start: int = 0,
    failed: bool = False,
) -> list[progress.Iteration]:
    found = progress.iterations(
        runtime.log, runtime.log.run(run), scope, loop, start, failed=failed
    )
    return list(islice(found, most))


def activity_run(runtime: Runtime, run: str, activity_run: str, scope: str) -> ActivityRun:
    return progress.activity_run(runtime.log, runtime.log.run(run), scope, activity_run)


def try_connection(
    runtime: Runtime, name: str, body: JsonObject | None = None
) -> probes.ConnectionTest:
    found = probes.try_connection(probes.link_to(runtime, name, body or {}))
    return changed(found, message=runtime.links.redactor.redact(found.message))


def preview_dataset(runtime: Runtime, name: str, body: JsonObject | None = None) -> Sample:
    return probes.preview(runtime, runtime.factory, name, body or {})


ENDPOINTS = [
    Endpoint("GET", "/about", catalogue.about),
    Endpoint("GET", "/pipelines", catalogue.pipelines),
    Endpoint("GET", "/datasets", catalogue.datasets),
    Endpoint("GET", "/services", catalogue.services),
    Endpoint("GET", "/pipeline", pipeline),
    Endpoint("GET", "/flows", catalogue.data_flows),
    Endpoint("GET", "/flow", flow),
    Endpoint("POST", "/flow/preview", preview_step),
    Endpoint("POST", "/service/test", try_connection),
    Endpoint("POST", "/dataset/preview", preview_dataset),
    Endpoint("GET", "/runs/{run:uuid}/outline", run_outline),
    Endpoint("POST", "/runs/{run:uuid}/progress", run_progress),
    Endpoint("GET", "/runs/{run:uuid}/iterations", iterations),
    Endpoint("GET", "/runs/{run:uuid}/activities/{activity_run:uuid}", activity_run),
]
