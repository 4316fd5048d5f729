"""What all the expressions of one script can see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from headrace.errors import suggest

from ..expressions.scope import Cache, Column, Columns, Scope
from ..expressions.tree import CacheRead, Expr, Lambda, walk
from ..syntax import FlowError
from ..syntax.tree import Function
from .caches import CachedSink
from .context import Context, NotKnown
from .fields import NOTHING, rewrite
from .nodes import Fetch
from .null_tests import NullTests
from .parameters import Parameters, UnknownValue


class Visible(Columns):
    def __init__(
        self, columns: Sequence[Column], *, is_open: bool = False, takes_first: bool = False
    ) -> None:
        super().__init__(columns)
        self._is_open, self._takes_first = is_open, takes_first

    def resolve(self, name: str, stream: str | None = None) -> Column:
        # ADF writes `A@A@id` at times, and `Split@branch@id` where that fits two columns.
        found = self.named(name, stream)
        if stream and not found and self.named(name, last := stream.rpartition("@")[2]):
            return self.resolve(name, last)
        if self._is_open and not found:
            return Column(name, NOTHING)
        try:
            return super().resolve(name, stream)
        except FlowError:
            if found and (stream or self._takes_first):
                return found[0]
            raise


@dataclass(frozen=True, slots=True)
class Environment:
    context: Context
    parameters: Parameters
    functions: Mapping[str, Function]
    null_tests: NullTests
    prefix: str
    """Inside a flowlet, the step that uses it and a slash."""
    caches: dict[str, CachedSink | None] = field(default_factory=dict)
    """None where a check couldn't tell the columns."""

    def scope(self, columns: Columns) -> Scope:
        return Scope(
            self._evaluate, self.context.now, columns, functions=self.functions, cache=self._cache
        )

    def fetching(self, value: Expr, *, in_lambda: bool = False) -> Expr:
        """With each read of a cache tied to its rows."""
        return rewrite(value, partial(self._fetched, in_lambda)) if self.caches else value

    def _fetched(self, in_lambda: bool, part: Expr) -> Expr | None:
        if isinstance(part, Fetch):
            return part
        if isinstance(part, Lambda):
            return replace(part, body=self.fetching(part.body, in_lambda=True))
        if isinstance(part, CacheRead) and (cache := self.caches[part.sink]):
            keys = tuple(self.fetching(key, in_lambda=in_lambda) for key in part.arguments)
            return cache.search(part, keys) if keys and in_lambda else cache.read(part, keys)
        return None

    def _cache(self, name: str) -> Cache:
        if name not in self.caches:
            raise FlowError(f"There is no cached sink '{name}'.{suggest(name, self.caches)}")
        if cache := self.caches[name]:
            return cache.shape
        raise NotKnown

    def _evaluate(self, values: Sequence[Expr]) -> list[Any]:
        parts = (part for value in values for part in walk(value))
        if self.context.is_checking and any(isinstance(p, UnknownValue | CacheRead) for p in parts):
            raise NotKnown
        return self.context.evaluate([self.fetching(value) for value in values])
