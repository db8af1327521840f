"""The other process, as either end sees it: asks it, and answers it.

Each thread that asks has a channel to a thread of its own over there. While it waits it answers, so a callback runs
in the thread that made the call.
"""

from __future__ import annotations

import collections
import os
import socket
import threading
import weakref
from typing import Any, Callable

from vendorbox.runtime.bridge import channel as channels
from vendorbox.runtime.bridge import exceptions, operations
from vendorbox.runtime.bridge.ambient import Ambient
from vendorbox.runtime.bridge.channel import Channel, Closed
from vendorbox.runtime.bridge.handles import Exports, Handle
from vendorbox.runtime.bridge.loans import Loans
from vendorbox.runtime.bridge.messages import Described, Reader, Writer
from vendorbox.runtime.bridge.twins import Twins

VERSION = 1  # of all that crosses
_RETURNED, _RAISED = "returned", "raised"


class _Free(threading.local):
    """The thread's channel, while no message is on it. A finalizer or signal handler in between gets another."""

    channel: Channel | None = None


class Peer:
    is_lab: bool
    other: str  # for messages

    def __init__(self, box: str, control: socket.socket, *, is_cpu_only: bool) -> None:
        self.box, self.control, self.is_cpu_only = box, control, is_cpu_only
        self.has_ended = self.is_forked = False
        self.exports, self.twins, self.ambient = Exports(), Twins(self), Ambient(self.is_lab)
        self.loans = Loans()
        self.releases: collections.deque[int] = collections.deque()
        self.proxies: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.error_classes: dict[int, type] = {}
        self.originals: dict[int, tuple[Handle, object]] = {}  # by the id of the leaf that stands for each
        self.collects_gradients = 0
        self.operations: dict[str, Callable[..., Any]] = {
            **operations.COMMON,
            "fetch": self.twins.fetch,
            "update": self.twins.update,
        }
        self.channels: weakref.WeakSet[Channel] = weakref.WeakSet()
        self._free = _Free()

    def open_channel(self) -> Channel:
        return Channel.open(self.control, channels.OTHER_THREAD)

    def ending(self) -> Exception:
        """The error for a caller, once the other process has gone."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """A caller has given up waiting."""

    def request(self, operation: str, arguments: tuple[Any, ...]) -> Any:
        if self.has_ended:
            raise self.ending()
        if self.twins.by_id:
            self._send_changes(operation, arguments)
        free = self._free
        channel, free.channel = free.channel, None
        try:
            if channel is None:
                channel = self._adopt(self.open_channel())
            outcome, value, reader = self._exchange(channel, operation, arguments)
        except Closed:
            raise self.ending() from None
        finally:
            free.channel = None if channel is None or channel.is_closed else channel
        try:
            reader.finish()
            if outcome == _RAISED:
                raise exceptions.with_traceback(value[0], value[1], self)
            return value
        finally:
            del value, reader  # or an error and this frame would hold each other

    def _exchange(self, channel: Channel, operation: str, arguments: tuple[Any, ...]) -> tuple[str, Any, Reader]:
        writer, device = Writer(self, channel, False), channel.device
        message = writer.write(operation, arguments)
        if self.is_cpu_only and self.is_lab:
            channel.device = writer.device
        try:
            channel.send(*message)
            while True:
                kind, value, grad_enabled, reader = self._read(channel)
                if kind in (_RETURNED, _RAISED):
                    return kind, value, reader
                self._answer(channel, kind, value, grad_enabled, reader)
        except BaseException:
            channel.close()  # nobody knows how much of a message is on it
            self.ambient.forget()
            self.interrupt()
            raise
        finally:
            channel.device = device

    def serve(self, channel: Channel) -> None:
        """Answers until the asking thread ends or gives up."""
        try:
            while True:
                self._answer(channel, *self._read(channel))
        except (Closed, KeyboardInterrupt):
            pass
        except BaseException:
            if not channel.is_closed:  # if it is, this is how the abandoned call ended
                raise
        finally:
            channel.close()

    def _answer(self, channel: Channel, operation: str, arguments: Any, grad_enabled: bool, reader: Reader) -> None:
        free = self._free
        free.channel = channel
        try:
            kind, value = self._run(operation, arguments, grad_enabled, reader)
        finally:
            free.channel = None
        if channel.is_closed:
            raise value if kind == _RAISED else Closed
        if kind == _RETURNED:
            try:
                self._reply(channel, kind, value)
                return
            except Closed:
                raise
            except Exception as error:
                value = error
        try:
            self._reply_with_error(channel, value)
        finally:
            del value

    def _run(self, operation: str, arguments: Any, grad_enabled: bool, reader: Reader) -> tuple[str, Any]:
        before = self.ambient.set_grad_enabled(grad_enabled)
        try:
            reader.finish()
            try:
                return _RETURNED, self.operations[operation](*arguments)
            finally:
                if self.twins.by_id:
                    self._send_changes(operation, arguments)
        except BaseException as error:
            return _RAISED, error
        finally:
            self.ambient.set_grad_enabled(before)

    def _reply(self, channel: Channel, kind: str, value: object) -> None:
        writer = Writer(self, channel, True)
        channel.send(*writer.write(kind, value))
        channel.unread = writer.handles

    def _reply_with_error(self, channel: Channel, error: BaseException) -> None:
        text = exceptions.format_traceback(error)
        try:
            self._reply(channel, _RAISED, (error, text))
        except Closed:
            raise
        except Exception:  # it holds something that cannot cross
            self._reply(channel, _RAISED, (Described(exceptions.describe(error, with_contents=False)), text))

    def _read(self, channel: Channel) -> tuple[str, Any, bool, Reader]:
        reader = Reader(self, channel, channel.receive())
        channel.unread = None
        kind, value, grad_enabled, released, ambient = reader.read()
        if released:
            self.twins.drop_originals(self.exports.release(released))
        if ambient:
            self.ambient.apply(ambient)
        return kind, value, grad_enabled, reader

    def news(self) -> tuple[bool, list[int] | None, dict[str, Any] | None]:
        """What rides along with every message."""
        released = None
        if self.releases:
            released = []
            try:
                while True:
                    released.append(self.releases.popleft())
            except IndexError:
                pass
        changes = self.ambient.changes()
        return self.ambient.grad_enabled(), released, changes

    def _send_changes(self, operation: str, arguments: tuple[Any, ...]) -> None:
        depth = operations.depth_of(operation)
        if depth is not None:
            self.twins.send_changes(depth, arguments[0] if operation in operations.ON_ONE_MODULE else None)

    def _adopt(self, channel: Channel) -> Channel:
        if self.is_cpu_only and not self.is_lab:
            channel.device = "cpu"
        self.channels.add(channel)
        if self.has_ended:
            raise Closed
        return channel

    def listen(self) -> None:
        """Takes up the channels that the other process opens, until that ends."""
        try:
            while True:
                purpose, descriptors = channels.receive_descriptors(self.control)
                if len(descriptors) == 2:
                    self.accept(purpose, *descriptors)
                elif descriptors:
                    os.close(descriptors[0])
        except Closed:
            pass

    def accept(self, purpose: bytes, connection: int, arena: int) -> None:
        start_thread(self.serve, self.channel_from(connection, arena))

    def channel_from(self, connection: int, arena: int) -> Channel:
        return self._adopt(Channel(channels.socket_from(connection), arena))

    def end(self) -> None:
        self.has_ended = True
        for channel in list(self.channels):
            channel.wake()
        self.loans.clear()

    def leave_to_parent(self) -> None:
        """In a forked child, which must neither speak on its parent's sockets nor keep them open."""
        self.has_ended = self.is_forked = True
        for channel in list(self.channels):
            channel.close()
        self.control.close()
        self._free, self.exports.lock = _Free(), threading.RLock()
        self.twins.renew_locks()


def start_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, name="vendorbox", daemon=True)
    thread.start()
    return thread
