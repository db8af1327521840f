"""The worker's main program: it enters its box through the ordinary sandbox, and serves the lab."""

from __future__ import annotations

import faulthandler
import json
import os
import queue
import signal
import socket
import sys
import time
from typing import Any

from vendorbox.runtime.bridge.context.random_generators import GENERATORS
from vendorbox.runtime.bridge.errors import CannotCross, WorkerDied
from vendorbox.runtime.bridge.messages.scalars import PROTOCOL
from vendorbox.runtime.bridge.peer import VERSION, Peer, start_thread
from vendorbox.runtime.bridge.transport import channel as channels
from vendorbox.runtime.bridge.transport.channel import Channel
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import router
from vendorbox.runtime.sandbox.blocks import Block
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.sandbox.namespace import find_outside_boxes
from vendorbox.runtime.state import find_box

_F_SETSIG = 10
_EXIT_SECONDS = 5


def main() -> None:
    """Serves the lab until it ends. The first argument names the box and the descriptors, as JSON."""
    order = json.loads(sys.argv[1])
    _die_with(order["lifeline"])
    if sys.stderr is not None:
        faulthandler.enable()
    lab = LabPeer(order["box"], channels.socket_from(order["control"]), is_cpu_only=order["cpu_only"])
    os.register_at_fork(after_in_child=lab.leave_to_parent)
    lab.run()


def _die_with(lifeline: int) -> None:
    """Has Linux kill this process and its children, whatever they are doing, when the lab's end of the pipe closes."""
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, _F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


class LabPeer(Peer):
    """The lab's process, as a worker sees it."""

    is_lab = False
    other = "the lab's process"

    def __init__(self, box: str, control: socket.socket, *, is_cpu_only: bool) -> None:
        super().__init__(box, control, is_cpu_only=is_cpu_only)
        self._for_main_thread: queue.SimpleQueue[Channel | None] = queue.SimpleQueue()
        self._serving: Channel | None = None
        self._pid = os.getpid()
        self.operations.update(
            {
                "enter": self._enter,
                "import": self._import,
                "owns": self._owns,
                "can_import": lambda top: self._owns(top) or _is_installed(top),
                "pickle": self._pickle,
                "unpickle": self._unpickle,
            }
        )

    def run(self) -> None:
        """Serves the lab's main thread in this one, which alone can be interrupted, and its others in new threads."""
        signal.signal(signal.SIGINT, self._on_interrupt)
        start_thread(self._listen_until_the_end)
        for channel in iter(self._for_main_thread.get, None):
            try:
                self._serving = channel
                if not channel.is_given_up():  # its signal has come too early
                    self.serve(channel)
                self._serving = None
            except KeyboardInterrupt:
                pass
            channel.close()

    def _on_interrupt(self, number: int, frame: object) -> None:
        """Interrupts the call that has lost its caller. A late signal must not hit the next call."""
        channel = self._serving
        if os.getpid() != self._pid:
            raise KeyboardInterrupt
        if channel is not None and not channel.is_closed and channel.is_given_up():
            self._serving = None
            raise KeyboardInterrupt

    def _listen_until_the_end(self) -> None:
        self.listen()
        self.end()
        self._for_main_thread.put(None)
        time.sleep(_EXIT_SECONDS)
        os.killpg(0, signal.SIGKILL)

    def accept(self, purpose: bytes, first: int, second: int) -> None:
        if purpose == channels.FORK:
            self._fork(first, second)
        elif purpose == channels.MAIN_THREAD:
            self._for_main_thread.put(self.channel_from(first, second))
        else:
            super().accept(purpose, first, second)

    def _fork(self, control: int, lifeline: int) -> None:
        try:
            pid = os.fork()
            if pid == 0:
                self._run_as_copy(control, lifeline)
            start_thread(os.waitpid, pid, 0)
        except OSError:
            pass  # the lab sees the socket close
        finally:
            os.close(control)
            os.close(lifeline)

    def _run_as_copy(self, control: int, lifeline: int) -> None:
        try:
            os.setsid()
            _die_with(lifeline)
            self.control = channels.socket_from(control)
            self.has_ended = False
            self._pid = os.getpid()
            self._for_main_thread = queue.SimpleQueue()
            self._serving = None
            if "torch" in sys.modules:
                sys.modules["torch"].set_num_threads(1)  # as a DataLoader does: OpenMP's threads are not forked
            self.control.sendall(str(self._pid).encode())
            self.run()
        finally:
            os._exit(0)

    def error_once_gone(self) -> Exception:
        if os.getpid() != self._pid:
            return CannotCross(
                f"a process that box `{self.box}` has forked cannot reach the lab's objects",
                hint="give the box's DataLoader num_workers=0, or make the DataLoader in the lab",
            )
        return WorkerDied("the lab's process has ended or has given up the call", hint="see the lab's own output")

    def _enter(self, version: int, arguments: tuple[str, ...]) -> None:
        if version != VERSION:
            raise BoxError(f"box `{self.box}` was synced by another version of vendorbox", hint="run `vendorbox sync`")
        self.call_context.surroundings.apply({"arguments": list(arguments)})
        if find_box(self.box).python is not None:
            raise BoxError(f"{sys.prefix} is not the environment of box `{self.box}`", hint="run `vendorbox sync`")
        router.enter(self.box)
        for name in GENERATORS:  # the call that imports one may draw from it too
            router.start().when_imported(name, self.call_context.take_up)

    def _import(self, name: str, fromlist: tuple[str, ...] | None, whole: bool) -> Any:
        namespace = router.enter(self.box)
        return hooks.import_module(namespace, name) if whole else hooks.import_as_statement(namespace, name, fromlist)

    def _owns(self, top: str) -> bool:
        return router.enter(self.box).real_name(top) is not None

    def _pickle(self, value: object) -> bytes:
        import pickle

        with Block(router.enter(self.box)):
            return pickle.dumps(value, PROTOCOL)

    def _unpickle(self, data: bytes) -> Any:
        import pickle

        with Block(router.enter(self.box)):
            return pickle.loads(data)


def _is_installed(top: str) -> bool:
    spec = find_outside_boxes(top)
    return spec is not None and spec.loader is not None
