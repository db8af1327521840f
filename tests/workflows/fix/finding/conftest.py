import tomllib

import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab


class Finding(Lab):
    """A lab whose one box, `repo`, has no check."""

    def fix(self, files, *flags, status=0):
        """Runs `smoke --fix`, and gives its one result."""
        self.write({"vendorbox.toml": '[boxes.repo]\npath = "repo"\n'})
        self.write({f"repo/{name}": text for name, text in files.items()})
        self.report = self.json("smoke", "--fix", "--env", pythons.torch_python(), *flags, status=status)
        (result,) = self.report["results"]
        return result

    @property
    def text(self):
        return self.read("vendorbox.toml")

    @property
    def unwrapped(self):
        """The manifest, with each comment on one line."""
        return self.text.replace("\n# ", " ")

    @property
    def checks(self):
        return tomllib.loads(self.text)["boxes"]["repo"].get("smoke", [])

    def shapes(self):
        return {name: each["shape"] for name, each in self.checks[0]["kwinputs"].items()}


@pytest.fixture
def finding(tmp_path):
    return Finding(tmp_path / "my läb")
