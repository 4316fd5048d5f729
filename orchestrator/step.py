"""One attempt of one activity: its evaluated properties, and its record for the run log."""

from collections.abc import Collection

from headrace.definitions.control import Policy
from headrace.definitions.model import Activity
from headrace.definitions.shapes import Shape, read
from headrace.errors import DefinitionError, HeadraceError
from headrace.expressions import ExpressionError, evaluate, to_text
from headrace.runs.messages import Outcome
from headrace.runs.records import ActivityRun, Failure, Status, activity_run_id, changed
from headrace.secrets.redaction import (
    SECURE_INPUT,
    SECURE_OUTPUT,
    Redactor,
    secrets_in_input,
    strings_in,
)
from headrace.values import Json, JsonObject

from .frame import Frame, Result
from .secrecy import masked, require_secrets, secure_sources

_DEFAULT_POLICY = Policy()
_WITHHELD = "An expression failed. The cause is withheld, as the activity reads a secure value."


class Step:
    def __init__(self, activity: Activity, frame: Frame, attempt: int = 0) -> None:
        self.activity = activity
        self.frame = frame
        self.execution = frame.execution
        self.policy = _DEFAULT_POLICY
        self.secrets: list[str] = []
        self.secure = False
        """Its properties read a secure value."""
        self.logs_itself = False
        """The activity's own function writes its record."""
        run_id, position = self.execution.plan.run_id, frame.position
        place = (run_id, position.scope, activity.where.path)
        own_id = activity_run_id(*place, attempt)
        first_id = activity_run_id(*place, 0) if attempt else own_id
        self.record = ActivityRun(
            activity_run_id=own_id,
            pipeline_run_id=run_id,
            activity_name=activity.name,
            activity_type=activity.type,
            status="InProgress",
            activity_run_start=self.execution.now(),
            retry_attempt=attempt,
            container=frame.container,
            iteration=position.iteration,
            scope=position.scope,
            item_keys=position.item_keys,
            work_id=frame.earlier.work_ids.get(activity.where.path, first_id),
            sequence=self.execution.next_sequence(),
        )

    def read_policy(self) -> None:
        if self.activity.policy:
            where = self.activity.where / "policy"
            self.policy = read(Policy, evaluate(self.activity.policy, self.frame, where), where)
        if self.record.retry_attempt < self.policy.retry:
            self.record = changed(
                self.record, retry_in_seconds=self.policy.retry_interval_in_seconds
            )

    def find_secrets(self, unevaluated: Json) -> None:
        sources = secure_sources(unevaluated, self.frame)
        self.secure, self.secrets = bool(sources), list(strings_in(sources))

    def properties(self, later: Collection[str] = ()) -> JsonObject:
        """The activity's properties, evaluated but for those named in `later`."""
        written = self.activity.properties
        due = {key: value for key, value in written.items() if key.lower() not in later}
        self.find_secrets(written)
        require_secrets(due, self.frame)
        evaluated = evaluate(due, self.frame, self.activity.properties_where)
        shown = masked(due, evaluated, self.frame, self.secrets) if self.secure else evaluated
        if passed := self.execution.plan.passed_secrets:
            passed = [text for text in strings_in(evaluated) if text in passed]
            shown = Redactor().redact(shown, passed) if passed else shown
            self.secrets += passed
        self.show_input(shown)
        return {**written, **evaluated}

    def settings[S: Shape](self, shape: type[S], later: Collection[str] = ()) -> S:
        return read(shape, self.properties(later), self.activity.properties_where)

    def show_input(self, shown: Json) -> None:
        self.record = changed(
            self.record, input=SECURE_INPUT if self.policy.secure_input else shown
        )

    def show_progress(self, output: Json = None) -> None:
        self.execution.note(changed(self.record, output=output))

    def quoted(self, value: Json) -> str:
        """For an error's message."""
        if self.secure or self.policy.secure_input:
            return "the secure value that it was given"
        return f"'{value[:60]}'" if isinstance(value, str) else to_text(value)[:60] or "null"

    def failed(self, code: str, message: str, status: Status = "Failed") -> Outcome:
        own = secrets_in_input(self.activity.properties, secure=self.policy.secure_input)
        code, message = (Redactor().redact(text, [*self.secrets, *own]) for text in (code, message))
        failure = Failure(error_code=code, message=message, target=self.activity.name)
        return Outcome(status=status, error=failure)

    def refused(self, error: HeadraceError) -> Outcome:
        """Evaluating again would give the same error, so it isn't retried."""
        message = str(error)
        is_secure = self.secure or self.policy.secure_input
        if is_secure and isinstance(error, ExpressionError | DefinitionError):
            # It may quote the value cut short or transformed, which no mask would match.
            _, file, path = message.rpartition(f"({self.activity.where.file}")
            message = _WITHHELD + (f" {file}{path}" if file else "")
        return changed(self.failed(error.code, message), may_retry=False)

    def finish(self, outcome: Outcome, *, reused: bool = False) -> None:
        hidden = outcome.secure or self.policy.secure_output
        output = SECURE_OUTPUT if hidden else outcome.output
        details = {
            "output": output,
            "error": outcome.error,
            "masked": hidden or self.record.masked,
            "reused": reused,
        }
        self.execution.note(self.record.ended(outcome.status, self.execution.now(), **details))

    def result(self, outcome: Outcome, counts_as: str) -> Result:
        self.execution.saw_secret |= outcome.secure or bool(outcome.secrets)
        details = {"input": None, "output": outcome.output, "error": outcome.error}
        return Result(
            record=self.record.ended(outcome.status, self.execution.now(), **details),
            counts_as=counts_as,
            secure=outcome.secure,
            secrets=frozenset(outcome.secrets),
            masked=self.record.masked,
        )

    def passed_over(self, status: Status, counts_as: str) -> Result:
        self.finish(outcome := Outcome(status=status))
        if counts_as == "Failed":
            outcome = self.failed(
                "Inactive", "The activity is inactive, and marked as failed.", status
            )
        return self.result(outcome, counts_as)
