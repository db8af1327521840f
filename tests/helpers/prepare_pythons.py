"""Makes an environment under .dev/ for each other Python that the runtime's tests run on, if there is one."""

import subprocess

from uv import find_uv_bin

from tests.helpers.lab import REPOSITORY
from tests.helpers.pythons import OTHER_VERSIONS, other_python, prepared_python

if __name__ == "__main__":
    for version in OTHER_VERSIONS:
        folder = prepared_python(version).parents[1]
        if prepared_python(version).exists() and (folder / ".ready").exists():
            continue
        if base := other_python(version):
            for command in (
                ["venv", "--clear", "--python", base, folder],
                ["pip", "install", "--python", folder, "tomli", "pyyaml"],
            ):
                subprocess.run([find_uv_bin(), "--quiet", *command], cwd=REPOSITORY, check=True)
            (folder / ".ready").touch()
        else:
            print(f"There is no Python {version}: the tests that need it will be skipped.")
