import textwrap

import pytest
from packaging.specifiers import SpecifierSet

from vendorbox.workflows.fix.older.ranges import asserted_in, stated_in

THROUGH_NAMES = """
    import mmcv
    LOWEST = '1.1.4'
    HIGHEST = '1.3.0'
    lowest, present = digits(LOWEST), None
    low = digits(LOWEST)
    high = digits(HIGHEST)
    installed = digits(mmcv.__version__)
    assert (low <= installed
            <= high), 'wrong version'
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('assert timm.__version__ == "0.3.2"  # version check', {"timm": "==0.3.2"}),
        ('import pytorch_lightning as pl\nassert "1.5" > pl.__version__', {"pytorch_lightning": "<1.5"}),
        ('from gym import __version__ as v\nassert v.startswith("0.21.")', {"gym": "==0.21.*"}),
        ('assert parse(a.__version__) >= parse("1") and parse(a.__version__) < parse("2.0rc1")', {"a": ">=1,<2.0rc1"}),
        ('if Version(a.__version__) >= Version("3") or a.__version__ < "2":\n    raise ImportError', {"a": ">=2,<3"}),
        ('if not version("scikit-image") <= "0.18":\n    raise ImportError', {"scikit-image": "<=0.18"}),
        ('assert tuple(map(int, a.__version__.split(".")[:2])) == (0, 4)', {"a": "==0.4.*"}),
        ('assert int(a.__version__.split(".")[0]) < 2', {"a": "<2"}),
        (THROUGH_NAMES, {"mmcv": ">=1.1.4,<=1.3.0"}),
        ('assert a.__version__ == "1.0" or a.__version__ == "2.0"', {}),
        ('assert int(a.__version__.split(".")[1]) < 7', {}),
        ("assert a.__version__ == b.__version__", {}),
        ('if a.__version__ < "2":\n    import old', {}),
        ('assert config.version == "2"', {}),
        ('print "version"', {}),
    ],
)
def test_asserts(code, expected):
    found = {each.module: each.versions for each in asserted_in(textwrap.dedent(code))}
    assert found == {module: SpecifierSet(versions) for module, versions in expected.items()}


def test_an_assert_knows_all_its_lines():
    assert [list(each.lines) for each in asserted_in(textwrap.dedent(THROUGH_NAMES))] == [[9, 10]]


@pytest.mark.parametrize(
    ("said", "name", "versions"),
    [
        ("MMCV==2.0.0 is used but incompatible. Please install mmcv>=1.1.4, <=1.3.0.", "mmcv", ">=1.1.4,<=1.3.0"),
        ("ImportError: huggingface_hub>=0.34.0,<1.0 is required", "huggingface-hub", ">=0.34.0,<1.0"),
        (" 1. Downgrade the protobuf package to 3.20.x or lower.", "protobuf", "<3.21"),
        ("ImportError: Numba needs NumPy 1.22 or less", "numpy", "<1.23"),
        ("ValueError: numpy.dtype size changed, may indicate binary incompatibility.", "numpy", "<2"),
        ("`np.sctypes` was removed in the NumPy 2.0 release.", "numpy", "<2.0"),
        ("Support for `validation_epoch_end` has been removed in v2.0.0.", "lightning", "<2.0"),
        ("run pip install 'timm==0.4.12'", "timm", "==0.4.12"),
    ],
)
def test_errors(said, name, versions):
    assert stated_in(said, "lightning")[-1] == (name, SpecifierSet(versions))
