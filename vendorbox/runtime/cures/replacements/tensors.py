"""Makes `.data[0]`, `.view` and `1 - mask` work as they did. Whatever is not a tensor passes unchanged."""

from typing import Any

import torch

from vendorbox.runtime.cures.replacements.scripting import is_scripting, with_methods


def indexable(value: torch.Tensor) -> torch.Tensor:
    """What `[0]` is read from: for a tensor with no dimensions, a sequence of its one value."""
    if is_scripting():
        return value.reshape(1) if value.dim() == 0 else value
    else:
        return _as_list_if_scalar(value)


def _as_list_if_scalar(value: Any) -> Any:
    return [value.item()] if isinstance(value, torch.Tensor) and value.dim() == 0 else value


def viewable(value: torch.Tensor) -> torch.Tensor:
    """The receiver of `.view`, which then works for a tensor that is not contiguous too."""
    if is_scripting():
        return value.contiguous()
    else:
        return _reshaping(value)


def _reshaping(value: Any) -> Any:
    """Makes `.view` mean `reshape`, which gives the same view wherever there is one."""
    return with_methods(view=value.reshape) if isinstance(value, torch.Tensor) and not value.is_contiguous() else value


def complement(value: torch.Tensor) -> torch.Tensor:
    """`1 - value`, which is the negation for a tensor of bools."""
    return ~value if isinstance(value, torch.Tensor) and value.dtype == torch.bool else 1 - value
