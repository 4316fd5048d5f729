"""Variables, conditions, filters and waits, which need no function of their own."""

from contextlib import suppress
from dataclasses import replace

import msgspec

from headrace.definitions import control
from headrace.definitions.parameters import convert, fits
from headrace.errors import HeadraceError
from headrace.expressions import evaluate, is_dynamic, to_text
from headrace.runs.calls import OUTPUT_LIMIT
from headrace.runs.messages import Outcome
from headrace.runs.records import ActivityRun, Failure
from headrace.secrets.redaction import MASK
from headrace.values import MAX_DEPTH, Json, JsonObject, member, nests_too_deep

from .flows import Flow
from .graph import run_graph
from .secrecy import SecretNotKept, require_secrets
from .step import Step
from .variables import Change

MAX_WAIT_SECONDS = 90 * 24 * 3600


def set_variable(step: Step) -> Outcome:
    try:
        settings = step.settings(control.SetVariable)
    except SecretNotKept:
        if member(step.activity.properties, "variableName") == control.RETURN_VALUE:
            raise
        return _write_mask(step)
    if settings.variable_name == control.RETURN_VALUE and settings.set_system_variable:
        return _write(step, control.RETURN_VALUE, _return_values(settings.value))
    name = step.frame.variable_name(settings.variable_name)
    kind, value = step.execution.pipeline.variables[name].type, settings.value
    if not is_dynamic(member(step.activity.properties, "value")):
        value = convert(value, kind)
    if not fits(value, kind):
        fix = "string()" if kind == "string" else "int(), bool() or json()"
        raise HeadraceError(
            f"The variable '{name}' has type {kind}, so it can't take {step.quoted(value)}. "
            f"Convert the value with {fix}.",
            code="BadRequest",
        )
    return _write(step, name, value)


def append_variable(step: Step) -> Outcome:
    try:
        settings = step.settings(control.AppendVariable)
    except SecretNotKept:
        return _write_mask(step)
    name = step.frame.variable_name(settings.variable_name)
    if step.execution.pipeline.variables[name].type != "array":
        raise HeadraceError(f"The variable '{name}' isn't an array.", code="BadRequest")
    return _write(step, name, settings.value)


def repeat_write(step: Step, record: ActivityRun) -> None:
    """For a rerun: do to the variables what this activity did before."""
    if step.activity.type not in control.WRITES_VARIABLE:
        return
    if record.masked:
        _write_mask(step)
    else:
        _write(step, record.output["name"], record.output["value"])


def filter_items(step: Step) -> Outcome:
    settings = step.settings(control.Filter, later=("condition",))
    step.show_input({"ItemsCount": len(settings.items)})
    require_secrets(settings.condition, step.frame)
    where = step.activity.properties_where / "condition"
    kept = [
        item
        for item in settings.items
        if truth(evaluate(settings.condition, step.frame.with_item(item, step.secure), where), step)
    ]
    output = {"ItemsCount": len(settings.items), "FilteredItemsCount": len(kept), "Value": kept}
    return Outcome(status="Succeeded", output=output, secure=step.secure)


def if_condition(step: Step) -> Flow[Outcome]:
    holds = _decided_before(step)
    if not isinstance(holds, bool):
        holds = step.settings(control.IfCondition).expression
    return _run_body(step, "ifTrueActivities" if holds else "ifFalseActivities", holds)


def switch(step: Step) -> Flow[Outcome]:
    settings = step.settings(control.Switch)
    value = _decided_before(step)
    if not isinstance(value, str):
        value = settings.on if settings.on is not None else settings.expression or ""
    matching = (f"cases[{n}]" for n, case in enumerate(settings.cases) if case.value == value)
    return _run_body(step, next(matching, "defaultActivities"), value)


def wait(step: Step) -> Flow[Outcome]:
    seconds = step.settings(control.Wait).wait_time_in_seconds
    if not 0 <= seconds <= MAX_WAIT_SECONDS:
        raise HeadraceError(f"A wait lasts from 0 seconds to 90 days, not {seconds:g} seconds.")
    step.show_progress()
    yield from step.execution.sleep(seconds)
    return Outcome(status="Cancelled" if step.execution.cancelled else "Succeeded", output={})


def fail(step: Step) -> Outcome:
    settings = step.settings(control.Fail)
    code, message = settings.error_code, settings.message
    if not (isinstance(code, str) and code.strip()):
        code = "ErrorCodeNotString"
    if not (isinstance(message, str) and message.strip()):
        message = "The Fail activity's message is empty or isn't text."
    return step.failed(code, message)


def truth(value: Json, step: Step) -> bool:
    if not isinstance(verdict := convert(value, "bool"), bool):
        raise HeadraceError(
            f"The condition must give true or false, but gave {step.quoted(value)}.",
            code="InvalidTemplate",
        )
    return verdict


def container_outcome(step: Step, inner: Failure | None, output: JsonObject) -> Outcome:
    if step.execution.cancelled:
        return Outcome(status="Cancelled", output=output or None)
    if inner is None:
        return Outcome(status="Succeeded", output=output)
    failure = Failure(
        error_code="ActionFailed",
        message="Activity failed because an inner activity failed; "
        f"Inner activity name: {inner.target}, Error: {inner.message}",
        target=step.activity.name,
    )
    return Outcome(status="Failed", output=output, error=failure, may_retry=False)


def _decided_before(step: Step) -> Json:
    """A rerun takes the same branch, even if the clock would now choose another."""
    kept = step.frame.earlier.kept.get(step.activity.where.path)
    return kept and member(kept.output, "expression")


def _run_body(step: Step, label: str, decision: Json) -> Flow[Outcome]:
    shown = {} if step.secure and isinstance(decision, str) else {"expression": decision}
    step.show_progress(None if step.policy.secure_output else shown)
    frame = replace(step.frame, container=step.activity.name)
    failure = yield from run_graph(step.activity.bodies.get(label, ()), frame)
    return container_outcome(step, failure, shown)


def _write(step: Step, name: str, value: Json) -> Outcome:
    if isinstance(value, list | dict):
        _check_size(step, name, value)
    if is_secret := name in step.execution.plan.secure_variables:
        step.show_input({"variableName": name, "value": MASK})
    secure = is_secret or step.secure or step.policy.secure_input or step.policy.secure_output
    appends = step.activity.type == "AppendVariable"
    step.frame.variables.apply(name, Change([value] if appends else value, appends, secure))
    return Outcome(status="Succeeded", output={"name": name, "value": value}, secure=secure)


def _write_mask(step: Step) -> Outcome:
    """In place of a secret that a rerun doesn't have. Only an activity that reads it fails."""
    where = step.activity.properties_where / "variableName"
    name = evaluate(member(step.activity.properties, "variableName"), step.frame, where)
    step.secure = True
    return _write(step, step.frame.variable_name(name), MASK)


def _check_size(step: Step, name: str, value: Json) -> None:
    """A loop can put a variable inside itself, and so double it in each round."""
    with suppress(RecursionError):
        if len(msgspec.json.encode(value)) <= OUTPUT_LIMIT and not nests_too_deep(value):
            return
    step.show_input({"variableName": name})
    raise HeadraceError(
        f"The value for '{name}' passes the limit of {OUTPUT_LIMIT // 2**20} MB or {MAX_DEPTH} "
        "levels. Keep large data in a file or a table.",
        code="OutputTooLarge",
    )


def _return_values(pairs: Json) -> JsonObject:
    if not isinstance(pairs, list):
        raise HeadraceError("A pipeline's return value must be an array of keys and values.")
    return {to_text(member(pair, "key")): _return_value(member(pair, "value")) for pair in pairs}


def _return_value(typed: Json) -> Json:
    kind, content = to_text(member(typed, "type")).lower(), member(typed, "content")
    if kind == "object":
        return _return_values(content)
    if kind == "array" and isinstance(content, list):
        return [_return_value(item) for item in content]
    kind = {"boolean": "bool"}.get(kind, kind)
    return convert(content, kind) if kind in ("string", "int", "float", "bool") else content
