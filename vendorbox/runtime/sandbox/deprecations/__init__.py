"""Shows a deprecation once if a box's code is its cause, since the lab cannot mend that code.

Python shows one for each line, and again whenever anything touches the filters. This acts after the filters and adds
none, so what they raise, hide or ask for stays as it is.
"""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import layout
from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.deprecations import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_CURES = os.path.join(layout.RUNTIME, "cures", "")
# torch and torchvision give most of theirs as a plain UserWarning, and Python its old escapes as a SyntaxWarning.
_OF_DEPRECATION = (
    "deprecat",
    "be removed",
    "was removed",
    "upcoming release",
    "future release",
    "future version",
    "use_reentrant parameter",
    "invalid escape sequence",
)
# Here each place counts, whatever the category.
_OF_RESULTS = ("wrong", "incorrect", "has changed", "have changed", "different result", "results may", "results will")


def route(warnings: Any) -> None:
    """Stands between the filters and `showwarning`, which is left to the lab and to `logging`."""
    show = getattr(warnings, "_showwarnmsg", None)
    if show is None:
        return

    def show_unless_repeated(warning: Any) -> None:
        if sys.meta_path is None or _is_to_show(warnings, warning, sys._getframe().f_back):  # None as Python ends
            show(warning)

    warnings._showwarnmsg = show_unless_repeated
    shown.share_with_forks()


def _is_to_show(warnings: Any, warning: Any, frame: FrameType | None) -> bool:
    if not _is_deprecation(warning) or _is_recorded(warnings) or _is_asked_for(warnings, warning, frame):
        return True
    if warning.filename.startswith(_CURES):
        return False
    return not _is_from_box(warning.filename, frame) or shown.is_first(str(warning.message))


def _is_deprecation(warning: Any) -> bool:
    text = str(warning.message).lower()
    if any(words in text for words in _OF_RESULTS):
        return False
    if issubclass(warning.category, (DeprecationWarning, PendingDeprecationWarning, FutureWarning)):
        return True
    text += warning.category.__name__.lower()  # NumPy's VisibleDeprecationWarning is a UserWarning
    return issubclass(warning.category, (UserWarning, SyntaxWarning)) and any(each in text for each in _OF_DEPRECATION)


def _is_recorded(warnings: Any) -> bool:
    """Whether `catch_warnings(record=True)` is open, as under pytest. From Python 3.14 it may be a context's."""
    if sys.version_info >= (3, 14) and warnings._get_context().log is not None:
        return True
    return isinstance(getattr(warnings._showwarnmsg_impl, "__self__", None), list)


def _is_asked_for(warnings: Any, warning: Any, frame: FrameType | None) -> bool:
    """Whether a filter has let it through, as that of `-W always` does. Only Python's own names a module by a str."""
    while frame is not None and frame.f_code.co_filename != warning.filename:
        frame = frame.f_back
    name = str(frame.f_globals.get("__name__")) if frame else warning.filename
    return any(
        issubclass(warning.category, category)
        and (text is None or text.match(str(warning.message)))
        and (module is None or (not isinstance(module, str) and module.match(name)))
        and line in (0, warning.lineno)
        for _, text, category, module, line in getattr(warnings, "_get_filters", lambda: warnings.filters)()
    )


def _is_from_box(file: str, frame: FrameType | None) -> bool:
    """Whether it names a box's file, or a library's that a box and not the lab has called."""
    author: object = places.LIBRARY
    if not file.startswith("<"):  # as the name of generated code does
        author = authors.author_of({"__file__": file})
    while frame is not None and author in (places.LIBRARY, authors.GENERATED):
        author = authors.author_of(frame.f_globals)
        frame = frame.f_back
    return not isinstance(author, str)
