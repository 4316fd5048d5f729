"""The REST and HTTP linked services."""

from dataclasses import field
from typing import Literal
from urllib.parse import urlsplit

from .base import Access, Connector
from .entra import EntraService
from .identity import basic, bearer
from .tls import Tls


class WebService(Connector):
    url: str | None = None
    enable_server_certificate_validation: bool = True
    authentication_type: str = "Anonymous"
    auth_headers: dict[str, str] = field(default_factory=dict)
    user_name: str | None = None
    password: str | None = None

    def hosts(self) -> list[str] | None:
        try:
            return [urlsplit(self.url.strip()).hostname or ""] if self.url else None
        except ValueError:
            return None

    def login(self, name: str) -> tuple[str, str]:
        if self.user_name is None or self.password is None:
            raise Access.lacking(name, "userName and password")
        return self.user_name, self.password

    def headers(self, access: Access) -> dict[str, str]:
        signed = basic(*self.login(access.name)) if self.authentication_type == "Basic" else {}
        return self.auth_headers | signed

    def tls(self, name: str) -> Tls:
        return Tls(self.enable_server_certificate_validation)


class HttpServer(WebService):
    authentication_type: Literal["Anonymous", "Basic", "Digest", "ClientCertificate"] = "Anonymous"
    embedded_cert_data: str | None = None

    def tls(self, name: str) -> Tls:
        if self.authentication_type != "ClientCertificate":
            return super().tls(name)
        if not self.embedded_cert_data:
            raise Access.lacking(name, "embeddedCertData")
        verify = self.enable_server_certificate_validation
        return Tls(verify, self.embedded_cert_data, self.password or "")


class RestService(WebService, EntraService):
    authentication_type: Literal[
        "Anonymous",
        "Basic",
        "AadServicePrincipal",
        "ManagedServiceIdentity",
        "OAuth2ClientCredential",
    ] = "Anonymous"
    aad_resource_id: str = ""
    service_principal_credential_type: Literal["ServicePrincipalKey", "ServicePrincipalCert"] = (
        "ServicePrincipalKey"  # type: ignore[assignment]
    )
    service_principal_embedded_cert: str | None = None
    service_principal_embedded_cert_password: str = ""
    token_endpoint: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    scope: str = ""
    resource: str = ""

    def headers(self, access: Access) -> dict[str, str]:
        if self.authentication_type not in ("AadServicePrincipal", "ManagedServiceIdentity"):
            return super().headers(access)
        if not self.aad_resource_id:
            raise access.incomplete("aadResourceId")
        if self.authentication_type == "ManagedServiceIdentity":
            credential = access.identity.managed()
        elif self.service_principal_credential_type == "ServicePrincipalKey":
            credential = self.principal(access)
        elif self.tenant and self.service_principal_id and self.service_principal_embedded_cert:
            pfx = self.service_principal_embedded_cert
            password = self.service_principal_embedded_cert_password
            credential = access.identity.certified(
                self.tenant, self.service_principal_id, pfx, password
            )
        else:
            raise access.incomplete("tenant, servicePrincipalId and servicePrincipalEmbeddedCert")
        return self.auth_headers | bearer(credential, self.aad_resource_id)
