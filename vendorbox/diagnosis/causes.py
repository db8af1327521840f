"""The known causes, from causes.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cause:
    """One known reason for a failure: what it means, and how to mend it."""

    stage: str  # install, build, import, run or any
    meaning: str
    fix: str


CAUSES: Mapping[str, Cause] = {
    row["id"]: Cause(row["stage"], row["meaning"], row["fix"])
    for row in tomllib.loads(Path(__file__).with_name("causes.toml").read_text("utf-8"))["cause"]
}
