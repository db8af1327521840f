"""Autograd from before torch 1.5: functions that are called as instances, `Variable`, and a module's back end."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import torch

_OF_THE_CONTEXT = ("save_for_backward", "saved_tensors", "mark_dirty", "mark_non_differentiable")


class Function:
    """The base of a function that is called as an instance.

    Its subclass's `forward` and `backward` run inside a static Function, whose context it borrows.
    """

    def __call__(self, *inputs: Any) -> Any:
        return _Static.apply(self, *inputs)

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """Calls an instance whose constructor has not run, for code that uses the newer spelling."""
        return cls.__new__(cls)(*inputs)

    def __getattr__(self, name: str) -> Any:
        if name == "needs_input_grad":
            return self._context.needs_input_grad[1:]
        if name in (*_OF_THE_CONTEXT, "saved_variables"):
            return getattr(self._context, name.replace("variables", "tensors"))
        raise AttributeError(name)


class _Static(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, function: Any, *inputs: Any) -> Any:
        context.function = function
        return _within(context, function.forward, inputs)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        result = _within(context, context.function.backward, gradients)
        return (None, *(result if isinstance(result, tuple) else (result,)))


def _within(context: Any, method: Any, arguments: tuple[Any, ...]) -> Any:
    context.function._context = context
    try:
        return method(*arguments)
    finally:
        del context.function._context  # or the two would keep each other, and the saved tensors, alive


def type_of(value: object) -> Any:
    """`type`, but `Variable` for a plain tensor. A parameter's type was never Variable."""
    return torch.autograd.Variable if type(value) is torch.Tensor else type(value)


def _embedding(indices: Any, weight: Any, padding_idx: int, *options: Any) -> Any:
    return torch.nn.functional.embedding(indices, weight, None if padding_idx == -1 else padding_idx, *options)


class _Linear:
    apply = __call__ = staticmethod(torch.nn.functional.linear)


_BACKEND = SimpleNamespace(Embedding=SimpleNamespace(apply=_embedding), Linear=_Linear)


def with_backend(owner: Any) -> Any:
    """The owner of `._backend`: for a module that has none of its own, something that has torch's old one."""
    is_torchs = not hasattr(owner, "_backend") or type(owner._backend).__module__.startswith("torch.")
    return SimpleNamespace(_backend=_BACKEND) if isinstance(owner, torch.nn.Module) and is_torchs else owner


def with_all_buffers(owner: Any) -> Any:
    """The receiver of `._all_buffers()`: for a module that lacks the method, something that has it."""
    lacks_it = isinstance(owner, torch.nn.Module) and not hasattr(owner, "_all_buffers")
    return SimpleNamespace(_all_buffers=owner.buffers) if lacks_it else owner


def with_gpu_count(owner: Any) -> Any:
    """The receiver of `._specify_ddp_gpu_num(n)`. That only checked that a process has one GPU."""
    layer = getattr(owner, "__self__", owner)  # behind `super()`
    lacks_it = isinstance(layer, torch.nn.SyncBatchNorm) and not hasattr(owner, "_specify_ddp_gpu_num")
    return SimpleNamespace(_specify_ddp_gpu_num=_require_one_gpu) if lacks_it else owner


def _require_one_gpu(gpu_size: int) -> None:
    if gpu_size > 1:
        raise ValueError("SyncBatchNorm needs a process for each GPU")
