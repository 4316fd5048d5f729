"""`headrace preview`."""

import json
from typing import TYPE_CHECKING

import click

from headrace.errors import HeadraceError

from .options import FAILED, Options, factory_options, pairs_option, print_json
from .text import counted, grid, printable, table

if TYPE_CHECKING:
    from headrace.dataflow.running.preview import Outline, Preview


@click.command()
@click.argument("flow")
@click.argument("step", required=False)
@pairs_option(
    "-p", "--parameter", "parameters", help="A parameter of the flow, or Step.name for a dataset's."
)
@click.option("-n", "--rows", type=click.IntRange(0), default=20, show_default=True)
@click.option("--source-rows", type=click.IntRange(0), help="Read only so many of each source.")
@factory_options
def preview(
    options: Options,
    flow: str,
    step: str | None,
    parameters: dict[str, str],
    rows: int,
    source_rows: int | None,
) -> None:
    """Show the rows and columns at a data flow's STEP, writing nothing.

    Without STEP, list the flow's steps.
    """
    from headrace.dataflow.running import preview as previews
    from headrace.runs.linking import linker_for

    with options.workspace() as workspace:
        outline = previews.outline(workspace.factory, flow)
        if step is None:
            print_json(outline) if options.as_json else _show_steps(outline)
            return
        workspace.prepare_sandbox()
        linker = linker_for(workspace.links, workspace.factory)
        with options.exiting_with(FAILED):
            try:
                found = previews.preview(
                    linker, flow, step, parameters, rows=rows, source_rows=source_rows
                )
            except HeadraceError as error:
                message = workspace.links.redactor.redact(str(error))
                raise HeadraceError(message, code=error.code) from None
    print_json(found) if options.as_json else _show_rows(found)


def _show_steps(outline: Outline) -> None:
    steps = [
        {"step": name, "kind": step.kind, "from": ", ".join(step.inputs)}
        for step in outline.steps
        for name in [f"{step.name}@{branch}" for branch in step.branches] or [step.name]
    ]
    click.echo(table(steps) if steps else "It has no steps.")
    if parameters := [f"{name} as {type}" for name, type in outline.parameters.items()]:
        click.echo(printable(f"\nParameters: {', '.join(parameters)}"))


def _show_rows(found: Preview) -> None:
    header = [[column[key] for column in found.columns] for key in ("name", "type")]
    rows = [list(map(_shown, row)) for row in found.rows]
    if found.tags is not None:
        header = [["", *line] for line in header]
        rows = [[tag, *row] for tag, row in zip(found.tags, rows, strict=True)]
    click.echo(grid(header, rows))
    click.echo(f"({'the first ' if found.more else ''}{counted(len(rows), 'row')})")
    for warning in found.warnings:
        click.echo(printable(warning))


def _shown(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value
