"""Commands that take a project in from elsewhere, or hand it on."""

import logging
import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vendorbox.cli import options, output, show_project
from vendorbox.cli.selection import selection_options
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError
from vendorbox.project.selection import Selection
from vendorbox.support.text import format_count

if TYPE_CHECKING:
    from vendorbox.survey.path_edits import WiringLine

log = logging.getLogger(__name__)


@help_pages.command(examples=["vendorbox adopt", "vendorbox adopt third_party/flow --move"])
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=click.Path(file_okay=False, path_type=Path))
@click.option("--move", is_flag=True, help="Move a repo that lies elsewhere into external/, where it can be pinned.")
@options.listing
@options.skipped
@options.no_sync
@options.env
@options.target
@options.offline
@options.as_json
def adopt(
    folders: tuple[Path, ...],
    move: bool,
    listing: Path | None,
    skipped: tuple[str, ...],
    no_sync: bool,
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Turn the repos that your project has already into boxes.

    It takes each DIR, or else every submodule and every folder in external/, and then locks and syncs. The repos keep
    their commits and your edits. It lists the lines of your code that `vendorbox.use` replaces, and changes none of
    them.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.adopt import adopt

    project = Project.find_or_begin()
    chosen = Options(EnvironmentChoice.of(project, env, target), offline, sync=not no_sync)
    adopted = adopt(
        project, folders, chosen, move=move, listing=listing, skipped=[Path(each).as_posix() for each in skipped]
    )
    boxes = [
        {"name": each.name, "folder": each.folder, "commit": each.pin and each.pin.commit} for each in adopted.boxes
    ]
    fields = {"adopted": boxes, "replaces": [asdict(line) for line in adopted.lines]}
    told = []
    for box in adopted.boxes:
        if box.pin:
            told.append(f"Adopted {box.name} from {box.pin.origin} at {box.pin}")
        else:
            told.append(f"Adopted {box.name} as the folder {box.keys['path']}")
    if adopted.synced:
        show_project.show_synced(adopted.synced, told, as_json, **fields)
    elif as_json:
        output.show_json(fields)
    else:
        output.say("There is nothing new to adopt")
    if adopted.lines and not as_json:
        output.say("\nIn your own code, with `import vendorbox`:")
        rows = [(f"{each.file}:{each.line}", each.text, _change_for(each)) for each in adopted.lines]
        output.show_table(["Where", "Line", "Change"], rows)


def _change_for(line: "WiringLine") -> str:
    blocks = " or ".join(f'`with vendorbox.use("{box}"):`' for box in line.boxes)
    if line.kind == "import":
        return f"put it under {blocks}"
    return "delete it" if line.kind == "tidy" else f"delete it; it reaches {', '.join(line.boxes)}"


@help_pages.command(examples=["vendorbox ide"])
@options.env
@options.target
@options.as_json
def ide(env: Path | None, target: str | None, as_json: bool) -> None:
    """Tell Pyright and VS Code where each box's modules are.

    Your other settings, and your comments, stay.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.project.paths import Project
    from vendorbox.workflows.ide.command import write_editor_settings

    project = Project.find()
    settings = write_editor_settings(project, EnvironmentChoice.of(project, env, target))
    if as_json:
        files = [{"path": path, "changed": is_changed} for path, is_changed in settings.files.items()]
        output.show_json({"files": files, "roots": settings.roots, "contested": settings.contested})
        return
    for path, is_changed in settings.files.items():
        name = path.relative_to(project.root)
        output.say(f"Wrote {name}" if is_changed else f"{name} is up to date")


@help_pages.command(examples=["vendorbox snapshot ../runs/baseline"])
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@options.env
@click.option("--target", metavar="NAME", help="Take this target's environment alone.")
@options.as_json
def snapshot(folder: Path, env: Path | None, target: str | None, as_json: bool) -> None:
    """Freeze a copy of the project, to submit jobs from.

    DIR is a new or empty folder. It gets the code, the boxes and the environment of every synced target, and later work
    in this project does not change them. With --env, the packages are not frozen.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.project.paths import Project
    from vendorbox.workflows.snapshot.command import take_snapshot

    project = Project.find()
    choice = EnvironmentChoice.of(project, env, target)
    taken = take_snapshot(project, folder, choice)
    if as_json:
        output.show_json(asdict(taken))
        return
    output.say(f"Wrote a snapshot to {taken.snapshot}")
    if taken.linked:
        output.say(f"Shared with the original, so a job reads and writes there: {', '.join(taken.linked)}")
    for other in taken.also_uses:
        output.say(f"It also uses {other}, which you can delete with it")
    output.say(f"Run a job with: cd {shlex.quote(str(taken.snapshot))} && {choice.command_line('run')} COMMAND")


_FORMATS = {"pylock": "pylock.toml", "requirements": "requirements.txt"}
_BUILDS = ("dockerfile", "apptainer", "github-actions")


@help_pages.command(
    examples=[
        "vendorbox export --format requirements.txt -o requirements.txt",
        "vendorbox export --format dockerfile -o Dockerfile",
        "vendorbox export --standalone ../release",
    ]
)
@click.option(
    "--format",
    "form",
    metavar="FORMAT",
    type=click.Choice([*_FORMATS.values(), *_FORMATS, *_BUILDS], case_sensitive=False),
    help="pylock.toml or requirements.txt writes the locked packages, with hashes. "
    "dockerfile or apptainer writes the definition of an image. github-actions writes a job that runs `smoke`.",
)
@click.option(
    "-o",
    "--output",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --format: write to this file, not to stdout. It replaces only an earlier export.",
)
@options.box("With --format: export the private or isolated packages of this box.")
@click.option(
    "--standalone",
    "folder",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write a release of your code and its boxes that runs without vendorbox, into a new or empty folder.",
)
@options.included
@selection_options
@options.target
@options.offline
@options.as_json
def export(
    form: str | None,
    file: Path | None,
    box: str | None,
    folder: Path | None,
    included: tuple[Path, ...],
    selection: Selection,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Write a requirements file, a Dockerfile or a release.

    Give either --format or --standalone. An export has no dependency groups or extras unless you ask for them.
    """
    if included and not (folder or form in ("dockerfile", "apptainer")):
        raise UsageError("--include applies only to --standalone and to images", hint="see `vendorbox export --help`")
    if form in _BUILDS and box:
        raise UsageError(f"--box does not go with --format {form}", hint="leave it out: every box is included")
    if form in _BUILDS and not folder:
        _export_build(form, file, target, selection, included, as_json)
    elif form and not folder:
        _export_packages(_FORMATS.get(form, form), file, target, box, selection, offline, as_json)
    elif folder and not (form or file or box):
        _export_standalone(folder, target, included, selection, as_json)
    else:
        raise UsageError("give either --format, or --standalone alone", hint="see `vendorbox export --help`")


def _export_packages(
    form: str,
    file: Path | None,
    target: str | None,
    box: str | None,
    selection: Selection,
    offline: bool,
    as_json: bool,
) -> None:
    from vendorbox.project.paths import Project
    from vendorbox.workflows.export.packages import export_packages

    exported = export_packages(Project.find(), form, file, target, box, offline=offline, selection=selection)
    target = exported.packages.request.target.name
    number = len(exported.packages.packages)
    if as_json:
        fields = {"format": form, "target": target, "packages": number, "file": file and file.resolve()}
        output.show_json({**fields, "text": exported.text})
    elif file:
        output.say(f"Wrote {file}, with {format_count(number, 'package', 'packages')} for target {target}")
    else:
        output.show_file(exported.text)


def _export_build(
    form: str, file: Path | None, target: str | None, selection: Selection, included: tuple[Path, ...], as_json: bool
) -> None:
    from vendorbox.project.paths import Project
    from vendorbox.workflows.export.images.command import export_build

    exported = export_build(Project.find(), form, file, target, selection, included)
    if as_json:
        output.show_json({"format": form, "file": file and file.resolve(), **asdict(exported)})
        return
    beside = " and ".join(map(os.path.relpath, exported.also_wrote))
    if file:
        output.say(f"Wrote {file} for target {exported.target}, with {beside}. Commit them together")
        if exported.command:
            output.say(f"Build it with: {exported.command}")
    else:
        log.info("Wrote %s, which this file needs", beside)
        output.show_file(exported.text)


def _export_standalone(
    folder: Path, target: str | None, included: tuple[Path, ...], selection: Selection, as_json: bool
) -> None:
    from vendorbox.project.paths import Project
    from vendorbox.workflows.export.standalone import export_standalone

    release = export_standalone(Project.find(), folder, target, included, selection)
    if as_json:
        output.show_json(asdict(release))
        return
    output.say(
        f"Wrote {release.folder}, with {format_count(len(release.boxes), 'box', 'boxes')}, for target {release.target}"
    )
    output.say("\n  ".join([f"There, with Python {release.python}:", *release.install]))
