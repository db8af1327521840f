"""What the runtime needs of importlib's inner workings: its frames, and two ways round hangs in its locks."""

from __future__ import annotations

import _imp
import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, TypeVar

    T = TypeVar("T")

bootstrap: Any = sys.modules["_frozen_importlib"]  # importlib's private half


def is_import_machinery(frame: FrameType) -> bool:
    """Whether a frame is importlib's or the router's, by the test that `warnings` uses."""
    file = frame.f_code.co_filename
    return "importlib" in file and "_bootstrap" in file


def reads_stored_name(frame: FrameType) -> bool:
    """Whether the frame imports a module that a stored object names: for an unpickler, or PyYAML's unsafe loader."""
    name = frame.f_code.co_name
    if name in ("find_python_name", "find_python_module"):
        return bool(frame.f_locals.get("unsafe"))
    return name == "find_class"


def is_loading(module: object) -> bool:
    """Whether a module's body is still running."""
    return getattr(getattr(module, "__dict__", {}).get("__spec__"), "_initializing", False)


def without_global_lock(work: Callable[[], T]) -> T:
    """Does a finder's work with Python's global import lock released.

    Finders are called under one lock. Waiting there for another thread's import would stop both.
    """
    try:
        _imp.release_lock()
    except RuntimeError:  # somebody has called the finder by hand
        return work()
    try:
        return work()
    finally:
        _imp.acquire_lock()


def mend_deadlock_check() -> None:
    """Replaces importlib's check for deadlocks before Python 3.9.

    That one spins for good if a package imports from itself while another thread waits for it.
    """
    if sys.version_info < (3, 9):
        bootstrap._ModuleLock.has_deadlock = _waits_for_this_thread


def _waits_for_this_thread(lock: Any) -> bool:
    owners = set()
    while lock is not None and lock.owner not in owners:
        owners.add(lock.owner)
        lock = bootstrap._blocking_on.get(lock.owner)
    return _thread.get_ident() in owners
