"""PostgreSQL, on premises and in Azure."""

import os
import re
from typing import TYPE_CHECKING, Literal
from urllib.parse import parse_qsl, unquote

from headrace.connectors.base import Access
from headrace.connectors.entra import EntraService
from headrace.connectors.identity import token

from .. import options
from ..options import Options, present
from .base import LOGIN_SECONDS, SqlService

if TYPE_CHECKING:
    from ..wire import Wire

_KEYS = {
    **dict.fromkeys(("host", "server", "servername"), "host"),
    **dict.fromkeys(("database", "db", "dbname"), "dbname"),
    **dict.fromkeys(("user", "username", "userid", "uid"), "user"),
    **dict.fromkeys(("password", "pwd"), "password"),
    **dict.fromkeys(("timeout", "connectiontimeout", "connect_timeout"), "connect_timeout"),
    **dict.fromkeys(("sslcert", "sslcertificate"), "sslcert"),
    **dict.fromkeys(("sslrootcert", "rootcertificate"), "sslrootcert"),
    **dict.fromkeys(("searchpath", "search_path"), "search_path"),
    **dict.fromkeys(("applicationname", "application_name"), "application_name"),
    **dict.fromkeys(("encryptionmethod", "em"), "encryptionmethod"),
    **dict.fromkeys(("validateservercertificate", "vsc"), "validate"),
    **{key: key for key in ("port", "hostaddr", "sslmode", "sslkey", "sslpassword", "timezone")},
}
_TUNING = (
    *("pooling", "maximumPoolSize", "minimumPoolSize", "commandTimeout", "readBufferSize"),
    *("logParameters", "encoding", "trustServerCertificate", "includeErrorDetail"),
)
# By ADF's number for each, and by Npgsql's name.
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SSL_MODES = {str(number): mode for number, mode in enumerate(_MODES)} | {
    mode.replace("-", ""): mode for mode in _MODES
}
_URL = re.compile(
    r"postgres(?:ql)?://(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?"
    r"(?P<host>[^/?@]*)(?:/(?P<dbname>[^?]*))?(?:\?(?P<query>.*))?"
)


class PostgreSql(SqlService):
    harmless = ("encryptedCredential", *_TUNING)
    database_key = "dbname"
    place_keys = ("user", "host", "port")
    usual_port = 5432

    server: str | None = None
    port: int | None = None
    database: str | None = None
    username: str | None = None
    authentication_type: Literal["Basic"] = "Basic"
    schema: str | None = None
    ssl_mode: str | None = None
    ssl_certificate: str | None = None
    ssl_key: str | None = None
    ssl_password: str | None = None
    timeout: int | None = None
    connection_timeout: int | None = None
    timezone: str | None = None

    def driver_options(self) -> Options:
        given = options.translate(self._written(), _KEYS, _TUNING) | present(
            host=self.server,
            port=self.port,
            dbname=self.database,
            user=self.username,
            password=self.password,
            search_path=self.schema,
            sslmode=self.ssl_mode,
            sslcert=self.ssl_certificate,
            sslkey=self.ssl_key,
            sslpassword=self.ssl_password,
            connect_timeout=self.timeout or self.connection_timeout,
            timezone=self.timezone,
        )
        if with_port := re.fullmatch(r"(?:([^:,]+)|\[(.+)\]):(\d+)", given.get("host", "")):
            given |= {"host": with_port[1] or with_port[2], "port": with_port[3]}
        # ADF's older driver: 1 demands encryption, and validation is a switch of its own.
        validate = options.is_on(given.pop("validate", None))
        if given.pop("encryptionmethod", None) == "1":
            given.setdefault("sslmode", "verify-full" if validate else "require")
        if mode := given.get("sslmode", "").lower():
            given["sslmode"] = _SSL_MODES.get(mode, mode)
        return given

    def _written(self) -> Options:
        if not (url := _URL.fullmatch((self.connection_string or "").strip())):
            return options.parse(self.connection_string)
        parts = {key: unquote(value) for key, value in url.groupdict().items() if value}
        parts.pop("query", None)
        return parts | dict(parse_qsl(url["query"]))

    def reached(self, given: Options) -> list[str] | None:
        return reached(given)

    def connect(self, given: Options, access: Access) -> Wire:
        from ..psycopg_wire import PsycopgWire

        settings = {"connect_timeout": str(LOGIN_SECONDS), "application_name": "Headrace", **given}
        startup = {key: settings.pop(key) for key in ("search_path", "timezone") if key in settings}
        escaped = {key: re.sub(r"([\\\s])", r"\\\1", value) for key, value in startup.items()}
        switches = " ".join(f"-c {key}={value}" for key, value in escaped.items())
        return PsycopgWire(settings | present(options=switches))


class AzurePostgreSql(PostgreSql, EntraService):
    def connect(self, given: Options, access: Access) -> Wire:
        if self.service_principal_id:
            credential = self.principal(access)
        elif "password" in given:
            return super().connect(given, access)
        else:
            credential = access.identity.managed()
        password = token(credential, "https://ossrdbms-aad.database.windows.net/.default")
        return super().connect({"sslmode": "require", **given, "password": password}, access)


def reached(given: Options) -> list[str] | None:
    # libpq fills in from these whatever the linked service leaves out.
    if "host" not in given or os.environ.get("PGHOSTADDR") or os.environ.get("PGSERVICE"):
        return None
    listed = ",".join(given[key] for key in ("host", "hostaddr") if key in given).split(",")
    hosts = ["localhost" if host.startswith("/") else host for host in listed]
    return hosts if all(hosts) else None
