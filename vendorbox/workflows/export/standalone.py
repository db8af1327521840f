"""`vendorbox export --standalone`: the lab's code, its boxes and the runtime, for a reader who has only pip."""

import logging
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import importlib_metadata
import jinja2

from vendorbox.engine.change import changing
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.ready import ReadyProject, require_ready
from vendorbox.environment import export_formats
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import PackageSet
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.project.state import box_record, folders_for_boxes
from vendorbox.runtime import layout, standalone
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.overlay_record import OverlayRecord
from vendorbox.sources.git.listing import list_folder
from vendorbox.support.destination import claim_folder, filling, free_place
from vendorbox.support.files import write_record
from vendorbox.support.logins import copy_without_logins
from vendorbox.support.text import first_few, format_size, one_line
from vendorbox.survey.licence import find_licence
from vendorbox.survey.repo_files import list_repo_files
from vendorbox.workflows.export.code import copy_code, tell_what_is_left_out
from vendorbox.workflows.export.packages import locked_packages, warn_of_what_pip_cannot_know
from vendorbox.workflows.export.path_packages import in_release
from vendorbox.workflows.export.pinned_files import ReleasedFile, copy_pinned_file, released_downloads
from vendorbox.workflows.export.runtime import TEMPLATES, add_runtime

log = logging.getLogger(__name__)

_REQUIREMENTS = "requirements.txt"
_NOTICE = "THIRD_PARTY.md"
_LICENCE_FILE = re.compile(r"(un)?(licen[cs]e|copying|notice)(?!.*\.py$)", re.IGNORECASE)
_LARGEST_FOR_GIT_HOSTS = 100 << 20


@dataclass(frozen=True)
class ReleasedBox:
    """What a release's THIRD_PARTY.md says of one box."""

    name: str
    source: str
    pin: str | None
    licence: str | None
    patches: Sequence[str]
    edits: Sequence[str]
    cures: Sequence[str]
    folder: str | None = None  # None if it is not in the release
    licence_files: Sequence[str] = ()
    private: Sequence[str] = ()
    files: Sequence[ReleasedFile] = ()
    limits: Sequence[str] = ()  # each goes on from "it"


@dataclass(frozen=True)
class StandaloneRelease:
    """A release that was written. Its fields are those of `export --standalone --json`."""

    folder: Path
    target: str
    python: str
    install: Sequence[str]
    boxes: Sequence[ReleasedBox]
    left_out: Sequence[str]
    files: Sequence[ReleasedFile] = ()  # the lab's own


def export_standalone(
    project: Project, given: Path, target: str | None, included: Sequence[Path] = (), selection: Selection | None = None
) -> StandaloneRelease:
    """Writes a release of a synced project into a new or empty folder."""
    with changing(project) as change:
        packages = locked_packages(project, target, selection=selection)
        ready = _with_boxes_for(project, packages.request.target.name)
        folder = claim_folder(given, [project.state_folder, *(box.path for box in ready.status.boxes)], change.undo)
        with filling(folder) as top:
            places = _places(ready)
            published = copy_code(ready, places, top, included, packages)
            copy_without_logins(project.lock_path, top / layout.LOCK)  # for the record, and for `provenance`
            packages = in_release(packages, project.root, top)
            install = _write_requirements(ready, packages, top)
            boxes = [_finish_box(ready, name, places.get(name), top) for name in ready.manifest.boxes]
            files = [copy_pinned_file(project, file, Path(), top) for file in ready.manifest.files]
            add_runtime(top, [*places.values(), *(Path(each.folder) for each in packages.packages if each.folder)])
            request = packages.request
            left_out = tell_what_is_left_out(published)
            release = StandaloneRelease(folder, request.target.name, request.python, install, boxes, left_out, files)
            _write_notice(release, request.target.platform, top)
            records = {box.name: _record(ready, box) for box in boxes}
            downloads = released_downloads(ready, {None: files, **{box.name: box.files for box in boxes}})
            libraries = folders_for_boxes(ready.manifest, [packages])
            write_record(top / standalone.RECORD, {"boxes": records, "libraries": libraries, "downloads": downloads})
        _warn_of_git(folder)
        return release


def _with_boxes_for(project: Project, target: str) -> ReadyProject:
    """Where the boxes are the same in every environment, a laptop can make the release for a cluster."""
    try:
        return require_ready(project, EnvironmentChoice(target=target))
    except VendorboxError:
        if any(box.build or box.private or box.targets for box in project.read_manifest().boxes.values()):
            raise
    return require_ready(project, EnvironmentChoice.of(project, None))


def _places(ready: ReadyProject) -> dict[str, Path]:
    """A box keeps its folder, unless that is outside the lab's code or shared with another box."""
    root = ready.project.root
    state = ready.project.state_folder
    places = dict[str, Path]()
    folders = {name: Path(os.path.normpath(ready.status_of(name).path)) for name in ready.boxes}
    for name, folder in sorted(folders.items(), key=lambda each: (len(each[1].parts), each[1].name != each[0])):
        is_shared = any(folder.is_relative_to(root / place) for place in places.values())
        is_own = folder.is_relative_to(root) and not folder.is_relative_to(state) and not is_shared
        places[name] = folder.relative_to(root) if is_own else free_place(root, name)
    return places


def _write_requirements(ready: ReadyProject, packages: PackageSet, top: Path) -> list[str]:
    """Writes the locked packages as requirements.txt, and gives the commands that install them."""
    warn_of_what_pip_cannot_know(packages)
    if kept := _set_aside(top / _REQUIREMENTS):
        for file in (top / "pyproject.toml", top / "setup.py", top / "setup.cfg"):
            if file.is_file():  # setuptools cannot read hashes
                file.write_bytes(re.sub(rb"(?<![\w/-])requirements\.txt", kept.name.encode(), file.read_bytes()))
    (top / _REQUIREMENTS).write_text(export_formats.as_requirements(packages, ready.project.root), "utf-8")
    install = [f"pip install {export_formats.pip_options(packages)}-r {_REQUIREMENTS}"]
    is_uvs_package = any(each.folder == "." for main in ready.lock.main_sets for each in main.packages)
    if is_uvs_package or (ready.manifest.pyproject and ready.manifest.pyproject.installable):
        install.append("pip install --no-deps -e .")
        log.warning("requirements.txt does not hold your own package, so readers also run `%s`", install[-1])
    return install


def _set_aside(file: Path) -> Path | None:
    if not os.path.lexists(file):
        return None
    kept = file.with_stem(f"{file.stem}-own")
    _set_aside(kept)
    log.warning("your own %s is named %s in the release", file.name, kept.name)
    return file.rename(kept)


def _finish_box(ready: ReadyProject, name: str, place: Path | None, top: Path) -> ReleasedBox:
    spec = ready.manifest.boxes[name]
    pin = ready.lock.boxes[name]
    status = ready.status_of(name)
    box = ReleasedBox(
        name,
        source="a copy that the authors keep" if spec.origin.kind == "path" else str(spec.origin),
        pin=pin.commit or (f"SHA-256 {pin.file.sha256}" if pin.file else None),
        licence=spec.licence,
        patches=status.patches,
        edits=(),
        cures=spec.cure_ids,
    )
    if place is None:
        box = replace(box, limits=[f"is only for {', '.join(spec.targets or ())}, and is not in this release"])
    else:
        tree = list_repo_files(top / place)
        box = replace(
            box,
            folder=place.as_posix(),
            edits=[each for each in status.edits if _shows_in_release(each, ready.boxes[name], top / place)],
            licence=spec.licence or find_licence(tree),
            licence_files=[(place / each).as_posix() for each in tree.shallow if _LICENCE_FILE.match(Path(each).name)],
            private=_copy_private_packages(ready.boxes[name], top),
            files=[copy_pinned_file(ready.project, file, place, top) for file in spec.files],
            limits=list(_limits(ready.boxes[name], top)),
        )
        if not box.licence_files:
            log.warning("box `%s` has no licence file; find out whether you may publish it", name)
        if box.edits:
            log.warning("box `%s` goes out with your edits: %s", name, ", ".join(box.edits))
    for limit in box.limits:
        log.warning("box `%s` %s", name, limit)
    return box


def _shows_in_release(edit: str, box: Box, copy: Path) -> bool:
    """Even the name of a file that was left out is private."""
    is_deleted = not any(os.path.lexists(Path(folder, edit)) for folder in (box.folder, box.checkout))
    return is_deleted or os.path.lexists(copy / edit)


def _record(ready: ReadyProject, released: ReleasedBox) -> dict[str, Any]:
    """A box's record for the runtime, to which every box of a release is a plain folder."""
    name = released.name
    box = ready.boxes.get(released.name)
    if box is None or box.python:
        return {"absent": released.limits[0]}
    return box_record(ready.manifest.boxes[name], ready.lock.boxes[name]) | {
        "kind": "path",
        "source": released.folder if box.kind == "path" else box.source,
        "folder": released.folder,
        "roots": box.relative_roots,
        "targets": None,
        "files": {file.name: file.path for file in released.files},
        "private-folder": f"{standalone.FOLDER}/private/{name}" if released.private else None,
        "abi": record.abi if (record := _record_of_binaries(box)) else None,
    }


def _record_of_binaries(box: Box) -> OverlayRecord | None:
    """The record of the box's overlay, if extension modules were built into that."""
    record = box.overlay and box.overlay.record
    return record if record and record.extensions and record.extensions.modules else None


def _limits(box: Box, top: Path) -> Iterator[str]:
    if box.python:
        yield "needs an environment of its own, which a release cannot make, so `use` raises; only its code is here"
    elif record := _record_of_binaries(box):
        cards = f"GPUs of capability {', '.join(record.architectures)}" if record.architectures else "the CPU alone"
        yield (
            f"has extensions that were built for {cards}, and that are not built again. They need exactly "
            "this Python and torch, and a system that is no older than the one that built them"
        )
    elif box.overlay and box.overlay.is_built:
        yield "compiles when it is imported, so it needs a C++ compiler, and nvcc for CUDA"
    private = top / standalone.FOLDER / "private" / box.name
    if any(file.suffix in (".so", ".pyd") for file in private.rglob("*")):
        yield "has private packages with compiled parts, which need this Python version and platform"


def _copy_private_packages(box: Box, top: Path) -> list[str]:
    if box.private_folder is None or box.python:
        return []
    copy = top / standalone.FOLDER / "private" / box.name
    not_needed = shutil.ignore_patterns("__pycache__", "direct_url.json", layout.PRIVATE_RECORD, ".lock")
    shutil.copytree(box.private_folder, copy, ignore=not_needed)
    shutil.rmtree(copy / "bin", ignore_errors=True)  # scripts that name this machine's Python
    return sorted(f"{each.name}=={each.version}" for each in importlib_metadata.distributions(path=[str(copy)]))


def _warn_of_git(top: Path) -> None:
    """Most releases go on into a repository."""
    if ignored := sorted(path.relative_to(top).as_posix() for path in list_folder(top).ignored):
        command = shlex.join(["git", "-C", str(top), "add", "--force", "."])
        message = "the release's .gitignore files hide %s; stage the release with `%s` before you run its code"
        log.warning(message, first_few(ignored), command)
    for file in top.rglob("*"):
        if file.is_file() and file.stat().st_size > _LARGEST_FOR_GIT_HOSTS:
            log.warning(
                "%s has %s, which git hosts may refuse", file.relative_to(top), format_size(file.stat().st_size)
            )


def _as_text(value: object) -> str:
    """A repo chooses its licence's name and its files' names, and they are not to become markup."""
    return re.sub(r"[<\[\]`]", r"\\\g<0>", one_line(str(value), 2000))


def _write_notice(release: StandaloneRelease, platform: str, top: Path) -> None:
    _set_aside(top / _NOTICE)
    pages = jinja2.Environment(trim_blocks=True, finalize=_as_text)
    template = pages.from_string((TEMPLATES / "THIRD_PARTY.template").read_text("utf-8"))
    (top / _NOTICE).write_text(template.render(vars(release), platform=platform), "utf-8")
