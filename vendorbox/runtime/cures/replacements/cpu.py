"""Hard-coded CUDA on a machine with no GPU. With one, everything here gives what the code asked for."""

import contextlib
import time
from typing import Any, Callable, Dict, Optional

import torch

from vendorbox.runtime.cures.catalogue.cuda import TENSOR_TYPES
from vendorbox.runtime.cures.replacements.scripting import is_scripting, with_methods

was_used = False  # a smoke check reports it


def _redirects() -> bool:
    global was_used
    if torch.cuda.is_available():
        return False
    was_used = True
    return True


def staying(value: torch.Tensor) -> torch.Tensor:
    """The receiver of `.cuda()` or `.pin_memory()`. With no GPU, those then leave the value where it is."""
    if is_scripting():
        return value
    else:
        return _staying(value)


def _staying(value: Any) -> Any:
    is_torchs = isinstance(value, (torch.Tensor, torch.nn.Module, torch.nn.utils.rnn.PackedSequence))
    if is_torchs and _redirects():
        return with_methods(cuda=lambda *_, **__: value, pin_memory=lambda *_, **__: value)
    return value


def place(value: torch.device) -> torch.device:
    """The value of `device=` or `map_location=`, with the CPU in place of a GPU that is not there."""
    if is_scripting():
        return value
    else:
        return _place(value)


def _place(value: Any) -> Any:
    if isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda" and _redirects():
        return "cpu" if isinstance(value, str) else torch.device("cpu")
    return value


def destination(value: torch.device) -> torch.device:
    """Like `place`, for the first argument of `.to`, where a number is a card."""
    if is_scripting():
        return value
    else:
        return _destination(value)


def _destination(value: Any) -> Any:
    return "cpu" if type(value) is int and _redirects() else _place(value)


def storage_place() -> Optional[Callable[[Any, str], Any]]:
    """The `map_location` that loads a GPU's tensors onto the CPU, or None where there is a GPU."""
    return None if torch.cuda.is_available() else lambda storage, place: storage if _place(place) == "cpu" else None


def type_name(name: str) -> str:
    """A name such as "torch.cuda.FloatTensor", without its `.cuda` where there is no GPU."""
    return name.replace(".cuda", "") if _redirects() else name


class _Event:
    def __init__(self, *_: object, **__: object) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = time.perf_counter()

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: "_Event") -> float:
        return (end._time - self._time) * 1000


_ON_THE_CPU: Dict[str, Any] = {
    **{name: getattr(torch, name, None) for name in TENSOR_TYPES},
    **dict.fromkeys(("set_device", "synchronize"), lambda *_, **__: None),
    **dict.fromkeys(("device", "device_of"), lambda *_: contextlib.nullcontext()),
    "current_device": lambda: torch.device("cpu"),
    "get_device_name": lambda *_: "cpu",
    "Event": _Event,
}


def __getattr__(name: str) -> Any:
    """The names of `torch.cuda`."""
    if name not in _ON_THE_CPU:
        raise AttributeError(name)
    return _ON_THE_CPU[name] if _redirects() else getattr(torch.cuda, name)
