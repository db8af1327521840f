"""Real programs from the package index, each in an environment of its own."""

import subprocess
import sys

from uv import find_uv_bin


def install_tool(folder, requirement):
    """Gives the folder of its programs. Call it before the stand-in index takes the real one's place."""
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, requirement], check=True)
    return folder / "bin"


def install_into(python, *packages):
    """Installs real releases into an environment of the test's own."""
    subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", python, *packages], check=True)
