"""Why a module, a name in it or a distribution may be missing, judged by what it is called."""

import re
import sys
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from posixpath import dirname

from vendorbox.diagnosis.frames import Frame

_OWNER = r"(?P<owner>[\w.]+)"
_NAME = r"(?P<name>\w+)"
NO_MODULE = (r"No module named '?(?P<name>\w(?:[\w.]*\w)?)",)
NO_NAME = (
    rf"cannot import name '{_NAME}' from (?:partially initialized module )?'{_OWNER}'"
    r"(?: \(most likely.*\))?(?: \((?P<file>.*)\))?",
    # Before Python 3.7 only the quoted code names the module.
    rf"from {_OWNER} import .+\n(?:\d.+\n){{0,5}}.*(?P<line>cannot import name) '?{_NAME}'?$",
    rf"cannot import name '?{_NAME}'?$",
)
NO_ATTRIBUTE = (
    rf"module '{_OWNER}' (?:from '(?P<file>.*)' )?has no attribute '{_NAME}'",
    rf"AttributeError: [Mm]odule '?{_OWNER}'? has no attribute '?{_NAME}",  # from a module's own `__getattr__`
    rf"Can't get attribute '{_NAME}' on <module '(?P<owner>torch[\w.]*)'",
    rf"(?P<owner>torch(?:\.\w+){{0,4}})\.{_NAME}\b.*\n.*(?P<line>'module' object) has no attribute '(?P=name)'",
    rf"'(?:torch\.)?(?P<owner>Tensor|numpy\.ndarray)' object has no attribute '{_NAME}'",
)
MISSING = (*NO_MODULE, *NO_NAME, *NO_ATTRIBUTE)

_EXTENSION = re.compile(
    r"""
      _C | _?ext | _ext\w+ | _backend | \w+_(?: C | c | cuda | CUDA | gpu | cpu | ext | cpp | cython | cy | kernels? )
    | _?(?: cuda | cython | cpu | gpu )_\w+ | \w+_cuda_\w+ | \w+(?: CUDA | Cuda ) | csrc
    """,
    re.VERBOSE,
)
_INSTALLED = re.compile(r"-packages/|/[Ll]ib/python\d|:/.*/[Ll]ib/|\.zip/|\.egg/")
_ABSOLUTE = re.compile(r"/|\w:/")
_FRAME_FILE = re.compile(r"File '([^']+)'")


@dataclass(frozen=True)
class MissingName:
    """A module, a name in one or a distribution that a log reports as missing."""

    owner: str  # the module that lacks the name; empty where the name is a module's or a distribution's
    name: str
    file: str  # the owner's, where the message gives it
    site: str  # the log from the innermost frame on
    frames: tuple[Frame, ...]  # the innermost first

    @property
    def dotted(self) -> str:
        """The name in full, with its owner."""
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def top(self) -> str:
        """The top-level module of the name."""
        return self.dotted.partition(".")[0]

    @property
    def asker(self) -> str:
        """The file that asked for the name, if the log shows it."""
        found = _FRAME_FILE.search(self.site)
        return found[1] if found else ""


def was_removed(missing: MissingName) -> bool:
    """Whether Python or a library is known to have dropped the name."""
    parts = missing.dotted.split(".")
    removed = _by_module("names.toml", "removed")
    if missing.name in listed("removed-anywhere") and missing.top in (missing.name, "torch", "torchvision"):
        return True
    if missing.name in listed("removed-modules") and not missing.owner:
        return True
    return any(".".join(parts[:length]) in removed for length in range(2, len(parts) + 1))


def is_in_recent_torch(missing: MissingName) -> bool:
    """Whether a recent torch has the name, so that the torch which lacks it is older. A mistyped name is in neither."""
    if "partially initialized" in missing.site or missing.file == "unknown location":
        return False
    dotted = (f"torch.{missing.dotted}" if missing.owner == "Tensor" else missing.dotted).removesuffix("_")
    return dotted in _by_module("torch-names.toml", "names") and dotted not in listed("in-every-torch")


def was_once_in_torch(missing: MissingName) -> bool:
    """Whether a repo imports a name that a recent torch lacks.

    The repo ran for its authors, unless the name is mistyped.
    """
    names = table("torch-names.toml", "names").get(missing.owner, "").split()
    if not names or "-packages/" not in missing.file or "-packages/" in missing.asker or missing.name.startswith("_"):
        return False  # a library may ask for what is newer still, and private names are not listed
    return not get_close_matches(missing.name.lower(), [name.lower() for name in names], cutoff=0.85)


def is_extension(missing: MissingName) -> bool:
    """Whether the name looks like that of a repo's compiled extension."""
    if missing.top in (*sys.stdlib_module_names, *listed("libraries")):
        return False
    parts = [missing.name] if missing.owner else missing.name.split(".")
    if missing.owner and missing.name.startswith(("is_", "to_", "use_", "has_", "get_", "set_")):
        return False  # a function about the GPU
    return any(_EXTENSION.fullmatch(part) or part in listed("extensions") for part in parts)


def is_namesake_of_library(missing: MissingName) -> bool:
    """Whether a file of the user's, such as random.py, was imported in a library's place."""
    if not missing.owner or missing.top not in (*sys.stdlib_module_names, *listed("libraries")):
        return False
    file = missing.file or missing.asker
    return file.endswith(f"/{missing.owner}.py") and not _INSTALLED.search(file)


def is_from_another_project(missing: MissingName) -> bool:
    """Whether a module with a generic name was found in the wrong place, and so lacks what its importer wants."""
    if missing.top not in listed("generic") or missing.top == missing.dotted:
        return False
    if "partially initialized" in missing.site:
        return False
    if missing.top in listed("generic-packages") and "-packages/" in missing.file:
        wants_the_library = "-packages/" in missing.asker or missing.name in listed("once-in-generic-packages")
        return "." not in missing.owner and not wants_the_library
    if "-packages/" in missing.file or missing.top in listed("generic-packages"):
        return True
    root, found, _ = missing.file.rpartition("/" + missing.owner.replace(".", "/"))
    if found and _ABSOLUTE.match(missing.asker):
        return not missing.asker.startswith(f"{root}/") if "." in missing.owner else dirname(missing.asker) != root
    return "." not in missing.owner and (bool(missing.file) or "cannot import name" not in missing.site)


def is_package(missing: MissingName) -> bool:
    """Whether the module is one to install, and not a part of Python, of the repo or of a package that is there."""
    if missing.top in sys.stdlib_module_names:
        return False
    if missing.top in listed("generic"):
        return missing.name in listed("generic-packages")  # any other is the repo's own, and not on the path
    # Python 3 names the first part that is missing, so with a dot the package is there. Python 2 has no quotes.
    return "." not in missing.name or missing.top in listed("namespaces") or f"named {missing.name}" in missing.site


def is_torch(missing: MissingName) -> bool:
    """Whether the module is torch or torchvision."""
    return missing.name in ("torch", "torchvision")


def is_build_tool(missing: MissingName) -> bool:
    """Whether the module is one that setup scripts commonly import."""
    return missing.name in listed("build-tools")


def is_no_distribution(missing: MissingName) -> bool:
    """Whether the name is one that people require, and that is no package to install."""
    name = _normalised(missing.name)
    return name in listed("no-distribution") or missing.name in sys.stdlib_module_names - {"dataclasses"}


def needs_wheel(missing: MissingName) -> bool:
    """Whether the distribution is published with no source archive."""
    return _normalised(missing.name) in listed("wheels-only")


def _normalised(distribution: str) -> str:
    from packaging.utils import canonicalize_name  # slow to load, and few logs need it

    return canonicalize_name(distribution).strip("-")  # a log may have a full stop after the name


@cache
def table(file: str, key: str) -> dict[str, str]:
    """One table of a file of names."""
    rows: dict[str, str] = tomllib.loads(Path(__file__).with_name(file).read_text("utf-8"))[key]
    return rows


@cache
def listed(key: str) -> frozenset[str]:
    """One of the lists in names.toml."""
    return frozenset(table("names.toml", "lists")[key].split())


@cache
def _by_module(file: str, key: str) -> frozenset[str]:
    return frozenset(f"{module}.{name}" for module, names in table(file, key).items() for name in names.split())
