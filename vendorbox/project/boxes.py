"""The keys of one box. The manifest and recipes share this parser."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from vendorbox.project import origins
from vendorbox.project.checks import Check, parse_checks
from vendorbox.project.origins import Origin, parse_origin
from vendorbox.project.tables import Table

WISH_KEYS = ("requires", "exclude", "constraints", "build-constraints")
KEYS = (*origins.KEYS, *WISH_KEYS, "roots", "smoke")
PLANNED_KEYS = (
    *("private", "needs", "targets", "cures", "stubs", "patches", "build", "files"),
    *("isolation", "python", "torch", "device"),
)

NAME_RULE = "a name has letters and digits, with `-`, `_` or `.` between them"


def is_valid_name(name: str) -> bool:
    """Names become folders, so this also keeps a box inside external/."""
    return re.fullmatch(r"[A-Za-z0-9]+([._-]{1,2}[A-Za-z0-9]+)*", name) is not None and (
        len(name) <= 100 and ".." not in name
    )


@dataclass(frozen=True)
class Wishes:
    """What the lab, or one box, asks of the environment."""

    requires: tuple[Requirement, ...] = ()
    exclude: tuple[str, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    build_constraints: tuple[Requirement, ...] = ()


@dataclass(frozen=True)
class BoxSpec:
    name: str
    origin: Origin
    roots: tuple[str, ...]
    wishes: Wishes
    checks: tuple[Check, ...]
    written: Mapping[str, Any]  # the box's own table, for the runtime to notice a change
    recipe: str | None = None
    licence: str | None = None
    torch_range: SpecifierSet | None = None


def parse_box(name: str, table: Table, folder: Path) -> BoxSpec:
    return BoxSpec(
        name, parse_origin(table), _roots(table), parse_wishes(table), parse_checks(table, folder), table.values
    )


def override(base: BoxSpec, name: str, table: Table, folder: Path) -> BoxSpec:
    """A recipe's box, with the keys of `table` in place of its own."""
    inherited = {key: value for key, value in base.written.items() if key in KEYS and key != "smoke"}
    if any(kind in table for kind in origins.KINDS if kind != base.origin.kind):
        inherited = {key: value for key, value in inherited.items() if key not in origins.KEYS}
    merged = parse_box(name, replace(table, values={**inherited, **table.values}), folder)
    return replace(
        merged,
        checks=merged.checks if "smoke" in table else base.checks,
        written=table.values,
        recipe=base.recipe,
        licence=base.licence,
        torch_range=base.torch_range,
    )


def parse_wishes(table: Table) -> Wishes:
    return Wishes(
        table.requirements("requires"),
        table.package_names("exclude"),
        table.requirements("constraints"),
        table.requirements("build-constraints"),
    )


def _roots(table: Table) -> tuple[str, ...]:
    roots = table.strings("roots") if "roots" in table else (".",)
    if not roots:
        raise table.error("roots", "is empty", "remove it to use the box's top folder")
    for root in roots:
        path = PureWindowsPath(root)  # splits on both kinds of slash
        if path.anchor or ".." in path.parts:
            raise table.error("roots", f"leaves the box: {root!r}", 'name a folder in it, as in roots = ["lib"]')
    return roots
