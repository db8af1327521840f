"""The machines that a project is locked for."""

import re
from dataclasses import dataclass

from vendorbox.errors import nearest
from vendorbox.project.boxes import NAME_RULE, is_valid_name
from vendorbox.project.tables import Table

PLATFORMS = ("linux-x86_64", "linux-aarch64", "macos-arm64", "windows-x86_64")
DEFAULT_GLIBC = "2.28"
DEFAULT_MACOS = "14"


@dataclass(frozen=True)
class Target:
    name: str
    platform: str
    glibc: str | None = None  # on Linux
    macos: str | None = None


def parse_targets(targets: Table) -> tuple[Target, ...]:
    parsed = tuple(_parse_target(name, targets.table(name)) for name in targets.values)
    if len(parsed) > 1:
        raise targets.unsupported(parsed[1].name, "is a second target, which is")
    return parsed


def _parse_target(name: str, table: Table) -> Target:
    if not is_valid_name(name):
        raise table.error("", "is not a valid name", NAME_RULE)
    table.allow(["platform", "glibc", "macos"], planned=["gpus", "driver", "slurm", "torch"])
    platform = table.get("platform", str) or PLATFORMS[0]
    if platform not in PLATFORMS:
        hint = nearest(platform, list(PLATFORMS), f"use one of {', '.join(PLATFORMS)}")
        raise table.error("platform", f"is not a known platform: {platform!r}", hint)
    return Target(
        name,
        platform,
        glibc=_system_version(table, "glibc", r"2\.(1[7-9]|[2-9]\d)", DEFAULT_GLIBC, "linux" in platform),
        macos=_system_version(table, "macos", r"\d+(\.\d+)?", DEFAULT_MACOS, "macos" in platform),
    )


def _system_version(table: Table, key: str, pattern: str, default: str, applies: bool) -> str | None:
    version = table.get(key, str)
    if version is not None and not applies:
        raise table.error(key, "does not apply to this platform", f"remove {key}")
    if version is not None and not re.fullmatch(pattern, version):
        raise table.error(key, f"is not a version that torch runs on: {version!r}", f'write {key} = "{default}"')
    return (version or default) if applies else None
