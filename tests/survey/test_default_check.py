import pytest

from tests.helpers.files import write_tree
from vendorbox.survey.default_check import modules_to_check

NET = "from torch import nn\nclass Net(nn.Module):\n    def forward(self, x): return self.layer(x)\n"
OTHERS = {"helpers.py": "", "kit/__init__.py": "import os\nos.makedirs('cache')"}


@pytest.mark.parametrize(
    ("files", "modules"),
    [
        ({"kit/deep/net.py": NET}, ("kit.deep.net",)),
        ({"main.py": NET + "if __name__ == '__main__':\n    parser.parse_args()"}, ("main",)),
        ({"main.py": NET + "for batch in data:\n    Net()(batch).backward()"}, ()),
        ({"net.py": NET + "import options", "options.py": "args = parser.parse_args()"}, ()),
        ({"loss.py": NET, "launch.py": ""}, ("helpers", "kit", "loss")),
    ],
)
def test_it_imports_the_model_or_else_the_library_and_never_starts_a_run(tmp_path, files, modules):
    assert modules_to_check(write_tree(tmp_path, OTHERS | files), ["."], "box") == modules
