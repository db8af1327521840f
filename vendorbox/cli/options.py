"""Options that several commands share."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from vendorbox.errors import UsageError, VendorboxError
from vendorbox.runtime import launch

Command = TypeVar("Command", bound=Callable[..., object])


def _be_verbose(context: click.Context, parameter: click.Parameter, value: bool) -> None:
    if value:
        logging.getLogger("vendorbox").setLevel(logging.DEBUG)


def _find_interpreter(context: click.Context, parameter: click.Parameter, value: str | None) -> Path | None:
    found = None if context.resilient_parsing else launch.existing_interpreter(value)
    return Path(found) if found else None


def _check_rev(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and value.startswith("-"):
        raise UsageError(f"{value!r} is not a revision", hint="give a branch, a tag or a commit")
    return value


def _check_system_word(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    from vendorbox.project.systems import flaw_in

    if value is not None and (flaw := flaw_in(str(parameter.name), value)):
        raise UsageError(f"--{parameter.name} {flaw.problem}", hint=flaw.hint)
    return value


def split_at_commas(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """A callback for a repeatable option that also takes several values at once, as in `A,B`."""
    return tuple(part.strip() for value in values for part in value.split(","))


def machine(command: Command) -> Command:
    """Adds the options that describe a machine to a command."""
    for name, metavar, about in (
        ("--platform", "NAME", "linux-x86_64 (the default), linux-aarch64, macos-arm64 or windows-x86_64."),
        ("--glibc", "VERSION", "The oldest glibc to serve. The default is 2.28."),
        ("--driver", "VERSION", "NVIDIA's driver, such as 535.104.05."),
    ):
        click.option(name, metavar=metavar, callback=_check_system_word, help=about)(command)
    about = "A GPU, by name or compute capability. Repeatable, or with commas."
    return click.option("--gpu", "gpus", metavar="CARD", multiple=True, callback=split_at_commas, help=about)(command)


def revision(about: str) -> Callable[[Command], Command]:
    """The option --rev, with that help."""
    return click.option("--rev", metavar="REV", callback=_check_rev, help=about)


def box(about: str) -> Callable[[Command], Command]:
    """The option --box, with that help."""
    return click.option("--box", metavar="BOX", shell_complete=complete_box, help=about)


def complete_box(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """The names of the project's boxes that a shell may complete a word to."""
    from vendorbox.project.paths import Project

    try:
        return [name for name in Project.find().read_manifest().boxes if name.startswith(typed)]
    except VendorboxError:
        return []


verbose = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_be_verbose,
    help="Show more: every column of a table, each program that is started, and tracebacks.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON document.")
env = click.option(
    "--env",
    metavar="PYTHON",
    callback=_find_interpreter,
    help="Use an environment of your own, and install nothing into it. Give its Python or its folder.",
)
managed = click.option(
    "--managed",
    is_flag=True,
    help="Stop using the environment that --env gave. Use one that vendorbox locks and makes.",
)
rev = revision("The branch, tag or commit to follow.")
roots = click.option(
    "--root",
    "roots",
    metavar="DIR",
    multiple=True,
    help="Import the repo's modules from this folder of it, in place of those that are found. Repeatable.",
)
skipped = click.option(
    "--skip-submodule",
    "skipped",
    metavar="PATH",
    multiple=True,
    help="Leave out this submodule of the repo. Repeatable.",
)
target = click.option("--target", metavar="NAME", help="Use this target, in place of the one that fits this machine.")
offline = click.option("--offline", is_flag=True, help="Use no network, only what is cached.")
no_sync = click.option("--no-sync", is_flag=True, help="Put the boxes in place, but leave the environment as it is.")
listing = click.option(
    "--from",
    "listing",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start from your conda or requirements file, and keep its Python, torch and pins.",
)
included = click.option(
    "--include",
    "included",
    metavar="PATH",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Include a file or folder that would be left out. Repeatable.",
)
keep_going = click.option("--keep-going", is_flag=True, help="Keep a box whose build fails, so that you can repair it.")
force = click.option(
    "--force", is_flag=True, help="Discard your work in a box if need be. A copy is kept in .vendorbox/discarded/."
)
gpu = click.option("--gpu", is_flag=True, help="Run on CUDA, and fail if there is no GPU.")
