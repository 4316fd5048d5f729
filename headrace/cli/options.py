"""The options that commands share, and how their errors and results are printed."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from headrace.errors import HeadraceError, suggest
from headrace.values import find_name

from .text import printable

if TYPE_CHECKING:
    from headrace.local.workspace import Workspace

FAILED, CANNOT_RUN = 1, 2
DEFAULT_SANDBOX = Path(".headrace")
Command = Callable[..., None]


@dataclass(frozen=True, slots=True)
class Options:
    factory: Path = Path()
    sandbox: Path = DEFAULT_SANDBOX
    live: bool = False
    allow: tuple[str, ...] = ()
    as_json: bool = False

    def workspace(self) -> closing[Workspace]:
        from headrace.local.workspace import Workspace

        workspace = Workspace(self.factory, self.sandbox, live=self.live, allow=self.allow)
        services = workspace.factory.names("linkedService")
        for name in self.allow:
            if "." not in name and not find_name(name, services):
                note = f"No linked service is named '{name}', so --allow takes it for a host."
                click.echo(printable(note + suggest(name, services)), err=True)
        return closing(workspace)

    @contextmanager
    def exiting_with(self, status: int) -> Iterator[None]:
        """An error inside becomes one message and this exit status."""
        try:
            yield
        except BrokenPipeError:
            raise
        except (HeadraceError, OSError) as error:
            from headrace.secrets.redaction import Redactor

            message = Redactor().redact(str(error))
            if self.as_json:
                code = error.code if isinstance(error, HeadraceError) else "SystemError"
                print_json({"error": {"code": code, "message": message}})
            click.echo(f"{click.style('Error:', fg='red')} {printable(message)}", err=True)
            sys.exit(status)


def print_json(value: object) -> None:
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False))


def factory_options(command: Command) -> Command:
    """Gives the command an `Options` as its first argument."""

    @click.option(
        "-f", "--factory", type=Path, default=".", metavar="PATH",
        help="A Git folder or a folder above one, an ARM template, or a Fabric workspace.",
    )  # fmt: skip
    @click.option(
        "--sandbox", type=Path, default=DEFAULT_SANDBOX, metavar="DIR", show_default=True,
        help="Where the sandbox and the run log are kept.",
    )  # fmt: skip
    @click.option("--live", is_flag=True, help="Use the real stores, databases and URLs.")
    @click.option(
        "--allow",
        multiple=True,
        metavar="NAME",
        help="Use this one linked service or host for real.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
    @click.help_option("-h", "--help")
    @wraps(command)
    def with_options(**arguments: Any) -> None:
        options = Options(**{name: arguments.pop(name) for name in Options.__dataclass_fields__})
        with options.exiting_with(CANNOT_RUN):
            command(options, **arguments)

    return with_options


def pairs_option(*names: str, help: str) -> Callable[[Command], Command]:
    def split(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
        if bad := [pair for pair in pairs if "=" not in pair]:
            # What follows the name may be a secret.
            start = re.sub(r"(?s)(?<=\W).+", "…", bad[0])
            raise click.BadParameter(f"'{start}' should read NAME=VALUE.")
        return dict(pair.split("=", 1) for pair in pairs)

    return click.option(*names, multiple=True, metavar="NAME=VALUE", callback=split, help=help)
