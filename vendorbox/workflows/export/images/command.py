"""Writes a Dockerfile, an Apptainer definition or a workflow, with the files that its build reads."""

import json
import logging
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2

from vendorbox.engine.locking import read_current_lock
from vendorbox.environment.export_formats import HEADER
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.manifest.pyproject import parts_asked_for
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.runtime import layout
from vendorbox.sources.git.repository import Repository
from vendorbox.support.files import bytes_of, read_text, write_atomically
from vendorbox.workflows.export.images import copy_context, tool_wheel
from vendorbox.workflows.export.images.context import Context, context_of
from vendorbox.workflows.export.images.image import choose_target, image_for, selection_for_build
from vendorbox.workflows.export.images.inputs import TOOL_FOLDER, Inputs, inputs_of
from vendorbox.workflows.export.images.written import marked, may_replace

log = logging.getLogger(__name__)

_TEMPLATES = Path(__file__).with_name("templates")
_USUAL_NAMES = {"dockerfile": "Dockerfile", "apptainer": "lab.def", "github-actions": ".github/workflows/smoke.yml"}
_IN_IMAGE = Path("/lab")
_RULES = "context.json"
_SCRIPT = "build.sh"


@dataclass(frozen=True)
class ExportedBuild:
    """An exported file's text, and what was written beside it."""

    text: str
    target: str
    also_wrote: list[Path]
    command: str | None  # that builds the image, in the working directory


def export_build(
    project: Project, form: str, file: Path | None, target: str | None, selection: Selection, included: Sequence[Path]
) -> ExportedBuild:
    """Writes the file of a format, or only gives its text if `file` is None. The other files are always written."""
    is_for_ci = form == "github-actions"
    if file and not may_replace(file):
        raise UsageError(f"{file} exists, and is not an export as it was written", hint="move it, or name another file")
    manifest = project.read_manifest()
    selection = selection_for_build(project, manifest, selection)
    parts = [] if manifest.joins_uv else sorted(parts_asked_for(selection, manifest.pyproject))
    lock = read_current_lock(project, manifest, sources_only=False, selection=selection)
    chosen = choose_target(project, lock, target, for_ci=is_for_ci)
    inputs = inputs_of(project, manifest, lock)
    top = _repository_top(project, inputs) if is_for_ci else inputs.top
    saved_as = Path(os.path.abspath(file or (top if is_for_ci else project.root) / _USUAL_NAMES[form]))
    in_image = _IN_IMAGE / project.root.relative_to(top)
    for_target = f"--target={chosen.name}"
    if manifest.joins_uv:
        environment = Workspace.of(project.root).top / ".venv"
    else:
        environment = Path(layout.environment_folder(str(project.root / layout.DEFAULT_STATE_FOLDER), chosen.name))
    body = _template(form).render(
        image=image_for(manifest, lock, chosen, parts, inputs),
        choice=shlex.join([for_target, *selection.arguments()]),
        torchs_choice=shlex.join([for_target, *(selection.arguments() if manifest.joins_uv else parts)]),
        project=_plain_path(project.root, top),
        tool=_plain_path(project.root / TOOL_FOLDER, top),
        settings=[_plain_path(each, top) for each in inputs.settings],
        locks=[os.path.relpath(each, project.root) for each in inputs.settings if each.suffix == ".lock"],
        has_outputs_inside=not (manifest.outputs or "").startswith(("/", "~", "$")),
        wheel=tool_wheel.wheel_name(),
        lab=in_image.as_posix(),
        environment=(_IN_IMAGE / environment.relative_to(top)).as_posix(),
    )
    files = _tool_files(project.root / TOOL_FOLDER)
    if not is_for_ci:
        context = context_of(project, inputs, _included(project, inputs, included))
        files[project.root / TOOL_FOLDER / _RULES] = (json.dumps(asdict(context), indent=1) + "\n").encode()
    if form == "dockerfile":
        files |= _ignore_file(project, inputs, context, saved_as)
    for outdated in set((project.root / TOOL_FOLDER).glob("vendorbox-*.whl")).difference(files):
        outdated.unlink()
    for path, data in (files | ({file: marked(body).encode()} if file else {})).items():
        write_atomically(path, data)
    beside = [project.root / TOOL_FOLDER, *(each for each in files if each.parent != project.root / TOOL_FOLDER)]
    return ExportedBuild(marked(body), chosen.name, beside, _command(form, saved_as, top))


def _template(form: str) -> jinja2.Template:
    """Apptainer and GitHub have a use of their own for double braces."""
    environment = jinja2.Environment(
        "<%", "%>", "<<", ">>", "<#", "#>", undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(shell=shlex.quote, quoted=lambda value: json.dumps(value, ensure_ascii=False))
    return environment.from_string(read_text(_TEMPLATES / f"{form}.template"))


def _plain_path(path: Path, top: Path) -> str:
    """A path from the context's top, for a file in which `$`, `*` and braces cannot be kept from their meanings."""
    name = path.relative_to(top).as_posix()
    if not re.fullmatch(r"(?!-)[\w./ +@,=()-]+", name):
        raise VendorboxError(f"the path {name!r} cannot be written into a build's file", hint="rename that folder")
    return name


def _repository_top(project: Project, inputs: Inputs) -> Path:
    """The folder that a CI job checks out."""
    repository = Repository.around(project.root)
    top = repository.top if repository else project.root
    for each in (*inputs.trees, *inputs.files):
        if not each.is_relative_to(top):
            message = f"{each} lies outside the repository, so a CI job would not have it"
            raise VendorboxError(message, hint="move it into the repository, or give it a URL")
        if repository and each != top and each.exists() and repository.ignores(each):
            log.warning("git ignores %s, which the job needs; commit it with `git add --force`", each)
    return top


def _tool_files(folder: Path) -> dict[Path, bytes]:
    """vendorbox itself, and the scripts that the exported files run."""
    is_ours = (bytes_of(folder / _SCRIPT) or b"").startswith(HEADER.encode())
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists, and is not an export", hint="move it away")
    script = marked(read_text(_TEMPLATES / _SCRIPT))
    if not may_replace(folder / _SCRIPT):
        raise UsageError(f"{folder / _SCRIPT} has been edited", hint="delete it, to have it written anew")
    return {
        folder / _SCRIPT: script.encode(),
        folder / tool_wheel.wheel_name(): tool_wheel.wheel_bytes(),
        folder / "constraints.txt": tool_wheel.constraints().encode(),
        folder / "copy_context.py": Path(copy_context.__file__).read_bytes(),
        folder / ".gitignore": b"# Commit all of this folder, whatever is ignored elsewhere.\n!*\n",
        folder / ".gitattributes": b"* -text -filter linguist-generated\n",
    }


def _included(project: Project, inputs: Inputs, paths: Sequence[Path]) -> set[Path]:
    """What --include names, with what it named before: a Dockerfile and a definition share their rules."""
    earlier = json.loads(bytes_of(project.root / TOOL_FOLDER / _RULES) or "{}").get("included", ())
    found = {inputs.top / name for name in earlier if os.path.lexists(inputs.top / name)}
    for path in paths:
        place = Path(os.path.abspath(path.expanduser()))
        place = place.parent.resolve() / place.name
        if not (os.path.lexists(place) and inputs.top in place.parents):
            raise UsageError(f"there is no {path} in {inputs.top} to include", hint="check the path")
        found.add(place)
    return found


def _ignore_file(project: Project, inputs: Inputs, context: Context, dockerfile: Path) -> dict[Path, bytes]:
    """The .dockerignore. Where that is the user's, it is the file that builders read for this Dockerfile alone."""
    shared = [inputs.top / name for name in copy_context.USERS_IGNORE_FILES]
    users = [each for each in shared if not may_replace(each)]
    file = shared[0]
    if users or inputs.top != project.root:
        file = dockerfile.with_name(f"{dockerfile.name}.dockerignore")
    if not may_replace(file):
        log.info("%s is yours, and stays. The Dockerfile still keeps secrets out of the image", file)
        return {}
    # The build applies the user's rules as they stand then. Here they only keep the context small.
    theirs = [line for each in users for line in read_text(each).splitlines()]
    if any(line.lstrip().startswith("!") for line in theirs):
        theirs = []
    lines = [*context.rules, *theirs, *(context.needed if theirs else ())]
    return {file: marked("".join(f"{line}\n" for line in lines)).encode(errors="surrogateescape")}


def _command(form: str, file: Path, top: Path) -> str | None:
    """It starts in the context. From elsewhere, buildah and Podman miss the Dockerfile's own ignore file."""
    move = "" if top == Path.cwd() else f"cd {shlex.quote(os.path.relpath(top))} && "
    name = os.path.relpath(file, top)
    if form == "dockerfile":
        where = [] if name == "Dockerfile" else ["--file", name]
        return move + shlex.join(["docker", "build", "--tag", "lab", *where, "."])
    if form == "apptainer":
        return move + shlex.join(["apptainer", "build", "lab.sif", name])
    return None
