"""A build that compiles nothing until it is asked to."""

import pytest

from tests.helpers.native import GPU_TARGET, answer_of, module_source, wrapped_compiler
from vendorbox.engine.deferred_builds import deferred_build_behind
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.paths import Project

pytestmark = [pytest.mark.torch, pytest.mark.slow]

SETUP = """
from setuptools import Extension, setup
setup(ext_modules=[Extension("ops._ext", ["ext.cpp"]), Extension("ops._kernels", ["kernels.cu"])])
"""
BOXES = """
[boxes.flow]
path = "flow"
needs = ["ops"]

[boxes.ops]
path = "ops"
brought-along = true
build = { setup = "setup.py", deferred = true }
"""
GUARDED = "try:\n    from ops._ext import answer\nexcept ImportError:\n    answer = lambda: 'the fallback'"


@pytest.fixture
def lab(with_torch):
    files = {"setup.py": SETUP, "ext.cpp": module_source("_ext", 7), "kernels.cu": "", "ops/__init__.py": ""}
    with_torch.write({f"ops/{name}": text for name, text in files.items()} | {"flow/net.py": GUARDED})
    with_torch.append(BOXES)
    return with_torch


def failure_of(lab, name, **variables):
    code = f"import vendorbox; vendorbox.load('flow', {name!r})()"
    return lab("run", "python", "-c", code, status=1, **variables).stderr


def test_it_imports_unbuilt_and_the_first_call_names_the_box(lab, tmp_path):
    broken = wrapped_compiler(tmp_path / "bin", 'case "$*" in *ext.cpp*) exit 1;; esac')
    assert "yields no binary" not in lab("sync", CXX=broken).stderr
    manifest = Project(lab.root).read_manifest()
    failure = failure_of(lab, "net:answer", CXX=broken)
    assert "the extension ops._ext is not built" in failure
    assert deferred_build_behind(failure, manifest, "flow") == "ops"
    assert deferred_build_behind(failure_of(lab, "ops._kernels:answer", CXX=broken), manifest, "flow") is None

    text = ManifestText(manifest.text)
    text.stop_deferring("ops")
    lab.write({"vendorbox.toml": str(text)})
    lab("sync")
    assert answer_of(lab, "flow", "net") == "7"


def test_kernels_are_deferred_for_a_gpu_without_nvcc(lab):
    lab.append(GPU_TARGET)
    lab("sync", "--offline", VENDORBOX_TARGET="cluster")
    assert "deferred, in box `ops`" in failure_of(lab, "ops._kernels:answer", VENDORBOX_TARGET="cluster")


def test_a_check_that_misses_a_library_of_operators_names_the_box(lab):
    loader = "import glob\nif not glob.glob('_ops*'):\n    raise ImportError('no _ops')\ntorch.ops.load_library('_ops')"
    lab.write({"ops/ops/loader.py": loader, "ops/ops/pictures.py": "raise ImportError('install a decoder')"})
    lab.write({"flow/net.py": "import ops.loader", "ops/setup.py": "raise SystemExit('no compiler')"})
    assert "its extensions are not known" in lab("sync").stderr
    (result,) = lab.json("smoke", status=1)["results"]
    assert result["cause"] == "extension-not-built"
    assert "Box `ops` is not compiled yet" in result["hint"]
    assert deferred_build_behind(failure_of(lab, "ops.pictures:x"), Project(lab.root).read_manifest(), "flow") is None
