"""Finds columns by name, despite letter case and padding where that leaves no doubt."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from headrace.errors import HeadraceError

MAX_COLUMNS = 10_000


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._alike: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            self._alike.setdefault(folded(name), []).append(index)

    def find(self, name: str, owner: str) -> int | None:
        alike = self._alike.get(folded(name), [])
        found = [index for index in alike if self.names[index] == name] or alike
        if len(found) > 1:
            options = " or ".join(f"'{self.names[index]}'" for index in found)
            raise HeadraceError(
                f"The column '{name}' could be {options} of {owner}. "
                "Map it by its exact name, or by ordinal."
            )
        return found[0] if found else None


def find_column(name: str, names: Iterable[str], owner: str) -> str | None:
    """The spelling in `names` that `name` refers to."""
    known = Names(names)
    return None if (index := known.find(name, owner)) is None else known.names[index]


def require_distinct(names: Iterable[str], owner: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise HeadraceError(
                f"There are {count} columns named '{name}' in {owner}. Give each its own name."
            )


def check_column_count(columns: int, owner: str, advice: str = "") -> None:
    if columns > MAX_COLUMNS:
        message = f"{owner} has more columns than the limit of {MAX_COLUMNS:,}. {advice}"
        raise HeadraceError(message.rstrip())


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
