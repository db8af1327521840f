"""From a value that a script gave a model to the description that a check can hold."""

from __future__ import annotations

import argparse
import dataclasses
import enum
import functools
import inspect
import math
import os
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any, Callable

import torch

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.descriptions import NONE, UNKNOWN, tensor
from vendorbox.runtime.checks.finding.signatures import VARIADIC, parameters_of
from vendorbox.runtime.checks.finding.tracing.unknown import Unknown
from vendorbox.runtime.privacy import holds_secret, is_secret_option
from vendorbox.runtime.redaction import Redactor

_DEEPEST = 12
_LONGEST = 400  # entries of a list or a table; more are data
_LONGEST_TEXT = 500
_SMALL_TENSOR = 32  # elements, which are written out


class Describer:
    """Describes values. `plain_name` gives a module's name in the box, and `module` describes a network.

    `arrays` describes the tensors of a batch. Without it they are arguments, whose values may matter.
    """

    def __init__(
        self,
        folder: str,
        plain_name: Callable[[str], str],
        module: Callable[[Any], Any],
        arrays: Callable[[Any], Any] | None = None,
    ) -> None:
        self._arrays = arrays
        self._folder = os.path.join(folder, "")
        self._plain_name = plain_name
        self._module = module
        self._redactor = Redactor(keep_lines=False)

    def call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
        """The `args` and `kwargs` of a call, by name where that can be, and without those at their defaults."""
        parameters = parameters_of(function)
        by_place = [each for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
        if len(args) <= len(by_place) and not any(each.kind == each.POSITIONAL_ONLY for each in parameters):
            kwargs = {**dict(zip((each.name for each in by_place), args)), **kwargs}
            args = ()
        defaults = {each.name: self.value(each.default, depth + 1) for each in parameters if each.name in kwargs}
        described = self.table(kwargs, depth + 1)
        return {
            "args": [self.value(each, depth + 1) for each in args],
            "kwargs": {name: each for name, each in described.items() if each == UNKNOWN or each != defaults.get(name)},
        }

    def name(self, thing: Any) -> str | None:
        """`MODULE:NAME` of a class or a function. None if it cannot be imported."""
        name = getattr(thing, "__name__", None)
        # A decorator may have put a subclass from its own module in the place of a class.
        homes = [getattr(each, "__module__", None) for each in getattr(thing, "__mro__", [thing])]
        for home in ("torch", "torch.nn", "torch.nn.functional", *homes):
            if home and name and vars(sys.modules.get(home, ModuleType(""))).get(name) is thing:
                return f"{self._plain_name(home)}:{name}"
        return None

    def value(self, value: Any, depth: int = 0) -> Any:
        """A value's description, or `UNKNOWN`."""
        try:
            return UNKNOWN if depth > _DEEPEST or isinstance(value, Unknown) else self._value(value, depth + 1)
        except Exception:  # a box's objects may raise at any touch
            return UNKNOWN

    def _value(self, value: Any, depth: int) -> Any:
        if value is None:
            return NONE
        if isinstance(value, enum.Enum):
            return self._named(type(value), lambda name: {protocol.OBJECT: f"{name}.{value.name}"})
        if isinstance(value, (str, os.PathLike)):
            return self._text(os.fspath(value))
        for kind in (bool, int, float):
            if isinstance(value, kind):
                return UNKNOWN if math.isnan(value) or (kind is int and abs(value) >= 2**63) else kind(value)
        if isinstance(value, torch.device):
            return protocol.DEVICE_MARK
        if isinstance(value, torch.dtype):
            return {protocol.OBJECT: str(value).replace(".", ":")}
        if isinstance(value, torch.nn.Module):
            return self._module(value)
        if isinstance(value, ModuleType):
            return {protocol.OBJECT: self._plain_name(value.__name__)}
        if isinstance(value, functools.partial):
            kwargs = {key: self.value(each, depth) for key, each in value.keywords.items()}
            args = [self.value(each, depth) for each in (value.func, *value.args)]
            return {protocol.CALL: "functools:partial", "args": args, "kwargs": kwargs}
        if isinstance(value, type) or inspect.isroutine(value):
            return self._named(value, lambda name: {protocol.OBJECT: name})
        if hasattr(type(value), "tolist") and hasattr(value, "shape"):
            return self._array(value)
        return self._container(value, depth)

    def _named(self, thing: Any, describe: Callable[[str], Any]) -> Any:
        name = self.name(thing)
        return describe(name) if name else UNKNOWN

    def _text(self, text: str) -> Any:
        """A text, unless it would put a secret or one of this machine's paths into the manifest."""
        text = text.replace(self._folder, "").encode().decode()  # which raises for what TOML cannot hold
        if text in ("cpu", "cuda", "cuda:0"):
            return protocol.DEVICE_MARK
        is_local = os.path.isabs(text) or any(os.environ.get(name, "\0") in text for name in ("HOME", "TMPDIR"))
        is_secret = self._redactor.text(text) != text or holds_secret(text.encode())
        return UNKNOWN if is_local or is_secret or len(text) > _LONGEST_TEXT else text

    def _array(self, value: Any) -> Any:
        is_torchs = isinstance(value, torch.Tensor)
        if not is_torchs and not value.shape:
            return self.value(value.item())
        if is_torchs and self._arrays:
            return self._arrays(value)
        if functools.reduce(int.__mul__, value.shape, 1) <= _SMALL_TENSOR:
            return {protocol.CALL: "torch:tensor" if is_torchs else "numpy:array", "args": [value.tolist()]}
        drawn = {protocol.TENSOR: like(torch.as_tensor(value))}
        return drawn if is_torchs else {protocol.CALL: "numpy:asarray", "args": [drawn]}

    def _container(self, value: Any, depth: int) -> Any:
        kind = type(value)
        is_named_tuple = isinstance(value, tuple) and hasattr(value, "_fields")
        if is_named_tuple or dataclasses.is_dataclass(value):
            names = value._fields if is_named_tuple else [each.name for each in dataclasses.fields(value) if each.init]
            fields = {name: getattr(value, name) for name in names}
            if self.name(kind):
                return {protocol.CALL: self.name(kind), **self.call(kind, (), fields, depth)}
            return {protocol.NAMESPACE: self.table(fields, depth)}
        if isinstance(value, (Sequence, set, frozenset)):
            items = [self.value(each, depth) for each in value] if len(value) <= _LONGEST else None
            return UNKNOWN if items is None else {protocol.TUPLE: items} if isinstance(value, tuple) else items
        if hasattr(kind, "to_diff_dict") and self.name(kind):  # a Hugging Face config
            return {protocol.CALL: self.name(kind), "kwargs": self.table(value.to_diff_dict(), depth)}
        if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):
            return self._mapping(value, depth)
        return self._object(value, depth)

    def _mapping(self, value: Any, depth: int) -> Any:
        keys = list(value.keys())
        if len(keys) > _LONGEST:
            return UNKNOWN
        if not all(isinstance(key, str) for key in keys):
            return {protocol.PAIRS: [[self.value(key), self.value(value[key], depth)] for key in keys]}
        table = {}
        for key in keys:
            try:
                table.update(self.table({key: value[key]}, depth))
            except Exception:  # such as a value that OmegaConf says is missing
                table[key] = UNKNOWN
        if type(value).__module__ in ("builtins", "collections"):
            return table
        # The form covers the tables inside it too.
        inner = {
            key: each.get(protocol.ATTRDICT, each) if isinstance(each, dict) else each for key, each in table.items()
        }
        return {protocol.ATTRDICT: inner}

    def _object(self, value: Any, depth: int) -> Any:
        kind = type(value)
        own = {name: each for name, each in vars(value).items() if not name.startswith("_")}
        wanted = [each for each in parameters_of(kind) if each.kind not in VARIADIC]
        has_methods = any(inspect.isfunction(each) and name[0] != "_" for name, each in inspect.getmembers(kind))
        keeps_its_arguments = all(each.name in own or each.default is not each.empty for each in wanted)
        if has_methods and self.name(kind) and keeps_its_arguments and (wanted or not own):
            fields = {each.name: own[each.name] for each in wanted if each.name in own}
            return {protocol.CALL: self.name(kind), **self.call(kind, (), fields, depth)}
        if not isinstance(value, (argparse.Namespace, SimpleNamespace)):
            shared = {name: each for name, each in inspect.getmembers(kind) if name[0] != "_" and not callable(each)}
            own = {**{name: getattr(value, name, None) for name in shared}, **own}
        return {protocol.NAMESPACE: self.table(own, depth)}

    def table(self, values: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
        """The descriptions of named values, but for secrets."""
        return {
            name: UNKNOWN if is_secret_option(name, each) else self.value(each, depth) for name, each in values.items()
        }


def like(example: Any) -> dict[str, Any]:
    """Synthetic data with a tensor's shape, type and range."""
    if example.layout != torch.strided and example.dim() == 2:
        rows, columns = example.shape
        return {
            "make": "sparse_matrix",
            "options": {"rows": rows, "columns": columns, "density": min(0.2, 4 / columns)},
        }
    dtype = str(example.dtype).replace("torch.", "")
    if example.is_floating_point() or dtype == "bool" or not example.numel():
        is_constant = example.numel() > 1 and bool((example == 1).all())
        return tensor(
            example.shape, dtype.replace("bfloat16", "float32").replace("float16", "float32"), int(is_constant)
        )
    return tensor(example.shape, dtype, int(example.min()), int(example.max()) + 1)
