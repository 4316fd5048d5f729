"""SQL that reads XML and delimited text inside a column, and writes the latter."""

from ..plan.nodes import Delimiters, Document
from ..types import Type
from .expressions import identifier, quote
from .xml import from_xml

_FIRST_LINE = r"^[^\r\n]*(\r\n|\r|\n|$)"


def document_sql(document: Document, value: str) -> str:
    if not isinstance(document.format, Delimiters):
        return from_xml(value, document.type)
    if document.direction == "read":
        found = _from_delimited(value, document.type, document.format)
    else:
        found = _to_delimited(value, document.value.type, document.format)
    return f"CASE WHEN {value} IS NOT NULL THEN {found} END"


def _escaped(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _from_delimited(text: str, type: Type, marks: Delimiters) -> str:
    """The first record, by position."""
    column, mark, escape = map(_escaped, (marks.column, marks.quote, marks.escape))
    inside = f"{escape}[{mark}{escape}]|{mark}{mark}" if escape not in ("", mark) else mark * 2
    quoted = f"{mark}(?:{inside}|[^{mark}])*{mark}"
    cell = f"({quoted}|[^\\r\\n]*?)" if mark else "([^\\r\\n]*?)"
    if marks.header:
        text = f"regexp_replace({text}, {quote(_FIRST_LINE)}, '')"
    # Each cell takes its delimiter along, but the record's last takes all that follows it.
    pattern = quote(f"(?s){cell}(?:{column}|[\\r\\n].*|$)")
    cells = f"regexp_extract_all({text}, {pattern}, 1)"
    plain = "cell"
    if mark:
        escaped = quote(f"[{escape}{mark}]([{mark}{escape}])")
        unescaped = rf"regexp_replace(cell[2:-2], {escaped}, '\1', 'g')"
        plain = f"CASE WHEN regexp_full_match(cell, {quote(quoted)}) THEN {unescaped} ELSE cell END"
    values = f"list_transform({cells}, lambda cell: nullif({plain}, {quote(marks.null)}))"
    fields = ", ".join(f"{identifier(n)} := cells[{p}]" for p, n in enumerate(type.names, 1))
    return f"list_transform([{values}], lambda cells: struct_pack({fields}))[1]"


def _to_delimited(value: str, type: Type, marks: Delimiters) -> str:
    cells = [f"struct_extract({value}, {quote(name)})" for name in type.names]
    lines = [list(map(quote, type.names)), cells] if marks.header else [cells]
    joined = (
        f" || {quote(marks.column)} || ".join(_cell(c, marks) for c in line) for line in lines
    )
    return " || chr(10) || ".join(joined)


def _cell(text: str, marks: Delimiters) -> str:
    if marks.quote:
        mark, escape = _escaped(marks.quote), marks.escape or marks.quote
        special = quote(f"{_escaped(marks.column)}|[{mark}\\r\\n]")
        replacement = quote(escape.replace("\\", "\\\\") + r"\0")
        inner = (
            f"regexp_replace({text}, {quote(f'[{mark}{_escaped(escape)}]')}, {replacement}, 'g')"
        )
        wrapped = f"{quote(marks.quote)} || {inner} || {quote(marks.quote)}"
        text = f"CASE WHEN regexp_matches({text}, {special}) THEN {wrapped} ELSE {text} END"
    return f"coalesce({text}, {quote(marks.null)})"
