"""`with vendorbox.use(...)`: a block belongs to the frame that opened it.

That alone keeps threads, asyncio tasks and suspended generators apart.
"""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from vendorbox.runtime.boxes import Box
    from vendorbox.runtime.sandbox.namespace import Namespace


class _Opening:
    """A block that is open, and the frame and line that opened it."""

    def __init__(self, frame: FrameType, namespace: Namespace) -> None:
        self.frame = frame
        self.line = frame.f_lineno
        self.namespace = namespace

    def is_held_by(self, frame: FrameType) -> bool:
        """Whether a frame with the same globals is the opener. A notebook runs each statement in a new one."""
        return frame is self.frame or (is_top_level(frame) and is_top_level(self.frame))


# By the id of the frame's globals, which is all that an import statement tells about itself for free.
open_blocks: dict[int, tuple[_Opening, ...]] = {}
# Likewise, the lab's and libraries' modules with no block open. The router has nothing to do for them.
outsiders: dict[int, dict[str, Any]] = {}
_changing = _thread.RLock()


def note_outsider(scope: dict[str, Any]) -> None:
    """Remembers that these globals are no box's, so that their later imports pass at once."""
    # Holding the globals keeps their id from being reused, so only those of a lasting module are held.
    if getattr(sys.modules.get(scope.get("__name__", "")), "__dict__", None) is scope:
        with _changing:
            if id(scope) not in open_blocks:
                outsiders[id(scope)] = scope


def is_top_level(frame: FrameType) -> bool:
    """Whether the frame runs the body of a module, or a notebook's cell."""
    return frame.f_code.co_name.startswith(("<module>", "<cell"))


def block_held_by(frame: FrameType) -> Namespace | None:
    """The box of the innermost block that this very frame has open."""
    for opening in reversed(open_blocks.get(id(frame.f_globals), ())):
        if opening.is_held_by(frame):
            return opening.namespace
    return None


def block_around(frame: FrameType) -> Namespace | None:
    """The open block in whose text the running code stands: directly, or in a function defined there."""
    held = block_held_by(frame)
    openings = open_blocks.get(id(frame.f_globals))
    if held or not openings:
        return held
    code = frame.f_code
    caller = frame.f_back
    while caller is not None:
        if caller.f_code.co_filename == code.co_filename:
            for opening in reversed(openings):
                if opening.frame is caller and opening.line <= code.co_firstlineno <= caller.f_lineno:
                    return opening.namespace
        caller = caller.f_back
    return None


class Block:
    """The context manager that `vendorbox.use` returns. It can be entered again, and from any thread."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._entries: list[list[_Opening]] = []

    def __enter__(self) -> Box:
        openings = [_Opening(frame, self._namespace) for frame in _frames_served(sys._getframe(1))]
        with _changing:
            self._entries.append(openings)
            for opening in openings:
                key = id(opening.frame.f_globals)
                outsiders.pop(key, None)
                open_blocks[key] = (*open_blocks.get(key, ()), opening)
        return self._namespace.box

    def __exit__(self, *exception: object) -> None:
        leaving = _frames_served(sys._getframe(1))
        with _changing:
            own = [entry for entry in self._entries if entry[0].frame in leaving]
            openings = (own or self._entries)[-1]
            self._entries.remove(openings)
            for opening in openings:
                key = id(opening.frame.f_globals)
                open_blocks[key] = tuple(other for other in open_blocks[key] if other is not opening)
                if not open_blocks[key]:
                    del open_blocks[key]


def _frames_served(caller: FrameType) -> list[FrameType]:
    """The caller, and through ExitStack, @contextmanager and other wrappers the `with` that they serve."""
    served = []
    exit_stack = None
    frame: FrameType | None = caller
    while frame is not None:
        if _is_contextlib(frame):
            if frame.f_code.co_name in ("enter_context", "enter_async_context"):
                exit_stack = frame.f_locals.get("self")
        else:
            served.append(frame)
            if not _is_wrapper(frame, exit_stack):
                break
        frame = frame.f_back
    return served or [caller]


def _is_contextlib(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "contextlib"


def _is_wrapper(frame: FrameType, exit_stack: object) -> bool:
    code = frame.f_code
    caller = frame.f_back
    if code.co_name in ("__enter__", "__aenter__"):
        return True
    if caller and _is_contextlib(caller) and caller.f_code.co_name in ("__enter__", "__aenter__"):
        return True
    # A helper that was handed the ExitStack of its caller's `with`.
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return exit_stack is not None and any(frame.f_locals.get(name) is exit_stack for name in arguments)
