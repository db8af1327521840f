import hashlib
import json
import shutil
import subprocess
import zipfile

import pytest

from tests.helpers import pythons
from tests.helpers.files import git
from tests.helpers.lab import TOOL
from tests.helpers.native import add_built_box, answer_of
from tests.helpers.requirements import do_without

# A build backend with no needs of its own. It packs the folder's one module.
BACKEND = """
import glob, os, zipfile
def build_wheel(folder, *_, **__):
    (module,) = glob.glob("only_*.py")
    name, info = module[:-3], f"{module[:-3]}-1.0.dist-info"
    with zipfile.ZipFile(os.path.join(folder, f"{name}-1.0-py3-none-any.whl"), "w") as wheel:
        wheel.write(module)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{name}-1.0-py3-none-any.whl"
build_editable = build_wheel
"""
PYPROJECT = '[build-system]\nrequires = ["backend"]\nbuild-backend = "backend"\n[project]\nname = "{}"\nversion = "1.0"'


def without_network(lab, *arguments):
    if subprocess.run(["unshare", "--net", "--map-root-user", "true"], capture_output=True).returncode:
        do_without("namespaces", "this machine allows no network namespace")
        return lab(*arguments)  # the servers that were stopped must do
    done = subprocess.run(["unshare", "--net", "--map-root-user", *TOOL, *arguments], cwd=lab.root, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done


def test_a_clone_syncs_with_empty_caches_no_upstream_no_network_and_no_compiler(
    lab, index, server, upstream, tmp_path, monkeypatch
):
    git(lab.root, "config", "--global", "protocol.file.allow", "always")
    repo = upstream(files={"utils.py": "import timm, only_sdist, only_git, only_lab\nfrom third import deep"})
    repo.add_submodule(upstream("inner", {"deep.py": "D = 1"}), "third")
    package = upstream("package", {"pyproject.toml": PYPROJECT.format("only_git"), "only_git.py": ""})
    for name in ("timm", "wheel", "editables", "released"):
        index.wheel(name, "1.0")
    index.wheel("backend", "1.0", files={"backend.py": BACKEND})
    index.wheel("timm", "1.0", tag="cp27-cp27m-win32")
    index.sdist("only-sdist", "1.0", {"pyproject.toml": PYPROJECT.format("only_sdist"), "only_sdist.py": ""})
    (server.folder / "w.pth").write_text("weights")
    lab("add", "pypi:released==1.0")
    lab.write({"pyproject.toml": PYPROJECT.format("only_lab"), "only_lab.py": ""})
    lab.append(f"""
        [boxes.flow]
        git = "{repo.url}"
        requires = ["only-sdist", "only-git @ git+{package.url}"]
        private = ["timm"]
        files.w = {{ url = "{server.url}/w.pth", sha256 = "{hashlib.sha256(b"weights").hexdigest()}", to = "w.pth" }}
    """)
    add_built_box(lab, answer=7)
    if not pythons.other_python("3.7"):
        pythons.missing("there is no Python 3.7")
    index.wheel("torch", "1.3.1")
    lab.append('[boxes.old]\npath = "ops"\nisolation = "process"\ntorch = "==1.3.1"\nexclude = ["torchvision"]')
    lab("sync")
    lab.commit()
    lab.write({"ops/stray.txt": "which the clone will lack"})
    lab("sync")
    assert lab.json("bundle", tmp_path / "lab.zip")["builds"] == 1

    clone = lab.clone(tmp_path / "node")
    for folder in ("upstream", "cache", "uv-cache", "index", "served"):
        shutil.rmtree(tmp_path / folder)
    monkeypatch.setenv("CXX", "no-compiler")
    without_network(clone, "sync", "--from", tmp_path / "lab.zip")
    code = "import vendorbox as v; print(v.load('flow', 'utils:deep').D, v.box('flow').file('w').read_text())"
    assert (clone.python(code), answer_of(clone)) == ("1 weights", "7")
    assert clone.json("status")["synced"]
    assert clone.git("status", "--porcelain") == ""


@pytest.fixture
def bundled(lab, flow, tmp_path):
    lab("target", "add", "cluster", "--gpu", "H100", "--driver", "580.65.06")
    lab.commit()
    lab("bundle", tmp_path / "lab.zip", "--target", "default")
    shutil.rmtree(tmp_path / "cache")
    return lab.clone(tmp_path / "node"), tmp_path / "lab.zip"


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["bundle.json"])
    change(members, index, next(name for name in members if name.endswith(".whl")))
    with zipfile.ZipFile(copy := file.with_name("changed.zip"), "w") as archive:
        for name, data in {**members, "bundle.json": json.dumps(index)}.items():
            archive.writestr(name, data)
    return copy


def test_a_bad_bundle_is_refused_and_changes_nothing(bundled, tmp_path):
    node, file = bundled
    data = file.read_bytes()

    def with_hash(members, index, name):
        members[name], index["members"][name] = b"x", hashlib.sha256(b"x").hexdigest()

    changes = {
        "has the wrong hash": lambda members, index, wheel: members.update({wheel: b"x"}),
        "lacks the locked torch": with_hash,
        "disagree": lambda members, index, wheel: members.pop(wheel),
        "would escape": lambda members, index, wheel: with_hash(members, index, "files/../../../../escaped"),
        "upgrade vendorbox": lambda members, index, wheel: index.update(version=99),
        "no bundle": lambda members, index, wheel: index.clear(),
    }
    for said, change in changes.items():
        assert said in node.refuses("sync", "--from", rewritten(file, change))
    place = data.index(b"# v2 git bundle")
    for damaged in (data[:-10], data[: len(data) // 2], b"", data[:place] + b"!" + data[place + 1 :]):
        (tmp_path / "damaged.zip").write_bytes(damaged)
        assert "cut off, damaged" in node.refuses("sync", "--from", tmp_path / "damaged.zip")
    assert "made for target `default`" in node.refuses("sync", "--from", file, "--target", "cluster")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not list(tmp_path.rglob("escaped"))
    node.append('[boxes.more]\npath = "external"')
    node("lock", "--offline")
    assert "another lock" in node.refuses("sync", "--from", file)


def test_it_overwrites_only_a_bundle(bundled, lab):
    lab("bundle", bundled[1], "--target", "cluster")
    assert "is not a bundle" in lab.refuses("bundle", "vendorbox.lock", status=2)


def test_with_an_existing_environment_it_holds_the_sources(plain, upstream, tmp_path):
    plain("add", upstream().url)
    plain.commit()
    plain("bundle", tmp_path / "lab.zip")
    for folder in ("upstream", "cache"):
        shutil.rmtree(tmp_path / folder)
    node = plain.clone(tmp_path / "node")
    node("sync", "--from", tmp_path / "lab.zip")
    assert node.python("import vendorbox; print(vendorbox.load('flow', 'utils:WHO'))") == "flow"
