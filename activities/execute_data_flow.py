"""The ExecuteDataFlow activity."""

import re
from collections.abc import Iterator
from dataclasses import replace

from headrace.definitions.data_flow import FlowReference
from headrace.definitions.shapes import Shape
from headrace.errors import Problem
from headrace.runs.calls import Call, Review
from headrace.values import Json, JsonObject, member


class CacheSinks(Shape):
    first_row_only: bool = False


class Settings(Shape):
    # These size, log and stage the work of a Spark cluster.
    harmless = (
        *("compute", "integrationRuntime", "traceLevel", "staging"),
        *("runConcurrently", "sourceStagingConcurrency", "continuationSettings"),
    )

    dataflow: FlowReference
    continue_on_error: bool = False
    cache_sinks: CacheSinks | None = None


def check(review: Review) -> Iterator[Problem]:
    reference = member(review.activity.properties, "dataflow")
    yield from review.check_data_flow(reference, review.activity.properties_where / "dataflow")


def run(settings: Settings, call: Call) -> JsonObject:
    from headrace.dataflow.running.job import run_flow

    written = member(member(call.written(), "dataflow"), "parameters")
    parameters = {
        name: _kept_as_text(value, member(written, name))
        for name, value in settings.dataflow.parameters.items()
    }
    return run_flow(
        replace(settings.dataflow, parameters=parameters),
        call,
        continue_on_error=settings.continue_on_error,
        first_row_only=bool(settings.cache_sinks and settings.cache_sinks.first_row_only),
    )


def _kept_as_text(value: Json, written: Json) -> Json:
    """`'@{…}'` passes a string, so a quote in that string mustn't end it and start code."""
    template = member(written, "value", written)
    if not (isinstance(template, str) and re.fullmatch(r"'([^'@]|@\{[^{}]*\})*'", template)):
        return value
    escaped = re.sub(r"(?s)(\\.)|['\\]", lambda found: found[1] or f"\\{found[0]}", value[1:-1])
    return f"'{escaped}'"
