"""torch's releases, from torch-facts.toml. The file's own header explains each field."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.version import Version

COMPANIONS = ("torchvision", "torchaudio")


@dataclass(frozen=True)
class Release:
    version: Version
    companions: dict[str, Version]  # their metadata allows pairs that fail at import
    numpy_2_ok: bool
    pypi_variant: str  # the CUDA build that PyPI serves for linux-x86_64


@cache
def releases() -> dict[Version, Release]:
    rows = tomllib.loads(Path(__file__).with_name("torch-facts.toml").read_text("utf-8"))["release"]
    return {
        Version(row["version"]): Release(
            Version(row["version"]),
            {name: Version(row[name]) for name in COMPANIONS if name in row},
            row["numpy_2_ok"],
            row["pypi_variant"],
        )
        for row in rows
    }


def release_of(version: str) -> Release | None:
    return releases().get(Version(Version(version).base_version))
