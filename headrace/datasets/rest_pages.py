"""One page of a REST source, and the places in it that pagination rules name."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from difflib import SequenceMatcher
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import msgspec

from headrace.errors import HeadraceError
from headrace.values import Json, find_name, member

if TYPE_CHECKING:
    from headrace.rows.documents import Path

NAMED = r"""(?:\.(.+)|\[['"](.+)['"]\])"""
_LINK = re.compile(r"""<([^>]*)>[^<]*?\brel\s*=\s*"?(?:[^"<;,]*\s)?next(?![^\s";,])""", re.I)
# What services call their pointer to the next page, without case or punctuation.
_NEXT = re.compile(
    r"(odata|x|xms)?(next(page|records)?(link|url|uri|href|cursor|token|offset|marker|number)?"
    r"|continuation(token)?|has(more|next)(pages?)?)"
)
_POINTER = re.compile(r"(?i)next|more|cursor|token|link|ur[il]|continu|pag|offset|after|marker")
_NOT_ROWS = re.compile(r"(?i)link|meta|error|warning|message|column|field")
_NOTHING = ("", "0", "-1", "false", "none", "null")


@dataclass(frozen=True)
class Page:
    headers: dict[str, str]
    body: bytes
    """As UTF-8. Empty unless the rules `read_bodies`."""

    @cached_property
    def json(self) -> Json:
        try:
            return msgspec.json.Decoder(float_hook=Decimal).decode(self.body or b"null")
        except (msgspec.DecodeError, RecursionError) as error:
            raise HeadraceError(f"A page isn't one JSON value, as paging needs: {error}.") from None

    @property
    def next_link(self) -> str:
        found = _LINK.search(str(member(self.headers, "Link", "")))
        return found[1] if found else ""

    def find(self, place: str) -> list[Json]:
        """Each value that a JSON path or `Headers.name` points at."""
        if name := _header_name(place):
            return _walk((name,), self.headers)
        return _finder(place)(self.json)

    def value(self, place: str) -> Json:
        """What is at a place: None for nothing, and a list for several values."""
        found = self.find(place)
        return found if len(found) > 1 else next(iter(found), None)

    def sign_of_more(self, place: str) -> str | None:
        """What shows that another page follows, or that `place` is mistyped."""
        header = _header_name(place)
        wanted = [str(step) for step in ((header,) if header else _steps(place) or ())]
        if self.next_link:
            return "a Link header for the next page"
        for root, document in (("Headers", self.headers), ("$", self.json)):
            for path, value in _members(document):
                spelled = _spelled(root, path)
                if isinstance(value, list) and _holds_next(value, path, wanted):
                    return f"an array at {spelled}. An index or a filter must choose its item"
                is_pointer = not isinstance(value, list) and _names_next(path)
                if _is_something(value) and (is_pointer or _resembles(path, wanted)):
                    return f"a value at {spelled}"
        return None

    def rows_elsewhere(self, place: str) -> str | None:
        """Where the page has rows, which `place` was meant to find."""
        wanted = [str(step) for step in _steps(place) or ()]
        for path, value in _members(self.json):
            if isinstance(value, list) and value:
                are_rows = isinstance(value[0], dict) and not _NOT_ROWS.search("".join(path))
                if are_rows or _resembles(path, wanted):
                    return f"rows at {_spelled('$', path)}"
        return None


def may_name_rows(place: str) -> bool:
    """False of a place that seems to tell of the next page instead."""
    return place.startswith("$") and not _POINTER.search(place)


def _spelled(root: str, path: list[str]) -> str:
    return root + "".join(f"['{name}']" for name in path)


def is_place(text: str) -> bool:
    """Whether this is a JSON path or `Headers.name`. A path that can't be read is an error."""
    if text.startswith("$"):
        _finder(text)
        return True
    return _header_name(text) is not None


def _header_name(place: str) -> str | None:
    found = re.fullmatch(rf"(?i)headers{NAMED}", place)
    return found and (found[1] or found[2])


def _steps(place: str) -> Path | None:
    """Those of a plain path, which has only names and indexes."""
    from headrace.rows.documents import parse_path

    with suppress(HeadraceError):
        return parse_path(place.replace(".[", "["))[1]
    return None


@lru_cache(maxsize=64)
def _finder(place: str) -> Callable[[Any], list[Any]]:
    if (steps := _steps(place)) is not None:
        return partial(_walk, steps)
    import jsonpath

    try:
        path = jsonpath.compile(re.sub(r"(?<!\.)\.\[", "[", place))
    except jsonpath.JSONPathError as error:
        raise HeadraceError(f"The JSON path {place} can't be read: {error.args[0]}.") from None
    # The library would read a text as more JSON.
    return lambda page: path.findall(page) if isinstance(page, dict | list) else []


def _walk(steps: Path, value: Any) -> list[Json]:
    """Names match in any letter case, and several may spell one that has dots: @odata.nextLink."""
    if not steps or value is None:
        return [value]
    if isinstance(first := steps[0], int):
        is_there = isinstance(value, list) and first < len(value)
        return _walk(steps[1:], value[first]) if is_there else []
    for taken in range(1, len(steps) + 1) if isinstance(value, dict) else ():
        key = find_name(".".join(map(str, steps[:taken])), value)
        if key is not None and (found := _walk(steps[taken:], value[key])):
            return found
    return []


def _members(document: Any) -> Iterator[tuple[list[str], Json]]:
    """Each value outside the page's arrays, which hold its rows."""
    waiting: deque[tuple[list[str], Json]] = deque([([], document)])
    while waiting:
        path, value = waiting.popleft()
        if isinstance(value, dict):
            waiting += (([*path, name], item) for name, item in value.items())
        else:
            yield path, value


def _holds_next(items: list[Json], path: list[str], wanted: list[str]) -> bool:
    """Whether a rule runs through this array to a value, or the array lists a next link."""
    rest = tuple(wanted[len(path) :]) if _resembles(path, wanted[: len(path)]) or not path else ()
    return any(
        "next" in (member(item, "rel"), member(item, "relation"))
        or (rest and any(map(_is_something, _walk(rest, item))))
        for item in items
    )


def _names_next(path: list[str]) -> bool:
    """As `next_page` does, or `links.next.href`."""
    return any(_NEXT.fullmatch(_bare("".join(path[-count:]))) for count in (1, 2))


def _resembles(path: list[str], wanted: list[str]) -> bool:
    """Whether `path` ends in `wanted`, but for slips in its names."""
    pairs = zip(reversed(path), reversed(wanted), strict=False)
    return 0 < len(wanted) <= len(path) and all(_is_slip(_bare(a), _bare(b)) for a, b in pairs)


def _is_slip(one: str, other: str) -> bool:
    """One letter is missing, added, changed or moved.

    Names that differ more are other names, as `@odata.deltaLink` and `@odata.nextLink` are.
    """
    shared = sum(block.size for block in SequenceMatcher(a=one, b=other).get_matching_blocks())
    return one == other or shared >= max(len(one) - 1, len(other) - 1, 3)


def _is_something(value: Json) -> bool:
    return bool(value) if isinstance(value, list) else str(value).lower() not in _NOTHING


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
