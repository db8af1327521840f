"""Runs one forward pass, and tells how far it got and which inputs led to its error."""

from __future__ import annotations

import linecache
import os
import re
import sys
import time
import traceback
from contextlib import nullcontext
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple

import torch

from vendorbox.runtime import layout
from vendorbox.runtime.checks.finding.descriptions import Path
from vendorbox.runtime.checks.finding.fitting.effort import multiplications
from vendorbox.runtime.checks.finding.fitting.memory_limit import limited_memory

_NOT_THE_MODELS = (
    os.path.dirname(torch.__file__),
    layout.RUNTIME,
    os.path.dirname(os.__file__) + os.sep + "contextlib",
    "<",
)
_SOURCES = "_made_from"  # on a tensor: the paths of the inputs that it was computed from
_Mode: Any = getattr(getattr(torch, "overrides", None), "TorchFunctionMode", object)


class TooSlow(BaseException):
    """A pass has taken longer than the search can afford. No `except` of the model's should catch it."""


class Operation(NamedTuple):
    """A call of torch's that has raised."""

    name: str
    arguments: list[Any]


class Pass(NamedTuple):
    """How a forward pass ended."""

    progress: int  # different lines and layers that it ran
    output: Any = None
    error: BaseException | None = None
    blamed: list[Path] = []  # noqa: RUF012  (the likeliest first)
    operation: Operation | None = None
    lines: str = ""  # the model's code at the error, innermost first
    nones: list[str] = []  # noqa: RUF012  (its variables that were None)
    texts: list[str] = []  # noqa: RUF012  (the strings in the failing statement, and in the variables that it names)
    effort: int = 0  # multiplications, in a pass that went through

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Those of the tensors that the failed call was given."""
        return [tuple(each.shape) for each in tensors_among(self.operation.arguments if self.operation else [])]


def tensors_among(value: Any, depth: int = 3) -> Iterator[Any]:
    """The tensors in a value, and in the lists, dicts and Namespaces that it holds."""
    if isinstance(value, torch.Tensor):
        yield value
    elif depth and (isinstance(value, (list, tuple, dict)) or type(value).__name__ == "Namespace"):
        parts = (
            value if isinstance(value, (list, tuple)) else (value if isinstance(value, dict) else vars(value)).values()
        )
        for each in list(parts)[:64]:
            yield from tensors_among(each, depth - 1)


def mark_as_input(tensor: Any, path: Path) -> None:
    """Lets `watch` follow what is computed from a tensor."""
    setattr(tensor, _SOURCES, frozenset([path]))


def _sources_of(value: Any) -> frozenset[Path]:
    return frozenset().union(*(vars(each).get(_SOURCES, ()) for each in tensors_among(value)))


class _Following(_Mode):  # type: ignore[misc]
    """Hands each tensor's sources on to the results that are computed from it."""

    def __init__(self) -> None:
        super().__init__()
        self.failed: tuple[BaseException, Operation] | None = None
        self.effort = 0
        self.first_uses: dict[Path, int] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = [*args, *(kwargs or {}).values()]
        sources = _sources_of(arguments)
        for path in sorted(sources, key=str):
            self.first_uses.setdefault(path, len(self.first_uses))
        try:
            result = function(*args, **(kwargs or {}))
        except Exception as error:
            self.failed = error, Operation(getattr(function, "__name__", ""), arguments)
            raise
        self.effort += multiplications(getattr(function, "__name__", ""), arguments, result)
        for each in tensors_among(result) if sources else ():
            if not isinstance(each, torch.nn.Parameter):
                setattr(each, _SOURCES, sources)
        return result


def watch(forward: Callable[[], Any], seconds: float) -> Pass:
    """Calls `forward` with no gradients, for at most so long."""
    reached: set[object] = set()
    deadline = time.monotonic() + seconds

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            reached.add((frame.f_code, frame.f_lineno))
            if time.monotonic() > deadline:
                raise TooSlow(f"a forward pass took more than {seconds:.0f} s")
        return on_line

    def on_call(frame: FrameType, *_: object) -> Any:
        if frame.f_code.co_name == "forward":
            reached.add(id(frame.f_locals.get("self")))
        return None if frame.f_code.co_filename.startswith(_NOT_THE_MODELS) else on_line

    following = _Following()
    try:
        with limited_memory(), following if hasattr(following, "__enter__") else nullcontext():
            sys.settrace(on_call)
            try:
                output = forward()
            finally:
                sys.settrace(None)
    except (Exception, SystemExit, TooSlow) as error:
        return _failed_pass(len(reached), error, following)
    return Pass(len(reached), output, effort=following.effort)


def _failed_pass(progress: int, error: BaseException, following: _Following) -> Pass:
    operation = following.failed[1] if following.failed and following.failed[0] is error else None
    frames = [
        each
        for each in traceback.walk_tb(error.__traceback__)
        if not each[0].f_code.co_filename.startswith(_NOT_THE_MODELS)
    ]
    frames.reverse()
    lines = [_statement_at(frame.f_code.co_filename, line) for frame, line in frames]
    suspects: list[Any] = [operation.arguments if operation else []]
    for (frame, _), line in zip(frames, lines):
        suspects += [[frame.f_locals.get(word) for word in re.findall(r"\w+", line)], list(frame.f_locals.values())]
    sources = next(filter(None, map(_sources_of, suspects)), frozenset())
    # What has only just come into play is the likeliest to be wrong, as the rest has got this far.
    blamed = sorted(sources, key=lambda path: (-following.first_uses.get(path, len(following.first_uses)), str(path)))
    nones = [name for frame, _ in frames for name, value in frame.f_locals.items() if value is None]
    named = [frames[0][0].f_locals.get(word) for word in re.findall(r"\w+", lines[0])] if frames else []
    texts = [*re.findall(r"""['"](\w+)['"]""", "".join(lines[:1])), *(each for each in named if isinstance(each, str))]
    return Pass(progress, None, error, blamed, operation, "\n".join(lines), nones, texts)


def _statement_at(file: str, line: int) -> str:
    text = linecache.getline(file, line)
    for more in range(1, 4):
        if text.count("(") > text.count(")"):
            text += linecache.getline(file, line + more)
    return text
