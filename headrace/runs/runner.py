"""Runs one delivery of an activity attempt: claim it, call its module, record what came of it."""

import logging
from contextlib import suppress
from dataclasses import replace
from types import ModuleType

import msgspec

from headrace.connectors.attempt import Attempt, OutcomeUnknown
from headrace.definitions.shapes import Shape, read
from headrace.errors import HeadraceError
from headrace.secrets.patterns import quoted_data, random_spans, secret_spans
from headrace.secrets.places import at
from headrace.secrets.redaction import SECURE_OUTPUT, secrets_in_input, strings_in, with_masks
from headrace.secrets.sealing import unseal_at
from headrace.values import Json

from . import shares
from .attempts import SupervisedAttempt
from .calls import OUTPUT_LIMIT, Call, Pending, Secure, Split
from .messages import Dispatch, Outcome
from .records import ActivityRun, Failure, changed
from .runtime import Runtime
from .unfinished import SourceInUse, UnfinishedWork

_MOST_PLACES = 2000
_LONGEST_PAUSE_SECONDS = 10
_logger = logging.getLogger(__name__)


class ActivityFailure(HeadraceError):
    """A failure that comes with an output, such as the body of an error response."""

    def __init__(
        self, message: str, *, code: str, output: Json = None, timed_out: bool = False
    ) -> None:
        super().__init__(message, code=code)
        self.output = output
        self.timed_out = timed_out


def run_attempt(runtime: Runtime, module: ModuleType, dispatch: Dispatch) -> Outcome:
    runtime.record(dispatch.carried)
    dispatch = _with_own_secrets(runtime, dispatch)
    while not isinstance(held := runtime.claims.acquire(dispatch), Outcome):
        record = _for_the_log(runtime, dispatch, dispatch.record)
        with runtime.supervisor.supervise(dispatch, held, record) as attempt:
            work = UnfinishedWork(runtime.log, dispatch, attempt)
            outcome, state = _execute(runtime, module, attempt, work, held.claim.state)
            is_cut_off = outcome is attempt.stopped_as and attempt.committing
            outcome = changed(outcome, delivered=list(attempt.places), committing=is_cut_off)
            if attempt.conclude(outcome, state):
                outcome = log_outcome(runtime, dispatch, outcome)
                if outcome.status == "Succeeded":
                    work.forget()
                return outcome
    return log_outcome(runtime, dispatch, held)


def log_outcome(runtime: Runtime, dispatch: Dispatch, outcome: Outcome) -> Outcome:
    if dispatch.share is not None:  # Its result stays in its claim, for the attempt's next step.
        return changed(outcome, output=outcome.error and outcome.output, delivered=[])
    secure = outcome.secure or dispatch.secure_output
    if outcome.status != "InProgress":
        record = dispatch.record.ended(
            outcome.status,
            runtime.engine.now(),
            output=SECURE_OUTPUT if secure else outcome.output,
            error=outcome.error,
            masked=secure,
            delivered=_places(runtime, dispatch, outcome),
            committing=outcome.committing,
        )
        runtime.log.record_unless_ended(logged := _for_the_log(runtime, dispatch, record))
        if logged.masked and not secure:
            hidden = set(strings_in(outcome.output)).difference(strings_in(logged.output))
            outcome = changed(outcome, secrets=sorted(hidden))
    return changed(outcome, secure=secure, delivered=[])


def _places(runtime: Runtime, dispatch: Dispatch, outcome: Outcome) -> list[str]:
    """Where the results went. If shares ended part way, each says what it delivered."""
    places = outcome.delivered
    if dispatch.shares and outcome.status != "Succeeded":
        places = sorted(
            {p for share in runtime.claims.of_shares(dispatch) for p in share.delivered}
        )
    more = len(places) - _MOST_PLACES
    return [*places[:_MOST_PLACES], f"and {more:,} more"] if more > 0 else places


def _with_own_secrets(runtime: Runtime, dispatch: Dispatch) -> Dispatch:
    """A server may quote any secret that the activity sends, in its error or in its output."""
    properties, sent = dispatch.properties, []
    if dispatch.sealed:
        with suppress(HeadraceError, LookupError):  # The attempt fails without it.
            properties = unseal_at(properties, dispatch.sealed, runtime.with_settings())
            sent = [at(properties, tuple(place)) for place in dispatch.sealed]
    own = secrets_in_input(properties, secure=dispatch.secure_input)
    if not dispatch.secure_input:  # A secret may be in a header whose name doesn't show it.
        own += (text for text in sent if isinstance(text, str) and not secret_spans(text))
    return changed(dispatch, secrets=dispatch.secrets + own)


def _for_the_log(runtime: Runtime, dispatch: Dispatch, record: ActivityRun) -> ActivityRun:
    """Unsealed and then masked, a signed URL still shows where it leads."""
    with suppress(HeadraceError):
        shown = unseal_at(record.input, dispatch.sealed, runtime.with_settings())
        record = changed(record, input=shown)
    return runtime.redacted(record, dispatch.secrets)


def _execute(
    runtime: Runtime,
    module: ModuleType,
    attempt: SupervisedAttempt,
    work: UnfinishedWork,
    state: Json,
) -> tuple[Outcome, Json]:
    dispatch = attempt.dispatch
    try:
        linker = runtime.linker(
            dispatch.definitions, dispatch.record.pipeline_run_id, dispatch.ambient
        )
        properties = unseal_at(dispatch.properties, dispatch.sealed, runtime.with_settings())
        call = Call(runtime, linker, changed(dispatch, properties=properties), attempt, work, state)
        settings = read(module.Settings, properties, call.where)
        if attempt.stopped_as and state is not None and hasattr(module, "abandon"):
            module.abandon(settings, replace(call, attempt=Attempt()))
        attempt.checkpoint()
        output = _step(module, settings, call)
        if isinstance(output, Split):
            stored = shares.store(runtime, dispatch, output)
            return Outcome(status="InProgress", shares=stored), output.state
        if isinstance(output, Pending):
            return Outcome(status="InProgress", resume_after=output.seconds), output.state
        if isinstance(output, Secure):
            return Outcome(
                status="Succeeded", output=_within_limit(output.value), secure=True
            ), None
        return Outcome(status="Succeeded", output=_within_limit(output)), None
    except SourceInUse:
        pause = min(dispatch.step, _LONGEST_PAUSE_SECONDS)
        return Outcome(status="InProgress", resume_after=pause), None
    except Exception as error:
        failed = _failure(runtime, dispatch, error)
        if hasattr(module, "failure_output"):
            failed = changed(failed, output=module.failure_output(failed.error))
        if isinstance(error, HeadraceError) and error.code == OutcomeUnknown.code:
            return changed(failed, may_retry=False), None
        return attempt.stopped_as or failed, None


def _step(module: ModuleType, settings: Shape, call: Call) -> Json:
    if call.dispatch.share is not None:
        return module.run_share(settings, call, shares.work_of(call.runtime, call.dispatch))
    results = list(shares.results(call.runtime, call.dispatch))
    return module.run(settings, replace(call, results=results))


def _within_limit(output: Json) -> Json:
    if (size := len(msgspec.json.encode(output))) > OUTPUT_LIMIT:
        raise HeadraceError(
            f"The output is {size / 2**20:.0f} MB, and the limit is {OUTPUT_LIMIT // 2**20} MB. "
            "Move data with a Copy activity.",
            code="OutputTooLarge",
        )
    return output


def _failure(runtime: Runtime, dispatch: Dispatch, error: Exception) -> Outcome:
    if isinstance(error, HeadraceError):
        code, kind, message = error.code, "UserError", str(error)
    else:
        _logger.debug("%s failed unexpectedly", dispatch.record.activity_name, exc_info=error)
        code, kind, message = "SystemError", "SystemError", f"{type(error).__name__}: {error}"
    message = runtime.links.redactor.redact(message, dispatch.secrets)
    if dispatch.secure_input or dispatch.secure_output:
        message = with_masks(message, [*random_spans(message), *quoted_data(message)])
    failure = Failure(
        error_code=code,
        message=message,
        failure_type=kind,
        target=dispatch.record.activity_name,
    )
    if isinstance(error, ActivityFailure):
        return Outcome(
            status="TimedOut" if error.timed_out else "Failed", error=failure, output=error.output
        )
    return Outcome(status="Failed", error=failure)
