"""Building an extension, against its own setup.py and against itself."""

import itertools
import os
import shutil

from tests.benchmarks.timing import TOOL, Figure, compare, wall_time
from tests.helpers import pythons
from tests.helpers.files import write_tree

SOURCES = {
    "setup.py": """
        from setuptools import setup
        from torch.utils.cpp_extension import BuildExtension, CppExtension

        extension = CppExtension("ops", ["ops.cpp", "twice.cpp"])
        setup(name="ops", ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
    """,
    "twice.cpp": "#include <torch/extension.h>\nat::Tensor twice(at::Tensor x) { return x * 2; }",
    "ops.cpp": """
        #include <torch/extension.h>
        at::Tensor twice(at::Tensor x);
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
    """,
}


def figures(folder):
    python, places, pairs = pythons.torch_python(), (folder / str(number) for number in itertools.count()), []
    assert shutil.which("ninja"), "without ninja, setup.py compiles one file at a time"
    os.environ["CCACHE_DISABLE"] = "1"

    def sync_a_new_project():
        lab = write_tree(next(places), {"vendorbox.toml": '[boxes.ops]\npath = "ops"\nbuild = "setup.py"'})
        write_tree(lab / "ops", SOURCES)
        return wall_time([TOOL, "sync", "--env", python], cwd=lab)()

    def cold():
        shutil.rmtree(os.environ["VENDORBOX_CACHE_DIR"], ignore_errors=True)
        seconds = sync_a_new_project()
        pairs.append((sync_a_new_project(), seconds))
        return seconds

    def by_hand():
        return wall_time([python, "setup.py", "build_ext", "--inplace"], cwd=write_tree(next(places), SOURCES))()

    yield compare("a cold build / setup.py build_ext", cold, by_hand, 1.1, rounds=2)
    yield Figure.of("the same box in a second project / a cold build", pairs, 0.02)
