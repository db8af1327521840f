"""Which groups and extras of a joined project a command works with."""

from dataclasses import replace

from vendorbox.environment.copies import site_packages_of
from vendorbox.environment.installed import Installed
from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.uv_project.packages import exported
from vendorbox.environment.uv_project.record import UvRecord
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.project.selection import Selection


def selection_in_use(workspace: Workspace, given: Selection | None = None) -> Selection:
    """The one that is `given`, or else that of the last sync.

    Of the extras that have a torch, it keeps the one whose build is installed, unless another is given.
    """
    choices = workspace.choices_of_torch()
    if given and (given.all_extras or given.all_groups or set(given.arguments()).intersection(choices)):
        return given
    record = UvRecord.read(workspace.prefix)
    selection = given or (_still_defined(record.selection, workspace) if record else Selection())
    installed = Installed(site_packages_of(workspace.prefix)).versions.get("torch") if choices else None
    if installed is None:
        return selection
    others = replace(
        selection,
        extras=tuple(name for name in selection.extras if f"--extra={name}" not in choices),
        groups=tuple(name for name in selection.groups if f"--group={name}" not in choices),
    )
    candidates = [with_choice(others, choice) for choice in choices]
    is_enough = workspace.always_has_torch() or selection != others
    candidates.insert(0 if is_enough else len(candidates), selection)
    return next((each for each in candidates if _gives(workspace, each, installed)), selection)


def same_everywhere(workspace: Workspace) -> Selection:
    """A selection that has torch and depends on no machine, for what is written into the lock."""
    choices = workspace.choices_of_torch()
    is_default = any(f"--group={name}" in choices for name in workspace.default_groups())
    return with_choice(Selection(), choices[0]) if choices and not is_default else Selection()


def _still_defined(selection: Selection, workspace: Workspace) -> Selection:
    defined = workspace.optional_lists()
    groups, no_groups = (
        tuple(name for name in names if f"--group={name}" in defined)
        for names in (selection.groups, selection.no_groups)
    )
    extras = tuple(name for name in selection.extras if f"--extra={name}" in defined)
    return replace(selection, groups=groups, extras=extras, no_groups=no_groups)


def with_choice(selection: Selection, choice: str) -> Selection:
    """A selection with one more option, such as `--extra=cpu`."""
    option, _, name = choice.partition("=")
    if option == "--extra":
        return replace(selection, extras=tuple(sorted([*selection.extras, name])))
    return replace(selection, groups=tuple(sorted([*selection.groups, name])))


def _gives(workspace: Workspace, selection: Selection, torch: str) -> bool:
    try:
        return any((each["name"], each.get("version")) == ("torch", torch) for each in exported(workspace, selection))
    except UvError:  # it conflicts with a default group
        return False
