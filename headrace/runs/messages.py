"""How the app folders meet: function names, event names, and the payloads between them."""

from datetime import datetime

import msgspec

from headrace.secrets.redaction import SECURE_INPUT
from headrace.values import Json, JsonObject

from .records import ActivityRun, Failure, Invoker, Status

# Orchestrators. An activity's function has its ADF type as its name.
RUN_PIPELINE = "RunPipeline"
RUN_ITEMS = "RunItems"
RUN_ROUNDS = "RunRounds"
RUN_POLLS = "RunPolls"
FORGET_RUN = "ForgetRun"

MOCKED_ACTIVITY = "MockedActivity"
ADMIT_RUN = "AdmitRun"
BEGIN_CHILD_RUN = "BeginChildRun"
RECORD_ACTIVITY_RUNS = "RecordActivityRuns"
READ_EARLIER_RESULTS = "ReadEarlierResults"
READ_EARLIER_ITEMS = "ReadEarlierItems"
SETTLE_ATTEMPT = "SettleAttempt"
STOP_RUN = "StopRun"
FINISH_RUN = "FinishRun"
PURGE_HISTORY = "PurgeHistory"

CANCEL_EVENT = "cancel"
TURN_EVENT = "turn"

Payload = dict[str, str]


def run_of(instance_id: str) -> str:
    """A portion of a loop has an id that starts with its run's."""
    return instance_id.partition("_")[0]


def pack(message: object) -> Payload:
    """One string in an object: the SDKs give some strings and keys meanings of their own, and
    users' data must never be taken for those."""
    return {"json": msgspec.json.encode(message).decode()}


def unpack[T](payload: Payload, kind: type[T]) -> T:
    return msgspec.json.decode(payload["json"], type=kind)


class Message(msgspec.Struct, kw_only=True, frozen=True, omit_defaults=True):
    pass


class RunPlan(Message, kw_only=True, frozen=True):
    """All that the orchestrator knows of a run."""

    run_id: str
    definitions: str
    pipeline: str
    """The pipeline's `Document`, as JSON text."""
    system: JsonObject
    """What `pipeline()` gives."""
    trigger: JsonObject = {}
    secure_parameters: list[str] = []
    secure_variables: list[str] = []
    secure_settings: list[str] = []
    """Global parameters. Like those two, each is a secret as a whole."""
    passed_secrets: list[str] = []
    """Texts that the pipeline passes to the secure parameters of other definitions."""
    mocked: list[str] = []
    """Activities that a mock answers, in lower case."""
    ambient: list[str] = []
    """Activities whose datasets or linked services read `pipeline()` or `item()`."""
    recovering: bool = False
    repeats: list[str] = []
    """Activities, in lower case, that the user allowed a recovery to run twice."""
    depth: int = 0


class Ambient(Message, kw_only=True, frozen=True):
    """Values of the pipeline's own that a dataset or linked service reads directly."""

    system: JsonObject = {}
    item: Json = None


class Shares(Message, kw_only=True, frozen=True):
    """The parts into which a step has split its attempt's work."""

    key: str
    count: int
    at_once: int


class Dispatch(Message, kw_only=True, frozen=True):
    """One attempt of an activity."""

    record: ActivityRun
    definitions: str
    properties: JsonObject
    sealed: list[list[str | int]] = []
    """The places in `properties` whose secrets the activity must read for itself."""
    file: str
    path: str
    deadline: datetime
    instance_id: str
    work_id: str = ""
    """A UUID that the activity's retries share, as do the reruns from failure that finish it."""
    may_repeat: bool = False
    """The user has accepted that this activity repeats an effect."""
    ambient: Ambient | None = None
    secure_output: bool = False
    secrets: list[str] = []
    step: int = 0
    """How many times the attempt has asked to be resumed."""
    shares: Shares | None = None
    share: int | None = None
    """Which of the `shares` to do. Without it, they have all been done."""
    carried: list[ActivityRun] = []
    """Records of the orchestrator's own, which ride along to save a dispatch."""

    @property
    def secure_input(self) -> bool:
        return bool(self.record.input == SECURE_INPUT)


class Outcome(Message, kw_only=True, frozen=True):
    status: Status
    output: Json = None
    error: Failure | None = None
    resume_after: float = 0
    """With status InProgress: the seconds until the attempt wants its next step."""
    shares: Shares | None = None
    """With status InProgress: what must be done before that step."""
    may_retry: bool = True
    secure: bool = False
    secrets: list[str] = []
    """Text in an output that isn't secure as a whole, which the log masked."""
    delivered: list[str] = []
    committing: bool = False
    """It was stopped during a commit or a request."""


def timed_out(dispatch: Dispatch) -> Outcome:
    allowed = dispatch.deadline - dispatch.record.activity_run_start
    message = f"The activity didn't finish within its timeout of {allowed}."
    error = Failure(
        error_code="ActionTimedOut", message=message, target=dispatch.record.activity_name
    )
    return Outcome(status="TimedOut", error=error)


class Settlement(Message, kw_only=True, frozen=True):
    """Ends an attempt that hasn't answered, unless it has a result after all."""

    dispatch: Dispatch
    outcome: Outcome


class ChildRequest(Message, kw_only=True, frozen=True):
    run_id: str
    pipeline: str
    parameters: JsonObject
    secure_parameters: list[str]
    invoker: Invoker
    definitions: str
    depth: int
    recovers: list[str]
    """Earlier children of the same work, newest first. Some may never have begun."""
    repeats: list[str]
    detached: bool


class ChildStart(Message, kw_only=True, frozen=True):
    plan: RunPlan | None = None
    error: Failure | None = None


class Admission(Message, kw_only=True, frozen=True):
    run_id: str
    limit: int


class EarlierScope(Message, kw_only=True, frozen=True):
    """A loop of a recovery, by its JSON path, with one iteration of it or around it."""

    run_id: str
    loop: str = ""
    item_keys: tuple[str, ...] = ()


class EarlierResults(Message, kw_only=True, frozen=True):
    """What a recovery takes over in one iteration, by the activities' JSON paths."""

    kept: dict[str, ActivityRun] = {}
    work_ids: dict[str, str] = {}
    children: dict[str, str] = {}
    is_last_round: bool | None = None
    """Of an Until, if that is settled."""


class EarlierItem(msgspec.Struct, frozen=True, array_like=True):
    """A ForEach item that an earlier run began."""

    key: str
    effects: int
    """How many activities have taken effect for it."""


def how_to_repeat(activity: str) -> str:
    return f'rerun with --allow-repeat "{activity}" (allowRepeat in the API)'


class RunEnd(Message, kw_only=True, frozen=True):
    run_id: str
    status: Status
    message: str = ""
    error_code: str = ""
    variables: JsonObject = {}
    return_value: JsonObject = {}
    return_is_secure: bool = False
    queued: bool = False
    carried: list[ActivityRun] = []
