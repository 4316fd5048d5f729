"""Delimiters that a script spells with a backslash."""

import re


def unescaped(delimiter: str) -> str:
    r"""As on Spark, the two characters `\t`, which is how a parameter passes them, are a tab."""
    is_escaped = re.fullmatch(r"(\\[trn]|\\u[0-9A-Fa-f]{4})+", delimiter)
    return delimiter.encode().decode("unicode_escape") if is_escaped else delimiter
