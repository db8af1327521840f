"""The global random number generators of Python, NumPy and torch, in a form that every version can take."""

from __future__ import annotations

import array
import ctypes
import random
import struct
import sys
from typing import Any

_TORCH_HEAD = struct.Struct("QiiQ")  # its seed, numbers left, whether it is seeded, numbers drawn
_BEFORE_WORDS = 256  # bytes of torch's generator, within which the words of its Mersenne Twister begin
_WORDS_OFFSET = 20  # after its seed and its counts
_FROM_WORDS = 624 * 4 + 4 + 8 + 16  # those, padding, and the spare normal numbers of either precision
_SEEDS = 1 << 63  # old torch takes no larger one, though a generator that was never seeded may have it


def _memory_of(value: object, cls: type) -> Any:
    """An object's C fields, only ever compared. `getstate` would add a third to the time of a small call."""
    return (ctypes.c_char * (cls.__basicsize__ - object.__basicsize__)).from_address(id(value) + object.__basicsize__)


class RandomGenerator:
    """One library's global generator, whose state can be watched, sent and restored."""

    def fingerprint(self) -> object:
        """A cheap value that stays equal for as long as nothing is drawn."""
        raise NotImplementedError

    def state(self) -> Any:
        """The whole state, as plain data."""
        raise NotImplementedError

    def restore(self, state: Any) -> None:
        """Takes on a state from the other process."""
        raise NotImplementedError


class PythonGenerator(RandomGenerator):
    """The generator behind the functions of `random`."""

    def __init__(self, module: Any) -> None:
        self._instance = module._inst
        self._memory = _memory_of(self._instance, random.Random.__mro__[1])

    def fingerprint(self) -> object:
        return self._memory.raw, self._instance.gauss_next

    def state(self) -> Any:
        version, words, gauss = random.getstate()
        return version, array.array("I", words).tobytes(), gauss

    def restore(self, state: Any) -> None:
        random.setstate((state[0], tuple(array.array("I", state[1])), state[2]))


class NumpyGenerator(RandomGenerator):
    """The generator behind the functions of `numpy.random`."""

    def __init__(self, module: Any) -> None:
        self._instance = module.mtrand._rand
        self._bits = getattr(self._instance, "_bit_generator", None)  # from NumPy 1.17 on
        self._outer, self._inner = (_memory_of(each, type(each)) for each in (self._instance, self._bits))

    def fingerprint(self) -> object:
        return self.state() if self._bits is None else (self._outer.raw, self._inner.raw)

    def state(self) -> Any:
        state = self._instance.get_state()
        return (state[0], state[1].tobytes(), *state[2:]) if isinstance(state, tuple) else None

    def restore(self, state: Any) -> None:
        if state is not None and self.state() is not None:  # both are the usual Mersenne Twister
            self._instance.set_state((state[0], sys.modules["numpy"].frombuffer(state[1], "uint32"), *state[2:]))


class TorchGenerator(RandomGenerator):
    """torch's generator for the CPU. That of a GPU differs between versions, and is only seeded along with it."""

    def __init__(self, module: Any) -> None:
        self._torch = module
        self._instance = module.default_generator
        self._bytes: Any = ctypes.c_char * self._instance.get_state().numel()
        self._memory = self._find_memory()

    def _find_memory(self) -> Any:
        """The generator's C++ fields, only ever compared, or None if they are not where they have always been."""
        address = getattr(self._instance, "_cdata", 0)
        first_words = struct.pack("4I", *struct.unpack_from("4Q", self.state(), _TORCH_HEAD.size))
        start = ctypes.string_at(address, _BEFORE_WORDS).find(first_words) if address else -1
        return (
            None
            if start < _WORDS_OFFSET
            else (ctypes.c_char * (_WORDS_OFFSET + _FROM_WORDS)).from_address(address + start - _WORDS_OFFSET)
        )

    def fingerprint(self) -> Any:
        return self.state() if self._memory is None else self._memory.raw

    def state(self) -> Any:
        state = self._instance.get_state()
        return self._bytes.from_address(state.data_ptr()).raw

    def restore(self, state: bytes) -> None:
        seed, left, _, drawn = _TORCH_HEAD.unpack_from(state)
        if (left, drawn) == (1, 0) or seed != self._instance.initial_seed():
            self._torch.manual_seed(seed % _SEEDS)
        own = self._instance.get_state()
        if own.numel() == len(state):
            ctypes.memmove(own.data_ptr(), state, len(state))
            self._instance.set_state(own)


# By the module that holds each.
GENERATORS = {"random": PythonGenerator, "numpy.random": NumpyGenerator, "torch": TorchGenerator}
