"""Serves a process that has not called `use`: a pickle that names a box's module, and pytest."""

from __future__ import annotations

import sys

from vendorbox.runtime.import_locks import is_import_machinery, reads_stored_name, without_global_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import Any


class PickleFinder:
    """Starts the router when a pickle asks for a box's module.

    It stands last among the finders, and so sees only names that nobody has.
    """

    serves_boxes = True

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Answers only for the package of all boxes, and for a top-level name that an unpickler wants."""
        if name == "vendorbox.boxes" or (path is None and _is_unpickling(sys._getframe(1))):
            return without_global_lock(lambda: _ask_router(name))
        return None

    @staticmethod
    def find_distributions(context: Any = None) -> list[object]:
        """Offers pytest its plugin. No installer knows of the runtime, so it has no entry points of its own."""
        has_its_hooks = hasattr(sys.modules.get("pytest"), "version_tuple")  # from pytest 7 on
        if not has_its_hooks or context is None or context.name is not None or context.path is not sys.path:
            return []
        from vendorbox.runtime.pytest_plugin import as_distributions

        return as_distributions()


def _ask_router(name: str) -> ModuleSpec | None:
    from vendorbox.runtime.sandbox import router

    return router.start().find_spec(name) if name == "vendorbox.boxes" else router.find_for_pickle(name)


def _is_unpickling(frame: FrameType | None) -> bool:
    while frame is not None and is_import_machinery(frame):
        frame = frame.f_back
    if frame is None:
        return False
    code = frame.f_code
    if reads_stored_name(frame):
        return True
    # The unpickler in C has no frame. Its caller is in the middle of a call, and not of an import.
    if "__import__" in code.co_names or not {"load", "loads", "recv"}.intersection(code.co_names):
        return False
    import opcode

    return opcode.opname[code.co_code[frame.f_lasti]] != "IMPORT_NAME"
