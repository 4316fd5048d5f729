"""The Azure Files linked service. It is addressed and signed in to as Blob Storage is."""

from pathlib import Path
from typing import ClassVar

from headrace.extras import require

from .base import Access
from .blob import BlobAccount
from .rooted import Rooted, without_containers
from .stores import FileStore, join


class AzureFileStorage(BlobAccount):
    harmless = ("encryptedCredential", "userId")
    service: ClassVar[str] = "file"

    file_share: str = ""
    snapshot: str | None = None
    host: str = ""
    """The older shape: `\\\\account.file.core.windows.net\\share`, with the key as `password`."""
    password: str | None = None

    def sandbox_name(self) -> str | None:
        """A share may have the name of one of the account's containers."""
        account = super().sandbox_name()
        return account and f"{account}.file"

    def stand_in(self, folder: Path) -> FileStore:
        return without_containers(folder, self._folder(), is_share=True)

    def open(self, access: Access) -> FileStore:
        require("azure-files", "azure.storage.fileshare")
        from .azure_files_store import ShareStore

        share, _, folder = self._folder().partition("/")
        if not ((address := self._address()) and share):
            raise access.incomplete("connectionString, sasUri or serviceEndpoint, and fileShare")
        if self.host and not self.password:
            raise access.incomplete("password")
        store = ShareStore(address.url, share, self._credential(address, access), self.snapshot)
        return Rooted(store, folder) if folder else store

    def _folder(self) -> str:
        return join(self.file_share) or join(self.host).partition("/")[2]

    def _connection(self) -> dict[str, str]:
        connection = super()._connection()
        account, endpoint = connection.get("accountname"), connection.get("fileendpoint", "")
        if server := join(self.host).partition("/")[0]:
            connection = {"accountkey": self.password or ""}
            endpoint = f"https://{server}"
        elif account and not endpoint:
            endpoint = (
                f"https://{account}.file.{connection.get('endpointsuffix', 'core.windows.net')}"
            )
        return connection | {"fileendpoint": endpoint}
