"""Commands about the lock and the environment."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vendorbox.cli import options, output, show_project
from vendorbox.errors import UsageError
from vendorbox.support.text import format_count

if TYPE_CHECKING:
    from vendorbox.engine.sync import SyncResult
    from vendorbox.project.paths import Project


@click.command()
@click.option("--check", is_flag=True, help="Change nothing, and fail if the lock is stale.")
@click.option("--upgrade", is_flag=True, help="Move every package to its newest allowed version.")
@click.option("--upgrade-package", "freed", metavar="NAME", multiple=True, help="Move this package.")
@options.env
@options.offline
@options.as_json
def lock(check: bool, upgrade: bool, freed: tuple[str, ...], env: Path | None, offline: bool, as_json: bool) -> None:
    """Resolve the manifest into vendorbox.lock."""
    from vendorbox.engine.change import Options
    from vendorbox.engine.locking import LockMoves, lock
    from vendorbox.project.paths import Project

    if (upgrade or freed) and (check or env):
        raise UsageError("an upgrade goes with neither --check nor --env", hint="leave one of them out")
    chosen = Options(env=env, offline=offline, locked=check)
    locked = lock(Project.find(), chosen, LockMoves(packages=freed, all_packages=upgrade))
    show_project.show_locked(
        locked, "The lock is current:" if check else "Locked", as_json, sources_only=env is not None
    )


@click.command()
@click.argument("names", metavar="[BOX]...", nargs=-1, shell_complete=options.complete_box)
@click.option("--locked", is_flag=True, help="Fail if the lock is stale, rather than update it.")
@click.option("--exact", is_flag=True, help="Also remove packages that were installed by hand.")
@click.option(
    "--from",
    "bundle",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take everything from this bundle, and use no network.",
)
@options.force
@options.env
@click.option("--link", is_flag=True, help="With --env: let its plain `python` import vendorbox.")
@options.target
@options.offline
@options.as_json
def sync(
    names: tuple[str, ...],
    locked: bool,
    exact: bool,
    bundle: Path | None,
    force: bool,
    env: Path | None,
    link: bool,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Make the boxes and the environment match the lock.

    With --force, it resets each BOX that you name, or else all of them.
    """
    from vendorbox.engine.change import Options, is_read_only
    from vendorbox.engine.sync import sync

    if link and env is None:
        raise UsageError("--link needs --env", hint="the environment that vendorbox makes is linked already")
    if exact and env is not None:
        raise UsageError("--exact cannot go with --env", hint="vendorbox never changes an environment of yours")
    if names and not force:
        raise UsageError("`sync` takes a box's name only with --force", hint="leave it out: it syncs every box")
    project, started = _cleared_up(), time.time_ns()
    if project is None:
        if as_json:
            output.show_json({})
        else:
            output.say("The command that was to start a project here is taken back; run it again")
        return
    manifest = project.read_manifest() if force else None
    forced = frozenset([manifest.box(name).name for name in names] or manifest.boxes) if manifest else frozenset()
    chosen = Options(env, target, offline, locked, exact=exact, link=link, force=forced, reset=force)
    if bundle:
        from vendorbox.workflows.bundle.unpacking import sync_from

        synced = sync_from(project, bundle, chosen)
    else:
        synced = sync(project, chosen)
    synced.raise_failures()
    show_project.show_synced(synced, [], as_json)
    if not (env or bundle or force or as_json or output.has_warned() or is_read_only(project)):
        _remember_if_unchanged(project, synced, started)


def _cleared_up() -> "Project | None":
    """None if all there was of it came from a command that was killed."""
    from vendorbox.engine.change import clear_up
    from vendorbox.project.paths import Project

    project = Project.find_or_begin()
    if clear_up(project) and not project.manifest_path.exists():
        return None
    return Project.find()


def _remember_if_unchanged(project: "Project", synced: "SyncResult", started: int) -> None:
    from vendorbox.engine.stamps.stamp import remember
    from vendorbox.engine.stamps.watched import watched_paths

    if not (synced.changes.installed or synced.changes.removed) and (paths := watched_paths(project, synced)):
        remember(str(project.root), sys.argv[1:], show_project.summary_of(synced), paths, started)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.env
@options.target
@options.offline
@options.as_json
def bundle(file: Path, env: Path | None, target: str | None, offline: bool, as_json: bool) -> None:
    """Pack all that a sync needs, for a machine with no network."""
    from rich.filesize import decimal

    from vendorbox.engine.change import Options, usual_env
    from vendorbox.project.paths import Project
    from vendorbox.workflows.bundle.packing import make_bundle

    project = Project.find()
    made = make_bundle(project, file, Options(env or usual_env(project), target, offline))
    if as_json:
        output.show_json(vars(made))
    else:
        held = [
            format_count(len(made.boxes), "box", "boxes"),
            format_count(made.wheels, "wheel", "wheels"),
            format_count(made.builds, "build", "builds"),
        ]
        output.say(f"Wrote {file}, {decimal(made.bytes)}: {', '.join(held)}. Use it with `vendorbox sync --from FILE`")


@click.command()
@options.env
@options.target
@options.as_json
def status(env: Path | None, target: str | None, as_json: bool) -> None:
    """Show each box's pin and state, and whether a sync is due."""
    from vendorbox.engine.change import usual_env
    from vendorbox.engine.status import status
    from vendorbox.project.paths import Project

    project = Project.find()
    show_project.show_status(status(project, project.read_manifest(), env or usual_env(project), target), as_json)


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@options.env
@options.target
@click.option("--box", metavar="BOX", shell_complete=options.complete_box, help="Run it as this box's own code.")
@click.option("--cwd", metavar="DIR", help="The folder to run in. With --box, the default is the box's.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def run(command: tuple[str, ...], **given: object) -> None:
    """Run a command, a .py file or `-m MODULE` in the environment.

    It never syncs, writes or uses the network.
    """
    from vendorbox.cli.run import run

    flags = [f"--{name}={value}" for name, value in given.items() if value]
    run([*flags, *command])
