"""The lab's side of a worker's life: starting it, noticing its end, and forking it when the lab forks."""

from __future__ import annotations

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from typing import TYPE_CHECKING

from vendorbox.runtime import launch
from vendorbox.runtime.bridge.context.surroundings import LEAD_TO_THE_LAB
from vendorbox.runtime.bridge.errors import WorkerDied
from vendorbox.runtime.bridge.peer import VERSION, Peer, start_thread
from vendorbox.runtime.bridge.transport import channel as channels
from vendorbox.runtime.bridge.transport.channel import Channel, ChannelClosed
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import router
from vendorbox.runtime.sandbox.blocks import Block
from vendorbox.runtime.state import current_lab, find_box

if TYPE_CHECKING:
    from vendorbox.runtime.boxes import Box

# Python puts the working directory first, and that is the lab's.
_MAIN = "import sys; sys.path[:] = filter(None, sys.path); import vendorbox.runtime.bridge.worker as w; w.main()"
_TIDY_SECONDS = 0.5
_EXIT_SECONDS = 5
_FORK_SECONDS = 30

_workers: dict[str, WorkerPeer] = {}
_starting = threading.RLock()


def require_environment(box: Box) -> None:
    """Raises unless the box's own Python is there."""
    if box.python is None or not os.path.exists(box.python):
        raise BoxError(f"the environment of box `{box.name}` is missing: {box.python}", hint="run `vendorbox sync`")


def peer_for(name: str) -> Peer:
    """The box's worker. One that has died is replaced, though its objects are lost."""
    with _starting:
        worker = _workers.get(name)
        if worker is None or worker.has_ended:
            worker = _workers[name] = _start(find_box(name))
        return worker


def _start(box: Box) -> WorkerPeer:
    require_environment(box)
    control, their_control = channels.socket_pair()
    their_lifeline, lifeline = os.pipe()
    worker = WorkerPeer(box, control, lifeline)
    order = {
        "box": box.name,
        "control": their_control.fileno(),
        "lifeline": their_lifeline,
        "cpu_only": worker.is_cpu_only,
    }
    _workers[box.name] = worker  # so that a fork in another thread closes the lifeline
    try:
        with Block(router.enter(box.name)):  # or another box that is calling would get the new interpreter
            process = subprocess.Popen(
                [str(box.python), "-s", "-u", "-c", _MAIN, json.dumps(order)],
                stdin=subprocess.DEVNULL,
                env=_variables(box),
                pass_fds=(their_control.fileno(), their_lifeline),
                start_new_session=True,  # Ctrl-C is the lab's to pass on
            )
    except OSError as error:
        worker.hang_up()
        raise BoxError(f"could not start {box.python}: {error.strerror}", hint="run `vendorbox sync`") from error
    finally:
        their_control.close()
        os.close(their_lifeline)
    worker.watch(process)
    try:
        worker.request("enter", (VERSION, tuple(sys.argv)))
    except BaseException as error:
        worker.hang_up()
        if isinstance(error, WorkerDied):
            message = f"the worker of box `{box.name}` could not start: it {worker.fate}"
            raise BoxError(message, hint="its own output is above; `vendorbox sync` repairs its environment") from None
        raise
    return worker


def _variables(box: Box) -> dict[str, str]:
    changes = {
        **launch.variables(str(box.python), with_shim=False),
        **dict.fromkeys(LEAD_TO_THE_LAB),
        "VENDORBOX_PROJECT": current_lab().root,
        **current_lab().versions_variable(box.name),
        **({"CUDA_VISIBLE_DEVICES": ""} if box.device == "cpu" else {}),
    }
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


class WorkerPeer(Peer):
    """A box's worker, as the lab sees it."""

    is_lab = True

    def __init__(self, box: Box, control: socket.socket, lifeline: int) -> None:
        super().__init__(box.name, control, is_cpu_only=box.device == "cpu")
        self.other = f"box `{box.name}`"
        self.fate = "has ended"
        self.pid = 0
        self._lifeline = lifeline  # the worker is killed when this closes
        self._is_gone = threading.Event()
        self._main_channel: weakref.ref[Channel] | None = None
        self._is_listening = False
        self._copies: dict[int, tuple[socket.socket, int, int]] = {}  # by the thread that is forking

    def watch(self, process: subprocess.Popen[bytes]) -> None:
        """Starts a thread that notes how the worker's process ends, and clears up after it."""
        self.pid = process.pid
        start_thread(self._await_exit, process)

    def _await_exit(self, process: subprocess.Popen[bytes]) -> None:
        status = process.wait()
        self.fate = f"exited with status {status}" if status >= 0 else f"was killed by {_signal_name(-status)}"
        self.hang_up()
        try:
            os.killpg(process.pid, signal.SIGKILL)  # what it has left behind
        except OSError:
            pass
        self._is_gone.set()

    def open_channel(self) -> Channel:
        with _starting:
            if not self._is_listening:
                self._is_listening = True
                start_thread(self._listen_until_the_end)
                start_thread(self._keep_tidy)
        main = self._main_channel and self._main_channel()
        if threading.current_thread() is not threading.main_thread() or (main and not main.is_closed):
            return super().open_channel()
        channel = Channel.open(self.control, channels.MAIN_THREAD)
        self._main_channel = weakref.ref(channel)
        return channel

    def _listen_until_the_end(self) -> None:
        self.listen()
        self.end()
        self.control.close()
        if self.is_forked:  # that worker is no child of this process, so nobody waits for it
            self._is_gone.set()

    def _keep_tidy(self) -> None:
        while not self._is_gone.wait(_TIDY_SECONDS):
            try:
                self.tidy()
            except BoxError:
                pass  # the next call meets it too

    def error_once_gone(self) -> Exception:
        self._is_gone.wait(1)
        memory = "the machine may have run out of memory; " if "SIGKILL" in self.fate else ""
        return WorkerDied(
            f"the worker of box `{self.box}` {self.fate}, and its objects are lost",
            hint=f"{memory}import from the box again to start a new worker",
        )

    def interrupt(self) -> None:
        if not self.has_ended and threading.current_thread() is threading.main_thread():
            try:
                os.kill(self.pid, signal.SIGINT)
            except OSError:
                pass

    def stop(self) -> None:
        """Ends the worker in good order, so that it can flush its files and run its exit handlers."""
        try:
            self.look_at_resting_twins()
        finally:
            if not self.has_ended:
                self.end()
                self._shut_control()
                self._is_gone.wait(_EXIT_SECONDS)
            self.hang_up()

    def hang_up(self) -> None:
        """Ends the worker at once."""
        self.end()
        self._shut_control()
        self._cut_lifeline()

    def _shut_control(self) -> None:
        try:
            self.control.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass

    def _cut_lifeline(self) -> None:
        lifeline, self._lifeline = self._lifeline, -1
        if lifeline >= 0:
            os.close(lifeline)

    def before_fork(self) -> None:
        """Has the worker fork too, so that the child's proxies lead to a copy of it as it stands now."""
        if self.has_ended:
            return
        control, their_control = channels.socket_pair()
        their_lifeline, lifeline = os.pipe()
        try:
            try:
                channels.send_descriptors(self.control, channels.FORK, their_control.fileno(), their_lifeline)
            finally:
                their_control.close()
                os.close(their_lifeline)
            control.settimeout(_FORK_SECONDS)
            pid = int(control.recv(32))
            control.setblocking(True)
        except (ChannelClosed, OSError, ValueError):
            pid = 0
        self._copies[threading.get_ident()] = (control, lifeline, pid)

    def after_fork_in_parent(self) -> None:
        """Closes this process's ways to the worker's copy, which is the child's."""
        copy = self._copies.pop(threading.get_ident(), None)
        if copy is not None:
            copy[0].close()
            os.close(copy[1])

    def after_fork_in_child(self) -> None:
        """Turns from the parent's worker to the copy that was made for this child."""
        self.leave_to_parent()
        self._cut_lifeline()
        self._is_gone = threading.Event()
        self._main_channel = None
        self._is_listening = False
        own = self._copies.pop(threading.get_ident(), None)
        for control, lifeline, _ in self._copies.values():
            control.close()
            os.close(lifeline)
        self._copies.clear()
        if own is not None:
            self.control, self._lifeline, self.pid = own
            self.has_ended = not self.pid
            self.fate = "has ended" if self.pid else "could not be forked along with this process"
        if self.has_ended:
            self._is_gone.set()


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _on_each_worker(method: str) -> None:
    for worker in list(_workers.values()):
        getattr(worker, method)()


def _after_fork_in_child() -> None:
    global _starting
    _starting = threading.RLock()
    _on_each_worker("after_fork_in_child")


atexit.register(_on_each_worker, "stop")
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _on_each_worker("before_fork"),
        after_in_parent=lambda: _on_each_worker("after_fork_in_parent"),
        after_in_child=_after_fork_in_child,
    )
