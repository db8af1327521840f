"""Makes synthetic tensors, and finds the tensors in whatever a model returns."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import torch


def synthesise(spec: dict[str, Any], device: Any) -> Any:
    """Drawn on the CPU, so that every device gets the same values."""
    dtype, low, high = getattr(torch, spec["dtype"]), spec["low"], spec["high"]
    if spec["dtype"].startswith(("float", "bfloat", "complex")):
        values = torch.rand(spec["shape"]) * (high - low) + low
    else:
        values = torch.randint(low, high, spec["shape"])
    return values.to(device=device, dtype=dtype)


def floats_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        value = value.to_dense() if value.is_sparse else value
        if "complex" in str(value.dtype):
            return [torch.view_as_real(value)]
        return [value] if value.is_floating_point() and value.numel() else []
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif type(value).__name__ == "SimpleNamespace":
        value = list(vars(value).values())
    return [tensor for item in value for tensor in floats_in(item)] if isinstance(value, (list, tuple)) else []


def is_finite(value: Any) -> bool:
    return all(bool(torch.isfinite(tensor.detach().double()).all()) for tensor in floats_in(value))
