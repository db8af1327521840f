"""The one way to start a child: no shell, no prompt, and nothing left running."""

import contextlib
import logging
import os
import shlex
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from vendorbox import progress
from vendorbox.errors import VendorboxError
from vendorbox.runtime.layout import GIT_REPOSITORY_VARIABLES

log = logging.getLogger(__name__)

_GRACE_SECONDS = 3

Variables = Mapping[str, str | None]  # None takes an inherited variable away

_running: set["subprocess.Popen[str]"] = set()
_environment_lock = threading.Lock()


@dataclass(frozen=True)
class Finished:
    """How a child ended, and what it printed."""

    status: int
    stdout: str
    stderr: str
    timed_out: bool

    @property
    def ok(self) -> bool:
        return self.status == 0


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Variables | None = None,
    timeout: float | None = None,
    activity: str | None = None,
    on_stderr: Callable[[str], None] | None = None,
    own_group: bool = False,
) -> Finished:
    """Runs a command to its end.

    `activity` names the work for a progress bar. With `own_group`, whatever the command started is ended with
    it. Without, it keeps the terminal, where ssh may ask for a passphrase.
    """
    child = _start(argv, cwd, env, subprocess.DEVNULL, own_group)
    _running.add(child)
    stdout = _Reader(child.stdout, None)
    stderr = _Reader(child.stderr, on_stderr)
    try:
        with progress.task(activity) if activity else contextlib.nullcontext():
            in_time = _wait(child, timeout)
    finally:
        _end(child, own_group)
        _running.discard(child)
    return Finished(child.returncode, stdout.text(), stderr.text(), not in_time)


@contextlib.contextmanager
def conversation(argv: Sequence[str | Path], *, cwd: Path, env: Variables) -> Iterator[tuple[IO[str], IO[str]]]:
    """Gives the input and the output of a child that runs until the block ends."""
    child = _start(argv, cwd, env, subprocess.PIPE, own_group=True)
    _Reader(child.stderr, lambda line: log.debug("  %s", line))
    assert child.stdin
    assert child.stdout
    try:
        yield child.stdin, child.stdout
    finally:
        child.kill()
        child.wait()
        child.stdout.close()
        with contextlib.suppress(BrokenPipeError):
            child.stdin.close()


@contextlib.contextmanager
def exported(env: Variables) -> Iterator[None]:
    """Makes `os.environ` what a child would get, for a library that starts its own. No other child starts meanwhile."""
    changes = _with_git_variables_removed(env)
    with _environment_lock:
        before = {name: os.environ.get(name) for name in changes}
        try:
            _export(changes)
            yield
        finally:
            _export(before)


def usable_cores() -> int:
    """How many cores this process may use. A Slurm job or a container may have only some of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def log_command(command: Sequence[str]) -> None:
    """Shows, under -v, a command that is about to be started."""
    log.debug("$ %s", shlex.join(command))


def start_error(program: str, reason: str | None) -> VendorboxError:
    """The error for a program that could not be started."""
    return VendorboxError(
        f"could not start {program}: {reason}", hint=f"check that {Path(program).name} is installed and on PATH"
    )


def _with_git_variables_removed(env: Variables) -> Variables:
    """The changes to a child's environment. A git hook exports variables that tie every git to its repository."""
    return {**dict.fromkeys(GIT_REPOSITORY_VARIABLES), **env}


def _export(env: Variables) -> None:
    for name, value in env.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _start(
    argv: Sequence[str | Path], cwd: Path | None, env: Variables | None, stdin: int, own_group: bool
) -> "subprocess.Popen[str]":
    command = [str(part) for part in argv]
    log_command(command)
    with _environment_lock:
        variables = {**os.environ, **_with_git_variables_removed(env or {})}
    try:
        return subprocess.Popen(
            command,
            cwd=cwd,
            env={name: value for name, value in variables.items() if value is not None},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="surrogateescape",
            start_new_session=own_group,
        )
    except OSError as error:
        raise start_error(command[0], error.strerror) from error


def end_all() -> None:
    """Ends every child that `run` has started. Ctrl-C reaches neither other threads nor a child's own group."""
    for child in list(_running):
        _end(child, own_group=False)


def _wait(child: "subprocess.Popen[str]", timeout: float | None) -> bool:
    """Waits for a child. False if the time ran out."""
    # Popen.wait(timeout) polls, which adds milliseconds to every short command.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(timeout)
    return not waiter.is_alive()


def _end(child: "subprocess.Popen[str]", own_group: bool) -> None:
    """Stops a child that is still running, with its descendants."""
    if child.returncode is None:
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            descendants = psutil.Process(child.pid).children(recursive=True)
            child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            for descendant in descendants:
                with contextlib.suppress(psutil.NoSuchProcess):
                    descendant.kill()
        child.kill()
        child.wait()
    if own_group and hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, 9)


class _Reader(threading.Thread):
    """Collects one of a child's outputs in a thread, so that a full pipe never blocks the child."""

    def __init__(self, stream: IO[str] | None, on_line: Callable[[str], None] | None) -> None:
        super().__init__(daemon=True)
        assert stream is not None
        self._stream = stream
        self._on_line = on_line
        self._lines: list[str] = []
        self.start()

    def run(self) -> None:
        with self._stream:
            for line in self._stream:
                self._lines.append(line)
                if self._on_line:
                    self._on_line(line.rstrip())

    def text(self) -> str:
        self.join(_GRACE_SECONDS)  # a daemon that the child left, such as ssh's, may hold the pipe for good
        return "".join(self._lines)
