import json
import subprocess
import tomllib

import pytest

from tests.helpers.real_tools import install_tool
from vendorbox.workflows.ide.settings_files import JsonSettings

CODE = """\
    {
      // Mine
      "editor.rulers": [100],
      "python.analysis.typeCheckingMode": "basic",
      "python.analysis.extraPaths": ["${workspaceFolder}/tools"], // too
    }
"""
PATCH = "--- a/net.py\n+++ b/net.py\n@@ -1 +1,2 @@\n+PATCHED = 3\n import utils\n"
FILES = {
    "vendorbox.toml": """
        [boxes.flow]
        path = "external/flow"
        roots = ["core"]
        needs = ["depth"]
        private = ["timm"]
        [boxes.depth]
        path = "external/depth"
        patches = ["depth.patch"]
    """,
    "depth.patch": PATCH,
    "external/flow/core/utils.py": "WHO = 1\n",
    "external/flow/core/raft.py": "",
    "external/flow/demo.py": "import net, timm, utils\nreveal_type(utils.WHO)\n",
    "external/depth/utils.py": "WHO = 2\n",
    "external/depth/net.py": "import utils\n",
    "external/depth/demo.py": "import utils\nreveal_type(utils.WHO)\n",
    "src/mine.py": "",
    "train.py": """\
        import mine, torch, vendorbox
        with vendorbox.use("flow"):
            import raft
        with vendorbox.use("depth"):
            from net import PATCHED
        reveal_type(PATCHED)
    """,
}


@pytest.fixture
def project(lab, index):
    index.wheel("timm", "0.3")
    lab.write(FILES)
    assert "has not been synced" in lab.refuses("ide")
    lab("sync")
    return lab


def test_settings_and_comments_of_the_user_stay_while_boxes_come_and_go(project):
    project.write({".vscode/settings.json": CODE})
    report = project.json("ide")
    assert report["roots"] == {"flow": ["external/flow/core"], "depth": [".vendorbox/overlays/depth"]}
    assert report["contested"] == {"utils": ["flow", "depth"]}
    ours = [".vendorbox/runtime", "external/flow/core", ".vendorbox/overlays/depth"]
    pyright = json.loads(project.read("pyrightconfig.json"))
    assert (pyright["extraPaths"], pyright["typeCheckingMode"]) == (["tools", *ours], "basic")
    assert [each["changed"] for each in project.json("ide")["files"]] == [False, False]

    project("remove", "flow")
    project.edit(".vscode/settings.json", "${workspaceFolder}/.venv/bin/python", "/my/python")
    project("ide")
    assert "flow" not in project.read("pyrightconfig.json")
    assert JsonSettings(project.root / ".vscode/settings.json").values() == {
        "editor.rulers": [100],
        "python.analysis.typeCheckingMode": "basic",
        "python.analysis.extraPaths": ["${workspaceFolder}/tools", ours[0], ours[2]],
        "python.defaultInterpreterPath": "/my/python",
    }
    assert all(comment in project.read(".vscode/settings.json") for comment in ("// Mine", "// too"))


def test_table_in_pyproject_is_used_and_broken_settings_change_nothing(project):
    table = (
        '[tool.pyright]  # mine\nvenv = "own"\n[[tool.pyright.executionEnvironments]]\nroot = "."\nextraPaths = ["x"]\n'
    )
    project.write({"pyproject.toml": table, ".vscode/settings.json": '{"a": }'})
    assert "settings.json cannot be read" in project.refuses("ide", status=2)
    project.write({".vscode/settings.json": '{"python.analysis.extraPaths": "x"}'})
    assert "not a list" in project.refuses("ide", status=2)

    project.write({".vscode/settings.json": ""})
    project("ide")
    pyright = tomllib.loads(project.read("pyproject.toml"))["tool"]["pyright"]
    assert not (project.root / "pyrightconfig.json").exists()
    assert (pyright["venv"], "venvPath" in pyright, "# mine" in project.read("pyproject.toml")) == ("own", False, True)
    assert pyright["executionEnvironments"][-1] == {"root": ".", "extraPaths": ["x", *pyright["extraPaths"][1:]]}


def test_plain_folders_need_no_sync(lab):
    lab.write({"vendorbox.toml": '[boxes.a]\npath = "a"\n', "a/net.py": ""})
    assert "not synced" in lab("ide").stderr
    assert json.loads(lab.read(".vscode/settings.json")) == {"python.analysis.extraPaths": [".vendorbox/runtime", "a"]}
    assert (lab.root / ".vendorbox/runtime/vendorbox/py.typed").exists()


@pytest.fixture(scope="module")
def pyright(tmp_path_factory):
    """Installed before the stand-in index takes the real one's place."""
    return install_tool(tmp_path_factory.mktemp("pyright"), "pyright[nodejs]") / "pyright"


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.parametrize("files", [{}, {"pyproject.toml": "[tool.pyright]\n"}])
def test_pyright_finds_each_box_and_keeps_their_names_apart(pyright, project, files):
    def findings():
        done = subprocess.run([pyright, "--outputjson"], cwd=project.root, capture_output=True, text=True)
        found = json.loads(done.stdout)["generalDiagnostics"]
        return {each["file"].removeprefix(f"{project.root}/"): each["message"] for each in reversed(found)}, found

    project.write(files)
    assert "could not be resolved" in findings()[0]["train.py"]
    project("ide")
    first, everything = findings()
    assert {each["severity"] for each in everything} == {"information"}
    assert first == {
        "train.py": 'Type of "PATCHED" is "Literal[3]"',
        "external/flow/demo.py": 'Type of "utils.WHO" is "Literal[1]"',
        "external/depth/demo.py": 'Type of "utils.WHO" is "Literal[2]"',
    }
