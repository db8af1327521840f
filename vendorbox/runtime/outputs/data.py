"""The links that show the lab's data in a box. Nothing here looks beyond one."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.outputs.place import path_from, unset_variable
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from vendorbox.runtime.boxes import Box


def data_places(root: str, data: Mapping[str, str]) -> dict[str, str]:
    """Where each of a box's `data` is on this machine. What a snapshot lacks is looked for from its original."""
    places = {name: path_from(root, written) for name, written in data.items()}
    frozen = data and read_json(os.path.join(layout.state_folder(root), layout.FROZEN))
    for name, place in places.items():
        if frozen and not (layout.is_inside(place, root) and os.path.exists(place)):
            places[name] = path_from(frozen["original"], data[name])
    return places


def missing_data(root: str, box: str, data: Mapping[str, str]) -> list[str]:
    """A sentence for each of a box's `data` that this machine lacks."""
    sentences = []
    for name, place in data_places(root, data).items():
        if not os.path.exists(place):
            variable = unset_variable(data[name])
            cause = f"the variable {variable} is not set" if variable else f"{place} does not exist"
            remedy = "Set it" if variable else "Put the data there"
            sentences.append(f"box `{box}` has no data at {name}: {cause}. {remedy}, or change boxes.{box}.data")
    return sentences


def switch_of(state_folder: str, box: str, name: str) -> str:
    """The link through which an overlay reaches some data. So the overlay itself is the same on every machine."""
    return os.path.join(state_folder, layout.DATA, box, layout.fingerprint_of(os.fsencode(name)))


def set_switches(root: str, box: str, data: Mapping[str, str], *, hold: bool) -> None:
    """Leads a box's overlay to its data on this machine. With `hold`, that stays so while this process lives."""
    state_folder = layout.state_folder(root)
    links = {switch_of(state_folder, box, name): place for name, place in data_places(root, data).items()}
    try:
        guard = claim_links(box, links, os.path.join(state_folder, layout.DATA, box))
        try:
            for link, place in links.items():
                if link_text(link) != place:
                    replace_with_link(link, place, f"{link}.{os.getpid()}")
        finally:
            if not hold:
                os.close(guard)
    except OSError as error:
        if any(os.path.exists(place) and link_text(link) != place for link, place in links.items()):
            raise BoxError(
                f"box `{box}` cannot be shown its data here: {error.strerror}: {error.filename}",
                hint=f"use `vendorbox run --box {box}`, or run `vendorbox sync` as someone who may write there",
            ) from error


def show_data(root: str, box: Box) -> None:
    """Readies a box's data for this process, and warns of what is missing."""
    set_switches(root, box.name, box.data, hold=True)
    for sentence in missing_data(root, box.name, box.data):
        import warnings

        warnings.warn(sentence, stacklevel=1)


def claim_links(box: str, links: Mapping[str, str], folder: str) -> int:
    """Raises if a link must change while a job reads through it, as when each job has its own $TMPDIR.

    It gives an open file in `folder`, which tells later jobs the same for as long as it stays open.
    """
    os.makedirs(folder, exist_ok=True)
    guard = open_lock(os.path.join(folder, "data.lock"))
    turned = [link for link, place in links.items() if link_text(link) not in (None, place)]
    if turned and not take_lock(guard, alone=True, wait=False):
        os.close(guard)
        raise BoxError(
            f"a running job reads the data of box `{box}` from {link_text(turned[0])}, "
            f"and this one wants {links[turned[0]]}",
            hint="wait for that job, or start each job from a `vendorbox snapshot` of its own",
        )
    take_lock(guard, alone=False, wait=True)
    return guard


def open_lock(path: str) -> int:
    """Opens a file to lock. NFS locks one against all others only if it is open for writing."""
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError:
        if not os.path.exists(path):
            raise
        return os.open(path, os.O_RDONLY)


def take_lock(descriptor: int, *, alone: bool, wait: bool) -> bool:
    """Locks an open file. False if another process is in the way; a file system with no locks never is."""
    try:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB))
    except (OSError, ImportError) as error:
        return not isinstance(error, BlockingIOError)
    return True


def link_text(path: str) -> str | None:
    """What a link says, or None for anything else."""
    try:
        return os.readlink(path)
    except OSError:
        return None


def replace_with_link(path: str, text: str, staged: str) -> None:
    """Puts a link at a path in one step, by way of the path `staged`."""
    if os.path.lexists(staged):  # left by a kill
        os.unlink(staged)
    os.symlink(text, staged)
    os.replace(staged, path)
