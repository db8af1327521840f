"""The process-wide settings that research code changes as it is imported: how to read and to set each."""

from __future__ import annotations

import signal
import sys

from vendorbox.runtime.import_locks import is_loading as is_loading
from vendorbox.runtime.quiet import QuietThread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Setting:
    """One process-wide setting.

    `read` and `write` take the module. `box_may_need` marks one whose loss the box's later code could feel.
    """

    def __init__(
        self,
        label: str,
        module: str,
        read: Callable[[Any], Any],
        write: Callable[[Any, Any], object],
        *,
        box_may_need: bool = False,
    ) -> None:
        self.label = label
        self.module = module
        self.read = read
        self.write = write
        self.box_may_need = box_may_need

    def describe(self, before: Any, after: Any) -> list[str]:
        """What a report calls each part of the change."""
        return [self.label]

    def revert(self, before: Any, after: Any) -> None:
        """Takes back the change from `before` to `after`."""
        with QuietThread():  # some of torch's setters are deprecated
            self.write(sys.modules[self.module], before)


class _ListSetting(Setting):
    """A list. What libraries have added since stays in it."""

    def revert(self, before: Any, after: Any) -> None:
        module = sys.modules[self.module]
        self.write(module, [entry for entry in self.read(module) if entry not in after] + before)


class _BuiltinsSetting(Setting):
    """The builtins. New ones stay: they hide nothing, and the box's functions will look for them."""

    def _changed(self, before: Any, after: Any) -> dict[Any, Any]:
        return {key: value for key, value in before.items() if after.get(key) is not value}

    def describe(self, before: Any, after: Any) -> list[str]:
        return [self.label.format(key) for key in self._changed(before, after)]

    def revert(self, before: Any, after: Any) -> None:
        self.write(sys.modules[self.module], self._changed(before, after))


def _attribute(module: str, path: str, *, box_may_need: bool = False) -> Setting:
    *owners, last = path.split(".")

    def owner(found: Any) -> Any:
        for name in owners:
            found = getattr(found, name)
        return found

    def write(found: Any, value: Any) -> None:
        setattr(owner(found), last, value)

    return Setting(f"{module}.{path}", module, lambda m: getattr(owner(m), last), write, box_may_need=box_may_need)


def _functions(label: str, module: str, getter: str, setter: str, *, box_may_need: bool = False) -> Setting:
    def write(found: Any, value: Any) -> None:
        getattr(found, setter)(value)

    return Setting(label, module, lambda m: getattr(m, getter)(), write, box_may_need=box_may_need)


def _signal(name: str) -> Setting:
    number = getattr(signal, name)

    def write(_: Any, handler: Any) -> None:
        signal.signal(number, handler)

    return Setting(f"the {name} handler", "signal", lambda _: signal.getsignal(number), write)


def _write_path(_: Any, entries: list[str]) -> None:
    sys.path[:] = entries


def _read_filters(warnings: Any) -> list[Any]:
    return [each for each in warnings.filters[:] if type(each[3]) is not QuietThread]


def _write_filters(warnings: Any, filters: list[Any]) -> None:
    warnings.resetwarnings()  # also makes it forget which warnings it has shown
    warnings.filters[:] = filters


def _write_handlers(logging: Any, handlers: list[Any]) -> None:
    logging.root.handlers = handlers
    for handler in handlers:  # `force=True` and dictConfig close them; a file opens again when it is next used
        if isinstance(handler, logging.FileHandler) and handler.stream is None:
            handler.mode = "a"
            handler._closed = False


def _read_handler_settings(logging: Any) -> list[tuple[Any, ...]]:
    return [(handler, handler.level, handler.formatter) for handler in logging.root.handlers]


def _write_handler_settings(_: Any, handlers: list[tuple[Any, ...]]) -> None:
    for handler, level, formatter in handlers:
        handler.level = level
        handler.formatter = formatter


def _read_disabled(logging: Any) -> list[Any]:
    return [each for each in list(logging.root.manager.loggerDict.values()) if getattr(each, "disabled", False)]


def _write_disabled(logging: Any, disabled: list[Any]) -> None:
    for logger in _read_disabled(logging):
        logger.disabled = logger in disabled


def _write_tensor_type(torch: Any, value: tuple[Any, str]) -> None:
    dtype, device = value
    if torch._C._get_default_device() != device:
        torch.set_default_tensor_type("torch.cuda.FloatTensor" if device == "cuda" else "torch.FloatTensor")
    torch.set_default_dtype(dtype)


def _write_default_device(torch: Any, context: Any) -> None:
    torch.set_default_device(context and context.device)


_SETTINGS = (
    Setting("the working directory", "os", lambda os: os.getcwd(), lambda os, path: os.chdir(path), box_may_need=True),
    _BuiltinsSetting("the builtin {}", "builtins", lambda m: vars(m).copy(), lambda m, names: vars(m).update(names)),
    _ListSetting("sys.path", "sys", lambda sys: sys.path[:], _write_path),
    *(_attribute("sys", name) for name in ("stdout", "stderr", "excepthook")),
    _functions("the recursion limit", "sys", "getrecursionlimit", "setrecursionlimit", box_may_need=True),
    *map(_signal, ("SIGINT", "SIGTERM")),
    _ListSetting("the warning filters", "warnings", _read_filters, _write_filters),
    _ListSetting("the root logger", "logging", lambda m: m.root.handlers[:], _write_handlers),
    Setting("the root logger", "logging", _read_handler_settings, _write_handler_settings),
    Setting("the loggers that are disabled", "logging", _read_disabled, _write_disabled),
    Setting("the root logger", "logging", lambda m: m.root.level, lambda m, level: m.root.setLevel(level)),
    Setting("logging.disable", "logging", lambda m: m.root.manager.disable, lambda m, level: m.disable(level)),
    Setting(
        "multiprocessing's start method",
        "multiprocessing",
        lambda m: m.get_start_method(allow_none=True),
        lambda m, method: m.set_start_method(method, force=True),
        box_may_need=True,
    ),
    Setting("NumPy's print options", "numpy", lambda m: m.get_printoptions(), lambda m, v: _set_printoptions(m, v)),
    Setting("NumPy's error handling", "numpy", lambda m: m.geterr(), lambda m, handling: m.seterr(**handling)),
    *(_attribute("torch", f"backends.cudnn.{name}") for name in ("benchmark", "deterministic", "enabled")),
    # Reverted from the last to the first: the older switches also move the newer ones.
    *(
        _attribute("torch", f"backends.{name}fp32_precision", box_may_need=True)
        for name in ("cuda.matmul.", "cudnn.conv.", "cudnn.rnn.", "mkldnn.matmul.", "cudnn.", "")
    ),
    _attribute("torch", "backends.cudnn.allow_tf32", box_may_need=True),
    _attribute("torch", "backends.cuda.matmul.allow_tf32", box_may_need=True),
    _functions(
        "torch's matmul precision",
        "torch",
        "get_float32_matmul_precision",
        "set_float32_matmul_precision",
        box_may_need=True,
    ),
    Setting(
        "torch's default tensor type",
        "torch",
        lambda torch: (torch.get_default_dtype(), torch._C._get_default_device()),
        _write_tensor_type,
        box_may_need=True,
    ),
    _functions("torch's anomaly detection", "torch", "is_anomaly_enabled", "set_anomaly_enabled"),
    _functions("torch's sharing strategy", "torch.multiprocessing", "get_sharing_strategy", "set_sharing_strategy"),
    *(
        _functions("torch's attention kernels", "torch.backends.cuda", f"{kind}_sdp_enabled", f"enable_{kind}_sdp")
        for kind in ("flash", "mem_efficient", "math")
    ),
    _functions("torch's threads", "torch", "get_num_threads", "set_num_threads"),
    _functions(
        "torch's deterministic algorithms",
        "torch",
        "are_deterministic_algorithms_enabled",
        "use_deterministic_algorithms",
    ),
    Setting(
        "torch's print options",
        "torch._tensor_str",
        lambda m: vars(m.PRINT_OPTS).copy(),
        lambda m, options: setattr(m.PRINT_OPTS, "__dict__", options),
    ),
    # `dict.get`, since asking matplotlib for its back end makes it choose one.
    Setting(
        "matplotlib's back end",
        "matplotlib",
        lambda m: dict.get(m.rcParams, "backend"),
        lambda m, backend: _set_backend(m, backend),
    ),
)

# Each thread has these for itself, and starts with this value.
_PER_THREAD = {
    _functions("torch's gradient mode", "torch", "is_grad_enabled", "set_grad_enabled"): True,
    Setting(
        "torch's default device",
        "torch",
        lambda torch: getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None),
        _write_default_device,
    ): None,
}


def _set_printoptions(numpy: Any, options: dict[str, Any]) -> None:
    numpy.set_printoptions(**options)


def _set_backend(matplotlib: Any, backend: Any) -> None:
    if isinstance(backend, str):
        matplotlib.use(backend)
    else:  # none had been chosen yet
        dict.__setitem__(matplotlib.rcParams, "backend", backend)


_BY_MODULE: dict[str, list[Setting]] = {}
for _setting in _SETTINGS:
    _BY_MODULE.setdefault(_setting.module, []).append(_setting)


def read_all() -> dict[Setting, Any]:
    """The present value of each process-wide setting whose module is loaded."""
    return _read(_BY_MODULE)


def read_for_thread() -> dict[Setting, Any]:
    """The present value of each setting that this thread has for itself."""
    return {**_PER_THREAD, **_read({"torch": list(_PER_THREAD)})}


def _read(by_module: dict[str, list[Setting]]) -> dict[Setting, Any]:
    values = {}
    for name, settings in by_module.items():
        module = sys.modules.get(name)
        if module is not None and not is_loading(module):
            if name == "torch":
                with QuietThread():  # a release may warn when its older switches are so much as read
                    values.update(_read_module(module, settings))
            else:
                values.update(_read_module(module, settings))
    return values


def _read_module(module: Any, settings: list[Setting]) -> dict[Setting, Any]:
    values = {}
    for setting in settings:
        try:
            values[setting] = setting.read(module)
        except (AttributeError, AssertionError, RuntimeError, OSError):
            pass  # this release has no such setting. torch 2.1 says so with an AssertionError
    return values


def changes_since(baseline: dict[Setting, Any]) -> list[tuple[Setting, Any, Any]]:
    """The settings that differ from the baseline, each with its value before and after."""
    return _changes(baseline, read_all())


def changes_in_thread_since(baseline: dict[Setting, Any]) -> list[tuple[Setting, Any, Any]]:
    """The same for a baseline from `read_for_thread`."""
    return _changes(baseline, read_for_thread())


def _changes(baseline: dict[Setting, Any], now: dict[Setting, Any]) -> list[tuple[Setting, Any, Any]]:
    if _same(now, baseline):
        return []
    return [(each, old, now[each]) for each, old in baseline.items() if each in now and not _same(old, now[each])]


def _same(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except (ValueError, RuntimeError):  # an array among the builtins
        return False
