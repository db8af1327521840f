"""Whether a box that was brought along may be taken away unasked."""

import logging

from vendorbox.engine.boxes import look_at_boxes
from vendorbox.engine.change import Change
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.sources.git.repository import Repository

log = logging.getLogger(__name__)


def may_leave(change: Change, name: str) -> bool:
    """Whether a box was brought along, and holds nothing of the user's. It warns of one that must stay."""
    box = change.manifest.boxes[name]
    if not box.is_brought_along:
        return False
    project = change.project
    locked = Lock({each: pin for each, pin in project.read_lock().boxes.items() if each == name})
    own = {
        "work": any(
            each.tree.unsaved_work() for each in look_at_boxes(project, locked, Repository.around(project.root))
        ),
        "checks": box.checks,
        "patches": box.patches,
        "files": box.files,
        "comments": ManifestText(change.manifest.text).has_comment_lines(name),
    }
    held = [kind for kind, found in own.items() if found]
    if held:
        message = "box `%s` is no longer needed. It has %s of yours, so it stays until `vendorbox remove %s`"
        log.warning(message, name, " and ".join(held), name)
    return not held
