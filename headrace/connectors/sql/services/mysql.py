"""MySQL and MariaDB, through either's ODBC driver."""

import re
from typing import TYPE_CHECKING

from headrace.connectors.base import Access
from headrace.errors import HeadraceError

from .. import options
from ..options import Options, present
from .base import LOGIN_SECONDS, SqlService, installed_driver, odbc_wire, whole_number

if TYPE_CHECKING:
    from ..wire import Wire

DRIVERS = r"^(MariaDB|MySQL)( [\w .]+)?$"
_KEYS = {
    **dict.fromkeys(("server", "host", "datasource"), "server"),
    **dict.fromkeys(("database", "db", "initialcatalog"), "database"),
    **dict.fromkeys(("uid", "user", "userid", "username"), "uid"),
    **dict.fromkeys(("pwd", "password"), "pwd"),
    **dict.fromkeys(("connectiontimeout", "connecttimeout"), "timeout"),
    **{key: key for key in ("driver", "port", "sslmode", "sslca", "sslcert", "sslkey")},
}
_TUNING = ("driverVersion", "useSystemTrustStore", "pooling")
# In the order of ADF's numbers for them: MySQL's names, then what MariaDB's driver takes instead.
_SSL_MODES = {
    "disabled": {},
    "preferred": {},
    "required": {"forcetls": "1"},
    "verify_ca": {"forcetls": "1", "sslverify": "1"},
    "verify_identity": {"forcetls": "1", "sslverify": "1"},
}
_OTHER_NAMES = {"none": "disabled", "verifyca": "verify_ca", "verifyfull": "verify_identity"} | {
    str(number): mode for number, mode in enumerate(_SSL_MODES)
}
# Stream results, count matched rows as changed, and take several statements at once.
STREAMING = {"option": str(2 | 1 << 20 | 1 << 21 | 1 << 26), "charset": "utf8mb4"}


class MySql(SqlService):
    harmless = ("encryptedCredential", *_TUNING)
    usual_port = 3306

    server: str | None = None
    port: int | None = None
    database: str | None = None
    username: str | None = None
    pwd: str | None = None
    ssl_mode: str | None = None
    ssl_cert: str | None = None
    ssl_key: str | None = None
    connection_timeout: int | None = None

    def driver_options(self) -> Options:
        return options.translate(options.parse(self.connection_string), _KEYS, _TUNING) | present(
            server=self.server,
            port=self.port,
            database=self.database,
            uid=self.username,
            pwd=self.password or self.pwd,
            sslmode=self.ssl_mode,
            sslcert=self.ssl_cert,
            sslkey=self.ssl_key,
            timeout=self.connection_timeout,
        )

    def reached(self, given: Options) -> list[str] | None:
        known = re.search(DRIVERS, given.get("driver", "MySQL"), re.IGNORECASE)
        return given["server"].split(",") if known and "server" in given else None

    def connect(self, given: Options, access: Access) -> Wire:
        driver = given.get("driver") or installed_driver(
            DRIVERS, "MariaDB Connector/ODBC (`apt install odbc-mariadb`) or MySQL Connector/ODBC"
        )
        asked = given.get("sslmode", "preferred").lower()
        if (mode := _OTHER_NAMES.get(asked, asked)) not in _SSL_MODES:
            raise HeadraceError(f"The sslMode '{asked}' isn't one of {', '.join(_SSL_MODES)}.")
        security = _SSL_MODES[mode] if "maria" in driver.lower() else {"sslmode": mode.upper()}
        passed = {key: value for key, value in given.items() if key not in ("timeout", "sslmode")}
        return odbc_wire(
            {"driver": driver, **STREAMING, **passed, **security},
            timeout=whole_number(given, "timeout", LOGIN_SECONDS),
        )
