"""The sandbox: a folder that stands in for every store, database and remote URL."""

import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from headrace.errors import HeadraceError
from headrace.values import JsonObject

from .privacy import make_private, private_opener

_FOLDERS = ("databases", "hosts", "seeded", "storage")
_FILES = ("outbox.jsonl", "stand-ins.json", "runs.db", "runs.db-shm", "runs.db-wal", "runs.db.lock")


class Sandbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.run_log = folder / "runs.db"
        self.outbox = folder / "outbox.jsonl"
        self.stand_ins = folder / "stand-ins.json"
        self._outbox_lock = threading.Lock()

    def create(self) -> None:
        """Makes whatever is missing, and closes all of it to other users."""
        try:
            self.folder.mkdir(mode=0o700, parents=True)
        except OSError:  # It is there already, or else the next step says why not.
            is_own = self._is_own_folder()
        else:
            is_own = True
        try:
            if is_own and not (ignore := self.folder / ".gitignore").exists():
                ignore.write_text("*\n", encoding="utf-8")
            if not (self.folder / "hosts").exists():  # An older sandbox is told by its lack.
                self.stand_ins.touch(mode=0o600)
            for name in _FOLDERS:
                (self.folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in (self.run_log, self.folder / "runs.db.lock"):
                if not file.exists():  # SQLite gives its other files the log's mode.
                    file.touch(mode=0o600)
        except OSError as error:
            raise HeadraceError(f"The sandbox {self.folder} can't be made: {error}.") from None
        for name in (*_FOLDERS, *_FILES, *["."] * is_own):
            make_private(self.folder / name)

    def _is_own_folder(self) -> bool:
        """False for a folder that people made or use for more, whose own mode is theirs to set."""
        with suppress(OSError):
            held = {entry.name for entry in self.folder.iterdir()}
            if ".gitignore" in held:
                return held <= {".gitignore", ".DS_Store", *_FOLDERS, *_FILES}
            return held == {"storage"}  # Filled by hand before the first run.
        return False

    def storage(self, account: str) -> Path:
        return self.folder / "storage" / _file_name(account)

    def database(self, name: str) -> Path:
        # SQL Server ignores case in database names, and so do some file systems.
        return self.folder / "databases" / f"{_file_name(name.lower())}.duckdb"

    def host_lock(self, host: str) -> Path:
        return self.folder / "hosts" / f"{host}.lock"

    def journal(self, host: str) -> Path:
        return self.folder / "hosts" / f"{host}.db"

    @staticmethod
    def place_of(stand_in: Path) -> str:
        """Its path in the sandbox, such as `storage/lake`."""
        return f"{stand_in.parent.name}/{stand_in.name}"

    def seed_marker(self, seed: str, stand_in: Path | None) -> Path:
        """Lists what a seed has planted. Older sandboxes have one for no stand-in in particular."""
        place = self.place_of(stand_in) if stand_in else ""
        return self.folder / "seeded" / place / _file_name(seed)

    def keep_request(self, request: JsonObject) -> None:
        """A whole line or nothing, even if the disk fills or another process is writing."""
        from filelock import FileLock

        try:
            with (
                self._outbox_lock,
                FileLock(self.host_lock("outbox")),
                open(self.outbox, "ab", buffering=0, opener=private_opener) as outbox,
            ):
                before, line = outbox.tell(), msgspec.json.encode(request) + b"\n"
                try:
                    while line:
                        line = line[outbox.write(line) :]
                except OSError:
                    outbox.truncate(before)
                    raise
        except OSError as error:
            raise HeadraceError(f"Can't write to {self.outbox}: {error.strerror}.") from None


def _file_name(name: str) -> str:
    """Names come from definitions, so none may act as a path."""
    quoted = quote(name, safe=" ")
    return quoted.replace(".", "%2E") if quoted.strip(". ") != quoted else quoted
