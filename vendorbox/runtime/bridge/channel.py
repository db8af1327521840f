"""A socket and an arena, on which one thread of each process take turns to speak."""

from __future__ import annotations

import array
import os
import socket
import struct

from vendorbox.runtime.bridge.arena import Arena, nameless_file

# What a byte on the control socket asks for. Each comes with two descriptors.
MAIN_THREAD, OTHER_THREAD, FORK = b"m", b"t", b"f"

_LENGTH = struct.Struct("<Q")
_FIRST_READ = 1 << 14
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)


class Closed(Exception):
    """The other end has gone, or has given the channel up."""


def socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setblocking(True)  # whatever `setdefaulttimeout` says
    theirs.setblocking(True)
    return ours, theirs


def socket_from(descriptor: int) -> socket.socket:
    os.set_inheritable(descriptor, False)
    made = socket.socket(fileno=descriptor)
    made.setblocking(True)
    return made


def send_descriptors(control: socket.socket, purpose: bytes, first: int, second: int) -> None:
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", (first, second)))
    try:
        control.sendmsg([purpose], [rights], _NO_SIGPIPE)
    except OSError as error:
        raise Closed from error


def receive_descriptors(control: socket.socket) -> tuple[bytes, list[int]]:
    """There are fewer than two if this process may open no more files."""
    descriptors = array.array("i")
    try:
        purpose, ancillary, _, _ = control.recvmsg(1, socket.CMSG_SPACE(2 * descriptors.itemsize))
    except OSError as error:
        raise Closed from error
    if not purpose:
        raise Closed
    for _, _, data in ancillary:
        descriptors.frombytes(data)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return purpose, list(descriptors)


class Channel:
    def __init__(self, connection: socket.socket, arena: int) -> None:
        self._socket = connection
        self.arena = Arena(arena)
        self.is_closed = False
        self.unread: object = None  # what must live until the other end has read the last reply
        self.device: str | None = None  # for the tensors that come from a box with no GPU

    @classmethod
    def open(cls, control: socket.socket, purpose: bytes) -> Channel:
        arena = nameless_file()
        ours, theirs = socket_pair()
        channel = cls(ours, arena)
        with theirs:
            send_descriptors(control, purpose, theirs.fileno(), arena)
        return channel

    def send(self, message: bytes) -> None:
        try:
            self._socket.sendall(_LENGTH.pack(len(message)) + message, _NO_SIGPIPE)
        except ConnectionError as error:
            raise Closed from error

    def receive(self) -> bytes:
        try:
            data = self._socket.recv(_FIRST_READ)
            if len(data) < _LENGTH.size:
                data += self._exactly(_LENGTH.size - len(data))
            missing = _LENGTH.unpack_from(data)[0] + _LENGTH.size - len(data)
            return data[_LENGTH.size :] + self._exactly(missing) if missing else data[_LENGTH.size :]
        except ConnectionError as error:
            raise Closed from error

    def _exactly(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self._socket.recv_into(rest)
            if not count:
                raise Closed
            rest = rest[count:]
        return data

    def is_given_up(self) -> bool:
        try:
            return not self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def wake(self) -> None:
        """Ends the wait of the thread that owns it, even if a stray process still holds the other end."""
        try:
            self._socket.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def close(self) -> None:
        self.is_closed = True
        self._socket.close()
        self.arena.close()

    __del__ = close  # with its thread
