import pytest

from vendorbox.project import recipes

COPY = "recipes/efficientnet-pytorch/recipe.toml"


@pytest.fixture
def added(lab, index):
    for version in ("0.7.0", "0.7.1"):
        index.wheel("efficientnet-pytorch", version)
    assert "Apache-2.0" in lab("add", "efficientnet-pytorch").stdout


def test_shipped_recipe_is_copied_and_goes_with_its_box(lab, added):
    assert lab.read(COPY) == (recipes.CATALOGUE / "efficientnet-pytorch/recipe.toml").read_text()
    assert lab.json("status")["boxes"][0]["licence"] == "Apache-2.0"
    lab("remove", "efficientnet-pytorch")
    assert not (lab.root / "recipes").exists()


def test_copy_from_another_release_rules_until_update(lab, added):
    lab.edit(COPY, "==0.7.1", "==0.7.0")
    folder = (lab.root / COPY).parent
    (folder / "old.py").write_text("")
    (folder / recipes.SHIPPED_MARK).write_text(recipes.digest(recipes.recipe_files(folder)))
    assert lab.json("sync")["boxes"][0]["pin"] == "0.7.0"
    assert lab.json("update")["moved"][0]["to"] == "0.7.1"
    assert "==0.7.1" in lab.read(COPY)
    assert not (folder / "old.py").exists()


def test_edited_copy_is_neither_refreshed_nor_removed(lab, added):
    lab.edit(COPY, "==0.7.1", "==0.7.0")
    assert "has your edits" in lab("update").stderr
    lab("remove", "efficientnet-pytorch")
    assert "==0.7.0" in lab.read(COPY)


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
