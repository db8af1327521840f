"""Serves huggingface_hub, and so `from_pretrained`, from pinned files.

A call for what is pinned is sent offline, to a cache that is laid out as the Hub's is and holds only links to the pins.
"""

from __future__ import annotations

import inspect
import os
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache

from vendorbox.runtime import layout
from vendorbox.runtime.pinned.addresses import DEFAULT_REVISION
from vendorbox.runtime.sandbox.hub.downloads import copy_out, divert
from vendorbox.runtime.sandbox.hub.pinned import Served, files_of_repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_writing = threading.Lock()


def route(module: Any) -> None:
    """Diverts those of the library's three ways to a file that this module of it defines."""
    for name in ("hf_hub_download", "try_to_load_from_cache", "snapshot_download"):
        divert(module, name, _from_pins)


def _from_pins(original: Any, *arguments: Any, **options: Any) -> Any:
    signature = inspect.signature(original)
    given = dict(signature.bind(*arguments, **options).arguments)
    kind = given.get("repo_type") or "model"
    files = files_of_repo(kind, given["repo_id"], given.get("revision"))
    wanted = "/".join(filter(None, (given.get("subfolder"), given.get("filename"))))
    if wanted not in files and not any(_is_whole_repo(each) for each in files.values()):
        return original(*arguments, **options)
    local_dir = given.pop("local_dir", None)
    given["cache_dir"] = _lay_out(f"{kind}s/{given['repo_id']}", given.get("revision") or DEFAULT_REVISION, files)
    if "local_files_only" in signature.parameters:
        given.update(local_files_only=True, force_download=False)
    found = original(**given)
    return found if local_dir is None else _copy_to(os.fspath(local_dir), files, wanted, given)


def _is_whole_repo(file: Served) -> bool:
    """If so, a file that is not pinned does not exist. A newer commit's must not be mixed in."""
    return not file.record["hub"]["path"]


def _lay_out(repo: str, revision: str, files: dict[str, Served]) -> str:
    """Makes a cache with these files in it, and gives its folder."""
    paths = {name: each.checked_path() for name, each in files.items()}
    commit = next(iter(files.values())).record["hub"]["revisions"][0]
    with _writing:
        cache = os.path.join(_room().name, layout.fingerprint_of(ascii(paths).encode()))
    top = os.path.join(cache, repo.replace("/", "--"))
    for name, path in paths.items():
        _link(path, os.path.join(top, "snapshots", commit, name))
    reference = os.path.join(top, "refs", revision)
    os.makedirs(os.path.dirname(reference), exist_ok=True)
    with _writing, open(reference, "a") as file:  # never emptied, since other threads may be reading it
        file.write("" if file.tell() else commit)
    return cache


def _link(target: str, link: str) -> None:
    os.makedirs(os.path.dirname(link), exist_ok=True)
    with suppress(FileExistsError):
        os.symlink(target, link)


@lru_cache(maxsize=None)
def _room() -> tempfile.TemporaryDirectory[str]:
    """A folder that lasts as long as the process."""
    return tempfile.TemporaryDirectory(prefix="vendorbox-hub-")


def _copy_to(folder: str, files: dict[str, Served], wanted: str, given: dict[str, Any]) -> str:
    from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

    patterns = {key: given.get(key) for key in ("allow_patterns", "ignore_patterns")}
    for name in [wanted] if wanted else filter_repo_objects(list(files), **patterns):
        copy_out(files[name].path, os.path.join(folder, name))
    return os.path.join(folder, wanted) if wanted else folder
