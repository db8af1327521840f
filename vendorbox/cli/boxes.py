"""Commands that change what a project holds."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from vendorbox import progress
from vendorbox.cli import options, output, show_project
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError

if TYPE_CHECKING:
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project


@help_pages.command(examples=["vendorbox init", "vendorbox init --from environment.yml"])
@options.listing
@options.as_json
def init(listing: Path | None, as_json: bool) -> None:
    """Start a project in this folder.

    It writes a vendorbox.toml that describes this machine, and runs `git init` if the folder is in no repository. You
    rarely need it, since `add` starts a project by itself.
    """
    from vendorbox.project.paths import Project
    from vendorbox.workflows.init import init

    project = Project.begin()
    init(project, listing)
    if as_json:
        output.show_json({"manifest": project.manifest_path})
    else:
        output.say(f"Wrote {project.manifest_path}. Next: `vendorbox add SOURCE`")


@help_pages.command(
    examples=[
        "vendorbox add https://example.org/lab/flow.git --fix",
        "vendorbox add pypi:lpips==0.1.4",
        "vendorbox add --package einops",
    ]
)
@click.argument("source", required=False)
@click.option(
    "--fix",
    is_flag=True,
    help="Then find the repo's model, and repair what stops it from training a step. "
    "If the check still fails, the box stays and the exit status is 1.",
)
@click.option(
    "--package",
    "packages",
    metavar="SPEC",
    multiple=True,
    help="Add an ordinary package, in place of a box. Repeatable.",
)
@click.option(
    "--script",
    "scripts",
    metavar="BOX:FILE",
    multiple=True,
    help="Add the packages that a box's script imports, in place of a box. Repeatable.",
)
@click.option("--name", metavar="NAME", help="The box's name. The default is the last part of SOURCE, in lower case.")
@options.rev
@options.roots
@options.skipped
@click.option(
    "--lfs",
    metavar="PATTERN",
    multiple=True,
    help="Download the repo's Git LFS files that match; '*' takes all. Repeatable.",
)
@click.option(
    "--sha256", metavar="HASH", help="The hash that an archive must have. Without it, the hash found is recorded."
)
@click.option("--no-python", is_flag=True, help="Accept a box that has no Python file.")
@options.keep_going
@options.no_sync
@options.env
@options.target
@options.offline
@options.as_json
def add(
    source: str | None,
    packages: tuple[str, ...],
    scripts: tuple[str, ...],
    name: str | None,
    rev: str | None,
    roots: tuple[str, ...],
    skipped: tuple[str, ...],
    lfs: tuple[str, ...],
    sha256: str | None,
    no_python: bool,
    fix: bool,
    keep_going: bool,
    no_sync: bool,
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> int:
    """Add a repo to the project, and install what it needs.

    The repo becomes a box. `add` reads its code, writes what it found into vendorbox.toml, and then locks and syncs. If
    any of that fails, the project is left as it was.

    SOURCE is a git URL, the address of a repo's web page, `pypi:NAME==VERSION`, an archive, a folder, or the name of a
    recipe.
    """
    from vendorbox.cli.files.named_weights import describe_weights
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.add.command import BoxRequest, add_box, add_packages

    is_about_a_box = source is not None or any((name, rev, roots, skipped, lfs, sha256, no_python, fix))
    if is_about_a_box + bool(packages) + bool(scripts) != 1 or (is_about_a_box and source is None):
        raise UsageError("give either a SOURCE, --package or --script", hint="see `vendorbox add --help`")
    if fix and no_sync:
        raise UsageError("--fix runs the box, so it does not go with --no-sync", hint="leave one of them out")
    project = Project.find() if scripts else Project.find_or_begin()
    chosen = Options(EnvironmentChoice.of(project, env, target), offline, sync=not no_sync, keep_going=keep_going)
    if scripts:
        _add_for_scripts(project, scripts, chosen, as_json)
        return 0
    if source is None:
        synced = add_packages(project, packages, chosen)
        show_project.show_synced(synced, [f"Added {', '.join(packages)}"], as_json, added=packages)
        return 0
    request = BoxRequest(source, name, rev, roots, sha256, no_python, skipped, lfs)
    name, licence, synced, brought = add_box(project, request, chosen)
    if keep_going and synced.failures:
        output.remark(f"Added {name}, which does not build yet. Repair it, then run `vendorbox sync`")
        synced.raise_failures()
    lines = []
    for box in (synced.locked.manifest.boxes[each] for each in (*brought, name)):
        pin = synced.locked.lock.boxes[box.name]
        line = f"Added {box.name} from {box.origin}" + (f" at {pin}" if pin.commit else "")
        lines.append(line + (f" (licence: {box.licence})" if box.licence else ""))
    about_weights, weights = describe_weights(project, synced.locked.manifest.boxes[name])
    lines += about_weights
    fields = {"added": [name, *brought], "licence": licence, "weights": weights}
    if not (fix and as_json):
        show_project.show_synced(synced, lines, as_json, **fields)
    if not fix:
        return 0
    from vendorbox.cli.show_checks import describe_run, show_run
    from vendorbox.smoke.settings import SmokeSettings
    from vendorbox.workflows.fix import command as fixing

    with progress.task("working on a check"):
        repairs = fixing.fix(project, [name], chosen, SmokeSettings())
    results = [result for repair in repairs for result in repair.results]
    if as_json:
        show_project.show_synced(synced, lines, as_json, **fields, **describe_run(results, repairs))
    else:
        show_run(results, repairs, chosen.environment.python)
    return any(result.status == "failed" for result in results)


def _add_for_scripts(project: "Project", scripts: tuple[str, ...], chosen: "Options", as_json: bool) -> None:
    from vendorbox.workflows.add.script_packages import add_script_packages

    added, is_complete, synced = add_script_packages(project, scripts, chosen)
    line = (f"Added {', '.join(added)}" if added else "No package to add") + f" for {', '.join(scripts)}"
    if not is_complete:
        line += "; some imports are still not provided, as the warnings say"
    show_project.show_synced(synced, [line], as_json, added=added, is_complete=is_complete)


@help_pages.command(examples=["vendorbox remove flow"])
@click.argument("names", metavar="BOX...", nargs=-1, shell_complete=options.complete_box)
@click.option(
    "--package",
    "packages",
    metavar="NAME",
    multiple=True,
    help="Remove an ordinary package, in place of a box. Repeatable.",
)
@options.force
@options.no_sync
@options.env
@options.target
@options.offline
@options.as_json
def remove(
    names: tuple[str, ...],
    packages: tuple[str, ...],
    force: bool,
    no_sync: bool,
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Remove boxes from the project.

    It undoes `add`, and then locks and syncs. It refuses to remove a box that holds work of yours, such as edits or
    unpushed commits.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.remove import remove_boxes, remove_packages

    if bool(names) == bool(packages):
        raise UsageError("give either a BOX or --package", hint="see `vendorbox remove --help`")
    project = Project.find()
    forced = frozenset(names if force else ())
    chosen = Options(EnvironmentChoice.of(project, env, target), offline, sync=not no_sync, force=forced)
    synced = remove_boxes(project, names, chosen) if names else remove_packages(project, packages, chosen)
    show_project.show_synced(synced, [f"Removed {', '.join(names or packages)}"], as_json, removed=names or packages)


@help_pages.command(examples=["vendorbox update flow", "vendorbox update flow --rev v2.0"])
@click.argument("names", metavar="[BOX]...", nargs=-1, shell_complete=options.complete_box)
@click.option("--git", metavar="URL", help="Take the box from this fork from now on.")
@options.rev
@click.option("--from-checkout", is_flag=True, help="Pin the commit that is checked out in the box.")
@options.keep_going
@options.force
@options.no_sync
@options.env
@options.target
@options.as_json
def update(
    names: tuple[str, ...],
    git: str | None,
    rev: str | None,
    from_checkout: bool,
    keep_going: bool,
    force: bool,
    no_sync: bool,
    env: Path | None,
    target: str | None,
    as_json: bool,
) -> None:
    """Move boxes to newer commits.

    Each BOX, or else every box, moves to the commit that its branch or tag names now. Your patches are carried along,
    and the project's copies of shipped recipes are refreshed.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.update import update

    project = Project.find()
    forced = frozenset((names or project.read_manifest().boxes) if force else ())
    chosen = Options(EnvironmentChoice.of(project, env, target), sync=not no_sync, keep_going=keep_going, force=forced)
    synced = update(project, names, git, rev, chosen, from_checkout=from_checkout)
    if keep_going:
        synced.raise_failures()
    moved = show_project.describe_lock(synced.locked)["moved"]
    lines = [f"{move['name']}: {str(move['from'])[:12]} -> {str(move['to'])[:12]}" for move in moved]
    show_project.show_synced(synced, lines or ["Nothing moved"], as_json)
