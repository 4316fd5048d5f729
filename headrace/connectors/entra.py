"""The properties of a linked service that may sign in with an Entra identity."""

from typing import TYPE_CHECKING, Literal

from headrace.values import Json

from .base import Access, Connector

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


class EntraService(Connector):
    tenant: str | None = None
    service_principal_id: str | None = None
    service_principal_key: str | None = None
    service_principal_credential: str | None = None
    service_principal_credential_type: Literal["ServicePrincipalKey"] = "ServicePrincipalKey"
    azure_cloud_type: Literal["AzurePublic"] = "AzurePublic"
    credential: Json = None
    """Names one of the factory's identities. The identity that Headrace runs as stands in."""

    def principal(self, access: Access) -> TokenCredential:
        secret = self.service_principal_key or self.service_principal_credential
        if not (self.tenant and self.service_principal_id and secret):
            raise access.incomplete("tenant, servicePrincipalId and servicePrincipalKey")
        return access.identity.principal(self.tenant, self.service_principal_id, secret)
