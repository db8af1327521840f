"""Starts the supervisor of each check: forked from one process that has torch loaded, or else as a new interpreter."""

import json
import logging
import os
import select
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import psutil

from vendorbox import process

log = logging.getLogger(__name__)

_SERVE = "import sys; from vendorbox.runtime.checks.server import serve; serve(*sys.argv[1:])"
_SUPERVISE = (
    "import sys; del sys.path[0]; from vendorbox.runtime.checks.supervisor import supervise; supervise(sys.argv[1])"
)
_SECONDS_TO_IMPORT_TORCH = 300  # from a cold network file system
_POLL_SECONDS = 0.01


class Launcher(ExitStack):
    """Runs checks under the lab's Python. As a context manager, it ends its server on leaving."""

    def __init__(self, python: Path, variables: process.Variables, cwd: Path) -> None:
        super().__init__()
        self._python = str(python)
        self._variables = variables
        self._cwd = cwd
        self._server: tuple[IO[str], IO[str]] | None = None
        self._asking = threading.Lock()
        self._stopping = threading.Event()

    def start_server(self, preload: Sequence[str]) -> None:
        """Starts the process that checks are forked from, where forking is possible."""
        if sys.platform != "linux" or os.environ.get("VENDORBOX_SMOKE_START") == "spawn":
            return
        command = [self._python, "-c", _SERVE, *preload]
        requests, answers = self.enter_context(process.conversation(command, cwd=self._cwd, env=self._variables))
        ready = select.select([answers], [], [], _SECONDS_TO_IMPORT_TORCH)[0]
        if ready and "ready\n" in answers:  # a sitecustomize may have printed first
            self._server = requests, answers
        else:
            log.debug("checks cannot be forked here, so each starts an interpreter")

    def run(self, folder: Path) -> str:
        """Runs the job in a folder until all its processes have gone. Gives whatever the supervisor itself has said."""
        if self._stopping.is_set():
            return ""
        pid = self._fork(folder)
        if pid is None:
            command = [self._python, "-c", _SUPERVISE, str(folder)]
            return process.run(command, cwd=self._cwd, env=self._variables, own_group=True).stderr
        with suppress(psutil.NoSuchProcess):
            supervisor = psutil.Process(pid)
            while supervisor.status() != psutil.STATUS_ZOMBIE:
                if self._stopping.is_set():
                    supervisor.terminate()
                time.sleep(_POLL_SECONDS)
        return ""

    def stop(self) -> None:
        """Makes each `run` return soon, from any thread."""
        self._stopping.set()
        process.end_all()

    def _fork(self, folder: Path) -> int | None:
        with self._asking, suppress(OSError, ValueError):  # the server may have been killed
            if self._server:
                requests, answers = self._server
                print(json.dumps(str(folder)), file=requests, flush=True)
                return int(answers.readline())
        return None
