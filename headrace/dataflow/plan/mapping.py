"""Lists of columns: `a, b = value, each(…)`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..expressions.scope import Scope
from ..syntax import located
from ..syntax import tree as syntax
from .context import NotKnown
from .patterns import Made, expand, is_pattern, name_of
from .step import Step
from .stream import Stream


def columns_made(step: Step, listed: Iterable[syntax.Node], scope: Scope) -> list[Made]:
    return [made for node in listed for made in _made(step, node, scope)]


def _made(step: Step, node: syntax.Node, scope: Scope) -> list[Made]:
    if isinstance(node, syntax.Call) and is_pattern(node):
        try:
            with located(node.at):
                expanded = expand(node, scope)
        except NotKnown:
            step.is_blind = True
            return []
        fetching = step.environment.fetching
        return [replace(m, value=fetching(step.placed(m.value, m.name))) for m in expanded]
    target, value = (
        (node.target, node.value) if isinstance(node, syntax.Assignment) else (node,) * 2
    )
    name = name_of(target)
    bound = step.bind(value, scope, column=name)
    if isinstance(value, syntax.Name):
        return [Made(name, bound, scope.columns.resolve(value.name, value.stream))]
    return [Made(name, bound)]


def mapped(
    step: Step, rows: Stream, listed: Sequence[syntax.Node], skips: tuple[bool, bool]
) -> Stream:
    """The columns of `mapColumn(…)`, or all of them where it lists none."""
    if listed:
        # Of a join's columns that share a name, skipping duplicates keeps the first.
        made = columns_made(step, listed, step.scope(rows, takes_first=any(skips)))
    else:
        made = [Made(column.name, column.value, column) for column in rows.columns]
    made = _without_repeats(made, *skips)
    rows, fields = rows.computing(one.value for one in made)
    columns = (
        step.column(
            one.name,
            field,
            drifted=one.source is not None and one.source.drifted and _keeps_name(one),
        )
        for one, field in zip(made, fields, strict=True)
    )
    return replace(rows.showing(columns), is_open=rows.is_open and not listed)


def duplicate_rules(step: Step) -> tuple[bool, bool]:
    return step.flag("skipDuplicateMapInputs"), step.flag("skipDuplicateMapOutputs")


def _keeps_name(made: Made) -> bool:
    return made.source is not None and made.source.name == made.name


def _without_repeats(listed: list[Made], skip_inputs: bool, skip_outputs: bool) -> list[Made]:
    kept, inputs, names = [], set(), set()
    for made in listed:
        read = made.source or made.value
        name = made.name.casefold()
        repeats_input = read in inputs or (_keeps_name(made) and name in names)
        if not ((skip_inputs and repeats_input) or (skip_outputs and name in names)):
            kept.append(made)
            inputs.add(read)
            names.add(name)
    return kept
