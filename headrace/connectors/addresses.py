"""One spelling for each address, by which the sandbox tells services apart."""

from ipaddress import ip_address
from urllib.parse import SplitResult

Address = tuple[str, ...]
"""The server, then whatever tells apart the things on it. It holds no secret."""

SERVER_PROPERTIES = (
    *("connectionString", "server", "host", "accountIdentifier", "endpoint", "url", "baseUrl"),
    *("serviceEndpoint", "serviceUrl", "sasUri", "containerUri", "dataLakeStoreUri"),
    *("functionAppUrl", "domain"),
)
"""The properties that say which server a linked service reaches."""


def host_name(host: str) -> str:
    name = host.strip().strip("[]").rstrip(".").lower().replace(".privatelink.", ".")
    try:
        name = str(ip_address(name))
    except ValueError:
        return name
    return "localhost" if name in ("127.0.0.1", "::1") else name


def server_name(host: str, port: object, usual_port: int) -> str:
    """The host, with its port unless that is the usual one."""
    number = str(port or usual_port).strip().lstrip("0")
    return host_name(host) + ("" if number == str(usual_port) else f":{number}")


def server_in_url(host: str, url: SplitResult) -> str:
    """The host, with the URL's port unless that is its scheme's usual one."""
    return server_name(host, url.port, 443 if url.scheme == "https" else 80)


def storage_account(account: str, service: str = "blob", cloud: str = "windows.net") -> Address:
    return f"{account}.core.{cloud}".lower(), service
