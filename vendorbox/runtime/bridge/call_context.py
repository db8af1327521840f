"""What code takes from its process and not from its arguments: grad mode, random numbers, the working directory."""

from __future__ import annotations

import os
import sys
from typing import Any

from vendorbox.runtime.bridge.random_generators import GENERATORS, RandomGenerator
from vendorbox.runtime.sandbox.settings import is_loading


class CallContext:
    """Carries grad mode, the state of random numbers and the lab's working directory along with each message.

    Both processes draw from the same streams of random numbers, as their code would in one.
    """

    def __init__(self, is_lab: bool) -> None:
        self._is_lab = is_lab
        self._torch: Any = None
        self._generators: dict[str, RandomGenerator] = {}
        self._absent = list(GENERATORS)
        self._agreed: dict[str, object] = {}  # what the other process has, by fingerprint
        self._waiting: dict[str, Any] = {}  # the lab's states for libraries that the worker has yet to import

    def grad_enabled(self) -> bool:
        """Whether torch records gradients in this thread. With no torch, True."""
        return self._torch is None or self._torch.is_grad_enabled()

    def set_grad_enabled(self, enabled: bool) -> bool:
        """Sets this thread's grad mode, and gives what it was."""
        before = self._torch is None or self._torch.is_grad_enabled()
        if before != enabled and self._torch is not None:
            self._torch.set_grad_enabled(enabled)
        return before

    def changes(self) -> dict[str, Any]:
        """The states that the other process lacks, by name. From now on they count as sent."""
        if self._absent:
            self._look_for_libraries()
        changes = {}
        agreed = self._agreed
        for name, generator in self._generators.items():
            fingerprint = generator.fingerprint()
            if fingerprint != agreed.get(name):
                changes[name] = generator.state()
                agreed[name] = fingerprint
        if self._is_lab:
            try:
                folder = os.getcwd()
            except OSError:
                return changes
            if folder != agreed.get("folder"):
                changes["folder"] = agreed["folder"] = folder
        return changes

    def forget(self) -> None:
        """Makes the next message carry every state, since one may have been lost."""
        self._agreed = {}

    def apply(self, changes: dict[str, Any]) -> None:
        """Takes on the states that the other process has sent."""
        self._look_for_libraries()
        for name, value in changes.items():
            if name == "folder":
                if os.access(value, os.X_OK):
                    os.chdir(value)
            elif name in self._generators:
                self._restore(name, value)
            elif not self._is_lab:
                self._waiting[name] = value

    def take_up(self, library: Any) -> None:
        """Begins to follow the random numbers of a library that has been imported."""
        name = library.__name__
        if name not in self._absent:
            return
        self._absent = [other for other in self._absent if other != name]
        try:
            self._generators = {**self._generators, name: GENERATORS[name](library)}
        except AttributeError:
            return  # it only has the name
        if name == "torch":
            self._torch = library
        if name in self._waiting:
            self._restore(name, self._waiting.pop(name))
        elif not self._is_lab:
            self._agreed[name] = self._generators[name].fingerprint()

    def _look_for_libraries(self) -> None:
        for name in self._absent:
            if sys.modules.get(name) is not None and not is_loading(sys.modules[name]):
                self.take_up(sys.modules[name])

    def _restore(self, name: str, state: Any) -> None:
        self._generators[name].restore(state)
        self._agreed[name] = self._generators[name].fingerprint()
