"""Follows secure parameters and outputs through expressions, to keep them out of the run log."""

from collections.abc import Iterator, Sequence

from headrace.expressions import Mention, is_dynamic
from headrace.runs.records import ActivityRun
from headrace.runs.system import SETTINGS
from headrace.secrets.redaction import MASK, SECURE_OUTPUT, strings_in
from headrace.values import Json, find_name, member

from .frame import Frame
from .mentions import may_name, mentions


def secure_sources(unevaluated: Json, frame: Frame) -> list[Json]:
    """The secure values that the expressions in `unevaluated` read."""
    if not frame.execution.saw_secret:
        return []
    return [value for mention in mentions(unevaluated) for value in _read_by(mention, frame)]


def masked(unevaluated: Json, evaluated: Json, frame: Frame, secrets: list[str]) -> Json:
    """`evaluated` less whatever came from a secure value. Its text is added to `secrets`."""
    if is_dynamic(unevaluated):
        if not secure_sources(unevaluated, frame):
            return evaluated
        secrets.extend(strings_in(evaluated))
        return MASK
    if isinstance(unevaluated, list) and isinstance(evaluated, list):
        pairs = zip(unevaluated, evaluated, strict=True)
        return [masked(before, after, frame, secrets) for before, after in pairs]
    if isinstance(unevaluated, dict) and isinstance(evaluated, dict):
        return {k: masked(unevaluated.get(k), v, frame, secrets) for k, v in evaluated.items()}
    return evaluated


def lacks_secret(record: ActivityRun, frame: Frame) -> bool:
    """Whether the log masked a part of this output that the pipeline needs."""
    if not record.masked:
        return False
    if record.output == SECURE_OUTPUT or record.activity_type in ("SetVariable", "AppendVariable"):
        return True
    everything = [activity.properties for activity in frame.execution.pipeline.walk()]
    for mention in mentions(everything):
        wants_output = find_name("output", mention.path[:1] or ["output"])
        if (
            mention.accessor == "activity"
            and wants_output
            and may_name(mention, record.activity_name)
        ):
            value = _at(record.output, mention.path[1:])
            if isinstance(value, dict):  # A cookie that merely comes along isn't worth a request.
                value = {
                    k: item for k, item in value.items() if k != "ADFWebActivityResponseHeaders"
                }
            if any(MASK in text for text in strings_in(value)):
                return True
    return False


def _read_by(mention: Mention, frame: Frame) -> Iterator[Json]:
    path = [step.casefold() for step in mention.path]
    if mention.accessor == "pipeline" and path[:1] in ([], ["parameters"]):
        plan = frame.execution.plan
        for name in plan.secure_parameters:
            if len(path) < 2 or find_name(path[1], [name]):
                yield member(plan.system.get("parameters"), name)
    elif mention.accessor == "pipeline" and (settings := find_name(path[0], SETTINGS)):
        plan = frame.execution.plan
        for name in plan.secure_settings:
            if len(path) < 2 or find_name(path[1], [name]):
                yield plan.system[settings][name]
    elif mention.accessor == "activity" and path[:1] in ([], ["output"]):
        for name, result in frame.results.items():
            if (result.secure or result.secrets) and may_name(mention, name):
                value = _at(result.record.output, path[1:])
                yield from (
                    [value] if result.secure else result.secrets.intersection(strings_in(value))
                )
    elif mention.accessor == "variables":
        yield from (
            frame.variables.values.get(n) for n in frame.variables.secure if may_name(mention, n)
        )
    elif mention.accessor == "item" and frame.item and frame.item.secure:
        yield _at(frame.item.value, path)


def _at(value: Json, path: Sequence[str]) -> Json:
    for step in path:
        value = member(value, step, value)
    return value
