"""Makes a model small enough for a check that takes seconds on a CPU."""

from __future__ import annotations

import copy
import re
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
_MOST_HALVINGS = 5


def shrink(draft: Draft, factory: Any, size: int) -> int:
    """Takes layers away from a large model, and then width, as far as it can still be built. Gives its new size."""
    if size <= _LARGE:
        return size
    steps: list[tuple[Any, Callable[[int], int]]] = [(_DEPTH, lambda depth: min(depth, 2))]
    steps += [(_WIDTH, lambda width: width // 2 if width >= 128 else width)] * _MOST_HALVINGS
    steps += [(_DEPTH, lambda depth: min(depth, 1))]
    for pattern, lessen in steps:
        changes = _smaller(_with_defaults(draft, factory), pattern, lessen)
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


def _with_defaults(draft: Draft, factory: Any) -> dict[str, Any]:
    """The draft's arguments, with the numbers that the model and each call among them would take by default."""
    calls = {path: part for path, part in walk(draft.call) if isinstance(part, dict) and protocol.CALL in part}
    functions = {(): factory, **{path: draft.load(part[protocol.CALL]) for path, part in calls.items()}}
    full = copy.deepcopy(draft.call)
    for path, function in functions.items():
        call = at(full, path)
        for each in named_parameters_of(function)[len(call.get("args", ())) :]:
            default = list(each.default) if isinstance(each.default, tuple) else each.default
            if numbers_in(default):
                call["kwargs"].setdefault(each.name, default)
    return full


def _smaller(call: dict[str, Any], pattern: Any, lessen: Callable[[int], int]) -> dict[Path, Any]:
    changes = {}
    for path, value in walk(call):
        numbers = numbers_in(value) if path and path[-1] == name_at(path) and pattern.search(name_at(path)) else []
        less: Any = [lessen(each) for each in numbers]
        if less != numbers:
            changes[path] = (
                {protocol.TUPLE: less} if isinstance(value, dict) else less[0] if type(value) is int else less
            )
    return changes
