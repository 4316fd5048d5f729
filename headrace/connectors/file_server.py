"""The file system linked service: a folder on this machine, or a share that it can open."""

from pathlib import Path

from headrace.errors import HeadraceError, Unsupported

from .addresses import Address, host_name
from .base import Access, StoreConnector
from .rooted import without_containers
from .stores import FileStore, join


class FileServer(StoreConnector):
    """It shows no `hosts`, so only --live or --allow opens it: a real folder is production too."""

    host: str | None = None
    user_id: str | None = None
    password: str | None = None

    def sandbox_name(self) -> str | None:
        return self._steps()[0]

    def sandbox_address(self) -> Address | None:
        """The server or the drive. Its shares are folders in one stand-in."""
        return (host_name(server), "share") if (server := self._steps()[0]) else None

    def stand_in(self, folder: Path) -> FileStore:
        return without_containers(folder, *self._steps()[1:], is_share=True)

    def open(self, access: Access) -> FileStore:
        from .local_store import LocalStore

        if not self.host:
            raise access.incomplete("host")
        if self.user_id or self.password:
            raise Unsupported(
                f"The linked service '{access.name}' has a userId or password, and Headrace can't "
                "sign in to a share. Mount it as that user, and in headrace.toml give its path as "
                'host, with userId = "" and password = "".'
            )
        if not (root := Path(self.host.strip())).is_absolute() or not root.is_dir():
            raise HeadraceError(
                f"The host of the linked service '{access.name}', {self.host}, isn't a folder that "
                "this machine can open. Mount it, and give its full path as host in headrace.toml."
            )
        return LocalStore(root.resolve())

    def _steps(self) -> list[str]:
        return join((self.host or "").strip().replace(":", "/")).split("/")
