"""A Fabric lakehouse. OneLake is reached through its Blob endpoint."""

from pathlib import Path
from typing import Literal

from headrace.definitions.layouts.fabric import OWN_WORKSPACE
from headrace.errors import HeadraceError

from .addresses import Address
from .base import Access, StoreConnector
from .blob import BlobAccount
from .entra import EntraService
from .rooted import Rooted
from .stores import FileStore, join

_ONELAKE = "https://onelake.blob.fabric.microsoft.com"


class Lakehouse(StoreConnector, EntraService):
    workspace_id: str | None = None
    artifact_id: str | None = None
    root_folder: str = "Files"
    authentication_type: (
        Literal["ServicePrincipal", "SystemAssignedManagedIdentity", "UserAssignedManagedIdentity"]
        | None
    ) = None
    connection_string: str | None = None
    """Headrace's own: a storage account, such as Azurite's, that stands in for OneLake."""

    def sandbox_name(self) -> str | None:
        """Fabric gives each use of an item another name, and only its id stays the same."""
        return self.artifact_id

    def sandbox_address(self) -> Address | None:
        """An id is unique, but a name such as `Sales.Lakehouse` only within its workspace."""
        if not self.artifact_id:
            return None
        workspace = (self.workspace_id or "") if "." in self.artifact_id else "onelake"
        return workspace.lower(), self.artifact_id.lower()

    def hosts(self) -> list[str] | None:
        return self._account().hosts()

    def stand_in(self, folder: Path) -> FileStore:
        return Rooted(super().stand_in(folder), self._root())

    def open(self, access: Access) -> FileStore:
        if not (self.workspace_id and self.artifact_id):
            raise access.incomplete("workspaceId and artifactId")
        if self.workspace_id == OWN_WORKSPACE and not self.connection_string:
            raise HeadraceError(
                f"The definitions don't say which workspace holds the lakehouse '{access.name}'. "
                "Give its workspaceId and artifactId in headrace.toml."
            )
        root = join(self.workspace_id, self.artifact_id, self._root())
        return Rooted(self._account().open(access), root)

    def _root(self) -> str:
        return "Tables" if self.root_folder.lower().startswith("table") else "Files"

    def _account(self) -> BlobAccount:
        return BlobAccount(
            url=None if self.connection_string else _ONELAKE,
            connection_string=self.connection_string,
            tenant=self.tenant,
            service_principal_id=self.service_principal_id,
            service_principal_key=self.service_principal_key or self.service_principal_credential,
        )


def tables_beside(store: FileStore) -> FileStore:
    """A lakehouse's `Tables` folder. In any other store, tables lie where their names say."""
    if isinstance(store, Rooted) and (steps := store.root.split("/"))[-1] == "Files":
        return Rooted(store.whole, join(*steps[:-1], "Tables"))
    return store
