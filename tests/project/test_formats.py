"""What users have stored must open in every later release. formats/ has a project for each version: never edit one."""

import shutil
from pathlib import Path

import pytest

from tests.support import pythons
from tests.support.lab import Lab
from vendorbox.project.bundles import BUNDLE_VERSION
from vendorbox.project.lock import LOCK_VERSION

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, max(LOCK_VERSION, BUNDLE_VERSION) + 1))
def test_a_stored_manifest_lock_recipe_and_bundle_still_sync(tmp_path, version):
    if not pythons.other_python("3.7"):
        pythons.missing("there is no Python 3.7")
    lab = Lab(shutil.copytree(FORMATS / f"v{version}", tmp_path / "lab"))
    before = lab.read("vendorbox.lock")
    lab("sync", "--from", "bundle.zip", "--target", "laptop", UV_CACHE_DIR=str(tmp_path / "uv"))
    code = "import six, vendorbox as v; print(v.load('flow', 'utils:N'), v.box('flow').file('weights').read_text())"
    assert lab.python(code) == "2 weights"
    assert [(each["box"], each["status"]) for each in lab.json("smoke", "flow", "old")["results"]] == [
        ("flow", "passed"),
        ("old", "passed"),
    ]
    assert lab("recipes", "check", "flow").stdout == "flow: ok\n"
    assert lab.read("vendorbox.lock") == before


def test_a_manifest_as_windows_saves_it_keeps_its_comments_and_line_ends(lab, upstream):
    lab.write({"mon dépôt/utils.py": "WHO = 'é'"})
    saved = '# notre labo\r\n[boxes.mine]\r\npath = "mon dépôt"  # ici\r\n'
    (lab.root / "vendorbox.toml").write_bytes(saved.encode("utf-8-sig"))
    lab("add", upstream().url)
    written = (lab.root / "vendorbox.toml").read_bytes().decode("utf-8-sig")
    assert written.startswith(saved)
    assert written.count("\n") == written.count("\r\n")
    assert lab.python("import vendorbox; print(vendorbox.load('mine', 'utils:WHO'))") == "é"
