"""The three ways to enclose a check, best first. The first two change the process that calls them."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from typing import NamedTuple, Sequence

from vendorbox.runtime import layout
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.enclosure import copies, landlock, namespace, places, scratch
from vendorbox.runtime.checks.enclosure.contents import UNCOPIED, BoxEntry, contents_of
from vendorbox.runtime.checks.enclosure.kernel import Unavailable, handle_of, release
from vendorbox.runtime.checks.enclosure.layers import Layers
from vendorbox.runtime.checks.enclosure.places import PROCESSES
from vendorbox.runtime.checks.protocol import SHARED_MEMORY, Job

_MOST_LAYERED = 500  # links; what the others lead to is read-only
_UNMAPPED = 65534  # the owner that Linux shows for one whom a user namespace does not know


class Enclosure(NamedTuple):
    """What a way has set up for a check. Its fields go into the worker's job."""

    confinement: str
    copy: str  # where the check finds its box
    writable: dict[str, bool]  # of the paths that a file is in, the longest decides
    left_out: Sequence[str] = ()
    warning: str = ""


class CheckPaths:
    """What every way starts from: the box's contents, the user's places, and the folders that a check may write."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.top = os.path.realpath(job["folder"])
        self.copy = os.path.join(job["scratch"], "box", os.path.basename(job["folder"]))
        self.entries = contents_of(self.top, job["check"]["copy"], through_links=False)
        self.own = places.users_places(job)
        self.held = [*self.own, *(each.path for each in self.entries if each.is_link and each.status)]
        self.caches = places.compiler_caches(job, self.held)
        self.folders = [job["scratch"], *places.tool_folders(job), *self.caches.values()]
        self.kept = [each for each in places.kept_in_shared_memory() if each not in self.folders]

    def writable(self, *more: str) -> dict[str, bool]:
        """By path, whether the check may write there. `more` are opened too."""
        opened = [PROCESSES, *filter(os.path.isdir, [SHARED_MEMORY]), *self.folders, *more]
        return {**dict.fromkeys(self.kept, False), **dict.fromkeys(opened, True)}


def with_mounts(paths: CheckPaths) -> Enclosure:
    """Encloses a check by making every file system read-only, with a layer over the box and its links' targets."""
    try:
        knows_everyone = namespace.enter()
        layers = Layers(os.path.join(paths.job["scratch"], "layers"))
        box = _layer_over_box(paths, layers, knows_everyone)
        linked = [each for each in paths.entries if each.kind == UNCOPIED and (each.is_link or not box)]
        views = _layers_over_linked(linked, paths, layers, knows_everyone)
        if box:
            views[paths.top] = box
        views.update(_layers_over_downloads(paths, layers))
        if not box:
            copies.copy_with_links(paths.entries, paths.top, paths.copy)
        writable = paths.writable(*views)
        _mount(writable, views)
        namespace.give_up_privileges()
    except OSError as error:
        raise Unavailable from error
    abi = landlock.version()
    if abi >= landlock.MOVES_FILES:
        with suppress(OSError):  # it is only for what an automounter brings later
            landlock.restrict([*filter(writable.get, writable), *places.devices()], abi)
    return Enclosure(protocol.OVERLAY if box else protocol.READ_ONLY, paths.top if box else paths.copy, writable)


def with_landlock(paths: CheckPaths) -> Enclosure:
    """Encloses a check in a copy whose links lead to real files, which Landlock lets it read and not write."""
    abi = landlock.version()
    writable = paths.writable()
    warning = ""
    if not abi:
        raise Unavailable
    # Landlock cannot open a folder and keep a part of it closed.
    inside = [each for each in paths.held if layout.is_inside(each, SHARED_MEMORY)]
    if inside:
        writable[SHARED_MEMORY] = False
        warning = f"it had no shared memory, since Landlock could not have guarded {inside[0]} otherwise"
    copies.copy_with_links(paths.entries, paths.top, paths.copy)
    try:
        landlock.restrict([*filter(writable.get, writable), *places.devices()], abi)
    except OSError as error:
        raise Unavailable from error
    return Enclosure(protocol.LANDLOCK, paths.copy, writable, warning=warning)


def unaided(paths: CheckPaths) -> Enclosure:
    """Encloses a check in a copy with no way out. Only `guard` stands between the check and any other path."""
    entries = contents_of(paths.top, paths.job["check"]["copy"], through_links=True)
    left_out = copies.copy_without_links(entries, paths.top, paths.copy)
    warning = "the kernel did not help to confine it, so only Python's own writes to real files were refused"
    return Enclosure(protocol.UNAIDED, paths.copy, paths.writable(), left_out, warning)


def _can_change(status: os.stat_result, knows_everyone: bool) -> bool:
    """Whether a layer can take a change to a file, which needs the namespace to know its user and group."""
    owner = status.st_uid, status.st_gid
    if knows_everyone:
        return _UNMAPPED not in owner
    is_closed_folder = stat.S_ISDIR(status.st_mode) and not status.st_mode & stat.S_IWUSR
    return owner == (os.geteuid(), os.getegid()) and not is_closed_folder


def _layer_over_box(paths: CheckPaths, layers: Layers, knows_everyone: bool) -> str | None:
    """Where the box shows through a new layer, or None if the check could not work there as in a copy."""
    if layers.would_hide_a_mount(paths.top) or layout.is_inside(paths.job["scratch"], paths.top):
        return None
    inside = [each.status for each in paths.entries if each.status and not each.is_link]
    if not all(_can_change(status, knows_everyone) for status in inside):
        return None
    # Synthetic data takes the place of these. Deleting a real data set from the layer would take long.
    replaced = [os.path.join(paths.top, os.path.normpath(name)) for name in paths.job["check"]["data"]]
    emptied = [path for path in replaced if os.path.realpath(path) == path and os.path.isdir(path)]
    return layers.over(paths.top, [os.path.relpath(path, paths.top) for path in emptied])


def _layers_over_linked(
    linked: list[BoxEntry], paths: CheckPaths, layers: Layers, knows_everyone: bool
) -> dict[str, str]:
    """Lays layers over what a box only links to, and gives where each entry then shows, by its real path."""
    views: dict[str, str] = {}
    over_parents: dict[str, str | None] = {}
    for entry in sorted(linked, key=lambda each: len(each.path))[:_MOST_LAYERED]:
        path = entry.path
        view = None
        if not entry.status or _is_system(path) or any(layout.is_inside(path, each) for each in views):
            continue
        if stat.S_ISDIR(entry.status.st_mode):
            if not places.holds_any(path, [*paths.own, *paths.folders]) and not layers.would_hide_a_mount(path):
                view = layers.over(path)
        elif (
            stat.S_ISREG(entry.status.st_mode)
            and _can_change(entry.status, knows_everyone)
            and os.access(path, os.W_OK)
        ):
            parent, name = os.path.split(path)
            if parent not in over_parents:
                over_parents[parent] = layers.over(parent)
            parents_view = over_parents[parent]
            if parents_view:
                view = os.path.join(parents_view, name)
        if view:
            views[path] = view
    return views


def _layers_over_downloads(paths: CheckPaths, layers: Layers) -> dict[str, str]:
    """Layers over the download caches, in place of their folders of links, which take a new file only near the top."""
    caches = {
        scratch.linked_cache_of(name, paths.job["scratch"]): cache for name, cache in scratch.download_caches().items()
    }
    views = {place: layers.over(cache) for place, cache in caches.items() if not layers.would_hide_a_mount(cache)}
    return {place: view for place, view in views.items() if view}


def _is_system(path: str) -> bool:
    in_shared_memory = layout.is_inside(os.path.dirname(path), SHARED_MEMORY)
    return not in_shared_memory and any(layout.is_inside(path, each) for each in ("/dev", "/sys", PROCESSES))


def _mount(writable: dict[str, bool], views: dict[str, str]) -> None:
    """Makes each path a mount of its own, outer ones first, so that it can differ from what is around it."""
    opened = {path: handle_of(views.get(path, path)) for path in writable if writable[path] and path != PROCESSES}
    for path in sorted(writable, key=len):
        if path in opened:
            namespace.bind(opened[path], path)
            release(opened[path])
        elif not writable[path]:
            with suppress(FileNotFoundError):  # shared memory comes and goes
                namespace.bind(path, path)
    namespace.make_all_read_only()
    for path in filter(writable.get, writable):
        namespace.make_writable(path)
