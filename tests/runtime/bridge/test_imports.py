import importlib
import sys

import pytest

import vendorbox
from tests.runtime.bridge.host import hosted

in_lab = hosted("bare")


@in_lab
def test_the_boxs_names_come_from_its_own_python():
    with vendorbox.use("old") as box:
        import models.net
        import things
        import utils
        from models import net
        from models.net import WHO

        by_string = importlib.import_module("models.net")
    assert (box.name, utils.WHO, WHO) == ("old", "old", "old")
    assert models.net is net is by_string is vendorbox.load("old", "models.net")
    assert things.evaluate("sys.version_info[0], sys.version_info[1]") == (3, 7)
    assert not [name for name in sys.modules if "things" in name or name.startswith("vendorbox.boxes.old.")]


@in_lab
def test_other_names_stay_the_labs():
    import utils as own

    with vendorbox.use("old"):
        import colorsys
        import json

        import labs_only
        import utils

        with vendorbox.use("near"):
            import utils as near
    assert (json, colorsys) == (sys.modules["json"], sys.modules["colorsys"])
    assert [module.WHO for module in (own, labs_only, utils, near)] == ["lab", "lab", "old", "near"]


@in_lab
def test_a_package_of_its_environment_is_there_only_in_the_block():
    with vendorbox.use("old"):
        import only_there
    assert only_there.WHO == "its environment"
    with pytest.raises(ModuleNotFoundError):
        import only_there


@in_lab
def test_load_gives_the_workers_libraries():
    assert vendorbox.load("old", "platform:python_version")().startswith("3.7.")


@in_lab
def test_star_import():
    for module, wanted in (("models.net", {"WHO"}), ("utils", {"WHO"})):
        scope = {"vendorbox": vendorbox}
        exec(f"with vendorbox.use('old'):\n from {module} import *", scope)
        assert scope.keys() - {"vendorbox", "__builtins__"} == wanted


@in_lab
def test_missing_names():
    with vendorbox.use("old"):
        with pytest.raises(ModuleNotFoundError, match="Box `old` tried to import it") as caught:
            import nowhere  # noqa: F401
        assert caught.value.name == "nowhere"
        with pytest.raises(ImportError, match="cannot import name 'nothing'"):
            from utils import nothing  # noqa: F401
        with pytest.raises(ModuleNotFoundError, match="labs_only"):
            import nosy  # noqa: F401


@in_lab
def test_the_worker_is_inside_the_sandbox():
    viewer = vendorbox.load("old", "viewer")
    with pytest.raises(vendorbox.BoxError, match="stub"):
        viewer.visdom.Visdom()
