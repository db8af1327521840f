"""Dependencies that uv must not simply install, for a box that the project has already."""

from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vendorbox.engine.brought_along import may_leave
from vendorbox.engine.change import Change
from vendorbox.engine.onboarding.arrivals import Arrivals, is_box_material, is_of_package, serves
from vendorbox.engine.onboarding.intake import settle
from vendorbox.engine.onboarding.torch_ties import TorchTies
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.runtime.cures import CURES

# What is found anew for another release.
_SURVEYED_KEYS = ("pypi", "sha256", "roots", "licence", "build", "needs", "requires", "cures", "inferred-cures")


def becomes_a_box(requirement: Requirement, change: Change, *, is_editable: bool = False) -> bool:
    """Whether a requirement goes to `add_needed_box`, and not into `requires` or `private`."""
    is_managed = change.options.environment.is_managed
    return is_managed and is_box_material(requirement, TorchTies(change), is_editable=is_editable)


def lacks_its_gpu(requirement: Requirement, change: Change) -> bool:
    """Whether a package has only CUDA code, and no target has a GPU. Then it is not even fetched."""
    return change.options.environment.is_managed and TorchTies(change).lacks_its_gpu(requirement.name)


def torch_it_was_made_for(requirement: Requirement, change: Change, box: str | None = None) -> str | None:
    """Such as `2.3`, if every usable wheel is for another torch than the locked one, or than an isolated box's own."""
    return TorchTies(change, box).fit(requirement).made_for if change.options.environment.is_managed else None


def add_needed_box(change: Change, box_name: str, requirement: Requirement, reason: str) -> str:
    """Makes a box need the requirement as a box, in place of the package, and syncs. Gives that box's name.

    A box that was brought along for this one alone moves into the requirement's range. One that others need stays,
    and so does one that holds the user's work.
    """
    ties = TorchTies(change, box_name)
    if ties.lacks_its_gpu(requirement.name):
        message = f"{requirement.name} has only CUDA code, and no target has a GPU"
        raise VendorboxError(message, hint="add a target with `gpus`")
    box = change.manifest.box(box_name)
    moved = _make_way(change, box, requirement)
    arrivals = Arrivals(change, ties)
    addition = arrivals.extend(box, {})
    name = arrivals.find(requirement)
    if name is None:
        newcomer = arrivals.pin(requirement, name=moved.name if moved else None)
        if moved:
            kept = {key: value for key, value in moved.written.items() if key not in (*_SURVEYED_KEYS, "uncured")}
            if whole_cures := [each for each in moved.uncured if each in CURES]:  # the others name the release's lines
                kept["uncured"] = whole_cures
            newcomer = replace(newcomer, keys={**newcomer.keys, **kept})
        arrivals.bring(newcomer, requirement, addition.found, like=moved)
        name = newcomer.name
    addition.needs[name] = reason
    settle(change, arrivals)
    return name


def _make_way(change: Change, box: BoxSpec, requirement: Requirement) -> BoxSpec | None:
    """Takes the package from the box, and any release of it outside the range. Gives that box, if it has left."""
    pins = change.project.read_lock().boxes
    same = [name for name in box.needs if name in pins and is_of_package(pins[name], requirement.name)]
    outside = [name for name in same if not serves(pins[name], requirement)]
    others = [each for each in change.manifest.boxes.values() if each.name != box.name]
    unneeded = (change.manifest.boxes[name] for name in outside if not any(name in each.needs for each in others))
    leaving = next((each for each in unneeded if may_leave(change, each.name)), None)
    package = canonicalize_name(requirement.name)
    with change.editing_manifest() as text:
        for key, lines in (("requires", box.requirements.requires), ("private", box.private)):
            inherited = [str(each) for each in lines]
            text.drop_from_list(
                box.name, key, lambda line: canonicalize_name(Requirement(line).name) == package, inherited
            )
        text.drop_from_list(box.name, "needs", outside.__contains__, box.needs)
        if leaving:
            text.remove_box(leaving.name)
    return leaving
