"""Serves huggingface_hub, and so `from_pretrained`, from pinned files.

A call for what is pinned is sent offline, to a cache that is laid out as the Hub's is and holds only links to the pins.
"""

from __future__ import annotations

import inspect
import os
import tempfile
import threading
from contextlib import suppress
from functools import lru_cache, wraps

from vendorbox.runtime import layout
from vendorbox.runtime.sandbox.hub.downloads import copy_out, divert
from vendorbox.runtime.sandbox.hub.pinned import Served, files_of_repo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_making_room = threading.Lock()


def route(module: Any) -> None:
    """Diverts those of the library's ways to a repo that this module of it defines."""
    for name in ("hf_hub_download", "try_to_load_from_cache", "snapshot_download"):
        divert(module, name, _from_pins)
    if module.__name__ == "huggingface_hub.hf_api":
        _route_questions(module)


def _route_questions(hf_api: Any) -> None:
    """Answers what `from_pretrained` asks before it downloads: the repo's commit, and which files it has."""

    def commit(original: Any, api: Any, repo: str, files: dict[str, Served], *_: Any, **options: Any) -> Any:
        return original(api, repo, **{**options, "revision": _commit_of(files)})

    def tree(_: Any, api: Any, repo: str, files: dict[str, Served], path_in_repo: Any = None, **options: Any) -> Any:
        prefix = f"{path_in_repo.strip('/')}/" if path_in_repo else ""
        below = [name for name in files if name.startswith(prefix)]
        shown = [name for name in below if options.get("recursive") or "/" not in name[len(prefix) :]]
        folders = {prefix + name[len(prefix) :].partition("/")[0] for name in below} - set(below)
        yield from (hf_api.RepoFolder(path=name, oid="") for name in sorted(folders))
        yield from (hf_api.RepoFile(path=name, size=os.path.getsize(files[name].path), oid="") for name in shown)

    for name, answer in (("resolve_revision", commit), ("list_repo_tree", tree)):
        if hasattr(hf_api.HfApi, name):
            setattr(hf_api.HfApi, name, _unless_pinned(getattr(hf_api.HfApi, name), answer))


def _unless_pinned(original: Any, answer: Any) -> Any:
    @wraps(original)
    def method(api: Any, repo_id: str, *arguments: Any, **options: Any) -> Any:
        files = files_of_repo(options.get("repo_type") or "model", repo_id, options.get("revision"))
        if _is_whole_repo(files):
            return answer(original, api, repo_id, files, *arguments, **options)
        return original(api, repo_id, *arguments, **options)

    return method


def _from_pins(original: Any, *arguments: Any, **options: Any) -> Any:
    signature = inspect.signature(original)
    given = dict(signature.bind(*arguments, **options).arguments)
    kind = given.get("repo_type") or "model"
    files = files_of_repo(kind, given["repo_id"], given.get("revision"))
    wanted = "/".join(filter(None, (given.get("subfolder"), given.get("filename"))))
    if wanted not in files and not _is_whole_repo(files):
        return original(*arguments, **options)
    local_dir = given.pop("local_dir", None)
    given["cache_dir"] = _lay_out(f"{kind}s/{given['repo_id']}", files)
    given["revision"] = _commit_of(files)
    if "local_files_only" in signature.parameters:
        given.update(local_files_only=True, force_download=False)
    found = original(**given)
    return found if local_dir is None else _copy_to(os.fspath(local_dir), files, wanted, given)


def _is_whole_repo(files: dict[str, Served]) -> bool:
    """If so, a file that is not pinned does not exist. A newer commit's must not be mixed in."""
    return any(not each.record["hub"]["path"] for each in files.values())


def _commit_of(files: dict[str, Served]) -> str:
    return str(next(iter(files.values())).record["hub"]["revisions"][0])


def _lay_out(repo: str, files: dict[str, Served]) -> str:
    """Makes a cache with these files in it, and gives its folder."""
    paths = {name: each.checked_path() for name, each in files.items()}
    with _making_room:
        cache = os.path.join(_room().name, layout.fingerprint_of(ascii(paths).encode()))
    for name, path in paths.items():
        link = os.path.join(cache, repo.replace("/", "--"), "snapshots", _commit_of(files), name)
        os.makedirs(os.path.dirname(link), exist_ok=True)
        with suppress(FileExistsError):
            os.symlink(path, link)
    return cache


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
