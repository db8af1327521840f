"""[tool.uv.sources] in a project with no uv.lock. The index has a stranger's package under each name."""

import shutil
import subprocess
import time
import tomllib

import pytest
from uv import find_uv_bin

from tests.helpers.files import Upstream, write_tar, write_tree
from tests.helpers.index import Shelf, write_wheel
from tests.helpers.lab import Lab
from tests.helpers.packages import package_files, project_table

WHO = "import {0}; print({0}.WHO)"


@pytest.fixture
def lab(tmp_path, index):
    """Python 3.11 reads a .pth file in the locale's encoding, so this name has no accent."""
    for name in ("tools", "core", "ours", "far"):
        index.wheel(name, "9.0", files={f"{name}.py": "WHO = 'stranger'"})
    for name in ("helper", "plotter", "checker"):
        index.wheel(name, "1.0")
        index.wheel(name, "2.0")
    lab = Lab(tmp_path / "work" / "my lab")
    lab.write({"vendorbox.toml": '[project]\npython = "3.11"\ntorch-index = "pypi"\n[targets.default]\n'})
    lab.write({".gitignore": "__pycache__\n"})
    lab.git("init", "--quiet")
    return lab


def depend_on(lab, requires, sources, more=""):
    lab.write({"pyproject.toml": project_table("lab", requires, f"{more}\n[tool.uv.sources]\n{sources}")})


def packages_of(lab):
    return {package["name"]: package for package in lab.lock["sets"][0]["packages"]}


def test_folders_with_their_own_sources_work_in_a_clone_and_are_watched(lab, tmp_path):
    sources = """
        [project.optional-dependencies]
        plots = ["plotter"]
        unused = ["checker"]
        [tool.uv.sources]
        core = { path = "../core" }
        torch = { index = "elsewhere" }
        [[tool.uv.index]]
        name = "elsewhere"
        url = "file:///nowhere"
    """
    lab.write(package_files("libs/tools", "tools", ["core", "torch<2.16"], sources))
    lab.write(package_files("libs/core", "core", ["helper<2"]))
    depend_on(lab, ["tools[plots]>=5"], 'Tools = { path = "libs/tools", editable = true }')
    lab("lock")
    assert tmp_path.name not in lab.read("vendorbox.lock")
    assert packages_of(lab)["core"] == {"name": "core", "version": "1.0", "folder": "libs/core"}
    lab.commit()
    clone = lab.clone(tmp_path / "clone")
    shutil.rmtree(lab.root / "libs")
    assert "takes tools from libs/tools, which does not exist" in lab("lock", status=2).stderr

    clone("sync", "--locked")
    versions = {"tools": "1.0", "core": "1.0", "helper": "1.0", "plotter": "2.0", "torch": "2.14.1"}
    assert clone.installed == versions | {"torchvision": "0.29.1"}
    time.sleep(0.1)
    clone("sync", "--locked")
    assert list(clone.root.glob(".vendorbox/machines/unchanged-*"))
    clone.write({"libs/tools/src/tools.py": "WHO = 'edited'", "libs/core/src/core.py": "WHO = 'edited too'"})
    assert "1 installed" in clone("sync", "--locked").stdout
    assert clone.python("import tools, core; print(tools.WHO, core.WHO)") == "edited edited too"
    clone.edit("libs/tools/pyproject.toml", '["plotter"]', '["plotter<2"]')
    assert "stale" in clone("sync", "--locked", status=1).stderr


@pytest.mark.slow
def test_stamp_sees_the_requirements_of_a_folder_that_only_a_build_can_read(lab):
    lab.write(package_files("tools", "tools", None, version=None) | {"tools/requirements.txt": "helper<2\n"})
    depend_on(lab, ["tools"], 'tools = { path = "tools", editable = true }')
    for _ in range(2):
        lab("sync")
        time.sleep(0.1)
    assert (lab.installed["tools"], lab.installed["helper"]) == ("7", "1.0")
    assert list(lab.root.glob(".vendorbox/machines/unchanged-*"))
    lab.write({"tools/requirements.txt": "helper>=2\n"})
    lab("sync")
    assert lab.installed["helper"] == "2.0"
    lab.write({"tools/requirements.txt": "helper<2\n"})
    lab("sync", "--offline")
    assert lab.installed["helper"] == "1.0"


@pytest.mark.slow
def test_files_beside_the_project_and_by_url(lab, server, tmp_path):
    beside = lab.root.parent
    wheel = write_wheel(beside, "far", "1.0", files={"far.py": "WHO = 'first'"})
    write_tar(lab.root / "core-1.0.tar.gz", package_files("core-1.0", "core"))
    direct = write_wheel(server.folder, "ours", "1.0")
    sources = f"""
        far = {{ path = "../{wheel.name}" }}
        core = {{ path = "core-1.0.tar.gz" }}
        ours = {{ url = "{server.url}/{direct.name}" }}
    """
    depend_on(lab, ["far", "core", "ours"], sources)
    lab("sync")
    assert tmp_path.name not in lab.read("vendorbox.lock")
    assert [lab.installed[name] for name in ("far", "core", "ours")] == ["1.0"] * 3
    write_wheel(beside, "far", "1.0", files={"far.py": "WHO = 'rebuilt'"})
    lab("lock", "--check", status=1)
    lab("sync")
    assert lab.python(WHO.format("far")) == "rebuilt"


@pytest.mark.slow
@pytest.mark.parametrize("revision", ['branch = "main", ', ""])
def test_git_source_stays_at_its_commit_until_it_is_upgraded(lab, tmp_path, revision):
    repo = Upstream(tmp_path / "mono", package_files("python/tools", "tools"))
    depend_on(lab, ["tools"], f'tools = {{ git = "{repo.url}", {revision}subdirectory = "python/tools" }}')
    lab("sync")
    assert packages_of(lab)["tools"]["url"] == f"git+{repo.url}@{repo.first}#subdirectory=python/tools"
    repo.commit({"python/tools/src/tools.py": "WHO = 'newer'"})
    lab("add", "--package", "helper")
    assert lab.python(WHO.format("tools")) == "ours"
    lab("lock", "--upgrade-package", "tools")
    lab("sync")
    assert lab.python(WHO.format("tools")) == "newer"


@pytest.mark.slow
def test_index_source_is_never_taken_from_the_default_index(lab, index, server, monkeypatch):
    """Not when a package of PyPI's needs it and the lab only lists its source, nor in an export."""
    monkeypatch.delenv("UV_NO_CONFIG")
    private = Shelf(server.folder)
    private.wheel("ours", "9.0", ["helper"], files={"ours.py": "WHO = 'ours'"})
    private.wheel("core", "1.0", files={"core.py": "WHO = 'ours'"})
    private.wheel("helper", "3.0")
    index.wheel("needs-core", "1.0", ["core"])
    server.login = "me:s3cret"
    login = {"UV_INDEX_LAB_USERNAME": "me", "UV_INDEX_LAB_PASSWORD": "s3cret"}
    entry = f'[[tool.uv.index]]\nname = "lab"\nurl = "{server.url}"\nexplicit = true\n'
    groups = '[dependency-groups]\ndev = ["checker"]\n'
    depend_on(lab, ["ours", "needs-core"], 'ours.index = "lab"\ncore.index = "lab"', entry + groups)
    lab("add", "--package", "ours>=1", **login)
    assert lab.python("import ours, core; print(ours.WHO, core.WHO)") == "ours ours"
    assert lab.installed["helper"] == "2.0"
    assert packages_of(lab)["core"]["index"] == "named/lab"
    assert server.url not in lab.read("vendorbox.lock")
    assert not [path for path in index.requests if path.startswith(("/ours", "/core"))]
    text = lab("export", "--format", "requirements", **login).stdout
    assert f"ours @ {server.url}/ours/ours-9.0-py3-none-any.whl" in text
    exported = tomllib.loads(lab("export", "--format", "pylock", **login).stdout)["packages"]
    assert next(each for each in exported if each["name"] == "core")["index"] == server.url


@pytest.mark.slow
def test_sources_of_a_folder_that_only_a_build_can_read(lab, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")
    (lab.root / "wheels").mkdir()
    write_wheel(lab.root / "wheels", "ours", "1.0")
    sources = f"""
        [tool.uv.sources]
        core = {{ path = "../core", editable = true }}
        far.path = "../unused"
        ours.index = "flat"
        [[tool.uv.index]]
        name = "flat"
        url = "{(lab.root / "wheels").as_uri()}"
        format = "flat"
        explicit = true
    """
    lab.write(package_files("tools", "tools", None, sources) | {"tools/requirements.txt": "core\nours\n"})
    lab.write(package_files("core", "core", ["helper"]))
    depend_on(lab, ["tools"], 'tools.path = "tools"', '[dependency-groups]\ndev = ["checker"]')
    lab("sync", "--no-dev")
    assert lab.installed.items() > {("tools", "1.0"), ("core", "1.0"), ("ours", "1.0"), ("helper", "2.0")}
    assert packages_of(lab)["core"]["editable"]


@pytest.mark.slow
def test_box_that_requires_a_package_of_the_dev_group_gets_its_folder_and_dependencies(lab):
    lab.write(package_files("tools", "tools", ["helper"], version=None))
    lab.edit("tools/pyproject.toml", "[build-system]", '[tool.uv.sources]\nunused.path = "no"\n[build-system]')
    depend_on(lab, [], 'tools.path = "tools"', '[dependency-groups]\ndev = ["tools", "checker"]')
    lab.append('[boxes.b]\npath = "tools"\nrequires = ["tools>=3"]')
    lab("sync", "--no-dev")
    assert lab.python(WHO.format("tools")) == "ours"
    assert set(lab.installed) == {"tools", "helper", "torch", "torchvision"}


@pytest.mark.slow
def test_workspace_with_a_member_that_is_no_package(lab):
    lab.write(package_files("packages/tools", "tools", ["core", "ours"]))
    lab.write(package_files("packages/core", "core", ["lab"]))
    lab.write({"packages/ours/pyproject.toml": project_table("ours", ["helper"], "[tool.uv]\npackage = false")})
    sources = "lab.workspace = true\ntools.workspace = true\ncore.workspace = true\nours.workspace = true"
    depend_on(lab, ["tools"], sources, '[tool.uv.workspace]\nmembers = ["packages/*"]')
    lab("sync")
    assert set(lab.installed) == {"tools", "core", "helper", "torch", "torchvision"}
    assert lab.python("import core; print(core.__file__)") == str(lab.root / "packages/core/src/core.py")


@pytest.mark.slow
def test_override_settles_a_conflict_and_spares_private_packages(lab, index, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")  # so that uv reads pyproject.toml itself, as it does for users
    index.wheel("strict", "1.0", ["helper<2", "tools==9"])
    lab.write(package_files("tools", "tools"))
    depend_on(lab, ["strict"], 'tools.path = "tools"', '[tool.uv]\noverride-dependencies = ["helper>=2", "tools"]')
    lab.append('[boxes.b]\npath = "tools"\nprivate = ["helper==1.0"]')
    lab("sync")
    assert (lab.installed["helper"], lab.installed["tools"]) == ("2.0", "1.0")
    assert [(each["name"], each["version"]) for each in lab.lock["sets"][1]["packages"]] == [("helper", "1.0")]
    index.wheel("helper", "3.0")
    shutil.rmtree(lab.root / ".vendorbox")
    lab("sync", "--locked")
    assert lab.installed["helper"] == "2.0"
    lab.edit("pyproject.toml", "helper>=2", "helper>=3")
    lab("lock", "--check", status=1)


@pytest.fixture
def near_and_far(lab, index):
    """An editable folder in the project, one beside it, and a wheel beside it."""
    beside = lab.root.parent
    for name in ("wheel", "editables", "builder"):
        index.wheel(name, "1.0")
    write_tree(beside, package_files("far", "far", ["helper"], build_requires=["builder"]))
    wheel = write_wheel(beside, "core", "1.0")
    lab.write(package_files("libs/tools", "tools"))
    sources = f"""
        tools = {{ path = "libs/tools", editable = true }}
        far = {{ path = "../far", editable = true }}
        core = {{ path = "../{wheel.name}" }}
    """
    parts = '[project.optional-dependencies]\nplots = ["plotter"]\n[dependency-groups]\ndev = ["checker"]'
    depend_on(lab, ["tools", "far", "core"], sources, parts)
    lab("sync")
    lab.commit()
    return beside


@pytest.mark.slow
def test_snapshot_imports_its_own_copies(lab, near_and_far, tmp_path):
    lab("sync", "--extra", "plots")
    assert "not frozen" not in lab("snapshot", tmp_path / "frozen").stderr
    shutil.rmtree(near_and_far)
    Lab(tmp_path / "frozen")("snapshot", tmp_path / "again")
    for name in ("frozen", "again"):
        snapshot = Lab(tmp_path / name)
        files = snapshot.python("import tools, far, core, plotter; print(tools.__file__); print(far.__file__)")
        assert [line.startswith(str(snapshot.root)) for line in files.splitlines()] == [True, True]
        assert "unchanged" in snapshot("sync", "--locked", "--offline", "--extra", "plots").stdout
        assert snapshot.git("status", "--porcelain") == ""
        shutil.rmtree(snapshot.root)


@pytest.mark.slow
def test_bundle_builds_folders_offline_and_serves_every_extra(lab, near_and_far, index, tmp_path):
    assert "../far is outside the project" in lab("bundle", tmp_path / "all.zip").stderr
    lab("bundle", tmp_path / "lean.zip", "--no-dev")
    index.requests.clear()
    clone = lab.clone(near_and_far / "clone")
    cold = {"UV_CACHE_DIR": str(tmp_path / "cold-uv"), "VENDORBOX_CACHE_DIR": str(tmp_path / "cold")}
    assert "without the group `dev`" in clone("sync", "--from", tmp_path / "lean.zip", status=1, **cold).stderr
    clone("sync", "--from", tmp_path / "all.zip", "--extra", "plots", **cold)
    assert {"tools", "far", "core", "helper", "plotter", "checker"} < set(clone.installed)
    assert index.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["requirements.txt", "pylock.toml", "standalone"])
def test_exports_install_the_folders_and_no_development_tools(lab, near_and_far, bare_python, tmp_path, name):
    folder = lab.root
    if name == "standalone":
        folder, name = tmp_path / "release", "requirements.txt"
        lab("export", "--standalone", folder)
        shutil.rmtree(near_and_far)
        assert not list(folder.glob("libs/**/vendorbox.py"))
    else:
        lab("export", "--format", name, "-o", name)
    assert tmp_path.name not in (folder / name).read_text()
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", bare_python, "-r", name], cwd=folder, check=True)
    code = "import tools, far, core, helper; assert far.WHO == tools.WHO == 'ours'; import checker"
    said = subprocess.run([bare_python, "-c", code], capture_output=True, text=True).stderr
    assert "No module named 'checker'" in said


@pytest.mark.slow
def test_existing_environment_is_told_to_install_from_the_sources(lab, bare_python):
    lab.write(package_files("tools", "tools", ["helper"]))
    entry = '[[tool.uv.index]]\nname = "lab"\nurl = "https://me:s3cret@lab.invalid/simple"\n'
    groups = '[dependency-groups]\ndev = ["checker"]\nplots = ["plotter"]'
    depend_on(lab, ["tools", "ours"], 'tools = { path = "tools", editable = true }\nours.index = "lab"', entry + groups)
    said = lab("sync", "--env", bare_python, "--group", "plots").stderr
    assert [line.partition(f"{bare_python} ")[2] for line in said.splitlines() if "pip install" in line] == [
        f"--no-deps -e '{lab.root}/tools'",
        "--no-deps --index-url https://lab.invalid/simple ours",
        "helper ours plotter torch",
    ]
