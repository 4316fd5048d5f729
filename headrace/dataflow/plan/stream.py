"""What flows from step to step: named columns, the order of the rows, and their marks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import cast

from .. import types
from ..expressions import call
from ..expressions.scope import Column
from ..expressions.tree import Aggregate, Apply, Expr, Reference, is_constant, walk
from . import nodes
from .fields import NOTHING, fields_in, fresh, integer
from .marks import Marks
from .nodes import Order, Over, SortKey


class Arrival(Enum):
    """How the rows that a node yields stand to the stream's order."""

    IN_ORDER = auto()
    TO_SORT = auto()
    LOOSE = auto()
    """Out of order, and not worth sorting for a sink."""


@dataclass(frozen=True, slots=True)
class Stream:
    node: nodes.Node
    columns: tuple[Column, ...]
    """Each value is a field or, for the type null, a constant."""
    order: Order = ()
    """No two rows tie in it, so that it also identifies a row."""
    arrival: Arrival = Arrival.IN_ORDER
    marks: Marks = Marks()  # noqa: RUF009
    is_open: bool = False
    """When checking without data: it may have columns beyond those listed."""

    @property
    def values(self) -> list[Expr]:
        visible = (column.value for column in self.columns)
        return [*visible, *(key.value for key in self.order), *self.marks.values]

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(fields_in(self.values))

    def showing(self, columns: Iterable[Column]) -> Stream:
        return replace(self, columns=tuple(columns))

    def where(self, condition: Expr) -> Stream:
        return self._evaluating(nodes.Filter(self.node, condition), [condition])

    def computing(self, values: Iterable[Expr]) -> tuple[Stream, list[Expr]]:
        """The stream with a field for each value that isn't one yet, and those fields."""
        added: dict[str, Expr] = {}
        fields: list[Expr] = []
        for value in values:
            if value.type == types.NULL or isinstance(value, Reference):
                fields.append(NOTHING if value.type == types.NULL else value)
            else:
                fields.append(field := fresh(value.type))
                added[field.name] = value
        node = nodes.Project(self.node, added) if added else self.node
        return self._evaluating(node, added.values()), fields

    def computing_arguments(self, function: Aggregate) -> tuple[Stream, Aggregate]:
        """The stream with a field for each of the function's arguments, and the function of those.

        DuckDB would also work one out for rows that the condition leaves out, and for some
        functions twice, which could fail or be counted wrongly.
        """
        rows = self

        def computed(value: Expr, condition: Expr | None = None) -> Expr:
            nonlocal rows
            if not isinstance(value, Apply) or is_constant(value):
                return value
            rows, (field,) = rows.computing([call("iif", condition, value) if condition else value])
            return field

        condition = function.condition and computed(function.condition)
        arguments = tuple(computed(argument, condition) for argument in function.arguments)
        return rows, replace(function, arguments=arguments, condition=condition)

    def _evaluating(self, node: nodes.Node, values: Iterable[Expr]) -> Stream:
        """A cached lookup is a join underneath."""
        rows = replace(self, node=node)
        parts = (part for value in values for part in walk(value))
        return (
            rows.shuffled() if any(isinstance(p, nodes.Fetch) and p.keys for p in parts) else rows
        )

    def keyed(self, keys: Sequence[SortKey]) -> tuple[Stream, Order]:
        """The stream with a field for each key, and the keys by those fields."""
        rows, fields = self.computing(key.value for key in keys)
        pairs = zip(keys, fields, strict=True)
        return rows, tuple(replace(key, value=f) for key, f in pairs if f is not NOTHING)

    def sorted_by(self, keys: Order) -> Stream:
        """Rows that tie stay in the order that they had."""
        distinct: dict[Expr, SortKey] = {}
        for key in (*keys, *self.order):
            distinct.setdefault(key.value, key)
        return replace(self, order=tuple(distinct.values()), arrival=Arrival.TO_SORT)

    def shuffled(self) -> Stream:
        """After an operation that keeps the order's meaning, but may yield rows in any."""
        return replace(self, arrival=Arrival.TO_SORT) if self.arrival is Arrival.IN_ORDER else self

    def windowed(self, function: Expr, over: Over) -> tuple[Stream, Reference]:
        field = fresh(function.type)
        node = nodes.Window(self.node, {field.name: (cast(Aggregate, function), over)})
        rows = replace(self, node=node)
        return rows.shuffled() if over.partition or over.order else rows, field

    def numbered(self) -> tuple[Stream, Reference]:
        order = () if self.arrival is Arrival.IN_ORDER else self.order
        rows, number = self.windowed(Aggregate(types.LONG, "rowNumber", ()), Over(order=order))
        return replace(rows, order=(SortKey(number),)), number

    def first_of_each(self, partition: Iterable[Expr], order: Order) -> Stream:
        rows, number = self.windowed(call("rowNumber"), Over(tuple(partition), order))
        return rows.where(call("equals", number, integer(1)))

    def unnested(self, array: Expr, *, keep_empty: bool) -> tuple[Stream, Reference]:
        rows, (array,) = self.computing([array])
        item, index = fresh(array.type.item), fresh(types.LONG)
        node = nodes.Unnest(rows.node, array, item.name, index.name, keep_empty)
        return replace(rows, node=node, order=(*rows.order, SortKey(index))), item

    def stored(self, also: Iterable[Expr] = (), guard: nodes.Guard | None = None) -> Stream:
        if isinstance(self.node, nodes.Stored) and not guard:
            return self
        fields = tuple(fields_in([*self.values, *also]))
        return replace(self, node=nodes.Stored(self.node, fields, guard))

    def apart_from(self, other: Stream) -> Stream:
        """With other fields than `other`, which may come from the same stored rows."""
        taken = set(other.fields)
        shared = [v for v in self.values if isinstance(v, Reference) and v.name in taken]
        if not shared:
            return self
        renamed = {value: fresh(value.type) for value in shared}
        node = nodes.Project(self.node, {new.name: old for old, new in renamed.items()})
        lookup: dict[Expr, Expr] = dict(renamed.items())
        return self._moved(node, lambda value: lookup.get(value, value))

    def _moved(self, node: nodes.Node, move: Callable[[Expr], Expr]) -> Stream:
        return replace(
            self,
            node=node,
            columns=tuple(replace(column, value=move(column.value)) for column in self.columns),
            order=tuple(replace(key, value=move(key.value)) for key in self.order),
            marks=self.marks.moved(move),
        )

    def known_as(self, name: str) -> Stream:
        """Lets `name@column` mean its columns from here on."""
        wider = {old: old | {name} for old in {column.qualifiers for column in self.columns}}
        return self.showing(
            Column(c.name, c.value, c.stream, c.origin, wider[c.qualifiers], c.drifted)
            for c in self.columns
        )
