"""SQL Server, Azure SQL, Managed Instance, Synapse and Fabric's SQL endpoints."""

import re
import struct
from typing import TYPE_CHECKING, ClassVar, Literal

from headrace.connectors.addresses import Address
from headrace.connectors.base import Access
from headrace.connectors.entra import EntraService
from headrace.connectors.identity import token
from headrace.errors import Unsupported

from .. import options
from ..options import Options, is_on, present
from .base import (
    LOGIN_SECONDS,
    SqlService,
    database_address,
    installed_driver,
    odbc_wire,
    whole_number,
)

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential

    from ..wire import Wire

DRIVERS = r"^ODBC Driver \d+ for SQL Server$"
# Without FMTONLY the driver can't describe an INSERT into a temporary table.
DEFAULTS = {"app": "Headrace", "usefmtonly": "yes"}
_KEYS = {
    **dict.fromkeys(("server", "datasource", "address", "addr", "networkaddress"), "server"),
    **dict.fromkeys(("database", "initialcatalog"), "database"),
    **dict.fromkeys(("uid", "userid", "user", "username"), "uid"),
    **dict.fromkeys(("pwd", "password"), "pwd"),
    **dict.fromkeys(("trusted_connection", "integratedsecurity"), "trusted_connection"),
    **dict.fromkeys(("failover_partner", "failoverpartner"), "failover_partner"),
    **dict.fromkeys(("timeout", "connecttimeout", "connectiontimeout"), "timeout"),
    **dict.fromkeys(("app", "applicationname"), "app"),
    **dict.fromkeys(("language", "currentlanguage"), "language"),
    **dict.fromkeys(("wsid", "workstationid"), "wsid"),
    **{
        key: key
        for key in (
            *("driver", "authentication", "encrypt", "trustservercertificate"),
            *("hostnameincertificate", "applicationintent", "multisubnetfailover"),
            *("connectretrycount", "connectretryinterval"),
        )
    },
}
_TUNING = (
    *("pooling", "maxPoolSize", "minPoolSize", "loadBalanceTimeout", "commandTimeout"),
    *("multipleActiveResultSets", "packetSize", "persistSecurityInfo", "connectionLifetime"),
)
_SWITCHES = ("trusted_connection", "trustservercertificate", "multisubnetfailover")
_ENCRYPTION = {"true": "yes", "mandatory": "yes", "false": "no", "optional": "no"}
_MANAGED = ("activedirectorymanagedidentity", "activedirectorymsi", "activedirectorydefault")
_TOKEN_ATTRIBUTE = 1256
_TOKEN_SCOPE = "https://database.windows.net/.default"


class SqlServer(SqlService, EntraService):
    harmless = ("encryptedCredential", "workspaceId", *_TUNING)
    in_azure: ClassVar[bool] = False
    dialect: ClassVar[str] = "Tsql"

    server: str | None = None
    database: str | None = None
    user_name: str | None = None
    authentication_type: (
        Literal[
            "SQL",
            "Windows",
            "ServicePrincipal",
            "SystemAssignedManagedIdentity",
            "UserAssignedManagedIdentity",
        ]
        | None
    ) = None
    integrated_security: bool | None = None
    encrypt: str | None = None
    trust_server_certificate: bool | None = None
    host_name_in_certificate: str | None = None
    application_intent: str | None = None
    failover_partner: str | None = None
    multi_subnet_failover: bool | None = None
    connect_timeout: int | None = None
    connect_retry_count: int | None = None
    connect_retry_interval: int | None = None

    def driver_options(self) -> Options:
        given = options.translate(options.parse(self.connection_string), _KEYS, _TUNING) | present(
            server=self.server,
            database=self.database,
            uid=self.user_name,
            pwd=self.password,
            trusted_connection=self.authentication_type == "Windows" or self.integrated_security,
            encrypt=self.encrypt,
            trustservercertificate=self.trust_server_certificate,
            hostnameincertificate=self.host_name_in_certificate,
            applicationintent=self.application_intent,
            failover_partner=self.failover_partner,
            multisubnetfailover=self.multi_subnet_failover,
            timeout=self.connect_timeout,
            connectretrycount=self.connect_retry_count,
            connectretryinterval=self.connect_retry_interval,
        )
        # ADF's older shape leaves encryption to an on-premises server.
        usual = "no" if self.connection_string and not self.in_azure else "yes"
        encrypt = given.get("encrypt", usual).lower()
        switches = {key: "yes" if is_on(given[key]) else "no" for key in _SWITCHES if key in given}
        if "authentication" in given:
            given["authentication"] = given["authentication"].replace(" ", "")
        return {**given, **switches, "encrypt": _ENCRYPTION.get(encrypt, encrypt)}

    def reached(self, given: Options) -> list[str] | None:
        return reached(given)

    def address_in(self, given: Options) -> Address:
        return address_in(given)

    def connect(self, given: Options, access: Access) -> Wire:
        from ..dialects import tsql

        attributes = {}
        if credential := self._credential(given, access):
            encoded = token(credential, _TOKEN_SCOPE).encode("utf-16-le")
            attributes[_TOKEN_ATTRIBUTE] = struct.pack("<I", len(encoded)) + encoded
        driver = given.get("driver") or installed_driver(
            DRIVERS, "Microsoft's ODBC Driver 18 for SQL Server (the package msodbcsql18)"
        )
        # The driver refuses a token that comes with any other kind of sign-in.
        left_out = ("uid", "pwd", "authentication", "trusted_connection") if attributes else ()
        passed = {key: value for key, value in given.items() if key not in ("timeout", *left_out)}
        return odbc_wire(
            {"driver": driver, **DEFAULTS, **passed},
            timeout=whole_number(given, "timeout", LOGIN_SECONDS),
            dialect=getattr(tsql, self.dialect)(),
            attributes=attributes,
        )

    def _credential(self, given: Options, access: Access) -> TokenCredential | None:
        method = given.get("authentication", "").lower()
        if self.service_principal_id or self.authentication_type == "ServicePrincipal":
            return self.principal(access)
        if method in _MANAGED:
            return access.identity.managed(given.get("uid"))
        if self.credential or (self.authentication_type or "").endswith("ManagedIdentity"):
            return access.identity.managed()
        if method:
            return None
        if is_on(given.get("trusted_connection")):
            if "pwd" in given:
                raise Unsupported(
                    f"The linked service '{access.name}' signs in to Windows with a password, "
                    "which isn't supported. Use a SQL login, or run Headrace as that account."
                )
        elif self.in_azure and "uid" not in given and not self.authentication_type:
            return access.identity.managed()
        elif not ("uid" in given and "pwd" in given):
            raise access.incomplete("userName and password")
        return None


class AzureSql(SqlServer):
    in_azure = True


class Synapse(AzureSql):
    dialect = "Synapse"


class FabricSql(AzureSql):
    endpoint: str | None = None
    artifact_id: str | None = None

    def sandbox_name(self) -> str | None:
        """Fabric gives each use of an item another name, and only its id stays the same."""
        return super().sandbox_name() or self.artifact_id

    def sandbox_address(self) -> Address | None:
        item = self.artifact_id
        return ("fabric", item.lower()) if item else super().sandbox_address()

    def driver_options(self) -> Options:
        return present(server=self.endpoint, database=self.artifact_id) | super().driver_options()


class Warehouse(FabricSql):
    dialect = "Warehouse"


def address_in(given: Options) -> Address:
    """Of `tcp:host\\instance,port`. Where there is a port, the driver ignores the instance."""
    server, _, port = re.sub(r"(?i)^\s*tcp:", "", given.get("server", "")).partition(",")
    host, _, instance = server.strip().lower().partition("\\")
    host = "localhost" if host in (".", "(local)") else host
    port = port or given.get("port", "")
    server, *rest = database_address(host, port, 1433, given.get("database", ""))
    is_named = instance not in ("", "mssqlserver") and not port
    return f"{server}\\{instance}" if is_named else server, *rest


def reached(given: Options) -> list[str] | None:
    """None also where the driver would sign in to Entra, or isn't known by name."""
    if "authentication" in given or "server" not in given:
        return None
    if "driver" in given and not re.search(DRIVERS, given["driver"], re.IGNORECASE):
        return None
    hosts = []
    for address in (given[key] for key in ("server", "failover_partner") if key in given):
        form = (
            r"(?i)(?:tcp:)?\s*(\(local(?:db)?\)|[\w.-]+|[0-9a-f]*:[0-9a-f:]+)(\\\w+)?(\s*,\s*\d+)?"
        )
        if not (parts := re.fullmatch(form, address)):
            return None
        hosts.append("localhost" if parts[1] == "." or parts[1].startswith("(") else parts[1])
    return hosts
