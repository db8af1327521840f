"""Smoke checks, as a box or a recipe declares them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from vendorbox.errors import nearest
from vendorbox.project.manifest.forms import callable_name, is_form
from vendorbox.project.manifest.inputs import Input, SyntheticCall, parse_argument, parse_data, parse_input
from vendorbox.project.tables import Table
from vendorbox.runtime.checks.protocol import SKIPPABLE_STEPS, is_in_output

_COMMON_KEYS = ("name", "timeout", "skip", "needs_gpu", "copy")
_TRAINING_KEYS = (
    "method",
    "loss",
    "target",
    "multi_gpu",
    "process_group",
    "random_weights",
    "argv",
    "seed",
    "tolerance",
    "data",
)
_KEYS_BY_KIND = {
    "model": (
        "args",
        "kwargs",
        "pick",
        "attributes",
        "inputs",
        "kwinputs",
        "reference",
        "definitions_only",
        *_TRAINING_KEYS,
    ),
    "function": _TRAINING_KEYS,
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

    model: str  # MODULE:CALLABLE in the box, or the name of a function in `file`
    file: Path | None = None  # the lab's own, whose function gives the inputs too
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    pick: str | None = None  # the way to the model in what the callable returns
    attributes: Mapping[str, Any] = field(default_factory=dict)  # to set once it is built
    method: str | None = None  # to call in place of `forward`
    inputs: Sequence[Input] = ()
    kwinputs: Mapping[str, Input] = field(default_factory=dict)
    loss: str | None = None
    target: "Input | None" = None
    multi_gpu: Mapping[str, Any] | None = None  # options for DistributedDataParallel
    reference: str | None = None
    process_group: bool = False
    random_weights: bool = False
    definitions_only: bool = False
    argv: tuple[str, ...] = ()
    seed: int = 0  # of the weights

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
        return _parse_model(table, {**common, **_parse_training(table)})
    if kind == "function":
        return _parse_function(table, folder, {**common, **_parse_training(table)})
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
        problem = "must have exactly one of model, function, script, command and import"
        raise table.error("", problem, "write one check for each")
    for key in table.values:
        if key not in (*_COMMON_KEYS, *kinds, *_KEYS_BY_KIND[kinds[0]]):
            others = " or ".join(f"`{kind}`" for kind, keys in _KEYS_BY_KIND.items() if key in keys)
            raise table.error(key, f"applies only to a {others} check", f"remove {key}")
    return kinds[0]


def _skipped(table: Table, kind: str) -> tuple[str, ...]:
    known = list(SKIPPABLE_STEPS["model" if kind == "function" else kind])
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


def _parse_training(table: Table) -> dict[str, Any]:
    """The keys that say how a model is trained, wherever it comes from."""
    loss = table.get("loss", str)
    multi_gpu = table.values.get("multi_gpu")
    is_returned = loss is not None and is_in_output(loss)
    if loss is not None and ":" not in loss and not is_returned and "target" not in table:
        raise table.error("loss", "needs a target", 'add target = { shape = [2], dtype = "int64", high = 10 }')
    if loss is None and "target" in table:
        raise table.error("target", "needs a loss", 'add loss = "cross_entropy", or remove target')
    if is_returned and "target" in table:
        raise table.error("target", "is of no use to a model that returns its loss", "give it among the inputs")
    if not isinstance(multi_gpu, dict):
        multi_gpu = {} if table.get("multi_gpu", bool) else None
    method = table.get("method", str)
    if method is not None and not method.isidentifier():
        raise table.error("method", f"must be a method's name, not {method!r}", 'write method = "compute_loss"')
    seed = table.get("seed", int) or 0
    if not 0 <= seed < 2**31:
        raise table.error("seed", f"cannot be {seed}", "write a small number, as in seed = 1")
    return {
        "seed": seed,
        "method": method,
        "loss": loss,
        "target": parse_input(table, "target") if "target" in table else None,
        "multi_gpu": multi_gpu,
        "process_group": table.get("process_group", bool) or False,
        "random_weights": table.get("random_weights", bool) or False,
        "argv": table.strings("argv"),
    }


def _parse_model(table: Table, common: dict[str, Any]) -> ModelCheck:
    inputs, kwinputs = _parse_inputs(table)
    return ModelCheck(
        **common,
        model=callable_name(table, "model"),
        args=tuple(parse_argument(table, "args")) if table.get("args", list) else (),
        kwargs=parse_argument(table, "kwargs") if table.get("kwargs", dict) else {},
        pick=table.get("pick", str),
        attributes=parse_argument(table, "attributes") if table.get("attributes", dict) else {},
        inputs=inputs,
        kwinputs=kwinputs,
        reference=callable_name(table, "reference") if "reference" in table else None,
        definitions_only=table.get("definitions_only", bool) or False,
    )


def _parse_function(table: Table, folder: Path, common: dict[str, Any]) -> ModelCheck:
    written = table.need("function", str)
    file, _, name = written.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise table.error("function", f"must be FILE:NAME, not {written!r}", 'write function = "smoke/flow.py:build"')
    return ModelCheck(**common, model=name, file=folder / file)


def _parse_inputs(table: Table) -> tuple[Sequence[Input], Mapping[str, Input]]:
    named = table.table("kwinputs")
    kwinputs = {name: parse_input(named, name) for name in named.values}
    inputs = parse_input(table, "inputs") if "inputs" in table else ()
    if isinstance(inputs, dict) and not is_form(inputs):
        return (), {**inputs, **kwinputs}
    if not isinstance(inputs, tuple):
        raise table.error(
            "inputs", "must be a list, with one entry for each argument", "write inputs = [{ shape = [2, 4] }]"
        )
    return inputs, kwinputs
