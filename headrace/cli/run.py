"""`headrace run` and `headrace rerun`."""

import sys
import uuid
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from .options import FAILED, Options, factory_options, pairs_option, print_json
from .signals import on_interrupt

if TYPE_CHECKING:
    from headrace.local.host import LocalHost
    from headrace.local.workspace import Workspace
    from headrace.runs.records import Run
    from headrace.runs.runtime import Runtime

_parameters = pairs_option("-p", "--parameter", "parameters", help="Arrays and objects are JSON.")
_skip_waits = click.option(
    "--skip-waits", is_flag=True, help="Waits and retry intervals take no time."
)


@click.command()
@click.argument("pipeline")
@_parameters
@click.option("--until", metavar="ACTIVITY", help="Run only this and what it depends on.")
@_skip_waits
@factory_options
def run(
    options: Options, pipeline: str, parameters: dict[str, str], until: str | None, skip_waits: bool
) -> None:
    """Run a pipeline."""
    from headrace.runs.launch import start_run

    with options.workspace() as workspace:
        ended = carry_out(
            options,
            workspace,
            lambda runtime, run_id: start_run(
                runtime, pipeline, parameters, run_id=run_id, until=until
            ),
            skip_waits,
        )
    sys.exit(0 if ended.status == "Succeeded" else FAILED)


@click.command()
@click.argument("run_id")
@click.option("--from-failed", is_flag=True, help="Keep what succeeded, and run only the rest.")
@click.option("--from-activity", metavar="ACTIVITY", help="Also run this and all after it again.")
@click.option(
    "--iteration",
    type=click.IntRange(min=0),
    multiple=True,
    help="With --from-activity: only in this iteration, counted from 0. Once for each loop.",
)
@click.option(
    "--allow-repeat",
    metavar="ACTIVITY",
    multiple=True,
    help="Go on where a rerun is refused because this might take effect twice.",
)
@_parameters
@_skip_waits
@factory_options
def rerun(
    options: Options, run_id: str, parameters: dict[str, str], skip_waits: bool, **how: Any
) -> None:
    """Run an earlier run again. The start of its id is enough."""
    from headrace.runs import launch

    def start(runtime: Runtime, new_id: str) -> str:
        earlier = runtime.log.complete_id(run_id)
        return launch.rerun(runtime, earlier, parameters, run_id=new_id, **how)

    with options.workspace() as workspace:
        ended = carry_out(options, workspace, start, skip_waits)
    sys.exit(0 if ended.status == "Succeeded" else FAILED)


def carry_out(
    options: Options,
    workspace: Workspace,
    start: Callable[[Runtime, str], str],
    skip_waits: bool = False,
) -> Run:
    from headrace import alerts
    from headrace.local.host import LocalHost

    from .board import Board
    from .watch import watching

    if skip_waits and (options.live or options.allow):
        raise click.UsageError("--skip-waits is for the sandbox: real services need their time.")
    board = Board(str(uuid.uuid4()))
    with LocalHost(workspace, skip_waits=skip_waits) as host:
        workspace.prepare_sandbox()
        # With --json, even what a user's function prints must stay off standard output.
        quiet = redirect_stdout(sys.stderr) if options.as_json else nullcontext()
        with quiet, nullcontext() if options.as_json else watching(board) as watcher:
            host.runtime.log.watchers += [watcher] if watcher else []
            start(host.runtime, board.run_id)
            with on_interrupt(lambda: _cancel(host)), alerts.watching(host.runtime):
                host.wait_for_all()
        with options.exiting_with(FAILED):
            ended = host.wait(board.run_id)
        if options.as_json:
            print_json(host.runtime.log.report(ended))
        else:
            click.echo("\n".join(board.summary(ended)))
    return ended


def _cancel(host: LocalHost) -> None:
    host.cancel_all()
    print("Cancelling. Press Ctrl-C again to quit at once.", file=sys.stderr)
