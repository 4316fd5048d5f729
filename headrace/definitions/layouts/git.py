"""The Git folder of ADF and Synapse: a JSON file for each resource, in a folder for each kind."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from headrace.errors import DefinitionError, Problem, Where
from headrace.values import member

from ..documents import Contents, Document, Kind, read_json
from ..shapes import near_misses
from .found import Found, glimpse, is_json, json_files
from .settings import Settings, common_to

_KINDS: dict[str, Kind] = {kind.lower(): kind for kind in get_args(Kind)}
_SETTINGS_FOLDERS = ("factory", "factories")
_FACTORY_KEYS = ("globalParameters", "globalConfigurations")
_FILES_SAMPLED = 20


def kind_of(folder_name: str) -> Kind | None:
    """Also for `Pipelines` and `linked_services`."""
    return _KINDS.get(re.sub(r"[-_ ]|s$", "", folder_name.lower()))


def kind_folders(folder: Path) -> list[tuple[Kind, Path]]:
    children = sorted(folder.iterdir())
    return [(kind, child) for child in children if (kind := kind_of(child.name)) and child.is_dir()]


def holds_factory(folder: Path) -> bool:
    """Many projects have a `datasets` or `pipelines` folder, so the files decide."""
    return any(
        _looks_like_definition(glimpse(file, 65_536))
        for _, child in kind_folders(folder)
        for file in islice(json_files(child), _FILES_SAMPLED)
    )


def at(folder: Path) -> Found:
    return Found(folder, folder, partial(_load, folder, None))


def chosen_by(file: Path) -> Found | None:
    """A file in `factory/` stands for its Git folder, with that file's settings."""
    file = file.resolve()
    folder = file.parent.parent
    if file.parent.name.lower() in _SETTINGS_FOLDERS and kind_folders(folder):
        return Found(file, folder, partial(_load, folder, file))
    return None


def document(kind: Kind, file: Path, shown_as: str, name: str | None = None) -> Document:
    try:
        resource = read_json(file, shown_as)
    except DefinitionError as error:
        fault = error.problems[0].message
        return Document(kind, name or file.stem, shown_as, path="$", fault=fault)
    own_name, properties = member(resource, "name"), member(resource, "properties")
    name = name or (own_name if isinstance(own_name, str) and own_name else file.stem)
    if properties is None and member(resource, "activities", member(resource, "typeProperties")):
        return Document(kind, name, shown_as, resource, "$")  # As the Azure CLI takes them.
    known = ("name", "properties", *(() if properties else ("activities", "typeProperties")))
    slips = near_misses(resource, known, Where(shown_as))
    if slips or not isinstance(properties, dict):
        fault = slips[0].message if slips else "It needs a 'properties' object."
        return Document(kind, name, shown_as, path="$", fault=fault)
    return Document(kind, name, shown_as, properties)


def _looks_like_definition(text: bytes) -> bool:
    words = (b'"activities"', b'"typeproperties"', b'"linkedservicename"')
    is_resource = b'"properties"' in text and b'"contentversion"' not in text
    return is_resource and any(word in text for word in words)


def _load(folder: Path, chosen: Path | None) -> Contents:
    documents = [
        document(kind, file, shown_as)
        for kind, child in kind_folders(folder)
        for file, shown_as in _files_below(child, child.name)
    ]
    places = [child for child in folder.iterdir() if child.name.lower() in _SETTINGS_FOLDERS]
    files = [chosen] if chosen else [file for place in places for file in json_files(place)]
    factories = [_factory(file, file.relative_to(folder).as_posix()) for file in files]
    disagreement = (
        f"between {' and '.join(file.relative_to(folder).as_posix() for file in files)}. "
        "Point --factory at one of those files"
    )
    names = sorted({name for name, _ in factories})
    return common_to([settings for _, settings in factories], disagreement).contents(
        names[0] if len(names) == 1 else folder.resolve().name,
        documents,
        unsettled_name=f"The factory's name differs {disagreement}" if len(names) > 1 else None,
    )


def _files_below(folder: Path, shown_as: str) -> Iterator[tuple[Path, str]]:
    for child in sorted(folder.iterdir(), key=str):
        if child.name[0] == ".":
            continue
        if is_json(child.name):
            yield child, f"{shown_as}/{child.name}"
        elif child.is_dir() and not child.is_symlink():
            yield from _files_below(child, f"{shown_as}/{child.name}")


def _factory(file: Path, shown_as: str) -> tuple[str, Settings]:
    try:
        resource = read_json(file, shown_as)
    except DefinitionError as error:
        return file.stem, Settings(faults=list(error.problems))
    where, settings = Where(shown_as), Settings()
    if not isinstance(resource, dict):
        settings.faults.append(Problem(where, "Expected an object."))
    properties = member(resource, "properties")
    settings.faults += near_misses(resource, ("name", "properties"), where)
    settings.faults += near_misses(properties, _FACTORY_KEYS, where / "properties")
    declared = member(properties, "globalParameters")
    settings.declare(declared, where / "properties" / "globalParameters")
    return str(member(resource, "name") or file.stem), settings
