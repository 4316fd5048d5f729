"""The layout that `headrace package` writes: any other, already read, in one file."""

import os
import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from headrace.errors import HeadraceError

from ..documents import Contents, Document

FILE_NAME = "headrace-factory.json"
SETTING_PREFIX = "HEADRACE_SECRET_"
_PLACEHOLDER = re.compile(rf"\$\{{({SETTING_PREFIX}\w+)\}}".encode())


def placeholder(setting: str) -> str:
    """Stands in any text for the secret that this app setting holds."""
    return f"${{{setting}}}"


def encoded(contents: Contents) -> bytes:
    return msgspec.json.format(msgspec.json.encode(contents), indent=1)


def load(folder: Path) -> Contents | None:
    if not (file := folder / FILE_NAME).is_file():
        return None
    try:
        contents = msgspec.json.decode(_PLACEHOLDER.sub(_secret, file.read_bytes()), type=Contents)
    except msgspec.DecodeError as error:
        raise HeadraceError(f"{file} is damaged: {error}. Package the factory again.") from None
    values = contents.global_parameters
    unset = {name: cause for name, value in values.items() if (cause := _why_unset(value))}
    return replace(
        contents,
        documents=list(map(_checked, contents.documents)),
        global_parameters={name: value for name, value in values.items() if name not in unset},
        unsettled=contents.unsettled | unset,
    )


def _secret(found: re.Match[bytes]) -> bytes:
    value = os.environ.get(found[1].decode())
    return msgspec.json.encode(value)[1:-1] if value else found[0]


def _why_unset(value: object) -> str | None:
    found = _PLACEHOLDER.search(msgspec.json.encode(value))
    return f"A secret was moved to the app setting {found[1].decode()}. Set it" if found else None


def _checked(document: Document) -> Document:
    cause = _why_unset(document.properties)
    return replace(document, fault=f"{cause}.") if cause else document
