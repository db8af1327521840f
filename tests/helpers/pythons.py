"""The other interpreters that tests run under."""

import os
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers.lab import REPOSITORY
from vendorbox.environment.programs.interpreters import find_installed

OTHER_VERSIONS = ("3.7", "3.13")


def missing(reason):
    """For what .ci/run provides on any machine: there a skip would hide a broken set-up."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def torch_python():
    if folder := os.environ.get("VENDORBOX_TEST_TORCH"):
        return REPOSITORY / folder / "bin" / "python"
    return Path(sys.executable) if find_spec("torch") else missing("no environment with torch: use `make test`")


@cache
def _torch_has(expression):
    code = f"import sys, torch; sys.exit(not {expression})"
    return subprocess.run([torch_python(), "-c", code], capture_output=True).returncode == 0


def torch_version():
    code = "import importlib.metadata as m; print(m.version('torch').partition('+')[0])"
    return subprocess.check_output([torch_python(), "-c", code], text=True).strip()


def has_gpu():
    return _torch_has("torch.cuda.is_available()")


def has_two_gpus():
    return _torch_has("torch.cuda.device_count() > 1")


def has_torchscript():
    return _torch_has("hasattr(torch.jit, 'script')")


@cache
def other_python(version):
    return find_installed(version, REPOSITORY)


def prepared_python(version):
    """With tomli and PyYAML. `make test` makes it."""
    return REPOSITORY / ".dev" / f"python{version}" / "bin" / "python"
