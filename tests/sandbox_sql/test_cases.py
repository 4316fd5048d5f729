"""The tables in `cases/`, on the sandbox and, when one is named, on a real SQL Server.

In `*.expressions.txt` a line is `expression => value`. In `*.scripts.txt` a case is a `## title`,
T-SQL, and lines that begin `=>`: one for each result set, with rows parted by ` | `, then
`error NUMBER` or `refused TEXT` if it fails. SQL after a `=>` line runs next, in the same session.
A case that ends in `[not Babelfish]` is one where that stand-in differs from SQL Server.
"""

import datetime as dt
import re
from decimal import Decimal
from pathlib import Path

import pytest

from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError, Unsupported
from headrace.rows.columns import traits

CASES = Path(__file__).parent / "cases"
NOT_BABELFISH = " [not Babelfish]"


def expressions(path):
    for line in path.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            sql, expected = line.removesuffix(NOT_BABELFISH).split(" => ")
            yield line, [(f"SELECT {sql}", [expected])]


def scripts(path):
    for case in re.split(r"^## ", path.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        title, _, text = case.partition("\n")
        steps = re.findall(r"(?ms)(.*?)((?:^=>[^\n]*\n)+)", text)
        yield title, [(sql, [line[3:] for line in lines.splitlines()]) for sql, lines in steps]


def shown(value, field):
    if value is None:
        return "NULL"
    if isinstance(value, dt.datetime | dt.time) or traits(field).kind not in (None, "guid"):
        return re.sub(r"(\.\d*?[1-9])0*(?!\d)|\.0+(?!\d)", r"\1", str(value)).replace("T", " ")
    if isinstance(value, str):
        return f"'{value}'"
    if isinstance(value, bytes):
        return f"0x{value.hex().upper()}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def outcome(session, sql, expected, is_babelfish):
    lines = []
    try:
        for result in session.execute(sql).sets:
            rows = zip(*(column.to_pylist() for column in result.read_all().columns), strict=True)
            cells = (", ".join(map(shown, row, result.schema, strict=False)) for row in rows)
            lines.append(" | ".join(cells) or "no rows")
    except HeadraceError as error:
        kind, _, detail = expected[-1].partition(" ")
        detail = "" if is_babelfish else detail  # Its numbers and words are mostly PostgreSQL's.
        sought = rf"(Msg |error |\(){detail}\b" if detail.isdigit() else re.escape(detail)
        is_same = kind == ("refused" if isinstance(error, Unsupported) else "error")
        lines.append(expected[-1] if is_same and re.search(sought, str(error)) else str(error))
    return lines or ["nothing"]


def check(fresh, cases, *, is_real, as_script=False):
    is_babelfish = is_real and "Babelfish" in fresh.rows("SELECT @@VERSION")[0][0]
    wrong, compared = [], 0
    for title, steps in cases:
        is_refusal = any(expected[-1].startswith("refused") for _, expected in steps)
        if (is_real and is_refusal) or (is_babelfish and title.endswith(NOT_BABELFISH)):
            continue
        compared += 1
        database, attempt = fresh.database, Attempt()
        opened = database.script_session(attempt, "") if as_script else database.session(attempt)
        with opened as session:
            for sql, expected in steps:
                if (found := outcome(session, sql, expected, is_babelfish)) != expected:
                    wrong.append(f"{title}\n    expected {expected}\n    found    {found}")
    if not compared:
        pytest.skip("only for the sandbox")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


TABLES = [
    *(pytest.param(list(expressions(p)), id=p.name) for p in sorted(CASES.glob("*.expressions.*"))),
    *(
        pytest.param([case], id=case[0])
        for path in sorted(CASES.glob("*.scripts.txt"))
        for case in scripts(path)
    ),
]


@pytest.mark.parametrize("cases", TABLES)
def test_in_the_sandbox(sandbox, cases):
    check(sandbox, cases, is_real=False)


@pytest.mark.parametrize("cases", [each for each in TABLES if "expressions" not in each.id])
def test_with_commits_held_back_as_in_a_script_activity(sandbox, cases):
    check(sandbox, cases, is_real=False, as_script=True)


@pytest.mark.parametrize("cases", TABLES)
def test_on_a_real_server(sqlserver_database, cases):
    check(sqlserver_database, cases, is_real=True)
