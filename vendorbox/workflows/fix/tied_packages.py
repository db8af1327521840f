"""What becomes of a remedy whose package uv must not simply install."""

from dataclasses import replace

from packaging.requirements import Requirement

from vendorbox.engine.change import Change
from vendorbox.engine.onboarding import needed_boxes
from vendorbox.engine.onboarding.arrivals import as_stated
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.workflows.fix.remedies import ISOLATION, Remedy


def with_ties_to_torch(remedy: Remedy, change: Change, box: str, stated: Declarations) -> Remedy:
    """The remedy as it is, or a box for its package, or the reason why that cannot be installed."""
    if remedy.key not in ("requires", "private") or remedy.obstacle:
        return remedy
    requirement = Requirement(remedy.value)
    if needed_boxes.lacks_its_gpu(requirement, change):
        return replace(remedy, obstacle="it has only CUDA code, and no target has a GPU")
    is_editable = requirement.url in stated.editable
    if remedy.key == "requires" and needed_boxes.becomes_a_box(requirement, change, is_editable=is_editable):
        if remedy.is_guess:  # a box is not taken out again
            return replace(remedy, obstacle="it would be a box of its own, and nothing shows that it has that module")
        return replace(remedy, key="needs", value=str(as_stated(requirement, stated)))
    if torch := needed_boxes.torch_it_was_made_for(requirement, change, box):
        apart = Remedy(ISOLATION, f"=={torch}.*", remedy.reason, ISOLATION, remedy.is_guess, also=(remedy,))
        fallback = None if change.manifest.boxes[box].isolation else apart
        return replace(remedy, obstacle=f"its wheel was made for torch {torch}", fallback=fallback)
    return remedy
