"""Follows secure parameters and outputs through expressions, to keep them out of the run log."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from headrace.errors import HeadraceError
from headrace.expressions import Mention, is_dynamic, mentions
from headrace.runs.messages import how_to_repeat
from headrace.runs.recovery.masks import is_masked_at
from headrace.runs.system import SETTINGS
from headrace.secrets.patterns import is_secret_name
from headrace.secrets.redaction import MASK, strings_in
from headrace.values import Json, find_name, member

from .frame import Frame


class SecretNotKept(HeadraceError):
    """A rerun needs a secret from an earlier run, which the run log masked."""

    code = "CannotRecover"


def secure_sources(unevaluated: Json, frame: Frame) -> list[Json]:
    """The secure values that the expressions in `unevaluated` read."""
    if not frame.execution.saw_secret:
        return []
    return [
        value
        for mention in mentions(unevaluated)
        for value in (*_read_by(mention, frame), *_named_as_secret(mention, frame))
    ]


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


def require_secrets(unevaluated: Json, frame: Frame) -> None:
    """Fail rather than let a rerun pass on a mask from the run log as if it were the secret."""
    for mention in mentions(unevaluated) if frame.execution.plan.recovering else ():
        if mention.accessor == "activity":
            for name, result in frame.results.items():
                is_read = result.masked and mention.may_name(name)
                if is_read and is_masked_at(result.record.output, mention.path):
                    source = result.record.activity_name
                    raise _not_kept(f"from '{source}'", source)
        elif mention.accessor == "variables":
            for name in filter(mention.may_name, sorted(frame.variables.secure)):
                if MASK in strings_in(frame.variables.values.get(name)):
                    raise _not_kept(f"in the variable '{name}'", "ACTIVITY")


def _not_kept(which: str, source: str) -> SecretNotKept:
    return SecretNotKept(
        f"The secret {which} came in an earlier run, and the run log keeps no secrets. If the "
        f"activity that gave it is safe to run twice, {how_to_repeat(source)}."
    )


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
            if (result.secure or result.secrets) and mention.may_name(name):
                value = _at(result.record.output, path[1:])
                yield from (
                    [value] if result.secure else result.secrets.intersection(strings_in(value))
                )
    elif mention.accessor == "variables":
        yield from (
            frame.variables.values.get(n) for n in frame.variables.secure if mention.may_name(n)
        )
    elif mention.accessor == "item" and frame.item and frame.item.secure:
        yield _at(frame.item.value, path)


def _named_as_secret(mention: Mention, frame: Frame) -> Iterator[str]:
    """Such as `item().password`. Those in an activity's output are among its `secrets`."""
    if mention.path and mention.accessor != "activity" and is_secret_name(mention.path[-1]):
        with suppress(HeadraceError):  # Evaluating it gives the error.
            value = _at(frame.lookup(mention.accessor, mention.name), mention.path)
            if value and isinstance(value, str):
                yield value


def _at(value: Json, path: Sequence[str]) -> Json:
    for step in path:
        value = member(value, step, value)
    return value
