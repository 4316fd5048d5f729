"""`headrace demo`."""

import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from headrace import app
from headrace.errors import HeadraceError

from .options import CANNOT_RUN, DEFAULT_SANDBOX, FAILED, Options, print_json
from .run import carry_out
from .text import printable, table

if TYPE_CHECKING:
    from headrace.local.workspace import Workspace

_PIPELINE, _CONTAINER = "LoadAndManifest", "acme-in"


@click.command()
@click.argument("folder", type=Path, default="headrace-demo")
@click.help_option("-h", "--help")
def demo(folder: Path) -> None:
    """Set up an example factory in FOLDER, run it in the sandbox, and show what it did."""
    from headrace.runs.launch import start_run

    options = Options(factory=folder, sandbox=folder / DEFAULT_SANDBOX)
    with options.exiting_with(CANNOT_RUN):
        _set_up(folder)
        click.echo(f"Running {_PIPELINE}, an ordinary Data Factory pipeline, from {folder}\n")
        with options.workspace() as workspace:
            run = carry_out(
                options,
                workspace,
                lambda runtime, run_id: start_run(runtime, _PIPELINE, run_id=run_id),
            )
            if run.status != "Succeeded":
                sys.exit(FAILED)
            _show_results(workspace)
    _heading("Next")
    click.echo(f"  cd {folder}\n  headrace run {_PIPELINE} -p code=globex\n  headrace runs")
    click.echo('  headrace sql Warehouse "SELECT * FROM events"')


def _set_up(folder: Path) -> None:
    """A folder from an earlier demo is used as it is, with whatever the user changed."""
    if (folder / "pipeline" / f"{_PIPELINE}.json").exists():
        return
    if folder.exists() and any(folder.iterdir()):
        raise HeadraceError(f"{folder} holds other files. Name an empty or new folder.")
    shutil.copytree(
        app.ROOT / "examples" / "manifest",
        folder,
        ignore=shutil.ignore_patterns(".*", "__pycache__"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )


def _show_results(workspace: Workspace) -> None:
    from headrace.connectors.attempt import Attempt
    from headrace.connectors.handles import Files, Tables

    files = Files(workspace.link("Storage").store(), Attempt())
    tables = Tables(workspace.link("Warehouse").database(), Attempt())
    paths = files.list(_CONTAINER)
    for name in (Path(path).stem for path in paths if path.lower().endswith(".csv")):
        rows = tables.rows(f"dbo.[{name.replace(']', ']]')}]")
        _heading(f"Table dbo.{name}")
        click.echo(table(rows[:10]) if rows else "No rows.")
    manifest = max(path for path in paths if path.endswith(".chk"))
    _heading(f"Manifest {manifest}")
    click.echo(printable(files.read_text(manifest).rstrip()))
    _heading("Notification, kept in the outbox instead of being sent")
    print_json(json.loads(workspace.sandbox.outbox.read_bytes().splitlines()[-1])["body"])


def _heading(text: str) -> None:
    click.secho(f"\n{printable(text)}", bold=True)
