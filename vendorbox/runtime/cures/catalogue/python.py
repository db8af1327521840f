"""Cures for what Python itself has changed."""

from __future__ import annotations

import re
from typing import Iterator

from vendorbox.runtime.cures.cure import EXACT, Cure
from vendorbox.runtime.cures.edits import Edit, call_instead
from vendorbox.runtime.cures.expressions import calls
from vendorbox.runtime.cures.gone_names import GoneNames, GoneNamesInTable
from vendorbox.runtime.cures.source import SourceText

_DISTUTILS = ("distutils", "distutils.version", "distutils.util", "distutils.spawn", "distutils.dir_util")
_STANDARD = ("base64", "collections", "configparser", "inspect", "threading", "time")


def _async_as_a_name(source: SourceText) -> Iterator[Edit]:
    for start in source.occurrences("async"):
        if not re.match(r"async\s+(def|for|with)\b", source.code[start : start + 200]):
            yield Edit(start, start + len("async"), "non_blocking")


def _mixed_tabs(source: SourceText) -> Iterator[Edit]:
    if "\t" not in source.code or not re.search(r"^\t* +\S|^ +\t", source.code, re.M):
        return
    try:
        compile(re.sub(r"\basync\b(?!\s+(def|for|with)\b)", "_", source.text), "", "exec", dont_inherit=True)
    except IndentationError:
        for found in re.finditer(r"^ *\t[ \t]*", source.code, re.M):
            yield Edit(found.start(), found.end(), found.group().expandtabs(8))
    except (SyntaxError, ValueError):
        pass  # that is another cure's, or nobody's


def _seed_of_any_type(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "random.seed"):
        if call.arguments and not call.arguments[0].code.isdigit():
            certain = re.match(r"(np|numpy)\.", call.arguments[0].code) is not None
            yield call_instead("python.random_seed.seed", call, certain)


def _distutils(source: SourceText) -> Iterator[Edit]:
    """Edits the uses of distutils, unless the file uses its parts that build things, which are left to setuptools."""
    if "distutils" not in source.words:
        return
    if not re.search(r"distutils\.(?!(version|util|spawn|dir_util)\b)", source.code):
        yield from GoneNames(dict.fromkeys(_DISTUTILS, "distutils"))(source)


CURES = (
    Cure(
        "mixed-tabs",
        "Tabs among spaces, as eight columns",
        "Python 3.0",
        EXACT,
        _mixed_tabs,
        "TabError|IndentationError",
    ),
    Cure(
        "async-argument", "`async=True`, as `non_blocking=True`", "Python 3.7", EXACT, _async_as_a_name, "SyntaxError"
    ),
    Cure(
        "stdlib-moved",
        "`collections.Sequence` and other [moved names](#moved-names) of the standard library",
        "Python 3.8 to 3.12",
        EXACT,
        GoneNamesInTable(*_STANDARD),
    ),
    Cure(
        "random-seed",
        "`random.seed` of a NumPy integer, or of anything else with a hash",
        "Python 3.11",
        EXACT,
        _seed_of_any_type,
        "only supported seed types",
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
        "`pkg_resources`: versions, requirements and the paths of resources",
        "setuptools 82",
        EXACT,
        GoneNames({"pkg_resources": "python.pkg_resources"}),
        requires=("packaging",),
    ),
)
