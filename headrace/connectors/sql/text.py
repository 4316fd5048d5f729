"""What Headrace needs to know about users' SQL without parsing it."""

import re

from headrace.connectors.databases import TableName
from headrace.errors import HeadraceError

_NAME_PART = re.compile(
    r"""\s*(?:\[((?:[^\]]|\]\])+)\]|"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|([^.]*))\s*(\.|\Z)"""
)
_STRING, _QUOTED, _LINE_COMMENT = r"'[^']*(?:''[^']*)*'", r'"[^"]*"', r"--[^\n]*"
_ESCAPED_STRING = r"'(?:[^'\\]|\\.|'')*+'?"
_STATEMENTS = (
    "select|throw|raiserror|if|while|begin|declare|set|print|waitfor|return|goto|go|commit|"
    "rollback|save|dbcc|use|grant|deny|revoke|kill|backup|restore|checkpoint|enable|disable|open"
)


def _lexer(*opaque: str) -> re.Pattern[str]:
    return re.compile("|".join((*opaque, _STRING, _QUOTED, _LINE_COMMENT, r"/\*")), re.DOTALL)


STANDARD = _lexer()
# What is never closed runs to the end. Else each later opening would be tried in turn.
TSQL = _lexer(r"\[(?:[^\]]|\]\])*+\]?")
POSTGRESQL = _lexer(rf"\b[eE]{_ESCAPED_STRING}", r"(?<![\w$])(\$(?:[^\W\d]\w*)?\$).*?(?:\1|\Z)")
MYSQL = _lexer(_ESCAPED_STRING, _ESCAPED_STRING.replace("'", '"'), r"`[^`]*`", r"#[^\n]*")


def mask(sql: str, lexer: re.Pattern[str]) -> str:
    """`sql` at the same length, with comments as spaces, and strings and quoted names as quotes."""
    pieces, position = [], 0
    while found := lexer.search(sql, position):
        end = _comment_end(sql, found.end()) if found[0] == "/*" else found.end()
        filler = " " if found[0].startswith(("/*", "--", "#")) else "'"
        pieces += [sql[position : found.start()], filler * (end - found.start())]
        position = end
    return "".join([*pieces, sql[position:]])


def _comment_end(sql: str, position: int) -> int:
    depth = 1
    for mark in re.compile(r"/\*|\*/").finditer(sql, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


def batches(sql: str, lexer: re.Pattern[str]) -> list[str]:
    """The parts between `GO` lines. `GO 3` repeats its part."""
    masked, parts, start = mask(sql, lexer), [], 0
    for go in re.finditer(r"(?im)^[ \t]*GO(?:[ \t]+(\d{1,5}))?[ \t;]*\r?$|\Z", masked):
        if masked[start : go.start()].strip():
            parts += [sql[start : go.start()]] * int(go[1] or 1)
        start = go.end()
    return parts


def has_word(masked: str, words: str) -> bool:
    return re.search(rf"(?i)(?<![\w@#$.])({words})(?![\w$])", masked) is not None


def only_reads(sql: str) -> bool:
    """Whether this is plainly a query, which is safe to abandon or to run again."""
    masked = mask(sql, TSQL)
    writes = "insert|update|delete|merge|into|exec|execute|call|create|alter|drop|truncate"
    return bool(re.match(r"(?i)[\s;(]*(select|with)\b", masked)) and not has_word(masked, writes)


def is_one_query(sql: str) -> bool:
    """Whether nothing runs after this query's rows. T-SQL needs no semicolon between statements."""
    outer, closed = mask(sql, TSQL).strip("; \t\r\n"), 1
    while closed:
        outer, closed = re.subn(r"\([^()]*\)", " ", outer)
    outer = re.sub(r"(?i)\b(UNION|EXCEPT|INTERSECT)(\s+ALL)?\s+SELECT\b", " ", outer)
    _, found, rest = outer.lower().partition("select")
    return only_reads(sql) and bool(found) and ";" not in outer and not has_word(rest, _STATEMENTS)


def _name_parts(text: str) -> list[str]:
    parts: list[str] = []
    for part in _NAME_PART.finditer(text):
        bracketed, quoted, ticked, plain, dot = part.groups(default="")
        parts.append(
            bracketed.replace("]]", "]")
            + quoted.replace('""', '"')
            + ticked.replace("``", "`")
            + plain.rstrip()
        )
        if not dot:
            break
    return parts


def parse_name(text: str) -> TableName:
    """A table's or procedure's name as SQL spells it: `Cars`, `dbo.Cars` or `[dbo].[Cars]`."""
    # ARM templates double a leading bracket, and exported definitions often keep that.
    *schema, name = _name_parts(text[1:] if text.startswith("[[") else text)
    if len(schema) > 1 or not name:
        raise HeadraceError(
            f"'{text}' isn't a name of the form name or schema.name. "
            "Put a part that holds a dot in square brackets."
        )
    return TableName(schema[0] or None if schema else None, name)


def unbracket(name: str) -> str:
    """One part of a name, which users often bracket although it has a box of its own."""
    inner = re.fullmatch(r"\[((?:[^\]]|\]\])+)\]", name := name.strip())
    return inner[1].replace("]]", "]") if inner else name
