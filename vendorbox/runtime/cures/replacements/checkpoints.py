"""`torch.load` for files that torch now refuses. Only `load_anything` lets a file run code."""

from __future__ import annotations

import collections
import enum
import importlib
import inspect
import pickle
import zipfile
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from types import SimpleNamespace
from typing import Any, Callable

import torch

from vendorbox.runtime import Upcalls

_NUMPY = [f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")]
_BUILTINS = (
    "set",
    "frozenset",
    "list",
    "dict",
    "tuple",
    "int",
    "float",
    "complex",
    "bytes",
    "bytearray",
    "slice",
    "range",
)
# What a file may call.
_MAKERS = frozenset(
    [
        *(
            f"torch._utils._rebuild_{what}"
            for what in ("tensor", "tensor_v2", "tensor_v3", "parameter", "sparse_tensor")
        ),
        *("torch.Size", "torch.device", "torch.nn.parameter.Parameter", "torch.serialization._get_layout"),
        *("collections.OrderedDict", "collections.Counter", "collections.defaultdict", "_codecs.encode", "numpy.dtype"),
        *_NUMPY,
        *(f"builtins.{name}" for name in _BUILTINS),
    ]
)
_NAMED_ONLY = ("numpy.ndarray", "builtins.object")
_SETTINGS = (
    *("argparse.Namespace", "types.SimpleNamespace", "easydict.EasyDict", "yacs.config.CfgNode", "addict.addict.Dict"),
    *("fvcore.common.config.CfgNode", "munch.Munch", "pathlib.PosixPath", "pathlib.WindowsPath", "collections.deque"),
)
_WITH_CLASSES = (
    "torch.nn.",
    "torch.optim.",
    "torchvision.models.",
    "torchvision.ops.",
    "torchvision.transforms.",
    "omegaconf.",
)


def load_anything(f: Any, *arguments: Any, **options: Any) -> Any:
    """`torch.load` as before 2.6, which lets the file run any code."""
    trusting = {"weights_only": False} if "weights_only" in inspect.signature(torch.load).parameters else {}
    return torch.load(f, *arguments, **{**trusting, **options})


def load_tensors(f: Any, *arguments: Any, **options: Any) -> Any:
    """`torch.load` that also admits arrays and old formats, and no other objects."""
    return _load(_TensorsOnly, f, arguments, options)


def load_objects(f: Any, *arguments: Any, **options: Any) -> Any:
    """`torch.load` that also admits settings, modules and the box's own classes."""
    return _load(_Objects, f, arguments, options)


def _load(unpickler: Any, f: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    position = f.tell() if hasattr(f, "tell") else None
    try:
        return torch.load(f, *arguments, **options)
    except (pickle.UnpicklingError, RuntimeError) as error:
        is_refusal = "weights_only" in str(error) and "weights_only" not in options
        # torch hands a TorchScript archive to the compiler, past any unpickler.
        if not is_refusal or _is_torchscript(f):
            raise
    if position is not None:
        f.seek(position)
    module = SimpleNamespace(
        __name__="pickle", Unpickler=unpickler, load=lambda *given, **named: unpickler(*given, **named).load()
    )
    return torch.load(f, *arguments[:1], **{**options, "weights_only": False, "pickle_module": module})


def _is_torchscript(f: Any) -> bool:
    if not zipfile.is_zipfile(f):
        return False
    with zipfile.ZipFile(f) as archive:
        return any(name.lower().endswith("constants.pkl") for name in archive.namelist())


class _TensorsOnly(pickle._Unpickler):
    """Unpickles tensors, arrays and containers alone.

    It is Python's own unpickler, since only there can a call be refused. A file may name more than it may call.
    """

    stack: list[Any]
    metastack: list[list[Any]]
    advice = "`torch-load-objects` admits settings, modules and the box's own classes"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._callable: list[Any] = []
        self.dispatch = dict(self.dispatch)  # type: ignore[misc]
        self._guard(pickle.REDUCE, lambda: self._check_call(*self.stack[-2:]))
        self._guard(pickle.NEWOBJ, lambda: self._check_new(self.stack[-2]))
        self._guard(pickle.NEWOBJ_EX, lambda: self._check_new(self.stack[-3]))
        for opcode in (pickle.BUILD, pickle.APPEND):
            self._guard(opcode, lambda: self._check_filling(self.stack[-2]))
        for opcode in (pickle.APPENDS, pickle.ADDITEMS):
            self._guard(opcode, lambda: self._check_filling(self.metastack[-1][-1]))

    def _guard(self, opcode: bytes, check: Callable[[], None]) -> None:
        original = self.dispatch[opcode[0]]

        def guarded(unpickler: Any) -> None:
            check()
            original(unpickler)

        self.dispatch[opcode[0]] = guarded

    def find_class(self, module: str, name: str) -> Any:
        module, name = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
        full = f"{module}.{name}"
        if full in _MAKERS:
            self._callable.append(getattr(importlib.import_module(module), name))
            return self._callable[-1]
        is_torchs = module == "torch" and (
            name.endswith("Storage") or isinstance(getattr(torch, name, None), torch.dtype)
        )
        if is_torchs or full in _NAMED_ONLY:
            return getattr(importlib.import_module(module), name)
        return self._other(module, name)

    def _other(self, module: str, name: str) -> Any:
        raise self._refusal(f"holds {module}.{name}")

    def _refusal(self, what: str) -> Exception:
        return pickle.UnpicklingError(f"the checkpoint {what}, which is refused as under weights_only; {self.advice}")

    def _check_call(self, function: Any, arguments: Any = ()) -> None:
        if not any(function is each for each in self._callable):
            raise self._refusal(f"calls {function!r}")
        if function is collections.defaultdict and arguments and arguments[0] is not None:
            self._check_call(arguments[0])

    def _check_new(self, cls: Any) -> None:
        self._check_call(cls)

    def _instantiate(self, cls: Any, arguments: Any) -> None:
        self._check_call(cls, arguments)
        self.stack.append(cls(*arguments))

    def _check_filling(self, target: Any) -> None:
        """Refuses to fill a class, a function, or an object with forged methods.

        pickle looks these methods up on the instance, where the file may have put something else.
        """
        methods = (getattr(target, name, None) for name in ("__setstate__", "append", "extend", "add", "update"))
        is_forged = any(callable(each) and getattr(each, "__self__", None) is not target for each in methods)
        if is_forged or isinstance(target, type) or inspect.isroutine(target):
            raise self._refusal(f"changes what a {type(target).__name__} does")


class _Objects(_TensorsOnly):
    """Also unpickles settings, modules and the box's own classes.

    Instances are made without their constructors, except for containers and settings.
    """

    advice = "`torch-load-any` admits everything, and lets the file run code"

    def _check_new(self, cls: Any) -> None:
        if cls.__module__ == "numpy":  # whose `__new__` is a whole constructor
            self._check_call(cls)

    def _other(self, module: str, name: str) -> Any:
        if f"{module}.{name}" == "copyreg._reconstructor":
            self._callable.append(_reconstruct)
            return _reconstruct
        if module.startswith("torch.nn.backends."):  # whole models from before 1.3 name their back end
            self._callable.append(dict)
            return dict
        own = Upcalls.name_in_nearest_box(module)
        is_setting = f"{module}.{name}" in _SETTINGS
        if not (own or is_setting or module == "__main__" or module.startswith(_WITH_CLASSES)):
            return super()._other(module, name)
        found = getattr(importlib.import_module(own or module), name)
        # What a module has merely imported, such as Popen, is not its own.
        home = str(getattr(found, "__module__", ""))
        if not (is_setting or home == (own or module) or home.startswith(_WITH_CLASSES)):
            return super()._other(module, name)
        if not (isinstance(found, type) or module == "torch.nn.functional"):
            return super()._other(module, name)
        if is_setting or (isinstance(found, type) and issubclass(found, (dict, enum.Enum))):
            self._callable.append(found)
        return found


def _reconstruct(cls: Any, base: Any, state: Any) -> Any:
    if base not in (object, dict, list):
        raise pickle.UnpicklingError(f"the checkpoint calls {base!r}, which is refused as under weights_only")
    instance = base.__new__(cls)
    if base is not object:
        base.__init__(instance, state)
    return instance
