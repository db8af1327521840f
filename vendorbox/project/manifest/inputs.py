"""A check's arguments, synthetic inputs and data sets, as the manifest describes them."""

import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, TypeAlias

from vendorbox.errors import nearest
from vendorbox.project.manifest.forms import is_form, parse_form
from vendorbox.project.tables import Table
from vendorbox.runtime.checks import protocol

_FLOATS = ("float16", "bfloat16", "float32", "float64", "complex64")
_DTYPES = (*_FLOATS, "uint8", "int8", "int16", "int32", "int64", "bool")
_TENSOR_KEYS = ("shape", "dtype", "low", "high")


@dataclass(frozen=True)
class SyntheticCall:
    """A call of one of `vendorbox.synthetic`'s helpers."""

    make: str
    options: Mapping[str, Any]


Input: TypeAlias = "SyntheticCall | Sequence[Input] | Mapping[str, Input] | str | float"


def parse_argument(table: Table, key: str) -> Any:
    """Parses one argument of a model's constructor. Only a form makes a table anything but a dict."""
    value = table.values[key]
    if isinstance(value, list):
        items = table.entries(key)
        return [parse_argument(items, each) for each in items.values]
    if not isinstance(value, dict):
        return value
    inner = table.table(key)
    if is_form(value):
        return parse_form(inner, parse_input if protocol.TENSOR in inner else parse_argument)
    return {name: parse_argument(inner, name) for name in value}


def parse_input(table: Table, key: str) -> Input:
    """Parses one input of a model: a tensor, a helper's call, a plain value, or a list or a table of those."""
    value = table.values[key]
    if isinstance(value, list):
        items = table.entries(key)
        return tuple(parse_input(items, each) for each in items.values)
    if not isinstance(value, dict):
        return value  # type: ignore[no-any-return]
    inner = table.table(key)
    if is_form(value):
        return parse_form(inner, parse_input)
    if "make" in inner:
        from vendorbox.runtime.synthetic import IN_MEMORY

        return _parse_call(inner, IN_MEMORY)
    if _means_a_tensor(value):
        return SyntheticCall("tensor", _parse_tensor(inner))
    return {name: parse_input(inner, name) for name in value}


def is_plain_dict(fields: Mapping[str, Any]) -> bool:
    """Whether a table among the inputs reaches the model as a dict."""
    return not (is_form(fields) or "make" in fields or _means_a_tensor(fields))


def _means_a_tensor(fields: Mapping[str, Any]) -> bool:
    """Whether a table describes a tensor. A misspelt one counts, which would otherwise reach the model as a dict."""
    sizes = [
        key
        for key, value in fields.items()
        if isinstance(value, list) and not any(isinstance(each, dict) for each in value)
    ]
    return (
        bool(difflib.get_close_matches("shape", sizes, cutoff=0.75))
        or "dtype" in fields
        or isinstance(fields.get("shape"), int | str)
    )


def parse_data(data: Table) -> dict[str, SyntheticCall]:
    """Parses a check's `data`: the synthetic files to write, by their paths in the box."""
    from vendorbox.runtime.synthetic import ON_DISK

    for name in data.values:
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts or ":" in name:
            raise data.error(name, "must be a path inside the box", 'write it like data."data/train"')
    return {name: _parse_call(data.table(name), ON_DISK) for name in data.values}


def _parse_call(table: Table, helpers: Sequence[Callable[..., object]]) -> SyntheticCall:
    by_name = {helper.__name__: helper for helper in helpers}
    name = table.need("make", str)
    if name not in by_name:
        raise table.error("make", f"cannot be {name!r}", nearest(name, list(by_name), f"use {', '.join(by_name)}"))
    options = replace(table, values={key: value for key, value in table.values.items() if key != "make"})
    if name in ("tensor", "array"):
        return SyntheticCall(name, _parse_tensor(options))
    defaults = {key: each.default for key, each in inspect.signature(by_name[name]).parameters.items()}
    options.allow(defaults.keys() - {"device", "path"})
    if "arrays" in options:
        arrays = options.table("arrays")
        return SyntheticCall(name, {"arrays": {key: _parse_tensor(arrays.table(key)) for key in arrays.values}})
    for key in options.values:
        value = options.get(key, type(defaults[key]))
        if isinstance(value, int | float) and value < 0:
            raise options.error(key, "must not be negative", f"the default is {defaults[key]}")
    return SyntheticCall(name, options.values)


def _parse_tensor(table: Table) -> dict[str, Any]:
    table.allow(_TENSOR_KEYS)
    shape = table.need("shape", list)
    dtype = table.get("dtype", str) or "float32"
    if not all(type(size) is int and size >= 0 for size in shape):
        raise table.error("shape", f"must be a list of sizes, not {shape!r}", "write shape = [2, 3, 32, 32]")
    if dtype not in _DTYPES:
        hint = nearest(dtype, list(_DTYPES), f"use one of {', '.join(_DTYPES)}")
        raise table.error("dtype", f"is not a tensor type: {dtype!r}", hint)
    bound = float if dtype in _FLOATS else int
    low = table.get("low", bound)
    high = table.get("high", bound)
    span = 1 if bound is float else 2
    if low is None:
        low = 0 if high is None or high > 0 else high - span
    if high is None:
        high = max(low, 0) + span
    if not (low < high or (bound is float and low == high)):
        raise table.error("high", f"must be above low, which is {low}", "values are drawn from [low, high)")
    return {"shape": shape, "dtype": dtype, "low": low, "high": high}
