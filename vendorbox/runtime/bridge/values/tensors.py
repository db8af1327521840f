"""A tensor's values, as dtype, shape, strides, device and bytes. It works alike on every torch."""

from __future__ import annotations

import contextlib
import ctypes
from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge.errors import CannotCross

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.interfaces import IncomingMessage, OutgoingMessage

_HAS_LAZY_SIGNS = hasattr(torch.Tensor, "resolve_neg")
_PLAIN_DISPATCH = getattr(torch.Tensor, "__torch_dispatch__", None)
_FUNCTORCH = getattr(torch._C, "_functorch", None)
_CPU = torch.device("cpu")


def describe(writer: OutgoingMessage, tensor: Any) -> tuple[Any, ...]:
    """A tensor's form as plain data. Its bytes go into the message's shared memory."""
    require_plain(tensor)
    device = note_device(writer, tensor)
    if tensor.requires_grad:
        tensor = tensor.detach()
    if tensor.is_sparse:
        return "sparse", tuple(tensor.shape), describe(writer, tensor._indices()), describe(writer, tensor._values())
    tensor = dense(tensor if device == "cpu" else tensor.cpu())
    size = byte_size(tensor)
    geometry = str(tensor.dtype)[len("torch.") :], tuple(tensor.shape), tensor.stride()
    return "strided", geometry, device, size, writer.put(tensor.data_ptr(), size)


def note_device(writer: OutgoingMessage, tensor: Any) -> str:
    """Gives the name of a tensor's device, which the message remembers if it is the first that is not the CPU."""
    device = "cpu" if tensor.device == _CPU else str(tensor.device)
    if device != "cpu" and writer.device is None:
        writer.device = device
    return device


def build(reader: IncomingMessage, form: str, *parts: Any) -> Any:
    """Makes a tensor from its description, on its own device or on the one that the message asks for."""
    if form == "sparse":
        shape, indices, values = parts
        return torch.sparse_coo_tensor(build(reader, *indices), build(reader, *values), shape)
    geometry, device, size, place = parts
    buffer = reader.borrow(place, size)
    tensor = None if buffer is None else _on_buffer(buffer, *geometry)
    if tensor is None:
        tensor = _empty(*geometry)
        if buffer is None:
            reader.copy_out(place, tensor.data_ptr(), size)
        else:
            ctypes.memmove(tensor.data_ptr(), (ctypes.c_char * 1).from_buffer(buffer), size)
    device = reader.device or device
    return tensor if device == "cpu" else _on_device(tensor, device, reader.peer.box)


def _empty(dtype: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    try:
        return torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device="cpu")
    except (AttributeError, RuntimeError) as error:
        if "alloc" in str(error):
            raise
        raise CannotCross(
            f"torch {torch.__version__} has no tensors of {dtype}", hint="convert the tensor before it crosses"
        ) from error


def _on_buffer(buffer: Any, dtype: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """A tensor whose storage is the buffer, or None where this torch can only copy."""
    try:
        if hasattr(torch, "frombuffer"):
            flat = torch.frombuffer(buffer, dtype=getattr(torch, dtype))
        else:
            import numpy

            flat = torch.from_numpy(numpy.frombuffer(buffer, dtype))
    except (AttributeError, ImportError, RuntimeError, TypeError):
        return None
    return flat.as_strided_(shape, strides)


def dense(tensor: Any) -> Any:
    """The same values in one run of memory. A transposed or channels-last tensor is that already."""
    if has_lazy_sign(tensor):
        tensor = tensor.resolve_conj().resolve_neg()
    return tensor if is_dense(tensor) else tensor.contiguous()


def has_lazy_sign(tensor: Any) -> bool:
    """Whether the tensor's memory holds its values with another sign."""
    return _HAS_LAZY_SIGNS and bool(tensor.is_conj() or tensor.is_neg())


def is_dense(tensor: Any) -> bool:
    """Whether the tensor's values fill one run of memory, as they are."""
    if has_lazy_sign(tensor):
        return False
    if tensor.is_contiguous():
        return True
    expected = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size != 1 and stride != expected:
            return False
        expected *= size
    return True


def attributes_of(tensor: Any) -> dict[str, Any]:
    """What a program has set on a tensor. Old torch and `torch.compile` keep marks of their own there."""
    return {name: value for name, value in vars(tensor).items() if not name.startswith(("retains_grad", "_dynamo"))}


def same_layout(tensor: Any) -> Any:
    """A copy of a dense tensor with the same strides, which `clone` does not keep in old torch."""
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device).copy_(tensor)


def view_of(base: Any, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> Any:
    """A tensor in the memory of a dense one. A write to it moves no version of a weight, as with `.data`."""
    plain = base.data if base.requires_grad else base
    return plain.as_strided(shape, strides, base.storage_offset() + offset)


def lasting_tensors() -> Any:
    """A context outside inference mode, in which a new tensor could never be trained."""
    is_inferring = hasattr(torch, "inference_mode") and torch.is_inference_mode_enabled()
    return torch.inference_mode(False) if is_inferring else contextlib.nullcontext()


def copied(tensor: Any, reusable: Any) -> Any:
    """A copy on the CPU, made in `reusable` if that fits.

    It wakes none of torch's threads, which a forked process no longer has.
    """
    source = dense(tensor.detach())
    geometry = (source.dtype, source.shape, source.stride())
    if (
        reusable is None
        or reusable.is_sparse
        or reusable.device != _CPU
        or (reusable.dtype, reusable.shape, reusable.stride()) != geometry
    ):
        require_plain(source)
        reusable = torch.empty_strided(source.shape, source.stride(), dtype=source.dtype, device=_CPU)
    if byte_size(source):
        ctypes.memmove(reusable.data_ptr(), source.data_ptr(), byte_size(source))
    return reusable


def byte_size(tensor: Any) -> int:
    """How many bytes a dense tensor's values take."""
    return int(tensor.numel() * tensor.element_size())


def require_plain(tensor: Any) -> None:
    """Raises for a kind of tensor that cannot cross."""
    if tensor.layout is not torch.strided and not tensor.is_sparse:
        kind = f"a tensor of layout {tensor.layout}"
        hint = "send `to_dense()` or `to_sparse_coo()`"
    elif getattr(tensor, "is_quantized", False):
        kind = "a quantized tensor"
        hint = "send `dequantize()`"
    elif getattr(tensor, "is_nested", False):
        kind = "a nested tensor"
        hint = "send `unbind()`"
    elif getattr(tensor, "is_meta", False) or _is_wrapper(tensor):
        kind = "a tensor that holds no values of its own"
        hint = "call the box outside vmap, tracing and fake modes"
    else:
        return require_untraced()
    raise CannotCross(f"{kind} cannot cross to or from an isolated box", hint=hint)


def require_untraced() -> None:
    """Raises under `torch.jit.trace`, which would take a call's results for constants."""
    if torch._C._get_tracing_state() is not None:
        raise CannotCross("a call to or from an isolated box cannot be traced", hint="trace the model inside the box")


def _is_wrapper(tensor: Any) -> bool:
    if getattr(type(tensor), "__torch_dispatch__", None) is not _PLAIN_DISPATCH:
        return True
    return _FUNCTORCH is not None and bool(_FUNCTORCH.is_functorch_wrapped_tensor(tensor))


def _on_device(tensor: Any, device: str, box: str) -> Any:
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise CannotCross(
            f"a tensor on {device} cannot cross: torch {torch.__version__} finds no GPU that it can use",
            hint=f'set device = "cpu" in boxes.{box} to compute there on the CPU',
        )
    return tensor.to(device)
