"""Packages tied to torch that reach uv all the same, because the user or another package asks for them."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement

from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.wheel_tags import wheel_for
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.origins import PypiOrigin
from vendorbox.sources.release import archive_of, pin_pypi
from vendorbox.survey.releases.contents import compiles_against_torch

log = logging.getLogger(__name__)


def warn_of_tied_sources(manifest: Manifest, lock: Lock, previous: Lock, root: Path, *, offline: bool) -> None:
    """Warns of each newly locked package that uv would build without torch, and so with no operators or not at all."""
    known = {(package.name, package.version) for each in previous.sets for package in each.packages}
    sets = [each for each in lock.sets if not (each.box and manifest.boxes[each.box].recipe)]  # its author has chosen
    unbuilt = {
        f"{package.name}=={package.version}"
        for each in sets
        for package in each.packages
        if package.index and (package.name, package.version) not in known and not wheel_for(package, each.request)
    }
    for release in sorted(unbuilt):
        if _is_tied(release, root, offline):
            message = "%s must be compiled against torch. uv builds it without, which fails or yields no binary; %s"
            log.warning(message, release, _make_it_a_box(release))


def explain_tied_source(error: UvError, root: Path, *, offline: bool) -> None:
    """Gives the error the hint that helps, if uv has failed to build a package that is tied to torch."""
    failed = re.search(r"Failed to (?:download and )?build `([\w.-]+==[\w.]+)`", " ".join(error.output.split()))
    if failed and _is_tied(failed[1], root, offline):
        error.hint = f"{failed[1]} must be compiled against the locked torch, which uv cannot do; "
        error.hint += _make_it_a_box(failed[1])


def _is_tied(release: str, root: Path, offline: bool) -> bool:
    with suppress(VendorboxError):
        pin = pin_pypi(PypiOrigin(Requirement(release)), root, offline=offline, to_build=True)
        return compiles_against_torch(archive_of(pin, root, offline))
    return False


def _make_it_a_box(release: str) -> str:
    return (
        f"take it out of `requires`, make it a box with `vendorbox add pypi:{release}`, "
        "and list that in the `needs` of each box that imports it"
    )
