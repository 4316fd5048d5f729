"""`headrace new`."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from headrace.errors import HeadraceError

from .options import Options, factory_options, print_json
from .text import printable

if TYPE_CHECKING:
    from headrace.authoring.copy_job import CopyJob
    from headrace.authoring.gallery import Template

_FREQUENCIES = {"m": "Minute", "h": "Hour", "d": "Day", "w": "Week"}


@click.command()
@click.argument("template", required=False)
@click.argument("name", required=False)
@click.option("--from", "source", metavar="SERVICE:PATH", help="A copy's file or table.")
@click.option("--to", "sink", metavar="SERVICE:PATH", help="Where it goes.")
@click.option("--delimiter", default="", help="Of the source, if it isn't a comma; `tab` too.")
@click.option("--encoding", default="", help="Of the source, if it isn't UTF-8.")
@click.option("--escape", default='"', help="What precedes a quote inside a quoted value.")
@click.option("--sheet", default="", help="Of a workbook, if it isn't the first.")
@click.option("--header/--no-header", default=True, help="Whether the source has one.")
@click.option("--skip-lines", type=click.IntRange(0), default=0, help="Above the header.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME[=NEW][:TYPE]",
    help="Copy only these columns, as in `--column mpg=economy:Double`.",
)
@click.option("--replace", is_flag=True, help="Empty the table first.")
@click.option("--key", "keys", multiple=True, metavar="COLUMN", help="Upsert by these columns.")
@click.option("--every", metavar="15m|1h|1d|1w", help="Add a schedule, starting now.")
@factory_options
def new(options: Options, template: str | None, name: str | None, **copy: Any) -> None:
    """Add a template to a factory, or start one in an empty folder. With no TEMPLATE, list them.

    `headrace new copy NAME --from Storage:in/cars.csv --to Warehouse:dbo.cars` writes a copy.
    """
    from headrace.authoring import copy_job, gallery
    from headrace.definitions.layouts import load_factory

    if template is None:
        _list(options)
        return
    if template == "copy":
        job = _job(name, **copy)
        files, pipelines = copy_job.create(load_factory(options.factory), job), [job.name]
    else:
        chosen = gallery.template(template)
        files, pipelines = _write_template(options, chosen), chosen.pipelines
    if options.as_json:
        print_json({"files": files, "pipelines": pipelines})
        return
    click.echo(
        "\n".join(f"Wrote {printable(file)}" for file in files) or "It is all there already."
    )
    step = f"run {pipelines[0]}" if pipelines else "serve"
    click.echo(f"\nNext: headrace {step} -f {options.factory}")


def _write_template(options: Options, chosen: Template) -> list[str]:
    from headrace.authoring import templates

    if not options.factory.is_file() and not any(options.factory.glob("[!.]*")):
        return templates.start(chosen, options.factory)
    with options.workspace() as workspace:
        workspace.prepare_sandbox()
        return templates.add(chosen, workspace.factory, workspace.link)


def _list(options: Options) -> None:
    from headrace.authoring.gallery import TEMPLATES

    if options.as_json:
        print_json(TEMPLATES)
        return
    described = {each.name: f"{each.title}. {each.description}" for each in TEMPLATES}
    described["copy"] = "A copy of your own, between a file and a table. See --help."
    click.echo("\n".join(f"{name:<18}{text}" for name, text in described.items()))


def _job(
    name: str | None,
    source: str | None,
    sink: str | None,
    delimiter: str,
    skip_lines: int,
    columns: tuple[str, ...],
    replace: bool,
    keys: tuple[str, ...],
    every: str | None,
    **reading: object,
) -> CopyJob:
    import msgspec

    from headrace.authoring.copy_job import CopyJob

    def end(given: str | None, question: str) -> dict[str, object]:
        service, _, path = (given or click.prompt(question, err=True)).partition(":")
        return {"service": service, "path": path}

    if replace and keys:
        raise click.UsageError("Give either --replace or --key.")
    is_tab = delimiter in ("tab", r"\t")
    reading |= {"delimiter": "\t" if is_tab else delimiter, "skipLines": skip_lines}
    answers = {
        "name": name or click.prompt("The pipeline's name", err=True),
        "source": end(source, "From (SERVICE:PATH)") | reading,
        "sink": end(sink, "To (SERVICE:PATH)"),
        "columns": list(map(_column, columns)),
        "write": "replace" if replace else "upsert" if keys else "append",
        "keys": keys,
        "schedule": _schedule(every) if every else None,
    }
    try:
        return msgspec.convert(answers, CopyJob)
    except msgspec.ValidationError as error:
        raise HeadraceError(
            f"{error}. Types are ADF's: String, Int32, Decimal, DateTime…"
        ) from None


def _column(spelled: str) -> dict[str, str | None]:
    names, typed, kind = spelled.rpartition(":")
    source, _, sink = (names if typed else spelled).partition("=")
    return {"source": source, "sink": sink or source, "type": kind if typed else None}


def _schedule(every: str) -> dict[str, object]:
    if (found := re.fullmatch(r"([1-9]\d{0,3})([mhdw])", every)) is None:
        raise click.BadParameter("It should read like 15m, 1h, 1d or 1w.", param_hint="--every")
    start = datetime.now(UTC).replace(second=0, microsecond=0)
    return {"frequency": _FREQUENCIES[found[2]], "interval": int(found[1]), "startTime": start}
