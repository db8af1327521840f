"""What a recipe lacks for others to rely on it. Nothing is fetched or run."""

import ast
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from packaging.version import InvalidVersion, Version

from vendorbox.project.manifest.boxes import NAME_RULE, is_valid_name
from vendorbox.project.manifest.checks import ModelCheck, ScriptCheck
from vendorbox.project.manifest.origins import ArchiveOrigin, GitOrigin
from vendorbox.project.manifest.recipes import Recipe
from vendorbox.support.files import read_text
from vendorbox.support.urls import is_url, without_credentials


def faults_of(recipe: Recipe, known: Sequence[Recipe]) -> Iterator[str]:
    """Each thing that a recipe lacks or has wrong, in words. `known` are all the recipes beside it."""
    box = recipe.box
    if not is_valid_name(recipe.name):
        yield f"its folder's name cannot be a box's: {NAME_RULE}"
    stated = {"description": recipe.description, "licence": box.licence, "torch-range": box.torch_range}
    yield from (f"it has no `{key}`" for key, value in stated.items() if not value)
    yield from _faults_of_source(recipe)
    if box.targets:
        yield "`targets` are a project's own: take them out"
    if not box.checks:
        yield "it has no [[smoke]] check"
    for check in box.checks:
        if isinstance(check, ScriptCheck):
            yield from _faults_of_script(check.script, "check", recipe.folder)
        elif isinstance(check, ModelCheck) and check.file:
            yield from _faults_of_script(check.file, check.model, recipe.folder)
    for patch in box.patches:
        if not patch.file.is_file():
            yield f"the patch {patch.name} is missing"
        elif not re.search(r"(?m)^(@@ |diff --git )", read_text(patch.file)):
            yield f"{patch.name} is not a diff"
    others = [each for each in known if each.name != recipe.name]
    for name in box.needs:
        if not any(other.answers_to(name) for other in others):
            yield f"it needs `{name}`, which is no recipe"
    for name in (recipe.name, *recipe.aliases):
        yield from (f"`{name}` also means the recipe {other.name}" for other in others if other.answers_to(name))
    yield from _faults_of_verified(recipe)


def _faults_of_source(recipe: Recipe) -> Iterator[str]:
    origin = recipe.box.origin
    address = (
        origin.url if isinstance(origin, GitOrigin) else origin.location if isinstance(origin, ArchiveOrigin) else None
    )
    if origin.kind == "path" or (isinstance(origin, ArchiveOrigin) and not is_url(origin.location)):
        yield "its source is on one machine only: give git, pypi, or an archive's URL"
    elif recipe.pin is None:
        yield "`rev` is not a full commit" if origin.kind == "git" else "it has no `sha256`; the lock has the hash"
    if address and without_credentials(address) != address:
        yield "its URL holds a login"


def _faults_of_script(script: Path, function: str, folder: Path) -> Iterator[str]:
    if not script.is_file() or not script.resolve().is_relative_to(folder.resolve()):
        yield f"the script {script.name} is not in its folder"
        return
    try:
        tree = ast.parse(script.read_bytes())
    except (SyntaxError, ValueError) as error:
        yield f"{script.name} does not parse: {error}"
        return
    if not any(isinstance(node, ast.FunctionDef) and node.name == function for node in tree.body):
        yield f"{script.name} defines no function `{function}`"


def _faults_of_verified(recipe: Recipe) -> Iterator[str]:
    for run in recipe.verified:
        try:
            date.fromisoformat(run.date)
            if recipe.box.torch_range and Version(run.torch).base_version not in recipe.box.torch_range:
                yield f"it is verified on torch {run.torch}, which its `torch-range` rules out"
        except (InvalidVersion, ValueError):
            yield "an entry of `verified` lacks a torch version or a date; `vendorbox recipes verify` writes them"
