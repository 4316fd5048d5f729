"""Finds what the run log masked in an output."""

from collections.abc import Sequence

from headrace.secrets.redaction import MASK, SECURE_OUTPUT, strings_in
from headrace.values import Json, find_name, member


def is_masked_at(output: Json, path: Sequence[str]) -> bool:
    """Whether `activity(…)`, followed by `path`, reads a masked part of this logged output."""
    if not find_name("output", path[:1] or ["output"]):
        return False
    if output == SECURE_OUTPUT:
        return True
    for step in path[1:]:
        output = member(output, step, output)
    if isinstance(output, dict):  # A cookie that merely comes along isn't worth a request.
        output = {k: item for k, item in output.items() if k != "ADFWebActivityResponseHeaders"}
    return any(MASK in text for text in strings_in(output))
