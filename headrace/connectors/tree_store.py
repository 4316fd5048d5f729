"""What stores with real folders share. They have no containers."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO

from .attempt import Attempt
from .stores import PARTIAL, BadName, Entry, FileStore, StoreError, join, steps_of


class TreeStore(FileStore):
    """A file is written under a hidden name, and renamed when it is whole."""

    def list(self, folder: str, *, recursive: bool = False) -> Iterator[Entry]:
        for entry in sorted(self._scan(folder, recursive), key=lambda entry: entry.order):
            if recursive and entry.is_folder:
                yield from self.list(entry.path, recursive=True)
            elif not PARTIAL.fullmatch(entry.name):
                yield entry

    @contextmanager
    def create(self, path: str, attempt: Attempt, *, replace: bool = True) -> Iterator[BinaryIO]:
        nearest, absent = self._folders_of(path)
        partial = Entry(join(nearest, f".{uuid.uuid4().hex}.partial"), is_folder=False)
        try:
            with self._writer(partial.path) as writer:
                yield writer
            attempt.point_of_no_return(repeatable=replace)
            for folder in absent:
                self._make_folder(folder)
            self._rename(partial.path, path, replace)
        except BaseException as error:
            with suppress(StoreError):
                self.delete(partial)
            if isinstance(error, StoreError):  # People know the file by its own name.
                error.args = (str(error).replace(self.locate(partial.path), self.locate(path)),)
            raise

    def _folders_of(self, path: str) -> tuple[str, Iterable[str]]:
        """The nearest folder above `path` that exists, and those below it, which don't."""
        steps, absent = steps_of(path)[:-1], []
        while steps and (found := self.stat("/".join(steps))) is None:
            absent.append("/".join(steps))
            steps.pop()
        if steps and found and not found.is_folder:
            raise BadName(f"{self.locate(found.path)} is a file, so it can't hold {path}.")
        return "/".join(steps), reversed(absent)

    def _linked_folder(self, path: str) -> BadName:
        return BadName(
            f"{self.locate(path)} is a link to a folder, and could lead anywhere. "
            "Name that folder itself, or turn `recursive` off."
        )

    def _scan(self, folder: str, recursive: bool) -> Iterable[Entry]:
        """One folder's own entries, in any order."""
        raise NotImplementedError

    def _writer(self, path: str) -> AbstractContextManager[BinaryIO]:
        raise NotImplementedError

    def _make_folder(self, path: str) -> None:
        """Another writer may have made it meanwhile."""
        raise NotImplementedError

    def _rename(self, partial: str, path: str, replace: bool) -> None:
        raise NotImplementedError
