"""torch's switches that hold for a whole process and bear on its numbers: the default dtype, precision, determinism."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, Callable

from vendorbox.runtime.bridge.errors import CannotCross

# By what users call it: its reader and its writer in `torch._C`, and the values that a torch without it acts upon.
# The first of those is today's default. A switch crosses only once it has been moved, so a box keeps its own defaults.
_SWITCHES: dict[str, tuple[str, str, tuple[Any, ...]]] = {
    "backends.cudnn.enabled": ("_get_cudnn_enabled", "_set_cudnn_enabled", (True,)),
    "backends.cudnn.benchmark": ("_get_cudnn_benchmark", "_set_cudnn_benchmark", (False,)),
    "backends.cudnn.deterministic": ("_get_cudnn_deterministic", "_set_cudnn_deterministic", (False,)),
    "backends.mkldnn.enabled": ("_get_mkldnn_enabled", "_set_mkldnn_enabled", (True, False)),
    "backends.mkldnn.deterministic": ("_get_mkldnn_deterministic", "_set_mkldnn_deterministic", (False,)),
    "backends.cudnn.allow_tf32": ("_get_cudnn_allow_tf32", "_set_cudnn_allow_tf32", (True, False)),
    "backends.cuda.matmul.allow_tf32": ("_get_cublas_allow_tf32", "_set_cublas_allow_tf32", (False,)),
    "set_float32_matmul_precision": ("_get_float32_matmul_precision", "_set_float32_matmul_precision", ("highest",)),
    **{
        f"backends.cuda.enable_{kind}_sdp": (f"_get_{kind}_sdp_enabled", f"_set_sdp_use_{kind}", (True, False))
        for kind in ("flash", "mem_efficient", "math", "cudnn")
    },
}
_REDUCTIONS = ("fp16", "bf16")
# The newer form of the switches for TF32, from the most general to the most particular.
_PRECISIONS = (
    *(("generic", "all"), ("cuda", "all"), ("mkldnn", "all")),
    *((backend, operation) for backend in ("cuda", "mkldnn") for operation in ("matmul", "conv", "rnn")),
)
_DTYPE = "set_default_dtype"
_TENSOR_TYPE = "set_default_tensor_type"
_DETERMINISM = "use_deterministic_algorithms"
_ANOMALIES = "autograd.set_detect_anomaly"
_LOADER = "utils.data.get_worker_info"  # by which an iterable dataset takes its share
_UNREADABLE = "unreadable"
_UNKNOWN = object()


def _precision_name(backend: str, operation: str) -> str:
    owner = "cudnn" if backend == "cuda" and operation != "matmul" else backend
    return ".".join(each for each in ("backends", owner, operation, "fp32_precision") if each not in ("generic", "all"))


def _reduction_name(kind: str) -> str:
    return f"backends.cuda.matmul.allow_{kind}_reduced_precision_reduction"


_HARMLESS: dict[str, tuple[Any, ...]] = {
    _TENSOR_TYPE: ("cpu",),
    _DTYPE: ("torch.float32",),
    _LOADER: (None,),
    _DETERMINISM: (0,),
    _ANOMALIES: (False, True),
    **{name: values for name, (_, _, values) in _SWITCHES.items()},
    **{_reduction_name(kind): (True, False) for kind in _REDUCTIONS},
    **{_precision_name(*each): ("none", "ieee") for each in _PRECISIONS},
    **{_precision_name("cuda", each): ("tf32", "none", "ieee") for each in ("conv", "rnn")},
}
# These are slow to read. From their defaults, any move that matters changes an older switch, or makes it unreadable.
_SHOWN_BY_OLDER = frozenset(_precision_name(*each) for each in _PRECISIONS[:-2])


class Switches:
    """Notices which switches of this process have been moved, and moves those that the other process has."""

    def __init__(self, torch: Any, *, is_lab: bool, is_cpu_only: bool) -> None:
        self._torch = torch
        self._readers: dict[str, Callable[[], Any]] = {}
        self._writers: dict[str, Callable[[Any], object]] = {}
        self._is_cpu_only = is_cpu_only
        self._find()
        self._lacking: dict[str, Any] = {}
        self._agreed = [_HARMLESS[name][0] for name in self._readers] if is_lab else self._read()
        self._moved: set[str] = set()
        self._quick = [read for name, read in self._readers.items() if name not in _SHOWN_BY_OLDER]
        self._at_rest: list[Any] | None = None  # what the quick readers give while no switch is moved

    def _find(self) -> None:
        torch, core = self._torch, self._torch._C

        def add(name: str, read: Any, write: Any) -> None:
            if read is not None and write is not None:
                self._readers[name], self._writers[name] = read, write

        if not self._is_cpu_only:
            add(_TENSOR_TYPE, getattr(core, "_get_default_device", None), self._set_tensor_type)
        add(_DTYPE, lambda: str(torch.get_default_dtype()), self._set_dtype)
        loaders = sys.modules.get("torch.utils.data._utils.worker")
        if hasattr(loaders, "_worker_info"):
            add(_LOADER, functools.partial(_loader_worker, loaders), functools.partial(_set_loader_worker, loaders))
        add(_ANOMALIES, torch.is_anomaly_enabled, torch.set_anomaly_enabled)
        if hasattr(core, "_get_deterministic_algorithms"):
            add(_DETERMINISM, self._determinism, self._set_determinism)
        for name, (reader, writer, _) in _SWITCHES.items():
            add(name, getattr(core, reader, None), getattr(core, writer, None))
        for kind in _REDUCTIONS:
            attribute = _reduction_name(kind).rpartition(".")[2]
            if hasattr(core, f"_get_cublas_{attribute}"):
                read = functools.partial(_first_of, getattr(core, f"_get_cublas_{attribute}"))
                add(_reduction_name(kind), read, functools.partial(setattr, torch.backends.cuda.matmul, attribute))
        if hasattr(core, "_get_fp32_precision_getter"):
            for place in _PRECISIONS:
                read = functools.partial(core._get_fp32_precision_getter, *place)
                add(_precision_name(*place), read, functools.partial(core._set_fp32_precision_setter, *place))

    def _set_dtype(self, name: str) -> None:
        self._torch.set_default_dtype(getattr(self._torch, name.rpartition(".")[2]))

    def _set_tensor_type(self, device: str) -> None:
        dtype = self._torch.get_default_dtype()
        self._torch.set_default_tensor_type("torch.cuda.FloatTensor" if device == "cuda" else "torch.FloatTensor")
        self._torch.set_default_dtype(dtype)

    def _determinism(self) -> int:
        """0 for off, 1 for warnings, 2 for errors."""
        core = self._torch._C
        if not core._get_deterministic_algorithms():
            return 0
        return 1 if getattr(core, "_get_deterministic_algorithms_warn_only", bool)() else 2

    def _set_determinism(self, level: int) -> None:
        can_warn = hasattr(self._torch._C, "_get_deterministic_algorithms_warn_only")
        self._torch._C._set_deterministic_algorithms(level > 0, **({"warn_only": level == 1} if can_warn else {}))

    def _read(self) -> list[Any]:
        try:
            return [read() for read in self._readers.values()]
        except RuntimeError:
            return [_value_of(read) for read in self._readers.values()]

    def _glance(self) -> list[Any] | None:
        try:
            return [read() for read in self._quick]
        except RuntimeError:
            return None

    def changes(self) -> dict[str, Any]:
        """The switches that the other process lacks, by name. From now on they count as sent."""
        if self._at_rest is not None and self._glance() == self._at_rest:
            return {}
        now = self._read()
        is_at_rest = all(value in _HARMLESS[name] for name, value in zip(self._readers, now) if name in _SHOWN_BY_OLDER)
        self._at_rest = self._glance() if is_at_rest else None
        if now == self._agreed:
            return {}
        before, self._agreed = self._agreed, now
        self._moved.update(name for name, old, new in zip(self._readers, before, now) if old != new)
        # All that were ever moved, since writing one of the older switches moves newer ones too.
        return {name: value for name, value in zip(self._readers, now) if name in self._moved and value != _UNREADABLE}

    def forget(self) -> None:
        """Makes the next changes hold every switch that has been moved."""
        self._at_rest = None
        self._agreed = [_UNKNOWN if name in self._moved else old for name, old in zip(self._readers, self._agreed)]

    def apply(self, changes: dict[str, Any]) -> None:
        """Moves the switches as the other process has."""
        has_precision = changes.get("set_float32_matmul_precision", "highest") != "highest"
        for name, value in changes.items():
            if name in self._writers:
                if _value_of(self._readers[name]) != value:
                    self._writers[name](value)
            elif value in _HARMLESS[name] or (has_precision and name.endswith("matmul.fp32_precision")):
                self._lacking.pop(name, None)  # the older switch stands for the newer
            elif name != _TENSOR_TYPE or not self._is_cpu_only:
                self._lacking[name] = value
        self._agreed, self._at_rest = self._read(), None

    def require_all(self, box: str) -> None:
        """Raises if the other process has moved a switch that this torch lacks."""
        for name in self._lacking:
            raise CannotCross(
                f"`torch.{name}` is in force, and a call to or from box `{box}` cannot follow it: "
                f"torch {self._torch.__version__} has no such setting",
                hint="put it back to its default around the call",
            )


def _loader_worker(loaders: Any) -> tuple[int, ...] | None:
    worker = loaders._worker_info
    return None if worker is None else (worker.id, worker.num_workers, worker.seed)


def _set_loader_worker(loaders: Any, worker: tuple[int, ...] | None) -> None:
    loaders._worker_info = worker and types.SimpleNamespace(**dict(zip(("id", "num_workers", "seed"), worker)))


def _first_of(read: Callable[[], Any]) -> Any:
    value = read()
    return value[0] if type(value) is tuple else value


def _value_of(read: Callable[[], Any]) -> Any:
    try:
        return read()
    except RuntimeError:  # torch refuses to read an older switch once a newer one contradicts it
        return _UNREADABLE
