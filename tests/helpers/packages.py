"""Packages in folders, with a build backend that needs nothing from an index."""

import json

_BACKEND = """
import glob, os, tomllib, zipfile

def build(folder, files):
    with open("pyproject.toml", "rb") as file:
        project = tomllib.load(file)["project"]
    name, version = project["name"].replace("-", "_"), project.get("version", "7")
    requires = open("requirements.txt").read().split() if os.path.exists("requirements.txt") else []
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in project.get("dependencies", requires)]
    info = f"{name}-{version}.dist-info"
    files = files(name) | {f"{info}/METADATA": "\\n".join(lines) + "\\n"}
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for each in files.items():
            wheel.writestr(*each)
    return f"{name}-{version}-py3-none-any.whl"

def build_wheel(folder, *_, **__):
    return build(folder, lambda name: {os.path.basename(path): open(path).read() for path in glob.glob("src/*.py")})

def build_editable(folder, *_, **__):
    return build(folder, lambda name: {f"{name}.pth": os.path.abspath("src")})
"""


def project_table(name, requires=(), more="", version="1.0"):
    """The text of a pyproject.toml. `more` goes on in [project]. With `requires` None, only a build tells them."""
    dynamic = [key for key, value in (("version", version), ("dependencies", requires)) if value is None]
    lines = ["[project]", f'name = "{name}"', f"dynamic = {json.dumps(dynamic)}"]
    lines += [] if version is None else [f'version = "{version}"']
    lines += [] if requires is None else [f"dependencies = {json.dumps(list(requires))}"]
    return "\n".join([*lines, more, ""])


def package_files(folder, name, requires=(), more="", version="1.0", build_requires=()):
    """The files of a package whose module says that it is the lab's."""
    system = f'requires = {json.dumps(build_requires)}\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return {
        f"{folder}/pyproject.toml": f"{project_table(name, requires, more, version)}\n[build-system]\n{system}",
        f"{folder}/backend.py": _BACKEND,
        f"{folder}/src/{name.replace('-', '_')}.py": "WHO = 'ours'\n",
    }
