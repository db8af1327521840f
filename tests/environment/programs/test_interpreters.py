import os
import shutil
import subprocess

import pytest

from tests.helpers import pythons
from tests.helpers.requirements import skip_without

VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


def only_git_and(tmp_path, *programs):
    """Variables under which no other Python can be found."""
    (tmp_path / "bin").mkdir()
    for program in ("git", *programs):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    return {"PATH": str(tmp_path / "bin"), "PYENV_ROOT": str(tmp_path / "no-pyenv"), "MAMBA_EXE": ""}


def test_target_with_an_old_python_of_its_own(lab, index):
    if not pythons.other_python("3.7"):
        pythons.missing("there is no Python 3.7")
    index.wheel("torch", "1.13.1")
    index.wheel("torchvision", "0.14.1")
    lab.write({"vendorbox.toml": '[targets.new]\n[targets.old]\npython = "3.7"\ntorch = "<2"'})
    lab("sync", "--target=old")
    assert lab.python(VERSION, VENDORBOX_TARGET="old") == "3.7"
    assert lab.builds == {"new": "2.16.0+cu132", "old": "1.13.1+cu117"}


def test_python_that_cannot_be_had_locks_and_says_how_to_get_it(lab, tmp_path):
    lab.write({"vendorbox.toml": '[project]\npython = "3.12.99"'})
    bare = only_git_and(tmp_path)
    lab("lock", **bare)
    said = lab.refuses("sync", **bare)
    assert all(text in said for text in ("Python 3.12.99 is not on this machine", "pyenv install", "micromamba"))


@pytest.mark.slow
def test_python_from_conda_forge(lab, tmp_path):
    if not shutil.which("micromamba"):
        skip_without("micromamba", "there is no micromamba")
    lab.write({"vendorbox.toml": '[project]\npython = "3.12"'})
    assert "from conda-forge" in lab("sync", **only_git_and(tmp_path, "micromamba")).stderr
    python = lab.root / ".venv/bin/python"
    assert subprocess.check_output([python, "-c", VERSION], text=True).strip() == "3.12"
    assert os.path.realpath(python).startswith(str(tmp_path / "data"))


def test_an_environment_whose_python_lies_in_the_cache_gets_another(lab, tmp_path):
    lab.write({"vendorbox.toml": ""})
    lab("sync")
    python, cached = lab.root / ".venv/bin/python", tmp_path / "cache/pythons-v1/any/bin/python"
    cached.parent.mkdir(parents=True)
    shutil.copy(python, cached)
    python.unlink()
    python.symlink_to(cached)
    mine = next(lab.root.glob(".venv/lib/*/site-packages")) / "mine.py"
    mine.write_text("WHO = 'mine'")
    lab("sync")
    shutil.rmtree(tmp_path / "cache")
    assert lab.python("import mine, torch; print(mine.WHO)") == "mine"
