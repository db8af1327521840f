"""Commands for changing a box's code."""

from pathlib import Path

import click

from vendorbox.cli import options, output, show_project
from vendorbox.cli.terminal import help_pages


@help_pages.command(examples=["vendorbox edit flow"])
@click.argument("box", shell_complete=options.complete_box)
@options.env
@options.target
@options.offline
@options.as_json
def edit(box: str, env: Path | None, target: str | None, offline: bool, as_json: bool) -> None:
    """Start changing a box's code.

    It applies the box's patches to its checkout, and prints that folder. A change that you make there shows at the next
    import. `vendorbox patch` keeps your changes.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.editing import edit

    project = Project.find()
    folder, synced = edit(project, box, Options(EnvironmentChoice.of(project, env, target), offline))
    if as_json:
        show_project.show_synced(synced, [], as_json, box=box, path=folder)
    else:
        output.remark(f"A change in this folder shows at the next import. `vendorbox patch {box}` keeps it:")
        output.say(str(folder))


@help_pages.command(examples=['vendorbox patch flow --name "fix the padding"'])
@click.argument("box", shell_complete=options.complete_box)
@click.option(
    "--name",
    metavar="WORDS",
    help="Words for the patch's file name. The default is the name of the first changed file.",
)
@options.included
@options.env
@options.target
@options.offline
@options.as_json
def patch(
    box: str,
    name: str | None,
    included: tuple[Path, ...],
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Keep your changes to a box as a patch.

    The patch is a file in your project. The box's checkout is then clean again.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.sources.condition import in_full
    from vendorbox.workflows.editing import patch

    project = Project.find()
    done = patch(project, box, name, included, Options(EnvironmentChoice.of(project, env, target), offline))
    if done.left:
        kinds = dict.fromkeys(done.left.values())
        lines = [f"{kind}: {in_full([name for name, why in done.left.items() if why == kind])}" for kind in kinds]
        output.warn("\n  ".join(["these files are in no patch, and stay in the box; --include takes one:", *lines]))
    line = f"Wrote {done.patch}, for {', '.join(done.files)}" if done.patch else f"Nothing in {box} was changed"
    show_project.show_synced(
        done.synced, [line], as_json, box=box, patch=done.patch, files=done.files, left=list(done.left)
    )
