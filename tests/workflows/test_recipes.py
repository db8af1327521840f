import shutil
from datetime import date

import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab
from vendorbox.project.manifest import recipes


def test_labs_own_recipe_is_listed_and_bounds_torch(lab, upstream):
    lab.write({"recipes/ours/recipe.toml": f'git = "{upstream().url}"\ntorch-range = "<2.15"'})
    lab("add", "ours")
    assert lab.installed["torch"] == "2.14.1"
    listed = {recipe["name"]: recipe for recipe in lab.json("recipes")["recipes"]}
    assert (listed["ours"]["shipped"], listed["lpips"]["shipped"]) == (False, True)


def test_every_shipped_recipe_is_complete():
    for recipe in recipes.all_recipes(None):
        assert recipe.description, recipe.name
        assert recipe.box.licence, recipe.name
        assert recipe.box.checks, recipe.name


def write_recipe(lab, name, repo, more=""):
    lab.write({f"recipes/{name}/recipe.toml": f'git = "{repo.url}"\nrev = "{repo.first}"\n{more}'})


def test_a_recipe_brings_those_that_it_needs_and_says_what_is_not_verified(lab, upstream):
    write_recipe(lab, "top", upstream("top", {"net.py": "from layers import DEEP"}), 'needs = ["middle"]')
    write_recipe(lab, "middle", upstream("middle", {"layers.py": "from core import DEEP"}), 'needs = ["base"]')
    write_recipe(lab, "base", upstream("base", {"core.py": "DEEP = 3"}))
    lab("add", "base", "--name", "mine")
    added = lab.json("add", "top")
    assert added["added"] == ["top", "middle"]
    assert sum("is not verified" in each for each in added["warnings"]) == 2
    assert lab.python("import vendorbox; print(vendorbox.load('top', 'net:DEEP'))") == "3"


def test_recipes_that_need_each_other_are_refused(lab, upstream):
    lab("init")
    write_recipe(lab, "a", upstream("a"), 'needs = ["b"]')
    write_recipe(lab, "b", upstream("b"), 'needs = ["a"]')
    assert "a -> b -> a" in lab.refuses("add", "a", status=2)


def test_a_release_with_another_hash_is_refused(lab, index):
    lab("init")
    index.wheel("timm", "0.3.2")
    assert "has the hash c1598ef" in lab.refuses("add", "timm-0")


def test_search_and_show(lab):
    assert [each["name"] for each in lab.json("recipes", "search", "Perceptual", "pypi")["recipes"]] == ["lpips"]
    assert "No recipe matches" in lab("recipes", "search", "[x").stdout
    assert lab.json("recipes", "show", "memlab")["needs"] == ["efficientnet-pytorch"]
    assert "torch-six" in lab("recipes", "show", "timm-0").stdout
    assert "did you mean `lpips`" in lab.refuses("recipes", "show", "lpip", status=2)


def test_every_shipped_recipe_passes_the_audit(lab):
    audited = lab.json("recipes", "check")["recipes"]
    assert len(audited) == len(list(recipes.CATALOGUE.glob("*/recipe.toml")))


def test_the_audit_names_each_fault(lab):
    text = """
        git = "https://example.org/flow.git"
        rev = "main"
        aliases = ["LPIPS"]
        needs = ["nothing"]
        patches = ["gone.patch"]
        torch-range = "<2"
        verified = [{ torch = "2.14.1+cu130", device = "cpu", date = 2026-01-01 }]
        smoke = [{ script = "check.py" }]
    """
    lab.write({"flow/recipe.toml": text, "flow/check.py": "def main(): pass"})
    said = lab("recipes", "check", "flow", status=1).stdout
    faults = "`description`|`licence`|full commit|no function `check`|gone.patch|`nothing`|recipe lpips|rules out"
    assert [fault for fault in faults.split("|") if fault not in said] == []


def test_a_box_becomes_a_recipe_that_another_project_can_add(lab, upstream, tmp_path):
    repo = upstream(files={"lib/utils.py": "N = 1\n"})
    lab("add", repo.url, "--root", "lib")
    patch = "--- a/lib/utils.py\n+++ b/lib/utils.py\n@@ -1 +1 @@\n-N = 1\n+N = 2\n"
    lab.write({"patches/flow/n.patch": patch, "checks/n.py": "import utils\ndef check(device): assert utils.N == 2"})
    lab.append("""
        licence = "MIT"
        patches = ["patches/flow/n.patch"]
        cures = [
            "imp",  # and this is why
        ]
        [[boxes.flow.smoke]]
        script = "checks/n.py"
        [[boxes.flow.smoke]]
        model = "m:Net"
        inputs = [{ shape = [1] }]
        needs_gpu = true
    """)
    lab("sync")
    lab.write({"external/flow/new.py": ""})
    assert "is edited" in lab.refuses("recipes", "new", "flow", status=2)
    (lab.root / "external/flow/new.py").unlink()
    lab("recipes", "new", "flow", "--description", "Optical flow")
    assert "exists already" in lab.refuses("recipes", "new", "flow", status=2)
    assert lab("recipes", "check", "flow").stdout == "flow: ok\n"
    assert "# and this is why" in lab.read("recipes/flow/recipe.toml")
    repo.commit({"lib/utils.py": "moved on"})
    other = Lab(tmp_path / "other")
    shutil.copytree(lab.root / "recipes", other.root / "recipes")
    other("add", "flow")
    assert [each["status"] for each in other.json("smoke")["results"]] == ["passed", "skipped"]


@pytest.mark.torch
@pytest.mark.slow
def test_verify_writes_only_what_has_passed_on_the_pinned_source(lab, upstream):
    repo = upstream(files={"net.py": "import torch\nNet = lambda: torch.nn.Linear(2, 2)"})
    check = '[[smoke]]\nmodel = "net:{}"\ninputs = [{{ shape = [1, 2] }}]'
    write_recipe(lab, "good", repo, check.format("Net"))
    write_recipe(lab, "bad", repo, check.format("Gone"))
    lab.write({"recipes/loose/recipe.toml": f'git = "{repo.url}"'})
    folders = [f"recipes/{name}" for name in ("good", "bad", "loose")]
    runs = lab.json("recipes", "verify", *folders, "--env", pythons.torch_python(), status=1)["recipes"]
    assert [run["status"] for run in runs] == ["passed", "failed", "failed"]
    good, bad, loose = (lab.json("recipes", "show", folder)["verified"] for folder in folders)
    assert (good, bad, loose) == ([{"torch": runs[0]["torch"], "device": "cpu", "date": str(date.today())}], [], [])
