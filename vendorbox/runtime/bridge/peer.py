"""The other process, as either end sees it: asks it, and answers it.

Each thread that asks has a channel to a thread of its own over there. While it waits it answers, so a callback runs
in the thread that made the call.
"""

from __future__ import annotations

import os
import socket
import threading
import weakref
from typing import Any, Callable

from vendorbox.runtime.bridge import exceptions, operations
from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.call_context import CallContext
from vendorbox.runtime.bridge.messages import scalars
from vendorbox.runtime.bridge.messages.reader import Reader
from vendorbox.runtime.bridge.messages.writer import Described, Writer
from vendorbox.runtime.bridge.training.weight_sync import WeightSync
from vendorbox.runtime.bridge.transport import channel as channels
from vendorbox.runtime.bridge.transport.channel import Channel, ChannelClosed

VERSION = 1  # of all that crosses
_RETURNED = "returned"
_RAISED = "raised"


class _ThreadState(threading.local):
    """The thread's channel, while no message is on it. A finalizer or signal handler in between gets another."""

    channel: Channel | None = None
    is_tidying = False  # then it runs beside the program, whose random numbers it must leave alone


class Peer(BasePeer):
    """Holds the conversation with the other process. `WorkerPeer` and `LabPeer` add what differs at each end."""

    def __init__(self, box: str, control: socket.socket, *, is_cpu_only: bool) -> None:
        super().__init__(box, is_cpu_only=is_cpu_only)
        self.control = control
        self.weight_sync = WeightSync(self)
        self.call_context = CallContext(self.is_lab)
        self._has_missed_changes = False
        self.operations: dict[str, Callable[..., Any]] = {
            **operations.COMMON,
            "fetch": self.weight_sync.fetch,
            "update": self.weight_sync.update,
            "tidy": self._tidy_here,
        }
        self.channels: weakref.WeakSet[Channel] = weakref.WeakSet()
        self._thread = _ThreadState()

    def open_channel(self) -> Channel:
        """Opens a channel for the calling thread, which a new thread of the other process serves."""
        return Channel.open(self.control, channels.OTHER_THREAD)

    def error_once_gone(self) -> Exception:
        """The error for a caller, once the other process has gone."""
        raise NotImplementedError

    def interrupt(self) -> None:
        """Tells the other process, where that is possible, that a caller has given up waiting."""

    def request(self, operation: str, arguments: tuple[Any, ...]) -> Any:
        if self.has_ended:
            raise self.error_once_gone()
        if self.weight_sync.by_id:
            self._send_changes(operation, arguments)
        thread = self._thread
        channel, thread.channel = thread.channel, None
        try:
            if channel is None:
                channel = self._adopt(self.open_channel())
            outcome, value, reader = self._exchange(channel, operation, arguments)
        except ChannelClosed:
            raise self.error_once_gone() from None
        finally:
            thread.channel = None if channel is None or channel.is_closed else channel
        if reader is None:
            return value
        try:
            reader.finish()
            if outcome == _RAISED:
                raise exceptions.with_traceback(value[0], value[1], self)
            return value
        finally:
            del value, reader  # or an error and this frame would hold each other

    def _exchange(self, channel: Channel, operation: str, arguments: tuple[Any, ...]) -> tuple[str, Any, Reader | None]:
        message = scalars.write_request(self, operation, arguments)
        device = channel.device
        descriptors = None
        if message is None:
            writer = Writer(self, self.weight_sync, channel, False)
            message, descriptors = writer.write(operation, arguments)
            if self.is_cpu_only and self.is_lab:
                channel.device = writer.device or device
        try:
            channel.send(message, descriptors)
            while True:
                kind, value, grad_enabled, reader = self._read(channel)
                if kind in (_RETURNED, _RAISED):
                    return kind, value, reader
                self._answer(channel, kind, value, grad_enabled, reader)
        except BaseException:
            channel.close()  # nobody knows how much of a message is on it
            self._has_missed_changes = True
            self.call_context.forget()
            self.interrupt()
            raise
        finally:
            channel.device = device

    def serve(self, channel: Channel) -> None:
        """Answers until the asking thread ends or gives up."""
        try:
            while True:
                self._answer(channel, *self._read(channel))
        except (ChannelClosed, KeyboardInterrupt):
            pass
        except BaseException:
            if not channel.is_closed:  # if it is, this is how the abandoned call ended
                raise
        finally:
            channel.close()

    def _answer(self, channel: Channel, operation: str, arguments: Any, grad: bool, reader: Reader | None) -> None:
        try:
            value = self._run(channel, operation, arguments, grad, reader)
            if type(value) in scalars.SCALARS:
                message = scalars.write_reply(self, _RETURNED, value)
                descriptors = None
            else:
                writer = Writer(self, self.weight_sync, channel, True)
                message, descriptors = writer.write(_RETURNED, value)
                channel.unread = writer.lasting
        except BaseException as error:
            if channel.is_closed:
                raise
            message, descriptors = self._write_error(channel, error)
        if channel.is_closed:
            raise ChannelClosed
        channel.send(message, descriptors)

    def _run(self, channel: Channel, operation: str, arguments: Any, grad: bool, reader: Reader | None) -> Any:
        thread = self._thread
        before = self.call_context.set_grad_enabled(grad)
        thread.channel = channel
        try:
            if reader is not None:
                reader.finish()
            try:
                return self.operations[operation](*arguments)
            finally:
                if self.weight_sync.by_id and not channel.is_closed:
                    self._send_changes(operation, arguments)
        finally:
            thread.channel = None
            self.call_context.set_grad_enabled(before)

    def _write_error(self, channel: Channel, error: BaseException) -> tuple[bytes, list[int]]:
        text = exceptions.format_traceback(error)
        try:
            writer = Writer(self, self.weight_sync, channel, True)
            written = writer.write(_RAISED, (error, text))
        except Exception:  # it holds something that cannot cross
            writer = Writer(self, self.weight_sync, channel, True)
            written = writer.write(_RAISED, (Described(exceptions.describe(error, with_contents=False)), text))
        channel.unread = writer.lasting
        return written

    def _read(self, channel: Channel) -> tuple[str, Any, bool, Reader | None]:
        message = channel.receive()
        reader = None
        channel.unread = None
        if message[:1] == scalars.MARK:
            kind, value, news = scalars.read(self, message)
        else:
            reader = Reader(self, self.weight_sync, channel, message)
            kind, value, news = reader.read()
        if type(news) is bool:
            return kind, value, news, reader
        grad_enabled, released, changes = news
        if released:
            self.weight_sync.drop_originals(self.held_objects.release(released))
        if changes:
            self.call_context.apply(changes)
        return kind, value, grad_enabled, reader

    def news(self) -> Any:
        changes = None if self._thread.is_tidying else self.call_context.changes()
        if not changes and not self.releases:
            return self.call_context.grad_enabled()
        released = []
        try:
            while True:
                released.append(self.releases.popleft())
        except IndexError:
            return self.call_context.grad_enabled(), released, changes

    def take_back(self, news: Any) -> None:
        if type(news) is not bool:
            self.releases.extend(news[1])
            self.call_context.forget()

    def tidy(self) -> None:
        """Frees what either side has dropped, when no call comes to carry the news."""
        is_idle = self.shared_blocks.has_idle_blocks()
        if is_idle or self.releases or self.weight_sync.unused_copies():
            self._thread.is_tidying = True
            self.request("tidy", (is_idle,))
            self._tidy_here(is_idle)

    def _tidy_here(self, is_idle: bool) -> None:
        self._thread.is_tidying = True
        self.weight_sync.drop_unused_copies()
        if is_idle:
            self.shared_blocks.drop_spare_blocks()

    def catch_up(self) -> None:
        if self._has_missed_changes and not self.has_ended:
            self._has_missed_changes = False
            self.request("nothing", ())

    def _send_changes(self, operation: str, arguments: tuple[Any, ...]) -> None:
        depth = operations.depth_of(operation)
        if depth is not None:
            self.weight_sync.send_changes(depth, arguments[0] if operation in operations.ON_ONE_MODULE else None)

    def _adopt(self, channel: Channel) -> Channel:
        if self.is_cpu_only and not self.is_lab:
            channel.device = "cpu"
        self.channels.add(channel)
        if self.has_ended:
            raise ChannelClosed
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
        except ChannelClosed:
            pass

    def accept(self, purpose: bytes, connection: int, arena: int) -> None:
        """Starts a thread that serves a channel which the other process has opened."""
        start_thread(self.serve, self.channel_from(connection, arena))

    def channel_from(self, connection: int, arena: int) -> Channel:
        """Makes a channel of the two descriptors that the other process has sent."""
        return self._adopt(Channel(channels.socket_from(connection), arena))

    def end(self) -> None:
        """Marks the other process as gone, and wakes every thread that waits for it."""
        self.has_ended = True
        for channel in list(self.channels):
            channel.wake()
        self.shared_blocks.clear()

    def leave_to_parent(self) -> None:
        """Closes the sockets in a forked child, which must neither speak on its parent's nor keep them open."""
        self.has_ended = self.is_forked = True
        for channel in list(self.channels):
            channel.close()
        self.control.close()
        self._thread = _ThreadState()
        self.held_objects.lock = threading.RLock()
        self.weight_sync.renew_locks()


def start_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    """Runs the function in a new daemon thread."""
    thread = threading.Thread(target=function, args=arguments, name="vendorbox", daemon=True)
    thread.start()
    return thread
