"""A lab whose project is uv's."""

import os
import subprocess
import textwrap
import tomllib

from uv import find_uv_bin

from tests.helpers.lab import Lab

# A build backend with no requirements, for a folder with one module in it.
BACKEND = """\
import os, tomllib, zipfile

def build_editable(folder, *_, **__):
    with open("pyproject.toml", "rb") as file:
        project = tomllib.load(file)["project"]
    name = project["name"]
    requires = "".join(f"Requires-Dist: {each}\\n" for each in project.get("dependencies", ()))
    files = {
        f"{name}.pth": os.getcwd(),
        f"{name}-0.dist-info/METADATA": f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 0\\n{requires}",
        f"{name}-0.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        f"{name}-0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(f"{folder}/{name}-0-py3-none-any.whl", "w") as wheel:
        for each in files.items():
            wheel.writestr(*each)
    return f"{name}-0-py3-none-any.whl"

build_wheel = build_editable
"""


def folder_package(place, name):
    pyproject = f'[project]\nname = "{name}"\nversion = "0"\n'
    pyproject += '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {f"{place}/pyproject.toml": pyproject, f"{place}/backend.py": BACKEND, f"{place}/{name}.py": "WHO = 'lab'\n"}


class UvLab(Lab):
    def begin(self, dependencies, rest="", *lock_options):
        project = (
            f'[project]\nname = "depth"\nversion = "0"\nrequires-python = ">=3.11"\ndependencies = {dependencies}\n'
        )
        self.write({"pyproject.toml": project + textwrap.dedent(rest), ".python-version": "3.11\n"})
        self.write({".gitignore": "__pycache__\n"})
        self.git("init", "--quiet")
        self.uv("lock", *lock_options)

    def uv(self, *arguments, **variables):
        command = [find_uv_bin(), *arguments]
        done = subprocess.run(command, cwd=self.root, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def clone(self, folder):
        return UvLab(super().clone(folder).root)

    @property
    def pyproject(self):
        return tomllib.loads(self.read("pyproject.toml"))

    @property
    def uv_versions(self):
        return {each["name"]: each.get("version") for each in tomllib.loads(self.read("uv.lock"))["package"]}
