"""The process-wide generators of random numbers: how to read and to set each, and which functions seed it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Generator:
    """One generator. Its states compare by value, and are read and written past the functions that are watched."""

    label: str
    module: str  # it can be used once this has loaded
    seeders: tuple[str, ...]
    setters: tuple[str, ...]
    getters: tuple[str, ...]

    def __init__(self, module: Any) -> None:
        self.library = module
        self.owner = module  # of those functions

    def is_meant(self, arguments: tuple[Any, ...]) -> bool:
        """Whether a call of one of the functions concerns this generator."""
        return True

    def read(self) -> Any:
        """The present state."""
        raise NotImplementedError

    def write(self, state: Any) -> None:
        """Goes back to a state."""
        raise NotImplementedError

    def checkpoint(self) -> Any:
        """The state, if `was_seeded` needs it."""
        return None

    def was_seeded(self, checkpoint: Any) -> bool:
        """Whether it has been seeded since, by some way round the functions. Mere draws do not count."""
        return False


class _Python(Generator):
    label = "the seed of `random`"
    module = "random"
    seeders = ("seed",)
    setters = ("setstate",)
    getters = ("getstate",)

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.owner = module.Random
        self._instance = module._inst
        self._in_c = module.Random.__base__

    def is_meant(self, arguments: tuple[Any, ...]) -> bool:
        return bool(arguments) and arguments[0] is self._instance

    def read(self) -> Any:
        return self._in_c.getstate(self._instance), self._instance.gauss_next

    def write(self, state: Any) -> None:
        words, self._instance.gauss_next = state
        self._in_c.setstate(self._instance, words)


class _NumPy(Generator):
    label = "NumPy's seed"
    module = "numpy.random"
    seeders = ("seed", "set_bit_generator")
    setters = ("set_state",)
    getters = ("get_state",)

    _MOST_BYTES_DRAWN = 2**29  # a longer way would take seconds to search

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self._instance = module.mtrand._rand
        self._set_bits = getattr(module, "set_bit_generator", None)

    def read(self) -> Any:
        import pickle  # NumPy has loaded it

        bits = getattr(self._instance, "_bit_generator", None)  # since NumPy 1.17
        if bits is not None and type(bits).__name__ != "MT19937":
            return bits, pickle.dumps(self._instance.get_state(legacy=False))
        kind, words, *rest = self._instance.get_state()
        return bits, (kind, words.tobytes(), *rest)

    def write(self, state: Any) -> None:
        bits, frozen = state
        if self._set_bits and bits is not self._instance._bit_generator:
            self._set_bits(bits)
        self._instance.set_state(self._thawed(frozen))

    def _thawed(self, frozen: Any) -> Any:
        import pickle

        if isinstance(frozen, bytes):
            return pickle.loads(frozen)
        return (frozen[0], sys.modules["numpy"].frombuffer(frozen[1], "uint32"), *frozen[2:])

    def checkpoint(self) -> Any:
        return self.read()

    def was_seeded(self, checkpoint: Any) -> bool:
        """Looks for the numbers that come next among those that follow the checkpoint."""
        now = self.read()
        if now[0] is not checkpoint[0]:
            return True
        if now == checkpoint or isinstance(now[1], bytes):
            return False
        copy = self.library.RandomState(0)
        copy.set_state(self._thawed(now[1]))
        wanted = copy.bytes(16)
        copy.set_state(self._thawed(checkpoint[1]))
        stretch = b""
        searched = 0
        while searched < self._MOST_BYTES_DRAWN:
            length = min(max(searched, 2**12), 2**20)
            stretch = stretch[-len(wanted) :] + copy.bytes(length)
            if wanted in stretch:
                return False
            searched += length
        return True


class _TorchState:
    """The states of some of torch's generators. They are kept as bytes, so that no count of live tensors has them."""

    def __init__(self, generators: Any) -> None:
        import ctypes  # torch has loaded it

        self._generators = list(generators)
        tensors = [generator.get_state() for generator in self._generators]
        self._states = tuple(ctypes.string_at(tensor.data_ptr(), tensor.numel()) for tensor in tensors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _TorchState) and self._states == other._states

    def __hash__(self) -> int:
        return hash(self._states)

    def restore(self) -> None:
        for generator, state in zip(self._generators, self._states):
            generator.set_state(generator.get_state().new_tensor(list(state)))


class _Torch(Generator):
    label = "torch's seed"
    module = "torch"
    seeders = ("manual_seed", "seed")
    setters = ("set_rng_state",)
    getters = ("get_rng_state",)

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.owner = module.random
        self._instance = module.default_generator

    def read(self) -> Any:
        return self._instance.initial_seed(), _TorchState([self._instance])

    def write(self, state: Any) -> None:
        seed, numbers = state
        if seed != self._instance.initial_seed():
            for device, seeder in (("mps", "manual_seed"), ("xpu", "manual_seed_all")):  # the box's seed reached these
                if hasattr(sys.modules.get(f"torch.{device}"), seeder):
                    getattr(sys.modules[f"torch.{device}"], seeder)(seed)
        numbers.restore()

    def checkpoint(self) -> Any:
        return self.read()

    def was_seeded(self, checkpoint: Any) -> bool:
        return bool(self._instance.initial_seed() != checkpoint[0])


class _Cuda(Generator):
    """Until CUDA starts, its state is the calls that torch has put off."""

    label = _Torch.label
    module = "torch"
    seeders = ("manual_seed", "manual_seed_all", "seed", "seed_all")
    setters = ("set_rng_state",)
    getters = ("get_rng_state",)

    def __init__(self, module: Any) -> None:
        super().__init__(module.cuda)
        self.owner = module.cuda.random
        self._tracker = vars(module.cuda._lazy_seed_tracker) if hasattr(module.cuda, "_lazy_seed_tracker") else {}

    def read(self) -> Any:
        if self.library._initialized:
            return _TorchState(self.library.default_generators)
        return _PutOff(self._queued_seeds(), self._tracker.copy())

    def _queued_seeds(self) -> list[Any]:
        return [call for call in self.library._queued_calls if call[0].__module__ == self.owner.__name__]

    def write(self, state: Any) -> None:
        if isinstance(state, _TorchState):
            state.restore()
        elif self.library._initialized:
            self.library.seed_all()  # as CUDA starts where nobody has seeded it
            for call, _ in filter(None, [*state.queued, *state.tracked.get("call_order", ())]):
                call()
        else:
            for call in self._queued_seeds()[len(state.queued) :]:
                self.library._queued_calls.remove(call)
            self._tracker.update(state.tracked)


class _PutOff:
    """The seeds that wait for CUDA to start: in torch's queue of calls, and in its tracker of the latest ones."""

    def __init__(self, queued: list[Any], tracked: dict[str, Any]) -> None:
        self.queued = queued
        self.tracked = tracked


KINDS: tuple[type[Generator], ...] = (_Python, _NumPy, _Torch, _Cuda)
