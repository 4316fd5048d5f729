"""What the SQL linked services share."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from headrace.connectors.addresses import SERVER_PROPERTIES, Address, server_name
from headrace.connectors.base import Access, DatabaseConnector
from headrace.connectors.databases import Database
from headrace.errors import HeadraceError

from .. import options
from ..options import Options

if TYPE_CHECKING:
    from ..dialects.base import Dialect
    from ..wire import Wire

LOGIN_SECONDS = 30
_PLACE_KEY = re.compile(
    r"(server|host)(name)?|datasource|(network)?addr(ess)?|port(number)?|database|initialcatalog"
    r"|db(name)?|sid|servicename|uid|user(id|name)?"
)


class SqlService(DatabaseConnector):
    """Both of ADF's shapes, a connection string and separate properties, become one set of options
    under the driver's own keys. `hosts` and `open` read the same set, so they can't disagree."""

    database_key: ClassVar[str] = "database"
    place_keys: ClassVar[tuple[str, str, str]] = ("uid", "server", "port")
    usual_port: ClassVar[int] = 0
    address_properties: ClassVar[tuple[str, ...]] = (*SERVER_PROPERTIES, "port", "database")

    connection_string: str | None = None
    password: str | None = None

    def driver_options(self) -> Options:
        raise NotImplementedError

    def reached(self, given: Options) -> list[str] | None:
        raise NotImplementedError

    def connect(self, given: Options, access: Access) -> Wire:
        raise NotImplementedError

    def sandbox_name(self) -> str | None:
        try:
            given = options.parse(self.connection_string)
        except HeadraceError:
            given = {}
        keys = ("initial catalog", "database", "db")
        return getattr(self, "database", None) or next((given[k] for k in keys if k in given), None)

    def sandbox_address(self) -> Address | None:
        try:
            given = self.driver_options()
        except HeadraceError:
            given = self._readable_options()
        address = self.address_in(given)
        return address if any(address) else None

    def address_in(self, given: Options) -> Address:
        """The server, and the database. Either may be empty."""
        _, host, port = (given.get(key, "") for key in self.place_keys)
        return database_address(host, port, self.usual_port, given.get(self.database_key, ""))

    def _readable_options(self) -> Options:
        """The sandbox needs no more of a connection string than where it leads."""
        with suppress(HeadraceError):
            written = options.parse(self.connection_string)
            kept = {k: v for k, v in written.items() if _PLACE_KEY.fullmatch(k.replace(" ", ""))}
            shorter = vars(self) | {"connection_string": options.render(kept)}
            return type(self)(**shorter).driver_options()
        return options.present(**{self.database_key: self.sandbox_name()})

    def check_address(self) -> None:
        self.driver_options()

    def hosts(self) -> list[str] | None:
        try:
            return self.reached(self.driver_options())
        except HeadraceError:
            return None

    def open(self, access: Access) -> Database:
        from ..server import Server

        given = self.driver_options()
        user, host, port = (given.get(key) for key in self.place_keys)
        if not (host := host or given.get("dsn") or given.get("dbq") or given.get("driver")):
            raise access.incomplete("server, or a connectionString that names one")
        place = f"{user}@{host}" if user else host
        place += f":{port}" if port else ""
        place += f"/{given[self.database_key]}" if self.database_key in given else ""
        return Server(place, lambda: self.connect(given, access))


def database_address(host: str, port: str, usual_port: int, database: str) -> Address:
    """The usual port stands for the product, as one host may run several."""
    server = server_name(host, port, usual_port) if host else ""
    return server, database.strip().lower(), str(usual_port) if host else ""


def installed_driver(pattern: str, install: str) -> str:
    """The newest ODBC driver whose name matches."""
    names = [name for name in _drivers() if re.search(pattern, name, re.IGNORECASE)]
    if not names:
        raise HeadraceError(f"The ODBC driver for this server isn't installed. Install {install}.")
    return max(names, key=lambda name: ("ansi" not in name.lower(), name))


def odbc_wire(
    given: Options,
    *,
    timeout: int = LOGIN_SECONDS,
    dialect: Dialect | None = None,
    attributes: Mapping[int, bytes] | None = None,
) -> Wire:
    _drivers()
    from ..odbc_wire import OdbcWire

    return OdbcWire(options.render(given), timeout=timeout, dialect=dialect, attributes=attributes)


def _drivers() -> list[str]:
    try:
        import pyodbc
    except ImportError:
        raise HeadraceError(
            "Connecting to this server takes unixODBC, which isn't installed. "
            "Run `apt install unixodbc` or `brew install unixodbc`."
        ) from None
    return list(pyodbc.drivers())


def whole_number(given: Options, key: str, default: int) -> int:
    if not (value := given.get(key, str(default))).isdecimal():
        raise HeadraceError(f"The connection's {key} must be a whole number, not '{value}'.")
    return int(value)
