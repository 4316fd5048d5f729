"""Notices edits to a factory's files, and hands them to a running host."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from time import sleep

from headrace.config import Config, load_config
from headrace.definitions.factory import Factory
from headrace.definitions.layouts import load_factory
from headrace.errors import HeadraceError
from headrace.runs.runtime import Runtime

from .workspace import Workspace

_DEFINITIONS = (".json", ".toml", ".platform", ".schedules")
_REST_SECONDS = 0.25
_logger = logging.getLogger(__name__)


class Edits:
    def __init__(
        self, workspace: Workspace, runtime: Runtime, before: Callable[[Factory, Config], None]
    ) -> None:
        self._workspace, self._runtime, self._before = workspace, runtime, before
        self._seen = _fingerprint(workspace.factory)
        self._lock = threading.Lock()

    def poll(self) -> None:
        factory = self._workspace.factory
        if _fingerprint(factory) != self._seen and _is_at_rest(factory):
            try:
                self.take_in()
            except (HeadraceError, OSError) as error:
                _logger.error("The edit couldn't be taken in. %s", error)

    def take_in(self) -> None:
        workspace = self._workspace
        with self._lock:
            self._seen = _fingerprint(workspace.factory)
            factory = load_factory(workspace.path)
            config = load_config(factory.folder, live=workspace.links.reach.live)
            if (factory.contents, config) != (workspace.factory.contents, workspace.config):
                self._before(factory, config)
                workspace.factory = factory
                self._runtime.replace_definitions(factory, config)
            workspace.prepare_sandbox()


def _is_at_rest(factory: Factory) -> bool:
    """An editor or Git may be part-way through, and an emptied headrace.toml is a valid one."""
    before = _fingerprint(factory)
    sleep(_REST_SECONDS)
    return not any(
        path.lower().endswith(_DEFINITIONS) for path, *_ in before ^ _fingerprint(factory)
    )


def _fingerprint(factory: Factory) -> set[tuple[str, int, int]]:
    """Looks only where definitions are, as a factory's folder may hold much data too."""
    places = {document.file.rpartition("/")[0] for document in factory.contents.documents}
    found = set()
    for folder in map(factory.folder.joinpath, {"", *places}):
        with suppress(OSError), os.scandir(folder) as listing:
            for entry in listing:
                is_folder = entry.is_dir() and not entry.name.startswith(".")
                if is_folder or entry.name.lower().endswith(_DEFINITIONS):
                    stat = entry.stat()
                    found.add((entry.path, stat.st_mtime_ns, stat.st_size))
    return found
