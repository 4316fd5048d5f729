"""Tells the activities that may safely run twice from those that may not."""

import re

import msgspec

from headrace.definitions.control import CALLS, CONTROL_ACTIVITIES, WRITES_VARIABLE
from headrace.definitions.model import Activity
from headrace.values import Json, member

BRANCHES = ("IfCondition", "Switch")
EVALUATED = (*WRITES_VARIABLE, *BRANCHES, "Filter")
"""Activities that only evaluate an expression."""

_WRITES_ROWS = re.compile(
    r"(?i)(\b|\\[nrt])(insert|update|delete|merge|exec|execute|call|into|truncate|drop|create"
    r"|alter|nextval|next value|sqlReaderStoredProcedureName)\b"
)
_TOKEN_URL = re.compile(
    r"(?i)/(((access|get)[-_]?)?token|login|signin|auth|authenticate|listKeys)/?(\?|['\"])"
)
_VARIES = re.compile(
    r"(?i)\b(utcNow|guid|rand|getFutureTime|getPastTime)\s*\("
    r"|RunId\b|\bExecution(Start|End)Time\b|\bDuration\b"
)


def has_effects(activity: Activity, shown: Json = None) -> bool:
    """Whether it may change anything outside its run. `shown` is its input, from the run log."""
    if activity.type in CONTROL_ACTIVITIES:
        return activity.type in CALLS

    def text(key: str) -> str:
        return _text([member(activity.properties, key), member(shown, key)])

    if activity.type == "Lookup":
        return _WRITES_ROWS.search(text("source")) is not None
    if activity.type in ("WebActivity", "AzureFunctionActivity"):
        method = member(shown, "method") or member(activity.properties, "method")
        asks_for_token = "grant_type" in text("body") or _TOKEN_URL.search(text("url"))
        return not (str(method).upper() == "GET" or asks_for_token)
    return activity.type not in ("GetMetadata", "Validation")


def varies(activity: Activity) -> bool:
    """Whether its expressions may give another value in another run, as the clock does."""
    return _VARIES.search(_text(activity.properties)) is not None


def _text(value: Json) -> str:
    return msgspec.json.encode(value).decode()
