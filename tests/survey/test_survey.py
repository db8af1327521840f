import pytest

from tests.helpers.files import Upstream, write_tree
from vendorbox.survey.survey import survey

WARP = "import torch.nn.functional as F\n\ndef warp(x, grid):\n    return F.grid_sample(x, grid)\n"
NET = "from torch import nn\nclass Net(nn.Module):\n    def forward(self, x): return self.layer(x)\n"
REPO = {
    "requirements.txt": "torch==1.2.0\nscipy==1.2.1\nopencv-python\nwandb\napex\nmy-kit>=2",
    "LICENSE": "Redistribution and use in source and binary forms is permitted for non-commercial purposes.",
    "train.py": "import tensorboardX, models.net, utils",
    "utils.py": """
        import os, cv2, scipy.io, apex, mystery, my_kit, numpy as np
        from torch.utils.tensorboard import SummaryWriter
        try:
            import h5py
        except ImportError:
            pass
        KIND = np.float
    """,
    "models/warp.py": WARP,
    "models/net.py": """
        from torch import nn
        import utils
        class Stage(nn.Module): layer = nn.Linear(1, 1)
        class Net(Stage):
            def __init__(self, classes: int, width=8): self.stage = Stage()
    """,
    "old.py": "print 'hello'\nimport visdom",
    "ops/setup.py": "from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension('corr', ['corr.cu'])\n1 / 0",
    "ops/corr.cu": "",
}


def test_inspect(lab, tmp_path):
    repo = write_tree(tmp_path / "repo", REPO)
    (repo / "broken.py").write_bytes(b"# coding: none\nx = 1")
    found = lab.json("inspect", repo)
    assert found["install"] == ["my-kit>=2", "numpy", "opencv-python-headless", "scipy", "tensorboard"]
    assert (found["optional"], found["scripts_only"], found["unused"]) == (["h5py"], ["tensorboardx"], ["wandb"])
    assert [each["module"] for each in found["unknown"]] == ["apex", "mystery"]
    assert found["cures"] == [{"id": "numpy-aliases", "places": ["utils.py:8"]}]
    assert [(each["file"], each["line"], each["cure"]) for each in found["silent_changes"]] == [
        ("models/warp.py", 4, "grid-corners")
    ]
    assert found["models"][0] == {
        "model": "models.net:Net",
        "arguments": ["classes"],
        "path": "models/net.py",
        "evidence": "no other module holds it",
        "is_part": False,
    }
    assert [(each["name"], each["has_cuda"]) for each in found["extensions"]] == [("corr", True)]
    assert (found["licence"], found["era"]["torch"]) == ("custom, non-commercial", "1.2.0")
    assert {"utils", "models"} < found["clashes"].keys()
    assert sorted(note.partition(":")[0] for note in found["notes"]) == ["broken.py", "old.py"]
    assert "models/warp.py:4: since torch 1.4" in lab("inspect", repo).stdout


@pytest.mark.parametrize(
    ("files", "roots"),
    [
        ({"net.py": "", "src/notes.py": ""}, ["."]),
        ({"train.py": "import sys\nsys.path.append('core')", "core/raft.py": ""}, [".", "core"]),
        (
            {
                "tools/_init_paths.py": "import sys\nhere = dirname(__file__)\nx = join(here, '../lib')\nadd_path(x)",
                "lib/nets/a.py": "",
            },
            ["lib"],
        ),
        ({"src/train.py": "from models import net", "src/models/net.py": "import utils", "src/utils.py": ""}, ["src"]),
        (
            {"setup.py": "", "src/kit/__init__.py": "", "tests/test_a.py": "import helper", "tests/helper.py": ""},
            ["src"],
        ),
        ({"train.py": "from src.net import N", "src/net.py": ""}, ["."]),
        ({"kit/__init__.py": "import yaml", "kit/yaml.py": ""}, ["."]),
        ({"a/net.py": "import utils, net", "a/utils.py": "", "b/net.py": "import utils", "b/utils.py": ""}, ["a"]),
        # The folder that has the model wins, though the other's imports are more.
        (
            {
                "a/x.py": "import utils, y",
                "a/y.py": "import utils",
                "a/utils.py": "",
                "b/net.py": NET + "import utils",
                "b/utils.py": "",
            },
            ["b"],
        ),
        # The model gets the name by which its training script imports it.
        ({"run.py": "", "fit/train.py": "from net import Net\nNet()", "fit/net.py": NET}, [".", "fit"]),
        # What a submodule puts on the path for itself does not hide the repo's own modules.
        (
            {
                ".gitmodules": "path = other",
                "train.py": "from net import Net\nNet()",
                "net.py": NET,
                "other/run.py": "import sys\nsys.path.insert(0, 'copy')",
                "other/copy/net.py": NET,
            },
            ["."],
        ),
        ({"net.py": NET, "prepare/frames.py": "import crop", "prepare/crop.py": ""}, ["."]),
        ({"kit/__init__.py": "", "kit/ops/triton/scan.py": "import triton"}, ["."]),
        (
            {"main.py": "import sys, fused\nsys.path.append('ops')", "ops/fused/a.py": "", "requirements.txt": "fused"},
            ["."],
        ),
        ({"main.py": "import sys, timm\nsys.path.append('own')", "own/timm/__init__.py": ""}, [".", "own"]),
        (
            {"main.py": "import light", "light/setup.py": "", "light/light/__init__.py": "", "net.py": NET},
            [".", "light"],
        ),
    ],
)
def test_roots(tmp_path, files, roots):
    assert survey(write_tree(tmp_path, files)).roots == roots


@pytest.mark.parametrize(
    ("files", "day", "era", "warns"),
    [
        ({}, "2019-06-01", "1.1.0", True),
        ({}, "2021-01-01", "1.7.1", False),
        ({"README.md": "Needs PyTorch 1.7"}, "2019-06-01", "1.7", True),
        ({"README.md": "Needs PyTorch 1.7+"}, "2021-07-01", "1.7", False),
        ({"README.md": "Needs PyTorch 1.7+"}, "2024-03-01", "2.2.1", False),
        ({"requirements.txt": "torchvision==0.4.2"}, "2023-01-01", "1.3.1", True),
    ],
)
def test_era_goes_by_what_is_stated_and_then_by_the_last_change_to_code(tmp_path, monkeypatch, files, day, era, warns):
    monkeypatch.setenv("GIT_AUTHOR_DATE", f"{day}T12:00:00Z")
    repo = Upstream(tmp_path / "repo", {"warp.py": WARP, **files})
    monkeypatch.delenv("GIT_AUTHOR_DATE")
    repo.commit({"CITATION": "later"})
    found = survey(repo.folder)
    assert (found.era.torch, bool(found.silent)) == (era, warns)


def test_imports_of_a_module_that_is_itself_optional_or_a_tool(tmp_path):
    files = {
        "kit/__init__.py": "import scipy\ndef convert():\n    from . import with_tf",
        "kit/with_tf.py": "import tensorflow",
        "kit/export.py": "import onnx\nif __name__ == '__main__': parser.parse_args()",
    }
    needs = {each.module: each.need.name for each in survey(write_tree(tmp_path, files)).dependencies}
    assert needs == {"scipy": "REQUIRED", "tensorflow": "OPTIONAL", "onnx": "SCRIPTS"}


def test_one_late_fix_does_not_make_a_lower_bound_outgrown(tmp_path):
    repo = Upstream(tmp_path / "repo", {"warp.py": "", "requirements.txt": "torch>=1.7"}, day="2021-01-01")
    repo.commit({"warp.py": WARP}, day="2021-02-01")
    repo.commit({"warp.py": WARP + "# a typo"}, day="2024-03-01")
    assert survey(repo.folder).era.torch == "1.7"


PAPER = {
    "train.py": "import wandb, options\nfrom kit.net import Net\nNet()",
    "options.py": "def read():\n    import yaml, pandas",
    "kit/__init__.py": "import scipy",
    "kit/net.py": NET + "try:\n    from fast import op\nexcept ImportError:\n    from . import slow",
    "kit/slow.py": "import einops\nfrom .ops import _C",
    "kit/ops/__init__.py": "",
    "kit/plots.py": "import tensorflow",
}


def needs_of(folder):
    return {each.module: each.need.name for each in survey(folder).dependencies if each.providers}


def test_only_what_the_model_and_its_options_import_is_required(tmp_path):
    assert needs_of(write_tree(tmp_path, PAPER)) == {
        **dict.fromkeys(("scipy", "einops", "yaml"), "REQUIRED"),
        "tensorflow": "OTHER_PARTS",
        "pandas": "OPTIONAL",
        "wandb": "SCRIPTS",
    }
    closure = survey(tmp_path).model_closure
    assert set(closure.files) == {"kit/__init__.py", "kit/net.py", "kit/slow.py", "kit/ops/__init__.py"}
    assert closure.unbuilt == ("kit/ops/_C",)


@pytest.mark.parametrize(
    "files",
    [
        {"kit/net.py": ""},
        {"train.py": None, "setup.py": ""},
        {"PKG-INFO": "Name: kit"},
        {"kit/__init__.py": "for name in names:\n    import_module(name)"},
    ],
)
def test_a_library_keeps_all_that_it_imports(tmp_path, files):
    tree = {path: text for path, text in (PAPER | files).items() if text is not None}
    assert needs_of(write_tree(tmp_path, tree))["tensorflow"] == "REQUIRED"


@pytest.mark.parametrize(("tags", "is_kept"), [("cp311-cp311-linux_x86_64", False), ("py3-none-any", True)])
def test_the_url_of_a_wheel_for_the_authors_machine_is_not_kept(tmp_path, tags, is_kept):
    url = f"https://example.org/scan-2.2+cu12torch2.5-{tags}.whl"
    (scan,) = survey(write_tree(tmp_path, {"README.md": f"pip install {url}", "net.py": "import scan"})).dependencies
    assert (scan.requirement().name, scan.requirement().url) == ("scan", url if is_kept else None)


def test_data_is_not_waded_through(tmp_path):
    found = survey(write_tree(tmp_path, {"net.py": "", **{f"data/{number}.jpg": "" for number in range(3100)}}))
    assert found.notes == ["data/: the rest of this folder is skipped, since the folder seems to hold data"]


def test_a_model_in_a_file_that_cannot_be_imported_is_told_of(tmp_path):
    found = survey(write_tree(tmp_path, {"unet++.py": NET}))
    assert found.main_model is None
    assert found.notes[0].startswith("unet++.py: this file defines the model Net, but the file's name is not valid")


@pytest.mark.parametrize(("own", "cures"), [({}, ["timm-moved"]), ({"timm/__init__.py": ""}, [])])
def test_a_repo_with_its_own_copy_of_a_library_needs_no_cure_for_its_moved_names(tmp_path, own, cures):
    repo = write_tree(tmp_path, {"net.py": "from timm.models.layers.helpers import to_2tuple", **own})
    assert list(survey(repo).cures) == cures
