"""Smoke checks, as a box or a recipe declares them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vendorbox.errors import nearest
from vendorbox.project.tables import Table

DEFAULT_TIMEOUT = 120.0

_FLOATS = ("float16", "bfloat16", "float32", "float64", "complex64")
_DTYPES = (*_FLOATS, "uint8", "int8", "int16", "int32", "int64", "bool")
_KEYS_BY_KIND = {"model": ("args", "kwargs", "inputs", "loss", "target"), "script": (), "import": ()}
_PLANNED = ("command", "skip", "multi_gpu", "reference")


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: str
    low: float
    high: float


@dataclass(frozen=True)
class ModelCheck:
    name: str
    timeout: float
    model: str
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    inputs: tuple[TensorSpec, ...] = ()
    loss: str | None = None
    target: TensorSpec | None = None

    kind = "model"


@dataclass(frozen=True)
class ScriptCheck:
    name: str
    timeout: float
    script: Path

    kind = "script"


@dataclass(frozen=True)
class ImportCheck:
    name: str
    timeout: float
    modules: tuple[str, ...]

    kind = "import"


Check = ModelCheck | ScriptCheck | ImportCheck


def parse_checks(box: Table, folder: Path) -> tuple[Check, ...]:
    """`folder` is where the paths of scripts start from."""
    checks: dict[str, Check] = {}
    for table in box.tables("smoke"):
        check = _parse_check(table, folder)
        if checks.setdefault(check.name, check) is not check:
            raise table.error("name", f"is `{check.name}` a second time", "give each check its own name")
    return tuple(checks.values())


def _parse_check(table: Table, folder: Path) -> Check:
    table.allow(["name", "timeout", *_KEYS_BY_KIND, *_KEYS_BY_KIND["model"]], planned=_PLANNED)
    kinds = [kind for kind in _KEYS_BY_KIND if kind in table]
    if len(kinds) != 1:
        raise table.error("", "must have exactly one of model, script and import", "write one check for each")
    kind = kinds[0]
    for key in _KEYS_BY_KIND["model"]:
        if key in table and kind != "model":
            raise table.error(key, "applies only to a `model` check", f"remove {key}")
    name, timeout = table.get("name", str) or kind, table.get("timeout", float)
    if timeout is None:
        timeout = DEFAULT_TIMEOUT
    if not 0 < timeout < 1e6:
        raise table.error("timeout", "must be a positive number of seconds", "write timeout = 120")

    if kind == "script":
        return ScriptCheck(name, timeout, folder / table.need("script", str))
    if kind == "import":
        if not table.strings("import"):
            raise table.error("import", "names no module", 'write import = ["models.net"]')
        return ImportCheck(name, timeout, table.strings("import"))
    model, loss = table.need("model", str), table.get("loss", str)
    if not re.fullmatch(r"\w[\w.-]*:\w[\w.]*", model):
        raise table.error("model", f"must be MODULE:CALLABLE, not {model!r}", 'write model = "models.net:Net"')
    if loss is not None and ":" not in loss and "target" not in table:
        raise table.error("loss", "needs a target", 'add target = { shape = [2], dtype = "int64", high = 10 }')
    if loss is None and "target" in table:
        raise table.error("target", "needs a loss", 'add loss = "cross_entropy", or remove target')
    return ModelCheck(
        name,
        timeout,
        model,
        args=tuple(table.get("args", list) or ()),
        kwargs=table.get("kwargs", dict) or {},
        inputs=tuple(_parse_tensor(spec) for spec in table.tables("inputs")),
        loss=loss,
        target=_parse_tensor(table.table("target")) if "target" in table else None,
    )


def _parse_tensor(table: Table) -> TensorSpec:
    table.allow(["shape", "dtype", "low", "high"])
    shape, dtype = table.need("shape", list), table.get("dtype", str) or "float32"
    if not all(type(size) is int and size >= 0 for size in shape):
        raise table.error("shape", f"must be a list of sizes, not {shape!r}", "write shape = [2, 3, 32, 32]")
    if dtype not in _DTYPES:
        hint = nearest(dtype, list(_DTYPES), f"use one of {', '.join(_DTYPES)}")
        raise table.error("dtype", f"is not a tensor type: {dtype!r}", hint)
    bound = float if dtype in _FLOATS else int
    low, high = table.get("low", bound), table.get("high", bound)
    span = 1 if bound is float else 2
    if low is None:
        low = 0 if high is None or high > 0 else high - span
    if high is None:
        high = max(low, 0) + span
    if not (low < high or (bound is float and low == high)):
        raise table.error("high", f"must be above low, which is {low}", "values are drawn from [low, high)")
    return TensorSpec(tuple(shape), dtype, low, high)
