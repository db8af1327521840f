import os

import pytest

from tests.helpers.files import write_tree
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.placing import Places


@pytest.mark.parametrize(
    ("module", "imports", "taken", "expected"),
    [
        ("align.core", "from .align.core import best", [], "align/align/core"),
        ("align.core", "import align.align.core", [], "align/align/core"),
        ("align.core", "from .core import best", [], "align/core"),
        ("align.core", "from . import core\nfrom .align import core", [], "align/core"),
        ("align.core", "print 'core'", [], "align/core"),
        ("core", "import core", [], "align/core"),
        ("core", "from .. import core", [], "core"),
        ("core", "from .. import core", ["core"], "align/core"),
        ("core", "from other import core", [], "align/core"),
    ],
)
def test_an_extension_goes_where_it_is_imported_from(tmp_path, module, imports, taken, expected):
    top = str(write_tree(tmp_path, {"align/__init__.py": imports}))
    folder = os.path.join(top, "align")
    declared = Extension(module, folder, [], root=folder, place=os.path.join(folder, *module.split(".")))
    places = Places(top, [top])
    placed = places.by_imports(places.by_name(declared), [os.path.join(top, each) for each in taken])
    assert os.path.relpath(placed.place, top) == expected
