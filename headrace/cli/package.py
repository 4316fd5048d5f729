"""`headrace package`."""

from pathlib import Path

import click

from .options import Options, factory_options, print_json
from .text import printable


@click.command()
@click.option(
    "-o", "--output", type=Path, default="headrace-app.zip", metavar="FILE", show_default=True
)
@click.option(
    "--secrets", type=Path, metavar="FILE",
    help="Write the secrets that are left out of the zip here, as app settings for `az`.",
)  # fmt: skip
@factory_options
def package(options: Options, output: Path, secrets: Path | None) -> None:
    """Build the zip that Azure Functions takes: the app, and this factory."""
    from hashlib import sha256

    from headrace.deployment.package import build
    from headrace.deployment.secret_settings import for_the_azure_cli

    if output.suffix.lower() != ".zip":
        raise click.BadParameter("Its name must end in .zip.", param_hint="--output")
    built = build(options.factory, [options.sandbox, output, secrets or output])
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(built.content)
    if secrets:
        secrets.unlink(missing_ok=True)
        secrets.touch(0o600)
        secrets.write_bytes(for_the_azure_cli(built.secrets))
    elif built.secrets:
        built.notes.append("`headrace deploy` sets those settings, and --secrets FILE writes them.")
    if options.as_json:
        digest = sha256(built.content).hexdigest()
        print_json({"file": str(output), "sha256": digest, "notes": built.notes})
        return
    size = len(built.content) / 1e6
    click.echo(printable(f"Packed {built.factory.name} into {output} ({size:.1f} MB)."))
    show_notes(built.notes)


def show_notes(notes: list[str]) -> None:
    for note in notes:
        click.secho(printable(note), fg="yellow", err=True)
