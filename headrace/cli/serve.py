"""`headrace serve`."""

import json
import logging
import sys
import threading
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING, TextIO

import click

from headrace.app_settings import DEFAULT_RETENTION_DAYS, RETENTION_SETTING

from .options import Options, factory_options
from .signals import on_interrupt
from .text import counted, duration, printable, status_word, where

if TYPE_CHECKING:
    from headrace.local.service import Service

_TICK_SECONDS = 1


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=7171, show_default=True)
@click.option(
    "--resume/--no-resume",
    default=True,
    help="Whether the runs that the last `serve` left unfinished go on. They do by default.",
)
@click.option(
    "--retention-days",
    type=click.IntRange(0, 36500),
    envvar=RETENTION_SETTING,
    default=DEFAULT_RETENTION_DAYS,
    show_default=True,
    help="How long an ended run is kept. 0 is for ever.",
)
@factory_options
def serve(options: Options, port: int, resume: bool, retention_days: int) -> None:
    """Host the API and the triggers on 127.0.0.1. Port 0 picks a free one."""
    from headrace.local.service import Service
    from headrace.runs.messages import run_of

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    stop, output = threading.Event(), sys.stdout
    with (
        on_interrupt(stop.set),
        # With --json, even what a user's function prints must stay off standard output.
        redirect_stdout(sys.stderr if options.as_json else output),
        options.workspace() as workspace,
        Service(workspace, port, resume=resume, retention_days=retention_days) as service,
    ):
        _introduce(options, service, output)
        service.runtime.log.watchers.append(_report)
        while not stop.is_set():
            service.tick(wait_for_stores=False)
            stop.wait(_TICK_SECONDS)
        if unfinished := service.engine.running():
            runs = counted(len(set(map(run_of, unfinished))), "run")
            click.echo(f"Stopping. {runs} will go on at the next start.", err=True)


def _introduce(options: Options, service: Service, output: TextIO) -> None:
    if options.as_json:
        facts = {"url": service.url, "live": options.live, "resumed": service.resumed}
        click.echo(json.dumps(facts, indent=2), output)
        return
    mode = click.style("live", fg="red") if options.live else f"in the sandbox {options.sandbox}"
    click.echo(f"Serving {printable(service.runtime.factory.name)} {mode}, at {service.url}")
    if service.runtime.factory.names("trigger") and not service.runtime.arms_triggers:
        click.echo("No trigger fires until you start it, in the console or through the API.")
    if service.resumed:
        click.echo(f"Resuming {counted(len(service.resumed), 'run')}.")
    click.echo("Press Ctrl-C to stop.")


def _report(record: object) -> None:
    from headrace.runs.records import Run

    if isinstance(record, Run) and record.run_end and record.is_latest:
        line = (
            f"{record.run_end.astimezone():%H:%M:%S} {status_word(record.status, 9)} "
            f"{printable(record.pipeline_name)} ({printable(record.invoked_by.name)}) "
            f"{duration(record.duration_in_ms)}  {record.run_id}  {where(record)}"
        )
        with suppress(OSError):  # A closed terminal mustn't fail the run.
            click.echo(line, err=True)
