"""The tables that some SQL may read or change, through views, routines and synonyms.

Except in a plain query, every name in the text counts, in strings too. So this finds too much
rather than too little.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..databases import Definition, Session, TableName
from . import text

_PART = r'\[(?:[^\]\n]|\]\])++\]|"(?:[^"\n]|"")++"|`(?:[^`\n]|``)++`|[\w$#@]++'
_NAME = re.compile(rf"(?:{_PART})(?:\s*+\.++\s*+(?:{_PART}))*+")
_TOKEN = re.compile(rf"'[^']*+'|(?P<name>{_NAME.pattern})(?P<call>(?=\s*+\())?|[(),]")
_BEFORE_TABLE = ("from", "join", "straight_join", "apply", "only", "table")
_DYNAMIC = re.compile(
    r"(?i)\b(sp_executesql|search_path)\b|\bexec(ute)?\s*[(@'$]"
    r"|\bexecute\s+\w+\s*([;(|]|(into|using|loop)\b)|\bexecute\s+immediate\b"
)
_COMMITS = r"create|alter|drop|rename|commit|start\s+transaction"


@dataclass
class Dependencies:
    """The database objects that some SQL names, directly or through their definitions."""

    sql: str
    objects: set[TableName] = field(default_factory=set)
    """In lower case."""
    definitions: list[str] = field(default_factory=list)
    complete: bool = True
    """False where SQL is built as it runs, or a definition can't be seen."""
    has_catalog: bool = True

    def has_word(self, words: str) -> bool:
        return any(text.has_word(sql, words) for sql in (self.sql, *self.definitions))

    def may_commit(self) -> bool:
        """On a server that can't roll back DDL. The SQL's own TRUNCATE is run as a DELETE."""
        own, *others = (text.mask(sql, text.STANDARD) for sql in (self.sql, *self.definitions))
        inside = any(text.has_word(sql, f"{_COMMITS}|truncate") for sql in others)
        hidden = not self.complete if self.has_catalog else text.has_word(own, "call|exec|begin")
        return inside or hidden or text.has_word(own, _COMMITS)


def dependencies(session: Session, sql: str, *, cascades: bool = False) -> Dependencies:
    """With `cascades`, also the tables whose rows a foreign key deletes with those of another."""
    found = Dependencies(sql)
    texts: list[tuple[str, str | None]] = [(sql, None)]
    while texts:
        found.complete &= not any(_DYNAMIC.search(each) for each, _ in texts)
        named = {(name, home) for each, home in texts for name in _names(each.lower())}
        wanted, earlier = {name.name for name, _ in named}, found.objects.copy()
        known, texts = session.definitions(wanted), []
        if known and cascades:
            known += session.cascades(wanted)
        if known is None:
            found.objects |= {name for name, _ in named}
            found.complete = found.has_catalog = False
        for each in known or ():
            name = TableName((each.name.schema or "").lower(), each.name.name.lower())
            if name not in earlier and any(_means(*use, name, each) for use in named):
                found.objects.add(name)
                found.complete &= each.sql is not None
                if each.sql:
                    found.definitions.append(each.sql)
                    texts.append((each.sql, name.schema))
    return found


def bracketed(name: TableName) -> str:
    """A name as text that `dependencies` reads."""
    return ".".join(f"[{part.replace(']', ']]')}]" for part in (name.schema, name.name) if part)


def _means(written: TableName, home: str | None, name: TableName, found: Definition) -> bool:
    """`home` is the schema of the view or routine in which the name is `written`."""
    by_default = written.schema in (None, "dbo") and found.in_default_schema
    return written.name == name.name and (by_default or (written.schema or home) == name.schema)


def _names(sql: str) -> Iterator[TableName]:
    # Each server has its own reading of these three characters.
    is_plain = text.is_one_query(sql) and not re.search(r"[\\$#]", sql)
    for name in _names_read(sql) if is_plain else _all_names(sql):
        *_, schema, last = None, *map(_unquoted, re.findall(_PART, name))
        yield TableName(None if ".." in name else schema, last)


def _all_names(sql: str) -> list[str]:
    # The second reading finds what a stray quote, in a string or a comment, hid from the first.
    return _NAME.findall(sql) + _NAME.findall(re.sub(r'[][`"]', " ", sql))


def _names_read(query: str) -> Iterator[str]:
    """Its tables and functions. A column, an alias or a string often has the target's name."""
    pairs = zip(query, text.mask(query, text.TSQL), strict=True)
    uncommented = "".join(" " if masked == " " else own for own, masked in pairs)
    in_from, before = [False], ""
    for found in _TOKEN.finditer(uncommented):
        token = found[0]
        is_listed = before in _BEFORE_TABLE or (before in ",(" and in_from[-1])
        if found["name"] and (is_listed or found["call"] is not None):
            yield token
        if token[0] in "'[" and text.has_word(token, "from|exec"):  # As in OPENQUERY or ARRAY[].
            yield from _all_names(token)
        if token == "(":
            in_from.append(in_from[-1])
        elif token == ")":
            in_from = in_from[:-1] or [True]
        elif token in ("from", "select"):
            in_from[-1] = token == "from"
        elif token == "by" and before in ("group", "order"):
            in_from[-1] = False
        before = token


def _unquoted(part: str) -> str:
    return part[1:-1].replace(part[-1] * 2, part[-1]) if part[0] in '["`' else part
