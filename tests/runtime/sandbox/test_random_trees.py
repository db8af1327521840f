"""Random trees of clashing modules give, in any order and from any thread, what each gives alone."""

import json
import random
import subprocess
import sys

import pytest

from tests.helpers.files import write_tree
from tests.runtime.test_api import plain_python

DISTINCTIVE = ["flowkit", "warpnet", "quux"]  # a box that alone has one of these keeps its plain name
TOPS = ["utils", "models", "data", *DISTINCTIVE]
OWNERS = ["a", "b", "c", "lab"]
FORMS = [
    "import {module}; found = {module}",
    "import {module} as found",
    "from {module} import describe; found = types.SimpleNamespace(describe=describe)",
    "found = importlib.import_module({module!r})",
    "found = __import__({module!r}, fromlist=['describe'])",
    "__import__({module!r}); found = sys.modules[{module!r}]",
    "found = pydoc.locate({module!r}) or importlib.import_module({module!r})",
]
MODULE = """
import importlib, pydoc, sys, types
def reach():
    try:
        {late}
    except ImportError:
        return "absent"
    return found.describe()
try:
    {early}
    EARLY = found.describe()
except ImportError:
    EARLY = "absent"
def describe():
    return [{label!r}, EARLY, reach()]
"""
ASK = """
import collections.abc  # Python 3.13.0 gives an empty module to the second of two threads that import this at once
import typing  # `dataclasses` fails in one thread while another is halfway through importing this
import importlib, json, random, sys, threading
def ask(owner, module, results):
    try:
        found = importlib.import_module(module) if owner == "lab" else __import__("vendorbox").load(owner, module)
        results[owner + ":" + module] = found.describe()
    except ImportError:
        results[owner + ":" + module] = "absent"
    except KeyError as error:
        # Python takes a package out of sys.modules for an instant as its import ends, and an import of its submodule
        # in another thread then fails. That happens without vendorbox too.
        trace = error.__traceback__
        while trace.tb_next: trace = trace.tb_next
        if owner != "lab" or trace.tb_frame.f_code.co_name != "_find_and_load_unlocked": raise
        ask(owner, module, results)
def ask_all(questions, results):
    for owner, module in questions:
        ask(owner, module, results)
sys.setswitchinterval(1e-5)
results = {}
threads = [threading.Thread(target=ask_all, args=(share, results)) for share in json.loads(sys.argv[1])]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(json.dumps(results))
"""
ALL_MODULES = [name for top in TOPS for name in (top, f"{top}.core", f"{top}.extra")]


def random_import(modules, rng):
    form, module = rng.choice(FORMS), rng.choice(modules)
    return form.format(module=module)


def random_tree(owner, rng):
    """A module imports only earlier ones, so what it finds does not depend on the order of imports."""
    files = {}
    for top in rng.sample(TOPS, 3):
        shape = rng.choice(["file", "package", "folder"])
        inner = [] if shape == "file" else [f"{top}/{name}.py" for name in ("core", "extra") if rng.random() < 0.7]
        own = {"file": [f"{top}.py"], "package": [f"{top}/__init__.py"], "folder": []}[shape]
        files |= dict.fromkeys(own + (inner or ([] if own else [f"{top}/core.py"])))
    folders = {
        path.partition("/")[0] for path in files if "/" in path and f"{path.partition('/')[0]}/__init__.py" not in files
    }
    importable = [name for name in ALL_MODULES if name not in folders]
    for path in files:
        top = path.removesuffix(".py").partition("/")[0]
        earlier = [name for name in importable if TOPS.index(name.partition(".")[0]) < TOPS.index(top)] or ["nothing"]
        early, late = (random_import(earlier, rng) for _ in range(2))
        files[path] = MODULE.format(label=f"{owner}/{path}", early=early, late=late)
    return files, importable


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(each, marks=pytest.mark.slow) for each in range(6, 200))])
def test_together_as_alone(seed, threads, runtime_python, tmp_path):
    rng, project = random.Random(seed), tmp_path / "project"
    manifest = "".join(f'[boxes.{box}]\npath = "boxes/{box}"\n' for box in OWNERS[:-1])
    write_tree(project, {"vendorbox.toml": manifest})
    alone, questions = {}, []
    for owner in OWNERS:
        files, importable = random_tree(owner, rng)
        write_tree(project if owner == "lab" else project / "boxes" / owner, files)
        asked = json.dumps([[["lab", module] for module in importable]])
        answers = subprocess.check_output(
            [sys.executable, "-B", "-c", ASK, asked], cwd=write_tree(tmp_path / owner, files)
        )
        alone |= {key.replace("lab", owner, 1): value for key, value in json.loads(answers).items()}
        questions += [[owner, module] for module in importable]
    assert any(value != "absent" for value in alone.values())

    rng.shuffle(questions)
    shares = json.dumps([questions[start::threads] for start in range(threads)])
    assert json.loads(plain_python(runtime_python, project, "-c", ASK, shares)) == alone
