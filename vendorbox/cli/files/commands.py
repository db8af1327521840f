"""`vendorbox files`: weights and other large files, pinned by hash."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vendorbox.cli import options, output, show_project
from vendorbox.cli.terminal import help_pages
from vendorbox.support.text import first_few, format_size

if TYPE_CHECKING:
    from vendorbox.workflows.files.listing import ListedFile

_box = options.box("The box that the files belong to.")


@help_pages.group(invoke_without_command=True, examples=["vendorbox files"])
@_box
@options.as_json
@click.pass_context
def files(context: click.Context, box: str | None, as_json: bool) -> None:
    """Pin, list or remove weights and other large files.

    With no subcommand, it lists the pinned files.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_files, box=box, as_json=as_json)
    elif box or as_json:
        raise click.UsageError(f"options go after `{context.invoked_subcommand}`")


@files.command(examples=["vendorbox files add https://example.org/net.pth --box flow --to net.pth"])
@click.argument("url")
@options.box("The box that uses the file. Without it, the file is for your own code.")
@click.option("--to", metavar="PATH", help="The path at which the file appears, in the box or in the project.")
@click.option("--unpack", is_flag=True, help="Unpack this zip or tar archive, into the folder that --to names.")
@click.option(
    "--name", metavar="NAME", help="The name of its entry in the manifest. The default comes from the file's name."
)
@click.option("--sha256", metavar="HASH", help="The hash that the file must have.")
@options.revision("A branch, tag or commit on the Hugging Face Hub.")
@click.option(
    "--only", metavar="PATTERN", multiple=True, help="Take only the files of a folder that match. Repeatable."
)
@click.option(
    "--serves", metavar="URL", help="The address from which the box's code downloads the file, if it differs from URL."
)
@options.no_sync
@options.env
@options.target
@options.offline
@options.as_json
@options.verbose
def add(
    url: str,
    box: str | None,
    to: str | None,
    unpack: bool,
    name: str | None,
    sha256: str | None,
    rev: str | None,
    only: tuple[str, ...],
    serves: str | None,
    no_sync: bool,
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Download a file, pin it by its hash, and sync.

    URL is a web address, a share link of Dropbox or Google Drive, `hf://OWNER/REPO[@REVISION][/PATH]`, or a path.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.files.adding import FileRequest, add_file
    from vendorbox.workflows.files.fetching import Source

    project = Project.find() if box else Project.find_or_begin()
    request = FileRequest(Source(url, rev, sha256 and sha256.lower(), only), box, to, name, unpack, serves)
    chosen = Options(EnvironmentChoice.of(project, env, target), offline, sync=not no_sync)
    file, synced = add_file(project, request, chosen)
    show_project.show_synced(synced, _added_lines(file), as_json, file=asdict(file))


def _added_lines(file: "ListedFile") -> list[str]:
    owner = f" for box {file.box}" if file.box else ""
    lines = [f"Pinned {file.name}{owner}: {format_size(file.bytes)}, sha256 {file.sha256}"]
    if file.to:
        places = [Path(file.to, member).as_posix() for member in file.members] or [file.to]
        lines.append(f"  {'The box sees' if file.box else 'It lies at'} {first_few(places)}")
    else:
        lines.append(f'  Its path is vendorbox.box("{file.box}").file("{file.name}"); --to gives it a place in the box')
    return lines


@files.command("list", examples=["vendorbox files list --box flow"])
@_box
@options.as_json
@options.verbose
def list_files(box: str | None, as_json: bool) -> None:
    """List the pinned files.

    With -v it also shows where each file comes from.
    """
    from vendorbox.project.paths import Project
    from vendorbox.workflows.files.listing import list_files

    found = list_files(Project.find(), box)
    if as_json:
        output.show_json({"files": [asdict(each) for each in found]})
    elif not found:
        output.say("No file is pinned; `vendorbox files add URL` pins one")
    else:
        rows = [
            (
                each.name,
                each.box or "",
                each.state,
                format_size(each.bytes) if each.bytes else "",
                each.to or "",
                each.url,
            )
            for each in found
        ]
        output.show_table(["File", "Box", "State", "Size", "At", "Source"], rows, detail=["Source"])


@files.command(examples=["vendorbox files remove net --box flow"])
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@_box
@options.no_sync
@options.env
@options.target
@options.offline
@options.as_json
@options.verbose
def remove(
    names: tuple[str, ...],
    box: str | None,
    no_sync: bool,
    env: Path | None,
    target: str | None,
    offline: bool,
    as_json: bool,
) -> None:
    """Unpin files, and delete the project's copies."""
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.files.removing import remove_files

    project = Project.find()
    chosen = Options(EnvironmentChoice.of(project, env, target), offline, sync=not no_sync)
    synced = remove_files(project, names, box, chosen)
    show_project.show_synced(synced, [f"Removed {', '.join(names)}"], as_json, removed=names)
