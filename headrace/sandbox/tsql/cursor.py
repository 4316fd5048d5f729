"""A position among tokens, and where each piece of a statement ends without a semicolon."""

from collections.abc import Callable, Sequence

from headrace.connectors.databases import TableName
from headrace.sandbox.database.errors import BadSyntax, Refused

from .lexer import Token

STATEMENT_WORDS = frozenset(
    """; ALTER BACKUP BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE
    DECLARE DELETE DENY DROP ELSE END EXEC EXECUTE FETCH GOTO GRANT IF INSERT KILL MERGE OPEN PRINT
    RAISERROR RECONFIGURE RESTORE RETURN REVERT REVOKE ROLLBACK SAVE SELECT SET THROW TRUNCATE
    UPDATE USE WAITFOR WHILE""".split()  # noqa: SIM905
)
_SET_OPERATORS = ("UNION", "ALL", "EXCEPT", "INTERSECT")


class Cursor:
    def __init__(self, tokens: Sequence[Token], source: str = "", database: str = "") -> None:
        self.tokens, self.source, self.database = tokens, source, database
        self.index = 0
        self._end = Token("end", "", tokens[-1].line if tokens else 1)

    def over(self, tokens: Sequence[Token]) -> Cursor:
        return Cursor(tokens, self.source, self.database)

    def peek(self, ahead: int = 0) -> Token:
        index = self.index + ahead
        return self.tokens[index] if 0 <= index < len(self.tokens) else self._end

    def next(self) -> Token:
        if self.done:
            raise self.error()
        self.index += 1
        return self.peek(-1)

    @property
    def done(self) -> bool:
        return self.index >= len(self.tokens)

    def at(self, phrase: str) -> bool:
        return all(self.peek(ahead).key == key for ahead, key in enumerate(phrase.split()))

    def accept(self, *phrases: str) -> str | None:
        """Step over the first of `phrases` that comes next, and return it."""
        for phrase in phrases:
            if self.at(phrase):
                self.index += len(phrase.split())
                return phrase
        return None

    def expect(self, *phrases: str) -> str:
        if (found := self.accept(*phrases)) is None:
            raise self.error()
        return found

    def error(self) -> BadSyntax:
        token = self.peek(-1) if self.done else self.peek()
        return BadSyntax(f"Incorrect syntax near '{token.text}'", token.line)

    def name(self) -> str:
        if not self.peek().is_name:
            raise self.error()
        return self.next().text

    def variable(self) -> str:
        if self.peek().kind != "variable":
            raise self.error()
        return self.next().text

    def integer(self) -> int:
        sign = -1 if self.accept("-", "+") == "-" else 1
        text = self.peek().text
        if self.peek().kind != "number" or not text.isdecimal() or len(text) > 38:
            raise self.error()
        return sign * int(self.next().text)

    def parts(self) -> list[str]:
        parts = [self.name()]
        while self.accept("."):
            parts.append("" if self.at(".") else self.name())
        return parts

    def object_name(self) -> TableName:
        if self.peek().kind == "variable":
            return TableName(None, self.variable())
        return object_name(self.parts(), self.database)

    def listed[T](self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def wrapped[T](self, item: Callable[[], T]) -> list[T]:
        self.expect("(")
        items = self.listed(item)
        self.expect(")")
        return items

    def group(self) -> Sequence[Token]:
        """The tokens inside the parentheses that come next."""
        self.expect("(")
        start, depth = self.index, 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.next().key, 0)
        return self.tokens[start : self.index - 1]

    def until(self, *stops: str) -> Sequence[Token]:
        """The tokens before the next statement, or one of `stops` outside brackets and CASE."""
        start, cases = self.index, 0
        while not self.done and not self.at(")"):
            if not cases and (any(map(self.at, stops)) or self.at_statement()):
                break
            if self.at("("):
                self.group()
            else:
                cases += {"CASE": 1, "END": -1}.get(self.next().key, 0)
        return self.tokens[start : self.index]

    def query_tokens(self, *stops: str) -> Sequence[Token]:
        start = self.index
        self.accept("SELECT")
        self.until(*stops)
        while self.peek(-1).key in _SET_OPERATORS and self.accept("SELECT"):
            self.until(*stops)
        return self.tokens[start : self.index]

    def at_statement(self) -> bool:
        key, following = self.peek().key, self.peek(1)
        if key == "WITH":
            return following.is_name and following.key != "TIES" and self.peek(2).key in ("AS", "(")
        if key == "FETCH":
            return self.peek(-1).key not in ("ROW", "ROWS")
        if key == "MERGE":
            return following.key != "JOIN"
        is_label = self.peek().kind == "word" and following.key == ":"
        return self.done or key in STATEMENT_WORDS or is_label

    def text_since(self, start: int) -> str:
        return self.source[self.tokens[start].start : self.peek(-1).end]


def object_name(parts: Sequence[str], database: str) -> TableName:
    *others, schema, name = ["", *parts]
    if name.startswith("##"):
        raise Refused(f"global temporary tables, such as {name}")
    if name.startswith("#"):
        return TableName(None, name)
    if ".".join(others).strip(".").lower() not in ("", database.lower()):
        raise Refused(f"names in another database, such as {'.'.join(parts)}")
    return TableName(schema or None, name)
