import codecs
import shutil

import pytest

from tests.helpers.files import git
from tests.helpers.lab import Lab

TEXT = "A = 1\nB = 2\nC = 3\n"
FIRST = "--- a/utils.py\n+++ b/utils.py\n@@ -1,3 +1,3 @@\n A = 1\n-B = 2\n+B = 20\n C = 3\n"
SECOND = "--- a/utils.py\n+++ b/utils.py\n@@ -1,3 +1,3 @@\n A = 1\n-B = 20\n+B = 200\n C = 3\n"
READ = "import vendorbox; print(vendorbox.load('flow', 'utils:B'))"


@pytest.fixture
def patched(plain, upstream):
    repo = upstream(files={"utils.py": TEXT, "pkg/old.py": "", ".gitignore": "*.pth\n*.log\n"})
    plain("add", repo.url)
    plain.write({"patches/flow/01.patch": FIRST, "patches/flow/02.patch": SECOND})
    plain.append('patches = ["patches/flow/01.patch", "patches/flow/02.patch"]')
    plain("sync")
    return repo


def overlay(lab):
    return lab.root / ".vendorbox/overlays/flow"


def refused(lab):
    return lab("run", "python", "-c", READ, status=1).stderr


def test_patches_apply_in_order_and_leave_the_checkout_clean(plain, patched, tmp_path):
    assert plain.python(READ) == "200"
    assert git(plain.root / "external/flow", "status", "--porcelain", "--ignored") == ""
    assert [each["name"][-8:] for each in plain.lock["boxes"]["flow"]["patches"]] == ["01.patch", "02.patch"]
    assert plain.python("import vendorbox; print(len(vendorbox.provenance()['boxes']['flow']['patches']))") == "2"
    plain.commit()
    clone = plain.clone(tmp_path / "clone")
    clone("sync", "--locked")
    shutil.move(clone.root, tmp_path / "moved")
    assert Lab(tmp_path / "moved").python(READ) == "200"


def test_a_changed_patch_makes_the_lock_and_the_overlay_stale(plain, patched):
    plain.edit("patches/flow/02.patch", "200", "300")
    assert "patches/flow/02.patch has changed" in refused(plain)
    assert "the patches of box `flow` have changed" in plain.refuses("sync", "--locked")
    plain("sync")
    assert plain.python(READ) == "300"


def test_an_update_that_a_patch_does_not_fit_names_the_hunk_and_changes_nothing(plain, patched):
    patched.commit({"utils.py": TEXT.replace("B = 2", "B = 5")})
    error = plain.refuses("update")
    assert "patch patches/flow/01.patch does not apply to box `flow`" in error
    assert "hunk 1 of utils.py" in error
    assert "-B = 2\n" in error
    patched.commit({"utils.py": TEXT.replace("B = 2", "B = 20")})
    assert "has this change already" in plain.refuses("update")
    patched.commit({"utils.py": "import os\n\n\n" + TEXT, "new.py": ""})
    plain.edit("patches/flow/01.patch", "@@ -1,3 +1,3 @@", "@@ -2,3 +2,3 @@")
    plain.edit("patches/flow/02.patch", "@@ -1,3 +1,3 @@", "@@ -2,3 +2,3 @@")
    plain("update")
    assert plain.python(READ) == "200"


@pytest.mark.parametrize(
    ("source", "saved"),
    [
        (TEXT, FIRST.replace("\n", "\r\n").encode()),
        (TEXT, codecs.BOM_UTF8 + FIRST.encode()),
        (TEXT, FIRST.replace("\n", "\r\n").encode("utf-16")),
        (TEXT, FIRST.rstrip().encode()),
        (TEXT, FIRST.replace("a/", "").replace("b/", "").encode()),
        (TEXT, f"From: someone\nSubject: [PATCH] B\n\n---\n{FIRST}-- \n2.39\n".encode()),
        (TEXT.replace("\n", "\r\n"), FIRST.encode()),
    ],
)
def test_a_patch_as_people_save_it(plain, source, saved):
    plain.write({"flow/utils.py": source})
    (plain.root / "b.patch").write_bytes(saved)
    plain.append('[boxes.flow]\npath = "flow"\npatches = ["b.patch"]')
    plain("sync")
    assert plain.python(READ) == "20"


@pytest.mark.parametrize("text", ["", "not a diff\n", "--- /dev/null\n+++ b/../../../out.py\n@@ -0,0 +1 @@\n+x\n"])
def test_what_is_no_patch_of_the_box_is_refused(plain, patched, text):
    plain.write({"patches/flow/02.patch": text})
    assert "02.patch does not apply" in plain.refuses("sync")
    assert not list(plain.root.rglob("out.py"))


def test_a_missing_patch_is_named(plain, patched):
    (plain.root / "patches/flow/02.patch").unlink()
    assert "there is no patch" in plain.refuses("sync", status=2)


def test_an_edit_in_the_checkout_is_never_missed_in_silence(plain, patched):
    plain.write({"external/flow/train.log": "", "external/flow/utils.py": TEXT})
    assert plain.python(READ) == "200"
    plain.write({"external/flow/pkg/new.py": "X = 1"})
    assert "pkg/new.py has changed" in refused(plain)
    (plain.root / "external/flow/pkg/old.py").unlink()
    with open(plain.root / "external/flow/weights.pth", "wb") as weights:
        weights.truncate(10 << 20)
    plain("sync")
    assert sorted(path.name for path in (overlay(plain) / "pkg").iterdir()) == ["new.py"]
    assert (overlay(plain) / "weights.pth").resolve() == plain.root / "external/flow/weights.pth"


def test_work_in_the_overlay_is_not_lost(plain, patched):
    (overlay(plain) / "results.txt").write_text("mine")
    (overlay(plain) / "utils.py").write_text("B = 'mine'")
    plain.write({"external/flow/other.py": ""})
    assert "is edited in its overlay" in plain("sync").stderr
    assert plain.python(READ) == "mine"
    assert plain.json("status")["boxes"][0]["edits"] == ["other.py", "utils.py"]
    plain.edit("patches/flow/02.patch", "200", "300")
    assert "holds work of yours: utils.py" in plain.refuses("sync")
    plain("sync", "--force")
    assert plain.python(READ) == "300"
    assert "holds files of yours" in plain("remove", "flow").stderr
    assert [path.name for path in overlay(plain).iterdir()] == ["results.txt"]


def test_a_recipe_brings_its_patches(plain, upstream):
    repo = upstream(files={"utils.py": TEXT})
    recipe = f'git = "{repo.url}"\npatches = ["01.patch"]'
    plain.write({"recipes/flow/recipe.toml": recipe, "recipes/flow/01.patch": FIRST})
    plain("add", "flow")
    assert plain.python(READ) == "20"
    plain.append("patches = []")
    plain("sync")
    assert plain.python(READ) == "2"
    assert not overlay(plain).exists()


def test_a_folder_can_become_a_link_or_a_data_set_and_a_log_can_grow(plain, patched, tmp_path):
    checkout = plain.root / "external/flow"
    plain.write({"external/flow/train.log": "", "external/flow/val/0/a.png": ""})
    (checkout / "data").mkdir()
    plain("sync")
    plain.write({"external/flow/train.log": "epoch 1"})
    plain.write({f"external/flow/val/{kind}/{number}.png": "" for kind in range(30) for number in range(40)})
    assert plain.python(READ) == "200"
    (checkout / "data").rmdir()
    (checkout / "data").symlink_to(tmp_path)
    plain("sync")
    assert [(overlay(plain) / name).resolve() for name in ("data", "val")] == [tmp_path, checkout / "val"]
    assert len(list(checkout.glob("val/*/*"))) == 1201
