"""Makes a model small enough for a check that takes seconds on a CPU."""

from __future__ import annotations

import copy
import re
from functools import partial
from typing import Any, Callable

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.descriptions import Path, at, changed, name_at, numbers_in, walk
from vendorbox.runtime.checks.finding.fitting.building import measure
from vendorbox.runtime.checks.finding.fitting.draft import SHRUNK, Draft
from vendorbox.runtime.checks.finding.signatures import named_parameters_of

_LARGE = 70_000_000  # parameters
_SMALL_ENOUGH = 30_000_000
_DEPTH = re.compile(r"(^|_)(depths?|n?layers?|blocks|stages|layers_per_block)$")
_WIDTH = re.compile(
    r"(emb|embd|embed|embedding|hidden|model|base|intermediate|inner|ffn?|mlp|down)_?(dims?|size|channels)$"
    r"|^(d_model|d_inner|d_ff|n_embd|dims?|width|nf|ch|ngf|nhid|channel_max|max_conv_dim|block_out_channels)$"
)
_VARIANT = re.compile(r"(?<![a-z])(base|large|huge|giant)(?![a-z])|(?<=vit)[blhg](?![a-z])|(?<=vit_)[blhg](?![a-z])")
_MOST_HALVINGS = 5


def shrink(draft: Draft, factory: Any, size: int) -> int:
    """Takes a smaller variant of a large model, then fewer layers, and then less width. Gives its new size."""
    if size <= _LARGE:
        return size
    steps: list[Callable[[dict[str, Any]], dict[Path, Any]]] = [_smaller_variants]
    steps += [partial(_smaller, _DEPTH, lambda depth: min(depth, 2))]
    steps += [partial(_smaller, _WIDTH, _narrower)] * _MOST_HALVINGS
    steps += [partial(_smaller, _DEPTH, lambda depth: min(depth, 1))]
    for step in steps:
        changes = step(_with_defaults(draft, factory))
        for some in [changes, *({path: value} for path, value in changes.items() if len(changes) > 1)]:
            try:
                smaller = measure(draft, changed(draft.call, some)) if some and size > _SMALL_ENOUGH else size
            except Exception:
                continue
            if smaller < size:
                size = smaller
                draft.call = changed(draft.call, some)
                for path in some:
                    draft.note(path, SHRUNK)
                if some is changes:
                    break
    return size


def _smaller_variants(call: dict[str, Any]) -> dict[Path, Any]:
    """Names such as `vit_large` or `vitl`, as their small relatives."""
    names = {path: value for path, value in walk(call) if isinstance(value, str) and path[-1] == name_at(path)}
    smaller = {
        path: _VARIANT.sub(lambda found: "s" if len(found[0]) == 1 else "small", name) for path, name in names.items()
    }
    return {path: name for path, name in smaller.items() if name != names[path]}


def _narrower(width: int) -> int:
    """About half. A multiple of 32 stays one, since heads and groups must divide it."""
    if width < 128:
        return width
    return width // 64 * 32 if width % 32 == 0 else width // 2


def _with_defaults(draft: Draft, factory: Any) -> dict[str, Any]:
    """The draft's arguments, with the numbers and names that the model and each call among them take by default."""
    calls = {path: part for path, part in walk(draft.call) if isinstance(part, dict) and protocol.CALL in part}
    functions = {(): factory, **{path: draft.load(part[protocol.CALL]) for path, part in calls.items()}}
    full = copy.deepcopy(draft.call)
    for path, function in functions.items():
        call = at(full, path)
        for each in named_parameters_of(function)[len(call.get("args", ())) :]:
            default = list(each.default) if isinstance(each.default, tuple) else each.default
            if numbers_in(default) or isinstance(default, str):
                call["kwargs"].setdefault(each.name, default)
    return full


def _smaller(pattern: Any, lessen: Callable[[int], int], call: dict[str, Any]) -> dict[Path, Any]:
    changes = {}
    for path, value in walk(call):
        numbers = numbers_in(value) if path and path[-1] == name_at(path) and pattern.search(name_at(path)) else []
        less: Any = [lessen(each) for each in numbers]
        if less != numbers:
            changes[path] = (
                {protocol.TUPLE: less} if isinstance(value, dict) else less[0] if type(value) is int else less
            )
    return changes
