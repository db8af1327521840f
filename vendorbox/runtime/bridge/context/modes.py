"""The modes in which torch computes for one thread: grad mode, inference, autocast, the default device, denormals.

They are a bare bool, the grad mode, unless one of the others is on.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from vendorbox.runtime.bridge.errors import CannotCross

_DEVICES = ("cpu", "cuda")
# Before torch 2.4 each device has its own functions: whether it is on, turning it on, its dtype, setting that.
_OLD_NAMES = {
    "cpu": ("is_autocast_cpu_enabled", "set_autocast_cpu_enabled", "get_autocast_cpu_dtype", "set_autocast_cpu_dtype"),
    "cuda": ("is_autocast_enabled", "set_autocast_enabled", "get_autocast_gpu_dtype", "set_autocast_gpu_dtype"),
}
_DENORMAL = 5e-324


def _never() -> bool:
    return False


def _flushes_denormals() -> bool:
    """torch cannot read this back, but it is a mode of the processor's, which Python's floats obey too."""
    return not _DENORMAL * 2


class Modes:
    """Reads and sets the modes of one release of torch."""

    def __init__(self, torch: Any, box: str) -> None:
        self._torch = torch
        self._box = box
        self._takes_device = hasattr(torch, "get_autocast_dtype")
        self._is_inferring = getattr(torch, "is_inference_mode_enabled", _never)
        self._may_autocast = getattr(torch._C, "_is_any_autocast_enabled", None) or self._autocast
        self._count_function_modes = getattr(torch._C, "_len_torch_function_stack", _never)

    def read(self) -> Any:
        """This thread's modes."""
        grad = self._torch.is_grad_enabled()
        if self._is_inferring() or self._may_autocast() or self._count_function_modes() or _flushes_denormals():
            others = self._is_inferring(), self._autocast(), self._default_device(), _flushes_denormals()
            return (grad, *others) if any(others) else grad
        return grad

    def _default_device(self) -> str | None:
        stack = self._torch.overrides._get_current_function_mode_stack() if self._count_function_modes() else ()
        devices = [str(mode.device) for mode in stack if type(mode).__name__ == "DeviceContext"]
        return devices[-1] if devices and devices[-1] != "cpu" else None

    def _autocast(self) -> tuple[tuple[str, str], ...]:
        """Each device for which autocast is on, with the name of its dtype."""
        torch = self._torch
        found = []
        for device in _DEVICES:
            is_on, _, dtype, _ = _OLD_NAMES[device]
            if self._takes_device:
                if torch.is_autocast_enabled(device):
                    found.append((device, torch.get_autocast_dtype(device)))
            elif getattr(torch, is_on, _never)():
                found.append((device, getattr(torch, dtype, lambda: torch.float16)()))
        return tuple((device, str(dtype).rpartition(".")[2]) for device, dtype in found)

    def _set_autocast(self, wanted: tuple[tuple[str, str], ...]) -> None:
        before, after = dict(self._autocast()), dict(wanted)
        if before == after:
            return
        torch = self._torch
        for device in _DEVICES:
            if before.get(device) == after.get(device):
                continue
            _, turn, _, set_dtype = _OLD_NAMES[device]
            if self._takes_device:
                torch.set_autocast_enabled(device, device in after)
                torch.set_autocast_dtype(device, getattr(torch, after.get(device) or _usual_dtype(device)))
            else:
                getattr(torch, turn)(device in after)
                if hasattr(torch, set_dtype):
                    getattr(torch, set_dtype)(getattr(torch, after.get(device) or _usual_dtype(device)))
        torch.clear_autocast_cache()  # it holds casts of weights, which may change before the next call

    def _has_autocast(self, device: str, dtype: str) -> bool:
        _, turn, _, set_dtype = _OLD_NAMES[device]
        return self._takes_device or (
            hasattr(self._torch, turn) and (hasattr(self._torch, set_dtype) or dtype == "float16")
        )

    def require(self, modes: Any, *, is_cpu_only: bool) -> None:
        """Raises unless this torch has the modes."""
        _, _, autocast, device, _ = _spelt_out(modes)
        release = f"torch {self._torch.__version__}"
        for kind, dtype in autocast:
            if not self._has_autocast(kind, dtype) and not (is_cpu_only and kind == "cuda"):
                raise CannotCross(
                    f"a call to or from box `{self._box}` is under autocast to {dtype}, which {release} lacks",
                    hint=f'make the call under `torch.autocast("{kind}", enabled=False)`, with tensors of float32',
                )
        if device is not None and not hasattr(self._torch, "set_default_device") and not is_cpu_only:
            raise CannotCross(
                f"a call to or from box `{self._box}` has the default device {device}, and {release} has no such thing",
                hint='make the call under `with torch.device("cpu")`, and move what it gives',
            )

    def adopt(self, modes: Any) -> None:
        """Sets the grad mode, the handling of denormals, and autocast as far as this torch has it."""
        grad, _, autocast, _, flushes = _spelt_out(modes)
        if _flushes_denormals() != flushes:
            self._torch.set_flush_denormal(flushes)
        if self._torch.is_grad_enabled() != grad:
            self._torch.set_grad_enabled(grad)
        self._set_autocast(tuple(each for each in autocast if self._has_autocast(*each)))

    @contextlib.contextmanager
    def entered(self, modes: Any, *, is_cpu_only: bool) -> Iterator[None]:
        """A context with the modes, as far as this torch has them. Without gradients, inference gives the same."""
        before = self.read()
        _, is_inferring, _, device, _ = _spelt_out(modes)
        with contextlib.ExitStack() as stack:
            if is_inferring != self._is_inferring() and hasattr(self._torch, "inference_mode"):
                stack.enter_context(self._torch.inference_mode(is_inferring))
            if device != self._default_device() and hasattr(self._torch, "set_default_device") and not is_cpu_only:
                stack.enter_context(self._torch.device(device or "cpu"))
            stack.callback(self.adopt, before)
            self.adopt(modes)
            yield


def _usual_dtype(device: str) -> str:
    return "bfloat16" if device == "cpu" else "float16"


def _spelt_out(modes: Any) -> tuple[Any, ...]:
    return (modes, False, (), None, False) if type(modes) is bool else tuple(modes)
