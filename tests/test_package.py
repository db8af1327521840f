"""The package outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.helpers.files import git
from tests.helpers.lab import REPOSITORY

pytestmark = pytest.mark.index


def output(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_installed_package_is_whole(form, tmp_path):
    source, uv = tmp_path / "source", find_uv_bin()
    shutil.copytree(REPOSITORY, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "demo-lab", "tests"))
    if form == "wheel":
        output(uv, "build", "--quiet", cwd=source)  # by way of the source archive
        (package,) = source.glob("dist/*.whl")
    else:
        for command in (["init"], ["add", "."], ["commit", "--message", "all"]):
            git(source, *command)
        package = f"git+{source.as_uri()}"
    output(uv, "venv", "--quiet", "--python", sys.executable, "tool", cwd=tmp_path)
    output(uv, "pip", "install", "--quiet", "--python", "tool", package, cwd=tmp_path)
    shutil.rmtree(source)

    tool = tmp_path / "tool/bin/vendorbox"
    assert output(tool, "--version", cwd=tmp_path).startswith("vendorbox 0.")
    assert "lpips" in [
        recipe["name"] for recipe in json.loads(output(tool, "recipes", "--json", cwd=tmp_path))["recipes"]
    ]
    (installed,) = tmp_path.glob("tool/lib/*/site-packages/vendorbox")
    for name in ("py.typed", "hardware/torch-facts.toml", "workflows/demo/files/manifest.template"):
        assert (installed / name).is_file()

    lab = tmp_path / "lab"
    lab.mkdir()
    output(tool, "add", "efficientnet-pytorch", "--env", sys.executable, cwd=lab)
    nested = output(tool, "run", "--env", tmp_path / "tool/bin/python", "vendorbox", "status", "--json", cwd=lab)
    assert json.loads(nested)["boxes"][0]["state"] == "ok"
