"""The Azure Table Storage linked service."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from headrace.errors import HeadraceError
from headrace.extras import require

from .base import Access
from .blob import BlobAccount
from .rooted import without_containers
from .stores import FileStore

if TYPE_CHECKING:
    from azure.data.tables import TableServiceClient


class TableAccount(BlobAccount):
    service: ClassVar[str] = "table"
    emulator_port: ClassVar[int] = 10002

    def sandbox_name(self) -> str | None:
        return (account := super().sandbox_name()) and f"{account}.table"

    def stand_in(self, folder: Path) -> FileStore:
        return without_containers(folder)

    def open(self, access: Access) -> FileStore:
        raise HeadraceError(f"The linked service '{access.name}' holds tables, not files.")

    def client(self, access: Access) -> TableServiceClient:
        require("azure-tables", "azure.data.tables")
        from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential
        from azure.data.tables import TableServiceClient

        if (address := self._address()) is None:
            raise access.incomplete("connectionString, serviceEndpoint or sasUri")
        credential = self._credential(address, access)
        if isinstance(credential, dict):
            credential = AzureNamedKeyCredential(address.account, credential["account_key"])
        elif isinstance(credential, str):
            credential = AzureSasCredential(credential)
        return TableServiceClient(address.url, credential=credential, retry_total=4)
