"""Any ODBC source. Its dialect is that of the product which answers."""

import re
from typing import TYPE_CHECKING, Literal

from headrace.connectors.addresses import Address
from headrace.connectors.base import Access

from .. import options
from ..options import Options, present
from . import mysql, postgresql, sql_server
from .base import SqlService, database_address, installed_driver, odbc_wire

if TYPE_CHECKING:
    from ..wire import Wire

_POSTGRESQL = r"^PostgreSQL( (ANSI|Unicode))?(\(x64\))?$"
_PLAIN_KEYS = {"driver", "server", "port", "database", "uid", "pwd", "sslmode", "charset"}
_PLAIN_KEYS |= {"encrypt", "trustservercertificate", "trusted_connection", "failover_partner"}
# What each driver needs to stream, and to return text and booleans unchanged.
_DEFAULTS = {
    _POSTGRESQL: {
        "usedeclarefetch": "1",
        "fetch": "10000",
        "boolsaschar": "0",
        "lfconversion": "0",
        "byteaaslongvarbinary": "1",
    },
    mysql.DRIVERS: mysql.STREAMING,
    sql_server.DRIVERS: sql_server.DEFAULTS,
}


class Odbc(SqlService):
    authentication_type: Literal["Basic", "Anonymous"] = "Basic"
    user_name: str | None = None
    credential: str | None = None
    """The secret part of the connection string."""

    def driver_options(self) -> Options:
        written = options.parse(self.connection_string) | options.parse(self.credential)
        return written | present(uid=self.user_name, pwd=self.password)

    def address_in(self, given: Options) -> Address:
        """Through a driver known by name, it is that of the product's own linked service."""

        def first(*keys: str) -> str:
            return next((given[key] for key in keys if key in given), "")

        driver, port = first("driver"), first("port", "portnumber")
        host = first(
            "server", "servername", "host", "hostname", "system", "servernode", "data source"
        )
        database = first("database", "initial catalog", "db", "dbq", "httppath")
        if "sql server" in driver.lower():
            return sql_server.address_in({"server": host, "port": port, "database": database})
        usual_ports = {_POSTGRESQL: 5432, mysql.DRIVERS: 3306}
        known = (
            usual for name, usual in usual_ports.items() if re.search(name, driver, re.IGNORECASE)
        )
        return database_address(
            host or first("dsn", "filedsn", "dbq"), port, next(known, 0), database
        )

    def reached(self, given: Options) -> list[str] | None:
        """Only a driver known by name, with plain options, is known to go where `server` says."""
        driver = given.get("driver", "")
        odd = any(re.search(r"[;{}=]", value) for key, value in given.items() if key != "pwd")
        if odd or "server" not in given or not given.keys() <= _PLAIN_KEYS:
            return None
        if re.search(_POSTGRESQL, driver, re.IGNORECASE):
            return postgresql.reached({"host": given["server"]})
        if re.search(mysql.DRIVERS, driver, re.IGNORECASE):
            return given["server"].split(",")
        return sql_server.reached(given) if driver else None

    def connect(self, given: Options, access: Access) -> Wire:
        driver = given.get("driver", "")
        if driver and not re.search(r"[/\\]|\.(so|dll|dylib)", driver):
            installed_driver(f"^{re.escape(driver)}$", f"'{driver}', or correct that name")
        for pattern, defaults in _DEFAULTS.items():
            if re.search(pattern, driver, re.IGNORECASE):
                given = given | defaults | given
        return odbc_wire(given)
