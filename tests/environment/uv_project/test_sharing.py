"""Snapshots, bundles and exports of a project that has joined its uv.lock."""

import shutil
import subprocess
import tomllib

import pytest

from tests.helpers.index import Server, Shelf
from tests.helpers.native import add_built_box
from tests.helpers.uv_lab import UvLab, folder_package

pytestmark = pytest.mark.slow

USE = "import helper, labtools, inhouse, vendorbox as v; v.load('flow', 'net'); print(helper.__version__, labtools.WHO)"


@pytest.fixture
def joined(uv_lab, upstream, index, tmp_path):
    """It has a package from a folder, one from an index of the lab's own, and a development tool."""
    server = Server(tmp_path / "inhouse")
    Shelf(server.folder).wheel("inhouse", "1.0")
    for name in ("extra", "devtool", "wheel", "editables"):
        index.wheel(name, "1.0")
    index.wheel("inhouse", "1.0", files={"inhouse.py": "raise SystemExit('a stranger')"})
    uv_lab.write(folder_package("libs/labtools", "labtools"))
    rest = f"""
        [dependency-groups]
        dev = ["devtool"]
        [tool.uv.sources]
        labtools = {{ path = "libs/labtools", editable = true }}
        inhouse = {{ index = "lab" }}
        [[tool.uv.index]]
        name = "lab"
        url = "{server.url}"
        explicit = true
    """
    uv_lab.begin(["torch", "helper", "labtools", "inhouse"], rest, "-Phelper==1.0")
    uv_lab("add", upstream(files={"net.py": "import extra\n", "requirements.txt": "extra\n"}).url)
    uv_lab.commit()
    yield uv_lab
    server.stop()


def test_a_snapshot_keeps_its_packages_and_its_code(joined, tmp_path):
    joined("snapshot", tmp_path / "job")
    joined.uv("add", "helper==2.0")
    joined.edit("libs/labtools/labtools.py", "lab", "later")
    assert joined.python(USE) == "2.0 later"
    job = UvLab(tmp_path / "job")
    inherited = {"UV_PROJECT_ENVIRONMENT": str(joined.root / ".venv")}
    ran = job("run", "python", "-c", USE, **inherited)
    assert (ran.stdout, ran.stderr) == ("1.0 lab\n", "")
    assert job.json("status", **inherited)["problems"] == []
    assert job.uv("run", "python", "-c", USE) == "1.0 lab"
    assert joined.python(USE) == "2.0 later"


def test_the_snapshot_of_a_member_runs_without_its_workspace(uv_lab, upstream, tmp_path):
    member = '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.11"\ndependencies = ["torch", "helper"]\n'
    uv_lab.write({"app/pyproject.toml": member})
    uv_lab.begin([], '[tool.uv.workspace]\nmembers = ["app"]\n', "-Phelper==1.0")
    app = UvLab(uv_lab.root / "app")
    app("add", upstream().url)
    app("snapshot", tmp_path / "job")
    app.uv("add", "helper==2.0")
    job = UvLab(tmp_path / "job")
    assert (
        job.python("import helper, vendorbox as v; print(helper.__version__, v.load('flow', 'utils').WHO)")
        == "1.0 flow"
    )
    assert job.json("status")["problems"] == []


@pytest.fixture(params=["../common", "member", "."])
def common(request, uv_lab, upstream):
    """The project `app`, and the folder outside it of its editable package: a neighbour, or part of its workspace."""
    place = request.param
    uv_lab.write(folder_package(place, "common") | {".python-version": "3.11\n"})
    if place == "../common":
        app = uv_lab
        uv_lab.begin(["torch", "common"], f'[tool.uv.sources]\ncommon = {{ path = "{place}", editable = true }}')
    else:
        app = UvLab(uv_lab.root / "app")
        app.write(folder_package(".", "app"))
        app.edit("pyproject.toml", "[build", 'dependencies = ["torch", "common"]\n[build')
        with (app.root / "pyproject.toml").open("a") as file:
            file.write("[tool.uv.sources]\ncommon.workspace = true\n")
        with (uv_lab.root / "pyproject.toml").open("a") as file:
            file.write(f'[tool.uv.workspace]\nmembers = ["app", "{place}"]\n')
        uv_lab.write({".gitignore": "__pycache__\n"})
        uv_lab.git("init", "--quiet")
        uv_lab.uv("lock")
    app("add", upstream().url)
    uv_lab.commit()
    return app, (uv_lab.root / place).resolve()


def test_exports_lead_to_a_package_from_outside(common, tmp_path):
    app, folder = common
    listed = app("export", "--format", "requirements").stdout.splitlines()
    assert [(app.root / line[3:]).resolve() for line in listed if line.startswith("-e ")] == [folder]
    app("export", "--standalone", tmp_path / "release")
    reader = UvLab(tmp_path / "release")
    reader.uv("venv", "--no-project", str(tmp_path / "venv"))
    python = tmp_path / "venv/bin/python"
    reader.uv("pip", "install", "--no-config", "--no-deps", "--python", str(python), "-r", "requirements.txt")
    found = subprocess.check_output([python, "-c", "import common; print(common.__file__)"], cwd=tmp_path, text=True)
    assert found.startswith(str(reader.root))


def test_a_bundle_serves_a_package_from_outside(common, uv_lab, index, tmp_path, monkeypatch):
    app, _ = common
    for name in ("wheel", "editables"):
        index.wheel(name, "1.0")
    app("bundle", tmp_path / "all.zip")
    node = UvLab(uv_lab.clone(tmp_path / "node").root / app.root.relative_to(uv_lab.root))
    shutil.rmtree(index.folder)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty"))
    node("sync", "--from", tmp_path / "all.zip")
    assert node.python("import common; print(common.WHO)") == "lab"


def test_a_snapshot_has_its_own_copy_of_a_package_from_outside(common, tmp_path):
    app, folder = common
    assert "not frozen" not in app("snapshot", tmp_path / "jobs/first").stderr
    (folder / "common.py").write_text("WHO = 'later'\n")
    use = "import common, vendorbox; vendorbox.load('flow', 'utils'); print(common.WHO)"
    assert app.python(use) == "later"
    job = UvLab(tmp_path / "jobs/first")
    ran = job("run", "python", "-c", use)
    assert (ran.stdout, ran.stderr) == ("lab\n", "")
    assert job.json("status")["problems"] == []
    assert job.json("smoke")["results"][0]["status"] == "passed"
    job("snapshot", tmp_path / "jobs/second")
    shutil.rmtree(job.root)
    assert UvLab(tmp_path / "jobs/second").python(use) == "lab"


def test_a_bundle_serves_a_machine_with_no_index(joined, index, tmp_path, monkeypatch):
    joined("bundle", tmp_path / "all.zip")
    joined("bundle", tmp_path / "lean.zip", "--no-dev")
    node = joined.clone(tmp_path / "node")
    shutil.rmtree(index.folder)
    shutil.rmtree(tmp_path / "upstream")
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.setenv("UV_OFFLINE", "1")
    for name in ("UV_CACHE_DIR", "VENDORBOX_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "empty" / name))
    assert "lacks devtool 1.0" in node.refuses("sync", "--from", tmp_path / "lean.zip")
    node("sync", "--from", tmp_path / "all.zip")
    assert node.python(USE) == node.uv("run", "--frozen", "python", "-c", USE) == "1.0 lab"
    assert "unchanged" in node("sync", "--from", tmp_path / "all.zip").stdout
    assert node.git("status", "--porcelain") == ""


def test_exports_have_uvs_versions_and_no_development_tools(joined, tmp_path):
    pylock = tomllib.loads(joined("export", "--format", "pylock").stdout)
    versions = {each["name"]: each.get("version") for each in pylock["packages"]}
    assert versions == {name: joined.uv_versions[name] for name in versions} | {"labtools": None}
    assert versions.keys() == joined.uv_versions.keys() - {"depth", "devtool"}
    assert "devtool==1.0" in joined("export", "--format", "requirements", "--group", "dev").stdout

    joined("export", "--standalone", tmp_path / "release")
    reader = UvLab(tmp_path / "release")
    reader.uv("venv", "--no-project", str(tmp_path / "venv"))
    python = tmp_path / "venv/bin/python"
    reader.uv("pip", "install", "--no-config", "--no-deps", "--python", str(python), "-r", "requirements.txt")
    assert subprocess.check_output([python, "-c", USE], cwd=reader.root, text=True) == "1.0 lab\n"


ALL_KINDS = """
    import helper, vendorbox as v
    built = v.load("ops", "layers._C:answer")()
    print(built, v.load("old", "net:WHO"), v.load("apart", "net:who")(), helper.__version__)
"""


@pytest.fixture(params=[".", "app"])
def with_all_kinds(request, uv_lab):
    """A project, alone or in a workspace, with a box that is built, one with a private package and an isolated one."""
    app = UvLab(uv_lab.root / request.param)
    if request.param == ".":
        uv_lab.begin(["torch", "helper"])
    else:
        app.write({"pyproject.toml": '[project]\nname = "app"\nversion = "0"\ndependencies = ["torch", "helper"]\n'})
        uv_lab.begin([], '[tool.uv.workspace]\nmembers = ["app"]\n')
    app("init")
    add_built_box(app, answer=7)
    net = "import helper\nWHO = helper.__version__\ndef who():\n    return WHO\n"
    app.write({"old/net.py": net, "apart/net.py": net})
    app.append('[boxes.old]\npath = "old"\nprivate = ["helper<2"]')
    app.append('[boxes.apart]\npath = "apart"\ntorch = "==2.14.1"\nisolation = "process"\nrequires = ["helper<2"]')
    app("sync")
    uv_lab.commit()
    assert app.python(ALL_KINDS) == "7 1.0 1.0 2.0"
    return app


def test_a_snapshot_has_builds_private_packages_and_isolated_boxes(with_all_kinds, uv_lab, index, tmp_path):
    with_all_kinds("snapshot", tmp_path / "job")
    shutil.rmtree(uv_lab.root)
    index.requests.clear()
    job = UvLab(tmp_path / "job")
    assert job.json("status")["problems"] == []
    assert job.python(ALL_KINDS) == "7 1.0 1.0 2.0"
    assert job.json("smoke", "old")["results"][0]["status"] == "passed"
    assert index.requests == []


def test_a_bundle_has_builds_private_packages_and_isolated_boxes(with_all_kinds, uv_lab, index, tmp_path, monkeypatch):
    with_all_kinds("bundle", tmp_path / "all.zip")
    node = UvLab(uv_lab.clone(tmp_path / "node").root / with_all_kinds.root.relative_to(uv_lab.root))
    shutil.rmtree(index.folder)
    for name in ("UV_CACHE_DIR", "VENDORBOX_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "empty" / name))
    node("sync", "--from", tmp_path / "all.zip")
    assert node.python(ALL_KINDS) == "7 1.0 1.0 2.0"
