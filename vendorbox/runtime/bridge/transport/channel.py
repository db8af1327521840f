"""A socket and an arena, on which one thread of each process take turns to speak."""

from __future__ import annotations

import array
import os
import select
import socket
import struct
from typing import Any, Sequence

from vendorbox.runtime.bridge.transport.arena import Arena
from vendorbox.runtime.bridge.transport.memory import nameless_file

# What a byte on the control socket asks for. Each comes with two descriptors.
MAIN_THREAD = b"m"
OTHER_THREAD = b"t"
FORK = b"f"
MOST_DESCRIPTORS = 32  # with one message

_LENGTH = struct.Struct("<Q")
_FIRST_READ = 1 << 14
_ROOM_FOR_DESCRIPTORS = socket.CMSG_SPACE(MOST_DESCRIPTORS * array.array("i").itemsize)
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)


class ChannelClosed(Exception):
    """The other end has gone, or has given the channel up."""


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Two connected sockets that block."""
    ours, theirs = socket.socketpair()
    ours.setblocking(True)  # whatever `setdefaulttimeout` says
    theirs.setblocking(True)
    return ours, theirs


def socket_from(descriptor: int) -> socket.socket:
    """A blocking socket on a descriptor from the other process, which no child inherits."""
    os.set_inheritable(descriptor, False)
    connection = socket.socket(fileno=descriptor)
    connection.setblocking(True)
    return connection


def send_descriptors(control: socket.socket, purpose: bytes, first: int, second: int) -> None:
    """Hands two descriptors to the other process, with a byte that says what they are for."""
    try:
        control.sendmsg([purpose], _as_rights((first, second)), _NO_SIGPIPE)
    except OSError as error:
        if isinstance(error, ConnectionError) or control.fileno() < 0:
            raise ChannelClosed from error
        raise


def receive_descriptors(control: socket.socket) -> tuple[bytes, list[int]]:
    """Waits for a purpose and its descriptors. There are fewer than two if no more files may be opened."""
    try:
        purpose, rights, _, _ = control.recvmsg(1, _ROOM_FOR_DESCRIPTORS)
    except OSError as error:
        raise ChannelClosed from error
    if not purpose:
        raise ChannelClosed
    return purpose, _from_rights(rights)


def _as_rights(descriptors: Sequence[int]) -> list[Any]:
    return [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", descriptors))]


def _from_rights(rights: list[Any]) -> list[int]:
    descriptors = list(array.array("i", b"".join(data for _, _, data in rights)))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


class Channel:
    """One end of a conversation between two threads: a socket for messages, and an arena for tensors' bytes."""

    def __init__(self, connection: socket.socket, arena: int) -> None:
        self._socket = connection
        self.arena = Arena(arena)
        self.is_closed = False
        self.descriptors: list[int] = []  # those that came with the last message
        self.unread: object = None  # what must live until the other end has read the last reply
        self.device: str | None = None  # for the tensors that come from a box with no GPU

    @classmethod
    def open(cls, control: socket.socket, purpose: bytes) -> Channel:
        """Makes a channel, and sends its other end through the control socket."""
        arena = nameless_file()
        ours, theirs = socket_pair()
        channel = cls(ours, arena)
        with theirs:
            send_descriptors(control, purpose, theirs.fileno(), arena)
        return channel

    def send(self, message: bytes, descriptors: Sequence[int] | None) -> None:
        """Sends one message, with the descriptors of the blocks that it lends."""
        data = _LENGTH.pack(len(message)) + message
        try:
            if descriptors:
                data = data[self._socket.sendmsg([data[:_FIRST_READ]], _as_rights(descriptors), _NO_SIGPIPE) :]
            if data:
                self._socket.sendall(data, _NO_SIGPIPE)
        except ConnectionError as error:
            raise ChannelClosed from error

    def receive(self) -> bytes:
        """Waits for one message. The descriptors that come with it go into `descriptors`."""
        try:
            data, rights, _, _ = self._socket.recvmsg(_FIRST_READ, _ROOM_FOR_DESCRIPTORS)
            if rights:
                self.descriptors = _from_rights(rights)
            if len(data) < _LENGTH.size:
                data += self._exactly(_LENGTH.size - len(data))
            missing = _LENGTH.unpack_from(data)[0] + _LENGTH.size - len(data)
            return data[_LENGTH.size :] + self._exactly(missing) if missing else data[_LENGTH.size :]
        except ConnectionError as error:
            raise ChannelClosed from error

    def _exactly(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self._socket.recv_into(rest)
            if not count:
                raise ChannelClosed
            rest = rest[count:]
        return data

    def is_given_up(self) -> bool:
        """Whether the other end has been closed."""
        poll = select.poll()
        poll.register(self._socket)
        return any(events & select.POLLHUP for _, events in poll.poll(0))

    def wake(self) -> None:
        """Ends the wait of the thread that owns the channel, even if a stray process still holds the other end."""
        try:
            self._socket.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def close_descriptors(self) -> None:
        """Closes the descriptors that came with the last message."""
        while self.descriptors:
            os.close(self.descriptors.pop())

    def close(self) -> None:
        """Closes the socket, the arena and any descriptors that are still open."""
        self.is_closed = True
        self.close_descriptors()
        self._socket.close()
        self.arena.close()

    __del__ = close  # with its thread
