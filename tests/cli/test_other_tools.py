"""`run` never starts a tool of another Python in silence."""

import os
import sys

import pytest

from tests.helpers.packages import project_table
from vendorbox.cli.other_tools.recognition import tool_of_another_python

ENTRY_POINT = "import sys\nfrom tool import main\nsys.argv[0] = sys.argv[0].removesuffix('.exe')\nsys.exit(main())\n"
MOVABLE = """#!/bin/sh\n'''exec' "$(dirname -- "$(realpath -- "$0")")"/'python' "$0" "$@"\n' '''\n"""
PYENV = '#!/usr/bin/env bash\nexport PYENV_ROOT="/x"\nexec "/x/libexec/pyenv" exec "$program" "$@"\n'


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def python(tmp_path):
    """The interpreter of a virtual environment, beside another environment on the same Python."""
    for name in ("our env", "other env"):
        (tmp_path / name / "bin").mkdir(parents=True)
        (tmp_path / name / "pyvenv.cfg").touch()
        for link in ("python", "python3"):
            (tmp_path / name / "bin" / link).symlink_to(os.path.realpath(sys.executable))
    return tmp_path / "our env/bin/python"


def is_refused(command, python, *folders):
    path = os.pathsep.join(map(str, [python.parent, *folders]))
    return tool_of_another_python(command.split(), str(python), path) is not None


@pytest.mark.parametrize(
    ("place", "text", "refused"),
    [
        ("bin/tool", "#!/usr/bin/python3 -sE\n", True),
        ("bin/tool", "#!{top}/other/bin/python\r\n", True),
        ("bin/tool", "#!/bin/sh\n'''exec' \"{top}/other env/bin/python\" \"$0\" \"$@\"\n' '''\n", True),
        ("bin/tool", "#!/bin/sh\n'''exec' '{top}/our env/bin/python' \"$0\" \"$@\"\n' '''\n", False),
        ("other env/bin/tool", MOVABLE, True),
        ("bin/tool", '#!/bin/bash\nexport A=1\nexec /opt/conda/bin/python3.9 -m tool "$@"\n', True),
        ("bin/tool", '#!/bin/bash\nexec python train.py "$@"\n', False),
        ("bin/pytest", "#!/usr/bin/env python\nprint('other')\n", True),
        ("bin/tool", "#!/usr/bin/env python3\n" + ENTRY_POINT, True),
        ("other env/bin/tool", "#!/usr/bin/env python\n", True),
        ("bin/tool", "#!/usr/bin/env -S python3.6 -u\n", True),
        ("bin/my-script", "#!/usr/bin/env python\nimport torch\n", False),
        ("bin/python3.12", "\x7fELF", True),
        ("bin/python3.13t", "\x7fELF", True),
        ("bin/pip3.12", "\x7fELF", True),
        ("bin/torchrun", "#!/bin/bash\nmodule load torch\n", True),
        ("other env/bin/ffmpeg", "\x7fELF", False),
        ("bin/python3-config", "#!/bin/sh\n", False),
        ("bin/sbatch", "#!/usr/bin/python3\n", False),
        ("other env/bin/vendorbox", MOVABLE, False),
        (".pyenv/shims/tool", PYENV, True),
        (".asdf/shims/tool", '#!/usr/bin/env bash\n# asdf-plugin: python 3.12.1\nexec asdf exec "tool" "$@"', True),
        (".asdf/shims/npm", '#!/usr/bin/env bash\n# asdf-plugin: nodejs 22.1.0\nexec asdf exec "npm" "$@"', False),
    ],
)
def test_what_counts_as_another_pythons(python, tmp_path, place, text, refused):
    file = program(tmp_path / place, text.replace("{top}", str(tmp_path)))
    assert is_refused(file.name, python, file.parent) == refused


def test_links_and_shims_count_as_what_they_lead_to(python, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/piped").symlink_to(program(tmp_path / "other env/bin/piped", MOVABLE))
    (tmp_path / "bin/pytest").symlink_to(program(python.parent / "py.test", MOVABLE))
    for name, text in (("sqlite3", "\x7fELF"), ("tool", "#!/opt/conda/bin/python\n")):
        program(tmp_path / ".pyenv/shims" / name, PYENV)
        program(tmp_path / ".pyenv/versions/miniconda/bin" / name, text)
    folders = (tmp_path / "bin", tmp_path / ".pyenv/shims")
    assert [name for name in ("piped", "pytest", "sqlite3", "tool") if is_refused(name, python, *folders)] == [
        "piped",
        "tool",
    ]


def test_a_systems_python_has_its_own_tools_and_not_those_beside_it(tmp_path):
    python = program(tmp_path / "usr/bin/python3.11", "")
    (python.parent / "python3").symlink_to(python)
    other = program(python.parent / "python3.12", "")
    program(python.parent / "pip", f"#!{other}\n")
    program(tmp_path / "home/bin/pytest", f"#!{python.parent}/python3\n")
    names = ("python3.11", "python3.12", "pip", "pytest")
    assert [name for name in names if is_refused(name, python, tmp_path / "home/bin")] == ["python3.12", "pip"]


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("env A=1 nohup timeout 10 pytest -x", True),
        ("srun -p gpu --gres=gpu:1 pytest", True),
        ("srun -J pytest python -m pytest", False),
        ("srun --pty python pytest", False),
        ("env PATH=/mine pytest", False),
        ("echo pytest", False),
        ("{tool} -x", False),
        ("nohup {tool} pytest", False),
    ],
)
def test_behind_a_launcher_and_by_path(python, tmp_path, command, refused):
    tool = program(tmp_path / "bin/pytest", "#!/usr/bin/python3\n")
    assert is_refused(command.format(tool=tool), python, tool.parent) == refused


@pytest.mark.slow
def test_each_hint_leads_to_the_environments_own_tool(lab, index, bare_python, tmp_path):
    files = {
        "pytest.py": "def main(): print('ours')",
        "pytest-1.0.dist-info/entry_points.txt": "[console_scripts]\npytest = pytest:main\n",
    }
    index.wheel("pytest", "1.0", files=files)
    other = program(tmp_path / "bin/pytest", f"#!{sys.executable}\nprint('other')\n")
    path = {"PATH": f"{other.parent}:{os.environ['PATH']}"}
    lab("init")
    lab("sync")
    assert "`vendorbox add --package pytest`" in lab.refuses("run", "pytest", **path)
    said = lab.refuses("run", "--env", bare_python, "pytest", **path)
    assert f"uv pip install --python {bare_python} pytest`" in said
    assert lab("run", other, **path).stdout == "other\n"
    lab.write({"pyproject.toml": project_table("lab", [], '[dependency-groups]\ntest = ["pytest"]')})
    lab("sync")
    assert "`vendorbox sync --group test`" in lab.refuses("run", "pytest", **path)
    lab("sync", "--group", "test")
    assert lab("run", "pytest", **path).stdout == "ours\n"
