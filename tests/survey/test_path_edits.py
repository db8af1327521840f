import json

import pytest

from tests.helpers.files import write_tree
from vendorbox.survey.path_edits import HandWiring

BOXES = {"external/flow/core/raft.py": "", "external/flow/utils.py": "", "external/depth/utils.py": ""}
OFFERED = {"flow": ["raft", "utils"], "depth": ["utils"]}


def wiring(folder, files):
    write_tree(folder, BOXES | files)
    return HandWiring(folder, {name: folder / "external" / name for name in OFFERED}, {})


@pytest.mark.parametrize(
    "code",
    [
        "sys.path.append('/home/ada/lab/external/flow/core/')",
        "sys.path.insert(\n    0, str(Path(__file__).resolve().parents[1] / 'external' / 'flow' / 'core'))",
        "from config import EXTERNAL\nsys.path += [os.path.join(EXTERNAL, 'flow/core')]",
        "name = 'depth'\nname = 'flow'\nsys.path[:0] = [f'../external/{name}/core']",
        "for each in ['external/flow/core', 'src']:\n    site.addsitedir(each)",
        "def add(p):\n    sys.path.insert(0, p)\nadd(osp.join(osp.dirname(__file__), 'external/flow', 'core'))",
        "sys.path = ['external\\\\flow\\\\core'] + sys.path",
        "print 'Python 2'\nsys.path.append(os.path.join('external', 'flow', 'core'))",
    ],
)
def test_ways_to_put_a_folder_on_the_path(tmp_path, code):
    found = wiring(tmp_path, {"train.py": code})
    assert [(line.kind, line.boxes) for line in found.lines(OFFERED)] == [("path", ("flow",))]
    assert found.roots == {"flow": ["core"]}


@pytest.mark.parametrize(
    "code",
    [
        "sys.path.append('src/flow')\nimport raft",
        "# sys.path.append('external/flow')",
        "sys.path.append('external/flow2')",
        "print('external/flow')",
        "with vendorbox.use('flow'):\n    from external.flow import utils",
    ],
)
def test_lines_that_reach_no_box(tmp_path, code):
    assert (
        wiring(tmp_path, {"train.py": code, "external/flow/a.py": "sys.path.append('external/depth')"}).lines(OFFERED)
        == []
    )


def test_each_import_goes_to_the_box_that_gave_it(tmp_path):
    both = "sys.path.insert(0, 'external/flow')\nimport utils\nsys.path.insert(0, 'external/depth')\nimport utils, os"
    other = "import utils\nfrom raft import RAFT\nfrom external.depth.utils import f"
    lines = wiring(tmp_path, {"a.py": both, "b.py": other, "utils.py": ""}).lines(OFFERED)
    assert [(each.file, each.line, *each.boxes) for each in lines if each.kind == "import"] == [
        ("a.py", 2, "flow"),
        ("a.py", 4, "depth"),
        ("b.py", 2, "flow"),
        ("b.py", 3, "depth"),
    ]


def test_notebooks_and_the_folder_above_the_boxes(tmp_path):
    notebook = json.dumps({"cells": [{"source": ['sys.path.append("../external/depth")\n', "x"]}]}, indent=1)
    lines = wiring(tmp_path, {"plots/a.ipynb": notebook, "b.py": "sys.path.append('external')"}).lines(OFFERED)
    assert [(each.text, each.boxes) for each in lines] == [
        ("sys.path.append('external')", ("flow", "depth")),
        ('sys.path.append("../external/depth")', ("depth",)),
    ]
