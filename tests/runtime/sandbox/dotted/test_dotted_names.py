"""`vendorbox.boxes.BOX.module.Class`, with no block."""

import subprocess

import pytest

from tests.helpers.isolated import Environment, make_isolated_project
from tests.helpers.lab import Lab
from tests.helpers.real_tools import install_into

NET = """
    import abc
    import utils
    class Net(abc.ABC):
        def __init__(self, width: int = 1):
            self.said = utils.WHO, width
"""
FILES = {
    "vendorbox.toml": '[boxes."my-net.v2"]\npath = "a"\nneeds = ["base"]\n[boxes.base]\npath = "base"',
    "utils.py": "WHO = 'lab'",
    "a/utils.py": "WHO = 'box'",
    "a/models/__init__.py": "import sys\ndef has(name): return hasattr(sys.modules[__name__], name)",
    "a/models/unused.py": "",
    "a/models/net.py": NET,
    "a/zebra/stripes/net.py": NET,
    "a/solo.py": NET,
    "base/basement.py": NET.replace("import utils", "class utils: WHO = 'box'"),
}
# Each way has a process of its own, since it must be the first to reach the box.
EVERY_WAY = """
    import importlib, multiprocessing, os, pickle, pkgutil, pydoc, sys, traceback
    import vendorbox

    def by_statement(name):
        module, _, last = name.rpartition(".")
        scope = {}
        exec(f"from {module} import {last}", scope)
        return scope[last]

    def by_import_module(name):
        module, _, last = name.rpartition(".")
        return getattr(importlib.import_module(module), last)

    def check(find, box, module, used_first):
        if used_first:
            vendorbox.load("my-net.v2", module)
        found = find(f"vendorbox.boxes.{box}.{module}.Net")
        assert found is vendorbox.load("my-net.v2", module + ":Net")
        assert pickle.loads(pickle.dumps(found(2))).said == ("box", 2)

    def errors():
        boxes = vendorbox.boxes
        assert boxes.my_net_v2.pydoc is pydoc
        assert not boxes.my_net_v2.models.has("unused")
        assert not any([hasattr(boxes, "bas"), hasattr(boxes.base, "nothing"), hasattr(boxes.my_net_v2.models, "no")])
        assert pydoc.locate("vendorbox.boxes.my-net.v2.models.nothing") is None
        try:
            import_module = importlib.import_module("vendorbox.boxes.bas.m")
        except vendorbox.BoxError as error:
            assert error.hint == "did you mean `base`?"
        else:
            raise AssertionError(import_module)

    def in_a_spawned_worker():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply_async(vendorbox.boxes.my_net_v2.zebra.stripes.net.Net, (3,)).get(60).said == ("box", 3)

    def passes(function, *arguments):
        process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == 0, arguments

    if __name__ == "__main__":
        ways = [(find, "my_net_v2") for find in (by_statement, eval, getattr(pkgutil, "resolve_name", eval))]
        ways += [(find, "my-net.v2") for find in (by_import_module, pydoc.locate)]
        modules = [("models.net", False), ("zebra.stripes.net", True), ("solo", False), ("basement", False)]
        for way in ways:
            for module, used_first in modules[: int(sys.argv[1])]:
                passes(check, *way, module, used_first)
        passes(errors)
        passes(in_a_spawned_worker)
"""


@pytest.mark.parametrize(
    ("runtime_python", "modules"),
    [("current", 1), *(pytest.param(each, 4, marks=pytest.mark.slow) for each in ("current", "3.7", "3.15"))],
    indirect=["runtime_python"],
)
def test_every_way_gives_the_class_that_a_block_gives(tmp_path, runtime_python, modules):
    lab = Lab(tmp_path / "lab")
    lab.write({**FILES, "ways.py": EVERY_WAY})
    lab("sync", "--env", runtime_python)
    lab("run", "--env", runtime_python, "ways.py", modules)


def test_an_isolated_box(tmp_path):
    code = """if True:
        import importlib, pydoc, vendorbox
        walked = vendorbox.boxes.old.models.net.Net
        from vendorbox.boxes.old.models.net import Net
        assert walked is Net is pydoc.locate("vendorbox.boxes.old.models.net.Net")
        assert Net is vendorbox.load("old", "models.net:Net")
        assert pydoc.locate("vendorbox.boxes.old.models.nothing") is None
        assert Net(2).said == ("box", 2)
    """
    files = {"old/utils.py": "WHO = 'box'", "old/models/net.py": NET}
    project = make_isolated_project(tmp_path / "lab", files, lab=Environment(), box=Environment())
    subprocess.run([project.python, "-c", code], cwd=project.root, check=True)


CONFIGURED = """
    import abc, sys, hydra, jsonargparse, vendorbox
    name = sys.argv[1]
    if sys.argv[2] == "hydra":
        net = hydra.utils.instantiate({"_target_": name, "width": 5})
    else:
        parser = jsonargparse.ArgumentParser(exit_on_error=False)
        parser.add_argument("--net", type=abc.ABC)  # jsonargparse builds only a subclass of a declared class
        config = parser.parse_object({"net": {"class_path": name, "init_args": {"width": 5}}})
        config = parser.parse_string(parser.dump(config))
        net = (getattr(parser, "instantiate", None) or parser.instantiate_classes)(config).net
    print(net.said, type(net) is vendorbox.load("my-net.v2", "zebra.stripes.net:Net"))
"""


@pytest.mark.slow
@pytest.mark.index
def test_hydra_and_jsonargparse(plain, bare_python):
    install_into(bare_python, "hydra-core", "jsonargparse")
    plain.write({**FILES, "configured.py": CONFIGURED})
    for box, tool in (("my_net_v2", "hydra"), ("my-net.v2", "hydra"), ("my_net_v2", "jsonargparse")):
        name = f"vendorbox.boxes.{box}.zebra.stripes.net.Net"
        assert plain("run", "configured.py", name, tool).stdout == "('box', 5) True\n"
