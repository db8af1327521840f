"""Dependencies that uv must not simply install: packages tied to torch, wheels for another torch, and git repos."""

import os
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.helpers.native import GPU_TARGET, NET
from tests.helpers.nvidia import A100
from vendorbox.engine.change import changing
from vendorbox.engine.onboarding.git_dependencies import git_dependency
from vendorbox.engine.onboarding.needed_boxes import add_needed_box, becomes_a_box, torch_it_was_made_for
from vendorbox.engine.options import Options
from vendorbox.project.paths import Project

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import CppExtension
setup(ext_modules=[CppExtension("ops._C", ["ops.cpp"])])
"""
ON_REQUEST = SETUP.replace("setup(ext", 'if os.getenv("BUILD_CUDA_EXTENSIONS", "0") == "1":\n    setup(ext')
COMPILED = "py3-none-manylinux1_x86_64"
LINKED = "_ZN3c106detail14torchCheckFailEPKcS2_jS2_"


def boxes(lab):
    return tomllib.loads(lab.read("vendorbox.toml"))["boxes"]


def publish(index, name, version, code="", setup=SETUP, module=None):
    module = module or name.replace("-", "_")
    files = {"setup.py": setup, "ops.cpp": "", f"{module}/__init__.py": code, f"{module}/plots.py": "import seaborn"}
    index.sdist(name, version, {**files, "PKG-INFO": f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"})


def model(upstream, imports, requirements="", name="flow"):
    return upstream(name, {"net.py": f"{imports}\n{NET}", "requirements.txt": requirements}).url


@pytest.fixture
def forge(tmp_path):
    """The address at which git finds the upstream repos."""
    with Path(os.environ["GIT_CONFIG_GLOBAL"]).open("a") as config:
        config.write(f'\n[url "{(tmp_path / "upstream").as_uri()}/"]\ninsteadOf = https://forge.invalid/lab/\n')
    return "https://forge.invalid/lab"


def test_a_package_tied_to_torch_becomes_a_box_at_the_stated_release(lab, index, upstream):
    index.wheel("scipy", "1.0")
    for version in ("1.0", "1.1", "2.0"):
        publish(index, "torch-scatter", version)
    publish(index, "torch-sparse", "0.6", "import scipy, torch_scatter")
    url = model(upstream, "import torch_scatter, torch_sparse", "torch-scatter>=1.0,<2\ntorch-sparse==0.6+pt113")
    assert lab.json("add", url, "--no-sync")["added"] == ["flow", "torch-scatter", "torch-sparse"]
    assert (boxes(lab)["flow"]["needs"], "requires" in boxes(lab)["flow"]) == (["torch-scatter", "torch-sparse"], False)
    assert boxes(lab)["torch-scatter"]["pypi"] == "torch-scatter==1.1"
    assert boxes(lab)["torch-sparse"] == {
        "pypi": "torch-sparse==0.6",
        "brought-along": True,
        "needs": ["torch-scatter"],
        "build": [{"setup": "setup.py", "deferred": True}],
        "requires": ["scipy"],
    }
    assert sorted(lab.locked_versions) == ["scipy", "torch", "torchvision"]


@pytest.mark.slow
def test_mmcv_1_is_taken_with_its_operators_and_moves_into_a_range(lab, index, upstream):
    for name, version in (("mmcv", "1.5"), ("mmcv", "2.2"), ("mmcv-full", "1.2"), ("mmcv-full", "1.5")):
        publish(index, name, version, module="mmcv")
    index.wheel("scipy", "1.0")
    lab("add", model(upstream, "import mmcv", "mmcv<2"), "--no-sync")
    lab.edit(
        "vendorbox.toml", "brought-along = true", 'brought-along = true\ncures = ["numpy-aliases"]\nstubs = ["cv2"]'
    )
    lab.edit("vendorbox.toml", "deferred = true}]", 'deferred = true, env = { A = "1" }}]\nuncured = ["grid-corners"]')
    assert boxes(lab)["mmcv-full"]["pypi"] == "mmcv-full==1.5"

    def need(box, requirement):
        with changing(Project(lab.root), Options(sync=False)) as change:
            assert becomes_a_box(Requirement(requirement), change)
            assert not becomes_a_box(Requirement("scipy"), change)
            return add_needed_box(change, box, Requirement(requirement), "an assert says so")

    assert need("flow", "mmcv>=1.1,<=1.3") == "mmcv-full"
    moved = boxes(lab)["mmcv-full"]
    assert (moved["pypi"], moved["cures"], moved["stubs"]) == ("mmcv-full==1.2", ["numpy-aliases"], ["cv2"])
    assert (moved["build"][0]["env"], moved["uncured"]) == ({"A": "1"}, ["grid-corners"])
    assert lab.lock["boxes"]["mmcv-full"]["release"] == "1.2"
    lab("add", model(upstream, "import mmcv", name="other"), "--no-sync")
    assert need("other", "mmcv>=2") == "mmcv"
    assert [boxes(lab)[name]["needs"] for name in ("flow", "other")] == [["mmcv-full"], ["mmcv"]]
    lab.edit("vendorbox.toml", "stubs =", "# Ask Ann.\nstubs =")
    assert need("flow", "mmcv==1.5") == "mmcv-full-2"
    assert "# Ask Ann." in lab.read("vendorbox.toml")


@pytest.mark.slow
def test_packages_that_need_each_other_at_releases_that_are_gone_come_once(lab, index, upstream):
    for name, other in (("torch-scatter", "torch-sparse"), ("torch-sparse", "torch-scatter")):
        code = f"import {other.replace('-', '_')}"
        publish(index, name, "1.0", code, setup=SETUP.replace("setup(", f"setup(install_requires=['{other}==9'], "))
    added = lab.json("add", model(upstream, "import torch_scatter"), "--no-sync")["added"]
    assert added == ["flow", "torch-scatter", "torch-sparse"]


@pytest.mark.slow
def test_each_package_of_one_repo_gets_its_root(lab, upstream, forge):
    upstream("mono", {"a/left.py": "WHO = 'left'", "b/right.py": "WHO = 'right'"})
    listing = f"left @ git+{forge}/mono#subdirectory=a\nright @ git+{forge}/mono#subdirectory=b"
    lab("add", upstream("flow", {"m.py": "import left, right", "requirements.txt": listing}).url)
    assert lab.python("import vendorbox; print(vendorbox.load('flow', 'm').right.WHO)") == "right"


@pytest.mark.slow
def test_one_that_holds_the_users_work_is_not_removed_unasked(lab, index, upstream, forge):
    names = ("checked", "edited", "plain")
    for name in names:
        upstream(name, {f"{name}.py": ""})
    listing = "\n".join(f"-e git+{forge}/{name}#egg={name}" for name in names)
    lab("add", upstream("flow", {"m.py": f"import {', '.join(names)}", "requirements.txt": listing}).url)
    lab.append('[[boxes.checked.smoke]]\nimport = ["checked"]')
    lab.write({"external/edited/edited.py": "MINE = 1"})
    assert "has work of yours, so it stays" in lab("remove", "flow", "--force").stderr
    assert (sorted(boxes(lab)), lab.read("external/edited/edited.py").strip()) == (["checked", "edited"], "MINE = 1")


@pytest.mark.slow
def test_a_library_that_imports_a_needed_box_becomes_private(lab, index, upstream):
    publish(index, "mmcv", "2.0", "WHO = 'the box'", setup=SETUP.replace('"ops._C", ', "**"))
    for version in ("2.0", "3.0"):
        index.wheel("mmdet", version, files={"mmdet/__init__.py": "from mmcv import WHO"})
    index.wheel("timm", "1.0", files={"timm/__init__.py": "try:\n    import mmcv\nexcept ImportError:\n    pass"})
    files = {"m.py": "import mmcv, mmdet, timm", "README.md": "mim install mmcv 'mmdet<3'"}
    lab("add", upstream("flow", files).url)
    assert [boxes(lab)["flow"][key] for key in ("needs", "private", "requires")] == [["mmcv"], ["mmdet<3"], ["timm"]]
    assert lab.python("import vendorbox; print(vendorbox.load('flow', 'm').mmdet.WHO)") == "the box"


@pytest.mark.slow
def test_a_package_with_only_cuda_code_is_fetched_only_for_a_gpu(lab, index, torch_index, upstream):
    publish(index, "flash-attn", "2.0")
    url = model(upstream, "from flash_attn import flash_attn_func")
    lab.append("[targets.laptop]")
    assert "attention-sdpa" in lab("add", url, "--no-sync").stderr
    assert "no target has a GPU: flash-attn" in lab.read("vendorbox.toml")
    assert not [path for path in index.requests if path.endswith(".tar.gz")]
    lab.append(GPU_TARGET)
    lab("add", url, "--name", "again", "--no-sync")
    assert boxes(lab)["again"]["needs"] == ["flash-attn"]


@pytest.mark.slow
def test_this_machines_gpu_counts_where_the_manifest_has_no_target_yet(lab, index, torch_index, upstream, gpus):
    publish(index, "flash-attn", "2.0")
    lab.write({"vendorbox.toml": "[project]"})
    lab("add", model(upstream, "import flash_attn"), "--no-sync", **gpus(A100))
    assert boxes(lab)["flow"]["needs"] == ["flash-attn"]


def test_a_release_for_a_later_python_decides_nothing(lab, index, upstream):
    index.wheel("torch-scatter", "1.0")
    publish(index, "torch-scatter", "2.0")
    page = index.folder / "torch-scatter/index.html"
    page.write_text(page.read_text().replace(">torch_scatter-2.0", ' data-requires-python=">=3.99">torch_scatter-2.0'))
    assert lab.json("add", model(upstream, "import torch_scatter"), "--no-sync")["added"] == ["flow"]
    assert lab.locked_versions["torch-scatter"] == "1.0"
    assert [path for path in index.requests if path.endswith(".tar.gz")] == []


def test_a_wheel_for_another_torch_is_left_out(lab, index, upstream):
    index.wheel("torchtext", "0.18", ["torch>=2.3.0"], {"torchtext/lib.so": LINKED}, COMPILED)
    index.wheel("xformers", "1", ["torch==2.14.1"], tag=COMPILED)
    index.wheel("kornia", "1", ["torch>=2.10"], {"kornia/stable.so": "aoti_torch_empty"}, COMPILED)
    index.wheel("executorch", "1.0", tag=COMPILED)
    index.wheel("timm", "1", ["torch==2.16.0"], tag=COMPILED)
    index.wheel("timm", "2", ["torch==2.17.0"], tag=COMPILED)
    lab("add", model(upstream, "import torchtext, xformers, kornia, timm"), "--no-sync")
    assert boxes(lab)["flow"]["requires"] == ["kornia", "timm<2"]
    assert lab.locked_versions["torch"] == "2.16.0"
    assert "made for torch 2.3: torchtext" in lab.read("vendorbox.toml")
    assert "made for torch 2.14: xformers" in lab.read("vendorbox.toml")
    by_url = "ops @ https://example.invalid/ops-1.0%2Bcu122torch2.4cxx11abiFALSE-cp311-cp311-linux_x86_64.whl"
    with changing(Project(lab.root)) as change:
        asked = ("torchtext", "kornia", by_url, "executorch")
        found = [torch_it_was_made_for(Requirement(each), change) for each in asked]
    assert found == ["2.3", None, "2.4", None]


@pytest.mark.slow
def test_a_package_that_holds_torch_back_is_named(lab, index, upstream):
    index.wheel("xformers", "1", ["torch==2.14.1"], tag=COMPILED)
    index.wheel("timm", "1", ["xformers"])
    said = lab("add", model(upstream, "import timm"), "--no-sync").stderr
    assert re.search(r"gets torch 2.14.1\S*, and not 2.16.0, since xformers\S* depends on torch==2.14.1", said)


@pytest.mark.slow
def test_the_users_own_requirement_gets_the_command_that_makes_it_a_box(lab, index):
    publish(index, "torch-scatter", "2.0")
    publish(index, "fairscale", "0.4", setup=ON_REQUEST)
    said = lab("add", "--package", "torch-scatter", "--package", "fairscale", "--no-sync").stderr
    assert "`vendorbox add pypi:torch-scatter==2.0`" in said
    assert "pypi:fairscale" not in said
    backend = '[build-system]\nrequires = []\nbuild-backend = "setup"\nbackend-path = ["."]'
    index.sdist("torch-cluster", "1.6", {"setup.py": SETUP, "pyproject.toml": backend})
    error = lab.json("add", "--package", "torch-cluster", "--no-sync", status=1)["error"]
    assert "`vendorbox add pypi:torch-cluster==1.6`" in error["hint"]


@pytest.mark.slow
def test_a_git_dependency_becomes_a_box_that_leaves_with_the_last_that_needs_it(lab, index, upstream, forge):
    index.wheel("einops", "1.0")
    files = {"taming/vq.py": "import einops\nWHO = 'pinned'", "taming/data.py": "import pandas", "net.py": NET}
    repo = upstream("vq-transformers", files)
    repo.commit({"taming/vq.py": "WHO = 'later'"})
    upstream("CLIP", {"python/src/clip/__init__.py": "WHO = 'clip'"})
    listing = f"-e git+{forge}/vq-transformers@{repo.first}#egg=vq-transformers\n"
    listing += f"git+{forge}/CLIP#subdirectory=python\ngit+{forge}/gone#egg=gone"
    code = "import clip\nfrom taming.vq import WHO"
    said = lab("add", upstream("flow", {"m.py": code, "g.py": "import gone", "requirements.txt": listing}).url).stderr
    assert "gone is left out, since it cannot be had" in said
    assert boxes(lab)["flow"]["needs"] == ["clip", "vq-transformers"]
    assert boxes(lab)["vq-transformers"]["requires"] == ["einops"]
    assert lab.lock["boxes"]["vq-transformers"]["commit"] == repo.first
    assert lab.python("import vendorbox; m = vendorbox.load('flow', 'm'); print(m.WHO, m.clip.WHO)") == "pinned clip"

    lab("add", upstream("other", {"m.py": code, "requirements.txt": listing.replace("/CLIP", "/CLIP.git")}).url)
    assert sorted(boxes(lab)) == ["clip", "flow", "other", "vq-transformers"]
    assert {each["box"] for each in lab.json("smoke", status=None)["results"]} == {"flow", "other"}
    assert "through flow, other" in lab("status", COLUMNS="300").stdout
    assert "box `flow` needs `clip`" in lab.refuses("remove", "clip")
    lab("remove", "flow")
    assert sorted(boxes(lab)) == ["clip", "other", "vq-transformers"]
    lab("remove", "other")
    assert "boxes" not in lab.read("vendorbox.toml")
    assert not list(lab.root.glob("external/*"))


@pytest.mark.slow
def test_a_scripts_git_dependency_becomes_a_box(lab, upstream, forge):
    upstream("clip", {"clip.py": ""})
    files = {"net.py": NET, "demo.py": "import clip", "requirements.txt": f"-e git+{forge}/clip#egg=clip"}
    lab("add", upstream("flow", files).url)
    assert list(boxes(lab)) == ["flow"]
    assert lab.json("add", "--script", "flow:demo.py")["added"] == ["clip"]
    assert boxes(lab)["flow"]["needs"] == ["clip"]


def test_a_dependency_file_cannot_name_a_repo_on_this_machine(lab, upstream):
    secret = upstream("secret", {"secret.py": ""})
    listing = f"-e git+{secret.url}#egg=secret\n-e {secret.folder}\nsecret @ git+{secret.url}"
    lab("add", model(upstream, "import secret", listing), "--no-sync")
    assert list(boxes(lab)) == ["flow"]


@pytest.mark.parametrize(
    "url",
    [
        "git+file:///srv/repo",
        "git+ext::sh",
        "git+ssh://git@forge.invalid/lab/repo",
        "git+https://user:secret@forge.invalid/lab/repo",
        "git+https://-oProxyCommand/lab/repo",
        "git+https://forge.invalid/lab/repo@--upload-pack=x",
        "git+https://forge.invalid/lab/repo#subdirectory=../..",
    ],
)
def test_only_a_repo_that_anyone_may_fetch_becomes_a_box(url):
    assert git_dependency(Requirement(f"repo @ {url}")) is None
