"""What a lab's own pyproject.toml adds to its environment."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.project.manifest.boxes import Requirements
from vendorbox.project.manifest.dependencies import folders
from vendorbox.project.manifest.dependencies.following import Dependencies
from vendorbox.project.manifest.dependencies.parts import require_known
from vendorbox.project.manifest.dependencies.places import Places
from vendorbox.project.selection import Selection

PYPROJECT = folders.PYPROJECT


@dataclass(frozen=True)
class Pyproject:
    """The lab's own package, and what it requires."""

    name: str  # empty where the file has only groups, or a workspace
    requirements: Requirements  # as they are written
    python: SpecifierSet
    installable: bool
    dependencies: Dependencies = field(compare=False)  # with their sources, and with the groups and extras


def allows_python(allowed: SpecifierSet, version: str) -> bool:
    """Whether a range allows a version of Python. A version such as "3.11" stands for any of its releases."""
    patches = [""] if version.count(".") > 1 else [f".{patch}" for patch in range(40)]
    return any(version + patch in allowed for patch in patches)


def parts_asked_for(selection: Selection, pyproject: Pyproject | None) -> frozenset[str]:
    """The groups and extras that a command line comes to. It raises for one that the project does not have."""
    require_known(selection, pyproject.dependencies.parts.stated if pyproject else ())
    return pyproject.dependencies.parts.chosen(selection) if pyproject else frozenset()


def read_pyproject(root: Path) -> Pyproject | None:
    """Reads the lab's pyproject.toml. None if there is no such file, or if it only holds the settings of tools."""
    if not (root / PYPROJECT).is_file():
        return None
    places = Places(root)
    folder = folders.PackageFolder(places.origin, places)
    document, project, uv = folder.document, folder.project, folder.uv
    is_project = "project" in document
    asks_uv = any(key in uv for key in ("dev-dependencies", "override-dependencies", "workspace"))
    if not (is_project or asks_uv or "dependency-groups" in document):
        return None
    if is_project and folder.requires is None:
        hint = "list them under project.dependencies"
        raise project.error("dynamic", "leaves the dependencies to code, which `lock` does not run", hint)
    package = uv.get("package", bool)
    return Pyproject(
        canonicalize_name(project.need("name", str)) if is_project else "",
        Requirements(
            tuple(each.requirement for each in folder.requires or ()),
            uv.package_names("exclude-dependencies"),
            uv.requirements("constraint-dependencies"),
            uv.requirements("build-constraint-dependencies"),
        ),
        project.specifier("requires-python"),
        installable=is_project and ("build-system" in document if package is None else package),  # uv's own rule
        dependencies=Dependencies(folder),
    )
