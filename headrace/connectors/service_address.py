"""The address of a linked service, as far as it is known without reading a secret."""

import re
from typing import TYPE_CHECKING

from headrace.config import is_from_environment
from headrace.definitions.model import LinkedService
from headrace.definitions.shapes import is_secret_reference, read
from headrace.errors import HeadraceError, Where
from headrace.values import Json, member

from .addresses import SERVER_PROPERTIES, Address, host_name
from .base import Connector
from .key_vault import KeyVault, SecretReference

if TYPE_CHECKING:
    from .links import Linker

_OWN_MACHINE = re.compile(r"localhost([:\\].*)?|[a-z]")  # The letter is a drive's.


def is_hidden(value: Json) -> bool:
    return is_secret_reference(value) or is_from_environment(value)


def address_of(linker: Linker, service: LinkedService, shown: Connector) -> Address:
    """A secret's name stands for what it hides, and the service's name for an unknown server."""
    address = shown.sandbox_address() or ("",)
    hidden = {
        key: _source(linker, value, service.where / key)
        for key in shown.address_properties
        if is_hidden(value := member(service.properties, key))
    }
    sources = tuple(part for source in hidden.values() for part in source)
    if service.connect_via and _OWN_MACHINE.fullmatch(address[0]):
        # That is the machine of its self-hosted integration runtime.
        return f"{address[0]} {service.connect_via.casefold()}", *address[1:], *sources
    if address[0]:
        return *address, *sources
    if hidden.keys() & {*SERVER_PROPERTIES}:
        # One connection string opens an account's blobs, shares and tables, which are apart.
        return *sources, *address[1:], getattr(shown, "service", "")
    if server := _server_of_pool(linker, service):
        return linker.named(server, {"DBName": shown.sandbox_name()}).stand_in_request().address
    return service.name.casefold(), *address, *sources


def _source(linker: Linker, value: Json, where: Where) -> Address:
    """Every version of a secret is taken to lead to the same place."""
    if is_from_environment(value):
        return str(value["env"]), "env"
    secret = read(SecretReference, value, where)
    try:
        vault = host_name(linker.link(secret.store).shown(KeyVault).hosts()[0])
    except HeadraceError, ValueError:  # The sandbox needs no vault to stand in for the service.
        vault = ""
    return secret.secret_name.lower(), vault or secret.store.reference_name.casefold()


def _server_of_pool(linker: Linker, service: LinkedService) -> str | None:
    """A Synapse SQL pool has no definition, and lies on its workspace's default server."""
    if service.type != "AzureSqlDW" or not service.lacks:
        return None
    names = linker.factory.names("linkedService")
    server = next((n for n in names if n.lower().endswith("-workspacedefaultsqlserver")), None)
    return server if server != service.name else None
