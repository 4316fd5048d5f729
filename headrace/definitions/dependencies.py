"""ADF's rules for dependencies. Activities go by their names in lower case."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter

from .model import Activity

_SATISFIES = {
    "Succeeded": {"Succeeded", "Completed"},
    "Failed": {"Failed", "Completed"},
    "Skipped": {"Skipped"},
}


def counts_as(status: str) -> str:
    return status if status in ("Succeeded", "Skipped") else "Failed"


def upstream_of(activities: Sequence[Activity]) -> dict[str, list[str]]:
    return {
        activity.name.casefold(): list(dict.fromkeys(map(str.casefold, activity.depends_on)))
        for activity in activities
    }


def downstream_of(activities: Sequence[Activity]) -> dict[str, list[str]]:
    upstream = upstream_of(activities)
    followers: dict[str, list[str]] = {name: [] for name in upstream}
    for name, parents in upstream.items():
        for parent in parents:
            followers[parent].append(name)
    return followers


def reached_from(start: Activity, edges: Mapping[str, list[str]]) -> set[str]:
    """It, and all that is upstream or downstream of it."""
    names = [start.name.casefold()]
    for name in names:
        names += [other for other in edges[name] if other not in names]
    return set(names)


def conditions_met(activity: Activity, statuses: Mapping[str, str]) -> bool:
    """Every upstream activity must meet one of the conditions set on it."""
    return all(
        conditions & _SATISFIES[statuses[name.casefold()]]
        for name, conditions in activity.depends_on.items()
    )


def deciding_failure(activities: Sequence[Activity], statuses: Mapping[str, str]) -> str | None:
    """The leaves decide the outcome, and a skipped leaf passes the decision to its parents."""
    parents = upstream_of(activities)
    followed = {name for names in parents.values() for name in names}
    deciding = [name for name in parents if name not in followed]
    seen = set(deciding)
    for name in deciding:
        if statuses.get(name) == "Failed":
            return name
        if statuses.get(name) == "Skipped":
            deciding.extend(parent for parent in parents[name] if parent not in seen)
            seen.update(parents[name])
    return None


def fatal_handlers(failing: Activity, activities: Sequence[Activity]) -> list[Activity]:
    """The activities that run only if `failing` fails, where the list then fails all the same."""
    succeeding = dict.fromkeys(upstream_of(activities), "Succeeded")
    usual = with_skips(activities, succeeding)
    statuses = with_skips(activities, succeeding | {failing.name.casefold(): "Failed"})
    handlers = [
        each
        for each in activities
        if usual[name := each.name.casefold()] == "Skipped" and statuses[name] != "Skipped"
    ]
    statuses |= {each.name.casefold(): "Failed" for each in handlers if each.type == "Fail"}
    return handlers if deciding_failure(activities, statuses) else []


def with_skips(activities: Sequence[Activity], endings: Mapping[str, str]) -> dict[str, str]:
    """How each would end, given how it ends if its conditions let it run."""
    named = {activity.name.casefold(): activity for activity in activities}
    statuses: dict[str, str] = {}
    for name in TopologicalSorter(upstream_of(activities)).static_order():
        statuses[name] = endings[name] if conditions_met(named[name], statuses) else "Skipped"
    return statuses
