"""The commands that would give an environment of the user's what it lacks, each package from its own source."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from vendorbox import process
from vendorbox.environment.programs import uv
from vendorbox.environment.resolving.request import SourcedRequirement
from vendorbox.project.manifest.dependencies.following import LocalPackage
from vendorbox.project.manifest.dependencies.sources import NamedIndex
from vendorbox.support.urls import without_credentials


def in_short(missing: SourcedRequirement) -> str:
    """A requirement without its marker, and without a path."""
    if isinstance(missing.source, LocalPackage):
        return missing.package
    return without_credentials(str(missing.requirement).partition(";")[0].strip())


def pip_install(python: Path) -> list[str]:
    """The start of a command that installs into an environment. One that uv has made has no pip."""
    if process.run([python, "-B", "-c", "import pip"], cwd=python.parent).ok:
        return [str(python), "-m", "pip", "install"]
    return ["uv" if shutil.which("uv") else uv.program(), "pip", "install", "--python", str(python)]


def install_commands(python: Path, missing: Sequence[SourcedRequirement]) -> list[str]:
    """Lines for a shell. What has a source comes first and alone, so that pip never looks for it on PyPI."""
    pip = pip_install(python)
    commands = []
    rest = set()
    for each in missing:
        source = each.source
        if isinstance(source, NamedIndex):
            where = ["--no-index", "--find-links"] if source.is_flat else ["--index-url"]
            commands.append([*pip, "--no-deps", *where, without_credentials(source.address), in_short(each)])
        elif source:
            commands.append([*pip, "--no-deps", *(["-e"] if source.editable else []), str(source.place)])
        if not isinstance(source, LocalPackage) or not source.is_stated:  # else its dependencies are listed too
            rest.add(in_short(each))
    return list(dict.fromkeys(map(shlex.join, [*commands, *([[*pip, *sorted(rest)]] if rest else [])])))
