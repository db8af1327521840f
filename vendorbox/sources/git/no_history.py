"""Chooses which git boxes are plain copies, in a project that has come without its history."""

from vendorbox.project.lock import Lock
from vendorbox.project.paths import Project
from vendorbox.sources.git.plain_copy import PlainCopy
from vendorbox.sources.git.repository import Repository, require_undamaged
from vendorbox.sources.git.worktree import Worktree
from vendorbox.support.undo import Undo


def repository_and_copies(
    project: Project, lock: Lock, undo: Undo, *, locked: bool, offline: bool
) -> tuple[Repository | None, list[str]]:
    """The repository in which git boxes are submodules, and the names of boxes that become plain copies instead.

    With `locked` no repository is started. Without, one is started for a box that has yet to be checked out.
    """
    repository = _own_repository(project)
    boxes = {name: PlainCopy(project, name) for name, pin in lock.boxes.items() if pin.commit}
    if repository is None and boxes:
        require_undamaged(project.root)
        copies = [name for name, box in boxes.items() if not Worktree(box.folder).has_history()]
        if not locked:
            were_submodules = (project.root / ".gitmodules").is_file()
            copies = [name for name in copies if boxes[name].is_one() or (were_submodules and boxes[name].has_files())]
        if locked or len(copies) == len(boxes):
            return None, copies
        return Repository.around_or_new(project.root, undo), copies
    if not (locked or offline):
        for box in boxes.values():  # the project has got a repository since, so they can be submodules again
            if box.is_known() and not box.unsaved_work():
                box.remove(undo, None)
    return repository, []


def _own_repository(project: Project) -> Repository | None:
    """The lab's repository. One that merely lies around an unpacked copy of the lab's is not."""
    repository = Repository.around(project.root)
    if repository is None or repository.top == project.root or not (project.root / ".gitmodules").is_file():
        return repository
    folders = [each for each in project.root.glob("external/*") if each.parent.resolve() == each.parent]
    return repository if any(map(repository.knows, folders)) else None
