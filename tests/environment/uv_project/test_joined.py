"""A project that has joined its uv.lock, from `add` to a colleague's clone."""

import re
import shutil

import pytest

from tests.helpers.lab import Lab, tool_in
from tests.helpers.uv_lab import UvLab, folder_package

USE = "import helper, vendorbox; print(helper.__version__, vendorbox.load('flow', 'net').extra.__version__)"
SOURCES = """
    [dependency-groups]
    dev = ["devtool"]
    [tool.uv.sources]
    labtools = { path = "libs/labtools", editable = true }
"""


@pytest.fixture
def flow(upstream, index):
    """A repo whose one package has a newer release, which wants the newer `helper`."""
    index.wheel("extra", "1.0", ["helper"])
    index.wheel("extra", "2.0", ["helper>=2"])
    return upstream(files={"net.py": "import extra\n", "requirements.txt": "extra\n"})


def test_uv_and_vendorbox_share_one_environment(uv_lab, flow, index, tmp_path):
    index.wheel("devtool", "1.0")
    uv_lab.write(folder_package("libs/labtools", "labtools"))
    uv_lab.begin(["torch", "helper", "labtools"], SOURCES, "-Phelper==1.0", "-Ptorch==2.14.1")
    before = uv_lab.uv_versions
    assert "warning" not in uv_lab("add", flow.url).stderr
    assert uv_lab.uv_versions == before | {"extra": "1.0", "torchvision": "0.29.1"}
    assert "sets" not in uv_lab.lock
    assert not (uv_lab.root / ".vendorbox/envs").exists()
    code = f"import labtools, devtool, sys; print(sys.prefix); {USE}"
    assert uv_lab.python(code) == uv_lab.uv("run", "python", "-c", code) == f"{uv_lab.root / '.venv'}\n1.0 1.0"
    uv_lab.uv("sync", "--locked")
    assert uv_lab.python(USE) == "1.0 1.0"

    index.wheel("rich", "1.0")
    uv_lab.uv("add", "rich")
    assert uv_lab("run", "python", "-c", "import rich").stderr == ""
    assert uv_lab.json("status")["synced"]
    uv_lab.commit()

    colleague = uv_lab.clone(tmp_path / "colleague")
    colleague.uv("run", "--locked", "python", "-c", "import extra, labtools")
    colleague("sync", "--locked")
    assert colleague.uv("run", "python", "-c", USE) == "1.0 1.0"
    assert colleague.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_a_box_leaves_with_its_packages_and_no_others(uv_lab, flow, index):
    index.wheel("byhand", "1.0")
    uv_lab.begin(["torch", "helper"])
    before = uv_lab.read("uv.lock").count("[[package]]")
    uv_lab("add", flow.url)
    uv_lab.uv("pip", "install", "byhand")
    uv_lab("remove", "flow")
    assert set(uv_lab.installed) == {"torch", "helper", "byhand"}
    assert uv_lab.read("uv.lock").count("[[package]]") == before
    uv_lab("sync", "--exact")
    assert "byhand" not in uv_lab.installed


@pytest.mark.slow
def test_a_pin_moves_only_if_it_must_and_a_conflict_changes_nothing(uv_lab, index):
    uv_lab.begin(["torch", "helper"], "", "-Ptorch==2.14.1")
    uv_lab.write({"old/net.py": ""})
    uv_lab("add", "old")
    uv_lab.append('requires = ["helper<2"]')
    assert "does not say so yet" in uv_lab.refuses("sync", "--locked")
    assert "helper moves from 2.0 to 1.0 in uv.lock" in uv_lab("sync").stderr
    assert uv_lab.installed == {"torch": "2.14.1", "torchvision": "0.29.1", "helper": "1.0"}

    uv_lab.uv("add", "helper==1.0")
    uv_lab.edit("vendorbox.toml", "helper<2", "helper>=2")
    error = uv_lab.refuses("sync")
    assert "box `old` requires helper>=2" in error
    assert "`private`" in error


@pytest.mark.slow
def test_drift_between_uvs_files_is_told_and_mended(uv_lab, flow):
    uv_lab.begin(["torch", "helper"], "", "-Phelper==1.0")
    uv_lab("add", flow.url)
    uv_lab.uv("lock", "-Phelper")
    assert "does not match uv.lock" in uv_lab("run", "python", "-c", "").stderr
    assert uv_lab.json("status")["problems"] == ["the environment does not match the lock"]
    uv_lab.edit("pyproject.toml", "'helper'", "'helper<2'")
    assert "uv.lock does not answer pyproject.toml" in uv_lab.refuses("lock", "--check")
    uv_lab("sync")
    assert uv_lab.python(USE) == "1.0 1.0"

    uv_lab.uv("venv", "--clear")
    assert "has not been synced" in uv_lab.refuses("run", "python")
    uv_lab("sync", "--locked")
    assert uv_lab.python(USE) == "1.0 1.0"
    uv_lab.edit("pyproject.toml", "'helper<2'", "'helper'")
    uv_lab("lock", "--upgrade-package", "helper")
    assert uv_lab.uv_versions["helper"] == "2.0"


@pytest.mark.slow
def test_private_and_isolated_packages_are_not_bound_by_the_labs(uv_lab, index):
    index.wheel("old", "1.0", ["helper<2", "shared", "labtools"])
    index.wheel("labtools", "9.0", files={"labtools.py": "WHO = 'a stranger'\n"})
    for name, version in (("shared", "1.0"), ("shared", "2.0"), ("rich", "1.0"), ("devtool", "1.0")):
        index.wheel(name, version)
    code = "import helper, labtools\nWHO = helper.__version__, labtools.WHO\n"
    uv_lab.write({**folder_package("libs/labtools", "labtools"), "a/net.py": code, "b/net.py": "import helper"})
    bounds = '    [tool.uv]\n    constraint-dependencies = ["helper>=2"]\n'
    uv_lab.begin(["torch", "helper", "shared", "labtools"], SOURCES + bounds, "-Pshared==1.0")
    uv_lab("init")
    uv_lab.append('[boxes.a]\npath = "a"\nprivate = ["old"]\nrequires = ["labtools"]')
    uv_lab.append('[boxes.b]\npath = "b"\ntorch = "==2.14.1"\nisolation = "process"\nrequires = ["helper<2"]')
    uv_lab("sync")
    code = "import helper, vendorbox as v; print(helper.__version__, *v.load('a', 'net').WHO)"
    assert uv_lab.uv("run", "python", "-c", code) == "2.0 1.0 lab"
    assert uv_lab.python("import vendorbox as v; print(v.load('b', 'helper').__version__)") == "1.0"
    assert sorted(each["kind"] for each in uv_lab.lock["sets"]) == ["isolated", "private"]

    uv_lab.uv("add", "rich")
    uv_lab("sync", "--locked")
    uv_lab.uv("lock", "-Pshared")
    assert "the private packages of box `a`" in uv_lab.refuses("sync", "--locked")


@pytest.mark.slow
def test_a_member_of_a_workspace_joins_the_workspaces_lock(uv_lab, flow, tmp_path):
    member = '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.11"\ndependencies = ["torch", "helper"]\n'
    uv_lab.write({"apps/app/pyproject.toml": member})
    uv_lab.begin([], '[tool.uv.workspace]\nmembers = ["apps/*"]\n', "-Phelper==1.0")
    app = UvLab(uv_lab.root / "apps/app")
    elsewhere = {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "venv"), "VENDORBOX_STATE_DIR": str(tmp_path / "state")}
    app("add", flow.url, **elsewhere)
    app.append('constraints = ["helper<3"]')
    app("sync", **elsewhere)
    assert '"helper<3",  # vendorbox in apps/app: box `flow`' in uv_lab.read("pyproject.toml")
    assert app.python(USE, **elsewhere) == "1.0 1.0"
    assert app.uv("run", "python", "-c", USE, UV_PROJECT_ENVIRONMENT=str(tmp_path / "venv")) == "1.0 1.0"
    assert not (uv_lab.root / ".venv").exists()


@pytest.mark.slow
def test_a_project_with_both_locks_is_told_and_can_join(uv_lab, flow, index):
    project = (
        '[project]\nname = "depth"\nversion = "0"\nrequires-python = ">=3.11"\ndependencies = ["torch", "helper"]\n'
    )
    uv_lab.write({"pyproject.toml": project})
    assert "no vendorbox.toml" in uv_lab.refuses("join", status=2)
    uv_lab("add", flow.url)
    assert "uv lock" in uv_lab.refuses("join", status=2)
    uv_lab.uv("lock", "-Ptorch==2.14.1")
    index.wheel("extra", "3.0")
    for command in ("sync", "status", "doctor"):
        assert "torch 2.16.0 (uv.lock: 2.14.1)" in uv_lab(command, status=None).stderr
    assert "through the link" in uv_lab("status").stderr
    assert uv_lab.python(USE) == "2.0 2.0"

    uv_lab("join")
    assert not (uv_lab.root / ".venv").is_symlink()
    assert uv_lab.installed == {"torch": "2.14.1", "torchvision": "0.29.1", "helper": "2.0", "extra": "2.0"}
    assert (uv_lab.root / ".vendorbox/envs/default").exists()
    assert uv_lab.uv("run", "python", "-c", USE) == uv_lab.python(USE) == "2.0 2.0"
    assert uv_lab("sync", "--locked").stderr == ""


@pytest.mark.slow
def test_a_package_with_no_wheel_for_this_machine_is_left_out(uv_lab, upstream, index):
    index.wheel("extra", "1.0")
    index.wheel("winonly", "1.0", tag="py3-none-win_amd64")
    uv_lab.begin(["torch"])
    repo = upstream(files={"net.py": "import extra, winonly\n", "requirements.txt": "extra\nwinonly\n"})
    assert "winonly is left out, since it has no wheel" in uv_lab("add", repo.url, UV_FROZEN="1").stderr
    assert uv_lab.pyproject["dependency-groups"]["vendorbox"] == ["extra", "torchvision"]
    assert "extra" in uv_lab.installed
    assert "winonly" not in uv_lab.uv_versions


@pytest.mark.slow
def test_a_copy_of_a_project_does_not_run_the_originals_package(uv_lab, flow, index, tmp_path):
    index.wheel("devtool", "1.0")
    uv_lab.write(folder_package("libs/labtools", "labtools"))
    uv_lab.begin(["torch", "labtools"], SOURCES)
    uv_lab("add", flow.url)
    copy = UvLab(shutil.copytree(uv_lab.root, tmp_path / "copy", symlinks=True))
    assert "would import its own package from there" in copy.refuses("run", "python")
    copy("sync", "--locked")
    assert copy.python("import labtools; print(labtools.__file__)").startswith(str(copy.root))


@pytest.mark.slow
@pytest.mark.index
def test_setuptools_is_told_which_folder_is_the_labs_package(tmp_path, upstream):
    lab = UvLab(tmp_path / "lab")
    lab.write(
        {
            "depth/__init__.py": "",
            "vendorbox.toml": '[project]\nenvironment = "uv"\nexclude = ["torch", "torchvision"]\n',
        }
    )
    lab.begin([], '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n')
    repo = upstream()
    header, key = re.search(r"with (\[.*?\]) and (.*)", lab("add", repo.url, status=1).stderr).groups()
    lab.write({"pyproject.toml": f"{lab.read('pyproject.toml')}{header}\n{key.replace('NAME', 'depth')}\n"})
    lab("add", repo.url)
    assert lab.python("import vendorbox; print(vendorbox.load('flow', 'utils').WHO)") == "flow"


@pytest.mark.slow
def test_a_project_of_the_release_with_both_locks_works_as_it_did(uv_lab, flow, index, release):
    for name in ("devtool", "plots"):
        index.wheel(name, "1.0")
    parts = '[project.optional-dependencies]\nplots = ["plots"]\n[dependency-groups]\ndev = ["devtool"]\n'
    uv_lab.begin(["torch", "helper"], parts, "-Phelper==1.0")
    Lab(uv_lab.root, tool_in(release))("add", flow.url)
    lock = uv_lab.read("vendorbox.lock")
    assert "helper 2.0 (uv.lock: 1.0)" in uv_lab("sync", "--locked").stderr
    uv_lab("sync")
    assert uv_lab.read("vendorbox.lock") == lock
    assert uv_lab.python(USE) == "2.0 2.0"
    assert "the extra `plots` is in uv.lock alone" in uv_lab.refuses("sync", "--extra", "plots")
    uv_lab("join")
    assert uv_lab.python(f"import devtool; {USE}") == "1.0 1.0"
