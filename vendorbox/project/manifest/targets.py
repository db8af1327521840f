"""The machines that a project is locked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from vendorbox.project.manifest.boxes import NAME_RULE, is_valid_name
from vendorbox.project.systems import DEFAULT_GLIBC, DEFAULT_MACOS, PLATFORMS, flaw_in
from vendorbox.project.tables import Table


@dataclass(frozen=True)
class Target:
    """One kind of machine, which gets a package set of its own."""

    name: str
    platform: str
    glibc: str | None = None  # on Linux
    macos: str | None = None
    gpus: tuple[str, ...] = ()  # names or capabilities, sorted; none means a CPU
    driver: str | None = None
    # The lock holds what the first two come to, and nothing of the third.
    python: str | None = field(default=None, compare=False)
    torch: SpecifierSet | None = field(default=None, compare=False)
    slurm: Mapping[str, str | bool] = field(default_factory=dict, compare=False)


def parse_targets(targets: Table) -> tuple[Target, ...]:
    """Parses the manifest's `targets`."""
    by_folder: dict[str, str] = {}
    for name in targets.values:
        if not is_valid_name(name):
            raise targets.error(name, "is not a valid name", NAME_RULE)
        if by_folder.setdefault(name.lower(), name) != name:
            raise targets.error(name, f"is too like `{by_folder[name.lower()]}`", "rename one of the two")
    return tuple(_parse_target(name, targets.table(name)) for name in targets.values)


def system_word(table: Table, key: str) -> str | None:
    """A table's `platform`, `python`, `driver`, `glibc` or `macos`, checked for its form."""
    value = table.get(key, str)
    if value is not None and (flaw := flaw_in(key, value)):
        raise table.error(key, *flaw)
    return value


def _parse_target(name: str, table: Table) -> Target:
    table.allow(["platform", "glibc", "macos", "gpus", "driver", "python", "torch", "slurm"])
    platform = system_word(table, "platform") or PLATFORMS[0]
    gpus = table.strings("gpus")
    is_linux = "linux" in platform
    is_mac = "macos" in platform
    for key, applies in (("glibc", is_linux), ("macos", is_mac), ("gpus", not (is_mac and gpus))):
        if key in table and not applies:
            raise table.error(key, f"does not apply to {platform}", f"remove {key}")
    driver = system_word(table, "driver")
    if driver and not gpus:
        raise table.error("driver", "is given, but there are no `gpus`", 'name the cards, as in gpus = ["A100"]')
    return Target(
        name,
        platform,
        glibc=system_word(table, "glibc") or (DEFAULT_GLIBC if is_linux else None),
        macos=system_word(table, "macos") or (DEFAULT_MACOS if is_mac else None),
        gpus=tuple(sorted(set(gpus))),
        driver=driver,
        python=system_word(table, "python"),
        torch=table.specifier("torch") if "torch" in table else None,
        slurm=_slurm(table.table("slurm")),
    )


def _slurm(table: Table) -> dict[str, str | bool]:
    """Options of sbatch, by their long names. Each becomes one line of a job's script."""
    for key, value in table.values.items():
        if not key.replace("-", "_").isidentifier() or type(value) not in (str, int, bool) or "\n" in str(value):
            raise table.error(key, "is not an option of sbatch with its value", 'write it like time = "10"')
    return {key: value if isinstance(value, bool) else str(value) for key, value in table.values.items()}
