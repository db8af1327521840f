"""How much arithmetic a forward pass takes. It is counted, not timed, so that all machines write one check."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from typing import Any, Iterator

import torch

LIGHT = 4e9  # multiplications, of which a core does a few thousand million in a second
_PER_SECOND = 4e9
_PASSES_IN_A_CHECK = 40  # forward, with a backward pass counted as two
_USUAL_TIMEOUT = 120


@contextmanager
def counting(model: Any) -> Iterator[list[int]]:
    """Gives the multiplications of each call of a convolution or a linear layer in the block."""
    counts: list[int] = []

    def count(layer: Any, inputs: Any, output: Any) -> None:
        with suppress(Exception):  # a subclass may take and give anything
            along = inputs[0] if getattr(layer, "transposed", False) else output
            counts.append(along.numel() * layer.weight[0].numel())

    layers = [each for each in model.modules() if isinstance(each, (torch.nn.modules.conv._ConvNd, torch.nn.Linear))]
    hooks = [each.register_forward_hook(count) for each in layers]
    try:
        yield counts
    finally:
        for each in hooks:
            each.remove()


def timeout_for(multiplications: int) -> int | None:
    """The seconds that a whole check may need on a slow CPU. None if the usual timeout will do."""
    seconds = multiplications * _PASSES_IN_A_CHECK / _PER_SECOND
    return min(3600, int(-(-seconds // 300) * 300)) if seconds > _USUAL_TIMEOUT else None
