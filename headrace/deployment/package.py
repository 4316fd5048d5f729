"""The zip that Azure takes. It holds only what is listed here, so nothing gets in by accident."""

import io
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from headrace import app
from headrace.config import FILE_NAME, Config, load_config
from headrace.definitions.factory import Factory
from headrace.definitions.layouts import load_factory, packed
from headrace.errors import DefinitionError, HeadraceError, Problem
from headrace.validation import Validator
from headrace.validation.settings import alert_problems

from . import live_config, requirements, user_files
from .secret_settings import SecretSetting, SecretSettings

FACTORY_FOLDER = "factory"
_LIBRARY = Path(__file__).resolve().parents[1]
_EARLIEST_ZIP_TIME = (1980, 1, 1, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class Package:
    factory: Factory
    config: Config
    content: bytes
    notes: list[str]
    """What its user should know before it runs."""
    secrets: list[SecretSetting]
    """The app settings that hold the secrets which were left out of it."""


def build(path: Path, leaving_out: Collection[Path] = ()) -> Package:
    factory = load_factory(path)
    config = load_config(factory.folder, live=True)
    _refuse_if_broken(factory, config)
    settings = live_config.read(factory.folder)
    own = user_files.collect(factory.folder, config.deploy.include, leaving_out)
    secrets = SecretSettings(factory, config)
    without_secrets = secrets.config(settings)
    secrets.refuse_copies(own)
    own |= {
        packed.FILE_NAME: packed.encoded(secrets.contents),
        FILE_NAME: live_config.text(without_secrets),
    }
    files = {name: file.read_bytes() for name, file in _app_files()}
    files |= {f"{FACTORY_FOLDER}/{name}": content for name, content in own.items()}
    files[requirements.FILE_NAME] = requirements.merged(factory.folder)
    notes = list(_notes(factory, config, live_config.variables(settings)))
    notes += (
        f"The secret in {each.where} isn't packed. The app reads it from the setting {each.name}."
        for each in secrets.moved
    )
    return Package(factory, config, _zipped(files), notes, secrets.moved)


def _refuse_if_broken(factory: Factory, config: Config) -> None:
    """A trigger whose file can't be read would just stop firing."""
    contents = factory.contents
    unread = [Problem(d.where, d.fault) for d in contents.documents if d.fault]
    if problems := [*contents.faults, *unread, *alert_problems(factory, config)]:
        raise DefinitionError(*problems)
    if not factory.names("pipeline"):
        raise HeadraceError(f"The factory '{factory.name}' has no pipeline to deploy.")


def _notes(factory: Factory, config: Config, variables: list[str]) -> Iterator[str]:
    validator = Validator(factory, config)
    verdicts = list(map(validator.verdict, factory.names("pipeline")))
    if stuck := [verdict.name for verdict in verdicts if verdict.problems]:
        yield f"These pipelines can't run: {', '.join(stuck)}. `headrace validate --live` says why."
    if validator.unreported(verdicts):
        yield "Other definitions have problems, which `headrace validate --live` lists."
    if variables:
        yield f"{FILE_NAME} reads these app settings: {', '.join(variables)}."


def _app_files() -> Iterator[tuple[str, Path]]:
    """Laid out as in a checkout, even where they come from a wheel."""
    yield from ((name, app.ROOT / name) for name in ("function_app.py", "host.json"))
    yield "headrace/app/__init__.py", _LIBRARY / "app" / "__init__.py"
    for top in (_LIBRARY, *map(app.ROOT.joinpath, ("activities", "orchestrator", "triggers"))):
        for file in top.rglob("*"):
            inside = file.relative_to(top.parent)
            if inside.parts[:2] != ("headrace", "app") and user_files.is_plain(file, inside):
                yield inside.as_posix(), file


def _zipped(files: dict[str, bytes]) -> bytes:
    """The same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name, _EARLIEST_ZIP_TIME)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # Readable, on Unix.
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
