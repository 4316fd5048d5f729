"""ADF's run queries: a time range, filters, an order and pages."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from headrace.errors import HeadraceError, suggest
from headrace.runs.records import Record
from headrace.values import find_name

Count = Annotated[int, msgspec.Meta(ge=1, le=1000)]
_Moment = Annotated[datetime, msgspec.Meta(description="UTC, if it has no offset.")]


class Filter(Record, kw_only=True, frozen=True):
    operand: str
    operator: Literal["Equals", "NotEquals", "In", "NotIn"]
    values: list[str | bool]


class Order(Record, kw_only=True, frozen=True):
    order_by: str
    order: Literal["ASC", "DESC"] = "ASC"


class Query(Record, kw_only=True, frozen=True):
    last_updated_after: _Moment | None = None
    last_updated_before: _Moment | None = None
    filters: list[Filter] | None = None
    order_by: list[Order] | None = None
    continuation_token: str | None = None

    @property
    def after(self) -> datetime:
        return _aware(self.last_updated_after or datetime.min)

    @property
    def before(self) -> datetime:
        return _aware(self.last_updated_before or datetime.max)


class Page[R](msgspec.Struct, rename="camel", omit_defaults=True):
    value: list[R]
    continuation_token: str | None = None


@dataclass(frozen=True, slots=True)
class Listing[R]:
    """One kind of run, as a query sees it."""

    operands: Mapping[str, Callable[[R], Any]]
    started: str
    """The operand that says when a run started."""
    updated: Callable[[R], datetime]
    newest_first: bool
    page_size: int

    def page(self, query: Query, rows: Callable[[datetime], Iterable[R]], now: datetime) -> Page[R]:
        """`rows` gives those that started by a time, and may give later ones too."""
        tests = [self._test(wanted) for wanted in query.filters or ()]
        orders = [(self._operand(o.order_by), o.order == "DESC") for o in query.order_by or ()]
        started = self.operands[self.started]
        as_stored = orders in ([], [(started, self.newest_first)])
        # A token holds a time, so that runs which start meanwhile don't shift the pages.
        started_by, skip = _place(query.continuation_token) or (query.before, 0)
        found: Iterable[R] = (
            row
            for row in rows(started_by)
            if started(row) <= started_by
            and query.after <= self.updated(row) <= query.before
            and all(test(row) for test in tests)
        )
        for value_of, descending in () if as_stored else reversed(orders):
            found = sorted(found, key=_with_nulls_last(value_of), reverse=descending)
        page = list(islice(found, skip, skip + self.page_size + 1))
        if len(page) <= self.page_size:
            return Page(page)
        following = started(page.pop())
        if as_stored and self.newest_first:
            ties = sum(started(row) == following for row in page)
            started_by, skip = following, ties + (skip if following == started_by else 0)
        else:
            started_by, skip = min(started_by, now), skip + len(page)
        return Page(page, f"{started_by.isoformat()}/{skip}")

    def _operand(self, name: str) -> Callable[[R], Any]:
        if (known := find_name(name, self.operands)) is None:
            message = f"'{name}' isn't an operand of this query.{suggest(name, self.operands)}"
            raise HeadraceError(message, code="BadRequest")
        return self.operands[known]

    def _test(self, wanted: Filter) -> Callable[[R], bool]:
        value_of = self._operand(wanted.operand)
        if wanted.operand.lower() == "latestonly" and _comparable(False) in map(
            _comparable, wanted.values
        ):
            return lambda _: True
        values = {*map(_comparable, wanted.values), *map(_as_moment, wanted.values)} - {None}
        excludes = wanted.operator.startswith("Not")
        return lambda row: (_comparable(value_of(row)) in values) != excludes


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _comparable(value: object) -> object:
    """The REST API spells Cancelled with one l in places."""
    if isinstance(value, datetime):
        return value
    text = str(value).casefold()
    return "cancelled" if text == "canceled" else text


def _as_moment(value: object) -> datetime | None:
    try:
        return _aware(datetime.fromisoformat(str(value)))
    except ValueError:
        return None


def _with_nulls_last[R](value_of: Callable[[R], Any]) -> Callable[[R], tuple[bool, Any]]:
    return lambda row: ((value := value_of(row)) is None, value)


def _place(token: str | None) -> tuple[datetime, int] | None:
    if not token:
        return None
    time, _, skip = token.partition("/")
    if (started_by := _as_moment(time)) is None or not (skip.isdecimal() and len(skip) < 10):
        raise HeadraceError(
            "The continuationToken isn't one that this API gave.", code="BadRequest"
        )
    return started_by, int(skip)
