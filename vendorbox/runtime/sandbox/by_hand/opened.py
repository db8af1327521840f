"""What `open` does for a box's file: source that is to be run gets its cures, and data is of the job's commit."""

from __future__ import annotations

import builtins
import io

from vendorbox.runtime import layout
from vendorbox.runtime.sandbox import places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import IO, Any

    from vendorbox.runtime.boxes import Box
    from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader


def require_pinned(box: Box, path: str) -> None:
    """Raises if a file that is about to be read, such as a config, is of another version than the job's code."""
    for name, copy in box.pinned_copies.items():
        pinned = copy.seen_as(path) if copy.seen_at == box.files[name] else None
        if pinned:
            pinned.require_at(path, name, box.name)
    written = layout.change_time(path)
    if box.unmoved_until <= written < layout.NEVER:
        from vendorbox.runtime.pins import moves

        moves.require_same_data(box, path, written)


def is_for_exec(frame: FrameType) -> bool:
    """Whether source that this frame reads goes to `exec` as a text: there, or in the caller of a helper."""
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("pathlib"):
        frame = frame.f_back
    names = frame.f_code.co_names
    if "exec" not in names and "read" in "".join(names) and frame.f_back and not _is_a_librarys(frame):
        names = () if _is_a_librarys(frame.f_back) else frame.f_back.f_code.co_names
    return "exec" in names and "compile" not in names


def _is_a_librarys(frame: FrameType) -> bool:
    file = frame.f_globals.get("__file__")
    return isinstance(file, str) and places.owner_of_file(file) is places.LIBRARY


def with_cures(loader: BoxLoader, path: str, opened: IO[Any]) -> IO[Any]:
    """The file's source as it runs, in the form in which it was opened. That file itself, if it is the same."""
    from vendorbox.runtime.sandbox import compiling

    try:
        as_it_runs = loader.get_source(loader.name)
    except SyntaxError:  # which is for `exec` to raise, if the text gets there
        return opened
    data = loader.get_data(path)
    if as_it_runs == compiling.decode(data):
        return opened
    loader.prepare(vars(builtins))
    opened.close()
    stream: Any = _Text(as_it_runs)
    if not isinstance(opened, io.TextIOBase):
        stream = _Bytes(as_it_runs.encode(compiling.encoding_of(data), "replace"))
    stream.name = opened.name
    return stream  # type: ignore[no-any-return]


class _Text(io.StringIO):
    """Unlike its base, it can be given a name."""


class _Bytes(io.BytesIO):
    """Unlike its base, it can be given a name."""
