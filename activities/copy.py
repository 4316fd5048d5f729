"""The Copy activity."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

import msgspec

from headrace.copying.logs import Log, logging_to
from headrace.copying.settings import CopySettings
from headrace.copying.translator import Translator, check_additions, check_structure
from headrace.datasets import DATASET_TYPES
from headrace.definitions import shapes
from headrace.errors import HeadraceError, Problem
from headrace.formats import LEGACY_DATASETS
from headrace.rows.threads import REMOTE_WORKERS
from headrace.runs.calls import Call, Review, Split
from headrace.runs.records import Failure
from headrace.runs.system import timestamp
from headrace.values import Json, JsonObject, find_name, member

if TYPE_CHECKING:
    from headrace.copying.job import Job
    from headrace.copying.shares import State

Settings = CopySettings

_SIDES: dict[Literal["source", "sink"], str] = {"source": "inputs", "sink": "outputs"}
_LOG_COLUMNS = ("Timestamp", "Level", "OperationName", "OperationItem", "Message")


def check(review: Review) -> Iterator[Problem]:
    properties, where = review.activity.properties, review.activity.properties_where
    types = []
    for role, side in _SIDES.items():
        references = member(properties, side)
        if isinstance(references, list) and not references:
            yield Problem(review.activity.where / side, f"A Copy needs a {role} dataset.")
        elif isinstance(references, list):
            options = member(properties, role)
            yield from review.check_use(references[0], role, options, where / role)
            yield from check_structure(dataset := review.dataset(references[0]))
            if dataset and find_name(dataset.type, DATASET_TYPES):
                types.append(find_name(dataset.type, ("Binary", *LEGACY_DATASETS)))
    if "Binary" in types and None in types:
        yield Problem(where, "A Binary dataset can only be copied to or from another Binary one.")
    yield from check_additions(member(properties, "source"), where / "source")
    if isinstance(translator := member(properties, "translator"), dict):
        yield from shapes.check(Translator, translator, where / "translator")


def run(settings: Settings, call: Call) -> JsonObject | Split:
    from headrace.copying import shares

    if not (settings.inputs and settings.outputs):
        raise HeadraceError("A Copy needs a source dataset and a sink dataset.")
    if call.state is None:
        start = datetime.now(UTC)
        with _job(settings, call) as (job, log):
            job.run()
        # A share has as many files under way as a whole copy would.
        at_once = job.most_workers and max(1, job.most_workers // REMOTE_WORKERS)
        state = shares.State(job.tally, start, job.types, at_once, log.folder, job.shared_folder)
        left = [shares.Share(files) for files in job.shares]
    else:
        state = msgspec.convert(call.state, shares.State)
        state.tally.add(msgspec.convert(call.results, list[shares.Tally]))
        doomed = shares.cut(state.tally.take_doomed(), lambda file: file.name)
        left = [shares.Share(files, delete=True) for files in doomed]
    if left:
        return Split(msgspec.to_builtins(left), msgspec.to_builtins(state), state.at_once)
    if state.place:
        call.attempt.delivered(state.place)
    return _output(settings, state)


def run_share(settings: Settings, call: Call, work: Json) -> Json:
    from headrace.copying.shares import Share

    share = msgspec.convert(work, Share)
    with _job(settings, call) as (job, _):
        (job.remove if share.delete else job.run)(share.files)
    return msgspec.to_builtins(job.tally)


def failure_output(failure: Failure) -> JsonObject:
    """Pipelines log `output.errors[0].Message` on their failure paths."""
    return {
        "errors": [{"Code": failure.error_code, "Message": failure.message}],
        "executionDetails": [{"status": "Failed"}],
    }


@contextmanager
def _job(settings: Settings, call: Call) -> Iterator[tuple[Job, Log]]:
    from headrace.copying.job import Job

    source = call.use(settings.inputs[0], settings.source, call.where / "source")
    sink = call.use(settings.outputs[0], settings.sink, call.where / "sink")
    folder = f"copyactivity-logs/{call.dispatch.record.activity_name}"
    with logging_to(settings.log_location(), folder, _LOG_COLUMNS, call) as log:
        yield Job(settings, source, sink, log, call.where), log


def _output(settings: Settings, state: State) -> JsonObject:
    tally, elapsed = state.tally, max(0, (datetime.now(UTC) - state.start).total_seconds())
    output: JsonObject = {"dataRead": 0, "dataWritten": 0} | tally.counters
    output.pop("dataToRead", None)
    if settings.enable_skip_incompatible_row and "rowsRead" in output:
        output.setdefault("rowsSkipped", 0)
    if state.log_folder:
        output["logFilePath"] = f"{state.log_folder}/"
    return output | {
        "copyDuration": round(elapsed),
        "throughput": round(output["dataRead"] / 1000 / max(elapsed, 0.001), 3),
        "errors": [],
        "sourcePeakConnections": tally.workers,
        "sinkPeakConnections": tally.workers,
        "usedParallelCopies": tally.workers,
        "usedDataIntegrationUnits": 0,
        "effectiveIntegrationRuntime": "Headrace",
        "durationInQueue": {"integrationRuntimeQueue": 0},
        "dataConsistencyVerification": {
            "VerificationResult": "Verified"
            if settings.validate_data_consistency
            else "NotVerified",
            "InconsistentData": "Skipped" if tally.skipped_inconsistent else "None",
        },
        "executionDetails": [
            {
                "source": {"type": state.types[0]},
                "sink": {"type": state.types[1]},
                "status": "Succeeded",
                "start": timestamp(state.start),
                "duration": round(elapsed),
                "usedParallelCopies": tally.workers,
                "detailedDurations": {"queuingDuration": 0, "transferDuration": round(elapsed)},
            }
        ],
    }
