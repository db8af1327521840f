"""What the code imports, held against what the repo declares."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from vendorbox.survey import names
from vendorbox.survey.declared.declarations import Declarations, DeclaredPackage
from vendorbox.survey.entry_modules import is_beside_the_library
from vendorbox.survey.import_layout import ImportLayout
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import folder_of


class Need(enum.IntEnum):
    """How much a repo needs a package: only for its scripts, for an optional part, or for its library."""

    SCRIPTS = 0
    OPTIONAL = 1
    REQUIRED = 2


@dataclass(frozen=True)
class Dependency:
    """A module from outside that a repo imports, and the distributions that provide it."""

    module: str
    need: Need
    place: str  # FILE:LINE of one import
    providers: tuple[str, ...]  # none if that is not known
    declared: DeclaredPackage | None

    def requirement(self, present: Iterable[str] = ()) -> Requirement:
        """The requirement to write, of a provider that is `present` if there is one.

        A pin is evidence of the repo's era, and binds nobody. Only a lower bound stays.
        """
        said = self.declared.requirement if self.declared else None
        if said and said.url:
            return said
        requirement = Requirement(next((name for name in present if name in self.providers), self.providers[0]))
        if said and said.name == requirement.name:
            requirement.extras = said.extras
            requirement.marker = said.marker
            requirement.specifier = SpecifierSet(
                ",".join(str(each) for each in said.specifier if each.operator == ">=")
            )
        return requirement


def find_dependencies(
    modules: Sequence[Module], layout: ImportLayout, roots: Sequence[str], stated: Declarations, built: Iterable[str]
) -> list[Dependency]:
    """What a repo imports from outside, but for torch and torchvision, each with its strongest need."""
    own = {*layout.top_level(roots), *built, ""}
    modules = [each for each in modules if not each.path.endswith("setup.py")]
    inner = (module for module in modules if not is_beside_the_library(module.path))
    own_uses = {
        (use.module, use.is_optional) for module in inner for use in module.uses if use.module.partition(".")[0] in own
    }
    always, sometimes = (
        {part for name, is_optional in own_uses if is_optional == kind for part in name.split(".")}
        for kind in (False, True)
    )
    found: dict[str, Dependency] = {}
    strongest: dict[str, Need] = {}
    for module in modules:
        # What looks like a script is part of the library if other code imports it; and the reverse, if it only may.
        stem = module.path.rpartition("/")[2].removesuffix(".py")
        is_script = module.is_script and stem not in always
        is_optional = stem in sometimes and stem not in always and folder_of(module.path) in layout.packages
        for use in module.uses:
            if is_script:
                need = Need.SCRIPTS
            elif use.is_optional or is_optional:
                need = Need.OPTIONAL
            else:
                need = Need.REQUIRED
            top = use.module.partition(".")[0]
            if top in own or strongest.get(use.module, -1) >= need or names.is_standard(top):
                continue
            strongest[use.module] = need
            each = dependency_for(use.module, stated, need, f"{module.path}:{use.line}")
            is_sibling = top in layout.names_in[folder_of(module.path)] and (is_script or not each.providers)
            key = each.providers[0] if each.providers else top
            if not is_sibling and key not in ("torch", "torchvision") and (key not in found or found[key].need < need):
                found[key] = each
    return [found[key] for key in sorted(found)]


def dependency_for(module: str, stated: Declarations, need: Need = Need.REQUIRED, place: str = "") -> Dependency:
    """The dependency that one import stands for.

    It never guesses: a distribution comes from the table, or from the repo's own files.
    """
    providers = names.providers_of(module)
    name = next((each for each in providers if each in stated.packages), None)
    if not providers:
        name = names.declared_provider(module, stated.packages)
        is_trusted = name and (stated.packages[name].requirement.url or not names.is_unrelated_namesake(name))
        providers = (name,) if name and is_trusted else ()
    return Dependency(module.partition(".")[0], need, place, providers, stated.packages[name] if name else None)
