"""Smoke checks, as a box or a recipe declares them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from vendorbox.errors import nearest
from vendorbox.project.manifest.inputs import Input, SyntheticCall, parse_data, parse_input
from vendorbox.project.tables import Table
from vendorbox.runtime.checks.protocol import SKIPPABLE_STEPS

_COMMON_KEYS = ("name", "timeout", "skip", "needs_gpu", "copy")
_KEYS_BY_KIND = {
    "model": ("args", "kwargs", "inputs", "kwinputs", "loss", "target", "multi_gpu", "reference", "tolerance", "data"),
    "script": ("tolerance", "data"),
    "command": ("data", "trains"),
    "import": (),
}


@dataclass(frozen=True, kw_only=True)
class _Check:
    name: str
    timeout: float = 120.0
    skip: tuple[str, ...] = ()
    needs_gpu: bool = False
    copy: tuple[str, ...] = ()  # paths in the box that its scratch copy must have, however large
    tolerance: float | None = None
    data: Mapping[str, SyntheticCall] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ModelCheck(_Check):
    """A check that builds a model, and trains it on synthetic inputs."""

    model: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    inputs: Sequence[Input]
    kwinputs: Mapping[str, Input]
    loss: str | None
    target: "Input | None"
    multi_gpu: Mapping[str, Any] | None  # options for DistributedDataParallel
    reference: str | None

    kind = "model"


@dataclass(frozen=True, kw_only=True)
class ScriptCheck(_Check):
    """A check that runs a script of the project's or of a recipe's."""

    script: Path

    kind = "script"


@dataclass(frozen=True, kw_only=True)
class CommandCheck(_Check):
    """A check that runs a command line, such as the box's training script."""

    command: tuple[str, ...]
    folder: Path
    trains: bool = False  # it fails unless some optimizer takes a step

    kind = "command"


@dataclass(frozen=True, kw_only=True)
class ImportCheck(_Check):
    """A check that only imports modules."""

    modules: tuple[str, ...]

    kind = "import"


Check = ModelCheck | ScriptCheck | CommandCheck | ImportCheck


def parse_checks(box: Table, folder: Path) -> tuple[Check, ...]:
    """Parses a box's `smoke` tables. `folder` is where the paths of scripts start from."""
    checks: dict[str, Check] = {}
    for table in box.tables("smoke"):
        check = _parse_check(table, folder)
        if checks.setdefault(check.name, check) is not check:
            raise table.error("name", f"is `{check.name}` a second time", "give each check its own name")
    return tuple(checks.values())


def _parse_check(table: Table, folder: Path) -> Check:
    kind = _kind_of(table)
    common: dict[str, Any] = {"name": table.get("name", str) or kind, "skip": _skipped(table, kind)}
    common["needs_gpu"] = table.get("needs_gpu", bool) or False
    common["copy"] = _copied(table)
    for key, example in (("timeout", "120"), ("tolerance", "1e-3")):
        if (number := table.get(key, float)) is not None:
            if not 0 < number < 1e6:
                raise table.error(key, "must be a positive number", f"write {key} = {example}")
            common[key] = number
    if "data" in table:
        common["data"] = parse_data(table.table("data"))
    if kind == "model":
        return _parse_model(table, common)
    if kind == "script":
        return ScriptCheck(**common, script=folder / table.need("script", str))
    if isinstance(line := table.values[kind], str) and " " in line:
        raise table.error(kind, "must be a list of words", f"write {kind} = {line.split()}".replace("'", '"'))
    if not (words := table.strings(kind)):
        raise table.error(kind, "is empty", 'write import = ["models.net"], or command = ["train.py"]')
    if kind == "command":
        return CommandCheck(**common, command=words, folder=folder, trains=table.get("trains", bool) or False)
    return ImportCheck(**common, modules=words)


def _kind_of(table: Table) -> str:
    table.allow({*_COMMON_KEYS, *_KEYS_BY_KIND, *(key for keys in _KEYS_BY_KIND.values() for key in keys)})
    kinds = [kind for kind in _KEYS_BY_KIND if kind in table]
    if len(kinds) != 1:
        raise table.error("", "must have exactly one of model, script, command and import", "write one check for each")
    for key in table.values:
        if key not in (*_COMMON_KEYS, *kinds, *_KEYS_BY_KIND[kinds[0]]):
            others = " or ".join(f"`{kind}`" for kind, keys in _KEYS_BY_KIND.items() if key in keys)
            raise table.error(key, f"applies only to a {others} check", f"remove {key}")
    return kinds[0]


def _skipped(table: Table, kind: str) -> tuple[str, ...]:
    known = list(SKIPPABLE_STEPS[kind])
    for name in table.strings("skip"):
        if name not in known:
            otherwise = f"the steps that can be left out are {', '.join(known)}" if known else "remove skip"
            raise table.error("skip", f"cannot hold {name!r}", nearest(name, known, otherwise))
    return table.strings("skip")


def _copied(table: Table) -> tuple[str, ...]:
    for name in table.strings("copy"):
        path = PurePosixPath(name.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts:
            hint = 'write paths inside the box, as in copy = ["checkpoints/latest.pth"]'
            raise table.error("copy", f"cannot hold {name!r}", hint)
    return table.strings("copy")


def _parse_model(table: Table, common: dict[str, Any]) -> ModelCheck:
    loss = table.get("loss", str)
    multi_gpu = table.values.get("multi_gpu")
    if loss is not None and ":" not in loss and "target" not in table:
        raise table.error("loss", "needs a target", 'add target = { shape = [2], dtype = "int64", high = 10 }')
    if loss is None and "target" in table:
        raise table.error("target", "needs a loss", 'add loss = "cross_entropy", or remove target')
    if not isinstance(multi_gpu, dict):
        multi_gpu = {} if table.get("multi_gpu", bool) else None
    inputs, kwinputs = _parse_inputs(table)
    return ModelCheck(
        **common,
        model=_callable(table, "model"),
        args=tuple(table.get("args", list) or ()),
        kwargs=table.get("kwargs", dict) or {},
        inputs=inputs,
        kwinputs=kwinputs,
        loss=loss,
        target=parse_input(table, "target") if "target" in table else None,
        multi_gpu=multi_gpu,
        reference=_callable(table, "reference") if "reference" in table else None,
    )


def _parse_inputs(table: Table) -> tuple[Sequence[Input], Mapping[str, Input]]:
    named = table.table("kwinputs")
    kwinputs = {name: parse_input(named, name) for name in named.values}
    inputs = parse_input(table, "inputs") if "inputs" in table else ()
    if isinstance(inputs, dict):
        return (), {**inputs, **kwinputs}
    if not isinstance(inputs, tuple):
        raise table.error(
            "inputs", "must be a list, with one entry for each argument", "write inputs = [{ shape = [2, 4] }]"
        )
    return inputs, kwinputs


def _callable(table: Table, key: str) -> str:
    name = table.need(key, str)
    if not re.fullmatch(r"\w[\w.-]*:\w[\w.]*", name):
        raise table.error(key, f"must be MODULE:CALLABLE, not {name!r}", f'write {key} = "models.net:Net"')
    return name
