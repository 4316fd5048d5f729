"""Keeps the sandbox's files from other users of the machine."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open`: a file that it creates is its owner's alone."""
    return os.open(path, flags, 0o600)


def make_private(path: Path) -> None:
    """Takes away others' access. A link is left alone, as it leads to the user's own files."""
    with suppress(OSError):  # It may be gone, or on a file system that has no modes.
        mode = path.lstat().st_mode
        if mode & 0o077 and not stat.S_ISLNK(mode) and os.name != "nt":
            path.chmod(mode & 0o700)
