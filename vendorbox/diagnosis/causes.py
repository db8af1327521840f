"""The known causes, from causes.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """Circumstances that call for another fix than the usual one."""

    fix: str
    shown: str = ""  # must be found in the error, in the lines after it, or among its traceback's files
    in_a_package: bool = False  # the failing code is of an installed package, whose name stands for PACKAGE


@dataclass(frozen=True)
class Cause:
    """One known reason for a failure: what it means, and how to mend it."""

    stage: str  # install, build, import, run or any
    meaning: str
    fix: str
    cases: tuple[Case, ...]  # the first that applies counts


CAUSES: Mapping[str, Cause] = {
    row["id"]: Cause(row["stage"], row["meaning"], row["fix"], tuple(Case(**case) for case in row.get("case", ())))
    for row in tomllib.loads(Path(__file__).with_name("causes.toml").read_text("utf-8"))["cause"]
}
