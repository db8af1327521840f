"""What a lab's own pyproject.toml adds to its environment."""

from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.project.manifest.boxes import Requirements
from vendorbox.project.tables import Table
from vendorbox.support.files import parse_toml, read_text

PYPROJECT = "pyproject.toml"

# `torch-index` decides where the first three come from, and `sync` provides the last.
_PROVIDED = ("torch", "torchvision", "torchaudio", "vendorbox")


@dataclass(frozen=True)
class Pyproject:
    """The lab's own package, and what it requires."""

    name: str
    requirements: Requirements
    python: SpecifierSet
    installable: bool
    build_requires: tuple[Requirement, ...]


def allows_python(allowed: SpecifierSet, version: str) -> bool:
    """Whether a range allows a version of Python. A version such as "3.11" stands for any of its releases."""
    patches = [""] if version.count(".") > 1 else [f".{patch}" for patch in range(40)]
    return any(version + patch in allowed for patch in patches)


def read_pyproject(root: Path) -> Pyproject | None:
    """Reads the lab's pyproject.toml. None if there is no such file, or if it only holds the settings of tools."""
    if not (root / PYPROJECT).is_file():
        return None
    document = Table(parse_toml(read_text(root / PYPROJECT), PYPROJECT), PYPROJECT)
    project = document.table("project")
    tool = document.table("tool")
    uv = tool.table("uv")
    if uv.get("override-dependencies", list):  # uv would apply them, and the lock could not say so
        raise uv.error("override-dependencies", "is not supported", "use `exclude` or `constraints` instead")
    if "project" not in document:
        return None
    requires = project.requirements("dependencies")
    if "dependencies" in project.strings("dynamic"):
        requires = _dynamic_dependencies(root, project, tool)
    _refuse_uv_sources(uv.table("sources"), requires)
    package = uv.get("package", bool)
    return Pyproject(
        canonicalize_name(project.need("name", str)),
        Requirements(
            requires,
            uv.package_names("exclude-dependencies"),
            uv.requirements("constraint-dependencies"),
            uv.requirements("build-constraint-dependencies"),
        ),
        project.specifier("requires-python"),
        installable="build-system" in document if package is None else package,  # uv's own rule
        build_requires=document.table("build-system").requirements("requires") or (Requirement("setuptools"),),
    )


def _dynamic_dependencies(root: Path, project: Table, tool: Table) -> tuple[Requirement, ...]:
    dynamic = tool.table("setuptools").table("dynamic").table("dependencies")
    file = dynamic.values.get("file")
    if file is None:
        hint = "list them under project.dependencies"
        raise project.error("dynamic", "leaves the dependencies to code, which `lock` does not run", hint)
    requires = []
    for name in [file] if isinstance(file, str) else dynamic.strings("file"):
        if not (root / name).is_file():
            raise dynamic.error("file", f"names {name}, which does not exist", "correct the path")
        lines = (line.partition(" #")[0].strip() for line in read_text(root / name).splitlines())
        requires += [dynamic.requirement("file", line) for line in lines if line and not line.startswith("#")]
    return tuple(requires)


def _refuse_uv_sources(sources: Table, requires: tuple[Requirement, ...]) -> None:
    """Refuses a dependency that `tool.uv.sources` takes from elsewhere.

    Passing over one would install a stranger's package of the same name from PyPI.
    """
    names = {canonicalize_name(requirement.name) for requirement in requires}.difference(_PROVIDED)
    for name in sources.values:
        if canonicalize_name(name) in names:
            hint = f'write the dependency as "{name} @ URL", or make it a box with `vendorbox add`'
            raise sources.error(name, "is not read by vendorbox", hint)
