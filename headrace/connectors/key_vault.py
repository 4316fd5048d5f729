"""Azure Key Vault."""

import threading
import time
from urllib.parse import urlsplit

from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError

from .base import Access, Connector
from .reach import is_loopback

_CACHE_SECONDS = 60


class MissingSecret(HeadraceError):
    code = "SecretNotFound"


class SecretReference(Shape):
    store: Reference
    secret_name: str
    secret_version: str | None = None


class KeyVault(Connector):
    harmless = ("encryptedCredential", "credential")
    base_url: str

    def hosts(self) -> list[str]:
        return [urlsplit(self.base_url).hostname or ""]

    def open(self, access: Access) -> Vault:
        return Vault(self, access)


class Vault:
    def __init__(self, settings: KeyVault, access: Access) -> None:
        from azure.keyvault.secrets import SecretClient

        self._name = access.name
        self._client = SecretClient(
            settings.base_url,
            access.identity.managed(),
            # The check wants the vault to be in the domain that its challenge names.
            verify_challenge_resource=not is_loopback(settings.hosts()[0]),
            retry_total=3,
        )
        self._lock = threading.Lock()
        self._cache: dict[tuple[str, str, str], tuple[float, str]] = {}

    def secret(self, name: str, version: str | None, run_id: str) -> str:
        """Cached briefly and for one run only, so that a new run sees a rotated secret."""
        key, now = (run_id, name, version or ""), time.monotonic()
        with self._lock:
            self._cache = {k: entry for k, entry in self._cache.items() if entry[0] > now}
            if key not in self._cache:
                self._cache[key] = (now + _CACHE_SECONDS, self._fetch(name, version))
            return self._cache[key][1]

    def _fetch(self, name: str, version: str | None) -> str:
        from azure.core.exceptions import AzureError, ResourceNotFoundError

        try:
            return self._client.get_secret(name, version or None).value or ""
        except ResourceNotFoundError:
            which = f"version {version} of the secret" if version else "secret"
            raise MissingSecret(f"The key vault '{self._name}' has no {which} '{name}'.") from None
        except AzureError as error:
            cause = str(error.message).partition("\n")[0]
            raise HeadraceError(
                f"The secret '{name}' couldn't be read from the key vault '{self._name}': {cause}",
                code="KeyVaultFailure",
            ) from None
