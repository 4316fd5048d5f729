"""Reads and saves the files that a factory's definitions come from, and no others."""

import hashlib
import json
from collections import defaultdict
from pathlib import Path

from headrace.definitions.documents import parse_json
from headrace.definitions.factory import Factory
from headrace.errors import DefinitionError, HeadraceError
from headrace.runs.records import Record
from headrace.secrets.places import finder_for

from .folder import Conflict, write_all
from .masking import keyed_digest, mask, unmask

_MOVED: dict[Path, set[str]] = defaultdict(set)
"""Each file's secrets that an edit has moved to where nothing shows them to be secrets."""


class Text(Record, kw_only=True, frozen=True):
    text: str
    version: str
    """Of the file as it was read, so that a save never undoes an edit made elsewhere."""


def read(factory: Factory, file: str) -> Text:
    """With its secrets masked."""
    return _opened(factory, file)[0]


def save(factory: Factory, file: str, edited: Text) -> Text:
    """Text that isn't JSON is refused. Any other problem is saved, and reported."""
    before, hidden = _opened(factory, file)
    if before.version != edited.version:
        raise Conflict(f"{file} has changed on disk. Copy your edits, and open it again.")
    text = edited.text.replace("\r\n", "\n")
    text = text.replace("\n", "\r\n") if "\r" in before.text else text
    raw = unmask(text, before.text, hidden).encode(errors="replace")
    try:
        parse_json(raw, file)
    except DefinitionError:
        parse_json(text.encode(errors="replace"), file)  # For the column as the editor has it.
        raise
    write_all(factory.folder, {file: raw})
    found = _opened(factory, file)[1]
    _MOVED[factory.folder / file].update(
        secret for shown, secret in hidden.items() if shown in text and shown not in found
    )
    return read(factory, file)


def _opened(factory: Factory, file: str) -> tuple[Text, dict[str, str]]:
    raw = _path(factory, file).read_bytes()
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise HeadraceError(f"{file} isn't UTF-8 text. Save it as UTF-8 first.") from None
    shown, hidden = mask(text, finder_for(factory), _MOVED[factory.folder / file])
    version = keyed_digest(raw) if hidden else hashlib.sha256(raw).hexdigest()
    return Text(text=shown, version=version[:16]), hidden


def _path(factory: Factory, file: str) -> Path:
    path = factory.folder / file
    is_source = any(document.file == file for document in factory.contents.documents)
    if not (is_source and path.suffix.lower() == ".json" and path.is_file()):
        raise HeadraceError(f"No definition comes from a JSON file '{file}'.", code="NotFound")
    return path
