import pytest

from tests.helpers.lab import Lab
from tests.recipes import upstreams


@pytest.fixture
def served(tmp_path):
    return upstreams.serve(tmp_path / "upstream")


@pytest.fixture
def video_lab(tmp_path, served):
    """With a commit, and with names of its own that the boxes have too."""
    lab = Lab(tmp_path / "my läb")
    lab.write(dict.fromkeys(["utils.py", "models.py", "datasets.py"], "WHO = 'the lab'"))
    lab.git("init", "--quiet")
    lab.commit()
    return lab
