"""Which extensions `add` builds: those that the main model cannot load without."""

import pytest

from tests.helpers.files import write_tree
from tests.helpers.native import NET, TRAINING
from vendorbox.survey.survey import survey

AT_IMPORT = "from torch.utils.cpp_extension import load\n"
PLUGIN = AT_IMPORT + "def plugin():\n    return load('act', ['act.cu'])\n"


def script(*modules, head=""):
    declared = ", ".join(f"CUDAExtension({name!r}, ['kernel.cu'])" for name in modules)
    return f"from torch.utils.cpp_extension import CUDAExtension\n{head}\nsetup(ext_modules=[{declared}])"


def builds_of(folder, imports, files):
    files = {
        "train.py": TRAINING,
        "net/__init__.py": "",
        "net/model.py": f"{imports}\n{NET}",
        "net/kernel.cu": "",
        **files,
    }
    return survey(write_tree(folder, files)).builds


@pytest.mark.parametrize(
    ("imports", "is_needed"),
    [
        ("import corr", True),
        ("from net.layer import corr", True),
        ("try:\n    from net.layer import corr\nexcept:\n    from .layer import corr", True),
        ("if HAS_GPU:\n    import corr", True),
        ("try:\n    import corr\nexcept ImportError:\n    corr = load('corr', sources=['kernel.cu'])", True),
        ("import importlib\ncorr = importlib.import_module('corr')", True),
        ("", False),
        ("def rarely():\n    import corr", False),
        ("if TYPE_CHECKING:\n    import corr", False),
        ("try:\n    import corr\nexcept:\n    pass\ndef rarely():\n    corr.run()", False),
        ("try:\n    from net.layer import corr\nexcept ImportError:\n    from net import slow as corr", False),
    ],
)
def test_an_extension_is_built_if_the_model_cannot_do_without(tmp_path, imports, is_needed):
    builds = builds_of(tmp_path, imports, {"corr/setup.py": script("corr"), "net/layer.py": "import corr"})
    remark = 'The model does not need corr. To build it, add to `build`: "corr/setup.py"'
    assert (builds.entries, builds.remarks) == ((["corr/setup.py"], []) if is_needed else ([], [remark]))


def test_of_one_script_only_the_needed_extensions_are_built(tmp_path):
    files = {"setup.py": script("net.mesh._C", "net.ops._C"), "net/ops/__init__.py": "from . import _C"}
    builds = builds_of(tmp_path, "from . import ops", files)
    assert builds.entries == [{"setup": "setup.py", "needed": ["net.ops._C"], "skip": ["net.mesh._C"]}]
    assert list(builds.entries_for("net.mesh._C")) == ["net.mesh._C"]
    assert builds.entries_for("scipy") == builds.entries_for("net") == {}


def test_other_peoples_code_is_built_only_if_it_is_needed_and_the_repo_has_no_copy(tmp_path):
    files = {f"third_party/{name}/setup.py": script(name) for name in ("knn", "corr", "viewer")}
    builds = builds_of(tmp_path, "import knn, corr", {**files, "ops/deep/corr/setup.py": script("corr")})
    assert builds.entries == ["third_party/knn/setup.py", "ops/deep/corr/setup.py"]


def test_cython_files_count_by_their_names(tmp_path):
    files = {"align/__init__.py": "from .align.dp import best", "align/dp.pyx": "", "score/iou.pyx": ""}
    files |= {f"{name}/setup.py": "setup(ext_modules=cythonize('*.pyx'))" for name in ("align", "score")}
    assert builds_of(tmp_path, "import align", files).entries == ["align/setup.py"]


def test_a_name_that_the_script_works_out_may_be_any_unknown_import(tmp_path):
    files = {"ops/setup.py": "from setuptools import Extension\nsetup(ext_modules=[Extension(NAME, SOURCES)])"}
    assert builds_of(tmp_path / "a", "import numpy, mystery", files).entries == ["ops/setup.py"]
    assert builds_of(tmp_path / "b", "import numpy", files).entries == []


def test_a_needed_extension_gets_the_variable_that_turns_it_on(tmp_path):
    head = "ON = os.getenv('NET_BUILD_CUDA', 'FALSE') == 'TRUE'\nOFF = os.getenv('NET_SKIP_CUDA_BUILD') == '1'"
    builds = builds_of(tmp_path, "import scan", {"setup.py": script("scan", head=head)})
    assert builds.entries == [{"setup": "setup.py", "env": {"NET_BUILD_CUDA": "TRUE"}}]


@pytest.mark.parametrize(
    ("source", "is_needed"),
    [
        (AT_IMPORT + "act = load('act', ['act.cu'])", True),
        (PLUGIN + "class Act:\n    def run(self):\n        plugin()", True),
        (PLUGIN + "def act():\n    try:\n        return plugin()\n    except:\n        return slow\nact()", False),
        (PLUGIN, False),
    ],
)
def test_a_build_at_import_counts_unless_it_has_a_fallback(tmp_path, source, is_needed):
    builds = builds_of(tmp_path, "from . import act", {"net/act.py": source})
    assert builds.entries == ([{"at-import": True}] if is_needed else [])
    assert any("{ at-import = true }" in each for each in builds.remarks) != is_needed


@pytest.mark.parametrize(
    "files",
    [
        {"net/model.py": ""},
        {"PKG-INFO": "Name: net"},
        {"net/scatter.py": "from . import _C", "net/gather.py": "from net import _C"},
    ],
)
def test_a_repo_whose_product_is_the_extension_is_built_whole(tmp_path, files):
    assert builds_of(tmp_path, "", {"setup.py": script("net._C"), **files}).entries == ["setup.py"]
