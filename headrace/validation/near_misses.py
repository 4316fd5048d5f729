"""Finds misspelt keys in the small objects that may stand for any value."""

from collections.abc import Iterator

from headrace.definitions.shapes import near_misses
from headrace.errors import Problem, Where
from headrace.values import Json

_WRAPPER = ("value", "type")
_KEYS_BY_TYPE = {
    "Expression": _WRAPPER,
    "SecureString": (*_WRAPPER, "defaultValue"),
    "AzureKeyVaultSecret": ("type", "store", "secretName", "secretVersion"),
    "LinkedServiceReference": ("type", "referenceName", "parameters"),
}


def slips_in_values(value: Json, where: Where) -> Iterator[Problem]:
    """With one, an expression or a secret would be taken for an ordinary object."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, str):
            if item in _KEYS_BY_TYPE and len(value) <= len(_KEYS_BY_TYPE[item]):
                yield from near_misses(value, _KEYS_BY_TYPE[item], where)
        elif item and isinstance(item, dict | list):
            yield from slips_in_values(item, where / key)
