"""`headrace runs`."""

from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING

import click

from headrace.errors import HeadraceError

from .options import Options, factory_options, print_json
from .text import counted, duration, printable, table, where

if TYPE_CHECKING:
    from headrace.runs.log import RunLog
    from headrace.runs.records import RunSummary


@click.command()
@click.argument("run_id", required=False)
@click.option("--pipeline", metavar="NAME", help="Only this pipeline's runs.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@factory_options
def runs(options: Options, run_id: str | None, pipeline: str | None, limit: int) -> None:
    """List runs, newest first, or show one. The start of its id is enough."""
    from headrace.local.liveness import open_run_log
    from headrace.sandbox import Sandbox

    sandbox = Sandbox(options.sandbox)
    if not sandbox.run_log.exists():
        if run_id:
            raise HeadraceError(f"There is no run '{run_id}': {options.sandbox} holds no runs.")
        _list(options, [])
        return
    log = open_run_log(sandbox)
    with closing(log.storage):
        if run_id:
            _show(options, log, log.complete_id(run_id))
            return
        wanted = (
            r for r in log.runs() if not pipeline or r.pipeline_name.lower() == pipeline.lower()
        )
        _list(options, list(islice(wanted, limit)))


def _list(options: Options, found: list[RunSummary]) -> None:
    rows = [
        {
            "Run": run.run_id,
            "Pipeline": run.pipeline_name,
            "Status": run.status,
            "Started": f"{run.run_start.astimezone():%Y-%m-%d %H:%M:%S}",
            "Took": duration(run.duration_in_ms),
            "Where": where(run),
        }
        for run in found
    ]
    if options.as_json:
        print_json(found)
    else:
        click.echo(table(rows) if rows else "No runs yet. Start one with `headrace run PIPELINE`.")


def _show(options: Options, log: RunLog, run_id: str) -> None:
    from headrace.alerts import deliveries

    from .board import Board

    run, sent = log.run(run_id), deliveries(log.storage, run_id)
    if options.as_json:
        print_json(log.report(run) | {"alerts": sent})
        return
    board = Board(run_id)
    for record in log.activity_runs(run):
        board.add(record)
    lines = [line for top in board.rows() for line in board.lines(top)]
    click.echo("\n".join([*lines, *board.summary(run)]))
    for each in sent:
        state = f"{each.status} after {counted(each.attempts, 'attempt')}. {each.error or ''}"
        click.echo(printable(f"Alert '{each.alert}' ({each.event}): {state}".rstrip()))
