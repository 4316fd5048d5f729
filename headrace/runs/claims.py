"""Claims make an attempt take effect at most once, however often it is delivered.

A claim holds the attempt's real output, so claims are deleted with the run's history.
"""

import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from headrace.connectors.attempt import OutcomeUnknown
from headrace.values import Json

from .messages import Dispatch, Outcome
from .records import Failure, changed
from .storage import Storage

HEARTBEAT_SECONDS = 10.0


class PendingCommit(msgspec.Struct, frozen=True):
    """A commit to a sandbox database, which keeps the receipt only if the commit lands."""

    database: str
    receipt: uuid.UUID
    is_first: bool
    """The attempt had no effect before it."""
    outcome: Outcome | None = None
    """The attempt's, if the commit lands and is its last effect."""
    state: Json = None


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    owner: str
    beat: float
    step: int = 0
    committed: bool = False
    """The attempt has passed its point of no return."""
    commit: PendingCommit | None = None
    """Its latest unrepeatable effect, if that one can be looked up."""
    state: Json = None
    """What a polling attempt needs at its next step. It may hold a signed URL."""
    outcome: Outcome | None = None


@dataclass(slots=True)
class Held:
    key: str
    claim: Claim
    version: str


class Claims:
    def __init__(
        self,
        storage: Storage,
        lapse_seconds: float = 6 * HEARTBEAT_SECONDS,
        *,
        sole_host: bool = False,
    ) -> None:
        """A sole host knows that whoever held a claim before it began is gone."""
        self.storage = storage
        self._began = time.time() if sole_host else 0
        self._lapse_seconds = lapse_seconds

    def acquire(self, dispatch: Dispatch) -> Held | Outcome:
        """The claim; or the outcome, if another delivery reaches or has reached one."""
        key, owner = _key(dispatch), uuid.uuid4().hex
        mine, version = Claim(owner, time.time(), dispatch.step), None
        while not (written := self._swap(key, mine, version)):
            found, version = self._await(key, lambda c: c.outcome is not None or self._lapsed(c))
            mine = Claim(owner, time.time(), dispatch.step, state=found and found.state)
            if found and found.outcome:
                if found.outcome.status != "InProgress" or found.step >= dispatch.step:
                    return found.outcome
            elif found and found.committed:
                mine = _resolved(found, dispatch) or mine
        return mine.outcome or Held(key, mine, written)

    def update(self, held: Held, **changes: object) -> bool:
        """False if the claim has been lost."""
        claim = changed(held.claim, beat=time.time(), **changes)
        if version := self._swap(held.key, claim, held.version):
            held.claim, held.version = claim, version
        return version is not None

    def settle(self, dispatch: Dispatch, outcome: Outcome) -> Outcome:
        """End the attempt with `outcome` unless it has a result, or may yet have had an effect."""
        while True:
            found, version = self._await(_key(dispatch), lambda _: True)
            if found and found.outcome and found.outcome.status != "InProgress":
                return found.outcome
            uncertain = found is not None and found.committed and found.outcome is None
            ending = _unknown(dispatch, outcome) if uncertain else outcome
            if self._swap(_key(dispatch), Claim("", time.time(), outcome=ending), version):
                return ending

    def of_shares(self, dispatch: Dispatch) -> Iterator[Outcome]:
        """The outcomes of an attempt's shares, as far as they have any."""
        for stored in self.storage.scan(f"{_key(dispatch)}-"):
            if outcome := msgspec.json.decode(stored.value, type=Claim).outcome:
                yield outcome

    def forget(self, run_id: str) -> None:
        self.storage.delete(f"{run_id}/")

    def _lapsed(self, claim: Claim) -> bool:
        return claim.beat < max(time.time() - self._lapse_seconds, self._began)

    def _await(self, key: str, ready: Callable[[Claim], bool]) -> tuple[Claim | None, str | None]:
        pause = 0.02
        while stored := self.storage.get(key):
            if ready(claim := msgspec.json.decode(stored.value, type=Claim)):
                return claim, stored.version
            time.sleep(pause := min(pause * 2, 2))
        return None, None

    def _swap(self, key: str, claim: Claim, version: str | None) -> str | None:
        return self.storage.swap(key, msgspec.json.encode(claim), version)


def _key(dispatch: Dispatch) -> str:
    share = "" if dispatch.share is None else f"-{dispatch.step}-{dispatch.share}"
    return f"{dispatch.record.pipeline_run_id}/claims/{dispatch.record.activity_run_id}{share}"


def _resolved(lost: Claim, dispatch: Dispatch) -> Claim | None:
    """The end of an attempt that was lost past its point of no return. None if it had no effect."""
    if commit := lost.commit:
        from headrace.sandbox.database.receipts import has_landed

        landed = has_landed(Path(commit.database), commit.receipt)
        if landed and commit.outcome:
            return changed(lost, outcome=commit.outcome, state=commit.state)
        if landed is False and commit.is_first:
            return None
    return changed(lost, outcome=_unknown(dispatch))


def _unknown(dispatch: Dispatch, ending: Outcome | None = None) -> Outcome:
    unknown = OutcomeUnknown(ending.error.message if ending and ending.error else "")
    failure = Failure(
        error_code=unknown.code,
        message=str(unknown),
        failure_type="SystemError",
        target=dispatch.record.activity_name,
    )
    return Outcome(status=ending.status if ending else "Failed", error=failure, may_retry=False)
