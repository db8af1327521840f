"""Hides the warnings of vendorbox's own work. `catch_warnings` could leave all of them hidden if threads overlap."""

from __future__ import annotations

import _thread


class QuietThread:
    """A context in which this thread's warnings are ignored. It serves as the pattern of its own filter."""

    def __enter__(self) -> None:
        import warnings

        self._thread: int | None = _thread.get_ident()
        self._filter = ("ignore", None, Warning, self, 0)
        self._filters: list[object] = warnings.filters  # type: ignore[assignment]
        self._filters.insert(0, self._filter)

    def __exit__(self, *_: object) -> None:
        self._thread = None  # another thread may have copied the filters
        try:
            self._filters.remove(self._filter)
        except ValueError:
            pass  # or reset them

    def match(self, module: str) -> bool:
        """Whether a warning is to be ignored, whichever module it comes from."""
        return _thread.get_ident() == self._thread
