"""`vendorbox target`: the machines that a project is locked for."""

from typing import BinaryIO

import click

from vendorbox.cli import options, output, show_project
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError


@help_pages.group(examples=["vendorbox target list"])
def target() -> None:
    """Add, remove or list the machines that the lock serves.

    A target is a kind of machine. The lock has a build of torch for each target.
    """


@target.command(
    examples=["vendorbox target add laptop", "vendorbox target add cluster --gpu A100,V100 --driver 535.104.05"]
)
@click.argument("name")
@click.option(
    "--from",
    "report",
    metavar="FILE",
    type=click.File("rb"),
    help="A file with the output of `doctor --json` on the other machine, or - for standard input.",
)
@options.machine
@options.offline
@options.as_json
@options.verbose
def add(name: str, report: BinaryIO | None, offline: bool, as_json: bool, **described: object) -> None:
    """Add a target, and lock packages for it.

    With no option, the target describes this machine. Nothing is installed.
    """
    from vendorbox.engine.options import Options
    from vendorbox.hardware.cards import find_card, platform_for
    from vendorbox.hardware.descriptions import parse_description
    from vendorbox.hardware.machine import this_machine
    from vendorbox.project.paths import Project
    from vendorbox.support.files import decode
    from vendorbox.workflows.targets import add_target, keys_of

    keys = {key: described[key] for key in ("platform", "gpus", "driver", "glibc") if described[key]}
    if report and keys:
        raise UsageError("--from goes with no other description", hint="edit the target in vendorbox.toml afterwards")
    if isinstance(gpus := keys.get("gpus"), tuple):
        cards = [find_card(gpu) for gpu in gpus]
        keys["gpus"] = [card.name for card in cards]
        if platform := platform_for(cards, str(keys.get("platform", "")) or None):
            keys = {"platform": platform, **keys}
    keys = keys or keys_of(parse_description(decode(report.read()), report.name) if report else this_machine())
    locked = add_target(Project.find(), name, keys, Options(offline=offline))
    show_project.show_locked(locked, f"Added target {name}. Locked", as_json, added=name)


@target.command(examples=["vendorbox target remove cluster"])
@click.argument("name")
@options.offline
@options.as_json
@options.verbose
def remove(name: str, offline: bool, as_json: bool) -> None:
    """Remove a target from the manifest and the lock.

    Its environment stays on disk, since a job may be using it.
    """
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.targets import remove_target

    locked = remove_target(Project.find(), name, Options(offline=offline))
    show_project.show_locked(locked, f"Removed target {name}. Locked", as_json, removed=name)


@target.command("list", examples=["vendorbox target list"])
@options.as_json
@options.verbose
def list_(as_json: bool) -> None:
    """List the targets, and whether each fits this machine."""
    from vendorbox.engine.locking import read_whole_lock
    from vendorbox.hardware.fit import misfit
    from vendorbox.hardware.machine import this_machine
    from vendorbox.hardware.targets import needs_of
    from vendorbox.project.paths import Project

    sets = read_whole_lock(Project.find()).main_sets
    targets = [{**show_project.describe_set(each), "misfit": misfit(needs_of(each), this_machine())} for each in sets]
    if as_json:
        output.show_json({"targets": targets})
    elif targets:
        rows = [
            [
                each["name"],
                each["platform"],
                ", ".join(each["gpus"]),
                each["driver"] or "",
                each["python"],
                each["torch"] or "",
                "no" if each["misfit"] else "yes",
            ]
            for each in targets
        ]
        output.show_table(["Target", "Platform", "GPUs", "Driver", "Python", "torch", "Fits here"], rows)
    else:
        output.say("No target is locked; run `vendorbox lock`")
