"""Commands that take a project in from elsewhere, or hand it on."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vendorbox.cli import options, output, reports

if TYPE_CHECKING:
    from vendorbox.survey.path_edits import Line


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--move", is_flag=True, help="Move a repo that lies elsewhere into external/, where it can be pinned.")
@click.option(
    "--from",
    "listing",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start from your own conda or requirements file.",
)
@options.no_sync
@options.env
@options.target
@options.offline
@options.as_json
def adopt(
    folders: tuple[Path, ...],
    move: bool,
    listing: Path | None,
    no_sync: bool,
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Make boxes of the submodules and copied repos that are here.

    They keep their commits and your edits. It lists the lines that `vendorbox.use` replaces, and changes none.
    """
    from vendorbox.project.paths import Project
    from vendorbox.workflows.adopt import adopt
    from vendorbox.workflows.session import Options, usual_env

    project = Project.find_or_begin()
    chosen = Options(env or usual_env(project), target, offline, sync=not no_sync)
    adopted = adopt(project, folders, chosen, move=move, listing=listing)
    boxes = [
        {"name": each.name, "folder": each.folder, "commit": each.pin and each.pin.commit} for each in adopted.boxes
    ]
    fields = {"adopted": boxes, "replaces": [asdict(line) for line in adopted.lines]}
    told = [
        f"Adopted {each.name} "
        + (f"from {each.pin.origin} at {each.pin}" if each.pin else f"as the folder {each.found_at}")
        for each in adopted.boxes
    ]
    if adopted.synced:
        reports.show_synced(adopted.synced, told, as_json, **fields)
    elif as_json:
        output.show_json(fields)
    else:
        output.say("There is nothing new to adopt")
    if adopted.lines and not as_json:
        output.say("\nIn your own code, with `import vendorbox`:")
        rows = [(f"{each.file}:{each.line}", each.text, _change_for(each)) for each in adopted.lines]
        output.show_table(["Where", "Line", "Change"], rows)


def _change_for(line: "Line") -> str:
    blocks = " or ".join(f'`with vendorbox.use("{box}"):`' for box in line.boxes)
    if line.kind == "import":
        return f"put it under {blocks}"
    return "delete it" if line.kind == "tidy" else f"delete it; it reaches {', '.join(line.boxes)}"


@click.command()
@options.env
@options.target
@options.as_json
def ide(env: Path | None, target: str | None, as_json: bool) -> None:
    """Give Pyright and VS Code the roots of each box.

    Your other settings, and your comments, stay.
    """
    from vendorbox.project.paths import Project
    from vendorbox.workflows.ide import write_editor_settings
    from vendorbox.workflows.session import usual_env

    project = Project.find()
    settings = write_editor_settings(project, env or usual_env(project), target)
    if as_json:
        files = [{"path": path, "changed": is_changed} for path, is_changed in settings.files.items()]
        output.show_json({"files": files, "roots": settings.roots, "contested": settings.contested})
        return
    for path, is_changed in settings.files.items():
        name = path.relative_to(project.root)
        output.say(f"Wrote {name}" if is_changed else f"{name} is up to date")


COMMANDS: tuple[click.Command, ...] = (adopt, ide)
