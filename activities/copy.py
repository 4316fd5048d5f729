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
from headrace.datasets.base import Use
from headrace.definitions import shapes
from headrace.errors import HeadraceError, Problem
from headrace.formats import LEGACY_DATASETS
from headrace.rows.threads import REMOTE_WORKERS
from headrace.runs.calls import Call, Pending, Review, Split
from headrace.runs.kept_files import KeptFile, why_kept
from headrace.runs.records import Failure, changed
from headrace.runs.system import timestamp
from headrace.values import Json, JsonObject, find_name, member

if TYPE_CHECKING:
    from headrace.copying.inputs import Inputs
    from headrace.copying.job import Job
    from headrace.copying.shares import Share, State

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
    from headrace.copying.inputs import AlreadyDelivered

    if not (settings.inputs and settings.outputs):
        raise HeadraceError("A Copy needs a source dataset and a sink dataset.")
    if call.state is None:
        try:
            state, left, inputs = _begin(settings, call)
        except AlreadyDelivered as earlier:
            return earlier.output
    else:
        state, left = msgspec.convert(call.state, shares.State), []
        inputs = _inputs(call, *_ends(settings, call))
        call.work.update()  # So that its record goes once it has succeeded.
        if not state.output:
            state.tally.add(msgspec.convert(call.results, list[shares.Tally]))
    if not (left or state.output):
        left = _conclude(settings, call, state, inputs)
    if left:
        return Split(msgspec.to_builtins(left), msgspec.to_builtins(state), state.at_once)
    for place in state.places:
        call.attempt.delivered(place)
    assert state.output
    return state.output


def run_share(settings: Settings, call: Call, work: Json) -> Json:
    from headrace.copying.shares import Share

    share, ends = msgspec.convert(work, Share), _ends(settings, call)
    inputs = _inputs(call, *ends, share.name_id)
    if share.deletes:
        inputs.remove([share.deletes], call.attempt)
        return None
    with _job(settings, call, ends, inputs) as (job, _):
        job.run(share.files)
    return msgspec.to_builtins(job.tally)


def failure_output(failure: Failure) -> JsonObject:
    """Pipelines log `output.errors[0].Message` on their failure paths."""
    return {
        "errors": [{"Code": failure.error_code, "Message": failure.message}],
        "executionDetails": [{"status": "Failed"}],
    }


def _begin(settings: Settings, call: Call) -> tuple[State, list[Share], Inputs]:
    """Copy everything, or else cut the files into shares."""
    from headrace.copying.shares import Share, State

    start, ends = datetime.now(UTC), _ends(settings, call)
    inputs = _inputs(call, *ends)

    def state() -> State:
        # A share has as many files under way as a whole copy would.
        at_once = job.most_workers and max(1, job.most_workers // REMOTE_WORKERS)
        return State(
            tally=job.tally,
            start=start,
            types=job.types,
            at_once=at_once,
            log_folder=log.folder,
            places=[job.shared_folder] if job.shared_folder else list(call.attempt.places),
            deletes=job.deletes if job.moved else None,
            source=job.moved.key if job.moved else "",
            reread_by=job.moved.job if job.moved else "",
            warnings=inputs.warnings,
        )

    def go_on_if_lost() -> None:
        call.attempt.will_return(lambda: Pending(msgspec.to_builtins(state()), 0))

    try:
        with _job(settings, call, ends, inputs) as (job, log):
            job.run(
                written_source=lambda: member(call.written(), "source"), before_commit=go_on_if_lost
            )
    except Exception:
        inputs.take_back()
        raise
    return state(), [Share(files, inputs.name_id) for files in job.shares], inputs


def _conclude(settings: Settings, call: Call, state: State, inputs: Inputs) -> list[Share]:
    """Everything is copied, so remove the sources. Gives the shares, if there are many."""
    from headrace.copying import shares

    state.output, removals = _output(settings, state), inputs.replacements()
    copied, state.tally.copied = state.tally.copied, []
    kept = {}
    if copied and state.tally.counters.get("rowsSkipped"):
        kept[state.source] = [KeptFile(file.path, file.etag, state.reread_by) for file in copied]
        state.output["warnings"] = [*state.warnings, why_kept("deleted")]
    elif state.deletes and copied:
        removals.append(changed(state.deletes, files=copied))
    if removals or kept:
        inputs.deliver(removals, kept, state.output, state.places)
    if len(removals) == 1 and not removals[0].files[0].to and shares.is_many(removals[0].files):
        return shares.cut_deletes(removals[0])
    inputs.remove(removals, call.attempt)
    return []


def _ends(settings: Settings, call: Call) -> tuple[Use, Use]:
    source = call.use(settings.inputs[0], settings.source, call.where / "source")
    return source, call.use(settings.outputs[0], settings.sink, call.where / "sink")


def _inputs(call: Call, source: Use, sink: Use, name_id: str = "") -> Inputs:
    from headrace.copying.inputs import Inputs

    return Inputs(call.work, call.attempt, lambda: [source.link, sink.link], name_id)


@contextmanager
def _job(
    settings: Settings, call: Call, ends: tuple[Use, Use], inputs: Inputs
) -> Iterator[tuple[Job, Log]]:
    from headrace.copying.job import Job

    folder = f"copyactivity-logs/{call.dispatch.record.activity_name}"
    with logging_to(settings.log_location(), folder, _LOG_COLUMNS, call) as log:
        yield Job(settings, *ends, inputs, log, call.where), log


def _output(settings: Settings, state: State) -> JsonObject:
    tally, elapsed = state.tally, max(0, (datetime.now(UTC) - state.start).total_seconds())
    output: JsonObject = {"dataRead": 0, "dataWritten": 0} | tally.counters
    output.pop("dataToRead", None)
    if settings.enable_skip_incompatible_row and "rowsRead" in output:
        output.setdefault("rowsSkipped", 0)
    if state.warnings:
        output["warnings"] = state.warnings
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
