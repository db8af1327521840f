"""`vendorbox files add`: downloads a file, writes its entry, and syncs."""

import itertools
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from vendorbox.engine.change import Change, changing
from vendorbox.engine.new_project import begin_project_if_new
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, lock_and_sync
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.manifest.pinned_files import PinnedFile
from vendorbox.project.paths import Project
from vendorbox.sources import archives
from vendorbox.sources.download import address_of, file_name
from vendorbox.sources.lab_files import LabFiles
from vendorbox.sources.pinned_files import copies_by_place, place_files, remove_other_files
from vendorbox.support.urls import holds_login
from vendorbox.workflows.files.entries import files_of, write_entry
from vendorbox.workflows.files.fetching import Fetched, Source, fetch, is_same_source
from vendorbox.workflows.files.listing import ListedFile, describe

log = logging.getLogger(__name__)

_LABS_FOLDER = "weights"


@dataclass(frozen=True)
class FileRequest:
    """What `files add` was asked for."""

    source: Source
    box: str | None = None
    to: str | None = None
    name: str | None = None
    unpack: bool = False
    serves: str | None = None


def add_file(project: Project, request: FileRequest, options: Options) -> tuple[ListedFile, SyncResult]:
    """Pins a file for a box, or for the lab. One that is pinned there already is pinned anew."""
    if request.serves and (not request.serves.startswith(("http://", "https://")) or holds_login(request.serves)):
        raise UsageError("--serves takes an http or https address, with no login", hint="give it as the code has it")
    with changing(project, options) as change:
        begin_project_if_new(change)
        before = change.manifest
        others = files_of(before, request.box)
        top = project.checkout_of(before.box(request.box)) if request.box else project.root
        given = request.to and _from_top(request.to, top, is_box=bool(request.box))
        earlier = None if given else _pinned_already(project, request, others)
        if earlier and (earlier.unpack or not request.unpack):
            request = _as_before(request, earlier)
            given = earlier.to
        fetched = fetch(request.source, project.root, options.offline)
        _require_unpackable(request, fetched)
        to = _place(request, given, fetched, top)
        name = request.name or _name(
            project, fetched, to if not (request.unpack or fetched.is_folder) else None, others
        )
        write_entry(change, request.box, name, _entry(request, fetched, to))
        (file,) = (each for each in files_of(change.manifest, request.box) if each.name == name)
        try:
            _try_out(change, request.box, file)
        except VendorboxError:
            remove_other_files(project, (each for _, each in before.pinned_files()))
            raise
        synced = lock_and_sync(change)
        for replaced in (each for each in others if each.name == name and each.sha256 != file.sha256):
            log.warning("the pinned file `%s` is replaced; the earlier file had sha256 %s", name, replaced.sha256)
        return describe(project, request.box, file), synced


def _pinned_already(project: Project, request: FileRequest, others: Sequence[PinnedFile]) -> PinnedFile | None:
    address = address_of(request.source.location, Path.cwd())
    same = (each for each in others if is_same_source(each.url, address, project.root))
    return next((each for each in others if each.name == request.name) if request.name else same, None)


def _as_before(request: FileRequest, earlier: PinnedFile) -> FileRequest:
    """To pin a file anew takes no options. It would otherwise leave its place, and the box would read another."""
    return replace(
        request,
        source=replace(request.source, only=request.source.only or earlier.only),
        name=earlier.name,
        unpack=earlier.unpack,
        serves=request.serves or earlier.serves,
    )


def _from_top(to: str, top: Path, *, is_box: bool) -> str:
    """--to as a path from the box's top or the project's. One from the working directory counts, if it leads there."""
    here = Path(os.path.abspath(os.path.expanduser(to)))
    top = Path(os.path.abspath(top))
    if here.is_relative_to(top):
        return here.relative_to(top).as_posix()
    from_top = Path(os.path.abspath(top / os.path.expanduser(to)))
    if not from_top.is_relative_to(top):
        where = "the box" if is_box else "the project"
        raise UsageError(f"--to {to} lies outside {where}", hint="give a path in it, as in --to weights/net.pth")
    return from_top.relative_to(top).as_posix()


def _require_unpackable(request: FileRequest, fetched: Fetched) -> None:
    if not request.unpack:
        if fetched.name.endswith(archives.SUFFIXES) and not re.search(r"\.(pth?|ckpt)\.", fetched.name):
            log.info("%s is pinned as it is; --unpack gives the files in it", fetched.name)
    elif fetched.is_folder:
        raise UsageError(f"{fetched.url} is a folder, and no archive", hint="leave out --unpack")
    elif archives.is_checkpoint(fetched.path):
        raise UsageError(f"{fetched.name} is a checkpoint, which torch loads as it is", hint="leave out --unpack")


def _place(request: FileRequest, given: str | None, fetched: Fetched, top: Path) -> str | None:
    """The entry's `to`. For one file, a folder stands for the file's own name in it."""
    if request.unpack or fetched.is_folder:
        return given or (None if request.box else f"{_LABS_FOLDER}/{_stem(fetched.name)}")
    if not given:
        return None if request.box else f"{_LABS_FOLDER}/{fetched.name}"
    is_folder = str(request.to).endswith(("/", os.sep)) or (top / given).is_dir()
    return PurePosixPath(given, fetched.name).as_posix() if is_folder else given


def _stem(name: str) -> str:
    bare = re.sub(r"(\.[A-Za-z][A-Za-z0-9]{0,10})?(\.tar)?(\.[gx]z|\.bz2)?$", "", name, count=1)
    return re.sub(r"[^A-Za-z0-9_-]+", "-", bare).strip("-") or "file"


def _name(project: Project, fetched: Fetched, to: str | None, others: Sequence[PinnedFile]) -> str:
    """The name of the entry that has this source already, or else a free one after the file's."""
    same = [each for each in others if is_same_source(each.url, fetched.url, project.root)]
    at_place = [each for each in others if to and each.to == to and not each.is_tree]
    if at_place and at_place[0] not in same:
        name = at_place[0].name
        raise UsageError(
            f"`{name}` is pinned at {to} already", hint=f"give another --to, or --name {name} to replace it"
        )
    if same:
        return (at_place or same)[0].name
    stem = _stem(fetched.name)
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in [each.name for each in others])


def _entry(request: FileRequest, fetched: Fetched, to: str | None) -> dict[str, Any]:
    is_named = fetched.is_folder or (to and not request.unpack) or fetched.name == file_name(fetched.url)
    keys = {
        "url": fetched.url,
        "sha256": fetched.path.name,
        "to": to,
        "unpack": request.unpack,
        **fetched.keys,
        "filename": None if is_named else fetched.name,
        "serves": request.serves,
    }
    return {key: value for key, value in keys.items() if value}


def _try_out(change: Change, box: str | None, file: PinnedFile) -> None:
    """Unpacks the file and looks at its places, before anything is saved."""
    project = change.project
    try:
        place_files(project, [file], offline=True)
    except VendorboxError as error:
        if error.cause == "not-an-archive":
            error.hint = "leave out --unpack if it is a checkpoint, which is often named .pth.tar; or check the address"
        raise
    copies_by_place(project, files_of(change.manifest, box))
    LabFiles(project, change.manifest).require_room()
    if file.is_tree and file.to:
        folder = PurePosixPath(file.to)
        if all(place.startswith(f"{folder}/{folder.name}/") for place in copies_by_place(project, [file])):
            message = "the archive's files lie in %s/%s; if the code looks in %s, add the archive again with --to %s"
            log.warning(message, folder, folder.name, folder, folder.parent)
