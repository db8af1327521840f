"""A process's working directory, environment variables and command line, which both sides see alike."""

from __future__ import annotations

import os
import sys
from typing import Any

from vendorbox.runtime.sandbox.side_effects import variables

LEAD_TO_THE_LAB = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONINSPECT", "__PYVENV_LAUNCHER__")
# Each process has its own, which lead to its own environment.
_OWN = (*LEAD_TO_THE_LAB, "PATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "VENDORBOX_PROJECT")


def _variables() -> dict[bytes, bytes]:
    """Without those that a box has for itself. Undecoded, since decoding them all would outlast a small call."""
    return variables.of_the_lab


class Surroundings:
    """Notices what this process has changed of them, and takes on what the other has."""

    def __init__(self, *, is_cpu_only: bool) -> None:
        self._own = {os.fsencode(name) for name in (*_OWN, *(["CUDA_VISIBLE_DEVICES"] if is_cpu_only else []))}
        self._folder = _folder()
        self._arguments = list(sys.argv)
        self._variables = dict(_variables())
        self._changed: dict[str, Any] = {}  # all that has ever been sent, and not been overruled
        self._is_lost = False

    def changes(self) -> dict[str, Any]:
        """What the other process lacks. From now on it counts as sent."""
        changes: dict[str, Any] = {}
        folder = _folder()
        if folder != self._folder:
            changes["folder"] = self._folder = folder
        if sys.argv != self._arguments:
            self._arguments = list(sys.argv)
            changes["arguments"] = [str(each) for each in sys.argv]
        if _variables() != self._variables:
            before, self._variables = self._variables, dict(_variables())
            for name in {*before, *self._variables} - self._own:
                if before.get(name) != self._variables.get(name):
                    changes["$" + os.fsdecode(name)] = self._variables.get(name)
        if changes:
            self._changed.update(changes)
        if self._is_lost:
            self._is_lost = False
            return dict(self._changed)
        return changes

    def forget(self) -> None:
        """Makes the next changes hold all earlier ones."""
        self._is_lost = True

    def apply(self, changes: dict[str, Any]) -> None:
        """Takes on what the other process has changed."""
        for name, value in changes.items():
            self._changed.pop(name, None)
            if name == "arguments":
                sys.argv[:] = self._arguments = value
            elif name == "folder":
                if value is not None and os.access(value, os.X_OK):
                    os.chdir(value)
                    self._folder = _folder()
            elif value is None:
                os.environ.pop(name[1:], None)
                self._variables.pop(os.fsencode(name[1:]), None)
            else:
                os.environ[name[1:]] = os.fsdecode(value)
                self._variables[os.fsencode(name[1:])] = value


def _folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None
