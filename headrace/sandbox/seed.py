"""A factory's `seed` folder: the files and tables that each new stand-in starts with.

`seed/NAME/container/...` goes to the store of the linked service NAME, and `seed/NAME.sql` or
`seed/NAME.anything.sql` runs in its database. Only the sandbox's own stand-ins are seeded.
"""

import filecmp
import shutil
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from headrace.connectors.attempt import Attempt
from headrace.connectors.handles import Tables
from headrace.connectors.links import ServiceLink
from headrace.definitions.factory import Factory
from headrace.errors import HeadraceError
from headrace.values import find_name

from . import Sandbox
from .stand_ins import StandInNames


class Seeds:
    """Plants each seed file once in each stand-in, so what a pipeline deletes stays deleted."""

    def __init__(self, sandbox: Sandbox, names: StandInNames, factory: Factory) -> None:
        self._sandbox, self._names, self._factory = sandbox, names, factory
        self._done: set[tuple[str, Path]] = set()
        self.by_service: dict[str, list[Path]] = defaultdict(list)
        folder, services = factory.folder / "seed", factory.names("linkedService")
        for seed in sorted(folder.iterdir()) if folder.is_dir() else ():
            spellings = (seed.name, seed.name.removesuffix(".sql"), seed.name.partition(".")[0])
            if service := next(filter(None, (find_name(s, services) for s in spellings)), None):
                self.by_service[service].append(seed)

    def fill(self, link: ServiceLink, stand_in: Path) -> None:
        """Called whenever a stand-in is opened, as parameters may lead to a new one."""
        service = link.definition.name
        if service not in self.by_service or (service, stand_in) in self._done:
            return
        from filelock import FileLock

        link, lock = link.without_seed(), self._sandbox.seed_marker("lock", stand_in)
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            for seed in self.by_service[service]:
                marker = self._marker(seed, stand_in)
                planted = _listed(marker) or self._planted_before_upgrade(seed, link, stand_in)
                new = set(_files(seed) if seed.is_dir() else [seed.name]) - planted
                if new and not self._ran_for_another_service(seed, service, stand_in):
                    plant(seed, link, planted)
                if new or not marker.exists():
                    marker.write_text("\n".join(sorted(planted | new)), "utf-8")
        self._done.add((service, stand_in))

    def _marker(self, seed: Path, stand_in: Path | None) -> Path:
        return self._sandbox.seed_marker(f"{self._factory.name} {seed.name}", stand_in)

    def _ran_for_another_service(self, script: Path, service: str, stand_in: Path) -> bool:
        """Linked services that share a database may each have a copy of one script."""
        others = (s for name, seeds in self.by_service.items() if name != service for s in seeds)
        ran = (other for other in others if _listed(self._marker(other, stand_in)))
        return script.is_file() and any(filecmp.cmp(script, other, shallow=False) for other in ran)

    def _planted_before_upgrade(self, seed: Path, link: ServiceLink, stand_in: Path) -> set[str]:
        """An older sandbox doesn't say which of a service's databases it seeded: no empty one."""
        planted = _listed(self._marker(seed, None))
        if not (planted and self._names.is_upgraded(stand_in)):
            return set()
        if link.definition.parameters and link.connector.kind == "database":
            objects = Tables(link.database(), Attempt()).sql("SELECT TOP 1 name FROM sys.objects")
            return planted if objects else set()
        return planted


def plant(seed: Path, link: ServiceLink, but_for: Collection[str] = ()) -> None:
    if seed.is_dir():
        store = link.store()
        for path in _files(seed):
            if path not in but_for and store.stat(path) is None:
                with (seed / path).open("rb") as source, store.create(path, Attempt()) as target:
                    shutil.copyfileobj(source, target)
        return
    database = link.database()
    try:
        with database.transaction(Attempt()) as session:
            session.execute(seed.read_text(encoding="utf-8-sig")).finish()
    except (HeadraceError, UnicodeError) as error:
        raise HeadraceError(f"{seed}, in {database.locate()}: {error}") from None


def _listed(marker: Path) -> set[str]:
    return set(marker.read_text("utf-8").split("\n")) if marker.exists() else set()


def _files(seed: Path) -> list[str]:
    return sorted(path.relative_to(seed).as_posix() for path in seed.rglob("*") if path.is_file())
