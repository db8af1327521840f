"""The second sync with nothing to do answers from stamps alone. It must still notice all that the first would."""

import shutil
import time

import pytest

from tests.helpers.busy_lab import SEEN, make_busy
from tests.helpers.files import git
from tests.helpers.native import add_built_box, answer_of


def is_quick(lab, status=0, **variables):
    return "click" not in lab("sync", status=status, PYTHONPROFILEIMPORTTIME="1", **variables).stderr


def settle(lab):
    for _ in range(3):
        time.sleep(0.1)
        if is_quick(lab):
            return
    pytest.fail("it never answers from stamps")


@pytest.mark.slow
def test_it_notices_each_change(lab, flow, index):
    checkout, index_file = lab.root / "external/flow", lab.root / ".git/index"
    second = flow.commit({"more.py": ""})
    git(checkout, "fetch", "--quiet", "origin")
    index.wheel("six", "1.0")
    changes = [
        lambda: git(checkout, "checkout", "--quiet", second),
        lambda: shutil.rmtree(next(lab.root.glob(".venv/lib/*/site-packages/torchvision-*"))),
        lambda: lab.edit("vendorbox.toml", "[project]", '[project]\nrequires = ["six"]'),
        lambda: shutil.rmtree(checkout),
        lambda: (lab.root / ".venv").unlink(),
        lambda: (lab.root / ".vendorbox/runtime/vendorbox/runtime/api.py").unlink(),
        lambda: lab.git("update-index", "--force-remove", "external/flow"),
    ]
    for change in changes:
        settle(lab)
        change()
        assert not is_quick(lab)
        assert lab.json("status")["synced"]
    assert b"external/flow" in index_file.read_bytes()
    settle(lab)
    assert not is_quick(lab, status=2, VENDORBOX_TARGET="other")
    lab.edit("external/flow/utils.py", "flow", "wolf")
    for _ in range(3):
        assert "is edited" in lab("sync").stderr


def test_it_notices_damage_to_what_sync_has_placed(lab, index, upstream):
    make_busy(lab, index, upstream)
    state = lab.root / ".vendorbox"
    damages = [
        lambda: shutil.rmtree(state / "overlays/flow"),
        lambda: shutil.rmtree(state / "private/default/flow"),
        lambda: shutil.rmtree(state / "sources/released"),
        lambda: next(state.glob("files/*/s")).unlink(),
    ]
    for damage in damages:
        settle(lab)
        damage()
        assert not is_quick(lab)
        assert lab("run", "train.py").stdout.strip() == SEEN
    settle(lab)
    lab.edit(".vendorbox/overlays/flow/net.py", "patched", "by hand")
    for _ in range(3):
        assert "edited" in lab("sync").stderr


def test_it_notices_an_edited_patch_and_an_edited_source_of_a_build(lab):
    add_built_box(lab, answer=4)
    lab.append('patches = ["new.patch"]')
    lab.write({"new.patch": "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+answer = lambda: 1\n"})
    lab("sync")
    settle(lab)
    lab.edit("new.patch", "lambda: 1", "lambda: 2")
    assert not is_quick(lab)
    assert answer_of(lab, module="new") == "2"

    settle(lab)
    lab.edit("ops/csrc/answer.h", "4", "5")
    assert not is_quick(lab)
    assert answer_of(lab) == "5"
