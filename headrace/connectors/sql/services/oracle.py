"""Oracle, through the ODBC driver of its Instant Client."""

import re
from typing import TYPE_CHECKING, Literal

from headrace.connectors.addresses import SERVER_PROPERTIES, Address
from headrace.connectors.base import Access

from .. import options
from ..options import Options, present
from .base import SqlService, database_address, installed_driver, odbc_wire

if TYPE_CHECKING:
    from ..wire import Wire

_KEYS = {
    **dict.fromkeys(("host", "hostname"), "host"),
    **dict.fromkeys(("port", "portnumber"), "port"),
    **dict.fromkeys(("uid", "userid", "user", "username"), "uid"),
    **dict.fromkeys(("pwd", "password"), "pwd"),
    "datasource": "dbq",
    "sid": "sid",
    "servicename": "service_name",
}
_TUNING = ("fetchSize", "initialLobFetchSize", "statementCacheSize", "enableBulkLoad", "arraySize")


class Oracle(SqlService):
    harmless = ("encryptedCredential", *_TUNING)
    address_properties = (*SERVER_PROPERTIES, "username")

    server: str | None = None
    username: str | None = None
    authentication_type: Literal["Basic"] = "Basic"

    def driver_options(self) -> Options:
        given = options.translate(options.parse(self.connection_string), _KEYS, _TUNING)
        host, port = given.pop("host", None), given.pop("port", "1521")
        sid, service = given.pop("sid", None), given.pop("service_name", "")
        if host and sid:
            address = f"(ADDRESS=(PROTOCOL=TCP)(HOST={host})(PORT={port}))"
            given["dbq"] = f"(DESCRIPTION={address}(CONNECT_DATA=(SID={sid})))"
        elif host:
            given["dbq"] = f"{host}:{port}/{service}"
        return given | present(dbq=self.server, uid=self.username, pwd=self.password)

    def address_in(self, given: Options) -> Address:
        """With the user, as in Oracle each has tables of their own under the same names."""
        target, user = "".join(given.get("dbq", "").lower().split()), given.get("uid", "").lower()
        parts = dict(re.findall(r"\((host|port|sid|service_name)=([^()]*)\)", target))
        if easy_connect := re.fullmatch(r"(?:(?:tcp:)?//)?([\w.-]+)(?::(\d+))?/(.*)", target):
            parts = dict(zip(("host", "port", "sid"), easy_connect.groups(""), strict=True))
        service = parts.get("service_name") or parts.get("sid", "")
        return *database_address(
            parts.get("host", target), parts.get("port", ""), 1521, service
        ), user

    def reached(self, given: Options) -> list[str] | None:
        """Only host:port/service tells: an alias or a descriptor may lead anywhere."""
        easy_connect = re.fullmatch(r"(?://)?([\w.-]+):\d+/[\w.-]*", given.get("dbq", ""))
        return [easy_connect[1]] if easy_connect else None

    def connect(self, given: Options, access: Access) -> Wire:
        driver = installed_driver(r"^Oracle", "Oracle Instant Client and its ODBC package")
        return odbc_wire({"driver": driver, **given})
