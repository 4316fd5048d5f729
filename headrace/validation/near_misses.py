"""Finds misspelt keys in the small objects that may stand for any value."""

from collections.abc import Iterator
from functools import reduce
from operator import truediv

from headrace.definitions.shapes import near_misses
from headrace.errors import Problem, Where
from headrace.values import Json

_WRAPPER = {"value", "type"}
_KEYS_BY_TYPE = {
    "Expression": _WRAPPER,
    "SecureString": {*_WRAPPER, "defaultValue"},
    "AzureKeyVaultSecret": {"type", "store", "secretName", "secretVersion"},
    "LinkedServiceReference": {"type", "referenceName", "parameters"},
}


def slips_in_values(
    value: Json, where: Where, path: tuple[str | int, ...] = ()
) -> Iterator[Problem]:
    """With one, an expression or a secret would be taken for an ordinary object."""
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) is str:
            known = _KEYS_BY_TYPE.get(item)
            if known and len(value) <= len(known) and not known >= {*map(str, value)}:
                yield from near_misses(value, tuple(known), reduce(truediv, path, where))
        elif item and type(item) in (dict, list):
            yield from slips_in_values(item, where, (*path, key))
