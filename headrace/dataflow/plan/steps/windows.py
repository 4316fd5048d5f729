"""Window, rank and surrogate key."""

from dataclasses import replace
from typing import Literal

from ... import types
from ...expressions import call, convert
from ...expressions.tree import Aggregate, Constant, Expr
from ...syntax import FlowError
from ...syntax import tree as syntax
from .. import nodes
from ..fields import fresh, rewrite
from ..needs import ORDER_MATTERS
from ..nodes import Frame, Order, Over, SortKey
from ..step import Step
from ..stream import Stream
from .grouping import columns_over
from .rows import ranking_keys

_BY_TIES = ("rank", "denseRank", "cumeDist")
_BY_PLACE = ("rowNumber", "lag", "lead", "nTile")
_UNBOUNDED = 2**63 - 1
_UNITS: dict[Literal["rows", "range"], str] = {"rows": "RowOffset", "range": "Range"}


def window(step: Step) -> Stream:
    scope = step.scope()
    listed = (n.value if isinstance(n, syntax.Assignment) else n for n in step.clause("over"))
    rows, partition = step.rows.keyed([SortKey(step.bind(node, scope)) for node in listed])
    rows, keys = rows.keyed(step.sort_keys(scope))
    frame = _frame(step, keys)
    base = Over(tuple(key.value for key in partition), keys, frame)
    whole = rows.sorted_by(keys).order
    functions: dict[str, tuple[Aggregate, Over]] = {}

    def substitute(part: Expr) -> Expr | None:
        nonlocal rows
        if not isinstance(part, Aggregate):
            return None
        rows, part = rows.computing_arguments(part)
        functions[(field := fresh(part.type)).name] = part, _over(part.function, base, whole)
        return field

    made = columns_over(step, step.scope(rows="window"))
    results = [(one.name, rewrite(one.value, substitute)) for one in made]
    rows = replace(rows, node=nodes.Window(rows.node, functions))
    return step.adding(rows.sorted_by((*partition, *keys)), results)


def _over(function: str, over: Over, whole: Order) -> Over:
    """Breaks ties by the rows' earlier order, where the function's result turns on them."""
    if function in _BY_TIES:
        return replace(over, frame=None)
    if function in _BY_PLACE:
        return Over(over.partition, whole)
    if over.frame and over.frame.unit == "rows":
        return replace(over, order=whole)
    return replace(over, within=whole) if function in ORDER_MATTERS else over


def _frame(step: Step, keys: Order) -> Frame | None:
    step.flag("rangeSpecified")  # The offsets say the same.
    frames = []
    for unit, word in _UNITS.items():
        start = step.option(f"start{word}", int, -_UNBOUNDED - 1)
        end = step.option(f"end{word}", int, _UNBOUNDED + 1)
        if start > end:
            raise FlowError(f"start{word} is after end{word}.")
        if (start, end) != (-_UNBOUNDED - 1, _UNBOUNDED + 1):
            bounds = (offset if abs(offset) < _UNBOUNDED else None for offset in (start, end))
            frames.append(Frame(unit, *bounds))
    if len(frames) > 1:
        raise FlowError("A window takes row offsets or a range, not both.")
    if frames and frames[0].unit == "range" and not step.context.is_checking:
        kinds = [key.value.type for key in keys]
        if len(kinds) != 1 or not (kinds[0].is_number or kinds[0].is_datetime):
            raise FlowError("A range needs one sort key, which is a number, date or time.")
    return frames[0] if frames else None


def rank(step: Step) -> Stream:
    declared = _output(step)
    rows, keys = step.rows.keyed(ranking_keys(step))
    function = Aggregate(types.LONG, "denseRank" if step.flag("dense") else "rank", ())
    rows, place = rows.windowed(function, Over(order=keys))
    value = step.placed(convert(place, declared.type), declared.name)
    return step.adding(rows.sorted_by(keys), [(declared.name, value)])


def surrogate_key(step: Step) -> Stream:
    declared = _output(step)
    start, stride = (
        Constant(types.LONG, step.option(key, int, 1)) for key in ("startAt", "stepValue")
    )
    rows, number = step.rows.numbered()
    key = call(
        "add", start, call("multiply", stride, call("minus", number, Constant(types.LONG, 1)))
    )
    return step.adding(
        rows, [(declared.name, step.placed(convert(key, declared.type), declared.name))]
    )


def _output(step: Step) -> syntax.Declaration:
    declared = step.declarations("output")
    if len(declared) != 1:
        raise FlowError(f"A {step.statement.transform} needs output(name as long).")
    return declared[0]
