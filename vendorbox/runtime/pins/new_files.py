"""Shows a checkout's new files in its overlay, by links that last until the next `sync` copies the files."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError


def link_new_files(box: str, overlay: str, checkout: str, names: list[str]) -> None:
    """Links the new files and folders that the overlay lacks, and drops the links to those that have gone again."""
    for name in names:
        link = os.path.join(overlay, name)
        if os.path.lexists(link):
            continue  # a job has written it there, or its folder has just been linked
        if not layout.is_inside(os.path.realpath(os.path.dirname(link)), os.path.realpath(overlay)):
            continue  # the lab's data stands in for that folder
        try:
            with open(layout.overlay_links(overlay), "ab") as listing:  # first, so that no link is taken for work
                listing.write(os.fsencode(name) + b"\0")
            os.symlink(os.path.relpath(os.path.join(checkout, name), os.path.realpath(os.path.dirname(link))), link)
        except FileExistsError:
            pass  # another job was quicker
        except OSError as error:
            if not name.endswith(layout.LOG_SUFFIXES) and os.path.isfile(os.path.join(checkout, name)):
                raise BoxError(
                    f"box `{box}` is not ready: {name} is new in {checkout}, and its overlay cannot be written",
                    hint="run `vendorbox sync` as someone who may write to the project",
                ) from error
    for link in _links_in(overlay):
        if not os.path.exists(link) and os.access(os.path.dirname(link), os.W_OK):
            _remove(link)


def unlink_new_files(overlay: str) -> None:
    """Takes away the links that `link_new_files` has made."""
    for link in _links_in(overlay):
        _remove(link)
    _remove(layout.overlay_links(overlay))


def _links_in(overlay: str) -> list[str]:
    try:
        with open(layout.overlay_links(overlay), "rb") as listing:
            names = set(map(os.fsdecode, listing.read().split(b"\0")[:-1]))
    except FileNotFoundError:
        return []
    return [os.path.join(overlay, name) for name in names if os.path.islink(os.path.join(overlay, name))]


def _remove(path: str) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        pass
