"""Judges what a model returns: where its loss is, and whether that teaches its parameters anything."""

from __future__ import annotations

import re
from typing import Any, Mapping

import torch

from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.outputs.tensors import floats_in, is_finite

_TOO_LITTLE = 0.05  # of the parameters


class ZeroGradients(Fault):
    """Every gradient is zero, as when random weights leave a last ReLU dead."""

    def __init__(self) -> None:
        super().__init__("no-gradient", "every gradient is zero")


def own_loss(output: Any, source: str) -> str | None:
    """A check's `loss` for a model that returns its own. `source` is that of the method."""
    parts = output if isinstance(output, Mapping) else dict(enumerate(output)) if isinstance(output, tuple) else {}
    scalars = [key for key, part in parts.items() if _is_a_loss(part)]
    if "loss" in scalars:
        return "output.loss"
    if _is_a_loss(output) or (parts and len(scalars) == len(parts)):
        return "output"
    return f"output.{scalars[0]}" if len(scalars) == 1 and re.search(r"\breturn .*\bloss\b", source) else None


def _is_a_loss(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dim() == 0 and value.requires_grad


def backward_through(loss: Any, output: Any) -> None:
    """Noise joins the loss, since a last layer that starts at zero is at the mean square's minimum."""
    noise = sum((each * torch.rand_like(each)).mean() for each in floats_in(output) if each.requires_grad)
    (loss + noise).backward()


def share_with_gradient(model: Any) -> float:
    """How much of what can be trained has got a gradient. It raises if that is next to nothing, or not finite."""
    trainable = [each for each in model.parameters() if each.requires_grad]
    reached = [each for each in trainable if each.grad is not None]
    gradients = floats_in([each.grad for each in reached])
    share: float = sum(each.numel() for each in reached) / max(1, sum(each.numel() for each in trainable))
    if not is_finite(gradients):
        raise Fault("non-finite-loss", "a gradient has NaN or infinite values")
    if share < _TOO_LITTLE:
        raise Fault("no-gradient", f"only {share:.0%} of its parameters get a gradient")
    if not any(bool(each.abs().max()) for each in gradients):
        raise ZeroGradients
    return share
