"""Gives each address a stand-in of its own, under a name that never changes.

The sandbox's `stand-ins.json` records the names that have been given out.
"""

import hashlib
import re
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count
from pathlib import Path

import msgspec

from headrace.connectors.addresses import Address, storage_account
from headrace.errors import HeadraceError

from . import Sandbox
from .privacy import private_opener

FORMAT_VERSION = 1
SURVEYED_VALUES = ("any-value-1", "any-value-2")
"""What a survey gives to parameters, to learn which parts of an address depend on them."""


@dataclass(frozen=True)
class StandInRequest:
    """What a linked service asks of the sandbox."""

    service: str
    usual: str
    """Where the stand-in goes unless another address is there, such as `storage/lake`."""
    address: Address
    """The same for every spelling. The first part is the server, or the secret that hides it."""
    shows_name: bool = True
    """`usual` is the account's or the database's own name, and not the linked service's."""

    @cached_property
    def digest(self) -> str:
        """Stored in place of the address, which may come from a secure parameter."""
        kind = self.usual.partition("/")[0]
        return hashlib.sha256(msgspec.json.encode((kind, self.address))).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Survey:
    """What a factory's linked services would ask for."""

    by_default: Sequence[StandInRequest] = ()
    with_other_parameters: Sequence[StandInRequest] = ()


class _Record(msgspec.Struct, rename="camel"):
    format: int = FORMAT_VERSION
    places: dict[str, dict[str, str]] = {}
    """By address, then by usual place. An address has several only if each held data already."""
    upgraded: list[str] = []
    """Stand-ins whose data dates from before this record."""
    shared: dict[str, list[str]] = {}
    """The linked services that then had one stand-in for several addresses, by its place."""


class StandInNames:
    """Chooses and records the folder or file that stands in for each address."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.survey: Callable[[], Survey] = Survey
        """Its order decides who gets a contested name, whichever service is used first."""
        self._sandbox = sandbox
        self._record = _Record()
        self._lock = threading.Lock()

    def find(self, request: StandInRequest) -> Path:
        """Where `claim` would put it. Writes nothing."""
        record = self._read() or _Record()
        return self._sandbox.folder / (_place(record, request) or self._plan(record, request)[0])

    def claim(self, request: StandInRequest) -> Path:
        if not (place := _place(self._record, request)):
            with self._exclusive():
                record = self._read() or self._upgrade()
                place = _place(record, request) or self._add(record, request)
                self._record = record
        return self._sandbox.folder / place

    def storage_account(self, account: str) -> Path:
        """The folder for an account that is named by a URL, and not by a linked service."""
        usual = self._sandbox.storage(account)
        request = StandInRequest("", self._sandbox.place_of(usual), storage_account(account))
        known = {*(self._read() or _Record()).places, *(r.digest for r in self.survey().by_default)}
        return self.find(request) if request.digest in known else usual

    def is_upgraded(self, stand_in: Path) -> bool:
        return self._sandbox.place_of(stand_in) in (self._read() or _Record()).upgraded

    def _add(self, record: _Record, request: StandInRequest) -> str:
        place, planned = self._plan(record, request)
        held = self._on_disk()
        is_new = request.digest not in record.places and place not in record.upgraded
        # The others' names are fixed once they hold data, and until then are free to change.
        for other, its_place in planned.items():
            if other == request or (its_place == other.usual and its_place in held):
                record.places.setdefault(other.digest, {})[other.usual] = its_place
        if is_new and request.service in record.shared.get(request.usual, ()):
            _copy(self._shared(request.usual), self._sandbox.folder / place)
            record.upgraded.append(place)
        partial = self._sandbox.folder / "hosts" / self._sandbox.stand_ins.name
        with open(partial, "wb", opener=private_opener) as file:
            file.write(msgspec.json.format(msgspec.json.encode(record)))
        partial.replace(self._sandbox.stand_ins)
        return place

    def _plan(
        self, record: _Record, request: StandInRequest
    ) -> tuple[str, dict[StandInRequest, str]]:
        """The request's place, and that of each service which has none on record."""
        held = self._on_disk()
        places = defaultdict(dict, {key: dict(found) for key, found in record.places.items()})
        taken = {place for found in places.values() for place in found.values()}
        folded = {place.casefold() for place in taken}  # Some file systems ignore case.
        waiting = [r for r in (*self.survey().by_default, request) if not _place(record, r)]
        planned = {}
        for each in sorted(waiting, key=lambda each: each.usual not in held):
            own = places[each.digest]
            if each.usual in held and each.usual not in taken:
                place = each.usual
            elif own:
                place = own.get(each.usual) or next(iter(own.values()))
            else:
                place = next(name for name in _choices(each) if name.casefold() not in folded)
            planned[each] = own[each.usual] = place
            taken.add(place)
            folded.add(place.casefold())
        return planned[request], planned

    def _upgrade(self) -> _Record:
        """Copies each stand-in that several addresses shared, for each of them to start from."""
        held, survey = self._on_disk(), self.survey()
        requests = (*survey.by_default, *survey.with_other_parameters)
        record = _Record(upgraded=sorted(held))
        for place in sorted(held):
            users = {
                request: found for request in requests if (found := _address_at(request, place))
            }
            if len({*users.values()}) > 1:
                _copy(self._sandbox.folder / place, self._shared(place))
                record.shared[place] = sorted({request.service for request in users})
        return record

    def _shared(self, place: str) -> Path:
        return self._sandbox.folder / place.replace("/", "/.shared/")

    def _on_disk(self) -> set[str]:
        folder = self._sandbox.folder
        found = (*folder.glob("storage/[!.]*"), *folder.glob("databases/*.duckdb"))
        return set(map(self._sandbox.place_of, found))

    def _read(self) -> _Record | None:
        """None if the sandbox is older than the record. A new sandbox's file is empty."""
        file = self._sandbox.stand_ins
        try:
            record = msgspec.json.decode(file.read_bytes() or b"{}", type=_Record)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise HeadraceError(f"{file} can't be read: {error}.") from None
        if record.format > FORMAT_VERSION:
            raise HeadraceError(
                f"{file} has format {record.format}, but this Headrace reads only up to "
                f"{FORMAT_VERSION}. Upgrade Headrace."
            )
        return record

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        from filelock import FileLock

        self._sandbox.create()
        try:
            with self._lock, FileLock(self._sandbox.host_lock("stand-ins")):
                yield
        except OSError as error:
            raise HeadraceError(f"Can't write to {self._sandbox.folder}: {error}.") from None


def _place(record: _Record, request: StandInRequest) -> str | None:
    return record.places.get(request.digest, {}).get(request.usual)


def _address_at(request: StandInRequest, place: str) -> Address | None:
    """What an older sandbox may have kept there for it. A parameter may name any database."""
    if request.usual == place:
        return request.address
    is_named = fnmatchcase(place, re.sub("|".join(SURVEYED_VALUES), "*", request.usual))
    return request.address[:1] if is_named and place.startswith("databases/") else None


def _choices(request: StandInRequest) -> Iterator[str]:
    """`sales.duckdb`, then `sales~<server>.duckdb`, then that with a number."""
    yield request.usual
    extension = ".duckdb" if request.usual.startswith("databases/") else ""
    server = re.sub(r"[^a-z0-9.{}-]+", "-", request.address[0].lower())[:60].strip(".-")
    for number in count(1):
        numbered = f"{server}-{number}" if number > 1 else server
        yield f"{request.usual.removesuffix(extension)}~{numbered}{extension}"


def _copy(source: Path, target: Path) -> None:
    """A database's last commits may still be in its write-ahead log."""
    target.parent.mkdir(exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
        return
    for suffix in ("", ".wal"):
        if (file := Path(f"{source}{suffix}")).exists():
            shutil.copy(file, f"{target}{suffix}")
