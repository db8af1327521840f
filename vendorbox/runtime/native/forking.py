"""Runs a box's code in a child that has torch loaded already, and that can crash without harm."""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import Any

from vendorbox.runtime.native.extension import BuildFailure
from vendorbox.runtime.redaction import hide_secrets


def in_child(work: Callable[[], Any], doing: str, log: str) -> Any:
    """Does the work in a forked child, and gives its result, which must suit JSON. What it prints goes to the log."""
    with tempfile.TemporaryFile("w+") as result, tempfile.TemporaryFile() as printed:
        pid = os.fork()
        if pid == 0:
            status = 1
            try:
                os.dup2(printed.fileno(), 1)
                os.dup2(printed.fileno(), 2)
                json.dump(work(), result)
                status = 0
            except BaseException:
                traceback.print_exc()
            finally:
                for stream in (result, sys.stdout, sys.stderr):
                    stream.flush()
                os._exit(status)
        status = os.waitpid(pid, 0)[1]
        printed.seek(0)
        output = hide_secrets(printed.read().decode(errors="replace"))
        if os.WIFSIGNALED(status):
            output += f"\nerror: it ended with {signal.Signals(os.WTERMSIG(status)).name}"
        with open(log, "a", encoding="utf-8", errors="replace") as file:
            file.write(f"# {doing}\n{output}\n")
        if status:
            raise BuildFailure(doing, output)
        result.seek(0)
        return json.load(result)
