"""ARM's `[...]` expressions. They share the pipeline language's grammar, so its parser serves."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

from headrace.expressions import to_text
from headrace.expressions.faults import Fault
from headrace.expressions.parser import parse
from headrace.expressions.tree import Access, Call, Constant, Node
from headrace.values import Json, JsonObject, find_name, member

_LONGEST_TEXT = 4 * 2**20


class Unknown(Exception):
    """A value that the files don't give. The message is a sentence."""

    def __init__(self, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter


def _concat(*values: Json) -> Json:
    if all(isinstance(value, list) for value in values):
        return [item for value in values for item in value]
    return "".join(map(to_text, values))


def _format(pattern: str, *values: Json) -> str:
    def filled(found: re.Match[str]) -> str:
        return to_text(values[int(found[1])]) if found[1] else found[0][0]

    return re.sub(r"\{\{|\}\}|\{([^{}]+)\}", filled, pattern)


_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "concat": _concat,
    "format": _format,
    "string": to_text,
    "int": int,
    "json": json.loads,
    "tolower": str.lower,
    "toupper": str.upper,
    "trim": str.strip,
    "replace": str.replace,
    "split": str.split,
    "length": len,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "take": lambda values, count: values[: max(count, 0)],
    "substring": lambda text, start, length=None: text[start:][:length],
    "coalesce": lambda *values: next((value for value in values if value is not None), None),
    "empty": lambda value: not value,
    "equals": lambda left, right: left == right,
    "not": lambda value: not value,
    "and": lambda *values: all(values),
    "or": lambda *values: any(values),
    "true": lambda: True,
    "false": lambda: False,
    "null": lambda: None,
}


def is_expression(value: Json) -> bool:
    return isinstance(value, str) and value[:1] == "[" and value[-1] == "]"


@dataclass
class Template:
    body: Json
    given: JsonObject
    names_unknowns: bool = False
    """Take the name of a parameter that has no value, or of a function, in place of the value."""
    _variables: JsonObject = field(default_factory=dict)

    def declaration(self, parameter: str) -> Json:
        return member(member(self.body, "parameters"), parameter)

    def value(self, written: Json) -> Json:
        if isinstance(written, dict):
            return {to_text(self.value(key)): self.value(item) for key, item in written.items()}
        if isinstance(written, list):
            return list(map(self.value, written))
        if not is_expression(written):
            return written
        if written.startswith("[["):
            return written[1:]
        try:
            return deepcopy(self._node(parse("@" + written[1:-1].strip())))
        except Fault:
            cause = "isn't valid. Write [[ to start text with a bracket"
        except RecursionError:
            cause = "refers to itself"
        except TypeError, ValueError, LookupError, AttributeError:
            cause = "can't be evaluated with these values"
        raise Unknown(f"This template expression {cause}.")

    def _node(self, node: Node) -> Json:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Call):
            return self._call(node)
        if not isinstance(node, Access):
            raise ValueError
        value = self._call(node.target)
        for step in node.steps:
            if self.names_unknowns and isinstance(value, str):
                break
            key = self._node(step.key)
            value = value[find_name(key, value) if isinstance(value, dict) else key]
        return value

    def _call(self, call: Call) -> Json:
        name = call.name.lower()
        if name == "if":
            condition, then, otherwise = call.arguments
            return self._node(then if self._node(condition) else otherwise)
        own = {"parameters": self._parameter, "variables": self._variable}
        if (function := own.get(name) or _FUNCTIONS.get(name)) is None:
            if self.names_unknowns:
                return call.name
            raise Unknown(f"The template function {call.name}() isn't supported.")
        result = function(*map(self._node, call.arguments))
        if isinstance(result, str | list) and len(result) > _LONGEST_TEXT:
            raise ValueError
        return result

    def _parameter(self, name: str) -> Json:
        declared = self.declaration(name)
        value = member(self.given, name) if declared is not None else None
        if value is None and find_name(name, self.given) is None:
            value = self.value(member(declared, "defaultValue"))
        # An export leaves each secret as "".
        is_secret = str(member(declared, "type")).lower() == "securestring"
        if value is not None and not (is_secret and value == ""):
            return value
        if self.names_unknowns:
            return name
        if declared is None:
            raise Unknown(f"The template declares no parameter '{name}'.")
        raise Unknown(f"The template parameter '{name}' has no value.", name)

    def _variable(self, name: str) -> Json:
        if name not in self._variables:
            if (written := member(member(self.body, "variables"), name, ...)) is ...:
                raise Unknown(f"The template declares no variable '{name}'.")
            self._variables[name] = self.value(written)
        return self._variables[name]
