"""vendorbox.toml: what the lab wants."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from vendorbox.errors import ManifestError, UsageError, VendorboxError, nearest
from vendorbox.project import limits
from vendorbox.project.manifest import boxes
from vendorbox.project.manifest.boxes import BoxSpec, Isolation, Requirements
from vendorbox.project.manifest.pinned_files import PinnedFile, parse_labs_files
from vendorbox.project.manifest.pyproject import Pyproject, allows_python, read_pyproject
from vendorbox.project.manifest.recipes import Recipe, find_recipe
from vendorbox.project.manifest.targets import Target, parse_targets, system_word
from vendorbox.project.tables import Table
from vendorbox.runtime.boxes import identifier, needed_by
from vendorbox.runtime.layout import MANIFEST, UV_LOCK
from vendorbox.support.files import parse_toml


@dataclass(frozen=True)
class Manifest:
    """A parsed vendorbox.toml, with its recipes filled in."""

    text: str
    python: str | None
    torch: SpecifierSet
    torch_index: str | None
    requirements: Requirements
    targets: tuple[Target, ...]
    boxes: Mapping[str, BoxSpec]
    files: tuple[PinnedFile, ...]  # the lab's own
    recipes: Mapping[str, Recipe]  # those in use
    pyproject: Pyproject | None  # None also where uv reads it
    environment: str | None = None  # who keeps it: "uv", or "own" beside a uv.lock
    outputs: str | None = None  # the folder for the boxes' outputs, as written
    has_both_locks: bool = False  # a uv.lock lies beside it, and it does not say what to make of that

    @property
    def joins_uv(self) -> bool:
        """Whether uv.lock has the packages, and `.venv` is uv's."""
        return self.environment == "uv"

    def box(self, name: str) -> BoxSpec:
        """The box that the user has named. For an unknown name, the error suggests the nearest."""
        if name not in self.boxes:
            hint = nearest(name, list(self.boxes), "`vendorbox status` lists the boxes")
            raise UsageError(f"there is no box `{name}` in {MANIFEST}", hint=hint)
        return self.boxes[name]

    def boxes_to_check(self, names: Iterable[str]) -> list[BoxSpec]:
        """The named boxes, or else all. One that was brought along counts only if it has a check of its own."""
        named = [self.box(name) for name in dict.fromkeys(names)]
        return named or [box for box in self.boxes.values() if box.checks or not box.is_brought_along]

    def needed_boxes(self, name: str) -> list[BoxSpec]:
        """The boxes that one needs, directly or not."""
        return [self.boxes[each] for each in needed_by(name, {box.name: box.needs for box in self.boxes.values()})]

    def boxes_for(self, target: Target | None) -> list[BoxSpec]:
        """The boxes on a target that share the lab's environment."""
        return [box for box in self.boxes.values() if box.is_for(target.name if target else None) and not box.isolation]

    def isolated_for(self, target: Target | None) -> list[BoxSpec]:
        """The boxes on a target that have an environment of their own."""
        return [box for box in self.boxes.values() if box.is_for(target.name if target else None) and box.isolation]

    def pinned_files(self, target: str | None = None) -> list[tuple[str | None, PinnedFile]]:
        """The pinned files on a target, or on any, each with its box. The lab's own have None."""
        of_boxes = [(box.name, file) for box in self.boxes.values() if box.is_for(target) for file in box.files]
        return [*of_boxes, *((None, file) for file in self.files)]

    def alone(self, box: BoxSpec, isolation: Isolation) -> "Manifest":
        """The manifest as if a box, and those that it needs, were the whole project. Then nothing has to be private."""
        own = {}
        for name in (box.name, *needed_by(box.name, {each.name: each.needs for each in self.boxes.values()})):
            each = self.boxes[name]
            requirements = replace(each.requirements, requires=(*each.requirements.requires, *each.private))
            own[name] = replace(each, requirements=requirements, private=(), isolation=None, targets=None)
        own[box.name] = replace(own[box.name], torch_range=None if isolation.torch else box.torch_range)
        bare = replace(self, requirements=Requirements(exclude=self.requirements.exclude), pyproject=None, targets=())
        return replace(bare, python=isolation.python, torch=isolation.torch, boxes=own, environment=None)


def folded_name(name: str) -> str:
    """The form in which the names of boxes must differ.

    Two that fold alike would share a module name, or a folder on macOS.
    """
    return identifier(name.lower())


def parse_manifest(text: str, root: Path, recipes: Mapping[str, Recipe] | None = None) -> Manifest:
    """Checks the text of a manifest, and gives what it says.

    `recipes` stand in for the project's copies of the same names.
    """
    document = Table(parse_toml(text, MANIFEST), MANIFEST)
    document.allow(["project", "targets", "boxes", "files"])
    project = document.table("project")
    project.allow(["environment", "python", "torch", "torch-index", "outputs", *boxes.REQUIREMENT_KEYS])
    environment = _environment(project, document.table("targets"))
    pyproject = None if environment == "uv" else read_pyproject(root)
    in_use: dict[str, Recipe] = {}

    def recipe_named(name: str) -> Recipe:
        recipe = find_recipe(name, root)
        return in_use.setdefault(recipe.name, (recipes or {}).get(recipe.name, recipe))

    manifest = Manifest(
        text=text,
        python=_python(project, pyproject),
        torch=project.specifier("torch"),
        torch_index=_torch_index(project),
        requirements=boxes.parse_requirements(project),
        targets=parse_targets(document.table("targets")),
        boxes=_boxes(document.table("boxes"), root, recipe_named),
        files=parse_labs_files(document),
        recipes=in_use,
        pyproject=pyproject,
        environment=environment,
        outputs=project.get("outputs", str),
        has_both_locks=environment is None and (root / UV_LOCK).is_file(),
    )
    _check_targets(manifest, document)
    return manifest


def _environment(project: Table, targets: Table) -> str | None:
    keeper = project.get("environment", str)
    if keeper not in (None, "uv", "own"):
        hint = 'write "uv" or "own"; an environment of yours is named with --env'
        raise project.error("environment", f"is not known: {keeper!r}", hint)
    if keeper == "uv":
        of_targets = [targets.table(name) for name in targets.values]
        for table in (project, *of_targets):
            if "python" in table:
                raise table.error("python", "is uv's to choose here", "take it out, and run `uv python pin VERSION`")
        for table in of_targets:
            if "torch" in table:
                hint = "take it out; an extra in pyproject.toml can give a machine another torch"
                raise table.error("torch", "cannot differ by target in uv's one environment", hint)
    return keeper


def _python(table: Table, pyproject: Pyproject | None) -> str | None:
    python = system_word(table, "python")
    if python and pyproject and not allows_python(pyproject.python, python):
        hint = "change one of the two"
        raise table.error("python", f"is {python}, and pyproject.toml requires {pyproject.python}", hint)
    return python


def _torch_index(project: Table) -> str | None:
    index = project.get("torch-index", str)
    if index not in (None, "pytorch", "pypi"):
        hint = 'write "pytorch" or "pypi"; the address of a mirror goes into VENDORBOX_TORCH_INDEX'
        raise project.error("torch-index", f"is not a known index: {index!r}", hint)
    return index


def _boxes(tables: Table, root: Path, recipe_named: Callable[[str], Recipe]) -> dict[str, BoxSpec]:
    if len(tables.values) > limits.BOXES:
        raise tables.error("", f"has more than {limits.BOXES} boxes, which is the limit", "split the project")
    specs = {}
    taken = dict[str, str]()
    for name in tables.values:
        if not boxes.is_valid_name(name):
            raise tables.error(name, "is not a valid name", boxes.NAME_RULE)
        if taken.setdefault(folded_name(name), name) != name:
            raise tables.error(name, f"is too like `{taken[folded_name(name)]}`", "rename one of the two")
        table = tables.table(name)
        table.allow([*boxes.KEYS, "recipe"])
        recipe = table.get("recipe", str)
        if recipe is None:
            specs[name] = boxes.parse_box(name, table, root)
        else:
            specs[name] = boxes.override_box(recipe_named(recipe).box, name, table, root)
    needs = {name: box.needs for name, box in specs.items()}
    for name in specs:
        try:
            needed_by(name, needs)
        except VendorboxError as error:
            raise ManifestError(f"{MANIFEST}: {error.message}", hint=error.hint) from None
        for other in specs[name].needs:
            if specs[other].isolation:
                hint = f"isolate `{name}` in its place, or call one from the other in your own code"
                raise tables.table(name).error("needs", f"names `{other}`, which runs in a process of its own", hint)
    return specs


def _check_targets(manifest: Manifest, document: Table) -> None:
    names = [target.name for target in manifest.targets]
    for name in names:
        _python(document.table("targets").table(name), manifest.pyproject)
    for box in manifest.boxes.values():
        table = document.table("boxes").table(box.name)
        for name in box.targets or ():
            if name not in names:
                hint = nearest(name, names, f"add it with `vendorbox target add {name}`")
                raise table.error("targets", f"names `{name}`, which is not a target", hint)
        for name, needed in itertools.product(names, box.needs):
            if box.is_for(name) and not manifest.boxes[needed].is_for(name):
                raise table.error(
                    "needs", f"names `{needed}`, which is not on target `{name}`", "give both the same `targets`"
                )
