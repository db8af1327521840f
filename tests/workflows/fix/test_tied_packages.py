"""`smoke --fix` on packages that are tied to torch, and on boxes that are needed."""

import pytest

from tests.helpers.native import module_source
from tests.workflows.add.test_needed_boxes import COMPILED, LINKED, SETUP, boxes, publish
from tests.workflows.fix.test_fix import MANIFEST, fixes

pytestmark = pytest.mark.slow

NAMELESS = SETUP.replace('"ops._C", ', "**")  # so that no sync runs it, which would need a real torch


def project(lab, code, **files):
    lab.write({"vendorbox.toml": MANIFEST + 'import = ["net"]', "old/net.py": code, **files})
    lab("sync")


def test_a_missing_one_becomes_a_box_that_moves_into_a_range(lab, index):
    for version in ("1.2", "1.5"):
        code = f"__version__ = {version!r}"
        publish(index, "torch-scatter", version, code, setup=NAMELESS)
    project(lab, "import torch_scatter\nassert torch_scatter.__version__ <= '1.3'")
    done = lab.json("smoke", "--fix")
    assert [(each["box"], each["key"], each["value"]) for each in done["fixes"]] == [
        ("old", "needs", "torch-scatter"),
        ("old", "needs", "torch-scatter<=1.3"),
    ]
    assert (boxes(lab)["old"]["needs"], boxes(lab)["torch-scatter"]["pypi"]) == (
        ["torch-scatter"],
        "torch-scatter==1.2",
    )
    assert [each["box"] for each in lab.json("smoke", "--fix")["results"]] == ["old"]


def test_an_installed_library_that_imports_one_becomes_private(lab, index):
    publish(index, "torch-scatter", "1.5", setup=NAMELESS)
    index.wheel(
        "timm", "1.0", files={"timm/__init__.py": "import timm.pooling", "timm/pooling.py": "import torch_scatter"}
    )
    project(lab, "import timm")
    lab("smoke", "--fix")
    assert [boxes(lab)["old"].get(key) for key in ("needs", "private", "requires")] == [
        ["torch-scatter"],
        ["timm"],
        None,
    ]


def test_a_failure_in_a_needed_box_is_mended_there(lab):
    manifest = MANIFEST.replace("cures", 'needs = ["base"]\ncures') + 'import = ["net"]\n[boxes.base]\npath = "base"'
    lab.write(
        {"vendorbox.toml": manifest, "old/net.py": "import parts", "base/parts.py": "from collections import Set"}
    )
    lab("sync")
    assert "kept the cure stdlib-moved in base" in lab("smoke", "old", "--fix").stdout
    assert [boxes(lab)[name]["cures"] for name in ("old", "base")] == [["imp"], ["stdlib-moved"]]


def test_a_wheel_for_another_torch_is_installed_only_beside_that_torch(lab, index):
    files = {"torchtext/__init__.py": "import torch\nassert torch.__version__ == '2.14.1'", "torchtext/lib.so": LINKED}
    index.wheel("torchtext", "0.18", ["torch>=2.14.0"], files, COMPILED)
    project(lab, "import torchtext")
    shown = lab("smoke", "--fix", status=1).stdout
    assert "the package torchtext could not be installed: its wheel was made for torch 2.14" in shown
    assert "with torch==2.14.* and torchtext may help: `vendorbox smoke old --fix --allow isolation`" in shown
    lab("smoke", "--fix", "--allow", "isolation")
    assert (boxes(lab)["old"]["torch"], "torchtext" in lab.installed) == ("==2.14.*", False)


@pytest.mark.torch
def test_operators_are_built_once_a_check_calls_them(with_torch):
    setup = 'from setuptools import Extension, setup\nsetup(ext_modules=[Extension("ops._ext", ["ext.cpp"])])'
    files = {"ops/setup.py": setup, "ops/ext.cpp": module_source("_ext", 7), "ops/ops/__init__.py": ""}
    with_torch.write(files | {"old/net.py": "from ops._ext import answer"})
    with_torch.append(
        '[boxes.ops]\npath = "ops"\nbrought-along = true\nbuild = { setup = "setup.py", deferred = true }'
    )
    with_torch.append('[boxes.old]\npath = "old"\nneeds = ["ops"]\n[[boxes.old.smoke]]\nimport = ["net"]')
    assert fixes(with_torch.json("smoke", "--fix")) == []
    with_torch.write({"old/net.py": "from ops._ext import answer\nassert answer() == 7"})
    assert fixes(with_torch.json("smoke", "--fix")) == [("kept", "the operators")]
    assert boxes(with_torch)["ops"]["build"] == {"setup": "setup.py"}
