"""What expressions read, as far as that shows before they are evaluated."""

from collections.abc import Iterable, Iterator, Sequence

from headrace.definitions.dependencies import downstream_of, reached_from, upstream_of
from headrace.definitions.model import Activity, Pipeline
from headrace.expressions import mentions
from headrace.values import member


def shares_variables(loop: Activity, pipeline: Pipeline) -> bool:
    """With a branch that may run beside it. Such a loop must stay in place, as a portion works on
    a copy of the variables."""
    others = [inner for other in _beside(loop, pipeline.activities) for inner in other.walk()]
    own = list(loop.walk())
    return _reads_from(own, others) or _reads_from(others, own)


def _reads_from(readers: Iterable[Activity], writers: Iterable[Activity]) -> bool:
    names = (member(activity.properties, "variableName") for activity in writers)
    written = {str(name) for name in names if name}
    return bool(written) and any(
        mention.may_name(name)
        for mention in mentions([activity.properties for activity in readers])
        if mention.accessor == "variables"
        for name in written
    )


def _beside(loop: Activity, activities: Sequence[Activity]) -> Iterator[Activity]:
    """At each level around the loop, the activities that come neither before nor after it."""
    for holder in activities:
        if any(inner is loop for inner in holder.walk()):
            before, after = upstream_of(activities), downstream_of(activities)
            ordered = reached_from(holder, before) | reached_from(holder, after)
            yield from (other for other in activities if other.name.casefold() not in ordered)
            for body in holder.bodies.values():
                yield from _beside(loop, body)
