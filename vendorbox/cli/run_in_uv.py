"""The interpreter for `run`, in a project that has joined its uv.lock."""

import os
import sys

from vendorbox.errors import VendorboxError
from vendorbox.project.uv_environment import is_as_recorded
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def uv_interpreter(root: str, state: "dict[str, Any]", target: str | None) -> str:
    """The Python of `.venv`, with a warning if uv.lock has moved on without it. `state` is that of the last sync."""
    top = os.path.normpath(os.path.join(root, state["uv"]))
    prefix = layout.uv_environment(top)
    python = layout.interpreter_in(prefix)
    record = read_json(os.path.join(prefix, layout.ENVIRONMENT_RECORD)) or {}
    if not os.path.exists(python) or layout.environment_name(layout.state_folder(root), prefix) != record.get("target"):
        raise VendorboxError(f"{prefix} has not been synced for this project's boxes", hint="run `vendorbox sync`")
    if record["editable_in"] not in (None, root):
        message = f"this project was synced in {record['editable_in']}, and would import its own package from there"
        raise VendorboxError(message, hint="run `vendorbox sync`")
    if target not in (None, record["target"]):
        message = f"{prefix} was synced for target `{record['target']}`"
        raise VendorboxError(message, hint=f"run `vendorbox sync --target {target}`")
    if not is_as_recorded(record, prefix, top) and not _is_up_to_date(root, top):
        print(f"warning: {prefix} does not match {layout.UV_LOCK}; run `vendorbox sync`", file=sys.stderr)
    return python


def _is_up_to_date(root: str, top: str) -> bool:
    """`uv add` changes uv.lock and the packages alike, which is no reason for a warning."""
    from pathlib import Path

    from vendorbox.environment.uv_project.environment import is_up_to_date
    from vendorbox.environment.uv_project.selections import selection_in_use
    from vendorbox.environment.uv_project.workspace import Workspace

    workspace = Workspace(Path(root), Path(top))
    return is_up_to_date(workspace, selection_in_use(workspace))
