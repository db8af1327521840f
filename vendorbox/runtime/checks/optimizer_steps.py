"""Counts the steps that optimizers take in one Python of a `command` check."""

from __future__ import annotations

import functools
import os
import threading
from types import FunctionType
from typing import Any, Callable

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.protocol import Job

_MARK = "_counted_by_vendorbox"


class _Depth(threading.local):
    """How many calls of `step` are open. One optimizer's often calls its base class's, or another optimizer's."""

    calls = 0


def count_steps(base: Any, job: Job) -> None:
    """Wraps `step` in each present and future subclass of `base`, which is torch's Optimizer.

    torch's own hooks came with 2.0, and miss a subclass that never calls `Optimizer.__init__`.
    """
    file = os.path.join(job["reports"], protocol.OPTIMIZER_STEPS)
    depth = _Depth()

    def watch(optimizer_class: Any) -> None:
        step = optimizer_class.step
        if isinstance(step, FunctionType) and step is not base.step and not hasattr(step, _MARK):
            optimizer_class.step = _counting(step, file, depth)
        for subclass in optimizer_class.__subclasses__():
            watch(subclass)

    def on_subclass(__class: Any, **options: Any) -> None:
        super(base, __class).__init_subclass__(**options)
        watch(__class)

    watch(base)
    base.__init_subclass__ = classmethod(on_subclass)


def _counting(step: Callable[..., Any], file: str, depth: _Depth) -> Callable[..., Any]:
    @functools.wraps(step)
    def counted(self: Any, *arguments: Any, **options: Any) -> Any:
        depth.calls += 1
        try:
            returned = step(self, *arguments, **options)
        finally:
            depth.calls -= 1
        # After an overflow, GradScaler does not call most optimizers. It tells a fused one to do nothing.
        if not depth.calls and not vars(self).get("found_inf"):
            _add_one(file)
        return returned

    setattr(counted, _MARK, True)
    return counted


def _add_one(file: str) -> None:
    """Appends a byte. So the count is right across forks, and however a process ends."""
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, b".")
    finally:
        os.close(descriptor)
