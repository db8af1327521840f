"""Recipes: the catalogue that ships with vendorbox, and those in a project's recipes/ folder."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from vendorbox.errors import UsageError, nearest
from vendorbox.project.limits import MANIFEST_MIB
from vendorbox.project.manifest import boxes
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.origins import ArchiveOrigin, GitOrigin, PypiOrigin
from vendorbox.project.tables import Table
from vendorbox.runtime.edits import files_in
from vendorbox.support.files import parse_toml, read_bounded, read_text

RECIPE = "recipe.toml"
SHIPPED_MARK = "shipped.sha256"  # in a project's copy: the digest it had when it was copied

_PACKAGE = Path(__file__).parents[2]
# The wheel carries the repository's recipes/ inside the package.
CATALOGUE = _PACKAGE / "catalogue" if (_PACKAGE / "catalogue").is_dir() else _PACKAGE.parent / "recipes"


@dataclass(frozen=True)
class Verification:
    """A run of the recipe's checks against the real source."""

    torch: str
    device: str
    date: str


@dataclass(frozen=True)
class Recipe:
    """A ready-made box for a known repo, with its description and the record of its checks."""

    folder: Path
    box: BoxSpec
    description: str
    aliases: tuple[str, ...]
    verified: tuple[Verification, ...]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def shipped(self) -> bool:
        """Whether it is the catalogue's, and not a project's own or its copy."""
        return self.folder.parent == CATALOGUE

    @property
    def pin(self) -> str | None:
        """The full commit or the hash that the recipe names. Without one, its source can move."""
        origin = self.box.origin
        if isinstance(origin, GitOrigin):
            return origin.rev if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", origin.rev or "") else None
        return origin.sha256 if isinstance(origin, PypiOrigin | ArchiveOrigin) else None

    def answers_to(self, name: str) -> bool:
        """Whether this is the recipe's name or an alias, in any spelling."""
        return _normal(name) in map(_normal, (self.name, *self.aliases))

    def mentions(self, word: str) -> bool:
        """Whether a search for this word finds the recipe."""
        return _normal(word) in _normal(" ".join([self.name, *self.aliases, str(self.box.origin), self.description]))


def read_recipe(folder: Path) -> Recipe:
    """Reads and checks the recipe in a folder."""
    file = f"recipes/{folder.name}/{RECIPE}"
    table = Table(parse_toml(read_bounded(folder / RECIPE, MANIFEST_MIB), file), file)
    about = ("description", "aliases", "torch-range", "verified")
    table.allow([*boxes.KEYS, *about])
    box = replace(
        boxes.parse_box(folder.name, table, folder),
        recipe=folder.name,
        torch_range=table.specifier("torch-range") or None,
    )
    verified = tuple(_parse_verification(run) for run in table.tables("verified"))
    return Recipe(folder, box, table.get("description", str) or "", table.strings("aliases"), verified)


def _parse_verification(table: Table) -> Verification:
    table.allow(["torch", "device", "date"])
    return Verification(table.need("torch", str), table.need("device", str), str(table.values.get("date", "")))


def _folders(root: Path | None) -> dict[str, Path]:
    places = [CATALOGUE, root / "recipes"] if root else [CATALOGUE]
    return {file.parent.name: file.parent for place in places for file in sorted(place.glob(f"*/{RECIPE}"))}


def all_recipes(root: Path | None) -> list[Recipe]:
    """Every recipe, in the order of their names. A project's recipe hides the shipped one of the same name."""
    return [read_recipe(folder) for _, folder in sorted(_folders(root).items())]


def find_recipe(name: str, root: Path | None) -> Recipe:
    """The recipe with this name or alias. For an unknown name, the error suggests the nearest."""
    folders = _folders(root)
    if name in folders:
        return read_recipe(folders[name])
    recipes = all_recipes(root)
    for recipe in recipes:
        if recipe.answers_to(name):
            return recipe
    known = [label for recipe in recipes for label in (recipe.name, *recipe.aliases)]
    otherwise = f"`vendorbox recipes` lists them; for a release on PyPI write pypi:{name}"
    raise UsageError(f"there is no recipe `{name}`", hint=nearest(name, known, otherwise))


def _normal(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def recipe_files(folder: Path) -> dict[str, bytes]:
    """The content of a recipe's files, by their paths in its folder."""
    return {name: (folder / name).read_bytes() for name in sorted(files_in(str(folder))) if name != SHIPPED_MARK}


def recipe_digest(files: dict[str, bytes]) -> str:
    """A hash of a recipe's files, the same whichever line ends git checked them out with."""
    normal = [(name, data.replace(b"\r\n", b"\n")) for name, data in files.items()]
    return hashlib.sha256(repr(normal).encode()).hexdigest()


def is_untouched_copy(folder: Path) -> bool:
    """Whether a folder is the copy of a shipped recipe that nobody has edited.

    Only such a folder is vendorbox's to refresh or remove.
    """
    mark = folder / SHIPPED_MARK
    return mark.is_file() and read_text(mark).strip() == recipe_digest(recipe_files(folder))
