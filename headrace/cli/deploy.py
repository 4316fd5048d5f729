"""`headrace deploy`."""

import json
import shlex
from typing import TYPE_CHECKING

import click

from .options import FAILED, Options, factory_options, print_json
from .package import show_notes
from .text import printable

if TYPE_CHECKING:
    from headrace.deployment.plan import Plan


@click.command()
@click.option("-g", "--resource-group", metavar="NAME")
@click.option("-n", "--app-name", metavar="NAME", help="It must be unique in Azure.")
@click.option("-l", "--location", metavar="REGION", help="With it, a missing group is created.")
@click.option("--subscription", metavar="ID", help="az's current one, if left out.")
@click.option("--only", type=click.Choice(["infrastructure", "code"]))
@click.option(
    "--start-triggers",
    is_flag=True,
    help="Let the triggers that are defined as Started fire, from now on. Stop them in ADF first.",
)
@click.option("--dry-run", is_flag=True, help="Check and pack, show the commands, and run none.")
@factory_options
def deploy(
    options: Options, only: str | None, start_triggers: bool, dry_run: bool, **given: str | None
) -> None:
    """Deploy to Azure with the Azure CLI. Options default to [deploy] in headrace.toml."""
    from msgspec.structs import replace

    from headrace.deployment import az
    from headrace.deployment.package import build
    from headrace.deployment.plan import plan

    built = build(options.factory, [options.sandbox])
    target = replace(built.config.deploy, **{k: v for k, v in given.items() if v is not None})
    planned = plan(built, target, only, start_triggers=start_triggers)
    if not options.as_json:
        show_notes(planned.notes)
    if dry_run:
        _show(options, planned)
        return
    program = az.find(planned)
    with options.exiting_with(FAILED):
        outputs = az.carry_out(program, planned, lambda line: click.echo(line, err=True))
    if options.as_json:
        print_json({"outputs": outputs, "notes": planned.notes})
        return
    click.echo(f"Deployed the {only or 'infrastructure and the code'} of {target.app_name}.")
    for name, value in outputs.items():
        if value:
            click.echo(printable(f"  {name:<20} {value}"))


def _show(options: Options, planned: Plan) -> None:
    def commands(*each: tuple[str, ...]) -> list[list[str]]:
        return [["az", *arguments] for arguments in each if arguments]

    steps = {s.title: commands(s.unless, s.app_id, s.arguments) for s in planned.steps}
    if options.as_json:
        every = [command for step in steps.values() for command in step]
        print_json({"commands": every, "parameters": planned.parameters, "notes": planned.notes})
        return
    for title, step in steps.items():
        click.echo("\n  ".join([click.style(title, bold=True), *map(shlex.join, step)]))
    click.echo(f"Parameters: {json.dumps(planned.parameters, default=str)}\nNothing was run.")
