"""Applies `headrace.toml`'s `[linkedServices.NAME]` tables to linked services."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from headrace.config import FILE_NAME, Config, is_from_environment
from headrace.definitions.model import LinkedService
from headrace.errors import HeadraceError, Where
from headrace.values import Json, JsonObject, find_name, member

from .addresses import SERVER_PROPERTIES

_LOOPBACK = re.compile(
    r"""\blocalhost\b|\(local(db)?\)|UseDevelopmentStorage
    |(?<![\w.])(127[.,]|0\.0\.0\.0)|(?<![\w:])::1\b""",
    re.IGNORECASE | re.VERBOSE,
)


class UnusableBinding(HeadraceError):
    """The address that headrace.toml gives a linked service can't be used in the sandbox."""

    code = "UnusableBinding"


@dataclass(frozen=True, slots=True)
class Bound:
    service: LinkedService
    rebound: bool = False
    """The table gives a type or properties, so a loopback address in it is meant to be used."""
    sandbox_name: str | None = None
    servers: list[Json] = field(default_factory=list, repr=False)
    """What the table gives for the properties that name a server."""
    sandbox_only: bool = False
    """The table is under `[sandbox]`."""

    def resembles_loopback(self, hosts: Iterable[str]) -> bool:
        """Whether the table mentions this machine, or one of `hosts` is a slip away from it."""
        from difflib import get_close_matches

        return _mentions_loopback(self.servers) or any(
            get_close_matches(host.lower(), ("localhost", "127.0.0.1"), cutoff=0.85)
            for host in hosts
        )


def bind_service(service: LinkedService, config: Config) -> Bound:
    given = dict(member(config.linked_services, service.name) or {})
    sandbox_name = given.pop("sandbox", None)
    if not given:
        return Bound(service, sandbox_name=sandbox_name)
    service_type = str(given.pop("type", service.type))
    where = Where(f"{FILE_NAME} or {service.where.file}", f"linkedServices.{service.name}")
    # Another type's properties mean nothing to the new one, unless they are all that it has.
    starts_over = bool(given) and service_type.casefold() != service.type.casefold()
    kept = {} if starts_over else service.properties
    properties = {key: value for key, value in kept.items() if not find_name(key, given)} | given
    return Bound(
        replace(service, type=service_type, properties=properties, where=where),
        rebound=True,
        sandbox_name=sandbox_name,
        servers=_servers(given),
        sandbox_only=find_name(service.name, config.sandbox.linked_services) is not None,
    )


def is_for_this_machine(name: str, config: Config) -> bool:
    """Whether the table of this name gives an address under `[sandbox]`, or one on loopback."""
    servers = _servers(table := config.linked_services[name])
    is_for_sandbox = bool(servers) and table is config.sandbox.linked_services.get(name)
    return is_for_sandbox or _mentions_loopback(servers)


def _servers(table: JsonObject) -> list[Json]:
    return [value for key, value in table.items() if value and find_name(key, SERVER_PROPERTIES)]


def _mentions_loopback(servers: list[Json]) -> bool:
    written = (
        os.environ.get(str(server["env"]), "") if is_from_environment(server) else str(server)
        for server in servers
    )
    return any(map(_LOOPBACK.search, written))
