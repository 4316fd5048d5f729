"""The SFTP linked service."""

from pathlib import Path
from typing import Literal

from headrace.extras import require

from .addresses import SERVER_PROPERTIES, Address, server_name
from .base import Access, StoreConnector
from .rooted import without_containers
from .stores import FileStore


class Sftp(StoreConnector):
    address_properties = (*SERVER_PROPERTIES, "port", "userName")

    host: str | None = None
    port: int = 22
    skip_host_key_validation: bool = False
    host_key_fingerprint: str = ""
    authentication_type: Literal["Basic", "SshPublicKey", "MultiFactor"] = "Basic"
    user_name: str | None = None
    password: str | None = None
    private_key_path: str | None = None
    private_key_content: str | None = None
    pass_phrase: str | None = None

    def sandbox_name(self) -> str | None:
        """Each user of a host has a home of their own."""
        return f"{self.host}_{self.user_name}" if self.host and self.user_name else None

    def sandbox_address(self) -> Address | None:
        if not (self.host or self.user_name):
            return None
        return server_name(self.host or "", self.port, 22), self.user_name or "", "sftp"

    def hosts(self) -> list[str] | None:
        return [self.host.strip()] if self.host else None

    def stand_in(self, folder: Path) -> FileStore:
        return without_containers(folder)

    def open(self, access: Access) -> FileStore:
        require("sftp", "asyncssh")
        from .sftp_session import Session
        from .sftp_store import SftpStore

        if not (self.host and self.user_name):
            raise access.incomplete("host and userName")
        if self.authentication_type != "SshPublicKey" and self.password is None:
            raise access.incomplete("password")
        has_key = self.private_key_content or self.private_key_path
        if self.authentication_type != "Basic" and not has_key:
            raise access.incomplete("privateKeyContent or privateKeyPath")
        return SftpStore(Session(self))
