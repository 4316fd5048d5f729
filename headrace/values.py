"""JSON values, and ADF's habit of matching names without regard to case."""

from collections.abc import Iterable
from typing import Any

Json = Any
JsonObject = dict[str, Any]
SECURE_TYPES = ("securestring", "secureobject")
MAX_DEPTH = 128


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The spelling in `names` that `name` refers to."""
    if isinstance(names, dict) and name in names:
        return name
    folded = name.casefold()
    for known in names:
        if known.casefold() == folded:
            return known
    return None


def member(value: Json, name: str, default: Json = None) -> Json:
    """A property in any letter case; `default` if it is absent or `value` isn't an object."""
    key = find_name(name, value) if isinstance(value, dict) else None
    return default if key is None else value[key]


def nests_too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (level := [item for item in level if type(item) in (dict, list)]):
            return False
        level = [item for each in level for item in (each.values() if type(each) is dict else each)]
    return True


def json_or_text(text: str) -> Json:
    import msgspec

    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError, RecursionError:
        return text
