"""Runs uv. Its own settings name every index and mirror but PyTorch's."""

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from vendorbox import process, progress
from vendorbox.environment.programs.uv_progress import UvProgress
from vendorbox.environment.programs.uv_settings import without_bounds
from vendorbox.errors import VendorboxError

VERSIONS = ">=0.13,<0.15"  # as in pyproject.toml. uv saves its breaking changes for a new minor version

_NO_VERDICT = 2  # uv's exit status where it could not do its work. With 1 it has, and the answer is no
# Each of these would have uv install something other than the lock says, or somewhere else.
_OVERRULED = (
    *("UV_TORCH_BACKEND", "UV_NO_VERIFY_HASHES", "UV_REQUIRE_HASHES", "UV_SYSTEM_PYTHON", "UV_PYTHON"),
    *("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_PROJECT", "UV_WORKING_DIR", "VIRTUAL_ENV", "PROJECT_ROOT"),
    "UV_NO_SOURCES",
)
_ON_ONE_LINE = {"UV_NO_WRAP": "1"}  # or the width of the terminal would decide how an error is read
_finding = threading.Lock()


class UvError(VendorboxError):
    """A run of uv that failed, with uv's own words as its `reason`.

    uv has no form of its errors for programs, so its tests hold these properties to each uv in `VERSIONS`.
    """

    def __init__(self, doing: str, output: str, status: int, offline: bool) -> None:
        _, found, reason = output.partition("error: ")
        self.reason = (reason if found else output).partition("\nhint: ")[0].strip()
        self.output = output
        self._status = status
        lines = [line.strip() for line in self.reason.splitlines() if line.strip()]
        cause, hint = _diagnose(output, offline, self.is_network_fault)
        super().__init__("\n  ".join([f"uv failed while {doing}:", *lines]), hint=hint, cause=cause)

    @property
    def addresses(self) -> list[str]:
        """The URLs that the reason names, but for the sources of packages, such as `registry+https://…`."""
        return re.findall(r"(?<!\+)https?://[^\s`)]+", self.reason)

    @property
    def is_network_fault(self) -> bool:
        """Whether a server gave no usable answer. That says nothing of any package, and must decide nothing."""
        return self._status == _NO_VERDICT and bool(self.addresses)

    @property
    def is_conflict(self) -> bool:
        """Whether the requirements cannot be met, as against a failure of the network or a build."""
        return self._status != _NO_VERDICT and "No solution found" in self.reason

    @property
    def is_failed_build(self) -> bool:
        """Whether a package's source does not build."""
        return not self.is_network_fault and re.search("Failed to (download and )?build", self.output) is not None


def run(
    arguments: Sequence[str | Path],
    *,
    cwd: Path,
    doing: str,
    offline: bool = False,
    env: process.Variables | None = None,
) -> str:
    """Runs uv and gives its output, or raises `UvError`. `doing` names the work in progress lines and errors."""
    with ExitStack() as stack:
        options = stack.enter_context(without_bounds(cwd)) if arguments[0] == "pip" else []
        finished = process.run(
            [program(), "--color=never", *(["--offline"] if offline else []), *options, *arguments],
            cwd=cwd,
            env={**dict.fromkeys(_OVERRULED), **_ON_ONE_LINE, **(env or {})},
            on_stderr=UvProgress(stack.enter_context(progress.task(doing))).read,
        )
    if not finished.ok:
        error = UvError(doing, finished.stderr, finished.status, offline)
        raise _untested_uv(error) or error
    return finished.stdout


def program() -> str:
    """The uv that came with vendorbox."""
    with _finding:  # it asks sysconfig, which gives a second thread half-filled answers before Python 3.12
        from uv import find_uv_bin

        return find_uv_bin()


def _untested_uv(error: UvError) -> VendorboxError | None:
    """The error to raise in place of one from a uv outside `VERSIONS`, whose words might be misread."""
    from packaging.specifiers import SpecifierSet

    version = _version()
    if version is None or SpecifierSet(VERSIONS).contains(version):
        return None
    return VendorboxError(
        f"{error.message}\n  {program()} is uv {version}, and vendorbox works with uv{VERSIONS}",
        hint=f'install "uv{VERSIONS}" beside vendorbox, or give vendorbox an environment of its own',
    )


@cache
def _version() -> str | None:
    found = re.match(r"uv (\d[\d.]*\d)", process.run([program(), "--version"]).stdout)
    return found[1] if found else None


def list_options(scratch: Path, lists: Mapping[str, Iterable[str]]) -> list[str]:
    """Writes lists into files, as uv takes them, and gives the options that name those which are not empty."""
    options = []
    for option, lines in lists.items():
        if text := "".join(f"{line}\n" for line in lines):
            file = scratch / f"{option}.txt"
            file.write_text(text, "utf-8")
            options += [f"--{option}", file.as_uri()]  # uv splits some of these options at spaces
    return options


def _diagnose(output: str, offline: bool, is_network_fault: bool) -> tuple[str | None, str]:
    """The cause, if it is known, and a hint."""
    from vendorbox.diagnosis import explain_text

    if "Hash mismatch" in output:
        return None, "the index serves other bytes than were locked; check your mirror before you lock anew"
    if "Multiple top-level packages discovered" in " ".join(output.split()):
        lines = '[tool.setuptools.packages.find] and include = ["NAME*"]'
        return (
            None,
            f"setuptools takes folders such as external/ for packages; name yours in pyproject.toml with {lines}",
        )
    if "Required uv version" in output or "unsupported schema version" in output:
        return None, (
            f"vendorbox runs a uv of its own ({_version()}), and this project asks for another. Install one that it "
            f"allows beside vendorbox, within uv{VERSIONS}; or loosen `required-version`, or update vendorbox"
        )
    if offline:
        return None, "run it once without --offline, to fill the cache"
    finding = explain_text(output)
    cause, fix = (finding.cause, f"{finding.meaning} {finding.fix}") if finding else (None, "")
    if "Failed to build" in output and not is_network_fault:
        ways_round = "limit its build tools with `build-constraints`, or leave it out with `exclude`"
        return cause, f"{fix} Or {ways_round}" if fix else ways_round
    return (
        cause,
        fix or "check the network and uv's index settings, such as UV_DEFAULT_INDEX; -v shows all of uv's output",
    )
