"""The contract between a linked service type and the rest of Headrace."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol

from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError

from .addresses import SERVER_PROPERTIES, Address

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

    from .databases import Database
    from .stores import FileStore


class Identity(Protocol):
    """Hands out Entra credentials. In the sandbox they give a placeholder token."""

    def managed(self, client_id: str | None = None) -> TokenCredential: ...

    def principal(self, tenant: str, client_id: str, secret: str) -> TokenCredential: ...

    def certified(self, tenant: str, client_id: str, pfx: str, password: str) -> TokenCredential:
        """A service principal with a certificate, given as PKCS #12 in base64."""


@dataclass(frozen=True, slots=True)
class Access:
    """What opening a connection needs, beyond the linked service's own properties."""

    name: str
    identity: Identity

    def incomplete(self, needed: str) -> HeadraceError:
        return self.lacking(self.name, needed)

    @staticmethod
    def lacking(name: str, needed: str) -> HeadraceError:
        return HeadraceError(
            f"The linked service '{name}' needs its {needed}. "
            "If ADF keeps that in encryptedCredential, supply it in headrace.toml."
        )


class Connector(Shape):
    """A linked service's `typeProperties`. Its module imports no heavy library until `open`.

    Key Vault references arrive resolved. When the sandbox stands in for the service they are
    left out instead, so a field that may hold one must be optional.
    """

    kind: ClassVar[Literal["store", "database", "endpoint"]] = "endpoint"
    harmless: ClassVar[tuple[str, ...]] = ("encryptedCredential",)
    address_properties: ClassVar[tuple[str, ...]] = SERVER_PROPERTIES
    """Where one of these is a secret, the secret's name becomes part of the address."""

    def sandbox_name(self) -> str | None:
        """The account or database name, if the definition shows it."""
        return None

    def sandbox_address(self) -> Address | None:
        """The same for all linked services that reach the same data. None if it isn't shown."""
        return None

    def check_address(self) -> None:
        """Raises if the properties hold an address that can't be read."""

    def hosts(self) -> list[str] | None:
        """Every host that `open` could reach, or None if that can't be told (a DSN, say)."""
        return None


class StoreConnector(Connector):
    kind = "store"

    def open(self, access: Access) -> FileStore:
        """A thread-safe store. Callers keep it for as long as the properties stay the same."""
        raise NotImplementedError

    def stand_in(self, folder: Path) -> FileStore:
        """The same store in the sandbox, as plain files in `folder`."""
        from headrace.sandbox.folder_store import FolderStore

        return FolderStore(folder)


class DatabaseConnector(Connector):
    kind = "database"

    def open(self, access: Access) -> Database:
        """A thread-safe database. Callers keep it for as long as the properties stay the same."""
        raise NotImplementedError
