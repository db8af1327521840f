"""What a run was made with, for its log."""

from __future__ import annotations

import hashlib
import os
import platform
import subprocess
from typing import Any

from vendorbox.runtime import edits, layout, overlays
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.state import current_lab, current_target, find_box


def describe_process() -> dict[str, Any]:
    """The dictionary that `vendorbox.provenance` gives."""
    lab = current_lab()
    lock = os.path.join(lab.root, layout.LOCK)
    target = current_target()
    names = [*(name for name, box in lab.boxes.items() if box.is_for(target)), *lab.unready]
    return {
        "lock": edits.content_hash(lock) if os.path.exists(lock) else None,
        "target": target,
        "python": platform.python_version(),
        "torch": _torch_version(),
        "gpus": _gpus(),
        "cuda_visible_devices": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "boxes": {name: _describe_box(find_box(name)) for name in sorted(names)},
    }


def _torch_version() -> str | None:
    try:
        import torch
    except ImportError:
        return None
    return str(torch.__version__)


def _gpus() -> list[dict[str, str]]:
    # Asking torch would start CUDA in this process, which breaks workers that are forked later.
    query = ["nvidia-smi", "--query-gpu=name,uuid,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.check_output(query, stderr=subprocess.DEVNULL, text=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    return [dict(zip(("name", "uuid", "driver"), line.rsplit(", ", 2))) for line in listing.splitlines()]


def _describe_box(box: Box) -> dict[str, Any]:
    commit = box.commit
    changed = []
    if box.kind == "git":
        commit = _git(box.checkout, "rev-parse", "HEAD").strip()
        changed = _changed_in_checkout(box.checkout, str(box.commit))
    elif box.kind != "path":
        changed = edits.changed_files(box.checkout)
    paths = {name: os.path.join(box.checkout, name) for name in changed}
    if box.overlay:
        paths.update({name: os.path.join(box.folder, name) for name in overlays.edited_files(box.folder)})
    return {
        "source": box.source,
        "commit": commit,
        "locked_commit": box.commit,
        "sha256": box.sha256,
        "cures": list(box.cures),
        "patches": box.patches,
        "edited": bool(paths),
        "diff": _hash_changes(paths) if paths else None,
    }


def _changed_in_checkout(folder: str, commit: str) -> list[str]:
    tracked = _git(folder, "diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", commit, "--")
    new = _git(folder, "ls-files", "--others", "--exclude-standard", "-z")
    changed = []
    for name in sorted(filter(None, (tracked + new).split("\0"))):
        path = os.path.join(folder, name)
        if name in tracked.split("\0") and os.path.exists(os.path.join(path, ".git")):
            pinned = _git(folder, "rev-parse", f"{commit}:{name}").strip()
            changed += [f"{name}/{inner}" for inner in _changed_in_checkout(path, pinned)]
        elif not edits.is_bytecode(name):
            changed.append(name)
    return changed


def _hash_changes(paths: dict[str, str]) -> str:
    digest = hashlib.sha256()
    for name, path in paths.items():
        content = edits.content_hash(path) if os.path.isfile(path) or os.path.islink(path) else "gone"
        digest.update(os.fsencode(f"{name}\0{content}\0"))
    return digest.hexdigest()


def _git(folder: str, *arguments: str) -> str:
    env = {key: value for key, value in os.environ.items() if key not in layout.GIT_REPOSITORY_VARIABLES}
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return os.fsdecode(subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.PIPE))
    except (OSError, subprocess.CalledProcessError) as error:
        raise BoxError(
            f"git could not tell whether {folder} was edited", hint="see `vendorbox status`; git must be on PATH"
        ) from error
