"""What Azure installs: Headrace's pins, and what the factory's `functions.py` needs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from headrace import app
from headrace.errors import HeadraceError
from headrace.functions import user_code

FILE_NAME = "requirements.txt"
_AZURE = {
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": "x86_64",
    "os_name": "posix",
    "python_version": "3.14",
    "python_full_version": "3.14.0",
}


def merged(folder: Path) -> bytes:
    pins = {canonicalize_name(pin.name): pin for pin in _read(app.ROOT / FILE_NAME)}
    file = folder / FILE_NAME
    theirs = _read(file) if file.is_file() and (folder / user_code.FILE_NAME).is_file() else ()
    added = [each for each in theirs if canonicalize_name(each.name) != "headrace"]
    for wanted in added:
        pin = pins.get(canonicalize_name(wanted.name))
        if pin and not wanted.specifier.contains(next(iter(pin.specifier)).version, True):
            raise HeadraceError(
                f"{file} asks for {wanted}, but the function app needs {pin}. Loosen or remove it."
            )
    return "".join(f"{each}\n" for each in (*pins.values(), *added)).encode()


def _read(file: Path) -> Iterator[Requirement]:
    """Those that apply in Azure."""
    raw = file.read_bytes()  # PowerShell's `pip freeze >` writes UTF-16.
    for number, line in enumerate(raw.decode(json.detect_encoding(raw), "replace").splitlines(), 1):
        if not (text := re.sub(r"(^|\s)#.*", "", line).strip()):
            continue
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            requirement = None
        # The line isn't quoted, as a URL may hold a password.
        if not requirement or (requirement.url and requirement.name.lower() != "headrace"):
            raise HeadraceError(
                f"Line {number} of {file} isn't a package's name and version. "
                "Options, paths and URLs can't be packed."
            )
        if not requirement.marker or requirement.marker.evaluate(_AZURE):
            requirement.marker = None
            yield requirement
