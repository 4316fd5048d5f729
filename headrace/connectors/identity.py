"""Entra credentials: Azure's own, and a placeholder for the sandbox."""

import time
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from headrace.errors import HeadraceError

if TYPE_CHECKING:
    from azure.core.credentials import AccessToken, TokenCredential


class AzureIdentity:
    def managed(self, client_id: str | None = None) -> TokenCredential:
        return _default_credential(client_id)

    def principal(self, tenant: str, client_id: str, secret: str) -> TokenCredential:
        return _principal_credential(tenant, client_id, secret)

    def certified(self, tenant: str, client_id: str, pfx: str, password: str) -> TokenCredential:
        return _certificate_credential(tenant, client_id, pfx, password)


class PlaceholderIdentity:
    """Signs in to loopback stand-ins without asking Azure for anything."""

    def managed(self, client_id: str | None = None) -> TokenCredential:
        return self

    def principal(self, tenant: str, client_id: str, secret: str) -> TokenCredential:
        return self

    def certified(self, tenant: str, client_id: str, pfx: str, password: str) -> TokenCredential:
        return self

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        from azure.core.credentials import AccessToken

        return AccessToken("sandbox-token", int(time.time()) + 3600)


def token(credential: TokenCredential, resource: str) -> str:
    """Ask for it at each use: the credential caches and renews it."""
    return access_token(credential, resource).token


def access_token(credential: TokenCredential, resource: str) -> AccessToken:
    from azure.core.exceptions import AzureError

    if not resource:
        raise HeadraceError("Signing in with an Entra identity needs a `resource`.")
    scope = f"{resource.removesuffix('/.default').rstrip('/')}/.default"
    try:
        return credential.get_token(scope)
    except AzureError as error:
        cause = str(error.message).partition("\n")[0]
        raise HeadraceError(f"No token for {resource} could be had: {cause}") from None


def bearer(credential: TokenCredential, resource: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token(credential, resource)}"}


def basic(user: str, password: str) -> dict[str, str]:
    return {"Authorization": f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"}


# Credentials are kept because each caches its tokens.
@lru_cache(maxsize=32)
def _default_credential(client_id: str | None) -> TokenCredential:
    from azure.identity import DefaultAzureCredential

    chosen = {"managed_identity_client_id": client_id} if client_id else {}
    return DefaultAzureCredential(**chosen)


@lru_cache(maxsize=32)
def _principal_credential(tenant: str, client_id: str, secret: str) -> TokenCredential:
    from azure.identity import ClientSecretCredential

    return ClientSecretCredential(tenant, client_id, secret)


@lru_cache(maxsize=32)
def _certificate_credential(
    tenant: str, client_id: str, pfx: str, password: str
) -> TokenCredential:
    from azure.identity import CertificateCredential

    try:
        return CertificateCredential(
            tenant, client_id, certificate_data=b64decode(pfx), password=password or None
        )
    except ValueError as error:
        raise HeadraceError(f"The service principal's certificate can't be used: {error}") from None
