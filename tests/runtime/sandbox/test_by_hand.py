"""Cures, and the imports in functions, stay with a box's file whoever compiles it."""

import os
import subprocess
import sys

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.helpers.lab import Lab
from tests.runtime.test_api import plain_python
from vendorbox.runtime.layout import SHIM

# Without its cure it gives another answer from Python 3.10 on, and nothing raises.
OLD = """\
import collections
def answer():
    import utils
    try:
        return collections.Mapping.__name__, utils.WHO, 1
    except AttributeError:
        return "uncured", utils.WHO, 1
"""
PROJECT = {
    "vendorbox.toml": '[boxes.a]\npath = "a"\ncures = ["stdlib-moved"]',
    "utils.py": "WHO = 'lab'",
    "a/utils.py": "WHO = 'a'",
    "a/old.py": OLD,
    "a/main.py": OLD + "print(*answer())\n",
}

BY_HAND = r"""
    import ast, builtins, importlib, importlib.util, inspect, linecache, pathlib, pickle, py_compile, runpy, zipfile
    import os, sys, traceback, vendorbox
    old = vendorbox.load("a", "old")
    path = old.__file__

    def require_cured(function, way, is_bound=True):
        assert "__cured__" in function.__code__.co_names, way
        assert function()[0] == "Mapping" and (function()[1] == "a" or not is_bound), way

    def read(name):
        with open(name) as file:
            return file.read()

    def run(code):
        scope = {}
        getattr(builtins, "exe" + "c")(code, scope)
        return scope["answer"]

    def pasted(way):
        scope = {}
        exec([open(path).read(), open("a/old.py", "rb").read(), pathlib.Path(path).read_text(), read(path)][way], scope)
        return scope["answer"]

    def main():
        require_cured(importlib.reload(old).answer, "reload")
        require_cured(runpy.run_path("a/old.py")["answer"], "run_path")
        require_cured(run(compile(read(path), path, "exec")), "text")
        require_cured(run(compile(read(path).replace("\n", "\r\n").encode(), "a/old.py", "exec")), "bytes")
        require_cured(run(compile(read(path), "<string>", "exec")), "under another name")
        require_cured(run(compile(ast.parse(read(path)), pathlib.Path(path), mode="exec")), "tree")
        require_cured(run(compile(ast.parse(read(path), path), path, "exec")), "named tree")
        require_cured(run(compile(inspect.getsource(old), path, "exec")), "as it runs")
        assert read(path) == pathlib.Path(path).read_bytes().decode() != inspect.getsource(old)
        for part in (read(path).replace("1", "2"), ast.Module(ast.parse(read(path)).body[1:], type_ignores=[])):
            try:
                compile(part, path, "exec")
            except vendorbox.BoxError as error:
                assert "without the cures" in str(error)
            else:
                raise AssertionError(part)
    main()
    for way in range(4):
        require_cured(pasted(way), way, is_bound=False)

    for forget in (linecache.checkcache, linecache.clearcache):
        forget()
        assert "collections.Mapping" not in inspect.getsource(old.answer)
    pathlib.Path("a/other.py").write_text("import collections\ncollections.Mapping")
    other = vendorbox.load("a", "other")
    pathlib.Path("a/other.py").write_text("needs = 'no cure'\n")
    assert inspect.getsource(importlib.reload(other)) == "needs = 'no cure'\n"

    source = pathlib.Path(path).read_bytes()
    gbk = "\u4e2d\u6587\u8868".encode("gbk")
    forms = [
        source + b"# " + gbk + b"\n",
        b"# " + gbk + b"\n" + source,
        b"# " + gbk + b"\n# coding: gbk\n" + source + b"text = '" + gbk + b"'\n",
        b"# coding: latin-1\r" + source.replace(b"\n", b"\r") + b"text = '\xe9'\r",
        b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n") + b"# " + gbk,
        b"\xef\xbb\xbf# coding: utf-8\n" + source + b"\x0c\n",
        source + b"text = '" + gbk + b"'\n",
    ]
    for number, data in enumerate(forms):
        pathlib.Path("a/form%d.py" % number).write_bytes(data)
        importlib.invalidate_caches()
        try:
            expected = ast.literal_eval(getattr(ast.parse(data.replace(b"collections.", b"")).body[-1], "value", "0"))
        except SyntaxError:  # Python itself cannot import it
            expected = SyntaxError
        try:
            module = vendorbox.load("a", "form%d" % number)
        except SyntaxError:
            assert expected is SyntaxError, number
        else:
            require_cured(module.answer, number)
            assert getattr(module, "text", 0) == expected and ast.parse(inspect.getsource(module)), number

    if sys.version_info >= (3, 8):
        with zipfile.ZipFile("a/lib.zip", "w") as archive:
            archive.writestr("zipped.py", source)
        pathlib.Path("a/unzips.py").write_text("import sys\nsys.path.append('lib.zip')\nfrom zipped import answer")
        importlib.invalidate_caches()
        require_cured(vendorbox.load("a", "unzips").answer, "zip")

    py_compile.compile(path, "a/sourceless.pyc")
    importlib.invalidate_caches()
    for way in (lambda: vendorbox.load("a", "sourceless"), lambda: runpy.run_path("a/sourceless.pyc")):
        try:
            way()
        except vendorbox.BoxError as error:
            assert "has no source" in str(error)
        else:
            raise AssertionError

    pathlib.Path("a/broken.py").write_text("print 'old'")
    assert read("a/broken.py") == "print 'old'" and compile("print('new')", "a/broken.py", "exec")

    # The builtins are as they were to everyone else.
    class Holder:
        opener = open
    assert Holder().opener("utils.py").read() and pickle.loads(pickle.dumps(open)) is open
    scope = {}
    exec("from __future__ import annotations\nexec(compile('def f(x: unknown): pass', '', 'exec'))", scope)
    assert scope["f"].__annotations__ == {"x": "unknown"}
    print("done")
"""


def test_every_way_to_compile_a_file(runtime_python, tmp_path):
    project = write_tree(tmp_path / "p", {**PROJECT, "job.py": BY_HAND})
    assert plain_python(runtime_python, project, "job.py") == "done"


@pytest.mark.slow
def test_tools_that_run_a_script(tmp_path):
    lab = Lab(tmp_path / "lab")
    test = OLD + "def test_it():\n    assert answer() == ('Mapping', 'a', 1)\n    print(*answer())\n"
    lab.write({**PROJECT, "a/test_old.py": test, "a/fails_test.py": test.replace("'a', 1", "'a', 2")})
    pytest_in_box = ["pytest", "-qs", "--rootdir=.", "test_old.py"]
    # By itself, pytest leaves its bytecode of the plain file.
    assert subprocess.run([sys.executable, "-m", *pytest_in_box], cwd=lab.root / "a", capture_output=True).returncode
    tools = [["pdb", "-c", "continue", "-c", "quit"], ["cProfile"], ["profile"], ["trace", "--count", "-C", tmp_path]]
    for words in (*([*tool, "main.py"] for tool in tools), ["pdb", "-c", "c", "-c", "q", "-m", "main"], pytest_in_box):
        assert "Mapping a 1" in lab("run", "--env", sys.executable, "--box", "a", "-m", *words).stdout, words
    for words in (["a/main.py"], ["python", "-u", "a/main.py"], ["-m", "cProfile", "a/main.py"]):  # with no --box
        assert "Mapping a 1" in lab("run", "--env", sys.executable, *words).stdout, words
    assert lab("run", "--env", sys.executable, "echo", "a/main.py").stdout == "a/main.py\n"
    rewriting = ["pytest", "--import-mode=importlib", "fails_test.py"]
    subprocess.run([sys.executable, "-m", *rewriting], cwd=lab.root / "a", capture_output=True)
    failed = lab("run", "--env", sys.executable, "--box", "a", "-m", *rewriting, status=1).stdout
    assert "At index 2 diff: 1 != 2" in failed


SESSION = """\
%load_ext autoreload
%autoreload {mode}
import os, time, vendorbox
old = vendorbox.load("a", "old"); kept = old.answer
pass
text = open(old.__file__).read(); _ = open(old.__file__, "w").write(text.replace("1", "2"))
os.utime(old.__file__, (time.time() + 60,) * 2)
print("reloaded", *old.answer(), *kept())
%run a/main.py
print("later", *answer())
"""


@pytest.mark.parametrize("mode", ["2", *(pytest.param(each, marks=pytest.mark.slow) for each in ("3", "2 --full"))])
def test_ipython(tmp_path, mode):
    project = write_tree(tmp_path / "p", PROJECT)
    done = subprocess.run(
        [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner"],
        input=SESSION.format(mode=mode),
        cwd=project,
        env=os.environ | {"PYTHONPATH": SHIM, "IPYTHONDIR": str(tmp_path / "ipython")},
        capture_output=True,
        text=True,
    )
    for line in ("reloaded Mapping a 2 Mapping a 2", ": Mapping a 1", "later Mapping a 1"):
        assert line in done.stdout, done.stdout + done.stderr


@pytest.mark.slow
def test_torchscript_after_the_cache_of_lines_is_cleared(tmp_path):
    net = "import torch\nimport torch.nn.functional as F\ndef warp(x, grid):\n    return F.grid_sample(x, grid)\n"
    project = write_tree(tmp_path / "p", {"vendorbox.toml": '[boxes.a]\npath = "a"\ncures = ["grid-corners"]'})
    write_tree(project, {"a/net.py": net})
    code = """
        import linecache, warnings, torch, vendorbox
        warnings.simplefilter("ignore")
        warp = vendorbox.load("a", "net:warp")
        linecache.clearcache()
        x, grid = torch.rand(1, 1, 4, 4), torch.rand(1, 2, 2, 2)
        expected = torch.nn.functional.grid_sample(x, grid, align_corners=True)
        print(torch.equal(torch.jit.script(warp)(x, grid), expected))
    """
    assert plain_python(pythons.torch_python(), project, "-c", code) == "True"
