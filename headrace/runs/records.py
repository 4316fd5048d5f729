"""What the run log holds, under the names of ADF's REST API."""

import hashlib
import uuid
from datetime import datetime
from typing import Literal

import msgspec

from headrace.connectors.attempt import OutcomeUnknown
from headrace.values import Json, JsonObject, member

Status = Literal[
    "Queued",
    "InProgress",
    "Succeeded",
    "Failed",
    "TimedOut",
    "Cancelled",
    "Interrupted",
    "Skipped",
    "Inactive",
]
UNFINISHED = ("Queued", "InProgress")


class Record(msgspec.Struct, rename="camel", kw_only=True, frozen=True):
    def to_json(self) -> JsonObject:
        return dict(msgspec.to_builtins(self))


def changed[R: msgspec.Struct](record: R, /, **changes: object) -> R:
    return msgspec.structs.replace(record, **changes)


def milliseconds(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds() * 1000))


def loop_key(scope: str, loop: str) -> str:
    return hashlib.sha256(f"{scope}/{loop}".encode()).hexdigest()[:16]


def iteration_scope(scope: str, loop: str, index: int) -> str:
    return f"{loop_key(scope, loop)}/{index:07}"


def activity_run_id(run_id: str, scope: str, path: str, attempt: int) -> str:
    """`path` is the activity's JSON path."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{run_id}/{scope}/{path}/{attempt}"))


def child_run_id(calling_activity_run_id: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, calling_activity_run_id))


class Failure(Record, kw_only=True, frozen=True):
    error_code: str
    message: str
    failure_type: str = "UserError"
    target: str = ""


class Invoker(Record, kw_only=True, frozen=True):
    """What started a run."""

    name: str = "Manual"
    id: str = ""
    invoked_by_type: str = "Manual"
    time: datetime
    outputs: JsonObject = {}
    """What `trigger()` gives."""
    pipeline_name: str | None = None
    pipeline_run_id: str | None = None


class Touched(Record, kw_only=True, frozen=True):
    """The linked services, hosts and mocked activities that a run and its children used."""

    real: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()
    mocks: tuple[str, ...] = ()


class RunSummary(Record, kw_only=True, frozen=True):
    run_id: str
    run_group_id: str
    """The first run's id, shared by its reruns."""
    pipeline_name: str
    status: Status
    message: str = ""
    run_start: datetime
    run_end: datetime | None = None
    duration_in_ms: int | None = None
    invoked_by: Invoker
    sandboxed: bool
    """It ran without `--live`. It may still have touched something real."""
    touched: Touched | None = None
    """None where the release that began the run didn't record this."""
    host: str | None = None
    """The local process that runs it."""
    is_latest: bool = True
    """It hasn't been rerun."""

    @property
    def last_updated(self) -> datetime:
        return self.run_end or self.run_start


class Run(RunSummary, kw_only=True, frozen=True):
    definitions: str
    """The id of the definitions that the run pinned."""
    parameters: JsonObject = {}
    given_parameters: list[str] = []
    """Those that didn't take their defaults."""
    withheld_parameters: list[str] = []
    """Given values that the log masks, so that a rerun must be given them again."""
    variables: JsonObject = {}
    pipeline_return_value: JsonObject = {}
    recovers: str | None = None
    restart_at: str | None = None
    """An activity that this recovery runs again, with all after it, whatever came of them."""
    restart_iteration: tuple[int, ...] = ()
    """The one iteration in which it does so."""
    repeats: list[str] = []
    """Activities, in lower case, that the user allowed this recovery to run twice."""
    until: str | None = None
    """The activity that a debug run goes as far as."""
    request: str | None = None
    """A digest of the call that started it, where that call had an idempotency key."""


class ActivityRun(Record, kw_only=True, frozen=True):
    """One attempt of one activity, in one iteration."""

    activity_run_id: str
    pipeline_run_id: str
    activity_name: str
    activity_type: str
    status: Status
    activity_run_start: datetime
    activity_run_end: datetime | None = None
    duration_in_ms: int | None = None
    input: Json = None
    output: Json = None
    error: Failure | None = None
    retry_attempt: int = 0
    retry_in_seconds: int | None = None
    """How long until the next attempt, should this one fail."""
    container: str | None = None
    """The name of the activity that this one is nested in."""
    iteration: tuple[int, ...] = ()
    """Its index in each enclosing loop."""
    scope: str
    """Names that iteration by its place."""
    item_keys: tuple[str, ...] = ()
    """Names it wherever it stands: for each enclosing loop, the item's digest or the round."""
    item_digest: int = 0
    """The item's CRC-32, in records from before `item_keys`."""
    work_id: str = ""
    """A UUID that its retries share, as do the reruns from failure that finish its work."""
    sequence: int = 0
    """Orders activity runs that start at the same moment."""
    delivered: list[str] = []
    """Where its results went."""
    progress: dict[str, int] = {}
    committing: bool = False
    """It has begun a commit or a request. If it was cut off there, its outcome is unknown."""
    reused: bool = False
    """A rerun kept the earlier run's result."""
    masked: bool = False
    """The output isn't all here, so a rerun can't keep it."""

    @property
    def outcome_is_unknown(self) -> bool:
        """Of one that has ended: whether a commit or a request of its own gave no result."""
        return self.committing or (self.error and self.error.error_code) == OutcomeUnknown.code

    @property
    def warnings(self) -> list[str]:
        """Where the data of a Copy or a data flow didn't arrive as it was."""
        moves_data = self.activity_type in ("Copy", "ExecuteDataFlow")
        return list(member(self.output, "warnings", ())) if moves_data else []

    def ended(self, status: Status, at: datetime, **details: object) -> ActivityRun:
        duration = milliseconds(self.activity_run_start, at)
        return changed(self, status=status, activity_run_end=at, duration_in_ms=duration, **details)
