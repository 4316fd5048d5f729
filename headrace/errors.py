"""Errors that users read. Each is one sentence or two: the cause, then the fix."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass


class HeadraceError(Exception):
    """A failure with a cause that the user can act on. Shown without a traceback."""

    code = "UserError"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class Unsupported(HeadraceError):
    """Something that ADF has and Headrace doesn't. The message names it."""

    code = "NotSupported"


@dataclass(frozen=True, slots=True)
class Where:
    """A place in a definition: its file and JSON path. `where / key` steps inside."""

    file: str
    path: str = "$"

    def __truediv__(self, key: str | int) -> Where:
        step = f"[{key}]" if isinstance(key, int) else f".{key}"
        return Where(self.file, self.path + step)

    def __str__(self) -> str:
        return self.file if self.path == "$" else f"{self.file}, at {self.path}"


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with a definition."""

    where: Where
    message: str

    def __str__(self) -> str:
        return f"{self.message} ({self.where})"


class DefinitionError(HeadraceError):
    """A definition that can't run."""

    code = "InvalidDefinition"

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def nearest(name: str, known: Iterable[str], cutoff: float) -> str | None:
    """The known name that is most like `name`, if any is as alike as `cutoff`, from 0 to 1."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    candidates = sorted(by_folded)
    if len(candidates) > 200:  # Comparing is slow, so look only among its neighbours.
        place = bisect(candidates, name.casefold())
        candidates = candidates[max(place - 10, 0) : place + 10]
    near = get_close_matches(name.casefold(), candidates, n=1, cutoff=cutoff)
    return by_folded[near[0]] if near else None


def suggest(name: str, known: Iterable[str], *, cutoff: float = 0.6) -> str:
    """Text to append to a "not found" message: the nearest known name, or a short list."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if near := nearest(name, by_folded.values(), cutoff):
        return f" Did you mean '{near}'?"
    if 0 < len(by_folded) <= 8:
        return f" Known: {', '.join(sorted(by_folded.values()))}."
    return ""
