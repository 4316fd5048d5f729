"""Files on an FTP server. It uses NLST, SIZE and MDTM, as many servers have no MLSD."""

import ftplib
import ssl
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import BinaryIO, cast

from .ftp import FtpServer
from .stores import Entry, Forbidden, StoreError, join, steps_of
from .tree_store import TreeStore

_SECONDS = 100
_NOT_THERE = "550"


class FtpStore(TreeStore):
    """Callers take turns at one connection: servers allow each user only a few."""

    def __init__(self, settings: FtpServer) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._ftp: ftplib.FTP | None = None
        self._home = "/"

    def locate(self, path: str) -> str:
        return f"ftp://{self._settings.address()}:{self._settings.port}/{path}"

    def stat(self, path: str) -> Entry | None:
        with self._connected(path) as ftp:
            return self._entry(ftp, path)

    def open(self, file: Entry) -> BinaryIO:
        with ExitStack() as on_failure, self._connected(file.path) as ftp:
            copy = on_failure.enter_context(tempfile.TemporaryFile())
            ftp.retrbinary(f"RETR {self._remote(file.path)}", copy.write, blocksize=2**20)
            copy.seek(0)
            on_failure.pop_all()
        return cast(BinaryIO, copy)

    def delete(self, entry: Entry) -> None:
        if not entry.path or (entry.is_folder and self._scan(entry.path, recursive=False)):
            return
        with self._connected(entry.path) as ftp:
            if self._entry(ftp, entry.path):
                ftp.cwd(self._home)
                (ftp.rmd if entry.is_folder else ftp.delete)(self._remote(entry.path))

    def close(self) -> None:
        if self._ftp:
            self._ftp.close()
        self._ftp = None

    def _writer(self, path: str) -> AbstractContextManager[BinaryIO]:
        raise StoreError("An FTP server can't be a sink. Use SFTP.")

    def _scan(self, folder: str, recursive: bool) -> list[Entry]:
        with self._connected(folder) as ftp:
            if _unless_absent(lambda: ftp.cwd(self._remote(folder))) is None:
                return []
            names = {name.rpartition("/")[2] for name in _unless_absent(ftp.nlst) or ()}
            paths = (join(folder, name) for name in names - {".", ".."})
            return [entry for path in paths if (entry := self._entry(ftp, path))]

    def _entry(self, ftp: ftplib.FTP, path: str) -> Entry | None:
        name = self._remote(path)
        if _unless_absent(lambda: ftp.cwd(name)):
            return Entry(path, is_folder=True)
        ftp.voidcmd("TYPE I")  # A listing leaves the connection in text mode, which has no sizes.
        if not (size := _unless_absent(lambda: ftp.sendcmd(f"SIZE {name}"))):
            return None
        changed = ftp.sendcmd(f"MDTM {name}")[4:18]
        modified = datetime.strptime(changed, "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        length = int(size[4:])
        return Entry(path, False, length, modified, etag=f"{changed}-{length}")

    def _remote(self, path: str) -> str:
        return "/".join([self._home.rstrip("/"), *steps_of(path)]) or "/"

    @contextmanager
    def _connected(self, path: str) -> Iterator[ftplib.FTP]:
        with self._lock:
            try:
                yield self._live()
            except (ftplib.Error, OSError, EOFError, ValueError) as error:
                self.close()
                kind = Forbidden if str(error).startswith("530") else StoreError
                raise kind(f"Can't use {self.locate(path)}: {str(error).rstrip('.')}.") from None

    def _live(self) -> ftplib.FTP:
        if self._ftp:
            with suppress(*ftplib.all_errors):  # Servers hang up on an idle connection.
                self._ftp.voidcmd("NOOP")
                return self._ftp
            self.close()
        settings = self._settings
        self._ftp = ftp = (
            ftplib.FTP_TLS(context=self._tls()) if settings.enable_ssl else ftplib.FTP()
        )
        ftp.connect(settings.address() or "", settings.port, _SECONDS)
        ftp.login(settings.user_name or "", settings.password or "")
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()
        self._home = ftp.pwd()
        return ftp

    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if not self._settings.enable_server_certificate_validation:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def _unless_absent[T](ask: Callable[[], T]) -> T | None:
    try:
        return ask()
    except ftplib.error_perm as refusal:
        if str(refusal).startswith(_NOT_THERE) and "denied" not in str(refusal).lower():
            return None
        raise
