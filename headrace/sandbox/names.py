"""How the sandbox keeps a blob whose name some file system can't hold."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*\x00-\x1f]|[. ]\Z|^(CON|PRN|AUX|NUL|COM[1-9]|LPT[1-9]) *(\.|\Z)', re.IGNORECASE
)
_LONGEST_BYTES = 255
_SUBSTITUTE = re.compile(r"[\w-]*~[0-9a-f]{16}(\.\w+)?", re.ASCII)


def is_portable(name: str) -> bool:
    """Whether a file may have this name on Windows, macOS and Linux alike."""
    return not _NOT_ON_WINDOWS.search(name) and len(os.fsencode(name)) <= _LONGEST_BYTES


class BlobNames:
    """Gives a blob's file a name that any disk takes: `10_30~<digest>.csv` for `10:30.csv`.

    A file of the same name in `folder` holds the blob's own name. So no other file's name is
    decoded, and whatever people put in the sandbox is listed as they named it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_disk(self, parent: Path, name: str) -> str:
        if is_portable(name) and self.of_blob(name) == name:
            return name
        is_there_as_it_is = os.name != "nt" and os.path.lexists(parent / name)
        return name if is_there_as_it_is and not is_portable(name) else _substitute(name)

    def of_blob(self, on_disk: str) -> str:
        if "~" in on_disk and _SUBSTITUTE.fullmatch(on_disk):
            with suppress(FileNotFoundError):
                return os.fsdecode((self.folder / on_disk).read_bytes()) or on_disk
        return on_disk

    def remember(self, name: str, on_disk: str) -> None:
        """Call it before the file appears."""
        if self.of_blob(on_disk) != name:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / on_disk).touch(mode=0o600)
            # Not emptied first, as another writer of the same name may have finished.
            with (self.folder / on_disk).open("r+b") as file:
                file.write(os.fsencode(name))


def _substitute(name: str) -> str:
    extension = found[0] if (found := re.search(r"\.\w{1,20}\Z", name, re.ASCII)) else ""
    stem = re.sub(r"[^\w-]", "_", name.removesuffix(extension)[:60], flags=re.ASCII)
    return f"{stem}~{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}{extension}"
