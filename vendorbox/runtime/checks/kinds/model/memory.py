"""The step `memory`: what one training step takes, and whether that grows."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any, NamedTuple

import torch

from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.kinds.model.live_tensors import LiveTensors, can_watch_operations
from vendorbox.runtime.checks.kinds.model.subject import Subject, Trial, forget_gradients

_WARM_UP = 2
_STEPS_JUDGED = 3
# While it grows it is given longer, since a queue of bounded length looks like a leak until it is full.
_MOST_STEPS = 300
_MOST_SECONDS = 10
_SHAPES_SHOWN = 3


class Usage(NamedTuple):
    """Bytes of tensors at four points of a training step. None is for what this torch cannot tell."""

    at_rest: int | None
    before_backward: int | None
    after_backward: int | None
    peak: int | None


def watch_memory(trial: Trial) -> None:
    """The step `memory`: reports what a training step takes, and fails if live tensors keep growing."""
    usage, live = measure_step(trial.subject, trial.model)
    trial.journal.write(memory=usage._asdict())
    per_step, piling = _follow(trial.subject, trial.model, live)
    trial.journal.write(memory={"per_step": per_step})
    if _grows(per_step):
        growth = (per_step[-1] - per_step[-1 - _STEPS_JUDGED]) // _STEPS_JUDGED
        trial.journal.write(memory={"growth_per_step": growth})
        shapes = ", ".join(f"{count} of {shape}" for shape, count in piling.most_common(_SHAPES_SHOWN))
        message = f"live tensors grew by {growth:,} bytes a step, for {len(per_step)} steps; each step leaves {shapes}"
        raise Fault("memory-leak", message)


def measure_step(subject: Subject, model: Any) -> tuple[Usage, LiveTensors]:
    """Bytes of tensors in one training step, and a count of live tensors that works with this model."""
    live = LiveTensors(can_watch_operations())
    try:
        return _measure(subject, model, live), live
    except Exception:
        if not live.exact:
            raise
    live = LiveTensors(exact=False)  # some operators cannot be watched; if the fault is the model's, it comes again
    return _measure(subject, model, live), live


def _measure(subject: Subject, model: Any, live: LiveTensors) -> Usage:
    device = subject.device
    on_cuda = subject.device.type == "cuda"

    def now() -> int | None:
        if on_cuda:
            return int(torch.cuda.memory_allocated(device))
        return live.total if live.exact else None

    forget_gradients(model)
    live.count()
    if on_cuda:
        (getattr(torch.cuda, "reset_peak_memory_stats", None) or torch.cuda.reset_max_memory_allocated)(device)
    at_rest = now()
    with live.open():
        batch = subject.batch()
        loss = subject.loss(batch.through(model), batch)
        before = now()
        subject.backward(loss)
        after = now()
    if on_cuda:
        return Usage(at_rest, before, after, torch.cuda.max_memory_allocated(device))
    return Usage(at_rest, before, after, live.peak if live.exact else None)


def _follow(subject: Subject, model: Any, live: LiveTensors) -> tuple[list[int], Counter[str]]:
    """Live bytes after each step, and the shapes that the last one added."""
    deadline = time.monotonic() + min(_MOST_SECONDS, subject.check["timeout"] / 10)
    per_step: list[int] = []
    while len(per_step) < _WARM_UP + _STEPS_JUDGED or (
        _grows(per_step) and len(per_step) < _MOST_STEPS and time.monotonic() < deadline
    ):
        before = Counter(live.shapes)
        with live.open():
            subject.train_step(model, len(per_step))
        forget_gradients(model)
        per_step.append(live.count())
    return per_step, Counter(live.shapes) - before


def _grows(per_step: list[int]) -> bool:
    last = per_step[-1 - _STEPS_JUDGED :]
    return all(later > earlier for earlier, later in zip(last, last[1:]))
