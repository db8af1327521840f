"""A check's process and all its descendants, as the supervisor sees them."""

from __future__ import annotations

import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from typing import Callable, Mapping, NoReturn, Union

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.enclosure.kernel import call

STACK_SIGNAL = getattr(signal, "SIGURG", None)  # a program that does not know it ignores it

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05
_SECONDS_TO_DIE = 10  # a process that is stuck in a driver cannot be killed
_START_WORKER = "import sys; from vendorbox.runtime.checks.worker import work; work(sys.argv[1])"


class ForkedChild:
    """A forked worker, with as much of Popen's interface as is needed."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def poll(self) -> int | None:
        """The exit status, which is negative for a signal, or None while it runs."""
        if self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self._status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return self._status


Child = Union[ForkedChild, "subprocess.Popen[bytes]"]
Work = Callable[[str], None]  # runs the check whose job is in this file


def adopt_orphans() -> None:
    """Makes this process the parent of any descendant whose own parent ends, so that none slips away. Linux only."""
    if sys.platform == "linux":
        with suppress(OSError):
            call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def spawn_worker(job_file: str, cwd: str, changes: Mapping[str, str | None]) -> Child:
    """Starts the check's worker as a new Python, where it is not forked."""
    command = [sys.executable, "-c", _START_WORKER, job_file]
    with open(_output_of(job_file), "ab") as output:
        return subprocess.Popen(
            command, cwd=cwd, env=_variables(changes), stdout=output, stderr=output, start_new_session=True
        )


def fork_worker(
    job_file: str, prepare: Callable[[], str], changes: Mapping[str, str | None], *, work: Work | None, parent: int
) -> Child:
    """Forks the check's worker, which calls `work`, or without that becomes a new Python.

    `prepare` runs in the child first, and gives its folder. This waits for that, and raises what it has raised.
    """
    hear, tell = os.pipe()
    pid = os.fork()
    if not pid:
        os.close(hear)
        _become_worker(job_file, prepare, _variables(changes), tell, work)
    child = ForkedChild(pid)
    os.close(tell)
    try:
        with open(hear, "rb") as pipe:
            while not select.select([pipe], [], [], _POLL_SECONDS)[0]:
                if os.getppid() != parent:
                    sys.exit(1)
            raised = pipe.read()
        if raised:
            raise pickle.loads(raised)
    except BaseException:
        end_everyone(child)
        raise
    return child


def _become_worker(
    job_file: str, prepare: Callable[[], str], variables: dict[str, str], tell: int, work: Work | None
) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        with open(_output_of(job_file), "ab") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        try:
            os.chdir(prepare())
        except Exception as error:
            os.write(tell, pickle.dumps(error))
            os._exit(1)
        os.close(tell)
        if work is None:
            os.execve(sys.executable, [sys.executable, "-c", _START_WORKER, job_file], variables)
        os.environ.clear()
        os.environ.update(variables)
        tempfile.tempdir = None  # it is still the supervisor's
        work(job_file)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _variables(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def _output_of(job_file: str) -> str:
    return os.path.join(os.path.dirname(job_file), protocol.OUTPUT)


def ask_for_stacks(child: Child) -> None:
    """Has each process of the check write its stacks. They go one at a time, since they write to one file."""
    if not STACK_SIGNAL:
        return
    for pid in _descendants() or [child.pid]:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGURG)
            time.sleep(0.02)


def end_everyone(child: Child) -> None:
    """Kills the worker and all its descendants, and waits until they have gone."""
    if sys.platform == "win32":
        subprocess.call(["taskkill", "/F", "/T", "/PID", str(child.pid)], stdout=subprocess.DEVNULL)
        return
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    deadline = time.monotonic() + _SECONDS_TO_DIE
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in _descendants():
                    with suppress(ProcessLookupError, PermissionError):
                        os.kill(pid, signal.SIGKILL)
                time.sleep(0.002)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def _descendants() -> list[int]:
    """The pids below this process, parents before their children. Empty where there is no /proc."""
    if sys.platform != "linux":
        return []
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]
