"""`smoke --fix` on libraries that have changed, with stand-in releases and real uv."""

import tomllib
from pathlib import Path

import packaging
import pytest

from tests.workflows.fix.test_fix import box, fixes

pytestmark = pytest.mark.slow

MANIFEST = '[boxes.old]\npath = "old"\nrequires = {}\n[[boxes.old.smoke]]\nimport = ["net"]\n'
BUILDS = "raise SystemExit('it must not be built')  # ext_modules"


def release(index, name, version, code="", requires=(), **options):
    index.wheel(name, version, requires, {f"{name}/__init__.py": f"__version__ = {version!r}\n{code}"}, **options)


def project(lab, code, requires=("lib",), others="", **files):
    files = {f"old/{name.replace('_', '.')}": text for name, text in files.items()}
    lab.write({"vendorbox.toml": MANIFEST.format(list(requires)) + others, "old/net.py": code, **files})
    lab("sync")


def test_the_last_release_with_a_name_is_found_in_few_wheels(lab, index):
    for minor in range(24):
        release(index, "lib", f"1.{minor}.1", "def old(): pass" if 3 <= minor <= 9 else "")
    project(lab, "from lib import old")
    assert fixes(lab.json("smoke", "--fix")) == [("kept", "lib==1.9.1")]
    assert "requires" not in box(lab)
    assert "# the last with lib.old; import: ImportError: cannot import name 'old' from 'lib'\n" in lab.read(
        "vendorbox.toml"
    )
    assert len({path for path in index.requests if path.startswith("/lib/") and path.endswith(".whl")}) < 12


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"train_py": "import lib\nassert lib.__version__ == '1.0'", "README_md": "    pip install lib==2.0"}, "1.0"),
        ({"README_md": "    pip install lib==2.0"}, "2.0"),
        ({"requirements_txt": "lib==0.5"}, "3.0"),
    ],
    ids=["an assert", "the README's pin", "a pin that lacks the argument"],
)
def test_evidence_in_its_order(lab, index, files, version):
    for each in ("0.5", "1.0", "2.0", "3.0", "4.0"):
        release(index, "lib", each, "def make(): pass" if each in ("0.5", "4.0") else "def make(scale): pass")
    project(lab, "import lib\nlib.make(scale=1)", **files)
    assert fixes(lab.json("smoke", "--fix")) == [("kept", f"lib=={version}")]


def test_nothing_outside_the_range_of_an_error_is_tried(lab, index):
    for version in ("1.2", "1.3", "1.4", "2.0"):
        release(index, "lib", version)
    code = "import lib\nif lib.__version__ not in ('1.2', '1.3'): raise ImportError('Please install lib>=1.1, <=1.3.')"
    project(lab, code, requirements_txt="lib==1.4")
    assert fixes(lab.json("smoke", "--fix")) == [("kept", "lib==1.3")]


def test_a_pin_that_would_compile_gives_way_to_the_nearest_that_does_not(lab, index):
    index.sdist("fast", "0.1", {"setup.py": BUILDS, "fast.c": ""})
    release(index, "fast", "1.0")
    release(index, "lib", "1.0", "old = 1", requires=["fast<1"])
    for version, code in (("1.1", "old = 1"), ("1.2", "old = 1"), ("2.0", "")):
        release(index, "lib", version, code, requires=["fast"])
    project(lab, "from lib import old", requirements_txt="lib==1.0")
    assert fixes(lab.json("smoke", "--fix")) == [("kept", "lib==1.1")]


def test_what_cannot_be_installed_is_not_said_to_have_been_tried(lab, index):
    index.sdist("lib", "1.0", {"setup.py": BUILDS, "lib.c": "", "lib/__init__.py": "old = 1"})
    release(index, "lib", "2.0")
    project(lab, "from lib import old")
    shown = lab("smoke", "--fix", status=1).stdout
    assert "a private lib==1.0 could not be installed: it, or a package that it needs, has no wheel" in shown
    assert "did not help" not in shown


def test_a_builds_output_goes_to_a_file(lab, index):
    backend = "def build_wheel(*arguments):\n    print('noise\\n' * 200)\n    raise SystemExit(1)"
    pyproject = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
    index.sdist("lib", "1.0", {"pyproject.toml": pyproject, "backend.py": backend, "lib/__init__.py": "old = 1"})
    release(index, "lib", "2.0")
    project(lab, "from lib import old")
    done = lab("smoke", "--fix", status=1)
    assert "noise" not in done.stdout + done.stderr
    assert "could not be installed: Failed to " in done.stdout
    assert "noise" in lab.read(done.stdout.partition("the log is ")[2].splitlines()[0])


def test_a_release_is_judged_with_its_cure_and_its_companion(lab, index):
    release(index, "hub", "0.1", "def cached(): pass")
    release(index, "hub", "1.0")
    release(
        index, "lib", "1.0", "from collections import Mapping\nfrom hub import cached\ndef make(old): pass", ["hub"]
    )
    release(index, "lib", "2.0", "def make(): pass", ["hub"])
    project(lab, "import lib\nlib.make(old=1)")
    assert [value for _, value in fixes(lab.json("smoke", "--fix"))] == ["lib==1.0", "stdlib-moved", "hub==0.1"]


def test_a_private_package_does_not_return_to_requires_with_a_cures_package(lab, index):
    installed = Path(packaging.__file__).parent
    index.wheel(
        "packaging", "26", files={f"packaging/{each.name}": each.read_text() for each in installed.glob("*.py")}
    )
    release(index, "lib", "1.0", "import pkg_resources\nold = 1")
    release(index, "lib", "2.0")
    project(lab, "from lib import old")
    lab("smoke", "--fix")
    assert (box(lab)["private"], box(lab)["requires"]) == (["lib==1.0"], ["packaging"])


def test_a_release_that_leads_nowhere_is_left_for_the_next(lab, index):
    release(index, "lib", "1.0", "from collections import Mapping\nraise OSError('too old')\nold = 1")
    release(index, "lib", "2.0", "old = 1")
    release(index, "lib", "3.0")
    project(lab, "from lib import old", requirements_txt="lib==1.0")
    found = lab.json("smoke", "--fix")["fixes"]
    assert [(each["status"], each["value"], each["detail"]) for each in found] == [
        ("kept", "lib==2.0", ""),
        ("not-enough", "lib==1.0", "OSError: too old"),
    ]
    assert "cures" not in box(lab)


def test_a_change_with_no_name_goes_by_the_date_and_then_by_the_last_break(lab, index, upstream):
    for version, day, code in (
        ("0.10", "2018", "raise OSError"),
        ("0.25.2", "2200", "N = 4"),
        ("0.26", "2201", "N = 5"),
    ):
        release(index, "gym", version, code, uploaded=f"{day}-01-01")
    lab("add", upstream("old", {"net.py": "import gym\nassert gym.N == 4"}).url)
    lab.append('[[boxes.old.smoke]]\nimport = ["net"]')
    assert fixes(lab.json("smoke", "--fix")) == [("kept", "gym==0.25.2"), ("not-enough", "gym==0.10")]


def test_the_library_of_a_base_class_is_suspected(lab, index):
    release(index, "frame", "1.0", "class Module:\n    def __setattr__(self, *given): super().__setattr__(*given)")
    release(index, "lib", "0.7", "import frame\nclass Base(frame.Module): pass", ["frame"])
    release(
        index, "lib", "2.0", "import frame\nclass Base(frame.Module):\n  @property\n  def hparams(self): 0", ["frame"]
    )
    base = "import lib as pl\nclass Parent(pl.Base): pass"
    project(lab, "from base import Parent\nclass Net(Parent): pass\nNet().hparams = 1", base_py=base)
    assert fixes(lab.json("smoke", "--fix")) == [("kept", "lib==0.7")]


def test_an_installed_library_gets_a_cure_and_so_does_one_behind_it(lab, index):
    release(index, "inner", "1.0", "from collections import Mapping")
    release(index, "lib", "1.0", "import inner", ["inner"])
    project(lab, "import lib", requires=['lib<2; os_name != "none"'])
    lab("smoke", "--fix")
    assert (box(lab)["private"], box(lab)["cures"]) == (["inner", 'lib<2; os_name != "none"'], ["stdlib-moved"])


def test_a_release_that_the_user_has_chosen_stays(lab, index):
    release(index, "lib", "1.0", "old = 1")
    release(index, "lib", "2.0")
    lab.write({"old/net.py": "from lib import old"})
    lab.write({"vendorbox.toml": MANIFEST.format([]).replace("requires = []", 'private = ["lib==2.0"]')})
    lab("sync")
    assert fixes(lab.json("smoke", "--fix", status=1)) == []


class TestWhatCannotBePrivate:
    """The old release of the library needs an old NumPy, of which a process has only one."""

    @pytest.fixture(autouse=True)
    def releases(self, index):
        release(index, "numpy", "1.26")
        release(index, "numpy", "2.4")
        release(index, "lib", "1.0", "old = 1", ["numpy<2"])
        release(index, "lib", "2.0", "new = 1", ["numpy"])

    def other(self, lab, code, requires):
        lab.write({"other/net.py": code})
        return MANIFEST.format([requires]).replace("old", "other")

    def test_numpy_is_held_for_a_library_that_misses_one_of_its_names(self, lab, index):
        release(index, "numpy", "1.26.4", "only_in_1 = 1")
        release(index, "lib", "2.1", "from numpy import only_in_1", ["numpy"])
        project(lab, "import lib")
        lab("smoke", "old", "--fix")
        assert box(lab)["constraints"] == ["numpy==1.26.4"]

    def test_a_release_that_is_refused_only_once_it_is_installed(self, lab, index):
        files = {"lib/__init__.py": "old = 1", "lib/fast.so": "_ARRAY_API is not PyCapsule object"}
        index.wheel("lib", "1.5", ["numpy"], files)
        project(lab, "from lib import old", requires=["lib", "numpy"])
        assert fixes(lab.json("smoke", "--fix")) == [("kept", "lib==1.5"), ("not-installed", "lib==1.5")]
        assert lab.json("status")["synced"]

    def test_the_project_is_held_if_nobody_objects(self, lab):
        project(lab, "from lib import old", others=self.other(lab, "import lib", "lib"))
        assert "kept holding the environment to lib==1.0" in lab("smoke", "old", "--fix").stdout
        assert (box(lab)["requires"], box(lab)["constraints"], lab.installed["lib"]) == (["lib"], ["lib==1.0"], "1.0")

    @pytest.mark.parametrize(
        ("code", "requires", "status"), [("from lib import new", "lib", "objected"), ("", "lib>=2", "not-installed")]
    )
    def test_isolation_is_the_last_way_and_needs_consent(self, lab, code, requires, status):
        project(lab, "from lib import old", others=self.other(lab, code, requires))
        before = lab.read("vendorbox.toml"), lab.read("vendorbox.lock")
        found = lab.json("smoke", "old", "--fix", status=1)["fixes"]
        assert [(each["status"], each["key"], each["allow"]) for each in found] == [
            ("proposed", "isolation", "isolation"),
            ("proposed", "constraints", "isolation"),
            ("not-installed", "private", None),
            (status, "constraints", None),
        ]
        assert (lab.read("vendorbox.toml"), lab.read("vendorbox.lock")) == before
        assert lab.installed["lib"] == "2.0"
        lab("smoke", "--fix", "--allow", "isolation")
        assert tomllib.loads(lab.read("vendorbox.toml"))["boxes"]["old"]["isolation"] == "process"
        assert lab.installed["lib"] == "2.0"


def test_a_pin_with_wheels_for_an_older_python_only_is_told_with_what_is_left(lab, index):
    release(index, "timm", "1.15.2", "contrib = 1", tag="cp37-cp37m-manylinux2010_x86_64")
    release(index, "timm", "2.0")
    project(lab, "import timm\ntimm.contrib", ["timm"], requirements_txt="timm==1.15.2\ntorch==1.4.0")
    assert "If a box's check fails like this, `vendorbox smoke --fix`" in lab("smoke", status=1).stdout
    shown = lab("smoke", "--fix", status=1).stdout
    assert "smoke --fix" not in shown
    assert "No older timm for this Python was found to have timm.contrib. What is left: patch" in shown
    assert "timm==1.15.2 could not be installed: it has no wheel for this Python" in shown
    assert "--allow isolation" in shown


@pytest.mark.parametrize(
    ("required", "why"),
    [("timm", "The package index has no timm==1.0 that"), ("timm==2.0", "You have chosen the release of timm")],
)
def test_why_no_older_release_was_tried(lab, index, required, why):
    release(index, "timm", "2.0")
    project(lab, "import timm\ntimm.contrib", requires=[required], requirements_txt="timm==1.0")
    (result,) = lab.json("smoke", "--fix", status=1)["results"]
    assert why in result["hint"]
