"""Brings old releases into a folder, where a later run finds them again."""

import subprocess

from uv import find_uv_bin

from tests.helpers import pythons


def uv(*arguments, check=True):
    return subprocess.run([find_uv_bin(), "--quiet", *arguments], check=check, capture_output=not check).returncode == 0


def unpacked(store, distribution, version):
    """The folder with the files of one release, for any Python."""
    folder = store / f"{distribution}-{version}"
    if not any(folder.glob("*.dist-info")):
        install = ("pip", "install", "--no-deps", "--target", folder, f"{distribution}=={version}")
        wheels = (("--only-binary", ":all:", "--python-version", python) for python in ("3.11", "3.8", "3.7"))
        if not any(uv(*install, *options, check=False) for options in wheels):
            uv(*install, "--python", pythons.other_python("3.7"))
    return folder


def environment(store, python, *requirements):
    """The interpreter of an environment with these releases."""
    folder = store / "+".join([python, *requirements[:1]])
    if not folder.exists():
        uv("venv", "--python", pythons.other_python(python), folder)
    if requirements:
        uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin/python"
