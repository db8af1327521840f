"""Bytecode from the cache is what Python would have compiled in that very environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.helpers.files import write_tree
from tests.helpers.index import write_wheel
from vendorbox import process
from vendorbox.environment.bytecode import BUCKET, compile_packages
from vendorbox.workflows import cache

PYTHON = Path(sys.executable)
ONE_SECOND = (1_700_000_000, 1_700_000_000)
# From here on, a module with no usable bytecode raises.
NO_COMPILER = "import importlib.machinery as m; m.SourceFileLoader.source_to_code = None\n"


@pytest.fixture
def site(tmp_path):
    """Installs one package into a folder. Its files all have one time, so that only their content tells them apart."""

    def install(folder, files):
        record = "".join(f'"{name}",,\n' for name in files)
        place = write_tree(tmp_path / folder, {**files, "pkg-1.0.dist-info/RECORD": record})
        for name in files:
            os.utime(place / name, ONE_SECOND)
        return place

    return install


def says(place, code, python=PYTHON, first=NO_COMPILER):
    command = [python, "-B", "-S", "-c", first + code]
    return subprocess.run(command, cwd=place, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def value_in(place, **options):
    return says(place, "import pkg.m; print(pkg.m.VALUE)", **options)


def entries(tmp_path):
    return {path: path.stat().st_ino for path in (tmp_path / "cache" / BUCKET).glob("*/*")}


def test_a_second_environment_compiles_nothing_and_shows_its_own_paths(site, tmp_path, runtime_python):
    python = Path(runtime_python)
    files = {"pkg/m.py": "class A:\n    def f(self):\n        return lambda: 1 / 0\n", "top.py": "x = '\\d' is 1"}
    first, second = site("first", files), site("sécond one", files)
    os.utime(second / "pkg/m.py")
    compile_packages(python, first)
    cached = entries(tmp_path)
    compile_packages(python, second)
    assert entries(tmp_path) == cached != {}
    shutil.rmtree(first)
    code = "import top, pkg.m; f = pkg.m.A().f(); print(f.__code__.co_filename, inspect.getsource(f).strip())"
    shown = says(second, code, python, first="import inspect\n" + NO_COMPILER)
    assert shown == f"{second}/pkg/m.py return lambda: 1 / 0"
    assert {path.stat().st_nlink for path in second.rglob("*.pyc")} == {1}


def test_other_content_gets_its_own_code_under_the_same_name_size_and_time(site):
    first, second = site("first", {"pkg/m.py": "VALUE = 1"}), site("second", {"pkg/m.py": "VALUE = 2"})
    compile_packages(PYTHON, first)
    compile_packages(PYTHON, second)
    assert (value_in(first), value_in(second)) == ("1", "2")

    for text in ("VALUE = 3", "VALUE = ("):  # installed over the first, whose bytecode stays behind
        compile_packages(PYTHON, site("first", {"pkg/m.py": text}))
        assert says(first, "try: import pkg.m; print(pkg.m.VALUE)\nexcept TypeError: print('(')") == text[-1]


def test_an_edit_takes_effect_and_reaches_no_other_environment(site):
    first, second = (site(name, {"pkg/m.py": "VALUE = 1"}) for name in ("first", "second"))
    compile_packages(PYTHON, first)
    (first / "pkg/m.py").write_text("VALUE = 2")
    assert value_in(first, first="") == "2"
    shutil.rmtree(first / "__pycache__")
    compile_packages(PYTHON, first)
    compile_packages(PYTHON, second)
    assert (value_in(first), value_in(second)) == ("2", "1")


def test_each_level_of_optimisation_has_its_own(site, monkeypatch):
    place = site("site", {"pkg/m.py": "VALUE = __debug__"})
    for level, value in (("", "True"), ("1", "False")):
        monkeypatch.setenv("PYTHONOPTIMIZE", level)
        compile_packages(PYTHON, place)
        assert value_in(place) == value


def test_a_reproducible_build_gets_bytecode_that_outlasts_new_times(site, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    compile_packages(PYTHON, place := site("site", {"pkg/m.py": "VALUE = 1"}))
    os.utime(place / "pkg/m.py")
    assert value_in(place) == "1"
    (place / "pkg/m.py").write_text("VALUE = 2")
    assert value_in(place, first="") == "2"


def test_odd_files_spoil_nothing(site, tmp_path, monkeypatch):
    odd = {"pkg/two.py": "print 1", "pkg/null.py": "\0", "pkg/deep.py": "x = " + "-" * 10_000 + "1", "pkg/gone.py": ""}
    place = site("site", {**odd, "pkg/a, ü.py": "", "../bin/tool.py": "", "pkg/m.py": "VALUE = 1"})
    (place / "pkg/gone.py").unlink()
    (place / "pkg/m.py").write_bytes(b"# coding: latin-1\r\nVALUE = ord('\xe9')\r\n")
    write_tree(tmp_path, {"lab/json.py": "raise SystemExit"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lab"))
    compile_packages(PYTHON, place)
    assert sorted(path.name.split(".")[0] for path in tmp_path.rglob("*.pyc")) == ["a, ü", "m"]
    assert value_in(place) == "233"

    monkeypatch.setattr(process, "conversation", None)  # nothing is left to do, so no worker starts
    compile_packages(PYTHON, place)


def test_a_cache_that_is_damaged_or_cannot_be_written_is_done_without(site, tmp_path, monkeypatch):
    places = [site(name, {"pkg/m.py": "VALUE = 'right'"}) for name in "abcd"]
    compile_packages(PYTHON, places[0])
    [entry] = entries(tmp_path)
    whole = entry.read_bytes()
    for place, damaged in ((places[1], whole.replace(b"right", b"wrong")), (places[2], whole[:20])):
        entry.write_bytes(damaged)
        compile_packages(PYTHON, place)
        assert (value_in(place), entry.read_bytes()) == ("right", whole)
    monkeypatch.setenv("VENDORBOX_CACHE_DIR", str(entry))  # not a folder, which stops even root
    compile_packages(PYTHON, places[3])
    assert value_in(places[3]) == "right"


def test_what_could_not_be_written_is_tried_again(site):
    place = site("site", {"pkg/m.py": "VALUE = 1"})
    (place / "pkg/__pycache__").touch()
    compile_packages(PYTHON, place)
    (place / "pkg/__pycache__").unlink()
    compile_packages(PYTHON, place)
    assert value_in(place) == "1"


def test_bytecode_goes_with_its_package_and_is_pruned_from_the_cache(tmp_path):
    wheel = write_wheel(tmp_path, "pkg", "1.0", files={"pkg/a/b/m.py": "", "pkg/__init__.py": ""})
    place = tmp_path / "site"
    options = ["--quiet", "--no-cache", "--offline", "--python", PYTHON, "--target", place]
    subprocess.run([find_uv_bin(), "pip", "install", *options, wheel], check=True)
    compile_packages(PYTHON, place)
    assert says(place, "import pkg.a.b.m; print('compiled')") == "compiled"
    subprocess.run([find_uv_bin(), "pip", "uninstall", *options, "pkg"], check=True)
    assert not (place / "pkg").exists()

    [entry] = cache.entries()
    assert (entry.kind, cache.prune(30, everything=False)) == ("bytecode", [])
    os.utime(entry.path, ONE_SECOND)
    assert [each.path for each in cache.prune(30, everything=False)] == [entry.path]
    assert entries(tmp_path) == {}
