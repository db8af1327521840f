"""Commands about the lock and the environment."""

import sys
import time
from pathlib import Path

import click

from vendorbox.cli import options, output, show_project
from vendorbox.cli.selection import selection_options
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError
from vendorbox.project.selection import Selection
from vendorbox.support.text import format_count


@help_pages.command(examples=["vendorbox lock --check", "vendorbox lock --upgrade-package numpy"])
@click.option(
    "--check",
    is_flag=True,
    help="Change nothing. Fail if the lock is out of date, or differs from a submodule's commit.",
)
@click.option("--upgrade", is_flag=True, help="Move every package to its newest allowed version.")
@click.option(
    "--upgrade-package",
    "freed",
    metavar="NAME",
    multiple=True,
    help="Move this package to its newest allowed version. Repeatable.",
)
@options.env
@options.managed
@options.offline
@options.as_json
def lock(
    check: bool, upgrade: bool, freed: tuple[str, ...], env: Path | None, managed: bool, offline: bool, as_json: bool
) -> None:
    """Write vendorbox.lock from vendorbox.toml.

    It installs nothing, and changes no box's checkout. If a box's pin differs from the commit that git records for its
    submodule, the pin is staged.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.locking import LockMoves
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.lock import environment_to_lock_for, lock

    if (upgrade or freed) and (check or env):
        raise UsageError("an upgrade goes with neither --check nor --env", hint="leave one of them out")
    _require_one_environment(env, managed)
    project = Project.find()
    choice = EnvironmentChoice() if managed else environment_to_lock_for(project, env)
    if (upgrade or freed) and not choice.is_managed:
        hint = "upgrade them in that environment, or lock them with `vendorbox lock --managed`"
        raise UsageError(f"the lock has no packages, since this project uses those of {choice.python}", hint=hint)
    locked = lock(project, Options(choice, offline, locked=check), LockMoves(packages=freed, all_packages=upgrade))
    lead = "The lock is current:" if check else "Locked"
    show_project.show_locked(locked, lead, as_json, sources_only=not choice.is_managed)


def _require_one_environment(env: Path | None, managed: bool) -> None:
    if env and managed:
        raise UsageError("--managed cannot go with --env", hint="leave one of them out, and unset VENDORBOX_ENV")


@help_pages.command(examples=["vendorbox sync", "vendorbox sync --locked", "vendorbox sync --force flow"])
@click.argument("names", metavar="[BOX]...", nargs=-1, shell_complete=options.complete_box)
@click.option("--locked", is_flag=True, help="Fail if the lock is out of date, rather than update it.")
@click.option(
    "--exact",
    is_flag=True,
    help="Also remove packages that were installed by hand. Without it, they are kept.",
)
@selection_options
@click.option(
    "--from",
    "bundle",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take everything from this bundle. It implies --locked and --offline.",
)
@options.force
@options.env
@options.managed
@click.option(
    "--link",
    is_flag=True,
    help="With --env: write one .pth file there, so that its plain `python` can import vendorbox.",
)
@options.target
@options.offline
@options.as_json
def sync(
    names: tuple[str, ...],
    locked: bool,
    exact: bool,
    selection: Selection,
    bundle: Path | None,
    force: bool,
    env: Path | None,
    managed: bool,
    link: bool,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Make the boxes and the environment match the lock.

    Run it after a clone, a pull, or an edit of vendorbox.toml. It updates the lock if need be, fetches the boxes,
    installs the packages, applies patches and builds extensions.

    BOX goes only with --force, which then resets the boxes that you name. --force alone resets every box.
    """
    from vendorbox.engine.change import is_read_only
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.engine.sync import sync
    from vendorbox.workflows.sync import leave_stamp, recovered_project

    _require_one_environment(env, managed)
    if names and not force:
        raise UsageError("`sync` takes a box's name only with --force", hint="leave it out: it syncs every box")
    project = recovered_project()
    started = time.time_ns()
    if project is None:
        if as_json:
            output.show_json({})
        else:
            output.say("The command that was to start a project here is taken back; run it again")
        return
    choice = EnvironmentChoice(target=target) if managed else EnvironmentChoice.of(project, env, target)
    if link and choice.is_managed:
        raise UsageError("--link needs --env", hint="the environment that vendorbox makes is linked already")
    if exact and not choice.is_managed:
        hint = f"vendorbox never changes an environment of yours, and this project uses that of {choice.python}"
        raise UsageError("--exact cannot go with --env", hint=hint)
    forced: frozenset[str] = frozenset()
    if force:
        manifest = project.read_manifest()
        forced = frozenset([manifest.box(name).name for name in names] or manifest.boxes)
    chosen = Options(choice, offline, locked, exact=exact, selection=selection, link=link, force=forced, reset=force)
    if bundle:
        from vendorbox.workflows.bundle.unpacking import sync_from

        synced = sync_from(project, bundle, chosen)
    else:
        synced = sync(project, chosen)
    synced.raise_failures()
    show_project.show_synced(synced, [], as_json)
    if choice.is_managed and not (bundle or force or as_json or output.has_warned() or is_read_only(project)):
        leave_stamp(project, synced, sys.argv[1:], show_project.summary_of(synced), started)


@help_pages.command(examples=["vendorbox join"])
@options.target
@options.offline
@options.as_json
def join(target: str | None, offline: bool, as_json: bool) -> None:
    """Share one environment with uv.

    It is for a project that has both uv.lock and packages in vendorbox.lock. Afterwards uv.lock holds all the packages,
    and uv's environment is the only one.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.join import join

    synced = join(Project.find(), Options(EnvironmentChoice(target=target), offline))
    synced.raise_failures()
    show_project.show_synced(
        synced, ["Joined uv.lock. Commit it, with pyproject.toml and vendorbox's two files"], as_json
    )


@help_pages.command(examples=["vendorbox bundle lab.bundle --target cluster"])
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@selection_options
@options.env
@options.target
@options.offline
@options.as_json
def bundle(
    file: Path, selection: Selection, env: Path | None, target: str | None, offline: bool, as_json: bool
) -> None:
    """Pack the project's downloads for a machine with no network.

    FILE gets all that `sync --from FILE` needs for one target. An existing FILE is replaced only if it is a bundle.

    The bundle serves every dependency group and extra. If you choose among them, it serves only a `sync` with the same
    options.
    """
    from rich.filesize import decimal

    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.bundle.packing import make_bundle

    project = Project.find()
    asked = selection if selection.arguments() else None
    made = make_bundle(project, file, Options(EnvironmentChoice.of(project, env, target), offline, selection=asked))
    if as_json:
        output.show_json(vars(made))
    else:
        held = [
            format_count(len(made.boxes), "box", "boxes"),
            format_count(made.wheels, "wheel", "wheels"),
            format_count(made.builds, "build", "builds"),
        ]
        output.say(f"Wrote {file}, {decimal(made.bytes)}: {', '.join(held)}. Use it with `vendorbox sync --from FILE`")


@help_pages.command(examples=["vendorbox status", "vendorbox status -v"])
@options.env
@options.target
@options.as_json
def status(env: Path | None, target: str | None, as_json: bool) -> None:
    """Show each box's state, and whether a sync is due.

    A box is `ok`, `missing`, `moved` (at another commit than its pin), `edited`, or `editing` (after `vendorbox edit`).
    With -v it also shows each box's cures, licence and source. It exits with 0 whether or
    not a sync is due.
    """
    from vendorbox.engine.beside_uv.two_locks import word_on_two_locks
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.status import status, with_last_results
    from vendorbox.project.paths import Project

    project = Project.find()
    manifest = project.read_manifest()
    found = status(project, manifest, EnvironmentChoice.of(project, env, target))
    show_project.show_status(with_last_results(found, project, manifest), as_json)
    if found.lock and (word := word_on_two_locks(project, manifest, found.lock)):
        output.warn(word)


@help_pages.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
    examples=[
        "vendorbox run train.py --epochs 10",
        "vendorbox run --box flow -m tools.evaluate",
        "vendorbox run jupyter lab",
    ],
)
@options.env
@options.target
@options.box("Run COMMAND as this box's own code. What it writes lands in outputs/BOX/.")
@click.option(
    "--cwd", metavar="DIR", help="The folder to run in. With --box, the default is a copy of the box, in outputs/BOX/."
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def run(command: tuple[str, ...], **given: object) -> None:
    """Run a script or a command in the project's environment.

    COMMAND is a program, a .py file, or `-m MODULE`, followed by its arguments. The options below go before COMMAND.
    The exit status is that of COMMAND.

    `run` never syncs, and never uses the network.
    """
    from vendorbox.cli.run import run

    flags = [f"--{name}={value}" for name, value in given.items() if value]
    run([*flags, *command])
