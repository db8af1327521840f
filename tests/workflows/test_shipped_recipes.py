"""A shipped recipe pins a hash, so these take the real release."""

import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab
from vendorbox.project.manifest import recipes

pytestmark = pytest.mark.index

COPY = "recipes/efficientnet-pytorch/recipe.toml"


@pytest.fixture
def lab(tmp_path, bare_python, monkeypatch):
    monkeypatch.setenv("VENDORBOX_ENV", str(bare_python))
    return Lab(tmp_path / "lab")


@pytest.fixture
def added(lab):
    assert "Apache-2.0" in lab("add", "efficientnet-pytorch").stdout


def test_shipped_recipe_is_copied_and_goes_with_its_box(lab, added):
    assert lab.read(COPY) == (recipes.CATALOGUE / "efficientnet-pytorch/recipe.toml").read_text()
    assert lab.json("status")["boxes"][0]["licence"] == "Apache-2.0"
    lab("remove", "efficientnet-pytorch")
    assert not (lab.root / "recipes").exists()


def test_copy_from_another_release_rules_until_update(lab, added):
    lab.edit(COPY, '==0.7.1"\nsha256', '==0.7.0"\n# sha256')
    folder = (lab.root / COPY).parent
    (folder / "old.py").write_text("")
    (folder / recipes.SHIPPED_MARK).write_text(recipes.recipe_digest(recipes.recipe_files(folder)))
    assert lab.json("sync")["boxes"][0]["pin"] == "0.7.0"
    assert lab.json("update")["moved"][0]["to"] == "0.7.1"
    assert "==0.7.1" in lab.read(COPY)
    assert not (folder / "old.py").exists()


def test_edited_copy_is_neither_refreshed_nor_removed(lab, added):
    lab.edit(COPY, '==0.7.1"\nsha256', '==0.7.0"\n# sha256')
    assert "has your edits" in lab("update").stderr
    lab("remove", "efficientnet-pytorch")
    assert "==0.7.0" in lab.read(COPY)


@pytest.mark.slow
@pytest.mark.torch
def test_the_releases_pass_their_checks_in_one_project(tmp_path):
    lab, torch = Lab(tmp_path / "lab"), pythons.torch_version()
    lab.append(f'[project]\ntorch = "{torch}"')
    for name in (each.name for each in recipes.all_recipes(None) if each.box.origin.kind == "pypi"):
        if f"[boxes.{name}]" not in lab.read("vendorbox.toml"):
            assert not [each for each in lab.json("add", name)["warnings"] if "own the same files" in each]
    results = lab.json("smoke")["results"]
    assert {each["check"] for each in results if each["status"] != "passed"} == {"courtesy", "cuda-operators"}
    assert len({each["box"] for each in results}) == 8


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("name", ["mmdet-0", "torch-scatter-1", "pytorch-memlab"])
def test_kernels_agree_with_their_references(tmp_path, name):
    lab = Lab(tmp_path / "lab")
    lab("add", name)
    assert {(each["status"], each["device"]) for each in lab.json("smoke", name, "--gpu")["results"]} == {
        ("passed", "cuda")
    }
