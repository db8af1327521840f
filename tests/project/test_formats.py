"""What users have stored must open in every later release.

formats/ has a project for each version of the formats, and one that the commit 4a7b4b0 wrote. Never edit one.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab
from vendorbox.project.lock import LOCK_VERSION
from vendorbox.workflows.bundle.zip_format import BUNDLE_VERSION

FORMATS = Path(__file__).with_name("formats")
RELEASED = FORMATS / "4a7b4b0"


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


@pytest.fixture
def stored(tmp_path, index):
    """The project that 4a7b4b0 wrote, synced from its bundle with empty caches."""
    if not pythons.other_python("3.13"):
        pythons.missing("there is no Python 3.13")
    lab = Lab(shutil.copytree(RELEASED, tmp_path / "lab"))
    lab("sync", "--from", "bundle.zip")
    assert index.requests == []
    return lab


def changed_files(lab):
    names = [path.relative_to(RELEASED) for path in RELEASED.rglob("*") if path.is_file()]
    return [name for name in names if (lab.root / name).read_bytes() != (RELEASED / name).read_bytes()]


def test_stored_patches_private_packages_and_pinned_files_are_in_effect(stored):
    code = """
        import helper, vendorbox
        utils, flow = vendorbox.load("flow", "utils"), vendorbox.box("flow")
        print(utils.GAIN, vendorbox.load("depth", "utils:WHO"), utils.helper.__version__, helper.__version__)
        print(*flow.file("gain").read_text().split(), (flow.path / "ckpt/gain.txt").read_text())
    """
    assert stored.python(code) == "3 patched 1.0 2.0\n0.5 0.5"
    stored("sync", "--locked", "--offline")
    assert (stored.json("status")["synced"], stored.states) == (True, {"flow": "ok", "depth": "ok"})
    assert changed_files(stored) == []


@pytest.mark.torch
def test_stored_fingerprints_are_still_compared(stored, index):
    index.wheel("helper", "1.0")  # private packages are resolved afresh for an environment of the user's own

    def drift_steps(status):
        results = stored.json("smoke", "--env", pythons.torch_python(), status=status)["results"]
        return [step["status"] for result in results for step in result["steps"] if step["name"] == "drift"]

    assert drift_steps(status=0) == ["passed", "passed"]
    assert changed_files(stored) == []

    for path in stored.root.glob("fingerprints/*.json"):
        fingerprints = json.loads(path.read_text())
        (check,) = fingerprints["checks"].values()
        (output,) = check["outputs"].values()
        output["projections"][0] += output["rms"] / 100
        path.write_text(json.dumps(fingerprints))
    assert drift_steps(status=1) == ["failed", "failed"]


def test_a_manifest_as_windows_saves_it_keeps_its_comments_and_line_ends(lab, upstream):
    lab.write({"mon dépôt/utils.py": "WHO = 'é'"})
    saved = '# notre labo\r\n[boxes.mine]\r\npath = "mon dépôt"  # ici\r\n'
    (lab.root / "vendorbox.toml").write_bytes(saved.encode("utf-8-sig"))
    lab("add", upstream().url)
    written = (lab.root / "vendorbox.toml").read_bytes().decode("utf-8-sig")
    assert written.startswith(saved)
    assert written.count("\n") == written.count("\r\n")
    assert lab.python("import vendorbox; print(vendorbox.load('mine', 'utils:WHO'))") == "é"
