"""Keeps cured source in `linecache`, from where `inspect`, and so TorchScript, would otherwise read the plain file."""

from __future__ import annotations

import linecache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_cured: dict[str, str] = {}  # by path
_read_from_disk = linecache.updatecache


def keep(path: str, cured: str | None) -> None:
    """Makes this the text of a file, even after `clearcache`. None goes back to what the file holds."""
    linecache.cache.pop(path, None)
    if cured is None:
        _cured.pop(path, None)
    else:
        _cured[path] = cured
        linecache.updatecache = _update_cache
        _update_cache(path)


def _update_cache(filename: str, module_globals: dict[str, Any] | None = None) -> list[str]:
    if filename not in _cured:
        return _read_from_disk(filename, module_globals)
    lines = [line + "\n" for line in _cured[filename].split("\n")]
    linecache.cache[filename] = (len(_cured[filename]), None, lines, filename)  # with no time, it is never checked
    return lines
