"""Builds a model without filling its large weights. Memory that is never touched costs nothing, however large."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator

import torch

_LARGE = 50_000  # elements
_FILLERS = ("normal_", "uniform_", "zero_", "fill_", "erfinv_", "mul_", "add_", "div_", "clamp_", "copy_")
_INITIALISERS = ("orthogonal_", "trunc_normal_")


@contextmanager
def unfilled_weights() -> Iterator[None]:
    """Within the block, large tensors keep whatever their memory held. A model so built can be measured, not run."""
    places = [(torch.Tensor, name) for name in _FILLERS] + [(torch.nn.init, name) for name in _INITIALISERS]
    originals = [(owner, name, vars(owner).get(name)) for owner, name in places if hasattr(owner, name)]
    for owner, name, _ in originals:
        setattr(owner, name, _only_if_small(getattr(owner, name)))
    try:
        yield
    finally:
        for owner, name, original in originals:
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)


def _only_if_small(fill: Callable[..., Any]) -> Callable[..., Any]:
    def filling(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        is_weight = tensor.is_floating_point() and tensor.numel() > _LARGE
        return tensor if is_weight else fill(tensor, *args, **kwargs)

    return filling


def count_parameters(model: Any) -> int:
    """How many numbers a model's parameters hold. Those of a lazy module that has not run count as none."""
    return sum(each.numel() for each in model.parameters() if "Uninitialized" not in type(each).__name__)
