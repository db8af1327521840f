"""The keys of one box. The manifest and recipes share this parser."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.errors import VendorboxError
from vendorbox.project.manifest import origins
from vendorbox.project.manifest.builds import Build, Patch, parse_build, parse_patches
from vendorbox.project.manifest.checks import Check, parse_checks
from vendorbox.project.manifest.data import parse_data
from vendorbox.project.manifest.origins import Origin, parse_origin
from vendorbox.project.manifest.pinned_files import PinnedFile, parse_files
from vendorbox.project.systems import flaw_in
from vendorbox.project.tables import Table
from vendorbox.runtime.boxes import cure_ids, require_known_cures
from vendorbox.support.files import leaves_its_folder

REQUIREMENT_KEYS = ("requires", "exclude", "constraints", "build-constraints")
_ISOLATION_KEYS = ("python", "torch", "device")
KEYS = (
    *origins.KEYS,
    *REQUIREMENT_KEYS,
    "roots",
    "smoke",
    "private",
    "needs",
    "brought-along",
    "cures",
    "inferred-cures",
    "uncured",
    "stubs",
    "side-effects",
    "targets",
    "licence",
    "patches",
    "build",
    "files",
    "data",
    "isolation",
    *_ISOLATION_KEYS,
)

# One process holds one of each, and tensors and arrays must pass between boxes.
ALWAYS_SHARED = ("torch", "torchvision", "torchaudio", "numpy")

NAME_RULE = "a name has letters and digits, with `-`, `_` or `.` between them"


def is_valid_name(name: str) -> bool:
    """Whether a box or a target may have this name. Names become folders, so this also keeps a box inside external/."""
    return re.fullmatch(r"[A-Za-z0-9]+([._-]{1,2}[A-Za-z0-9]+)*", name) is not None and (
        len(name) <= 100 and ".." not in name
    )


@dataclass(frozen=True)
class Requirements:
    """What the lab, or one box, asks of the environment."""

    requires: tuple[Requirement, ...] = ()
    exclude: tuple[str, ...] = ()
    constraints: tuple[Requirement, ...] = ()
    build_constraints: tuple[Requirement, ...] = ()


@dataclass(frozen=True)
class Isolation:
    """The environment of a box that runs in a process of its own."""

    python: str | None
    torch: SpecifierSet
    device: str | None


@dataclass(frozen=True)
class BoxSpec:
    """All that the manifest, and the recipe behind it, say of one box."""

    name: str
    origin: Origin
    roots: tuple[str, ...]
    requirements: Requirements
    checks: tuple[Check, ...]
    written: Mapping[str, Any]  # the box's own table, for the runtime to notice a change
    private: tuple[Requirement, ...]
    needs: tuple[str, ...]
    cures: tuple[str, ...]
    inferred_cures: tuple[str, ...]  # chosen by the age of the code, and not by the user
    uncured: tuple[str, ...]
    stubs: tuple[str, ...]
    side_effects: str
    targets: tuple[str, ...] | None  # None means all
    patches: tuple[Patch, ...]
    build: Build | None
    files: tuple[PinnedFile, ...]
    data: Mapping[str, str]  # by path in the box, as written
    isolation: Isolation | None
    recipe: str | None = None
    licence: str | None = None
    torch_range: SpecifierSet | None = None
    is_brought_along: bool = False  # it is there only for the boxes that need it, and leaves with the last of them

    @property
    def cure_ids(self) -> tuple[str, ...]:
        """The box's cures as they are reported, with each stub as `stub:MODULE`."""
        return cure_ids([*self.cures, *self.inferred_cures], self.uncured, self.stubs)

    @property
    def has_overlay(self) -> bool:
        """Whether the box has patches, a build, placed files or data, and so is imported from an overlay."""
        return bool(self.patches or self.build or self.data or any(file.to for file in self.files))

    def patch_places(self) -> list[str]:
        """The paths of the box's patches, from the project's folder.

        A shipped recipe is copied there after it is read.
        """
        prefix = "" if "patches" in self.written else f"recipes/{self.recipe}/"
        return [prefix + patch.name for patch in self.patches]

    def is_for(self, target: str | None) -> bool:
        """Whether the box is on a target. With --env there may be no target, and then every box counts."""
        return target is None or self.targets is None or target in self.targets


def parse_box(name: str, table: Table, folder: Path) -> BoxSpec:
    """Parses a box's table. `folder` is where the paths of its patches and scripts start from."""
    files = parse_files(table)
    return BoxSpec(
        name=name,
        origin=parse_origin(table),
        roots=_roots(table),
        requirements=parse_requirements(table),
        checks=parse_checks(table, folder),
        written=table.values,
        private=_private(table),
        needs=table.strings("needs"),
        cures=_cures(table, "cures"),
        inferred_cures=_cures(table, "inferred-cures"),
        uncured=_cures(table, "uncured"),
        stubs=_stubs(table),
        side_effects=_side_effects(table),
        targets=_targets(table),
        patches=parse_patches(table, folder),
        build=parse_build(table),
        files=files,
        data=parse_data(table, [*_roots(table), *(file.to for file in files if file.to)]),
        isolation=_isolation(table),
        licence=table.get("licence", str),
        is_brought_along=table.get("brought-along", bool) or False,
    )


def override_box(base: BoxSpec, name: str, table: Table, folder: Path) -> BoxSpec:
    """A recipe's box, with the keys of `table` in place of its own."""
    inherited = {key: value for key, value in base.written.items() if key in KEYS and key != "smoke"}
    if any(kind in table for kind in origins.KINDS if kind != base.origin.kind or kind == "pypi"):
        inherited = {key: value for key, value in inherited.items() if key not in origins.KEYS}
    if table.values.get("isolation") == "none":
        inherited = {key: value for key, value in inherited.items() if key not in _ISOLATION_KEYS}
    merged = parse_box(name, replace(table, values={**inherited, **table.values}), folder)
    return replace(
        merged,
        checks=merged.checks if "smoke" in table else base.checks,
        patches=merged.patches if "patches" in table else base.patches,
        written=table.values,
        recipe=base.recipe,
        licence=merged.licence or base.licence,
        torch_range=base.torch_range,
    )


def parse_requirements(table: Table) -> Requirements:
    """Parses the keys about packages, which the project's table and a box's have in common."""
    return Requirements(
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
        if leaves_its_folder(root):
            raise table.error("roots", f"leaves the box: {root!r}", 'name a folder in it, as in roots = ["lib"]')
    return roots


def _private(table: Table) -> tuple[Requirement, ...]:
    private = table.requirements("private")
    for requirement in private:
        name = canonicalize_name(requirement.name)
        if name in ALWAYS_SHARED:
            raise table.error("private", f"holds {name}, which a process can have only once", "bound it in `requires`")
    return private


def _cures(table: Table, key: str) -> tuple[str, ...]:
    cures = tuple(dict.fromkeys(table.strings(key)))
    try:
        require_known_cures([each.partition(" in ")[0] for each in cures] if key == "uncured" else cures)
    except VendorboxError as error:
        raise table.error(key, f"is not valid: {error.message}", error.hint) from None
    return cures


def _stubs(table: Table) -> tuple[str, ...]:
    for stub in table.strings("stubs"):
        if not all(part.isidentifier() for part in stub.split(".")):
            hint = 'give the name that the code imports, as in stubs = ["cv2"]'
            raise table.error("stubs", f"holds {stub!r}, which is not a module's name", hint)
    return tuple(dict.fromkeys(table.strings("stubs")))


def _targets(table: Table) -> tuple[str, ...] | None:
    if "targets" in table and not table.strings("targets"):
        raise table.error("targets", "is empty", "remove it to have the box on every target")
    return table.strings("targets") or None


def _isolation(table: Table) -> Isolation | None:
    kind = table.get("isolation", str) or "none"
    if kind not in ("none", "process"):
        raise table.error("isolation", f"is not a known kind: {kind!r}", 'write "process" or "none"')
    if kind == "none":
        for key in _ISOLATION_KEYS:
            if key in table:
                raise table.error(key, "applies only to a box in a process of its own", 'add isolation = "process"')
        return None
    python = table.get("python", str)
    device = table.get("device", str)
    if python is not None and (flaw := flaw_in("python", python)):
        raise table.error("python", *flaw)
    if device not in (None, "cpu"):
        raise table.error("device", f"cannot be {device!r}", 'write "cpu", or leave it out to use the GPUs')
    return Isolation(python, table.specifier("torch"), device)


def _side_effects(table: Table) -> str:
    rule = table.get("side-effects", str) or "restore"
    if rule not in ("restore", "keep"):
        raise table.error("side-effects", f"is not a known rule: {rule!r}", 'write "restore" or "keep"')
    return rule
