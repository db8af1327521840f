"""The words that describe a machine, in the manifest and on the command line alike."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from vendorbox.errors import nearest

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

PLATFORMS = ("linux-x86_64", "linux-aarch64", "macos-arm64", "windows-x86_64")
DEFAULT_GLIBC = "2.28"
DEFAULT_MACOS = "14"

_UV_GLIBC_MINORS = (17, 28, *range(31, 41))

Numbers = tuple[int, ...]


class Flaw(NamedTuple):
    """What is wrong with a value, and how to mend it."""

    problem: str  # follows the name of the key or the option
    hint: str


@cache  # the solver asks thousands of times
def version_numbers(version: str) -> Numbers:
    """A version as whole numbers, as drivers and capabilities compare: 570.124 is newer than 570.26."""
    return tuple(map(int, re.findall(r"\d+", version)))


def minor_version(version: str) -> str:
    """A version without its patch: 3.11 for 3.11.9."""
    return ".".join(version.split(".")[:2])


def dotted(version: Numbers) -> str:
    """A version's numbers as text, the reverse of `version_numbers`."""
    return ".".join(map(str, version))


def version_range(text: str) -> "SpecifierSet":
    """Parses a range of versions, in which a bare version means exactly that one."""
    from packaging.specifiers import SpecifierSet  # `run` has no need of it

    return SpecifierSet(f"=={text.strip()}" if text.strip()[:1].isdigit() else text)


def is_python(text: str) -> bool:
    """Whether text has the form of a version of Python."""
    return re.fullmatch(r"[23]\.\d\d?(\.\d+)?", text, re.ASCII) is not None


def wheel_glibc(glibc: str) -> int:
    """The minor version in the newest manylinux tag that uv knows and that this glibc can load."""
    return max(minor for minor in _UV_GLIBC_MINORS if minor <= version_numbers(glibc)[1])


def flaw_in(key: str, value: str) -> Flaw | None:
    """What is wrong with a value of `platform`, `python`, `driver`, `glibc` or `macos`, if anything."""
    if key == "platform" and value not in PLATFORMS:
        hint = nearest(value, list(PLATFORMS), f"use one of {', '.join(PLATFORMS)}")
        return Flaw(f"is not a known platform: {value!r}", hint)
    if key == "driver" and re.fullmatch(r"(?i)(cuda|cu)?[ -]?\d\d?(\.\d+)*|cu\d+", value):
        hint = "give nvidia-smi's `Driver Version`, such as 535.104.05; its `CUDA Version` follows from that"
        return Flaw(f"is {value}, which is a CUDA version and not a driver's", hint)
    if key in _FORMS:
        pattern, what, example = _FORMS[key]
        if not re.fullmatch(pattern, value, re.ASCII):
            return Flaw(f"must be {what}, not {value!r}", f'write it like "{example}"')
    return None


_FORMS = {
    "python": (r"3\.([7-9]|[1-9]\d)(\.\d+)?", "a version from 3.7 on", "3.11"),
    "driver": (r"[1-9]\d{2,3}(\.\d+){0,2}", "the version of NVIDIA's driver", "535.104.05"),
    "glibc": (r"2\.(1[7-9]|[2-9]\d)", "a version that torch runs on, from 2.17", DEFAULT_GLIBC),
    "macos": (r"\d+(\.\d+)?", "a version of macOS", DEFAULT_MACOS),
}
