"""How much arithmetic a forward pass takes. It is counted, not timed, so that all machines write one check."""

from __future__ import annotations

import re
from typing import Any

import torch

LIGHT = 4e9  # multiplications, of which a core does a few thousand million in a second
_PER_SECOND = 4e9
_PASSES_IN_A_CHECK = 40  # forward, with a backward pass counted as two
_USUAL_TIMEOUT = 120
_IS_A_PRODUCT = re.compile(r"conv(_transpose)?\dd|linear|matmul|b?mm")


def multiplications(name: str, arguments: list[Any], result: Any) -> int:
    """Those of one call of torch's, if it is a convolution or a product of matrices."""
    tensors = [each for each in (*arguments[:2], result) if isinstance(each, torch.Tensor) and each.dim()]
    if len(tensors) < 3 or not _IS_A_PRODUCT.fullmatch(name):
        return 0
    given, weight, output = tensors
    if "conv" not in name:
        return int(output.numel() * given.shape[-1])
    return int((given if "transpose" in name else output).numel() * weight.shape[1:].numel())


def timeout_for(effort: int) -> int | None:
    """The seconds that a whole check may need on a slow CPU. None if the usual timeout will do."""
    seconds = effort * _PASSES_IN_A_CHECK / _PER_SECOND
    return min(3600, int(-(-seconds // 300) * 300)) if seconds > _USUAL_TIMEOUT else None
