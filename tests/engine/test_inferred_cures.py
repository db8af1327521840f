"""Which code gets torch's old behaviour by default, and how a check asks where that is open."""

import json
import os
import tomllib
from datetime import UTC, datetime

import pytest

from tests.helpers import pythons
from tests.helpers.files import Upstream, write_tree
from tests.helpers.lab import Lab
from vendorbox.engine.inferred_cures import infer_cures
from vendorbox.runtime.cures.places import Place, Uncured

IMPORTS = "import torch\nimport torch.nn.functional as F\n"
WARP = IMPORTS + "def warp(x, grid):\n    return F.grid_sample(x, grid, mode='bilinear')\n"
LATER = "def later(x, grid):\n    return F.grid_sample(x, grid)\n"
OLD, NEW = "2018-09-01", "2023-06-01"


def history(folder, *commits):
    (day, files), *rest = commits
    repo = Upstream(folder, files, day)
    for day, files in rest:
        repo.commit(files, day)
    return repo


def chosen(folder):
    found = infer_cures(folder)
    return list(found.cures), list(found.uncured), [each.change.id for each in found.conflicts]


ON, OFF, IN_CONFLICT = (["grid-corners"], [], []), ([], [], []), (["grid-corners"], [], ["grid-corners"])


@pytest.mark.parametrize(
    ("commits", "expected"),
    [
        ([(OLD, {"m.py": WARP})], ON),
        ([(NEW, {"m.py": WARP})], OFF),
        ([(OLD, {"m.py": WARP}), (NEW, {"tool.py": "x = 1"})], ON),
        ([(OLD, {"tool.py": "x = 1"}), (NEW, {"m.py": WARP})], OFF),
        ([(OLD, {"m.py": WARP}), (NEW, {"m.py": WARP.replace("'", '"').replace("(x, grid, ", "(\n  x, grid, ")})], ON),
        ([(OLD, {"m.py": WARP}), (NEW, {"m.py": WARP.replace("bilinear", "nearest")})], OFF),
        ([(NEW, {"m.py": WARP, "requirements.txt": "torch>=0.4"})], OFF),
        ([(OLD, {"m.py": WARP, "requirements.txt": "torch>=1.8"})], ON),
        ([(OLD, {"m.py": WARP, "requirements.txt": "torch==0.4.1"})], ON),
        ([(NEW, {"m.py": WARP, "requirements.txt": "torch>=1.0,<1.4"})], IN_CONFLICT),
        ([(NEW, {"m.py": WARP, "requirements.txt": "torch==1.2.0+cu92"})], IN_CONFLICT),
        ([(NEW, {"m.py": WARP, "requirements.txt": "torchvision==0.4.2"})], IN_CONFLICT),
        ([(NEW, {"m.py": WARP, "requirements.txt": "torchvision==0.2.1"})], OFF),
        ([(NEW, {"m.py": WARP, "requirements.txt": "torch<2"})], OFF),
        ([(OLD, {"m.py": WARP}), (NEW, {"requirements.txt": "torch==2.0.1"})], IN_CONFLICT),
        ([(OLD, {"m.py": WARP}), (NEW, {"n.py": IMPORTS + LATER})], (["grid-corners"], ["grid-corners in n.py"], [])),
        (
            [(OLD, {"m.py": WARP}), (NEW, {"m.py": WARP + LATER})],
            (["grid-corners"], ["grid-corners in m.py:later"], []),
        ),
        (
            [(OLD, {"m.py": WARP}), (NEW, {"m.py": WARP.replace("    r", "    x = F.grid_sample(x,  grid)\n    r")})],
            (["grid-corners"], ["grid-corners in m.py:warp: x = F.grid_sample(x, grid)"], []),
        ),
        ([("2019-01-01", {"m.py": IMPORTS + "def f(a, b): return a / b"})], (["integer-division"], [], [])),
        ([("2017-06-01", {"m.py": IMPORTS + "def f(a, b): return a.sum() / b"})], OFF),
        ([("2017-06-01", {"m.py": IMPORTS + "def f(a, b): return a.long() / b"})], (["integer-division"], [], [])),
    ],
)
def test_the_age_of_a_line_and_the_pin_decide(tmp_path, commits, expected):
    assert chosen(history(tmp_path / "repo", *commits).folder) == expected


@pytest.mark.parametrize(
    ("day", "files", "expected"),
    [
        ("2019-03-01", {"PKG-INFO": ""}, ON),
        ("2021-03-01", {"PKG-INFO": ""}, OFF),
        ("2016-01-01", {"PKG-INFO": ""}, OFF),  # as a reproducible build dates its files
        ("2021-03-01", {"PKG-INFO": "", "requirements.txt": "torch==1.1.0"}, ON),
    ],
)
def test_a_release_goes_by_its_date(tmp_path, day, files, expected):
    write_tree(tmp_path, {"m.py": WARP, **files})
    seconds = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
    os.utime(tmp_path / "PKG-INFO", (seconds, seconds))
    assert chosen(tmp_path) == expected


def test_a_folder_in_the_labs_repository_is_as_old_as_its_commit_there(tmp_path):
    lab = history(tmp_path / "lab", (OLD, {"copied/m.py": WARP})).folder
    assert chosen(lab / "copied") == ON
    assert chosen(write_tree(lab / "untracked", {"m.py": WARP})) == OFF


def test_a_submodule_has_a_history_of_its_own(tmp_path):
    outer = history(tmp_path / "outer", (NEW, {"n.py": IMPORTS + LATER}))
    outer.add_submodule(history(tmp_path / "inner", (OLD, {"m.py": WARP})), "inner")
    assert chosen(outer.folder) == (["grid-corners"], ["grid-corners in n.py"], [])


@pytest.mark.parametrize(
    ("entry", "is_covered"),
    [
        ("imp", True),
        ("imp in ./nets/", True),
        ("imp in nets\\warp.py", True),
        ("imp in nets/warp.py:Warp", True),
        ("imp in nets/warp.py:Warp.forward: if a:  b", True),
        ("distutils", False),
        ("imp in net", False),
        ("imp in nets/warp.py:War", False),
        ("imp in nets/warp.py:Warp.forward: if a", False),
    ],
)
def test_an_entry_covers_a_part_of_a_box(entry, is_covered):
    assert Uncured.parse(entry).covers(Place("imp", "nets/warp.py", "Warp.forward", "if a: b")) == is_covered


SPY = "def grid_sample(x, grid, mode=None, align_corners=False): return align_corners"
SHOW = "import vendorbox; m = vendorbox.load('flow', 'm'); print(*(f(0, 0) for f in vars(m).values() if callable(f)))"


def test_add_and_update_keep_the_old_behaviour_to_the_old_lines(plain, tmp_path):
    spy = {"torch/__init__.py": "", "torch/nn/__init__.py": "", "torch/nn/functional.py": SPY}
    train = {"train.py": "def step(optimizer): optimizer.zero_grad()"}
    repo = history(tmp_path / "flow", (OLD, {"m.py": WARP, **spy, **train}), (NEW, {"m.py": WARP + LATER}))
    said = plain("add", repo.url).stderr
    assert "the cures: grid-corners, zero-grad\n" in said
    assert "align_corners=True" in said
    assert "zero_grad" not in said
    assert plain.python(SHOW) == "True False"
    assert plain.json("status")["boxes"][0]["cures"] == ["grid-corners", "zero-grad"]

    repo.commit({"m.py": LATER.replace("later", "first").join([IMPORTS, WARP + LATER])}, "2024-01-01")
    assert "grid-corners in m.py:first" in plain("update").stderr
    assert plain.python(SHOW) == "False True False"
    assert tomllib.loads(plain.read("vendorbox.toml"))["boxes"]["flow"]["uncured"] == [
        "grid-corners in m.py:later",
        "grid-corners in m.py:first",
    ]
    plain.edit("vendorbox.toml", '"grid-corners in m.py:first"', '"grid-corner in m.py"')
    assert "grid-corners" in plain.refuses("sync", status=None)


NETS = (
    WARP
    + """
class Warping(torch.nn.Conv2d):
    def forward(self, x):
        return warp(x, super().forward(x).permute(0, 2, 3, 1)) if self.training else x
class Unaffected(torch.nn.Conv2d):
    def forward(self, x):
        return super().forward(x) / self.in_channels
"""
)
TRAIN = """
import time, torch, m
print("took", time.time() % 1, "s")
print(f"loss {m.warp(torch.rand(1, 1, 4, 4), torch.rand(1, 4, 4, 2)).sum():.4f}")
"""
CHECKS = {
    name: f'[[boxes.flow.smoke]]\nname = "{name}"\n{keys}\n'
    for name, keys in {
        "warping": 'model = "m:Warping"\nargs = [1, 2, 1]\ninputs = [{ shape = [1, 1, 4, 4] }]\nskip = ["spawn"]',
        "unaffected": 'model = "m:Unaffected"\nargs = [1, 2, 1]\ninputs = [{ shape = [1, 1, 4, 4] }]\nskip = ["spawn"]',
        "script": 'script = "returns.py"',
        "silent": 'script = "asserts.py"',
        "command": 'command = ["python", "train.py"]',
    }.items()
}
CALL = "import torch, m\ndef check(device):\n    {} m.warp(torch.rand(1, 1, 4, 4), torch.rand(1, 4, 4, 2)).sum()"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORBOX_ENV", str(pythons.torch_python()))
    return Lab(write_tree(tmp_path / "lab", {"returns.py": CALL.format("return"), "asserts.py": CALL.format("assert")}))


def results_of(lab, status):
    return {each["check"]: each for each in lab.json("smoke", status=status)["results"]}


@pytest.mark.torch
def test_a_conflict_fails_only_the_check_whose_outputs_differ(lab, tmp_path):
    repo = history(tmp_path / "flow", (NEW, {"m.py": NETS, "requirements.txt": "torch==1.1.0"}))
    assert "needs grid-corners" in lab("add", repo.url).stderr
    lab.append(CHECKS["warping"] + CHECKS["unaffected"])
    done = lab("smoke", "--json", status=1)
    assert done.stderr.count("warping, to compare both ways") == 1
    found = {each["check"]: each for each in json.loads(done.stdout)["results"]}
    assert found["unaffected"]["steps"][-1] == {"name": "both-ways", "status": "passed", "message": "", "cause": None}
    assert (found["unaffected"]["status"], found["warping"]["cause"]) == ("passed", "silent-change")
    assert "m.py:4: since torch 1.4" in found["warping"]["message"]
    assert "integer-division" not in found["warping"]["hint"]
    assert 'add "grid-corners" to `cures`. For today\'s, add "grid-corners" to `uncured`' in found["warping"]["hint"]


@pytest.mark.slow
@pytest.mark.torch
def test_a_project_from_before_keeps_its_numbers_and_is_asked(lab, tmp_path):
    repo = history(tmp_path / "flow", (OLD, {"m.py": NETS, "train.py": TRAIN}))
    lab("init")
    lab.append(f'[boxes.flow]\ngit = "{repo.url}"\n#choice\n' + "".join(CHECKS.values()))
    lab("sync")
    is_old = """
        import torch, vendorbox
        x, grid = torch.rand(1, 1, 4, 4), torch.rand(1, 4, 4, 2)
        print(torch.equal(vendorbox.load("flow", "m:warp")(x, grid), torch.grid_sampler(x, grid, 0, 0, True)))
    """
    assert lab.python(is_old) == "False"
    found = results_of(lab, status=1)
    assert [name for name, each in found.items() if each["cause"] == "silent-change"] == [
        "warping",
        "script",
        "command",
    ]
    assert "whether `grid-corners` matters" in found["silent"]["warnings"][0]

    for before, key in (("#choice", "cures"), ('cures = ["grid-corners"]', "uncured")):
        lab.edit("vendorbox.toml", before, f'{key} = ["grid-corners"]')
        assert not any(each["warnings"] for each in results_of(lab, status=0).values())
        assert lab.python(is_old) == str(key == "cures")
