"""Resolves the names in a parsed expression, and gives each part its type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from functools import partial
from typing import Any

from headrace.errors import suggest
from headrace.values import find_name

from .. import types
from ..syntax import FlowError, FlowUnsupported, located, parse_expression
from ..syntax import tree as syntax
from ..types import DATE, INTEGER, NULL, STRING, TIMESTAMP, Type, common_type
from . import collections
from .calls import as_condition, call, check_count, fit_argument, fitted, signature_of, written_call
from .columns import FINDERS, Several, by_item, pattern_word, single
from .constants import folded, values
from .conversions import NOTHING, convert, text
from .scope import Column, Columns, Scope, Unworkable
from .signatures import BEST_KNOWN_EARLY, FUNCTIONS, KNOWN_EARLY, OPERATORS, Signature
from .tree import Aggregate, Apply, CacheRead, Constant, Expr, Lambda, Variable, walk

_PATTERNS = ("format", "locale", "charset", "style", "regex", "replacement", "zone", "size")


def bind(node: syntax.Node, scope: Scope) -> Expr:
    try:
        return single(_bind(node, scope))
    except RecursionError:  # Through `expr` or user-defined functions; the parser bounds the rest.
        raise FlowError("This expression nests too deeply. Split it up.", node.at) from None


def bind_condition(node: syntax.Node, scope: Scope) -> Expr:
    with located(node.at):
        return as_condition(bind(node, scope))


def constant(node: syntax.Node, scope: Scope) -> Any:
    with located(node.at):
        return values([bind(node, scope)], scope)[0]


def _bind(node: syntax.Node, scope: Scope) -> Expr:
    if type(node) not in _BINDERS:
        raise FlowError("Expected a value here. To compare, write '=='.", node.at)
    try:
        return _BINDERS[type(node)](node, scope)
    except FlowError as error:
        error.at = error.at or node.at
        raise


def _one(node: syntax.Node, scope: Scope) -> Expr:
    return single(_bind(node, scope))


def _name(node: syntax.Name, scope: Scope) -> Expr:
    if not node.stream and not node.braced and (word := pattern_word(scope, node.name)):
        return word
    return scope.columns.resolve(node.name, node.stream).value


def _variable(node: syntax.Variable, scope: Scope) -> Expr:
    if node.sigil == "#":
        return _lambda_variable(node.name, scope)
    if node.sigil == ":":
        return _look_up(node, scope.locals, "local")
    if node.name != "$" and not (node.name.isdecimal() and len(node.name) < 3):
        return _look_up(node, scope.parameters, "parameter")
    if (pattern := scope.pattern) is None:
        raise FlowError(f"${node.name} only has a meaning in a column pattern.")
    if node.name != "$" and 0 < int(node.name) <= len(pattern.groups):
        return text(pattern.groups[int(node.name) - 1])
    is_value = pattern.side == "value" and node.name != "0"
    return pattern.column.value if is_value else text(pattern.column.name)


def _look_up(node: syntax.Variable, known: Mapping[str, Expr], what: str) -> Expr:
    if (found := node.name if node.name in known else find_name(node.name, known)) is None:
        raise FlowError(f"There is no {what} '{node.name}'.{suggest(node.name, known)}")
    return known[found]


def _lambda_variable(spelled: str, scope: Scope) -> Expr:
    name, _, level = spelled.partition("_")
    for depth, variables in reversed(list(enumerate(scope.variables, 1))):
        if name in variables and level in ("", str(depth)):
            return variables[name]
    raise FlowError(f"#{spelled} has no meaning here. A function such as map or filter sets it.")


def _chain(node: syntax.Chain, scope: Scope) -> Expr:
    operands = [_one(operand, scope) for operand in node.operands]
    is_text = {*node.operators} == {"+"} and {each.type for each in operands} == {STRING}
    if is_text or node.operators[0] in ("&&", "||"):
        return call("concat" if is_text else OPERATORS[node.operators[0]], *operands)
    value = operands[0]
    for operator, operand in zip(node.operators, operands[1:], strict=True):
        value = call(OPERATORS[operator], value, operand)
    return value


def _structure(node: syntax.Structure, scope: Scope) -> Expr:
    fields: list[tuple[str, Expr]] = []
    for field in node.fields:
        match field:
            case syntax.Assignment(syntax.Name(name), value):
                fields.append((name, _one(value, scope)))
            case syntax.Assignment(target, value):
                fields.append((str(constant(target, scope)), _one(value, scope)))
            case syntax.Name(name) | syntax.Member(_, name):
                fields.append((name, _one(field, scope)))
            case syntax.Call("each") if scope.expand:
                fields.extend(scope.expand(field, scope))
            case _:
                raise FlowError("A structure's field is written name = value.", field.at)
    return collections.structure(fields)


def _call(node: syntax.Call, scope: Scope) -> Expr:
    if node.name.lower() not in FUNCTIONS and (own := find_name(node.name, scope.functions)):
        return _own_function(own, [_one(each, scope) for each in node.arguments], scope)
    signature = signature_of(node.name, list(scope.functions))
    if any("#" in parameter for parameter in signature.parameters):
        return _with_lambdas(signature, node.arguments, scope)
    given: list[Expr] = []
    for argument in node.arguments:
        given.extend(_spread(_bind(argument, scope), signature, len(given)))
    for index, value in enumerate(given):
        if signature.kind(index) in KNOWN_EARLY or signature.kind(index) in BEST_KNOWN_EARLY:
            given[index] = folded(fit_argument(signature, index, value), scope)
    if node.sink or signature.group == "Cached lookup":
        return _cache_read(node.sink or "", signature, given, scope)
    if given and isinstance(given[0], Several):
        return Several(
            NULL, tuple(_apply(signature, [i, *given[1:]], scope) for i in given[0].items)
        )
    return _apply(signature, given, scope)


def _spread(value: Expr, signature: Signature, index: int) -> Iterator[Expr]:
    """Several columns fill a list of arguments, or each get the function, or else are an array."""
    if not isinstance(value, Several):
        yield value
    elif signature.name == "array":
        whole = value.as_array()
        yield from whole.children if isinstance(whole, Apply) else value.items
    elif signature.is_variadic and index >= len(signature.parameters) - 1:
        yield from value.items or [NOTHING]
    elif signature.kind(index) == "array" or signature.name in ("size", "at"):
        yield value.as_array()
    else:
        yield value if index == 0 else single(value)


def _apply(signature: Signature, given: Sequence[Expr], scope: Scope) -> Expr:
    name = signature.name
    if name in FINDERS or name in ("byItem", "expr"):
        return _find(name, fitted(signature, given), scope)
    if name.startswith("current"):
        return _now(name, fitted(signature, given), scope)
    if name == "unfold" or (signature.group == "Row" and name != "partitionId"):
        if (planned := scope.planned(name, fitted(signature, given))) is None:
            raise FlowUnsupported(f"'{name}' can't be used here.")
        return planned
    result = written_call(name, *given)
    if isinstance(result, Aggregate):
        _check_aggregate(signature, result, scope)
    elif any(signature.kind(index) in _PATTERNS for index in range(len(given))):
        _try_out(signature, given, scope)
    return result


def _try_out(signature: Signature, given: Sequence[Expr], scope: Scope) -> None:
    """Has the back end judge a format or a regular expression now, while its place is known."""
    trial: list[Expr] = [
        value if isinstance(value, Constant) and index else Constant(value.type, None)
        for index, value in enumerate(given)
    ]
    if given[0].type == STRING:
        trial[0] = text("")
    elif signature.kind(0) == "size":
        trial = [given[0], text("")]
    else:
        trial[0] = Apply(given[0].type, "coalesce", (trial[0],))  # A null that isn't folded away.
    try:
        values([call(signature.name, *trial)], scope)
    except Unworkable as error:
        if signature.kind(1) != "regex" or not isinstance(given[1], Constant):
            raise
        [pattern], reason = values(trial[1:2], scope), error.reason.partition(":")[0]
        raise FlowError(
            f"The regular expression {pattern[:80]!r} can't be used: {reason}."
        ) from None


def _check_aggregate(signature: Signature, result: Aggregate, scope: Scope) -> None:
    if scope.rows == "one" or (signature.group == "Window" and scope.rows != "window"):
        where = "a window" if signature.group == "Window" else "an aggregate, pivot or window"
        raise FlowError(f"'{signature.name}' works on many rows, so it belongs in {where} step.")
    if any(isinstance(node, Aggregate) for child in result.children for node in walk(child)):
        raise FlowError(f"'{signature.name}' can't hold another aggregate. Use two steps.")


def _find(name: str, given: Sequence[Expr], scope: Scope) -> Expr:
    known = values(given[name == "byItem" :], scope)
    if known and known[0] is None and name != "columnNames":
        return NOTHING
    if name == "byItem":
        return by_item(given[0], known[0])
    if name != "expr":
        return FINDERS[name](scope, *known) or NOTHING
    try:
        return _bind(parse_expression(known[0]), scope)
    except FlowError as error:
        error.at = None  # Its place is in the text, not in the script.
        raise


def _now(name: str, zone: Sequence[Expr], scope: Scope) -> Expr:
    now = scope.now.astimezone(UTC).replace(tzinfo=None) if scope.now.tzinfo else scope.now
    now = now.replace(microsecond=now.microsecond // 1000 * 1000)
    if not zone:
        return Constant(DATE, now.date()) if name == "currentDate" else Constant(TIMESTAMP, now)
    if name == "currentUTC":
        return folded(call("toUTC", Constant(TIMESTAMP, now), *zone), scope)
    return folded(convert(call("fromUTC", Constant(TIMESTAMP, now), *zone), DATE), scope)


def _cache_read(sink: str, signature: Signature, given: Sequence[Expr], scope: Scope) -> Expr:
    name = signature.name
    if not sink or signature.group != "Cached lookup":
        raise FlowError("Read a cached sink with sink#lookup, #mlookup, #output or #outputs.")
    if (cache := scope.cache(sink)) is None:
        raise FlowError(f"There is no cached sink '{sink}'.")
    wanted = cache.keys if name.endswith("lookup") else ()
    check_count(signature, len(given))
    if len(given) != len(wanted):
        raise FlowError(f"The keys of '{sink}' number {len(wanted)}, but {len(given)} are given.")
    type = cache.row if name in ("lookup", "output") else types.array(cache.row)
    return CacheRead(
        type, name, tuple(map(convert, map(single, given), wanted, strict=False)), sink
    )


def _with_lambdas(signature: Signature, nodes: Sequence[syntax.Node], scope: Scope) -> Expr:
    check_count(signature, len(nodes))
    first = _bind(nodes[0], scope)
    source = fit_argument(signature, 0, first.as_array() if isinstance(first, Several) else first)
    known = dict.fromkeys(("item", "item1", "item2", "value"), source.type.item)
    known |= {"index": INTEGER, "key": source.type.key}
    if signature.name == "reduce":
        return _reduce(source, nodes[1:], scope)
    lambdas = []
    for index, node in enumerate(nodes[1:], 1):
        names = signature.kind(index).replace("#", "").split()
        made = _lambda(node, {name: known[name] for name in names}, scope)
        if signature.name in ("contains", "filter", "find", "mapIf") and index == 1:
            made = Lambda(types.BOOLEAN, made.variables, as_condition(made.body))
        elif signature.name == "sort":
            made = Lambda(types.DOUBLE, made.variables, convert(made.body, types.DOUBLE))
        lambdas.append(made)
    return call(signature.name, source, *lambdas)


def _lambda(node: syntax.Node, known: Mapping[str, Type], scope: Scope) -> Lambda:
    depth = len(scope.variables) + 1
    variables = {name: Variable(type, f"{name}_{depth}") for name, type in known.items()}
    body = _one(node, replace(scope, variables=(*scope.variables, variables)))
    return Lambda(body.type, tuple(variable.name for variable in variables.values()), body)


def _reduce(items: Expr, nodes: Sequence[syntax.Node], scope: Scope) -> Expr:
    start = _one(nodes[0], scope)
    step = _lambda(nodes[1], {"acc": start.type, "item": items.type.item}, scope)
    held = common_type(start.type, step.type) or start.type
    if held != start.type:
        step = _lambda(nodes[1], {"acc": held, "item": items.type.item}, scope)
    step = Lambda(held, step.variables, convert(step.body, held))
    finish = _lambda(nodes[2], {"result": held}, scope)
    return call("reduce", items, convert(start, held), step, finish)


def _own_function(name: str, given: Sequence[Expr], scope: Scope) -> Expr:
    """The body in place of the call. An argument that takes work is worked out once."""
    function = scope.functions[name]
    if len(given) != len(function.parameters):
        wanted = ", ".join(map(str, function.parameters))
        raise FlowError(f"'{name}' takes ({wanted}), but is given {len(given)} values.")
    depth, columns, shared = len(scope.variables) + 1, [], {}
    for number, value in enumerate(map(convert, given, function.parameters, strict=False), 1):
        if isinstance(value := folded(value, scope), Apply):
            variable = Variable(value.type, f"i{number}_{depth}")
            shared[variable.name], value = value, variable
        columns.append(Column(f"i{number}", value))
    others = {key: other for key, other in scope.functions.items() if key != name}
    hidden: tuple[Mapping[str, Expr], ...] = ({},) * depth
    inner = Scope(scope.evaluator, scope.now, Columns(columns), functions=others, variables=hidden)
    try:
        body = convert(_one(function.body, inner), function.result)
    except FlowError as error:
        error.text, error.at = f"In the function '{name}': {error.text}", None
        raise
    if not shared:
        return body
    return Apply(body.type, "let", (Lambda(body.type, tuple(shared), body), *shared.values()))


def _typed(node: syntax.Typed, scope: Scope) -> Expr:
    value, typed = _bind(node.value, scope), partial(convert, type=node.type, exact=True)
    if isinstance(value, Several) and node.type.name != "array":
        return Several(NULL, tuple(map(typed, value.items)))
    return typed(value.as_array() if isinstance(value, Several) else value)


def _literal_call(name: str, nodes: Sequence[syntax.Node], scope: Scope) -> Expr:
    return _call(syntax.Call(name, tuple(nodes)), scope)


_BINDERS: dict[type, Callable[[Any, Scope], Expr]] = {
    syntax.Literal: lambda node, _: Constant(node.type, node.value),
    syntax.Name: _name,
    syntax.Variable: _variable,
    syntax.Call: _call,
    syntax.Chain: _chain,
    syntax.Structure: _structure,
    syntax.Typed: _typed,
    syntax.Unary: lambda n, s: call("not" if n.operator == "!" else "negate", _one(n.operand, s)),
    syntax.Member: lambda n, s: collections.member(_one(n.parent, s), n.name),
    syntax.Index: lambda n, s: _literal_call("at", (n.parent, n.index), s),
    syntax.Array: lambda n, s: _literal_call("array", n.items, s),
    syntax.Map: lambda n, s: _literal_call("associate", [x for pair in n.entries for x in pair], s),
    syntax.Interpolation: lambda n, s: call(
        "concat", *(convert(_one(part, s), STRING) for part in n.parts)
    ),
}
