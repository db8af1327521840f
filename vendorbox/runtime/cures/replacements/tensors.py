"""Makes `.data[0]`, `.view` and `async=` work as they did. Whatever is not a tensor passes unchanged."""

import inspect
from functools import partial
from typing import Any

import torch

from vendorbox.runtime.cures.replacements.libraries.read_only import read_only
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


def viewable_to_read(value: torch.Tensor) -> torch.Tensor:
    """Like `viewable`, for a view that others get. If it has to be a copy, that cannot be written to."""
    if is_scripting():
        return value.contiguous()
    else:
        return _reshaping_to_read(value)


def _reshaping_to_read(value: Any) -> Any:
    def view(*sizes: Any) -> Any:
        result = value.reshape(*sizes)
        return result if result.data_ptr() == value.data_ptr() else read_only(result, value)

    return with_methods(view=view) if isinstance(value, torch.Tensor) and not value.is_contiguous() else value


def taking_async(method: Any) -> Any:
    """A method that is called with `async=`. torch's own get that as `non_blocking`."""
    if inspect.isbuiltin(method) or str(getattr(method, "__module__", "")).startswith("torch."):
        return partial(_renaming_async, method)
    return method


def _renaming_async(method: Any, *arguments: Any, **options: Any) -> Any:
    options["non_blocking"] = options.pop("async")
    return method(*arguments, **options)
