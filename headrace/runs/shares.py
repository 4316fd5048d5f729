"""An attempt's work, split over several executions that a host can spread over its machines.

The work and its results wait beside the run's claims, so history holds only a key and a count.
"""

import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from headrace.errors import HeadraceError
from headrace.values import Json

from .calls import Split
from .messages import Dispatch, Outcome, Shares
from .records import changed

if TYPE_CHECKING:
    from .runtime import Runtime

_AT_ONCE = 16
_AT_ONCE_LOCALLY = 2
"""One process runs them all, so more would only take memory."""


def store(runtime: Runtime, dispatch: Dispatch, split: Split) -> Shares:
    # A key of this delivery's own, as one that has lost its claim may still be writing.
    key = f"{dispatch.record.pipeline_run_id}/shares/{uuid.uuid4().hex}"
    works = enumerate(split.shares)
    runtime.claims.storage.put({f"{key}/{n}": msgspec.json.encode(work) for n, work in works})
    most = _AT_ONCE_LOCALLY if runtime.host_id else _AT_ONCE
    return Shares(key=key, count=len(split.shares), at_once=min(most, split.at_once or most))


def work_of(runtime: Runtime, dispatch: Dispatch) -> Json:
    assert dispatch.shares
    if (stored := runtime.claims.storage.get(f"{dispatch.shares.key}/{dispatch.share}")) is None:
        raise HeadraceError("The activity's share of the work is no longer stored.")
    return msgspec.json.decode(stored.value)


def results(runtime: Runtime, dispatch: Dispatch) -> Iterator[Json]:
    """Of the shares that have just ended, each of which has succeeded."""
    for share in range(dispatch.shares.count if dispatch.shares else 0):
        lost = Outcome(status="Interrupted")
        outcome = runtime.claims.settle(changed(dispatch, share=share), lost)
        if outcome.status != "Succeeded":
            raise HeadraceError("The result of a share of the activity's work is no longer stored.")
        yield outcome.output
