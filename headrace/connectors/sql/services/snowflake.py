"""Snowflake, through its ODBC driver."""

import re
from base64 import b64encode
from contextlib import suppress
from typing import TYPE_CHECKING, Literal
from urllib.parse import parse_qsl, unquote

from headrace.connectors.addresses import Address
from headrace.connectors.base import Access
from headrace.errors import HeadraceError
from headrace.values import member

from .. import options
from ..options import Options, present
from .base import SqlService, installed_driver, odbc_wire

if TYPE_CHECKING:
    from ..wire import Wire

_URL = r"jdbc:snowflake://([^/?]+)/?(?:\?(.*))?"
_KEYS = {"user": "uid", "password": "pwd", "db": "database"} | {
    key: key for key in ("warehouse", "role", "schema")
}


class Snowflake(SqlService):
    usual_port = 443

    account_identifier: str | None = None
    host: str | None = None
    database: str | None = None
    schema: str | None = None
    warehouse: str | None = None
    role: str | None = None
    authentication_type: Literal["Basic", "KeyPair"] = "Basic"
    user: str | None = None
    private_key: str | None = None
    private_key_passphrase: str | None = None

    def driver_options(self) -> Options:
        account = self.account_identifier
        given = self._from_url() | present(
            server=self.host or (account and f"{account}.snowflakecomputing.com"),
            database=self.database,
            schema=self.schema,
            warehouse=self.warehouse,
            role=self.role,
            uid=self.user,
            pwd=self.password,
        )
        if self.authentication_type == "KeyPair":
            given |= present(
                authenticator="SNOWFLAKE_JWT",
                priv_key_base64=b64encode((self.private_key or "").encode()).decode(),
                priv_key_pwd=self.private_key_passphrase,
            )
        return given

    def sandbox_name(self) -> str | None:
        with suppress(HeadraceError):
            return self.driver_options().get("database")
        return None

    def _readable_options(self) -> Options:
        url = re.fullmatch(_URL, (self.connection_string or "").strip())
        query = dict(parse_qsl(url[2] or "")) if url else {}
        return present(server=url and url[1], database=member(query, "db"))

    def address_in(self, given: Options) -> Address:
        return super().address_in(given | {"server": given.get("server", "").removesuffix(":443")})

    def _from_url(self) -> Options:
        """The older linked service has a JDBC URL."""
        if not self.connection_string:
            return {}
        if not (url := re.fullmatch(_URL, self.connection_string.strip())):
            raise HeadraceError("Snowflake's connectionString must start with jdbc:snowflake://.")
        pairs = (pair.partition("=") for pair in (url[2] or "").split("&"))
        given = {key.lower(): unquote(value) for key, _, value in pairs if value}
        return {"server": url[1]} | options.translate(given, _KEYS, ())

    def reached(self, given: Options) -> list[str] | None:
        """Results are fetched from cloud storage that only the service can name."""
        return None

    def connect(self, given: Options, access: Access) -> Wire:
        driver = installed_driver("^Snowflake", "Snowflake's ODBC driver")
        return odbc_wire({"driver": driver, **given})
