"""What `torch.utils.data` has dropped."""

from __future__ import annotations

from typing import Any

import torch.utils.data

from vendorbox.runtime.cures.replacements.scripting import with_methods
from vendorbox.runtime.cures.replacements.torch_six import container_abcs, int_classes, string_classes  # noqa: F401

_use_shared_memory = False  # a worker's batch reaches shared memory all the same, by one more copy

numpy_type_map = {
    "float64": torch.DoubleTensor,
    "float32": torch.FloatTensor,
    "float16": torch.HalfTensor,
    "int64": torch.LongTensor,
    "int32": torch.IntTensor,
    "int16": torch.ShortTensor,
    "int8": torch.CharTensor,
    "uint8": torch.ByteTensor,
}


class Sampler(torch.utils.data.Sampler):  # type: ignore[misc]
    """A base for samplers whose constructor takes a `data_source`, and ignores it."""

    def __init__(self, data_source: object = None) -> None:
        pass

    def __class_getitem__(cls, item: object) -> type:
        return cls


def with_next(iterator: Any) -> Any:
    """The receiver of `.next()`: for an iterator that lacks the method, something that has it."""
    if hasattr(iterator, "__next__") and not hasattr(iterator, "next"):
        return with_methods(next=iterator.__next__)
    return iterator
