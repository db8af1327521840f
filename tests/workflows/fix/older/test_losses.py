import pytest

from tests.helpers.files import write_tar
from tests.helpers.index import write_wheel
from vendorbox.survey.releases.files import ReleaseFiles
from vendorbox.workflows.fix.older.losses import losses_in

OLD = {
    "lib/__init__.py": "from .parts import *\n_lazy = {'heavy': ['Optimizer']}",
    "lib/parts/__init__.py": "from .helpers import *",
    "lib/parts/helpers.py": "if True:\n    from os import sep as starred\ndef ssim(a, multi=0): ...",
    "lib/fast.cpython-311-x86_64-linux-gnu.so": "",
    "lib/core.py": """
class Root:
    def __init__(self): self.options = {}
    def append(self): ...
class Module(Root):
    @property
    def hparams(self): ...
    @hparams.setter
    def hparams(self, value): ...
class Trainer:
    def __init__(self, gpus=0): ...
class Accuracy: ...
class Config:
    depth: int = 1
""",
}
NEW = {
    "lib/__init__.py": "from .parts import *\n# Optimizer is gone\nGONE = 'Optimizer'",
    "lib/parts/__init__.py": "def ssim(a, **others):\n    starred = 1",
    "lib/core.py": """
class Root: ...
class Module(Root):
    @property
    def hparams(self): ...
class Other:
    def append(self, gpus): self.options = {}
class Trainer:
    def __init__(self, devices=0): ...
class Accuracy:
    def __new__(cls, task): ...
class Config: ...
""",
    "lib/tests/test_core.py": "class Root:\n    def append(self): ...",
}


def with_bases(name):
    return (name, "Module") if name == "Net" else (name,)


@pytest.mark.parametrize(
    ("error", "named"),
    [
        ("ModuleNotFoundError: No module named 'lib.parts.helpers'", "lib.parts.helpers"),
        ("ImportError: cannot import name 'fast' from 'lib' (/a/lib/__init__.py)", "lib.fast"),
        ("ImportError: cannot import name 'starred' from 'lib'", "lib.starred"),
        ("AttributeError: module lib has no attribute Optimizer", "lib.Optimizer"),
        ("AttributeError: 'Module' object has no attribute 'append'. Did you mean: '_append'?", "Module.append"),
        ("AttributeError: 'Net' object has no attribute 'options'", "Net.options"),
        ("AttributeError: type object 'Root' has no attribute 'append'", "Root.append"),
        ("AttributeError: property 'hparams' of 'Net' object has no setter", "a Net.hparams that can be set"),
        ("TypeError: Trainer.__init__() got an unexpected keyword argument 'gpus'", "Trainer(gpus=)"),
        ("TypeError: Config.__init__() got an unexpected keyword argument 'depth'", "Config(depth=)"),
        ("TypeError: ssim() got an unexpected keyword argument 'multi'", "ssim(multi=)"),
        ("TypeError: Accuracy.__new__() missing 1 required positional argument: 'task'", "Accuracy() with no task"),
    ],
)
def test_only_the_old_release_has_what_an_error_misses(tmp_path, error, named):
    (loss,) = losses_in(error, with_bases)
    wheels = [write_wheel(tmp_path, "lib", version, files=files) for version, files in (("1", OLD), ("2", NEW))]
    assert [str(loss), *(loss.is_in(ReleaseFiles(each, each.name)) for each in wheels)] == [named, True, False]


@pytest.mark.parametrize(
    ("files", "compiles"),
    [
        ({"setup.py": "setup()"}, False),
        ({"setup.py": "setup()", "examples/demo.c": ""}, False),
        ({"setup.py": "setup(ext_modules=cythonize('a.pyx'))", "a.pyx": ""}, True),
        ({"pyproject.toml": "build-backend = 'maturin'", "src/lib.rs": ""}, True),
    ],
)
def test_a_source_archive(tmp_path, files, compiles):
    members = {f"lib-1/{path}": text for path, text in {**files, "src/lib/old.py": ""}.items()}
    release = ReleaseFiles(write_tar(tmp_path / "lib-1.tar.gz", members), "lib-1.tar.gz")
    assert (release.compiles, release.has_module("lib.old")) == (compiles, True)


@pytest.mark.parametrize(
    ("error", "is_about_it"),
    [
        ("AttributeError: 'Net' object has no attribute 'options'", True),
        ("AttributeError: 'NoneType' object has no attribute 'append'", False),
        ("TypeError: ssim() got an unexpected keyword argument 'multi'", True),
        ("TypeError: the_boxs_own() got an unexpected keyword argument 'multi'", False),
    ],
)
def test_an_error_about_other_code_is_not_laid_on_a_library(tmp_path, error, is_about_it):
    (loss,) = losses_in(error, with_bases)
    wheel = write_wheel(tmp_path, "lib", "2", files=NEW)
    assert loss.is_about(ReleaseFiles(wheel, wheel.name)) == is_about_it
