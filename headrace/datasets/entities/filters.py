"""Table Storage's OData filters, for the sandbox."""

import operator
import re
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from headrace.errors import HeadraceError
from headrace.values import JsonObject

Test = Callable[[JsonObject], bool]
_TOKEN = r"\w*'(?:[^']|'')*'|[\w.+-]+|\S"
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}
_JOINS = (("or", any), ("and", all))
"""The loosest first."""


def parse_filter(text: str) -> Test:
    tokens = deque([*re.findall(_TOKEN, text), ""])
    try:
        test = _joined(tokens, 0) if tokens[0] else lambda _: True
        if list(tokens) == [""]:
            return test
    except LookupError, ValueError, RecursionError:
        pass
    raise HeadraceError(
        f"The table query '{text[:200]}' can't be read. "
        "Write comparisons such as PartitionKey eq 'a', joined by and, or and not."
    )


def _joined(tokens: deque[str], level: int) -> Test:
    if level == len(_JOINS):
        return _single(tokens)
    (word, combine), tests = _JOINS[level], [_joined(tokens, level + 1)]
    while tokens[0] == word:
        tokens.popleft()
        tests.append(_joined(tokens, level + 1))
    return lambda entity: combine(test(entity) for test in tests)


def _single(tokens: deque[str]) -> Test:
    if (name := tokens.popleft()) == "not":
        negated = _single(tokens)
        return lambda entity: not negated(entity)
    if name == "(":
        inner = _joined(tokens, 0)
        if tokens.popleft() != ")":
            raise ValueError
        return inner
    compare, wanted = _COMPARISONS[tokens.popleft()], _literal(tokens.popleft())

    def test(entity: JsonObject) -> bool:
        """A property that is absent, or of another type, matches nothing."""
        try:
            value = _moment(entity[name]) if isinstance(wanted, datetime) else entity[name]
        except KeyError, TypeError, ValueError:
            return False
        alike = type(value) is type(wanted) or {type(value), type(wanted)} == {int, float}
        return alike and bool(compare(value, wanted))

    return test


def _literal(token: str) -> Any:
    kind, quoted, rest = token.partition("'")
    if quoted:
        readers: dict[str, Callable[[str], Any]] = {"": str, "guid": str.lower, "datetime": _moment}
        return readers[kind](rest[:-1].replace("''", "'"))
    if token in ("true", "false"):
        return token == "true"
    return int(token.rstrip("L")) if re.fullmatch(r"-?\d+L?", token) else float(token)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
