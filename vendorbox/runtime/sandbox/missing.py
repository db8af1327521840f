"""The error for a module that is not there, with what helps to find it."""

from __future__ import annotations

import os

from vendorbox.runtime.sandbox.namespace import Namespace, boxes_with


def not_found(name: str, namespace: Namespace | None) -> ModuleNotFoundError:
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
        lines.append(f"Box `{box.name}` asked. Searched {', '.join(ahead + behind)} and the installed packages.")
        for root in _folders_holding(top, box.folder) if top not in namespace.homes else ():
            lines.append(f'hint: it has `{top}` in {root}/; add "{root}" to boxes.{box.name}.roots')
    for other in boxes_with(top):
        if namespace is None or other is not namespace.box:
            lines.append(f'hint: box `{other.name}` has `{top}`, for code in `with vendorbox.use("{other.name}"):`')
    error.msg = "\n".join(lines)
    error.args = (error.msg,)


def _folders_holding(top: str, folder: str) -> list[str]:
    children = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    return [
        child
        for child in [".", *children]
        if os.path.isfile(os.path.join(folder, child, top + ".py"))
        or os.path.isfile(os.path.join(folder, child, top, "__init__.py"))
    ]
