"""`vendorbox files remove`: takes out entries, and the project's copies of their files."""

from collections.abc import Sequence

from vendorbox.engine.change import changing
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, lock_and_sync
from vendorbox.errors import UsageError, nearest
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.workflows.files.entries import files_of, write_entry


def remove_files(project: Project, names: Sequence[str], box: str | None, options: Options) -> SyncResult:
    """Unpins files. Each is given by its name, its `to` or its address."""
    with changing(project, options) as change:
        for owner, name in dict.fromkeys([_find(change.manifest, each, box) for each in names]):
            write_entry(change, owner, name, None)
        return lock_and_sync(change)


def _find(manifest: Manifest, word: str, box: str | None) -> tuple[str | None, str]:
    """The box and the name of the entry that a word stands for. With no box, the lab's own come first."""
    pinned = [(box, file) for file in files_of(manifest, box)] if box else manifest.pinned_files()
    found = [(owner, file.name) for owner, file in pinned if word == file.name]
    found = found or [(owner, file.name) for owner, file in pinned if word in (file.to, file.url)]
    found = [each for each in found if each[0] is None] or found
    if not found:
        hint = nearest(word, [file.name for _, file in pinned], "`vendorbox files` lists them")
        raise UsageError(f"there is no pinned file `{word}`" + (f" in box `{box}`" if box else ""), hint=hint)
    if len(found) > 1:
        choices = " or ".join(f"`{name} --box {owner}`" if owner else f"`{name}`" for owner, name in found)
        raise UsageError(f"`{word}` stands for several pinned files", hint=f"give {choices}")
    return found[0]
