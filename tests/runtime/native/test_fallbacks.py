import ast

import pytest

from vendorbox.runtime.native.fallbacks import Handling, handlings

FALLBACK, COMPILING, SILENCE = ({each} for each in Handling)
REFUSAL = "def run():\n    if fast is None:\n        raise RuntimeError('build it')\n    fast.run()"


@pytest.mark.parametrize(
    ("tried", "handler", "rest", "expected"),
    [
        ("from ops.warp import Warp", "from .ops.warp import Warp", "", set()),
        ("import fast as k", "from . import fast as k", "", set()),
        ("from net.ops import warp", "sys.path.append('.'); from ops import warp", "", set()),
        ("import fast", "raise ImportError('build it')", "", set()),
        ("import fast", "print('build it'); sys.exit(1)", "", set()),
        ("import fast", "fast = None", REFUSAL, set()),
        ("import fast", "fast = None", "assert fast is not None", set()),
        ("import fast", "fast = None", REFUSAL + "\nbest = run if fast else slow", FALLBACK),
        ("import fast", "fast = None", "fast.run()", FALLBACK),
        ("from .cuda.ops import nms", "from .ops import nms", "", FALLBACK),
        ("from .ops import nms", "from ..ops import nms", "", FALLBACK),
        ("from .ops import nms", "from torchvision.ops import nms", "", FALLBACK),
        ("import fast; HAS = True", "pass", "HAS = False\nfast.run()", FALLBACK),
        ("import fast; flags.fast = True", "pass", "flags = Flags()\nfast.run()", FALLBACK),
        ("from fast import nms", "pass", "def nms(): pass\nnms()", FALLBACK),
        ("from fast import *", "pass", "nms()", FALLBACK),
        ("import fast", "pass", "if 'fast' in sys.modules: fast.run()", FALLBACK),
        ("import registers_itself", "pass", "", FALLBACK),
        ("import fast", "fast = load('fast', sources=['a.cu'])", "", COMPILING),
        ("import fast", "print('not built')", "def run(): fast.run()", SILENCE),
    ],
)
def test_what_a_handler_does(tried, handler, rest, expected):
    tree = ast.parse(f"try:\n    {tried}\nexcept ImportError:\n    {handler}\n{rest}")
    assert handlings(tree, 2, "net/model.py") == expected


def test_only_a_try_that_runs_around_the_line_and_catches_the_error_counts():
    source = """
try:
    try:
        import first
    except KeyError:
        import second
    def later():
        import third
except ImportError:
    import fourth
"""
    found = [handlings(ast.parse(source), line, "model.py") for line in (4, 6, 8, 10)]
    assert found == [FALLBACK, FALLBACK, set(), set()]
