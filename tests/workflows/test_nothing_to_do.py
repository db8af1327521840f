"""The second sync with nothing to do answers from stamps alone. It must still notice all that the first would."""

import shutil
import time

import pytest

from tests.support.files import git


def is_quick(lab, status=0, **variables):
    return "click" not in lab("sync", status=status, PYTHONPROFILEIMPORTTIME="1", **variables).stderr


def settle(lab):
    for _ in range(3):
        time.sleep(0.1)
        if is_quick(lab):
            return
    pytest.fail("it never answers from stamps")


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
