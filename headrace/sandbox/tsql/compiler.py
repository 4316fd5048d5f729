"""Expressions and conditions as typed DuckDB SQL. A node that isn't in a table is refused."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from sqlglot import exp

from headrace.sandbox.database.conversions import convert, in_range
from headrace.sandbox.database.errors import BadSyntax, Refused, SqlError
from headrace.sandbox.database.fragments import Value, cast, literal, match_key, quote, sort_key
from headrace.sandbox.database.types import FLOAT, INT, MONEY, NULL, NUMBERS, SYSNAME, SqlType

from . import aggregates, functions, operators, queries
from .functions.dates import at_time_zone
from .grammar import Node, only, unsupported
from .parse_tables import check_collation
from .scope import Relation, Scope

_ARITHMETIC: dict[type, str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.BitwiseAnd: "&",
    exp.BitwiseOr: "|",
    exp.BitwiseXor: "^",
}
_COMPARISONS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}


class Compiler(Scope):
    def value(self, node: Node) -> Value:
        if (translate := _VALUES.get(type(node))) is None:
            raise unsupported(node)
        return self._group_key(node) or translate(self, node)

    def condition(self, node: Node) -> str:
        if (translate := _CONDITIONS.get(type(node))) is None:
            if type(node) in _VALUES:
                raise BadSyntax(
                    f"An expression of non-boolean type, {node.sql('tsql')[:60]}, is specified "
                    "where a condition is expected"
                )
            raise unsupported(node)
        return translate(self, node)

    def query(self, node: Node) -> Relation:
        return queries.translate(self, node)

    def _group_key(self, node: Node) -> Value | None:
        if not self.grouping or not self.grouping.keys or isinstance(node, exp.Column):
            return None
        if node.find(exp.Query, exp.Window) or aggregates.are_in(node):
            return None
        return self.grouping.keys.get(self.grouping.rows.value(node).sql)


def _literal(scope: Scope, node: Node) -> Value:
    text = node.name
    if node.is_string or isinstance(node, exp.National):
        size = max(len(text.encode("utf-16-le", "surrogatepass")) // 2, 1)
        value = Value(quote(text), SqlType("nvarchar", size if size <= 4000 else None))
        if isinstance(node, exp.National):
            return value
        to = SqlType("varchar", size if size <= 8000 else None)
        return Value(value.sql, to) if text.isascii() else convert(value, to)
    if text.startswith("$"):
        return literal(text[1:], MONEY)
    if "e" in text.lower():
        if math.isinf(float(text)):
            raise SqlError(168, f"The floating point value '{text[:60]}' is out of range.")
        return literal(text, FLOAT)
    whole, point, fraction = text.partition(".")
    digits = max(len(whole.lstrip("0")) + len(fraction), 1)
    if digits > 38:
        raise SqlError(1007, f"The number '{text[:60]}' has more than 38 digits.")
    if not point and Decimal(text) < 2**31:
        return cast(Decimal(text), INT)
    return literal(Decimal(text), SqlType("numeric", digits, len(fraction)))


def _binary(scope: Scope, node: Node) -> Value:
    data = bytes.fromhex(node.name.zfill(len(node.name) + len(node.name) % 2))
    return literal(data, SqlType("varbinary", max(len(data), 1)))


def _qualified_call(scope: Scope, node: Node) -> Value:
    if any(source.path_parts for source in scope.sources):
        from .external import path_part

        if part := path_part(scope, node):
            return part
    return functions.call_user_function(scope, node)


def _arithmetic(scope: Scope, node: Node) -> Value:
    """Walks down the left side in a loop, as generated scripts add hundreds of terms."""
    chain = [node]
    while type(chain[-1].this) in _ARITHMETIC and not scope.grouping:
        chain.append(chain[-1].this)
    terms = [scope.value(chain[-1].this)]  # Texts wait here, to be joined and cut once.
    for link in reversed(chain):
        if isinstance(link, exp.Mul | exp.Div | exp.Mod) and _divides_by_negated(link.this):
            raise Refused("a / -b * c, which SQL Server reads as a / -(b * c); add parentheses")
        right = scope.value(link.expression)
        are_texts = terms[0].type.family == right.type.family == "text"
        if isinstance(link, exp.Add) and are_texts and right.type.size:
            terms.append(right)
            continue
        result = operators.concatenate(terms)
        left = _sized(link.this, result, right)
        right = _sized(link.expression, right, result)
        terms = [operators.arithmetic(left, _ARITHMETIC[type(link)], right)]
    result = operators.concatenate(terms)
    return in_range(result) if result.type.family == "float" else result


def _divides_by_negated(node: Node) -> bool:
    return isinstance(node, exp.Div | exp.Mod) and isinstance(node.expression, exp.Neg)


def _sized(node: Node, value: Value, other: Value) -> Value:
    """Beside a decimal, a whole number counts only the digits that it is written with."""
    while isinstance(node, exp.Paren | exp.Neg):
        node = node.this
    if other.type.is_decimal and value.type == INT and isinstance(node, exp.Literal):
        return cast(value, SqlType("decimal", len(node.name.lstrip("0")) or 1))
    return value


def _negative(scope: Scope, node: Node) -> Value:
    value = scope.value(node.this)
    if value.type.family not in (*NUMBERS, "null") or value.type.family == "bit":
        raise SqlError(8117, f"Operand data type {value.type.name} is invalid for minus operator.")
    if value.type.name == "tinyint":
        value = convert(value, SqlType("smallint"))
    negated = Value(f"(- {value})", value.type)
    return in_range(negated) if value.type.family == "exact" else negated


def _complement(scope: Scope, node: Node) -> Value:
    value = scope.value(node.this)
    if value.type.family not in ("bit", "integer"):
        raise SqlError(8117, f"Operand data type {value.type.name} is invalid for '~' operator.")
    return Value(f"({'NOT' if value.type.family == 'bit' else '~'} {value})", value.type)


def _case(scope: Scope, node: Node) -> Value:
    branches = node.args["ifs"]
    if subject := node.this and scope.value(node.this):
        tests = [operators.compare(subject, "=", scope.value(branch.this)) for branch in branches]
    else:
        tests = [scope.condition(branch.this) for branch in branches]
    outcomes = [
        *(branch.args["true"] for branch in branches),
        node.args.get("default") or exp.Null(),
    ]
    *results, otherwise = operators.unified([scope.value(outcome) for outcome in outcomes])
    whens = " ".join(f"WHEN {t} THEN {r}" for t, r in zip(tests, results, strict=True))
    return Value(f"CASE {whens} ELSE {otherwise} END", otherwise.type)


def _single_column(scope: Scope, node: Node) -> tuple[Value, str]:
    relation = scope.query(node)
    if len(relation.fields) != 1:
        raise SqlError(116, "Only one expression can be specified in this subquery's select list.")
    return relation.fields[0].value, relation.sql


def _subquery(scope: Scope, node: Node) -> Value:
    column, sql = _single_column(scope, node)
    return Value(f"(SELECT {column} FROM {sql})", column.type)


def _collate(scope: Scope, node: Node) -> Value:
    check_collation(node.expression.name)
    return scope.value(node.this)


def _column(scope: Scope, node: Node) -> Value:
    if node.is_star:
        raise BadSyntax("Incorrect syntax near '*'")
    bare = "" if node.text("table") or node.this.args.get("quoted") else node.name.upper()
    if bare in functions.WITHOUT_PARENTHESES:
        return functions.call(scope, exp.Anonymous(this=bare))
    return scope.column(node).value


def _call(scope: Scope, node: Node) -> Value:
    if isinstance(node, exp.Anonymous) and not aggregates.is_aggregate(node):
        return functions.call(scope, node)
    return aggregates.translate(scope, node)


def _comparison(scope: Scope, node: Node) -> str:
    operator, left, right = _COMPARISONS[type(node)], scope.value(node.this), node.expression
    if isinstance(right, exp.Any | exp.All):
        return _quantified(scope, left, operator, right.key, right.this)
    return operators.compare(left, operator, scope.value(right))


def _quantified(scope: Scope, left: Value, operator: str, quantifier: str, query: Node) -> str:
    column, sql = _single_column(scope, query)
    key = match_key if operator in ("=", "<>") else sort_key
    left, column = operators.comparable([left, column])
    return f"({key(left)} {operator} {quantifier} (SELECT {key(column)} FROM {sql}))"


def _in(scope: Scope, node: Node) -> str:
    only(node, "this", "expressions", "query")
    left = scope.value(node.this)
    if query := node.args.get("query"):
        return _quantified(scope, left, "=", "ANY", query)
    lists: dict[str, list[str]] = {}  # Each item is compared by itself, in its own type.
    for item in node.expressions:
        subject, option = operators.comparable([left, scope.value(item)])
        lists.setdefault(match_key(subject), []).append(match_key(option))
    if not lists:
        raise BadSyntax("Incorrect syntax near ')'")
    tests = [f"{key} IN ({', '.join(items)})" for key, items in lists.items()]
    return f"({' OR '.join(tests)})"


def _between(scope: Scope, node: Node) -> str:
    only(node, "this", "low", "high")
    value, low, high = (scope.value(node.args[key]) for key in ("this", "low", "high"))
    return f"({operators.compare(value, '>=', low)} AND {operators.compare(value, '<=', high)})"


def _like(scope: Scope, node: Node) -> str:
    escape = None
    if isinstance(node, exp.Escape):
        escape, node = scope.constant(node.expression, SYSNAME, "an ESCAPE"), node.this
        if len(escape or "") != 1 or not isinstance(node, exp.Like):
            raise SqlError(506, f'The invalid escape character "{escape}" was specified in LIKE.')
    sql = operators.like(scope.value(node.this), scope.value(node.expression), escape)
    return f"(NOT {sql})" if node.args.get("negate") else sql


def _is_null(scope: Scope, node: Node) -> str:
    if not isinstance(node.expression, exp.Null):
        raise unsupported(node)
    return f"({scope.value(node.this)} IS {'NOT ' if node.args.get('negate') else ''}NULL)"


def _connected(scope: Scope, node: Node) -> str:
    return f"({f' {node.key} '.join(map(scope.condition, node.flatten(unnest=False)))})"


def _exists(scope: Scope, node: Node) -> str:
    return f"EXISTS (FROM {scope.query(node.this).sql})"


_VALUES: dict[type, Callable[[Scope, Any], Value]] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys((exp.Anonymous, exp.Window, exp.WithinGroup), _call),
    **dict.fromkeys((exp.Literal, exp.National), _literal),
    **dict.fromkeys((exp.Subquery, exp.Select), _subquery),
    exp.HexString: _binary,
    exp.Null: lambda scope, node: literal(None, NULL),
    exp.Paren: lambda scope, node: scope.value(node.this),
    exp.Column: _column,
    exp.Identifier: lambda scope, node: scope.column(node).value,  # A variable, in FETCH NEXT.
    exp.Neg: _negative,
    exp.BitwiseNot: _complement,
    exp.Case: _case,
    exp.Collate: _collate,
    exp.AtTimeZone: at_time_zone,
    exp.Dot: _qualified_call,
}
_CONDITIONS: dict[type, Callable[[Scope, Any], str]] = {
    **dict.fromkeys(_COMPARISONS, _comparison),
    **dict.fromkeys((exp.And, exp.Or), _connected),
    **dict.fromkeys((exp.Like, exp.Escape), _like),
    exp.Not: lambda scope, node: f"(NOT {scope.condition(node.this)})",
    exp.Paren: lambda scope, node: scope.condition(node.this),
    exp.In: _in,
    exp.Between: _between,
    exp.Is: _is_null,
    exp.Exists: _exists,
}
