"""Functions that turn a value into another type."""

import re
from typing import Annotated, Any

from headrace.values import Json, JsonObject

from ..content import XML, encode, is_content, pack
from ..cultures import find_culture
from ..lenient_json import read_json
from ..scope import ExpressionError, Scope
from ..text import describe, to_text
from .arithmetic import fitting
from .kinds import Kind, NumberOrText
from .table import Group

function = Group("Conversion")


def _content_only(value: Json, scope: Scope) -> Json:
    return value if is_content(value) else None


Document = Annotated[Any, Kind("text or an object", (str, dict))]
JsonSource = Annotated[Any, Kind("text or XML", (str, type(None)), _content_only)]


@function
def string(value: Json) -> str:
    """The value as text: null is empty, booleans are True or False, and the rest is JSON."""
    return to_text(value)


@function
def int_(value: NumberOrText) -> int:
    """The integer that text or a number stands for. A fraction is an error."""
    text = f"{value:.0f}" if isinstance(value, float) and value.is_integer() else to_text(value)
    if not (whole := re.fullmatch(r"([+-]?[0-9]{1,400})(?:\.0*)?", text.strip())):
        raise ExpressionError(f"Expected a whole number, but found {describe(value)}.")
    return int(fitting(int(whole[1])))


@function
def float_(value: NumberOrText, locale: str = "en-US") -> float:
    """The number that text stands for, with the separators of `locale` (en-US by default)."""
    culture = find_culture(locale)
    if not isinstance(value, str):
        return fitting(float(to_text(value)))
    point = re.escape(culture.decimal_point)
    mark = r"\s" if culture.thousands.isspace() else re.escape(culture.thousands)
    # .NET skips a thousands separator anywhere, and so reads a decimal comma's 12,50 as 1250.
    whole = rf"[0-9]{{1,3}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}|[0-9]*+"
    spelling = rf"[+-]?(?=(?:{point})?[0-9])(?:{whole})(?:{point}[0-9]*+)?(?:[eE][+-]?[0-9]+)?"
    if not re.fullmatch(spelling, text := value.strip()):
        example = f"1{culture.thousands}234{culture.decimal_point}5"
        raise ExpressionError(f"Expected a number such as {example}, but found {describe(value)}.")
    return fitting(float(re.sub(mark, "", text).replace(culture.decimal_point, ".")))


@function
def bool_(value: Json) -> bool:
    """False for 0 and 'false', true for other numbers and 'true', in any letter case."""
    if isinstance(value, int | float):
        return bool(value)
    if isinstance(value, str) and (text := value.strip().lower()) in ("true", "false", "1", "0"):
        return text in ("true", "1")
    raise ExpressionError(f"Expected true, false or a number, but found {describe(value)}.")


@function
def array(value: Json) -> list[Json]:
    """An array that holds only `value`. An array stays as it is."""
    return value if isinstance(value, list) else [value]


@function
def create_array(*values: Json) -> list[Json]:
    """An array of the values."""
    return list(values)


@function
def coalesce(*values: Json) -> Json:
    """The first value that isn't null. Empty text, arrays and objects count as values."""
    return next((value for value in values if value is not None), None)


@function
def json(value: JsonSource) -> Json:
    """The value that JSON text or XML stands for. Null gives an empty object."""
    if value is None:
        return {}
    if isinstance(value, dict) and "xml" in value["$content-type"].lower():
        from ..xml_json import xml_to_json

        return xml_to_json(_xml_text(value))
    return read_json(to_text(value))


@function
def xml(value: Document) -> JsonObject:
    """An XML value, from its text or from an object with one root property."""
    return pack(encode(_checked_xml(value)), XML)


@function
def xpath(xml: Document, path: str) -> Json:
    """The result of an XPath 1.0 expression: a number, text, a boolean or an array of nodes."""
    from ..xpath import select

    return select(_checked_xml(xml), path)


def _xml_text(value: Json) -> str:
    return to_text(value).lstrip("\ufeff \t\r\n")


def _checked_xml(value: Json) -> str:
    from ..xml_json import json_to_xml, xml_to_json

    text = _xml_text(value) if isinstance(value, str) or is_content(value) else json_to_xml(value)
    xml_to_json(text)
    return text
