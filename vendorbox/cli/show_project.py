"""A project's lock, sync and status, for people and as JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from vendorbox.cli import output
from vendorbox.support.text import format_count

if TYPE_CHECKING:
    from vendorbox.engine.locking import LockResult
    from vendorbox.engine.status import BoxStatus, ProjectStatus
    from vendorbox.engine.sync import SyncResult
    from vendorbox.project.lock import PackageSet, Pin


def describe_lock(locked: "LockResult") -> dict[str, Any]:
    """The fields that every command's JSON has about the lock: its boxes, what moved, and its targets."""
    before = locked.previous.boxes
    after = locked.lock.boxes
    return {
        "boxes": [
            {"name": name, "source": str(pin.origin), "commit": pin.commit, "pin": str(pin)}
            for name, pin in after.items()
        ],
        "moved": [
            {"name": name, "from": _exact(before[name]), "to": _exact(pin)}
            for name, pin in after.items()
            if name in before and _exact(before[name]) != _exact(pin)
        ],
        "targets": [describe_set(each) for each in locked.lock.main_sets],
    }


def describe_set(main: "PackageSet") -> dict[str, Any]:
    """A target with its locked Python and torch, for JSON."""
    target = main.request.target
    machine = {"platform": target.platform, "gpus": target.gpus, "driver": target.driver}
    return {
        "name": target.name,
        **machine,
        "python": main.request.python,
        "torch": main.torch,
        "packages": len(main.packages),
    }


def show_locked(
    locked: "LockResult", lead: str, as_json: bool, *, sources_only: bool = False, **fields: object
) -> None:
    """Prints the outcome of a command that locks and installs nothing. `lead` begins its line."""
    described = describe_lock(locked)
    if as_json:
        output.show_json({**fields, **described})
        return
    targets = [
        f"{each['packages']} packages for {each['name']}, torch {each['torch']}" for each in described["targets"]
    ]
    parts = ["no packages, since the environment is your own"] if sources_only else targets
    separator = "\n  " if len(parts) > 1 else "; "
    output.say(separator.join([f"{lead} {format_count(len(described['boxes']), 'box', 'boxes')}", *parts]))
    if locked.lock != locked.previous:
        output.remark("The lock has changed. Run `vendorbox sync` before you next run anything on this machine")


def _exact(pin: "Pin") -> str | None:
    return pin.commit or pin.version or (pin.file.sha256 if pin.file else None)


def show_synced(synced: "SyncResult", lines: list[str], as_json: bool, **fields: object) -> None:
    """Prints the outcome of a command that syncs.

    `lines` and `fields` are what the command itself did, for people and for programs.
    """
    changes = synced.changes
    for failure in synced.failures:  # of boxes that the command was not about
        output.warn(str(failure))
    if as_json:
        output.show_json(
            {
                **fields,
                **describe_lock(synced.locked),
                "synced": synced.python is not None,
                "target": synced.target,
                "python": synced.python,
                "packages": {**vars(changes), "missing": synced.missing},
            }
        )
        return
    for line in (*lines, summary_of(synced)):
        output.say(line)


def summary_of(synced: "SyncResult") -> str:
    """The one line that says what a sync did."""
    boxes = format_count(len(synced.locked.lock.boxes), "box", "boxes")
    changes = synced.changes
    if synced.python is None:
        return "The environment is as it was; `vendorbox sync` brings it up to date"
    if synced.target is None:
        return f"Synced {boxes} for {synced.python}"
    packages = synced.locked.lock.main_set(synced.target)
    build = synced.torch or (packages and packages.torch)
    torch = f", torch {build}" if build else ""
    done = f"{len(changes.installed)} installed, {len(changes.removed)} removed"
    detail = done if changes.installed or changes.removed else "unchanged"
    return f"Synced {boxes} for target {synced.target}{torch}; packages: {detail}"


def _smoke_cell(box: "BoxStatus") -> str:
    if box.smoke:
        return "out of date" if box.smoke["outdated"] else "{status} on {device}".format(**box.smoke)
    return f"through {', '.join(box.brought_for)}" if box.brought_for else "not run"


def show_status(status: "ProjectStatus", as_json: bool) -> None:
    """Prints the table of `vendorbox status`, and whether a sync is due."""
    target = status.environment.target_name if status.environment else None
    if as_json:
        boxes = [asdict(box) for box in status.boxes]
        output.show_json({"synced": not status.problems, "target": target, "boxes": boxes, "problems": status.problems})
        return
    rows = [
        (
            box.name,
            box.pin,
            "editing" if box.editing else box.state,
            _smoke_cell(box),
            box.smoke["proved"] if box.smoke and not box.smoke["outdated"] else "",
            ", ".join(box.cures),
            ", ".join(box.targets or ()),
            box.licence or "",
            box.source,
        )
        for box in status.boxes
    ]
    if rows:
        headings = ["Box", "Pin", "State", "Smoke", "Proved", "Cures", "Only on", "Licence", "Source"]
        output.show_table(headings, rows, detail=["Cures", "Licence", "Source"])
        output.say()
    for box in status.boxes:
        if box.smoke and box.smoke["outdated"]:
            last = "{status} on {device}, but {outdated} since".format(**box.smoke)
            output.say(f"{box.name}: its checks {last}; run `vendorbox smoke {box.name}`")
    if status.problems:
        output.say("\n  ".join(["Not synced; run `vendorbox sync`:", *status.problems]))
    else:
        output.say(f"Synced for target {target}" if target else "Synced")
