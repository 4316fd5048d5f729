"""Blob Storage and ADLS Gen2 linked services. Both are reached through the Blob API."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from headrace.errors import HeadraceError

from .addresses import Address, server_in_url, storage_account
from .base import Access, StoreConnector
from .entra import EntraService
from .stores import FileStore


@dataclass(frozen=True, slots=True)
class _Address:
    url: str
    """The account's Blob endpoint."""
    host: str
    account: str
    query: str


class BlobAccount(StoreConnector, EntraService):
    harmless = ("encryptedCredential", "accountKind")
    service: ClassVar[str] = "blob"
    emulator_port: ClassVar[int] = 10000

    connection_string: str | None = None
    url: str | None = None
    service_endpoint: str | None = None
    sas_uri: str | None = None
    container_uri: str | None = None
    account_key: str | None = None
    sas_token: str | None = None
    authentication_type: (
        Literal["Anonymous", "AccountKey", "SasUri", "ServicePrincipal", "Msi"] | None
    ) = None

    def sandbox_name(self) -> str | None:
        address = self._address()
        return address.account if address else None

    def sandbox_address(self) -> Address | None:
        if (address := self._address()) is None:
            return None
        in_azure = re.fullmatch(r"([^.]+?)(?:-secondary)?\..+\.core\.(.+?)\.?", address.host)
        if in_azure:
            return storage_account(in_azure[1], self.service, in_azure[2])
        if not _is_emulator(address.host) and "accountname" in self._connection():
            return storage_account(address.account, self.service)  # Under a custom domain.
        server = server_in_url(address.host, urlsplit(address.url))
        return server, address.account.lower(), self.service

    def check_address(self) -> None:
        if self._address() is None:
            raise HeadraceError("It holds no valid URL, and no AccountName.")

    def hosts(self) -> list[str] | None:
        address = self._address()
        return [address.host] if address else None

    def open(self, access: Access) -> FileStore:
        from .blob_store import BlobStore

        if (address := self._address()) is None:
            raise HeadraceError(
                f"The linked service '{access.name}' doesn't say where its storage account is. "
                "Give it a valid connectionString, url, serviceEndpoint or sasUri."
            )
        return BlobStore(address.url, self._credential(address, access))

    def _connection(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in (self.connection_string or "").split(";"))
        return {key.strip().lower(): value.strip() for key, _, value in pairs}

    def _address(self) -> _Address | None:
        connection = self._connection()
        account = connection.get("accountname")
        url = self.sas_uri or self.url or self.service_endpoint or self.container_uri
        url = url or connection.get(f"{self.service}endpoint")
        if not url and connection.get("usedevelopmentstorage", "").lower() == "true":
            url = f"http://127.0.0.1:{self.emulator_port}/devstoreaccount1"
        if not url and account:
            scheme = connection.get("defaultendpointsprotocol", "https")
            suffix = connection.get("endpointsuffix", "core.windows.net")
            url = f"{scheme}://{account}.{self.service}.{suffix}"
        return _parse(url.strip(), account) if url else None

    def _credential(self, address: _Address, access: Access) -> Any:
        connection = self._connection()
        key = self.account_key or connection.get("accountkey")
        if not key and "usedevelopmentstorage" in connection:
            key = _emulator_key()
        if key:
            return {"account_name": address.account, "account_key": key}
        if signature := self.sas_token or connection.get("sharedaccesssignature") or address.query:
            return signature.lstrip("?")
        if self.authentication_type == "Anonymous":
            return None
        if self.service_principal_id:
            return self.principal(access)
        if self.connection_string or self.sas_uri:
            raise access.incomplete("accountKey or sasToken")
        return access.identity.managed()


def _emulator_key() -> str:
    from azure.storage.blob import BlobServiceClient

    client = BlobServiceClient.from_connection_string("UseDevelopmentStorage=true")
    return str(client.credential.account_key)


def _parse(url: str, account: str | None) -> _Address | None:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    if not host or parts.scheme not in ("http", "https") or "\\" in url or "@" in parts.netloc:
        return None
    if _is_emulator(host):
        named = parts.path.strip("/").partition("/")[0]
        endpoint = f"{parts.scheme}://{parts.netloc}/{named}"
    else:
        host = host.replace(".dfs.", ".blob.", 1)
        named = host.partition(".")[0]
        endpoint = f"{parts.scheme}://{host}" + (f":{port}" if port else "")
    return _Address(endpoint, host, account or named, parts.query)


def _is_emulator(host: str) -> bool:
    """An emulator has no name for each account, so the account is the first step of the path."""
    try:
        ip_address(host)
    except ValueError:
        return "." not in host or host == "host.docker.internal"
    return True
