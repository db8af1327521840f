import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab


@pytest.fixture
def with_torch(tmp_path, monkeypatch):
    """A lab on real torch, which builds for the CPU unless it is given a target."""
    monkeypatch.setenv("VENDORBOX_ENV", str(pythons.torch_python()))
    lab = Lab(tmp_path / "my läb")
    lab.append("[targets.laptop]")
    monkeypatch.setenv("VENDORBOX_TARGET", "laptop")
    return lab
