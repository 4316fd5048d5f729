"""A REST source's `paginationRules`: which request follows each page, and when to stop."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal
from urllib.parse import quote, unquote_plus, urljoin

from headrace.connectors.web_messages import Request
from headrace.errors import HeadraceError
from headrace.expressions import to_text
from headrace.values import Json, find_name

from .rest_pages import NAMED, Page, is_place, may_name_rows

MOST_PAGES = 100_000
_MOST_ALIKE = 5
_END = "Add an EndCondition or a MaxRequestNumber to the paginationRules."


@dataclass(frozen=True, slots=True)
class _Move:
    """One thing that changes from a request to the next."""

    part: Literal["absoluteurl", "queryparameters", "headers"]
    name: str
    source: str | None
    """The place in the page that gives the value. None for the range's."""

    def applied(self, request: Request, value: str) -> Request:
        bare = self.name.strip("{}")
        mark = f"{{{bare}}}"
        if self.part == "headers":
            if any(mark in text for text in request.headers.values()):
                filled = {key: text.replace(mark, value) for key, text in request.headers.items()}
                return replace(request, headers=filled)
            name = find_name(bare, request.headers) or bare
            return replace(request, headers=request.headers | {name: value})
        if mark in request.url:
            return replace(request, url=request.url.replace(mark, quote(value, safe="")))
        if self.part == "absoluteurl":
            raise HeadraceError(f"The paginationRules set {mark}, which isn't in the URL.")
        place, _, query = request.url.partition("?")
        kept = [p for p in query.split("&") if p and unquote_plus(p.partition("=")[0]) != bare]
        pair = f"{quote(bare, safe='$')}={quote(value, safe='')}"
        return replace(request, url=f"{place}?{'&'.join([*kept, pair])}")


@dataclass
class Rules:
    moves: list[_Move] = field(default_factory=list)
    next_url: str | None = None
    numbers: range | None = None
    open_ended: bool = True
    ends: list[tuple[str, str]] = field(default_factory=list)
    most: int | None = None
    follows_links: bool | None = None

    def add(self, key: str, value: str) -> None:
        key, value = key.strip(), value.strip()
        folded = key.lower()
        if not value:
            return
        if folded == "supportrfc5988" and value.lower() in ("true", "false"):
            self.follows_links = value.lower() == "true"
        elif folded == "maxrequestnumber" and re.fullmatch(r"0*[1-9]\d{0,17}", value):
            self.most = int(value)
        elif folded == "absoluteurl" and is_place(value):
            self.next_url = value
        elif _is_end(key, value):
            self.ends.append((key.partition(":")[2].strip(), value))
        elif not self._add_move(key, value):
            raise HeadraceError(f"The pagination rule '{key}': '{value}' isn't supported.")

    @property
    def advance(self) -> bool:
        return bool(self.moves or self.next_url)

    @property
    def read_bodies(self) -> bool:
        return self.advance or any(place.startswith("$") for place, _ in self.ends)

    def _add_move(self, key: str, value: str) -> bool:
        target = re.fullmatch(rf"(?i)(absoluteurl|queryparameters|headers){NAMED}", key)
        counted = re.fullmatch(
            r"(?i)range:(-?\d{1,18}):(-?\d{1,18})?:(-?0*[1-9]\d{0,17})?", value.replace(" ", "")
        )
        if not target or not (counted or is_place(value)):
            return False
        if counted:
            if self.numbers is not None:
                raise HeadraceError("The paginationRules can hold only one RANGE.")
            start, step = int(counted[1]), int(counted[3] or 1)
            end = int(counted[2] or step * 10**18)
            self.numbers = range(start, end + (1 if step > 0 else -1), step)
            self.open_ended = not counted[2]
        part = target[1].lower()
        self.moves.append(_Move(part, target[2] or target[3], None if counted else value))  # type: ignore[arg-type]
        return True


class Pager:
    """`request` is the one to send, until it is None."""

    def __init__(self, rules: Rules, template: Request) -> None:
        self._rules, self._template = rules, template
        self._numbers: Iterator[int] = iter(rules.numbers or ())
        self._pages = 0
        self._seen: Counter[bytes] = Counter()
        # As in ADF, a range that ends before it starts still asks for its first page.
        first = next(self._numbers, rules.numbers.start if rules.numbers is not None else 0)
        request = template
        for move in rules.moves:
            if move.source is None or move.name.startswith("{"):
                request = move.applied(request, "" if move.source else str(first))
        self.request: Request | None = request

    def turn(self, page: Page) -> None:
        assert self.request is not None
        self._pages += 1
        current = self.request
        done = self._pages == self._rules.most or any(_met(page, *end) for end in self._rules.ends)
        self.request = None if done else self._next(current, page)
        if self._pages == 1 and not self.request and self._rules.most != 1:
            self._refuse_a_wrong_place(page)
        if self.request and self._rules.open_ended and not self._rules.most:
            self._refuse_a_loop(current, page)

    def _next(self, current: Request, page: Page) -> Request | None:
        rules, request = self._rules, self._template
        if rules.next_url or not rules.moves:
            if not (url := _text(page, rules.next_url) if rules.next_url else self._linked(page)):
                return None
            request = self._template.moved_to(urljoin(current.url, url))
            if request.body and not request.signer:
                raise HeadraceError(
                    f"The next page is on another site, {request.place}, "
                    "and the requestBody isn't sent there."
                )
        for move in rules.moves:
            value = _text(page, move.source) if move.source else str(next(self._numbers, ""))
            if not value:
                return None
            request = move.applied(request, value)
        return request

    def _linked(self, page: Page) -> str:
        return page.next_link if self._rules.follows_links is not False else ""

    def _refuse_a_wrong_place(self, page: Page) -> None:
        """A mistyped place finds nothing, and so would end paging as an only page does."""
        rules = self._rules
        ends = [place for place, condition in rules.ends if _met(page, place, condition)]
        if any(page.find(place) for place in ends):
            return
        empty = {place for place, condition in rules.ends if condition.lower() == "empty"}
        sources = [rules.next_url, *(move.source for move in rules.moves)]
        for place in ends or filter(None, sources):
            # A range ends with the first page that has no rows.
            is_for_rows = rules.numbers is not None and place in empty and may_name_rows(place)
            look = page.rows_elsewhere if is_for_rows else page.sign_of_more
            if not page.find(place) and (sign := look(place)):
                raise HeadraceError(
                    f"The pagination rule's {place} finds nothing in the first page, which has "
                    f"{sign}. Correct the rule, or set MaxRequestNumber to 1 to read one page."
                )

    def _refuse_a_loop(self, current: Request, page: Page) -> None:
        """A cursor may stay the same while its pages differ, so both are compared."""
        content = hashlib.sha256(page.body).digest()
        exchange = hashlib.sha256(f"{current.url} {current.headers} {content!r}".encode()).digest()
        self._seen.update([content, exchange])
        alike = self._seen[content] >= _MOST_ALIKE and self._rules.numbers is not None
        if self._seen[exchange] > 1 or alike:
            raise HeadraceError(
                f"Paging through {current.place} doesn't end: page {self._pages} repeats "
                f"an earlier one. {_END}"
            )
        if self._pages >= MOST_PAGES:
            raise HeadraceError(
                f"Paging through {current.place} passes {MOST_PAGES:,} pages. {_END}"
            )


def _is_end(key: str, value: str) -> bool:
    kind, _, place = key.partition(":")
    known = re.fullmatch(r"(?is)empty|exist|nonexist|const:.*", value)
    return bool(kind.lower() == "endcondition" and is_place(place.strip()) and known)


def _met(page: Page, place: str, condition: str) -> bool:
    value, (kind, _, constant) = page.value(place), condition.partition(":")
    return {
        "empty": value in (None, "", [], {}),
        "exist": value is not None,
        "nonexist": value is None,
        "const": value is not None and _spelled(value).lower() == constant.strip().lower(),
    }[kind.lower()]


def _text(page: Page, place: str) -> str:
    if isinstance(value := page.value(place), dict | list):
        raise HeadraceError(f"The pagination rule's {place} gives an object or array, not a value.")
    return "" if value is None else _spelled(value)


def _spelled(value: Json) -> str:
    return str(value) if isinstance(value, Decimal | dict | list) else to_text(value)
