import tomllib

import pytest

from tests.helpers import pythons
from tests.helpers.files import git
from tests.survey.test_survey import WARP


def box(lab, name="flow"):
    return tomllib.loads(lab.read("vendorbox.toml"))["boxes"][name]


def test_add_writes_and_installs_what_the_code_needs(lab, index, upstream):
    index.wheel("scipy", "1.17")
    index.wheel("numpy", "2.0")
    files = {
        "requirements.txt": "-i https://example.invalid/simple\ntorch==1.2.0\nscipy==1.2.1\nwandb",
        "LICENSE": "MIT License",
        "train.py": "import sys, tqdm\nsys.path.append('core')",
        "core/net.py": "import scipy, einops, mystery\nfrom collections import Mapping",
        "core/warp.py": WARP,
        "setup.py": "open('/ran', 'w')",
    }
    lab("init")
    before = lab.read("vendorbox.toml")
    done = lab("add", upstream(files=files).url)
    assert {key: value for key, value in box(lab).items() if key != "git"} == {
        "roots": [".", "core"],
        "licence": "MIT",
        "requires": ["scipy"],
        "cures": ["stdlib-moved"],
        "inferred-cures": ["grid-corners"],
    }
    assert '"scipy",  # imported in core/net.py:1; requirements.txt says ==1.2.1' in lab.read("vendorbox.toml")
    assert (lab.installed["scipy"], lab.installed["torch"]) == ("1.17", "2.16.0")
    assert "(licence: MIT)" in done.stdout
    assert all(text in done.stderr for text in ("einops is left out", "imports `mystery`", "the cures: grid-corners"))
    assert not [path for path in index.requests if "mystery" in path or "wandb" in path]
    lab("remove", "flow")
    assert lab.read("vendorbox.toml").replace('torch-index = "pypi"\n', "") == before


def test_one_provider_for_an_import(lab, index, upstream):
    for name in ("opencv-python", "opencv-python-headless"):
        index.wheel(name, "4.0")
    index.wheel("ultralytics", "8.0", ["opencv-python"])
    lab("add", upstream(files={"net.py": "import cv2, ultralytics"}).url)
    assert sorted(box(lab)["requires"]) == ["opencv-python", "ultralytics"]


def test_add_installs_for_the_model_and_script_adds_the_rest(lab, index, upstream):
    for name in ("scipy", "tqdm", "pandas"):
        index.wheel(name, "1.0")
    files = {
        "net.py": "import scipy, torch\nclass Net(torch.nn.Module):\n    def forward(self, x): return self.layer(x)",
        "plots.py": "import tensorflow",
        "logs.py": "import tqdm",
        "train.py": "import logs, sys\nif sys.argv[1:]:\n    import pandas, einops, mystery, net\n    net.Net()",
    }
    left_out = "Left out of `requires`, since the model does not need them: "
    told = lab("add", upstream(files=files).url).stderr
    assert f"{left_out}einops, pandas, tensorflow, tqdm\n`vendorbox add --script flow:train.py`" in told
    assert box(lab)["requires"] == ["scipy"]
    assert lab.read("vendorbox.toml").endswith(
        f"#: {left_out}einops, pandas, tensorflow, tqdm\n"
        "#: Imports of no known package: mystery\n"
        "#: The likeliest model is net:Net (train.py builds it)\n"
    )
    failed = lab("run", "--box", "flow", "python", "train.py", status=1)
    assert "`vendorbox add --script flow:train.py`" in failed.stderr
    searched = failed.stderr.partition("Searched ")[2].partition(" and the installed")[0].split(", ")
    assert len(searched) == len(set(searched))
    assert "did you mean `flow:train.py`?" in lab.refuses("add", "--script", "flow:external/flow/train.py", status=2)
    done = lab("add", "--script", "flow:train.py")
    assert f"#: {left_out}einops, tensorflow\n" in lab.read("vendorbox.toml")
    assert sorted(box(lab)["requires"]) == ["pandas", "scipy", "tqdm"]
    assert all(text in done.stderr for text in ("einops is left out", "imports `mystery`"))
    assert "still not provided" in done.stdout
    lab("run", "--box", "flow", "python", "train.py")
    again = lab.json("add", "--script", "flow:logs.py")
    assert (again["added"], again["is_complete"]) == ([], True)


@pytest.mark.parametrize(
    ("train", "logs"),
    [
        ("import importlib\nimportlib.import_module('lo' + 'gs')", "import tqdm"),
        ("import logs\nlogs.f()", "def f():\n    import tqdm"),
    ],
    ids=["by a computed name", "in a function"],
)
def test_the_hint_names_a_file_that_the_scripts_imports_do_not_lead_to(lab, train, logs):
    lab.write({"vendorbox.toml": '[boxes.flow]\npath = "flow"', "flow/train.py": train, "flow/logs.py": logs})
    lab("sync")
    failed = lab("run", "--box", "flow", "python", "train.py", status=1)
    assert "`vendorbox add --script flow:train.py --script flow:logs.py`" in failed.stderr


NET = "import torch\nclass Net(torch.nn.Module):\n    def forward(self, x): return self.layer(x)\n"
TRAIN = "import net\nif __name__ == '__main__':\n    net.Net()\n"


def test_another_major_version_than_the_repo_states_is_told(lab, index, upstream):
    for name in ("scipy", "tqdm", "pandas", "einops"):
        index.wheel(name, "2.5")
    files = {
        "requirements.txt": "scipy>=1,<2\ntqdm==2.1\npandas==1.15.2\neinops>2.1,<2.3",
        "net.py": f"import scipy, tqdm\n{NET}",
        "train.py": f"import pandas, einops\n{TRAIN}",
    }
    told = "Box `flow` gets another major version than its repo states: {} 2.5 (requirements.txt says {})\n"
    assert told.format("scipy", "<2,>=1") in lab("add", upstream(files=files).url).stderr
    assert told.format("pandas", "==1.15.2") in lab("add", "--script", "flow:train.py").stderr
    assert "Left out" not in lab.read("vendorbox.toml")


def test_an_import_that_a_cure_serves_needs_no_package(lab, upstream):
    files = {"net.py": f"from apex import amp\n{NET}", "train.py": TRAIN}
    assert "no known package" not in lab("add", upstream(files=files).url).stderr + lab.read("vendorbox.toml")
    assert box(lab)["cures"] == ["apex-amp"]
    assert lab.json("add", "--script", "flow:train.py")["is_complete"]
    lab.write({"external/flow/many.py": "from apex import amp\nfrom apex import parallel"})
    assert "many.py:2 of box `flow` imports `apex`" in lab("add", "--script", "flow:many.py").stderr


@pytest.mark.torch
@pytest.mark.slow
def test_the_remark_on_the_likeliest_model_goes_when_its_check_is_written(lab, upstream):
    net = """
        import torch
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(4, 4)
            def forward(self, x): return self.layer(x) + torch.ones(4).cuda()
    """
    lab("add", upstream(files={"net.py": net, "train.py": TRAIN}).url, "--fix", "--env", pythons.torch_python())
    assert box(lab)["smoke"]
    assert "likeliest" not in lab.read("vendorbox.toml")


def test_a_repo_with_no_python_is_refused(lab, upstream):
    repo = upstream(files={"net.py": "", "README.md": "Moved."})
    with_code = git(repo.folder, "rev-parse", "HEAD")
    git(repo.folder, "rm", "-r", "*.py")
    repo.commit({"README.md": "Retired."})
    repo.commit({"README.md": "Retired for good."})
    assert f"`--rev {with_code[:12]}`" in lab.refuses("add", repo.url)
    lab("add", repo.url, "--no-python", "--no-sync")
    assert box(lab) == {"git": repo.url}


@pytest.mark.slow
def test_a_package_whose_address_is_dead_is_left_out(lab, index, upstream):
    files = {"requirements.txt": f"{index.url}/gone/scan-1.0-py3-none-any.whl", "net.py": "import scan"}
    assert "its address is dead" in lab("add", upstream(files=files).url).stderr
    assert "requires" not in box(lab)


def test_init_from_the_labs_own_file(lab):
    lab.write(
        {
            "environment.yml": "dependencies: [python=3.10, pytorch=2.1.0, mkl, scipy=1.9.3, {pip: [timm>=0.9]}]",
            "empty.txt": "",
        }
    )
    assert "names no package" in lab.refuses("init", "--from", "empty.txt", status=2)
    lab("init", "--from", "environment.yml")
    project = tomllib.loads(lab.read("vendorbox.toml"))["project"]
    assert project == {"python": "3.10", "torch": "==2.1.0", "requires": ["scipy==1.9.3", "timm>=0.9"]}
