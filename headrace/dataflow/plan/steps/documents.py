"""Parse and stringify."""

from collections.abc import Iterator
from typing import Literal

from ... import types
from ...expressions import call, convert
from ...expressions.conversions import unreadable
from ...expressions.tree import Expr
from ...syntax import FlowError
from ...syntax import tree as syntax
from ..delimiters import unescaped
from ..nodes import Delimiters, Document, Format
from ..patterns import name_of
from ..step import Step, expect
from ..stream import Stream

_FORMS = ("singleDocument", "documentPerLine", "arrayOfDocuments")


def parse(step: Step) -> Stream:
    format = _format(step, "json", "delimited", "xml")
    rows, made = step.rows, []
    for name, value, type in _columns(step):
        if format == "xml":
            _check_xml(type)
        elif format != "json":
            _check_flat(type)
        rows, (text,) = rows.computing([convert(value, types.STRING)])
        parsed = convert(text, type, exact=True)
        if format != "json":  # Read as text first, so that values are converted as everywhere else.
            rows, (read,) = rows.computing([Document(types.as_text(type), "read", text, format)])
            parsed = convert(read, type, exact=True)
            if format == "xml":
                parsed = call("coalesce", parsed, unreadable(text, type))
        made.append((name, step.placed(parsed, name)))
    return step.adding(rows, made)


def stringify(step: Step) -> Stream:
    format = _format(step, "json", "delimited")
    rows = step.rows
    made: list[tuple[str, Expr]] = []
    for name, value, _ in _columns(step):
        if format != "json" and value.type != types.NULL:
            _check_flat(value.type)
            rows, (fields,) = rows.computing([convert(value, types.as_text(value.type))])
            made.append((name, Document(types.STRING, "write", fields, format)))
        else:
            made.append((name, convert(value, types.STRING)))
    return step.adding(rows, made)


def _columns(step: Step) -> Iterator[tuple[str, Expr, types.Type]]:
    scope = step.scope()
    for node in step.expressions():
        column = expect(node, syntax.Assignment, "`name = value ? type`")
        typed = expect(column.value, syntax.Typed, "`value ? type`")
        yield name_of(column.target), step.bind(typed.value, scope), typed.type


def _format(step: Step, *known: str) -> Format | Literal["json"]:
    step.option("documentForm", str, _FORMS[0], _FORMS)
    name = step.option("format", str, "json", known)
    if name == "json":
        return "json"
    if name == "xml":
        step.option("namespaces", bool, True, [True])
        step.option("validationMode", str, "none", ["none"])
        return "xml"
    found = Delimiters(
        unescaped(step.option("columnDelimiter", str, ",")),
        step.option("quoteChar", str, '"'),
        step.option("escapeChar", str, "\\"),
        step.option("nullValue", str, ""),
        step.flag("columnNamesAsHeader"),
    )
    if not found.column or len(found.quote) > 1 or len(found.escape) > 1:
        raise FlowError("Give a columnDelimiter, and one character to quoteChar and escapeChar.")
    return found


def _check_flat(type: types.Type) -> None:
    if type.name != "struct" or any(part.is_complex for part in type.parts):
        raise FlowError(f"Delimited text holds a structure of simple values, which {type} isn't.")


def _check_xml(type: types.Type) -> None:
    if type.name != "struct":
        raise FlowError(f"XML is read into structures, which {type} isn't.")
    for name, part in type.fields:
        if part.is_complex and (name.startswith("@") or name == "_value_"):
            raise FlowError(f"In XML '{name}' is a simple value, which {part} isn't.")
        if (item := part.item if part.name == "array" else part).is_complex:
            _check_xml(item)
