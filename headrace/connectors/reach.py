"""What a process may reach: everything when live, else loopback and what was allowed by name."""

from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import Literal

TouchKind = Literal["real", "stand_ins", "mocks"]
NoteTouch = Callable[[TouchKind, str], None]
"""Is told of a linked service, a host or a mocked activity, before a run uses it."""


def outside_a_run(kind: TouchKind, name: str) -> None:
    """The `NoteTouch` of work that no run records, such as a preview."""


class Reach:
    def __init__(self, *, live: bool, allowed: Iterable[str] = ()) -> None:
        self.live = live
        self.allowed = frozenset(name.casefold() for name in allowed)

    def permits(self, service: str | None, hosts: list[str] | None = None) -> bool:
        """Whether the user has opened this linked service, or each of these hosts, for real."""
        if self.live or (service and service.casefold() in self.allowed):
            return True
        return bool(hosts) and all(host.casefold() in self.allowed for host in hosts or ())


def are_loopback(hosts: list[str] | None) -> bool:
    """Whether a service's hosts are known, and all on this machine."""
    return bool(hosts) and all(map(is_loopback, hosts or ()))


def is_loopback(host: str) -> bool:
    """By spelling alone: looking a name up would already reach out."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
