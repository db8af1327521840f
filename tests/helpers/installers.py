"""Fresh environments, filled as a reader without vendorbox fills them."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from uv import find_uv_bin


def pip_variables():
    """An environment in which pip knows only the index that uv does."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    variables |= {"PIP_INDEX_URL": os.environ["UV_DEFAULT_INDEX"], "PIP_CONFIG_FILE": os.devnull}
    return variables | {"PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


class Reader:
    """`installer` is "uv", "pip" for the one that comes with Python, or a Python that has another pip."""

    def __init__(self, folder, installer):
        self.python = folder / "bin/python"
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
        if installer == "uv":
            self._install = [find_uv_bin(), "pip", "install", "--no-cache", "--python", self.python]
        elif installer == "pip":
            self._install = [self.python, _bundled_pip() / "pip", "install"]
        else:
            self._install = [installer, "-m", "pip", "--python", self.python, "install"]

    def install(self, *arguments, cwd):
        command = [*self._install, *arguments]
        return subprocess.run(command, cwd=cwd, env=pip_variables(), capture_output=True, text=True)

    def must_install(self, *arguments, cwd):
        done = self.install(*arguments, cwd=cwd)
        assert done.returncode == 0, done.stdout + done.stderr

    def run(self, *arguments, cwd, status=0):
        words = [textwrap.dedent(str(each)) for each in arguments]
        done = subprocess.run([self.python, *words], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).strip()

    @property
    def installed(self):
        infos = self.python.parents[1].glob("lib/*/site-packages/*.dist-info")
        return dict(info.name.removesuffix(".dist-info").split("-") for info in infos)


def _bundled_pip():
    import ensurepip

    places = [
        Path(ensurepip.__file__).with_name("_bundled"),
        Path("/usr/share/python-wheels"),
    ]  # the second is Debian's
    return next(wheel for place in places for wheel in place.glob("pip-*.whl"))
