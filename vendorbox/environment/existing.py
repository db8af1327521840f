"""An environment that the user brought with --env. Nothing is installed into it."""

import json
import logging
import shlex
from dataclasses import dataclass
from pathlib import Path

from vendorbox import process
from vendorbox.environment.installed import Installed
from vendorbox.environment.request import asks
from vendorbox.environment.runtime_copy import link_runtime
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.manifest import Manifest

log = logging.getLogger(__name__)

_PROBE = """
import json, platform, sys, sysconfig
print("\\n" + json.dumps([platform.python_version(), sys.path[1:], sysconfig.get_path("purelib")]))
"""


@dataclass(frozen=True)
class ExistingEnvironment:
    python: Path
    version: str
    path: list[str]
    site_packages: Path

    @classmethod
    def probe(cls, python: Path) -> "ExistingEnvironment":
        finished = process.run([python, "-B", "-c", _PROBE], cwd=python.parent, timeout=120)
        try:
            version, path, site_packages = json.loads(finished.stdout.splitlines()[-1])
        except (ValueError, IndexError) as error:
            raise UsageError(
                f"{python} does not run as a Python interpreter\n{finished.stderr}".strip(),
                hint="give --env the `python` of an environment",
            ) from error
        if tuple(map(int, version.split(".")[:2])) < (3, 7):
            raise UsageError(f"{python} is Python {version}", hint="use an environment with Python 3.7 or later")
        return cls(python, version, path, Path(site_packages))

    def report_missing(self, manifest: Manifest) -> list[str]:
        """Versions are not enforced here: the environment is its owner's."""
        present = Installed(self.path).versions
        markers = {"python_full_version": self.version, "python_version": self.version.rpartition(".")[0]}
        missing = {
            str(ask.requirement).partition(";")[0].strip()
            for ask in asks(manifest)
            if not ask.is_constraint and ask.package not in present
            if ask.requirement.marker is None or ask.requirement.marker.evaluate(markers)
        }
        if missing:
            line = shlex.join([str(self.python), "-m", "pip", "install", *sorted(missing)])
            log.warning("the environment lacks %s. To install:\n  %s", ", ".join(sorted(missing)), line)
        return sorted(missing)

    def link(self, state_folder: Path) -> None:
        try:
            link_runtime(state_folder, self.site_packages, relative=False)
        except OSError as error:
            raise VendorboxError(
                f"cannot write to {self.site_packages}: {error.strerror}",
                hint="leave out --link, and start programs with `vendorbox run --env PYTHON`",
            ) from error
