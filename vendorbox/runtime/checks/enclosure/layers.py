"""Overlay mounts: a real folder shows through a layer that takes every change, and that is thrown away."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Iterable

from vendorbox.runtime import layout
from vendorbox.runtime.checks.enclosure import namespace
from vendorbox.runtime.checks.enclosure.kernel import call, handle_of, release

# By the class of extended attributes that the kernel may use. Only with `trusted` can it rename a folder.
# `volatile` spares it a sync of the whole disk at the end.
_OPTIONS = (("trusted", "redirect_dir=on,metacopy=on,volatile"), ("user", "userxattr,volatile"))
_UNFIT_TO_LIE_BELOW = ("lustre", "gpfs", "panfs", "ecryptfs")  # container runtimes refuse these too


class Layers:
    """Makes overlay mounts, whose changes all go into one scratch folder. It needs a mount namespace."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._count = 0
        self._mounts = namespace.mounts()
        self._attributes = self._options = ""
        os.mkdir(folder)
        self.work = self._find_options()
        if not self.work:
            with suppress(OSError):  # a container's /tmp is an overlay itself, and cannot hold a layer
                call("mount", "tmpfs", folder, "tmpfs", 0, None)
                self.work = self._find_options()

    def _find_options(self) -> bool:
        empty = self._new_folder()
        for self._attributes, self._options in _OPTIONS:
            with suppress(OSError):
                os.setxattr(empty, f"{self._attributes}.trial", b"")
                self._mount(empty, ())
                return True
        return False

    def over(self, folder: str, emptied: Iterable[str] = ()) -> str | None:
        """Gives the place where the folder shows through a new layer. None if the kernel will not do that."""
        above = [point for point in self._mounts if layout.is_inside(folder, point)]
        if self.work and above and self._mounts[max(above, key=len)].kind not in _UNFIT_TO_LIE_BELOW:
            with suppress(OSError):
                return self._mount(folder, emptied)
        return None

    def would_hide_a_mount(self, folder: str) -> bool:
        """Whether something is mounted inside the folder. A layer shows one file system alone."""
        return any(point != folder and layout.is_inside(point, folder) for point in self._mounts)

    def _mount(self, folder: str, emptied: Iterable[str]) -> str:
        upper, work, view = (self._new_folder() for _ in range(3))
        for name in emptied:
            os.makedirs(os.path.join(upper, name), exist_ok=True)
            os.setxattr(os.path.join(upper, name), f"{self._attributes}.overlay.opaque", b"y")
        handles = [handle_of(each) for each in (folder, upper, work)]
        try:
            folders = "lowerdir={},upperdir={},workdir={}".format(*handles)
            call("mount", "overlay", view, "overlay", 0, f"{folders},{self._options}")
        finally:
            for handle in handles:
                release(handle)
        return view

    def _new_folder(self) -> str:
        self._count += 1
        path = os.path.join(self._folder, str(self._count))
        os.mkdir(path)
        return path
