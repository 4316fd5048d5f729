"""Tells each conversion and calculation of a step where it is, and whether it may fail."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

from ..expressions.tree import (
    Aggregate,
    Apply,
    Conversion,
    Expr,
    Place,
    Reference,
    walk,
    with_parts,
)
from .null_tests import ANY_COLUMN


@dataclass(frozen=True, slots=True)
class Placing:
    """Marks a step's expressions with the step, column and row that their errors will name."""

    place: Place
    names: Mapping[Expr, str]
    """Of the incoming columns."""
    inputs_tested: Set[str]
    results_tested: Set[str]
    groups_rows: bool
    """Outside its aggregates, the step has no row of a source to name."""

    def placed(self, value: Expr, column: str, *, in_aggregate: bool = False) -> Expr:
        """`column` is the one that the value is for, if any."""
        inside = in_aggregate or isinstance(value, Aggregate)
        value = with_parts(value, lambda part: self.placed(part, column, in_aggregate=inside))
        if not isinstance(value, Apply) or value.place.step:
            return value
        if not isinstance(value, Conversion):
            return replace(value, place=Place(self.place.step, column))
        read = {part for part in walk(value.arguments[0]) if isinstance(part, Reference)}
        inputs = [self.names[part] for part in read if part in self.names]
        is_of_one = len(inputs) == 1 and not (value.type.is_complex and column)
        place = replace(self.place, column=inputs[0] if is_of_one else column)
        if not read or (self.groups_rows and not inside):
            place = replace(place, row=None)
        name = column.casefold()
        paths = [each[len(name) :] for each in self.results_tested if _is_in(each, name)]
        if value.type.is_complex:
            fields = frozenset(path[:end] for path in paths for end in _ends(path))
            return replace(value, place=place, tested_fields=fields)
        asked = {each.partition(".")[0] for each in self.inputs_tested}
        is_tested = (
            paths
            or (column and ANY_COLUMN in self.results_tested)
            or not asked.isdisjoint([ANY_COLUMN, *map(str.casefold, inputs)])
        )
        if is_tested and value.on_misfit == "fail":
            value = replace(value, on_misfit="count")
        return replace(value, place=place)


def _is_in(path: str, column: str) -> bool:
    return f"{path}.".startswith(f"{column}.")


def _ends(path: str) -> list[int]:
    return [*(index for index, character in enumerate(path) if character == "."), len(path)]
