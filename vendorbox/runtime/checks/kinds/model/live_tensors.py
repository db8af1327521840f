"""Which tensors are alive, and how many bytes they hold, on any device."""

from __future__ import annotations

import gc
import weakref
from contextlib import contextmanager, nullcontext
from typing import Any, Callable, ContextManager, Iterator

import torch

from vendorbox.runtime.quiet import QuietThread


def can_watch_operations() -> bool:
    """Whether a weak reference tells when a storage is freed, as from torch 2.1, when it keeps its Python object."""
    tensor = torch.zeros(1)
    return hasattr(tensor, "untyped_storage") and weakref.ref(tensor.untyped_storage())() is not None


def watching_operations(on_result: Callable[[Any, Any], None]) -> ContextManager[Any]:
    """Reports each operator and each tensor that it returns, backward's included."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watcher(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = operator(*args, **(kwargs or {}))
            results = result if isinstance(result, (list, tuple)) else [result]
            for each in results:
                if isinstance(each, torch.Tensor):
                    on_result(operator, each)
            return result

    return Watcher()


class LiveTensors:
    """Counts the bytes of live tensors.

    If it is not `exact`, it sees only those that Python holds, and knows no peak.
    """

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.total = self.peak = 0
        self._storages: dict[int, tuple[int, str, object]] = {}

    @property
    def shapes(self) -> list[str]:
        """The dtype and shape of each live tensor, as text."""
        return [shape for _, shape, _ in list(self._storages.values())]

    @contextmanager
    def open(self) -> Iterator[None]:
        """Counts each tensor that an operator returns in the block, if the count is exact."""
        with watching_operations(lambda _, tensor: self._enter(tensor)) if self.exact else nullcontext():
            yield

    def count(self) -> int:
        """Collects garbage, looks for the tensors that Python holds, and gives the total of bytes."""
        gc.collect()
        if not self.exact:
            self.total = 0
            self._storages = {}
        for candidate in gc.get_objects():
            if issubclass(type(candidate), torch.Tensor):
                self._enter(candidate)
        return self.total

    def _enter(self, tensor: Any) -> None:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.device.type == "meta":
            return
        if tensor.layout != torch.strided or getattr(tensor, "is_nested", False):
            return
        if self.exact:
            storage = tensor.untyped_storage()
            key = id(storage)
            size = storage.nbytes()
        else:
            with QuietThread():  # typed storages are deprecated
                key = tensor.storage().data_ptr()
                size = tensor.storage().size() * tensor.element_size()
        if key not in self._storages or self._storages[key][0] != size:
            self._leave(key)
            reference = weakref.ref(storage, lambda _: self._leave(key)) if self.exact else None
            self._storages[key] = size, f"{str(tensor.dtype)[len('torch.') :]}{list(tensor.shape)}", reference
            self.total += size
            self.peak = max(self.peak, self.total)

    def _leave(self, key: int) -> None:
        self.total -= self._storages.pop(key, (0,))[0]
