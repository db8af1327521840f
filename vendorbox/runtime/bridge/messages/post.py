"""Whole messages: a value in its short or its long form, behind the news of twins if there is any."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, Sequence

from vendorbox.runtime.bridge import operations
from vendorbox.runtime.bridge.messages import scalars
from vendorbox.runtime.bridge.messages.copies import Syncs
from vendorbox.runtime.bridge.messages.reader import Reader
from vendorbox.runtime.bridge.messages.writer import Writer
from vendorbox.runtime.sandbox.pickling import unrouted_dumps, unrouted_loads

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.transport.channel import Channel

_TWINS_MARK = b"+"  # no pickle starts with it
_TWINS_HEAD = struct.Struct("<cQ")


class Outgoing:
    """A message that is ready to be sent."""

    descriptors: Sequence[int] | None = None
    lasting: object = None  # what must live until the message has been read
    device: str | None = None

    def __init__(self, message: bytes) -> None:
        self.message = message


class Incoming:
    """A message that has been read."""

    modes: Any = None

    def __init__(self, kind: str, value: Any, reader: Reader | None) -> None:
        self.kind = kind
        self._value = value
        self._reader = reader
        self.twins = () if reader is None else reader.twins

    def take(self) -> Any:
        """Makes the value ready for use, and gives it away, so that only its users keep it alive."""
        value, reader = self._value, self._reader
        self._value = self._reader = None
        if reader is not None:
            reader.finish()
        return value


class Post:
    """Writes and reads the messages of one conversation."""

    def __init__(self, syncs: Syncs) -> None:
        self._syncs = syncs
        self._peer, _, self._twin_sync = syncs

    def write_request(self, channel: Channel, operation: str, arguments: tuple[Any, ...], modes: Any) -> Outgoing:
        """The message that asks for an operation."""
        message = scalars.write_request(self._peer, operation, arguments, modes)
        if message is not None:
            return self._with_notes(Outgoing(message), operation, [], True)
        is_edit = operation in operations.SENDING_CHANGES
        writer = Writer(self._syncs, channel, gives_results=is_edit, links=operation in operations.LINKING)
        return self._write(writer, operation, operation, [arguments], modes, not is_edit)

    def write_reply(
        self, channel: Channel, operation: str, kind: str, result: list[Any], modes: Any, *, links: bool = True
    ) -> Outgoing:
        """The message that answers an operation. It empties the list of the result, to see who else holds that."""
        if type(result[0]) in scalars.SCALARS:
            message = scalars.write_reply(self._peer, kind, result.pop(), modes)
            return self._with_notes(Outgoing(message), operation, [], False)
        writer = Writer(self._syncs, channel, gives_results=True, links=links and operation in operations.LINKING)
        return self._write(writer, operation, kind, result, modes, False)

    def _write(
        self, writer: Writer, operation: str, kind: str, value: list[Any], modes: Any, are_arguments: bool
    ) -> Outgoing:
        with self._twin_sync.lock:
            message, descriptors = writer.write(kind, value.pop(), self._peer.news(modes))
            outgoing = Outgoing(message)
            outgoing.descriptors, outgoing.lasting, outgoing.device = descriptors, writer.lasting, writer.device
            return self._with_notes(outgoing, operation, writer.copies.link(self._peer, are_arguments), are_arguments)

    def _with_notes(self, outgoing: Outgoing, operation: str, links: list[Any], are_arguments: bool) -> Outgoing:
        notes = None
        twin_sync = self._twin_sync
        is_tidying = operation == "tidy"
        if (twin_sync.by_id or twin_sync.notes) and (is_tidying or operations.depth_of(operation) is not None):
            with twin_sync.lock:
                notes = twin_sync.last_notes(is_tidying=is_tidying)
        if notes or any(links):
            head = unrouted_dumps((links if any(links) else None, are_arguments, notes), scalars.PROTOCOL)
            outgoing.message = _TWINS_HEAD.pack(_TWINS_MARK, len(head)) + head + outgoing.message
        return outgoing

    def read(self, channel: Channel, message: bytes) -> tuple[Incoming, Any]:
        """Reads a message, and gives it with its news."""
        links = notes = reader = None
        if message[:1] == _TWINS_MARK:
            end = _TWINS_HEAD.size + _TWINS_HEAD.unpack_from(message)[1]
            links, are_arguments, notes = unrouted_loads(message[_TWINS_HEAD.size : end])
            message = message[end:]
        if message[:1] == scalars.MARK:
            kind, value, news = scalars.read(self._peer, message)
        else:
            reader = Reader(self._syncs, channel, message)
            kind, value, news = reader.read(bool(links))
        if links or notes:
            with self._twin_sync.lock:
                if links and reader is not None:
                    reader.link(links, are_arguments)
                self._twin_sync.take_notes(notes or [])
        return Incoming(kind, value, reader), news
