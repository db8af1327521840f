"""The error for a module that is not there, with what helps to find it."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime.sandbox.namespace import Namespace, boxes_with

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any


def not_found(name: str, namespace: Namespace | None) -> ModuleNotFoundError:
    """Python's error for a missing module, with hints. `namespace` is the box that asked, if one did."""
    error = ModuleNotFoundError(f"No module named {name!r}", name=name)
    explain(error, namespace)
    return error


def explain(error: ModuleNotFoundError, namespace: Namespace | None) -> None:
    """Gives the error the name that the box's code used, since that code may compare it, and adds hints."""
    if not error.name or "\n" in error.msg:
        return
    top = (namespace.plain_name(error.name) if namespace else error.name).partition(".")[0]
    lines = [error.msg]
    if namespace is not None:
        box = namespace.box
        error.name = namespace.plain_name(error.name)
        lines = [error.msg.replace(namespace.package + ".", "")]
        ahead, behind = namespace.own_folders()
        folders = dict.fromkeys(os.path.normpath(each) for each in (*ahead, *behind))
        places = ", ".join([*folders, *(f"box `{other.name}`" for other in namespace.needed)])
        lines.append(f"Box `{box.name}` tried to import it. Searched {places} and the installed packages.")
        for cure in _cures_for(error.name):
            lines.append(f'hint: a cure brings it back; add "{cure}" to boxes.{box.name}.cures')
        for root in _folders_holding(error.name, box.folder):
            if os.path.normpath(os.path.join(box.folder, root)) not in ahead:
                lines.append(f'hint: it has `{error.name}` in {root}/; add "{root}" to boxes.{box.name}.roots')
    for other in boxes_with(top):
        how = f'for code in `with vendorbox.use("{other.name}"):`'
        if namespace is None:
            lines.append(f"hint: box `{other.name}` has `{top}`, {how}")
        elif other is not namespace.box and other not in namespace.needed:
            lines.append(f"hint: box `{other.name}` has `{top}`, {how} and for boxes that list it in `needs`")
    if namespace is not None and len(lines) == 2 and error.name == top:  # nothing else explains it
        lines += _script_hint(namespace.box.name, namespace.box.folder)
    error.msg = "\n".join(lines)
    error.args = (error.msg,)


def adapt_traceback(traceback: Any) -> None:
    """Lets Python 3.15 show the error for a box's `models.net`.

    To add a hint it imports `models`, outside the box. That would run the lab's, or fail in place of the real error.
    """
    original = getattr(traceback, "_find_incompatible_extension_module", None)
    if original is None:
        return

    def find_incompatible_extension_module(module_name: str | None) -> Any:
        parent = (module_name or "").rpartition(".")[0]
        try:
            return original(module_name) if not parent or parent in sys.modules else None
        except ImportError:  # whoever shows the error cannot see that one
            return None

    traceback._find_incompatible_extension_module = find_incompatible_extension_module


def _script_hint(box: str, folder: str) -> list[str]:
    """Names the box's outermost file that is running, and the one that asked unless plain imports lead to that."""
    stack = []  # the box's files with their lines, the innermost first
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        path = frame.f_code.co_filename
        if path.startswith(folder + os.sep) and path.endswith(".py"):
            stack.append((path, frame.f_lineno))
        frame = frame.f_back
    ends = stack[-1:] + ([] if _is_plain_chain(stack) else stack[:1])
    named = list(dict.fromkeys(f"{box}:{path[len(folder) + 1 :]}" for path, _ in ends))
    if not named or not all(character.isalnum() or character in ":/._- " for character in "".join(named)):
        return []  # a hint is pasted into a shell
    options = " ".join(f"--script '{each}'" if " " in each else f"--script {each}" for each in named)
    return [f"hint: `vendorbox add {options}` adds the packages that this code imports"]


def _is_plain_chain(stack: list[tuple[str, int]]) -> bool:
    """Whether `add --script` follows these lines: any import of the script's, then only those at a file's top level."""
    import linecache

    for path, number in stack:
        line = linecache.getline(path, number or 0)
        if path == stack[-1][0]:
            return line.lstrip().startswith(("import ", "from "))
        if not line.startswith(("import ", "from ")):
            break
    return False


def _cures_for(module: str) -> list[str]:
    if "." not in module:
        return []  # optional imports fail often, and should not load the cures
    from vendorbox.runtime.cures import CURES
    from vendorbox.runtime.cures.syntax.source import Source

    return [cure.id for cure in CURES.values() if any(cure.detect(Source(f"import {module}")))]


def _folders_holding(module: str, folder: str) -> list[str]:
    path = module.replace(".", os.sep)
    children = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    return [
        child
        for child in [".", *children]
        if os.path.isfile(os.path.join(folder, child, path + ".py"))
        or os.path.isfile(os.path.join(folder, child, path, "__init__.py"))
    ]
