"""What a row carries beside its columns, and the functions that read it."""

from collections.abc import Callable
from dataclasses import dataclass

from .. import types
from ..expressions import bind, call
from ..expressions.scope import Scope
from ..expressions.tree import Constant, Expr
from ..syntax import FlowError, parse_expression
from .fields import any_of, holds, is_set, text

INSERT = text("insert")
TAG_TESTS = {f"is{tag.title()}": tag for tag in ("insert", "update", "upsert", "delete", "ignore")}


@dataclass(frozen=True, slots=True)
class Marks:
    tag: Expr | None = None
    """From alterRow: insert, update, upsert or delete. Null stands for insert."""
    matched: Expr | None = None
    """From the last lookup."""
    failures: tuple[tuple[str, Expr], ...] = ()
    """Each assertion's id, and its message in the rows that failed it."""

    @property
    def values(self) -> list[Expr]:
        return [*filter(None, (self.tag, self.matched)), *(said for _, said in self.failures)]

    def moved(self, move: Callable[[Expr], Expr]) -> Marks:
        failures = tuple((name, move(message)) for name, message in self.failures)
        return Marks(self.tag and move(self.tag), self.matched and move(self.matched), failures)

    def beside(self, right: Marks) -> Marks:
        failures = (*self.failures, *right.failures)
        return Marks(self.tag or right.tag, self.matched or right.matched, failures)

    @property
    def action(self) -> Expr:
        return call("iifNull", self.tag, INSERT) if self.tag else INSERT

    @property
    def report(self) -> Expr:
        """Every failure as `id: message`, or null."""
        if not self.failures:
            return text(None)
        parts = [
            call("iif", is_set(said), call("concat", text(f"{name}: "), said))
            for name, said in self.failures
        ]
        return call("iif", self.failed(), call("concatWS", text("; "), *parts))

    def failed(self, name: Expr | None = None) -> Expr:
        return any_of(
            call("and", is_set(said), call("equals", name, text(known))) if name else is_set(said)
            for known, said in self.failures
        )

    @property
    def by_id(self) -> dict[str, Expr]:
        found: dict[str, Expr] = {}
        for name, said in self.failures:
            found[name] = call("iifNull", found[name], said) if name in found else said
        return found

    def messages(self, scope: Scope) -> Expr:
        """A map from id to message."""
        if not (by_name := self.by_id):
            return Constant(types.map_of(types.STRING, types.STRING), {})
        arrays = {
            "ids": call("array", *map(text, by_name)),
            "said": call("array", *by_name.values()),
        }
        formula = (
            "keyValues(mapIf(:ids, !isNull(:said[#index]), #item), filter(:said, !isNull(#item)))"
        )
        return bind(parse_expression(formula), Scope(scope.evaluator, locals=arrays))

    def test(self, function: str) -> Expr | None:
        """The functions whose only argument says which input they ask about."""
        if function in TAG_TESTS:
            return call("equals", self.action, text(TAG_TESTS[function]))
        if function == "isMatch":
            if not self.matched:
                raise FlowError("isMatch() needs a lookup before it, with no aggregate between.")
            return holds(self.matched)
        return self.failed() if function == "isError" else None
