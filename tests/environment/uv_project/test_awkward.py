"""A joined project under uv's less usual commands and settings, and under a kill."""

import signal
import subprocess
import sys
import zipfile

import pytest

from tests.helpers.index import Server, Shelf
from tests.helpers.pythons import other_python
from vendorbox.environment.uv_project.workspace import Workspace


@pytest.mark.parametrize("text", ["[tool.ruff]\n", '[project]\nname = "a"\n[tool.uv]\nmanaged = false\n'])
def test_what_uv_does_not_manage_joins_no_lock(tmp_path, text):
    (tmp_path / "uv.lock").touch()
    for folder in (tmp_path, tmp_path / "inner"):
        folder.mkdir(exist_ok=True)
        (folder / "pyproject.toml").write_text(text)
        assert Workspace.if_locked(folder) is None


@pytest.mark.slow
@pytest.mark.parametrize(("members", "top"), [('"app"', "."), ("", "app")])
def test_a_lock_in_the_projects_folder_counts_unless_it_is_a_member(tmp_path, members, top):
    app = tmp_path / "app"
    app.mkdir()
    (app / "pyproject.toml").write_text('[project]\nname = "app"\nversion = "0"\n')
    (tmp_path / "pyproject.toml").write_text(f"[tool.uv.workspace]\nmembers = [{members}]\n")
    for folder in (tmp_path, app):
        (folder / "uv.lock").touch()
    assert Workspace.if_locked(app) == Workspace(app, tmp_path / top)


@pytest.mark.slow
def test_uv_run_with_another_package_has_the_boxes(uv_lab, index):
    index.wheel("notebook", "1.0")
    uv_lab.write({"a/net.py": "import helper\n"})
    uv_lab.begin(["torch", "helper"])
    uv_lab("init")
    uv_lab.append('[boxes.a]\npath = "a"\nprivate = ["helper<2"]')
    uv_lab("sync")
    code = "import helper, notebook, vendorbox as v; print(helper.__version__, v.load('a', 'net').helper.__version__)"
    assert uv_lab.uv("run", "--with", "notebook", "python", "-c", code) == "2.0 1.0"


@pytest.mark.slow
def test_a_package_that_needs_a_newer_python_than_the_labs_oldest_is_installed(uv_lab, upstream, index):
    for name, python in (("extra", ">=3.10"), ("future", ">=3.99")):
        wheel = index.wheel(name, "1.0")
        with zipfile.ZipFile(wheel) as archive:
            members = {each: archive.read(each) for each in archive.namelist()}
        members[f"{name}-1.0.dist-info/METADATA"] += f"Requires-Python: {python}\n".encode()
        with zipfile.ZipFile(wheel, "w") as archive:
            for each in members.items():
                archive.writestr(*each)
        (wheel.parent / "index.html").write_text(f'<a href="{wheel.name}" data-requires-python="{python}">x</a>')
    uv_lab.begin(["torch"])
    uv_lab.edit("pyproject.toml", ">=3.11", ">=3.9")
    uv_lab.uv("lock")
    said = uv_lab("add", upstream(files={"net.py": "import extra\n", "requirements.txt": "extra\n"}).url).stderr
    assert "left out" not in said
    assert 'extra; python_version >= "3.10"' in uv_lab.pyproject["dependency-groups"]["vendorbox"]
    assert "extra" in uv_lab.installed
    uv_lab("sync", "--locked")
    assert "uv python pin" in uv_lab.refuses("add", "--package", "future")


@pytest.mark.slow
def test_the_labs_own_indexes_are_never_taken_for_the_default_one(uv_lab, tmp_path):
    server = Server(tmp_path / "inhouse")
    server.login = "me:secret"
    Shelf(server.folder).wheel("inhouse", "1.0")
    flat = Shelf(uv_lab.root).wheel("wheels", "1.0").parent
    rest = f"""
        [tool.uv]
        find-links = ["{flat.name}"]
        sources.inhouse.index = "lab"
        [[tool.uv.index]]
        name = "lab"
        url = "{server.url.replace("://", f"://{server.login}@")}"
        explicit = true
    """
    (flat / "index.html").unlink()
    uv_lab.begin(["torch", "inhouse", "wheels"], rest)
    uv_lab("init")
    uv_lab("lock")
    server.stop()
    text = uv_lab("export", "--format", "requirements").stdout
    assert f"inhouse @ {server.url}/inhouse/" in text
    assert "wheels==" not in text
    assert "secret" not in text


@pytest.mark.slow
def test_the_python_is_that_of_the_environment_wherever_it_lies(uv_lab, tmp_path):
    if not (python := other_python("3.12")):
        pytest.skip("there is no Python 3.12")
    uv_lab.begin(["torch"])
    (uv_lab.root / ".python-version").unlink()
    elsewhere = {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "venv")}
    uv_lab.uv("sync", "--python", str(python), **elsewhere)
    uv_lab("init", **elsewhere)
    uv_lab("sync", **elsewhere)
    assert "Python 3.12" in uv_lab("export", "--format", "requirements", **elsewhere).stdout


@pytest.mark.slow
def test_join_keeps_the_manifests_python_where_uv_has_none(uv_lab):
    uv_lab.write({"pyproject.toml": '[project]\nname = "depth"\nversion = "0"\nrequires-python = ">=3.11"\n'})
    uv_lab("init")
    uv_lab("sync")
    uv_lab.uv("lock")
    uv_lab("join")
    assert uv_lab.read(".python-version") == "3.11\n"


@pytest.mark.slow
def test_a_remedy_enters_uvs_files_only_if_it_helps(uv_lab, index):
    index.wheel("einops", "1.0", ["helper"])
    index.wheel("tqdm", "1.0", ["helper<2"], files={"not_tqdm.py": ""})
    uv_lab.write({"a/net.py": "__import__('ein' + 'ops')\n", "b/net.py": "__import__('tq' + 'dm')\n"})
    uv_lab.begin(["torch", "helper"])
    uv_lab("init")
    uv_lab.append('[boxes.a]\npath = "a"\n[boxes.b]\npath = "b"\n')
    uv_lab("sync")
    before = uv_lab.read("pyproject.toml"), uv_lab.read("uv.lock"), uv_lab.installed
    uv_lab("smoke", "b", "--fix", status=1)
    assert any("tqdm-1.0" in path for path in index.requests)
    assert (uv_lab.read("pyproject.toml"), uv_lab.read("uv.lock"), uv_lab.installed) == before
    uv_lab("smoke", "a", "--fix")
    assert "einops" in uv_lab.pyproject["dependency-groups"]["vendorbox"]
    uv_lab.uv("sync", "--locked")
    uv_lab("smoke", "a")


KILLED_AFTER_UV = """
import os, signal, sys
from vendorbox.environment.uv_project.workspace import Workspace
run = Workspace.run
def run_and_die(self, *arguments, **options):
    text = run(self, *arguments, **options)
    return os.kill(os.getpid(), signal.SIGKILL) if "extra" in self.lock_path.read_text() else text
Workspace.run = run_and_die
import runpy; runpy.run_module("vendorbox", run_name="__main__")
"""


@pytest.mark.slow
def test_a_kill_while_uv_tries_a_lock_moves_no_version(uv_lab, index):
    index.wheel("extra", "1.0", ["helper>=2"])
    uv_lab.begin(["torch", "helper"], "", "-Phelper==1.0")
    uv_lab("init")
    uv_lab("sync")
    before = uv_lab.read("pyproject.toml"), uv_lab.read("uv.lock")
    command = [sys.executable, "-c", KILLED_AFTER_UV, "add", "--package", "extra"]
    assert subprocess.run(command, cwd=uv_lab.root).returncode == -signal.SIGKILL
    assert uv_lab.uv_versions["helper"] == "2.0"
    uv_lab("sync")
    assert (uv_lab.read("pyproject.toml"), uv_lab.read("uv.lock")) == before

    uv_lab.edit("uv.lock", "requires-python", "<<<<<<< HEAD\nrequires-python")
    assert "git checkout HEAD -- uv.lock" in uv_lab.refuses("sync", "--locked")
