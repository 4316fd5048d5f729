"""`Storage` in a SQLite file, which several processes may share, or in memory."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import apsw
from filelock import FileLock

from headrace.errors import HeadraceError

from . import Stored

_PAGE = 200
_AFTER_ANY_KEY = "\U0010ffff"


class SqliteStorage:
    def __init__(self, file: Path | None = None) -> None:
        self._name = str(file or ":memory:")
        self._lock = threading.Lock()
        # SQLite doesn't wait for another process that is turning a new file to WAL.
        with self._exclusive(), FileLock(f"{file}.lock") if file else nullcontext():
            self._db = apsw.Connection(self._name)
            self._db.set_busy_timeout(30_000)
            self._db.execute(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                "CREATE TABLE IF NOT EXISTS records"
                " (key TEXT PRIMARY KEY, value BLOB NOT NULL, version INTEGER NOT NULL)"
            ).fetchall()

    def get(self, key: str) -> Stored | None:
        rows = self._run("SELECT value, version FROM records WHERE key = ?", key)
        return Stored(key, rows[0][0], str(rows[0][1])) if rows else None

    def get_all(self, keys: Iterable[str]) -> Iterator[Stored]:
        return filter(None, map(self.get, keys))

    def put(self, values: Mapping[str, bytes]) -> None:
        with self._exclusive(), self._db:
            self._db.executemany(
                "INSERT INTO records VALUES (?, ?, 1)"
                " ON CONFLICT (key) DO UPDATE SET value = excluded.value, version = version + 1",
                values.items(),
            )

    def swap(self, key: str, value: bytes, version: str | None) -> str | None:
        arguments: tuple[apsw.SQLiteValue, ...]
        if version is None:
            sql, arguments = "INSERT OR IGNORE INTO records VALUES (?, ?, 1)", (key, value)
        else:
            sql = (
                "UPDATE records SET value = ?, version = version + 1 WHERE key = ? AND version = ?"
            )
            arguments = (value, key, int(version))
        changed = self._run(f"{sql} RETURNING 1", *arguments)
        return str(int(version or 0) + 1) if changed else None

    def scan(self, prefix: str, start: str = "") -> Iterator[Stored]:
        sql = "SELECT * FROM records WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        start = prefix + start
        while rows := self._run(sql, start, prefix + _AFTER_ANY_KEY, _PAGE):
            yield from (Stored(key, value, str(version)) for key, value, version in rows)
            start = rows[-1][0] + "\x01"

    def delete(self, prefix: str) -> None:
        self._run("DELETE FROM records WHERE key >= ? AND key < ?", prefix, prefix + _AFTER_ANY_KEY)

    def scrub(self) -> None:
        """Leave no copy of what has been deleted in the write-ahead log."""
        self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._exclusive():
            self._db.close()

    def _run(self, sql: str, *arguments: apsw.SQLiteValue) -> list[tuple[Any, ...]]:
        with self._exclusive():
            return self._db.execute(sql, arguments).fetchall()

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (apsw.Error, OSError) as error:
            raise HeadraceError(f"The run log {self._name} can't be used: {error}.") from None
