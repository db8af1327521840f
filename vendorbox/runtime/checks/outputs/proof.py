"""Whether what a script's `check` has returned lets it pass."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Awaitable, Iterator
from subprocess import CompletedProcess
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.outputs.leaves import leaves

_UNRUN = (GeneratorType, CoroutineType, AsyncGeneratorType)


def require_it_has_run(result: Any) -> None:
    """Fails on a result that stands for work which is still to be done, such as a generator."""
    parts = result.values() if isinstance(result, dict) else result if isinstance(result, (list, tuple)) else ()
    pending: list[Any] = [part for part in parts if isinstance(part, _UNRUN)]
    if isinstance(result, (Iterator, AsyncIterator, Awaitable)) or isinstance(getattr(result, "gen", None), _UNRUN):
        pending.append(result)
    for each in pending:
        if isinstance(each, CoroutineType):
            each.close()  # or Python warns that it was never awaited
    if pending:
        raise Fault("never-ran", f"`check` returned an object of type {type(pending[0]).__name__}, which nothing runs")


def require_no_denial(result: Any) -> None:
    """Fails if the result is nothing but truth values, and one of them is False.

    Beside numbers, a truth value is data. So is an array that holds both values, such as a mask.
    """
    if _tells_of_failure(result):
        raise Fault("returned-false", f"`check` returned a failure: {result!r}")
    found = dict(leaves(result, everywhere=True))
    if all(isinstance(leaf, bool) or str(getattr(leaf, "dtype", "")).endswith("bool") for leaf in found.values()):
        for path, leaf in found.items():
            if leaf is False or (leaf is not True and 0 not in leaf.shape and not leaf.any()):
                raise Fault("returned-false", f"`check` returned False{_where(path)}")


def _tells_of_failure(result: Any) -> bool:
    """Whether it is an exception, or what unittest, pytest or subprocess give for a run that failed."""
    if hasattr(type(result), "wasSuccessful"):
        return not (result.wasSuccessful() and result.testsRun)
    if type(result).__name__ == "ExitCode":
        return bool(result != 0)
    return isinstance(result, BaseException) or (isinstance(result, CompletedProcess) and result.returncode != 0)


def require_no_nan(result: Any) -> None:
    """Fails if any tensor, array or number in the result holds NaN."""
    for path, leaf in leaves(result, everywhere=True):
        if _has_nan(leaf):
            raise Fault("returned-nan", f"`check` returned NaN{_where(path)}")


def _has_nan(leaf: Any) -> bool:
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "Tensor") and isinstance(leaf, torch.Tensor):
        from vendorbox.runtime.checks.outputs.tensors import floats_in, widened

        if leaf.device.type == "meta":
            return False
        return any(bool((each != each).any()) for each in map(widened, floats_in(leaf)))
    if str(getattr(leaf, "dtype", "")) == "object":
        return any(_has_nan(part) for _, part in leaves(leaf.tolist()))
    differs = leaf != leaf
    return bool(differs.any() if hasattr(differs, "any") else differs)


def _where(path: str) -> str:
    return "" if path == "output" else f" in `{path}`"
