"""Twins of torch's generators for the CPU, so that a draw on either side moves both."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.twins.twin import Twin

_COST = 100_000


def state_of(generator: Any) -> bytes:
    """A generator's state, in a form that needs no tensor."""
    state = generator.get_state()
    return ctypes.string_at(state.data_ptr(), state.numel())


def set_state(generator: Any, state: bytes) -> None:
    """Gives a generator the state of one in the other process."""
    own = generator.get_state()
    if own.numel() != len(state):
        raise CannotCross(
            f"torch {torch.__version__} cannot take the state of the other torch's `Generator`",
            hint="pass a seed, and make the generator on the side that draws",
        )
    ctypes.memmove(own.data_ptr(), state, len(state))
    generator.set_state(own)


def build(state: bytes) -> Any:
    """A new generator with that state."""
    generator = torch.Generator()
    set_state(generator, state)
    return generator


class GeneratorTwin(Twin):
    """The twin of a `torch.Generator`."""

    def cost(self) -> int:
        return _COST

    def note(self) -> None:
        self._state = state_of(self.local)

    def differs(self) -> bool:
        return state_of(self.local) != self._state

    def edit(self) -> Any:
        self.note()
        return self._state

    def apply(self, edit: Any) -> None:
        set_state(self.local, edit)
        self.note()
