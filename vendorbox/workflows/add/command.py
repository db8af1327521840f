"""`vendorbox add`: adds a box or a package, whole or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from vendorbox.engine.change import changing
from vendorbox.engine.new_project import begin_project_if_new
from vendorbox.engine.onboarding.intake import take_in
from vendorbox.engine.onboarding.naming import require_free_name
from vendorbox.engine.onboarding.newcomers import check_out, pin_newcomer
from vendorbox.engine.onboarding.recipe_boxes import take_in_recipe
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, changing_boxes, lock_and_sync
from vendorbox.environment.resolving.request import excluded_packages
from vendorbox.errors import UsageError
from vendorbox.project.paths import Project
from vendorbox.sources.download import address_of, download
from vendorbox.support.urls import has_broken_login, without_credentials
from vendorbox.workflows.add.empty_source import require_python
from vendorbox.workflows.add.source_argument import SourceArgument, parse_source


@dataclass(frozen=True)
class BoxRequest:
    """What the command line says of the box to add."""

    source: str
    name: str | None = None
    rev: str | None = None
    roots: Sequence[str] = ()
    sha256: str | None = None
    may_lack_python: bool = False


class Added(NamedTuple):
    """The box that was added, and the sync that followed."""

    name: str
    licence: str | None
    synced: SyncResult
    brought: Sequence[str]  # the boxes that it needs, and that the project lacked


def add_box(project: Project, request: BoxRequest, options: Options) -> Added:
    """Adds a box from any kind of source, and starts the project if there is none."""
    source = parse_source(request.source, project.root)
    name = source.name if request.name is None else request.name
    with changing_boxes(project, options) as change:
        begin_project_if_new(change)
        require_free_name(name, change.manifest)
        keys = _keys(source, request, project, options)
        if source.key == "recipe":
            synced, brought = take_in_recipe(change, name, keys)
        else:
            newcomer = replace(pin_newcomer(change, name, keys), roots=request.roots)
            check_out(change, [newcomer])
            if not request.may_lack_python:
                require_python(newcomer)
            before = change.manifest.boxes
            synced = take_in(change, [newcomer], must_build=[name])
            brought = [box for box in change.manifest.boxes if box != name and box not in before]
        return Added(name, change.manifest.boxes[name].licence, synced, brought)


def add_packages(project: Project, specs: Sequence[str], options: Options) -> SyncResult:
    """Adds ordinary dependencies of the lab's own code."""
    requirements = [_requirement(spec) for spec in specs]
    with changing(project, options) as change:
        begin_project_if_new(change)
        with change.editing_manifest() as text:
            for requirement in requirements:
                if canonicalize_name(requirement.name) in excluded_packages(change.manifest):
                    raise UsageError(f"{requirement.name} is excluded", hint="take it out of `exclude` first")
                text.add_requirement(requirement)
        return lock_and_sync(change)


def _requirement(spec: str) -> Requirement:
    if without_credentials(spec) != spec or has_broken_login(spec.partition("@")[2].strip()):
        hint = "put the login in ~/.netrc or a git credential helper, where every sync will find it"
        raise UsageError("the URL of a package cannot hold a login", hint=hint)
    try:
        return Requirement(spec)
    except InvalidRequirement as error:
        hint = 'write a name and versions, as in "scipy>=1.10", or "NAME @ URL"'
        raise UsageError(f"{spec!r} is not a requirement", hint=hint) from error


def _keys(source: SourceArgument, request: BoxRequest, project: Project, options: Options) -> dict[str, object]:
    if request.rev is not None and source.key not in ("git", "recipe"):
        raise UsageError("--rev applies only to a git source", hint="for a repo on this machine, give its file:// URL")
    if request.sha256 is not None and source.key != "archive":
        raise UsageError("--sha256 applies only to an archive", hint="leave it out")
    keys: dict[str, object] = {source.key: source.value}
    if request.rev is not None:
        keys["rev"] = request.rev
    if request.roots:
        keys["roots"] = list(request.roots)
    if source.key == "archive":
        address = address_of(source.value, project.root)
        keys["sha256"] = request.sha256 or source.sha256 or download(address, None, offline=options.offline).path.name
    return keys
