"""The FTP linked service. As in ADF, it is read and deleted from, but never written to."""

from pathlib import Path
from typing import Literal

from .addresses import SERVER_PROPERTIES, Address, server_name
from .base import Access, StoreConnector
from .rooted import without_containers
from .stores import FileStore


class FtpServer(StoreConnector):
    address_properties = (*SERVER_PROPERTIES, "port", "userName")

    host: str | None = None
    port: int = 21
    enable_ssl: bool = True
    enable_server_certificate_validation: bool = True
    authentication_type: Literal["Basic", "Anonymous"] = "Basic"
    user_name: str | None = None
    password: str | None = None

    def sandbox_name(self) -> str | None:
        """Each user of a host has a home of their own."""
        return self.address() and f"{self.address()}_{self.user_name or 'anonymous'}"

    def sandbox_address(self) -> Address | None:
        host, user = self.address(), self.user_name or "anonymous"
        return (server_name(host, self.port, 21), user, "ftp") if host else None

    def hosts(self) -> list[str] | None:
        return [host] if (host := self.address()) else None

    def address(self) -> str | None:
        return (self.host or "").strip().removeprefix("ftp://").rstrip("/") or None

    def stand_in(self, folder: Path) -> FileStore:
        return without_containers(folder)

    def open(self, access: Access) -> FileStore:
        from .ftp_store import FtpStore

        if not self.address():
            raise access.incomplete("host")
        if self.authentication_type == "Basic" and not (self.user_name and self.password):
            raise access.incomplete("userName and password")
        return FtpStore(self)
