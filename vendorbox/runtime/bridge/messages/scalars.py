"""The short form of a message that holds only scalars, such as `len(proxy)` and its answer. It needs no describing."""

from __future__ import annotations

from typing import Any

from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.proxies import Proxy
from vendorbox.runtime.sandbox.pickling import unrouted_dumps, unrouted_loads

PROTOCOL = 4  # the newest that Python 3.7 reads
MARK = b"!"  # no pickle starts with it
SCALARS = frozenset({type(None), bool, int, float, str, bytes})


def write_request(peer: BasePeer, operation: str, arguments: tuple[Any, ...], modes: Any) -> bytes | None:
    """A request in the short form, or None unless it holds a proxy from that process and then only scalars."""
    if arguments and issubclass(type(arguments[0]), Proxy) and SCALARS.issuperset(map(type, arguments[1:])):
        handle = arguments[0]._vendorbox_handle
        if handle.peer is peer:
            return MARK + unrouted_dumps((operation, handle.key, arguments[1:], peer.news(modes)), PROTOCOL)
    return None


def write_reply(peer: BasePeer, kind: str, value: object, modes: Any) -> bytes:
    """A reply in the short form, for a value that is a scalar."""
    return MARK + unrouted_dumps((kind, None, value, peer.news(modes)), PROTOCOL)


def read(peer: BasePeer, message: bytes) -> tuple[str, Any, Any]:
    """The kind, value and news of a message in the short form."""
    kind, key, value, news = unrouted_loads(message[1:])
    return kind, (value if key is None else (peer.held_objects.objects[key], *value)), news
