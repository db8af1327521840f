import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.helpers.busy_lab import SEEN, make_busy
from tests.helpers.files import write_tree
from tests.helpers.index import write_wheel
from tests.helpers.installers import Reader
from tests.helpers.lab import Lab
from tests.helpers.native import add_built_box, answer_of
from tests.helpers.requirements import skip_without
from vendorbox.runtime.layout import SHIM

PROVENANCE = "import json, vendorbox; print(json.dumps(vendorbox.provenance()['boxes']))"
EDITABLE = """
    import os, shutil, zipfile
    def build_editable(folder, *others, **more):
        wheel = shutil.copy("ours-1.0-py3-none-any.whl", folder)
        with zipfile.ZipFile(wheel) as old:
            members = {name: old.read(name) for name in old.namelist()}
        with zipfile.ZipFile(wheel, "w") as new:
            for name, data in {**members, "ours.pth": os.path.abspath("src")}.items():
                new.writestr(name, data)
        return os.path.basename(wheel)
"""
PYPROJECT = """
    [project]
    name = "ours"
    version = "1.0"
    [build-system]
    requires = []
    build-backend = "backend"
    backend-path = ["."]
"""


def in_torch(lab, name):
    return next(lab.root.glob(f".vendorbox/envs/default/lib/*/site-packages/torch/{name}"))


def test_nothing_that_happens_in_the_project_reaches_the_job(lab, index, upstream, tmp_path):
    flow = make_busy(lab, index, upstream)
    lab.write({"external/flow/note.py": "", "new.py": "WHO = 'not committed'"})
    lab("sync")
    before, head, status = lab.python(PROVENANCE), lab.git("rev-parse", "HEAD"), lab.git("status", "--porcelain")

    report = lab.json("snapshot", "jobs/first")
    job = Lab(lab.root / "jobs/first")
    assert (report["linked"], report["targets"], report["warnings"]) == (["data"], ["default"], [])
    assert lab.git("status", "--porcelain") == status
    lab("snapshot", "jobs/second")
    assert not (lab.root / "jobs/second/jobs/first").exists()

    flow.commit({"utils.py": "WHO = 'newer'\n", "a.bin": "y"})
    index.wheel("helper", "2.0")
    lab.write({"mine.py": "WHO = 'edited'", "new.py": "", "local.py": "", "../common/utils.py": "WHO = 'edited'"})
    lab.edit("patches/flow/01.patch", "patched", "again")
    lab("lock", "--upgrade")
    lab("update", "--force")
    assert lab("run", "train.py").stdout == "edited 2.0 again 0.3 Mapping w w s newer released edited\n"
    lab.commit()
    lab("remove", "flow", "released", "--force")
    lab("remove", "--package", "helper")

    assert job("run", "train.py").stdout.strip() == SEEN
    assert (
        job.python("import local, new; print(new.WHO, local.TOKEN, open('data/a.txt').read())")
        == "not committed 1 data"
    )
    assert job.python("import vendorbox; print((vendorbox.box('flow').path / 'a.bin').stat().st_size)") == str(5 << 20)
    assert json.loads(job.python(PROVENANCE))["flow"] == json.loads(before)["flow"]
    assert job.git("rev-parse", "HEAD") == head
    assert job.json("status")["synced"]
    by_path = subprocess.check_output([job.root / ".venv/bin/python", job.root / "train.py"], cwd=lab.root, text=True)
    assert by_path.strip() == SEEN

    moved = Lab(shutil.move(job.root, tmp_path / "moved"))
    shutil.rmtree(lab.root)
    assert moved("run", "train.py").stdout.strip() == SEEN


def test_labs_own_package_and_a_state_kept_elsewhere(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORBOX_STATE_DIR", str(tmp_path / "scratch"))
    lab.write({"pyproject.toml": PYPROJECT, "backend.py": EDITABLE, "src/ours.py": "WHO = 'then'"})
    lab.write({"vendorbox.toml": '[boxes.a]\npath = "a"\npatches = ["a.patch"]\n', "a/big.bin": "x" * (5 << 20)})
    lab.write({"a.patch": "--- /dev/null\n+++ b/net.py\n@@ -0,0 +1 @@\n+WHO = 'a'\n"})
    (lab.root / "a/lib.py").symlink_to(lab.root / "src/ours.py")
    write_wheel(lab.root, "ours", "1.0", files={"ours.pth": ""})
    lab("sync")

    (state,) = lab.json("snapshot", tmp_path / "job")["also_uses"]
    lab.write({"src/ours.py": "WHO = 'now'", "a/big.bin": ""})
    job = Lab(tmp_path / "job")
    code = """
        import ours, vendorbox
        print(ours.WHO, vendorbox.load("a", "lib:WHO"), (vendorbox.box("a").path / "big.bin").stat().st_size)
    """
    assert job.python(code) == f"then then {5 << 20}"
    assert (job.json("status")["synced"], job.states) == (True, {"a": "ok"})

    shutil.rmtree(job.root)
    assert state in lab.refuses("snapshot", job.root, status=2)


def test_another_file_system_gets_no_copy_of_the_packages(lab, index, upstream):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == lab.root.stat().st_dev:
        skip_without("second-file-system", "there is no second file system")
    index.wheel("torch", "2.16.0", files={"torch/__init__.py": "", "torch/libtorch.so": "\0" * (2 << 20)})
    lab("add", upstream().url)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        (pool,) = lab.json("snapshot", other)["also_uses"]
        job = Lab(Path(other))
        assert in_torch(job, "libtorch.so").samefile(in_torch(lab, "libtorch.so"))
        shutil.rmtree(lab.root / ".vendorbox/envs")
        assert job.python("import torch, vendorbox; print(vendorbox.load('flow', 'utils:WHO'))") == "flow"
        assert Path(pool).is_relative_to(lab.root)


def test_built_extension_for_an_environment_of_the_users_own(tmp_path, bare_python):
    lab = Lab(tmp_path / "lab")
    add_built_box(lab, answer=4)
    lab("sync", "--env", bare_python)
    assert "packages are not frozen" in lab("snapshot", tmp_path / "job").stderr
    shutil.rmtree(lab.root)
    assert answer_of(Lab(tmp_path / "job"), VENDORBOX_ENV=str(bare_python)) == "4"


def test_box_that_is_being_edited_goes_along_as_it_stands(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORBOX_STATE_DIR", str(tmp_path / "scratch"))
    add_built_box(lab, answer=4)
    lab("sync")
    lab("edit", "ops")
    lab.write({"ops/extra.py": "from layers import _C\ndef answer():\n    return _C.answer() + 1"})
    lab("snapshot", tmp_path / "job")
    lab("export", "--standalone", tmp_path / "release")
    shutil.rmtree((lab.root / ".venv").resolve().parents[1])
    shutil.rmtree(lab.root)

    assert answer_of(Lab(tmp_path / "job"), module="extra") == "5"
    code = "import vendorbox; print(vendorbox.load('ops', 'extra:answer')())"
    assert Reader(tmp_path / "reader", "uv").run("-c", code, cwd=tmp_path / "release") == "5"


def test_isolated_box_is_frozen_with_its_environment_and_refused_in_a_release(lab, tmp_path):
    lab.write({"old/report.py": "import torch; print(torch.__version__)"})
    lab.append('[boxes.old]\npath = "old"\nisolation = "process"\ntorch = "==2.14.1"')
    lab("sync")
    lab("snapshot", tmp_path / "job")
    assert "environment of its own" in lab("export", "--standalone", tmp_path / "release").stderr
    shutil.rmtree(lab.root)

    job, reader = Lab(tmp_path / "job"), Reader(tmp_path / "reader", "uv")
    assert job("run", "--box", "old", "report.py").stdout == "2.14.1\n"
    assert job.json("status")["synced"]
    refusal = reader.run("-c", "import vendorbox; vendorbox.use('old')", cwd=tmp_path / "release", status=1)
    assert "box `old` needs an environment of its own" in refusal


def test_bad_input(lab, flow, tmp_path):
    write_tree(tmp_path / "full", {"mine.txt": "mine"})
    for command in (["snapshot"], ["export", "--standalone"]):
        assert "not an empty folder" in lab.refuses(*command, tmp_path / "full", status=2)
        assert "not an empty folder" in lab.refuses(*command, "vendorbox.toml", status=2)
        assert "to be copied" in lab.refuses(*command, "external/flow/job", status=2)
    assert os.listdir(tmp_path / "full") == ["mine.txt"]
    lab.append('[boxes.late]\npath = "external"')
    assert "vendorbox sync" in lab.refuses("snapshot", "job")
    assert "stale" in lab.refuses("export", "--standalone", "release")


@pytest.mark.slow
def test_a_job_is_kept_from_what_is_not_frozen(plain, pinned, bare_python, tmp_path):
    (site,) = bare_python.parents[1].glob("lib/*/site-packages")
    for name, folder in (("theirs", tmp_path / "theirs"), ("mine", plain.root)):
        origin = json.dumps({"url": folder.as_uri(), "dir_info": {"editable": True}})
        metadata = f"Name: {name}\nVersion: 1.0"
        write_tree(site / f"{name}-1.0.dist-info", {"direct_url.json": origin, "METADATA": metadata})
        write_tree(folder, {f"src/{name}/__init__.py": "V = 1"})
        (site / f"{name}.pth").write_text(f"import sys; sys.path.append({str(folder / 'src')!a})")
    plain.write({"lib/helper.py": "V = 1"})
    plain("snapshot", tmp_path / "job")
    job = Lab(tmp_path / "job")
    plain.write({"lib/helper.py": "V = 2", "src/mine/__init__.py": "V = 2", "external/flow/utils.py": "WHO = 'new'"})
    code = "import helper, mine, vendorbox; print(helper.V, mine.V, vendorbox.load('flow', 'utils:WHO'))"
    inherited = {"VENDORBOX_PROJECT": str(plain.root), "PYTHONPATH": str(plain.root / "lib")}
    assert job.python(code, **inherited) == "1 1 flow"
    for name, value in inherited.items():
        variables = os.environ | {name: value}
        variables["PYTHONPATH"] = os.pathsep.join([SHIM, variables.get("PYTHONPATH", "lib")])
        done = subprocess.run([bare_python, "-c", code], cwd=job.root, env=variables, capture_output=True, text=True)
        assert f"BoxError: {name}" in done.stderr

    variables = os.environ | {"PYTHONPATH": os.pathsep.join([SHIM, "lib"])}
    done = subprocess.run([bare_python, "-c", code], cwd=job.root, env=variables, capture_output=True, text=True)
    assert "put that folder on PYTHONPATH" in done.stderr

    def refusal():
        return job("run", "python", "-c", code, status=1, **inherited).stderr

    write_tree(tmp_path / "theirs", {"src/theirs/__init__.py": "V = 2"})
    assert "theirs has changed" in refusal()
    (site / "theirs-1.0.dist-info").rename(site / "theirs-2.0.dist-info")
    assert "theirs-1.0 is no longer installed" in refusal()
