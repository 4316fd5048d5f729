"""Data Lake Storage Gen1. Azure has retired it, but its pipelines still run in the sandbox."""

import re
from pathlib import Path

from headrace.config import FILE_NAME
from headrace.errors import Unsupported

from .addresses import Address
from .base import Access, StoreConnector
from .entra import EntraService
from .rooted import without_containers
from .stores import FileStore


class DataLakeStore(StoreConnector, EntraService):
    harmless = ("encryptedCredential", "subscriptionId", "resourceGroupName")

    data_lake_store_uri: str = ""
    account_name: str | None = None

    def sandbox_name(self) -> str | None:
        named = re.match(r"\w+://([\w-]+)", self.data_lake_store_uri)
        return self.account_name or (named[1] if named else None)

    def sandbox_address(self) -> Address | None:
        account = self.sandbox_name()
        return (f"{account.lower()}.azuredatalakestore.net",) if account else None

    def stand_in(self, folder: Path) -> FileStore:
        return without_containers(folder)

    def open(self, access: Access) -> FileStore:
        raise Unsupported(
            "Azure retired Data Lake Storage Gen1 in February 2024. "
            f"Bind '{access.name}' to an AzureBlobFS account in {FILE_NAME}."
        )
