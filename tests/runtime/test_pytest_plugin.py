"""What pytest collects in a lab's project."""

import sysconfig

import pytest

BOX = {
    "utils.py": "WHO = 'flow'\n",
    "test_net.py": "import utils\ndef test_theirs():\n    assert utils.WHO == 'flow'\n",
}
OURS = """
    import importlib.metadata, utils
    def test_ours():
        assert utils.WHO == "lab"
        assert "0" not in [each.version for each in importlib.metadata.distributions()]
"""


@pytest.fixture
def tested(lab, upstream):
    """A lab with a test, and a box with one, which has been run and so has a copy."""
    lab("add", upstream(files=BOX).url)
    lab.write({"utils.py": "WHO = 'lab'\n", "tests/test_ours.py": OURS})
    (site_packages,) = lab.root.glob(".venv/lib/*/site-packages")
    (site_packages / "with-pytest.pth").write_text(sysconfig.get_path("purelib"))
    lab("run", "--box", "flow", "utils.py")
    return lab


def passed(lab, *arguments, box=None):
    said = lab("run", *(["--box", box] if box else []), "-m", "pytest", "-rp", *arguments).stdout
    return [line.rpartition("::")[2] for line in said.splitlines() if line.startswith("PASSED")]


def test_a_box_is_searched_only_where_it_is_asked_for(tested):
    assert (tested.root / "outputs/flow/test_net.py").exists()
    assert passed(tested) == ["test_ours"]
    assert passed(tested, "external") == ["test_theirs"]
    assert passed(tested, box="flow") == ["test_theirs"]


@pytest.mark.slow
def test_a_named_box_and_a_path_box_are_searched(tested):
    assert passed(tested, "external/flow") == ["test_theirs"]
    tested.write({"mine/test_mine.py": "def test_mine():\n    pass\n"})
    tested.append('[boxes.mine]\npath = "mine"\n')
    tested("sync")
    assert passed(tested) == ["test_mine", "test_ours"]
