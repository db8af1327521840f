"""Cures for what Python's standard library has changed."""

from __future__ import annotations

import ast
from typing import Iterator

from vendorbox.runtime.cures.cure import EXACT, Cure, showing
from vendorbox.runtime.cures.edits import Repair, point_to
from vendorbox.runtime.cures.gone_names import GoneNames, GoneNamesInTable
from vendorbox.runtime.cures.moved_names import STANDARD
from vendorbox.runtime.cures.syntax.calls import argument, calls
from vendorbox.runtime.cures.syntax.meanings import module_of
from vendorbox.runtime.cures.syntax.nodes import NO_LITERAL, literal
from vendorbox.runtime.cures.syntax.source import Source

_DISTUTILS = ("distutils", "distutils.version", "distutils.util", "distutils.spawn", "distutils.dir_util")


def _seed_of_any_type(source: Source) -> Iterator[Repair]:
    for call, reference in calls(source, "random.seed"):
        seed = argument(call, "a", 0)
        if seed and literal(seed) is NO_LITERAL:
            is_numpys = isinstance(seed, ast.Call) and source.meanings.is_from(seed.func, "numpy")
            yield point_to(source, reference, "python.random_seed.seed", is_numpys)


def _distutils(source: Source) -> Iterator[Repair]:
    """Repairs the uses of distutils, unless the file uses its parts that build things. Those are left to setuptools."""
    if "distutils" not in source.words:
        return
    imported = [each.name for statement in source.tree.all(ast.Import) for each in statement.names]
    imported += [f"{module_of(each)}.{each.names[0].name}" for each in source.tree.all(ast.ImportFrom)]
    parts = {".".join(name.split(".")[:2]) for name in imported if name.startswith("distutils.")}
    if parts.issubset(_DISTUTILS):
        yield from GoneNames(dict.fromkeys(_DISTUTILS, "distutils"))(source)


CURES = (
    Cure(
        "stdlib-moved",
        "`collections.Sequence` and other [moved names](#moved-names) of the standard library",
        "Python 3.8 to 3.15",
        EXACT,
        GoneNamesInTable(*STANDARD),
    ),
    Cure(
        "random-seed",
        "`random.seed` of a NumPy integer, or of anything else with a hash",
        "Python 3.11",
        EXACT,
        _seed_of_any_type,
        "only supported seed types",
        sign=showing(r"seed\(\s*(a\s*=\s*)?[\w.]+\(", words=["seed"]),
    ),
    Cure(
        "imp",
        "`imp`: finding, loading and reloading source modules",
        "Python 3.12",
        EXACT,
        GoneNames({"imp": "python.imp"}),
    ),
    Cure(
        "distutils",
        "`LooseVersion`, `StrictVersion`, `strtobool`, `find_executable` and `copy_tree`",
        "Python 3.12",
        EXACT,
        _distutils,
    ),
    Cure(
        "pkg-resources",
        "`pkg_resources`: versions, requirements, `EntryPoint` and the paths of resources",
        "setuptools 82",
        EXACT,
        GoneNames({"pkg_resources": "python.pkg_resources"}),
        requires=("packaging",),
    ),
)
