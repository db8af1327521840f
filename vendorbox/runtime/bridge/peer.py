"""The other process, as either end sees it: asks it, and answers it.

Each thread that asks has a channel to a thread of its own over there. While it waits it answers, so a callback runs
in the thread that made the call.
"""

from __future__ import annotations

import os
import socket
import threading
import weakref
from typing import Any, Callable, Sequence

from vendorbox.runtime.bridge import exceptions, operations
from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.context.call_context import CallContext
from vendorbox.runtime.bridge.messages.post import Incoming, Outgoing, Post
from vendorbox.runtime.bridge.messages.writer import Described
from vendorbox.runtime.bridge.training import reach
from vendorbox.runtime.bridge.training.weight_sync import WeightSync
from vendorbox.runtime.bridge.transport import channel as channels
from vendorbox.runtime.bridge.transport.channel import Channel, ChannelClosed
from vendorbox.runtime.bridge.twins.twin import Twin
from vendorbox.runtime.bridge.twins.twin_sync import TwinSync

VERSION = 2  # of all that crosses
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
        self.call_context = CallContext(box, is_lab=self.is_lab, is_cpu_only=is_cpu_only)
        self.twin_sync = TwinSync(self)
        self._post = Post((self, self.weight_sync, self.twin_sync))
        self._has_missed_changes = self._has_lost_twins = False
        self.operations: dict[str, Callable[..., Any]] = {
            **operations.COMMON,
            "fetch": self.weight_sync.fetch,
            "update": self.weight_sync.update,
            "edit": self.twin_sync.apply,
            "start_over": self.twin_sync.start_over,
            "look_at_all": lambda: self.twin_sync.send_edits(self.twin_sync.resting()),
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
        if self._has_lost_twins and not self._thread.is_tidying:
            self._has_lost_twins = False
            self._start_twins_over()
        if self.weight_sync.by_id or self.twin_sync.by_number:
            self._send_changes(operation, arguments)
        thread = self._thread
        channel, thread.channel = thread.channel, None
        modes = self.call_context.read_modes()
        try:
            if channel is None:
                channel = self._adopt(self.open_channel())
            reply = self._exchange(channel, operation, arguments, modes)
        except ChannelClosed:
            raise self.error_once_gone() from None
        finally:
            thread.channel = None if channel is None or channel.is_closed else channel
        try:
            value = reply.take()
            if reply.modes is not None and self.call_context.modes is not None:
                self.call_context.modes.adopt(reply.modes)
            if reply.kind == _RAISED:
                raise exceptions.with_traceback(value[0], value[1], self)
            return value
        finally:
            value = None  # or an error and this frame would hold each other

    def _start_twins_over(self) -> None:
        try:
            self.twin_sync.start_over(self.request("start_over", (self.twin_sync.start_over(),)))
        except KeyboardInterrupt:
            self._has_lost_twins = True
            raise

    def _exchange(self, channel: Channel, operation: str, arguments: tuple[Any, ...], modes: Any) -> Incoming:
        device = channel.device
        try:
            outgoing = self._post.write_request(channel, operation, arguments, modes)
        except KeyboardInterrupt:
            self._has_lost_twins = self.is_lab
            raise
        if self.is_cpu_only and self.is_lab:
            channel.device = outgoing.device or device
        try:
            channel.send(outgoing.message, outgoing.descriptors)
            while True:
                incoming = self._read(channel)
                if incoming.kind in (_RETURNED, _RAISED):
                    return incoming
                self._answer(channel, incoming)
        except BaseException:
            channel.close()  # nobody knows how much of a message is on it
            self._has_missed_changes, self._has_lost_twins = True, self.is_lab
            self.call_context.forget()
            self.interrupt()
            raise
        finally:
            channel.device = device

    def serve(self, channel: Channel) -> None:
        """Answers until the asking thread ends or gives up."""
        try:
            while True:
                self._answer(channel, self._read(channel))
        except (ChannelClosed, KeyboardInterrupt):
            pass
        except BaseException:
            if not channel.is_closed:  # if it is, this is how the abandoned call ended
                raise
        finally:
            channel.close()

    def _answer(self, channel: Channel, request: Incoming) -> None:
        left: list[Any] = [None]  # the modes that the operation has left behind, if they are not the caller's
        try:
            result = [self._run(channel, request, left)]
            outgoing = self._post.write_reply(channel, request.kind, _RETURNED, result, left[0])
        except BaseException as error:
            if channel.is_closed:
                raise
            outgoing = self._write_error(channel, request.kind, error, left[0])
        if channel.is_closed:
            raise ChannelClosed
        channel.unread = outgoing.lasting
        channel.send(outgoing.message, outgoing.descriptors)

    def _run(self, channel: Channel, request: Incoming, left: list[Any]) -> Any:
        thread = self._thread
        modes = self.call_context.modes
        thread.channel = channel
        try:
            if modes is None:
                return self._perform_without_torch(channel, request, left)
            if request.modes is True and modes.read() is True:
                return self._perform(channel, request, left, True)
            with modes.entered(request.modes, is_cpu_only=self.is_cpu_only):
                return self._perform(channel, request, left, modes.read())
        finally:
            thread.channel = None

    def _perform_without_torch(self, channel: Channel, request: Incoming, left: list[Any]) -> Any:
        """The operation may import torch itself, which then takes on the caller's modes."""
        if request.kind not in operations.COMPUTING:
            return self._perform(channel, request, left, True)
        self.call_context.awaited.modes = request.modes
        try:
            value = self._perform(channel, request, left, True)
        finally:
            vars(self.call_context.awaited).pop("modes", None)
        left[0] = None
        self.call_context.require(request.modes)
        return value

    def _perform(self, channel: Channel, request: Incoming, left: list[Any], modes: Any) -> Any:
        operation, arguments = request.kind, request.take()
        if operation in operations.COMPUTING:
            self.call_context.require(request.modes)
        counts_as = operation
        weights = self.weight_sync.by_id
        if weights and operation in operations.LIGHT and reach.may_use(weights, operation, *arguments[:2]):
            counts_as = "nothing"
            self.request(counts_as, ())  # the caller has looked at version counters alone
        try:
            return self.operations[operation](*arguments)
        finally:
            now = self.call_context.read_modes()
            if now != modes and self.call_context.modes is not None:
                left[0] = now if operation in operations.COMPUTING else None
                self.call_context.modes.adopt(modes)
            if (self.weight_sync.by_id or self.twin_sync.by_number) and not channel.is_closed:
                self._send_changes(counts_as, arguments, request.twins)

    def _write_error(self, channel: Channel, operation: str, error: BaseException, modes: Any) -> Outgoing:
        text = exceptions.format_traceback(error)
        try:
            return self._post.write_reply(channel, operation, _RAISED, [(error, text)], modes, links=False)
        except Exception:  # it holds something that cannot cross
            bare = Described(exceptions.describe(error, with_contents=False))
            return self._post.write_reply(channel, operation, _RAISED, [(bare, text)], modes, links=False)

    def _read(self, channel: Channel) -> Incoming:
        message = channel.receive()
        channel.unread = None
        incoming, news = self._post.read(channel, message)
        if type(news) is not tuple:
            incoming.modes = news
            return incoming
        incoming.modes, released, changes = news
        if released:
            self.weight_sync.drop_originals(self.held_objects.release(released))
        if changes:
            self.call_context.apply(changes)
        return incoming

    def has_counterpart(self, value: object) -> bool:
        return id(value) in self.weight_sync.by_id or id(value) in self.twin_sync.by_id

    def twin_in_place_of(self, weight: Any) -> Any:
        return self.twin_sync.overlaps.in_place_of(weight) if self.twin_sync.by_id else None

    def dissolve(self, twin: Any) -> None:
        self.twin_sync.dissolve(twin)

    def news(self, modes: Any) -> Any:
        changes = None if self._thread.is_tidying else self.call_context.changes()
        if not changes and not self.releases and type(modes) is not tuple:
            return modes
        released = []
        try:
            while True:
                released.append(self.releases.popleft())
        except IndexError:
            return modes, released, changes

    def take_back(self, news: Any) -> None:
        if type(news) is tuple:
            self.releases.extend(news[1])
            self.call_context.forget()

    def tidy(self) -> None:
        """Frees what either side has dropped, when no call comes to carry the news."""
        is_idle = self.shared_blocks.has_idle_blocks()
        if is_idle or self.releases or self.weight_sync.unused_copies() or self.twin_sync.needs_tidying():
            self._thread.is_tidying = True
            self.request("tidy", (is_idle,))
            self._tidy_here(is_idle)

    def _tidy_here(self, is_idle: bool) -> None:
        self._thread.is_tidying = True
        self.weight_sync.drop_unused_copies()
        if is_idle:
            self.shared_blocks.drop_spare_blocks()

    def look_at_resting_twins(self) -> None:
        """Raises if an edit to a twin that is compared only in turn has gone unnoticed so far."""
        if self.twin_sync.resting() and not self.has_ended and not self._has_missed_changes:
            self.twin_sync.send_edits(self.twin_sync.resting())
            self.request("look_at_all", ())

    def catch_up(self) -> None:
        if self._has_missed_changes and not self.has_ended:
            self._has_missed_changes = False
            self.request("nothing", ())

    def _send_changes(self, operation: str, arguments: tuple[Any, ...], given: Sequence[Twin] = ()) -> None:
        depth = operations.depth_of(operation)
        if depth is not None and self.weight_sync.by_id:
            self.weight_sync.send_changes(depth, arguments[0] if operation in operations.ON_ONE_MODULE else None)
        if depth is not None and self.twin_sync.by_id:
            self.twin_sync.send_edits(given)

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
        self.twin_sync.clear()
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
        self.twin_sync.renew_locks()


def start_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    """Runs the function in a new daemon thread."""
    thread = threading.Thread(target=function, args=arguments, name="vendorbox", daemon=True)
    thread.start()
    return thread
