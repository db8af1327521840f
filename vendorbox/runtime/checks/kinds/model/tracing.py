"""Traces what goes into and out of each module for `compare`, under one torch and then under another."""

from __future__ import annotations

import inspect
import os
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any, Dict, Tuple

import torch

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.kinds.model.subject import InputBatch, Subject
from vendorbox.runtime.checks.outputs.tensors import Snapshot, difference, largest, snapshot, tolerance_for
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.checks.seeding import seed

_IN = "in"
_OUT = "out"
# By module, the number of its call, and the side; in the order of time.
Trace = Dict[Tuple[str, int, str], Snapshot]


def trace_model(job: Job, device: Any, journal: CheckJournal) -> None:
    """Traces the model under this torch.

    The first torch leaves its weights, inputs and trace in a file. Any later one answers to it.
    """
    file = os.path.join(job["exchange"], protocol.TRACE)
    with journal.step("import"):
        subject = Subject(job, device)
    with journal.step("build"):
        model = subject.build_whole()
    with journal.step("forward"):
        if not os.path.exists(file):
            torch.save(_record(subject, model), file)
            return
        options = {"weights_only": False} if "weights_only" in inspect.signature(torch.load).parameters else {}
        before = torch.load(file, **options)  # which this very command has written
        _take_weights(model, before["weights"], journal)
        answer = _judge(before, _trace(subject, model, InputBatch(*before["batch"]), 0), job["check"]["tolerance"])
        journal.write(divergence={**answer, "model": type(model).__name__})


def _record(subject: Subject, model: Any) -> dict[str, Any]:
    weights = {name: tensor.detach().clone() for name, tensor in _weights(model).items()}
    first = _trace(subject, model, subject.batch(), 0)
    _take_weights(model, weights, None)
    second = _trace(subject, model, subject.batch(), 1)
    random = [key for key in first if key not in second or difference(first[key], second[key]).size > 1e-5]
    return {"weights": weights, "batch": list(subject.batch()), "trace": first, "random": random}


def _weights(model: Any) -> dict[str, Any]:
    """The model's state dict, with the tensors that its modules keep as plain attributes."""
    held = {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
    }
    return {name: value for name, value in {**held, **model.state_dict()}.items() if torch.is_tensor(value)}


def _take_weights(model: Any, weights: dict[str, Any], journal: CheckJournal | None) -> None:
    for name, tensor in _weights(model).items():
        if name in weights and weights[name].shape == tensor.shape:
            with suppress(RuntimeError):  # an expanded view, whose elements share memory
                tensor.data.copy_(weights[name])
        elif journal and not name.endswith("num_batches_tracked"):
            journal.warn(f"`{name}` has no twin under the other torch, and keeps its own values")


def _trace(subject: Subject, model: Any, batch: InputBatch, randomness: int) -> Trace:
    trace: Trace = {}
    calls: Counter[tuple[str, str]] = Counter()

    def note(name: str, side: str, module: Any, *values: Any) -> None:
        calls[name, side] += 1
        trace[name, calls[name, side], side] = snapshot(values[-1])

    hooks = []
    for name, module in model.named_modules():
        with suppress(RuntimeError):  # a scripted module takes no hooks
            hooks.append(module.register_forward_pre_hook(partial(note, name, _IN)))
            hooks.append(module.register_forward_hook(partial(note, name, _OUT)))
    seed(randomness)
    output = subject.evaluate(model, batch)
    for hook in hooks:
        hook.remove()
    return {**trace, ("", 1, _OUT): output}


def _judge(before: dict[str, Any], trace: Trace, tolerance: float | None) -> dict[str, Any]:
    """Finds the first module whose output differs from the earlier trace.

    `origin` is the module whose own code made the difference. It may have handed that to one of its parts.
    """
    running: list[str] = []
    origin = None
    random = set(before["random"])
    for place, (key, expected) in enumerate(before["trace"].items()):
        name, _, side = key
        # torch's own layers have had other parts at other times, so only what both have is compared.
        if key in trace and key not in random and len(trace[key]) == len(expected):
            gap = difference(trace[key], expected)
            if gap.size > (tolerance or tolerance_for(expected)):
                origin = (running[-1] if running else "") if origin is None else origin
                if side == _OUT:
                    size = _largest_gap(trace[key], expected) if gap.size < float("inf") else None
                    return {"module": name, "origin": origin, "difference": size, "place": place}
        running = [*running, name] if side == _IN else running[:-1]
    return {"module": None, "random": next((name for name, _, side in before["random"] if side == _OUT), None)}


def _largest_gap(found: Snapshot, expected: Snapshot) -> float:
    return max(largest(ours.double() - theirs.double()) for ours, theirs in zip(found.values(), expected.values()))
