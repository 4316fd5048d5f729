"""The user's own files: `functions.py`, the modules that it imports, and those named."""

import ast
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from headrace.config import FILE_NAME
from headrace.errors import HeadraceError
from headrace.functions import user_code
from headrace.sandbox import Sandbox

_NEVER = (".*", "*.env", "local.settings*.json", FILE_NAME, "__pycache__")


def collect(folder: Path, include: list[str], leaving_out: Collection[Path]) -> dict[str, bytes]:
    folder, left_out = folder.resolve(), [path.resolve() for path in leaving_out]

    def may_go(file: Path) -> bool:
        """Judged by where a link leads, too."""
        real = file.resolve()
        if not real.is_relative_to(folder) or any(map(real.is_relative_to, left_out)):
            return False
        above = [folder / parent for parent in real.relative_to(folder).parents][:-1]
        in_sandbox = any(Sandbox(parent).run_log.exists() for parent in above)
        return not in_sandbox and all(is_plain(f, f.relative_to(folder)) for f in (file, real))

    files = _code(folder)
    for file in sorted(files):
        if not may_go(file):
            raise HeadraceError(f"{file} is needed, but is hidden or outside the factory's folder.")
    for pattern in include:
        if not (found := set(filter(may_go, _matching(folder, pattern)))):
            raise HeadraceError(
                f"`include` in {FILE_NAME} has '{pattern}', which matches no file to pack."
            )
        files |= found
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def is_plain(file: Path, inside: Path) -> bool:
    hidden = any(fnmatchcase(part.lower(), never) for part in inside.parts for never in _NEVER)
    return not hidden and file.is_file()


def _matching(folder: Path, pattern: str) -> Iterator[Path]:
    try:
        found = list(folder.glob(pattern.replace("\\", "/")))
    except ValueError, NotImplementedError, IndexError:  # It is empty, or absolute.
        return
    for path in found:
        yield from path.rglob("*") if path.is_dir() else [path]


def _code(folder: Path) -> set[Path]:
    pending = [file for file in [folder / user_code.FILE_NAME] if file.is_file()]
    files = set(pending)
    for file in pending:
        for name in _imports(file):
            modules = (folder / f"{name}.py", *(folder / name).rglob("*.py"))
            new = {m for m in modules if is_plain(m, m.relative_to(folder))} - files
            files |= new
            pending += new
    return files


def _imports(file: Path) -> Iterator[str]:
    for node in ast.walk(user_code.syntax_tree(file, file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
