"""Looks at the tensors in an output, and compares two outputs."""

from __future__ import annotations

from typing import Any, Dict, NamedTuple

import torch

from vendorbox.runtime.checks.outputs.leaves import leaves

Snapshot = Dict[str, Any]  # tensors on the CPU, by their place in the output

_TOLERANCE = 1e-3
_HALF_TOLERANCE = 5e-2


class Difference(NamedTuple):
    """How far two outputs are apart, and in which tensor. Its text goes into messages."""

    size: float  # the largest error, as a share of that tensor's largest value
    path: str

    def __str__(self) -> str:
        if self.size == float("inf"):
            return f"`{self.path}` differs in shape, or in where it is finite"
        return f"`{self.path}` differs by {self.size:.2g} of its largest value"


def tensors_in(value: Any, path: str = "output") -> Snapshot:
    """The tensors in a value, dense and real, by the expression that reaches each."""
    return {place: _plain(leaf) for place, leaf in leaves(value, path) if isinstance(leaf, torch.Tensor)}


def _plain(tensor: Any) -> Any:
    if getattr(tensor, "is_nested", False):
        tensor = torch.nested.to_padded_tensor(tensor, 0.0)
    tensor = tensor if tensor.layout == torch.strided else tensor.to_dense()
    return torch.view_as_real(tensor + 0) if "complex" in str(tensor.dtype) else tensor  # + 0 resolves a conjugate


def floats_in(value: Any) -> list[Any]:
    """The floating-point tensors in a value that are not empty."""
    return [tensor for tensor in tensors_in(value).values() if tensor.is_floating_point() and tensor.numel()]


def widened(tensor: Any) -> Any:
    """The tensor as float32, unless it is float64.

    Old releases can do little with half precision on the CPU, and some devices have no float64.
    """
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def is_finite(value: Any) -> bool:
    """Whether no tensor in the value holds NaN or infinity."""
    return all(bool(torch.isfinite(widened(tensor.detach())).all()) for tensor in floats_in(value))


def snapshot(value: Any, path: str = "output") -> Snapshot:
    """Copies of the tensors in a value, on the CPU."""
    return {place: tensor.detach().cpu().clone() for place, tensor in tensors_in(value, path).items()}


def tolerance_for(tensors: Snapshot) -> float:
    """The relative error that rounding explains. It is larger if any tensor is of half precision."""
    return _HALF_TOLERANCE if any("float16" in str(tensor.dtype) for tensor in tensors.values()) else _TOLERANCE


def largest(tensor: Any) -> float:
    """The largest magnitude among a tensor's finite values, or 0."""
    values = tensor.double()
    finite = values[torch.isfinite(values)]
    return float(finite.abs().max()) if finite.numel() else 0.0


def difference(found: Snapshot, expected: Snapshot, smallest_scale: float = 0.0) -> Difference:
    """The largest difference between two outputs.

    Tensors are paired by name if the names agree, and otherwise in order.
    """
    if len(found) != len(expected):
        return Difference(float("inf"), "output")
    others = [expected[path] for path in found] if found.keys() == expected.keys() else expected.values()
    sizes = [Difference(_error(found[path], other, smallest_scale), path) for path, other in zip(found, others)]
    return max(sizes, default=Difference(0.0, "output"))


def _error(found: Any, expected: Any, smallest_scale: float) -> float:
    if found.shape != expected.shape or not torch.equal(
        torch.isfinite(found.double()), torch.isfinite(expected.double())
    ):
        return float("inf")
    error = largest(found.double() - expected.double())
    if not error:
        return 0.0
    return error / max(largest(found), largest(expected), smallest_scale)
