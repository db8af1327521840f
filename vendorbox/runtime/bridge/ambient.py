"""What code takes from its process and not from its arguments: grad mode, random numbers, the working directory."""

from __future__ import annotations

import ctypes
import os
import random
import sys
from typing import Any

_SEED_AND_LEFT = 12  # torch's generator starts with its seed, and then counts down the numbers that it has left
_JUST_SEEDED = (1).to_bytes(4, sys.byteorder)


def loaded_torch() -> Any:
    """None while another thread is still importing it."""
    torch = sys.modules.get("torch")
    return torch if hasattr(torch, "default_generator") and hasattr(torch, "set_grad_enabled") else None


class Ambient:
    """Both processes draw from one stream of torch's CPU generator, as the code would in one."""

    def __init__(self, is_lab: bool) -> None:
        self._is_lab = is_lab
        self._torch: Any = None
        self._generator_state = b""
        self._waiting: dict[str, Any] = {}  # for a torch that has not been imported yet
        self._folder: str | None = None
        self.owes_seeds = is_lab

    def grad_enabled(self) -> bool:
        return self._torch is None or self._torch.is_grad_enabled()

    def set_grad_enabled(self, enabled: bool) -> bool:
        """Gives what it was."""
        before = self.grad_enabled()
        if before != enabled and self._torch is not None:
            self._torch.set_grad_enabled(enabled)
        return before

    def changes(self) -> dict[str, Any] | None:
        changes: dict[str, Any] = {}
        if self._torch is not None or self._find_torch():
            state = self._read_generator()
            if state != self._generator_state:
                is_seeded = state[:8] != self._generator_state[:8] or state[8:_SEED_AND_LEFT] == _JUST_SEEDED
                changes["generator"] = self._generator_state = state
                if self._is_lab and is_seeded:
                    changes["cuda"], self.owes_seeds = self._torch.initial_seed(), True
        if self._is_lab:
            if self.owes_seeds:
                changes.update(_other_generators())
                self.owes_seeds = False
            folder = _working_directory()
            if folder != self._folder:
                changes["folder"] = self._folder = folder
        return changes or None

    def forget(self) -> None:
        """A message may have been lost."""
        self._folder = None
        if self._is_lab:
            self._generator_state = self._generator_state[:_SEED_AND_LEFT]

    def apply(self, changes: dict[str, Any]) -> None:
        if changes.get("folder") and os.path.isdir(changes["folder"]):
            os.chdir(changes["folder"])
        if "random" in changes:
            random.setstate(changes["random"])
        if "numpy" in changes and _has_numpy():
            sys.modules["numpy.random"].set_state(changes["numpy"])
        self._waiting.update({name: changes[name] for name in ("generator", "cuda") if name in changes})
        if self._torch is None:
            self._find_torch()
        else:
            self._seed_torch()

    def _find_torch(self) -> bool:
        self._torch = loaded_torch()
        if self._torch is not None:
            self._seed_torch()
        return self._torch is not None

    def _seed_torch(self) -> None:
        torch, waiting, self._waiting = self._torch, self._waiting, {}
        if "cuda" in waiting:
            torch.cuda.manual_seed_all(waiting["cuda"])  # it waits until CUDA is started
        if "generator" in waiting:
            state, theirs = torch.default_generator.get_state(), waiting["generator"]
            if state.numel() == len(theirs):
                ctypes.memmove(state.data_ptr(), theirs, len(theirs))
                torch.default_generator.set_state(state)
            elif "cuda" in waiting:  # a torch with another kind of generator shares only the seed
                torch.default_generator.manual_seed(waiting["cuda"])
            self._generator_state = self._read_generator()

    def _read_generator(self) -> bytes:
        state = self._torch.default_generator.get_state()
        return ctypes.string_at(state.data_ptr(), state.numel())


def _working_directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def _other_generators() -> dict[str, Any]:
    states: dict[str, Any] = {"random": random.getstate()}
    if "numpy.random" in sys.modules:
        state = sys.modules["numpy.random"].get_state()
        if isinstance(state, tuple):
            states["numpy"] = (state[0], state[1].tolist(), *state[2:])
    return states


def _has_numpy() -> bool:
    try:
        import numpy.random  # noqa: F401
    except ImportError:
        return False
    return True
