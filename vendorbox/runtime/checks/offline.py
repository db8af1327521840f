"""Keeps Python's sockets to this machine, since a check must pass on a node with no network."""

from __future__ import annotations

import ipaddress
import socket
from typing import Any, Callable


class NetworkRefused(OSError):
    """A check has tried to reach another machine.

    It is an OSError, since code that can do without the network catches those.
    """


def refuse_network(on_attempt: Callable[[str], None]) -> None:
    """Makes Python's sockets refuse every other machine, and tells `on_attempt` of each host that is tried."""

    def check(host: object) -> None:
        name = host.decode() if isinstance(host, bytes) else str(host or "localhost")
        if not _is_this_machine(name):
            on_attempt(name)
            raise NetworkRefused(f"smoke checks may not use the network (tried {name})")

    def guard(owner: Any, name: str, host_of: Callable[..., object]) -> None:
        original = getattr(owner, name)

        def guarded(*arguments: Any, **options: Any) -> Any:
            check(host_of(*arguments, **options))
            return original(*arguments, **options)

        setattr(owner, name, guarded)

    for name in ("getaddrinfo", "gethostbyname"):
        guard(socket, name, lambda host, *_, **__: host)
    for name in ("connect", "connect_ex"):
        guard(socket.socket, name, lambda _, address: address[0] if isinstance(address, tuple) else None)


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified
