"""Work that a box or a block hands to a pool, a thread or a process is still done on its behalf.

In `pool.map(pickle.loads, ...)` no frame of the box's is on the worker's stack, so an errand puts one there.
"""

from __future__ import annotations

import sys

from vendorbox.runtime.sandbox import authors, blocks
from vendorbox.runtime.sandbox.decorated import function_behind
from vendorbox.runtime.sandbox.lookups import replace_everywhere
from vendorbox.runtime.sandbox.namespace import PACKAGE, namespace_of
from vendorbox.runtime.sandbox.places import LAB, LIBRARY
from vendorbox.runtime.state import find_box

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from vendorbox.runtime.sandbox.decorated import Text
    from vendorbox.runtime.sandbox.namespace import Namespace


class Errand:
    """A function that runs as if a box's code, or its block, had called it."""

    def __init__(self, function: Any, namespace: Namespace, in_block: bool, text: Text | None) -> None:
        self._function = function
        self._namespace = namespace
        self._in_block = in_block
        self.text = text  # of the block, if the function is written in it

    def __call__(*arguments: Any, **options: Any) -> Any:
        self, *given = arguments  # `self` may be among the options
        if not self._in_block:
            return authors.call_as(self._namespace, self._function, given, options)
        written = function_behind(self._function) if self.text else None
        with blocks.Block(self._namespace, [(written.__globals__, self.text)] if written else []):
            return self._function(*given, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _errand_in_worker, (self._function, self._namespace.box.name, self._in_block, self.text)


def _errand_in_worker(function: Any, box: str, in_block: bool, text: Text | None) -> Errand:
    __import__(PACKAGE)  # starts the router, in a worker that is older than the first `use`
    return Errand(function, namespace_of(find_box(box)), in_block, text)


def _on_behalf(function: Any, frame: FrameType | None) -> Any:
    """The function as an errand of the nearest box or block, if there is one."""
    asker = authors.nearest(frame) if callable(function) else None
    if asker is None:
        return function
    written = function_behind(function) if asker.sees_lab else None
    return Errand(function, asker.namespace, asker.sees_lab, written and blocks.text_around(written, frame))


def _take_errands(owner: Any, method: str, places: dict[int, str | None]) -> None:
    """Wraps a method. `places` has the position of each function that it takes, and the keyword if there is one."""
    from functools import wraps

    original = getattr(owner, method)

    @wraps(original)
    def hand_over(*arguments: Any, **options: Any) -> Any:
        given = list(arguments)
        for position, keyword in places.items():
            if position < len(given):
                given[position] = _on_behalf(given[position], sys._getframe().f_back)
            elif keyword and keyword in options:
                options[keyword] = _on_behalf(options[keyword], sys._getframe().f_back)
        return original(*given, **options)

    setattr(owner, method, hand_over)


def _route_executor(module: Any) -> None:
    executor = getattr(module, "ThreadPoolExecutor", None) or module.ProcessPoolExecutor
    _take_errands(executor, "submit", {1: None})
    if module.__name__.startswith("concurrent."):
        _take_errands(executor, "__init__", {3: "initializer"})


def _route_future(module: Any) -> None:
    _take_errands(module.Future, "add_done_callback", {1: "fn"})  # joblib submits its next tasks from there


def _route_pool(module: Any) -> None:
    for pool in (module.Pool, module.ThreadPool):
        _take_errands(pool, "__init__", {2: "initializer"})
    for method in ("apply", "map", "starmap", "imap", "imap_unordered"):
        _take_errands(module.Pool, method, {1: "func"})
    for method in ("apply_async", "map_async", "starmap_async"):
        _take_errands(module.Pool, method, {1: "func", 4: "callback", 5: "error_callback"})


def _route_to_thread(module: Any) -> None:
    """As a task of its own, `asyncio.to_thread` would only submit its function once the box has left the stack."""
    original = module.to_thread
    _take_errands(module, "to_thread", {0: None})
    replace_everywhere({original: module.to_thread})


def _route_start(module: Any) -> None:
    from functools import wraps

    owner = getattr(module, "BaseProcess", None) or module.Thread
    original = owner.start

    @wraps(original)
    def start(self: Any) -> Any:
        has_target = getattr(self, "_target", None) is not None
        if has_target or module.__name__ == "threading":
            attribute = "_target" if has_target else "run"
            work = getattr(self, attribute)
            errand = _on_behalf(work, sys._getframe().f_back)
            if errand is not work and _is_for_starter(work, errand, sys._getframe(1)):
                setattr(self, attribute, errand)
        return original(self)

    owner.start = start


def _is_for_starter(work: Any, errand: Errand, starter: FrameType) -> bool:
    """Whether a new thread or process works for whoever starts it.

    A library's own worker may go on to serve anybody, and the lab's function may well outlast the block.
    """
    function = function_behind(work)
    if function is None:
        return True
    author = authors.author_of(function.__globals__)
    if author is LIBRARY:
        return _package_of(function.__globals__) != _package_of(starter.f_globals)
    return author is not LAB or errand.text is not None


def _package_of(scope: dict[str, Any]) -> str:
    return str(scope.get("__name__")).partition(".")[0]


def route(module: Any) -> None:
    """Makes errands of the work that is handed to one of the modules which `router` lists."""
    routes: dict[str, Callable[[Any], None]] = {
        "threading": _route_start,
        "multiprocessing.process": _route_start,
        "multiprocessing.pool": _route_pool,
        "concurrent.futures._base": _route_future,
        "asyncio.threads": _route_to_thread,
    }
    routes.get(module.__name__, _route_executor)(module)
