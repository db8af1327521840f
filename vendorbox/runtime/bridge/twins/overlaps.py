"""Values that share memory here. They must share it in the other process too, or an edit to one misses the other."""

from __future__ import annotations

from typing import Any

from vendorbox.runtime.bridge.twins.twin import BulkTwin, Twin

_MOST = 16  # twins that are remembered in one piece of memory: the rows of a dataset would be too many


class Overlaps:
    """The twins that are in use, by the memory that they lie in."""

    def __init__(self) -> None:
        self._by_memory: dict[Any, list[Twin]] = {}

    def add(self, twin: Twin) -> None:
        """Files a twin under the memory in which it lies now."""
        if isinstance(twin, BulkTwin) and not twin.is_view:
            self.remove(twin)
            twin.memory = twin.memory_of(twin.local)
            if twin.memory is not None:
                twins = self._by_memory.setdefault(twin.memory, [])
                if len(twins) == _MOST:
                    twins.remove(min(twins, key=lambda each: each.cost()))
                twins.append(twin)

    def remove(self, twin: Twin) -> None:
        """Forgets a twin."""
        twins = self._by_memory.get(twin.memory, [])
        if twin in twins:
            twins.remove(twin)
            if not twins:
                del self._by_memory[twin.memory]

    def within(self, memory: Any) -> list[Twin]:
        """The twins that lie in a piece of memory."""
        return self._by_memory.get(memory, [])

    def in_place_of(self, weight: Any) -> Twin | None:
        """The twin of a plain tensor that has the very memory and form of a weight, as an entry of `state_dict` has."""
        from vendorbox.runtime.bridge.twins.tensor_twins import TensorTwin

        span = TensorTwin.span_of(weight)
        for twin in self.within(TensorTwin.memory_of(weight)) if span is not None else ():
            tensor = twin.local
            is_alike = (tensor.shape, tensor.stride(), tensor.dtype) == (weight.shape, weight.stride(), weight.dtype)
            if is_alike and not tensor.requires_grad and TensorTwin.span_of(tensor) == span:
                return twin
        return None
