"""`vendorbox recipes`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages
from vendorbox.runtime import layout

if TYPE_CHECKING:
    from vendorbox.project.manifest.recipes import Recipe


@help_pages.group(invoke_without_command=True, examples=["vendorbox recipes"])
@options.as_json
@click.pass_context
def recipes(context: click.Context, as_json: bool) -> None:
    """List, search, write and check recipes.

    A recipe is a ready-made description of a box, which `vendorbox add NAME` takes. With no subcommand, it lists the
    recipes. Below, RECIPE is a recipe's name or its folder.
    """
    if context.invoked_subcommand is None:
        context.invoke(search, words=(), as_json=as_json)


@recipes.command("list", examples=["vendorbox recipes list"])
@options.as_json
@click.pass_context
def list_all(context: click.Context, as_json: bool) -> None:
    """List the shipped recipes and this project's own.

    With -v it also shows their licences, and each run that verified them.
    """
    context.invoke(search, words=(), as_json=as_json)


@recipes.command(examples=["vendorbox recipes search detection"])
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
@options.as_json
def search(words: tuple[str, ...], as_json: bool) -> None:
    """List the recipes that mention every WORD.

    It looks in each recipe's name, source and description.
    """
    from vendorbox.project.manifest.recipes import all_recipes

    found = [recipe for recipe in all_recipes(_root()) if all(map(recipe.mentions, words))]
    if as_json:
        output.show_json({"recipes": [_describe(recipe) for recipe in found]})
    elif found:
        rows = [
            (each.name, "yes" if each.verified else "no", each.description, each.box.licence or "", _verified(each))
            for each in found
        ]
        output.show_table(
            ["Recipe", "Verified", "Description", "Licence", "On torch"], rows, detail=["Licence", "On torch"]
        )
    else:
        output.say("No recipe matches. `vendorbox add URL` takes any repo")


@recipes.command(examples=["vendorbox recipes show lpips"])
@click.argument("name", metavar="RECIPE")
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show what a recipe pins, installs, repairs and checks."""
    recipe = _find(name)
    described = _describe(recipe)
    if as_json:
        output.show_json(described)
        return
    for key, value in {**described, "verified": _verified(recipe), "shipped": None}.items():
        if value:
            label = key.replace("_", " ").capitalize() + ":"
            output.say(f"{label:13}{', '.join(value) if isinstance(value, list | tuple) else value}")


@recipes.command(examples=['vendorbox recipes new flow --description "Optical flow"'])
@click.argument("box", shell_complete=options.complete_box)
@click.option("--name", metavar="NAME", help="The recipe's name. The default is the box's.")
@click.option("--description", metavar="TEXT", default="", help="One line on what the repo is.")
@options.as_json
def new(box: str, name: str | None, description: str, as_json: bool) -> None:
    """Turn a working box into a recipe, in recipes/."""
    from vendorbox.project.paths import Project
    from vendorbox.workflows.recipes.new import new_recipe

    folder = new_recipe(Project.find(), box, name or box, description)
    if as_json:
        output.show_json({"name": folder.name, "path": folder})
    else:
        output.say(f"Wrote {folder}. Next: `vendorbox recipes check {folder.name}`, and then `recipes verify`")


@recipes.command(examples=["vendorbox recipes check flow"])
@click.argument("names", metavar="[RECIPE]...", nargs=-1)
@options.as_json
def check(names: tuple[str, ...], as_json: bool) -> int:
    """Look for mistakes in recipes, without fetching anything.

    It checks each RECIPE, or else all of them, and exits with 1 if it finds a mistake.
    """
    from vendorbox.project.manifest.recipes import all_recipes
    from vendorbox.workflows.recipes.check import faults_of

    known = all_recipes(_root())
    faults = {recipe.name: list(faults_of(recipe, known)) for recipe in ([*map(_find, names)] or known)}
    if as_json:
        output.show_json({"recipes": [{"name": name, "problems": found} for name, found in faults.items()]})
    else:
        for name, found in faults.items():
            output.say("\n  ".join([f"{name}:", *found]) if found else f"{name}: ok")
    return int(any(faults.values()))


@recipes.command(examples=["vendorbox recipes verify flow"])
@click.argument("names", metavar="[RECIPE]...", nargs=-1)
@click.option("--torch", metavar="SPEC", help="The release of torch. The default is the newest that fits.")
@options.gpu
@options.env
@options.as_json
def verify(names: tuple[str, ...], torch: str | None, gpu: bool, env: Path | None, as_json: bool) -> int:
    """Run recipes against their real sources.

    A recipe whose checks pass gets a `verified` entry.
    """
    from vendorbox.project.manifest.recipes import all_recipes
    from vendorbox.workflows.recipes.verify import verify

    runs = [verify(recipe, torch, env, gpu=gpu) for recipe in ([*map(_find, names)] or all_recipes(_root()))]
    if as_json:
        output.show_json({"recipes": [asdict(run) for run in runs]})
    else:
        output.show_table(["Recipe", "Result", "Torch", "Why"], [(r.name, r.status, r.torch, r.message) for r in runs])
    return int(any(run.status == "failed" for run in runs))


for _command in recipes.commands.values():
    options.verbose(_command)


def _root() -> Path | None:
    root = layout.find_project(os.getcwd())
    return Path(root) if root else None


def _find(name: str) -> "Recipe":
    from vendorbox.project.manifest.recipes import RECIPE, find_recipe, read_recipe

    return read_recipe(Path(name).resolve()) if Path(name, RECIPE).is_file() else find_recipe(name, _root())


def _verified(recipe: "Recipe") -> str:
    runs = [f"{run.torch} ({run.device}, {run.date})" for run in recipe.verified]
    return ", ".join(runs) or "never run against its real source"


def _describe(recipe: "Recipe") -> dict[str, Any]:
    box = recipe.box
    builds = (
        [*(each.setup for each in box.build.setups), *(each.module for each in box.build.listed)] if box.build else []
    )
    return {
        "name": recipe.name,
        "description": recipe.description,
        "aliases": recipe.aliases,
        "source": str(box.origin),
        "pin": recipe.pin,
        "licence": box.licence,
        "torch_range": box.torch_range and str(box.torch_range),
        "verified": [asdict(run) for run in recipe.verified],
        "roots": box.roots,
        "needs": box.needs,
        "requires": [str(each) for each in box.requirements.requires],
        "private": [str(each) for each in box.private],
        "cures": box.cure_ids,
        "patches": [patch.name for patch in box.patches],
        "build": builds,
        "checks": [each.name for each in box.checks],
        "folder": recipe.folder,
        "shipped": recipe.shipped,
    }
