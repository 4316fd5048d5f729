"""Parameters and variables: their declared types, and binding values to them."""

import json
from collections.abc import Mapping

from headrace.errors import DefinitionError, HeadraceError, Problem, Where, suggest
from headrace.expressions import to_text
from headrace.values import Json, JsonObject, find_name, member

from .model import Declaration
from .shapes import refuse_near_misses

TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "securestring": (str,),
    "int": (int,),
    "float": (float, int),
    "bool": (bool,),
    "array": (list,),
    "object": (dict, list),
    "secureobject": (dict, list),
    "any": (str, int, float, bool, list, dict),  # For the parameters that a loader makes up.
}
_ALIASES = {"integer": "int", "boolean": "bool", "double": "float"}
_EXAMPLES = {
    "int": "42",
    "float": "1.5",
    "bool": "true",
    "array": '["a", "b"]',
    "object": '{"a": 1}',
}


def declarations(declared: Json, where: Where, value_key: str) -> dict[str, Declaration]:
    if not isinstance(declared, dict | None):
        raise DefinitionError(Problem(where, "Expected an object of names and their types."))
    found = {}
    for name, spec in (declared or {}).items():
        refuse_near_misses(spec, ("type", value_key), where / name)
        spelled = str(member(spec, "type", "string"))
        kind = _ALIASES.get(spelled.lower(), spelled.lower())
        if kind not in TYPES:
            message = f"'{spelled}' isn't a type.{suggest(spelled, TYPES)}"
            raise DefinitionError(Problem(where / name / "type", message))
        required = not (isinstance(spec, dict) and find_name(value_key, spec))
        found[name] = Declaration(kind, convert(member(spec, value_key), kind), required)
    return found


def global_parameters(declared: Json, where: Where) -> JsonObject:
    return {name: spec.default for name, spec in declarations(declared, where, "value").items()}


def fits(value: Json, kind: str) -> bool:
    return value is None or type(value) in TYPES[kind]


def convert(value: Json, kind: str) -> Json:
    """`value` as the declared type where it spells one; otherwise unchanged."""
    if member(value, "type") == "SecureString":
        value = member(value, "value")
    if fits(value, kind):
        return value
    if str in TYPES[kind]:
        return to_text(value)
    if not isinstance(value, str):
        return value
    try:
        parsed = json.loads(value.lower() if kind == "bool" else value) if value else None
    except ValueError, RecursionError:
        return value
    return parsed if fits(parsed, kind) else value


def bind(declared: Mapping[str, Declaration], given: JsonObject) -> JsonObject:
    """Defaults overlaid with the given values. Like ADF, it drops names that aren't declared."""
    values = {name: spec.default for name, spec in declared.items()}
    for spelled, value in given.items():
        if name := find_name(spelled, declared):
            values[name] = convert(value, declared[name].type)
    return values


def check_given(owner: str, declared: Mapping[str, Declaration], given: JsonObject) -> None:
    """Refuse a name or a value that a person got wrong."""
    for spelled, value in given.items():
        if (name := find_name(spelled, declared)) is None:
            hint = suggest(spelled, declared)
            raise HeadraceError(f"{owner} has no parameter '{spelled}'.{hint}")
        kind = declared[name].type
        if not fits(convert(value, kind), kind):
            # An object or an array may hold a secret.
            is_plain = kind in ("int", "float", "bool") and not isinstance(value, dict | list)
            shown = f"'{to_text(value)[:80]}'" if is_plain else _why_not(value)
            raise HeadraceError(
                f"The parameter '{name}' takes a value of type {kind}, such as "
                f"{_EXAMPLES[kind.removeprefix('secure')]}, but was given {shown}."
            )


def _why_not(value: Json) -> str:
    try:
        json.loads(value if isinstance(value, str) else "null")
    except (ValueError, RecursionError) as error:
        return f"text that isn't JSON: {error}"
    return "another"
