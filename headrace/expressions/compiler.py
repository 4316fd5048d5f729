"""Turns a tree into closures, so that names and argument rules are looked up only once."""

from collections.abc import Callable
from functools import lru_cache

from headrace.errors import suggest
from headrace.values import Json, find_name

from .faults import Fault
from .functions import resolve
from .functions.table import Function, Parameter
from .limits import MAX_TEXT, check_text_size
from .parser import parse
from .scope import ExpressionError, Scope
from .text import describe, join_text, shorten
from .tree import Access, Call, Constant, Interpolation, Node, Step

type Compiled = Callable[[Scope], Json]


@lru_cache(maxsize=4096)
def compile_text(source: str) -> Compiled:
    """Both this and its result raise `Fault`."""
    return _compile(parse(source))


def _compile(node: Node) -> Compiled:
    match node:
        case Constant(value):
            return lambda scope: value
        case Call():
            return _call(node)
        case Access():
            return _access(node)
        case Interpolation():
            return _interpolation(node)


def _interpolation(node: Interpolation) -> Compiled:
    parts = [_compile(part) for part in node.parts]

    def run(scope: Scope) -> str:
        try:
            return join_text(part(scope) for part in parts)
        except ExpressionError as error:
            raise Fault(str(error), 0) from None

    return run


def _call(call: Call) -> Compiled:
    function = resolve(call)
    arguments: list[Compiled] = [lambda scope: scope] if function.takes_scope else []
    for index, node in enumerate(call.arguments):
        arguments.append(_argument(function.parameter(index), node))
    invoke = _invoker(function, arguments)

    def run(scope: Scope) -> Json:
        try:
            result = invoke(scope)
            if type(result) is str and len(result) > MAX_TEXT:
                check_text_size(len(result))
        except ExpressionError as error:
            # A scope's own refusals are whole sentences about the call.
            prefix = "" if function.is_accessor else f"{function.name}() failed. "
            raise Fault(f"{prefix}{error}", call.position, error.code) from None
        return result

    return run


def _invoker(function: Function, arguments: list[Compiled]) -> Compiled:
    """The short argument lists are spelled out because that halves the cost of a call."""
    body = function.body
    match arguments:
        case [first]:
            return lambda scope: body(first(scope))
        case [first, second]:
            return lambda scope: body(first(scope), second(scope))
        case [first, second, third]:
            return lambda scope: body(first(scope), second(scope), third(scope))
    return lambda scope: body(*[argument(scope) for argument in arguments])


def _argument(parameter: Parameter, node: Node) -> Compiled:
    produce, types = _compile(node), parameter.kind.types

    def checked(scope: Scope) -> Json:
        value = produce(scope)
        return value if type(value) in types else parameter.convert(value, scope)

    known_to_fit = object in types or (isinstance(node, Constant) and type(node.value) in types)
    argument = produce if known_to_fit else checked
    return (lambda scope: argument) if parameter.kind.deferred else argument


def _access(access: Access) -> Compiled:
    target = _call(access.target)
    steps = [
        (step.key.value, None, step)
        if isinstance(step.key, Constant)
        else (None, _compile(step.key), step)
        for step in access.steps
    ]

    def run(scope: Scope) -> Json:
        value = target(scope)
        for constant, compute, step in steps:
            key = constant if compute is None else compute(scope)
            if type(value) is dict and type(key) is str and key in value:
                value = value[key]
            else:
                value = _select(value, key, step)
        return value

    return run


def _select(value: Json, key: Json, step: Step) -> Json:
    if isinstance(value, dict) and isinstance(key, str):
        if (name := find_name(key, value)) is not None:
            return value[name]
    elif isinstance(value, list) and type(key) is int:
        if 0 <= key < len(value):
            return value[key]
    elif value is not None:
        raise Fault(_explain_miss(value, key), step.position)
    if step.optional:
        return None
    raise Fault(_explain_miss(value, key), step.position)


def _explain_miss(value: Json, key: Json) -> str:
    if isinstance(key, str):
        subject = f"The property {shorten(key)!r}"
        if isinstance(value, dict):
            return f"{subject} doesn't exist.{suggest(shorten(key), value)}"
    elif type(key) is int:
        subject = f"Item {key}"
        if isinstance(value, list):
            return f"{subject} is outside an array of length {len(value)}; items count from 0."
    else:
        return f"Expected a property name or an index in brackets, but found {describe(key)}."
    hint = " Put ? before the step to get null instead." if value is None else ""
    return f"{subject} can't be read from {describe(value)}.{hint}"
