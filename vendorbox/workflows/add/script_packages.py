"""`vendorbox add --script`: gives a box the packages that one of its scripts imports."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vendorbox.engine.change import Change, changing
from vendorbox.engine.onboarding.arrivals import Arrivals
from vendorbox.engine.onboarding.cured_imports import is_cured
from vendorbox.engine.onboarding.findings import packages_for, present_packages, warn_of_unknown
from vendorbox.engine.onboarding.intake import settle
from vendorbox.engine.onboarding.provided import Provided
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult
from vendorbox.environment.resolving.request import excluded_packages
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.paths import Project
from vendorbox.runtime.boxes import needed_by
from vendorbox.survey.code_map import map_code
from vendorbox.survey.declared.discovery import read_declared
from vendorbox.survey.extensions import find_extensions
from vendorbox.survey.imports.layout import ImportLayout
from vendorbox.survey.needs import Dependency, dependencies_of, dependency_for
from vendorbox.survey.repo_files import RepoFiles, join_within_repo, list_repo_files

log = logging.getLogger(__name__)


class ScriptPackages(NamedTuple):
    """The requirements that were added, and the sync that followed."""

    added: Sequence[str]
    is_complete: bool  # false if an import is of no known package, or a package had to be left out
    synced: SyncResult


def add_script_packages(project: Project, scripts: Sequence[str], options: Options) -> ScriptPackages:
    """Adds what each `BOX:PATH` imports to its box's `requires`. A package that cannot be had gives way."""
    paths: dict[str, list[str]] = defaultdict(list)
    for script in scripts:
        name, _, path = script.partition(":")
        if not (name and path):
            raise UsageError(
                f"{script!r} does not name a box and a file", hint="write it as in `--script flow:train.py`"
            )
        paths[name].append(path)
    with changing(project, options) as change:
        before = change.manifest
        lacking = {name: _lacking(change, before.box(name), paths[name]) for name in paths}
        present = present_packages(change)
        provided = Provided.by_own_environment(options.environment, before)
        wanted: dict[str, dict[Requirement, str]] = {}
        for name, dependencies in lacking.items():
            warn_of_unknown(dependencies, name, provided)
            wanted[name] = packages_for(dependencies, present, excluded_packages(before))
            present += [each.name for each in wanted[name]]
        arrivals = Arrivals(change)
        for name, packages in wanted.items():
            if packages:
                arrivals.extend(before.boxes[name], packages, lacking[name])
        synced, added, left_out = settle(change, arrivals)
        imports = [each for found in lacking.values() for each in found]
        is_complete = all(each.providers or provided.has_module(each.module) for each in imports) and not left_out
        return ScriptPackages(added, is_complete, synced)


def _lacking(change: Change, box: BoxSpec, paths: Sequence[str]) -> list[Dependency]:
    """What the scripts import, and the box has not asked for. Imports in their own functions count too."""
    repo = _files_of(change, box)
    stated = read_declared(repo)
    code = map_code(repo, box.roots)
    scripts = [_script(repo, box.name, path) for path in paths]
    if unread := [path for path in scripts if path not in code.graph.modules]:
        raise VendorboxError(f"{unread[0]} is Python 2", hint="name its packages with `vendorbox add --package NAME`")
    own = {*code.layout.top_level(box.roots)}
    own.update(each.name.partition(".")[0] for each in find_extensions(repo, code.modules) if each.name)
    boxes = change.manifest.boxes
    for name in needed_by(box.name, {name: each.needs for name, each in boxes.items()}):
        own.update(ImportLayout(_files_of(change, boxes[name])).top_level(boxes[name].roots))
    imports = code.graph.closure(scripts, scripts.__contains__).outside
    stubbed = tuple(f"{stub}." for stub in box.stubs)

    def is_served(module: str) -> bool:
        """A cure for a known package mostly leads to another part of that package, which is then still needed."""
        if f"{module}.".startswith(stubbed):
            return True
        return not dependency_for(module, stated).providers and is_cured(module, box.cures)

    found = dependencies_of((each for each in imports if not is_served(each.module)), own, stated)
    asked = {canonicalize_name(each.name) for each in (*box.requirements.requires, *box.private)}
    return [each for each in found if asked.isdisjoint(each.providers)]


def _files_of(change: Change, box: BoxSpec) -> RepoFiles:
    folder = change.project.checkout_of(box)
    repo = list_repo_files(folder)
    if not repo.python:
        raise VendorboxError(f"box `{box.name}` has no Python file in {folder}", hint="run `vendorbox sync` first")
    return repo


def _script(repo: RepoFiles, box: str, written: str) -> str:
    path = join_within_repo(".", written)
    if path in repo.python:
        return path
    name = written.rpartition("/")[2]
    alike = [each for each in repo.python if f"/{each}".endswith(f"/{name}")] or get_close_matches(written, repo.python)
    hint = f"did you mean `{box}:{alike[0]}`?" if alike else "give the path of a .py file from the box's top folder"
    raise UsageError(f"box `{box}` has no Python file {written!r}", hint=hint)
