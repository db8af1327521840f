"""nvcc is real here. The kernels use no torch, so each takes a second or two."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers.files import write_tree
from tests.helpers.native import GPU_TARGET, add_built_box, answer_of, wrapped_compiler
from tests.helpers.requirements import skip_without
from vendorbox.errors import VendorboxError
from vendorbox.native import cuda
from vendorbox.runtime.native.compiling import Compiler
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.store import Store

pytestmark = pytest.mark.index  # for nvcc and cuobjdump, where the machine has none

KERNEL = "__global__ void fill(float* x) { *x = 1; }\nvoid launch(float* x) { fill<<<1, 1>>>(x); }\n"


@pytest.fixture
def cluster(plain, bare_python, monkeypatch):
    (packages,) = bare_python.parents[1].glob("lib/*/site-packages")
    write_tree(packages, {"torch/version.py": "__version__ = '2.14.1+cu130'\ncuda = '13.0'\n"})
    monkeypatch.setenv("VENDORBOX_TARGET", "cluster")
    plain.append(GPU_TARGET)
    build = (
        '{ module = "layers._C", sources = ["csrc/*.cpp"], cuda = { sources = ["csrc/*.cu"], flags = ["-DGPU=3"] } }'
    )
    add_built_box(plain, answer="GPU", build=build)
    plain.write({"ops/csrc/kernel.cu": KERNEL})
    return plain


@pytest.mark.slow
def test_kernels_are_for_the_targets_cards_and_follow_them(cluster):
    assert "for torch 2.14.1+cu130 and sm_80, sm_90" in cluster("sync").stderr
    assert answer_of(cluster) == "3"
    (library,) = cluster.root.glob(".vendorbox/builds/*/ops/layers/*.so")
    toolchain = cuda.cuda_toolchain("13.0", ["8.9"], [], offline=False)
    with pytest.raises(VendorboxError, match=r"no kernels for compute capability 8\.9"):
        cuda.require_kernels(library, toolchain, offline=False)
    cluster.edit("vendorbox.toml", '"H100"', '"L40S"')
    said = cluster("sync").stderr
    assert ("kernel.cu" in said, "module.cpp" in said) == (True, False)
    cuda.require_kernels(library, toolchain, offline=False)


def test_kernels_that_cannot_be_looked_at_get_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty"))
    toolchain = SimpleNamespace(cuda_home=tmp_path, architectures=["9.0"])
    cuda.require_kernels(tmp_path / "ops.so", toolchain, offline=True)
    assert "there is no cuobjdump, so the built kernels are not checked" in caplog.text


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("texture<float, 1> image;", "texture objects"),
        ("__device__ double atomicAdd(double* place, double value) { return 0; }", "Delete that function"),
    ],
)
def test_what_headers_cannot_mend_says_what_to_do(cluster, source, advice):
    cluster.write({"ops/csrc/kernel.cu": source})
    error = cluster.json("sync", status=1)["error"]
    assert error["cause"] == "removed-cpp-api"
    assert advice in error["hint"]


def test_a_host_compiler_that_nvcc_refuses_is_named_before_the_build(cluster, tmp_path):
    done = cluster("sync", status=1, CXX=wrapped_compiler(tmp_path / "bin", 'set -- -U__GNUC__ -D__GNUC__=99 "$@"'))
    assert "refuses the host compiler" in done.stderr
    assert "unsupported GNU version" in done.stderr
    assert "compiling" not in done.stderr


def test_with_no_kernels_to_build_a_useless_nvcc_is_no_obstacle(cluster):
    cluster.edit("vendorbox.toml", '"H100"', '"V100"')
    cluster.edit("vendorbox.toml", 'cuda = { sources = ["csrc/*.cu"], flags = ["-DGPU=3"] }', 'flags = ["-DGPU=0"]')
    cluster("sync")
    assert answer_of(cluster) == "0"


def test_a_card_that_nvcc_has_dropped(cluster):
    cluster.edit("vendorbox.toml", '"H100"', '"V100"')
    assert "cannot compile for compute capability 7.0" in cluster("sync", status=1).stderr


def test_an_nvcc_of_another_major_version_is_never_used(tmp_path, monkeypatch):
    os.chmod(write_tree(tmp_path, {"bin/nvcc": "#!/bin/sh\necho release 12.4"}) / "bin/nvcc", 0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(VendorboxError, match=r"needs nvcc 9, and there is none \(.*nvcc is 12\.4") as refusal:
        cuda.cuda_toolchain("9.2", ["7.0"], [], offline=True)
    assert refusal.value.cause == "nvcc-version-mismatch"


@pytest.mark.slow
@pytest.mark.parametrize(("version", "card", "place"), [("13.0", "9.0", "data"), ("12.6", "7.0", "cache")])
def test_a_toolkit_is_installed_into_the_cache_unless_imports_need_it(tmp_path, monkeypatch, version, card, place):
    if version < "13" and not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        skip_without("micromamba", "CUDA 12 comes from conda-forge")
    monkeypatch.setattr(cuda, "_places", lambda *_: [])
    toolchain = cuda.cuda_toolchain(version, [card], sys.path, offline=False, lasting=place == "data")
    assert Path(toolchain.cuda_home).is_relative_to(tmp_path / place)
    top = str(write_tree(tmp_path / "box", {"kernel.cu": "#include <thrust/pair.h>\n" + KERNEL}))
    compiler = Compiler("box", top, toolchain, Store(str(tmp_path / "cache")), str(tmp_path / "log"), print)
    (library,) = compiler.build([Extension("kernel", top, ["kernel.cu"], uses_torch=False)])
    cuda.require_kernels(Path(library), toolchain, offline=False)
    assert cuda.cuda_toolchain(version, [card], sys.path, offline=True) == toolchain
