"""The programs that a lab's code runs in: a notebook's kernel, pytest, and a box's shell script."""

import os
import subprocess
import sys

import pytest

from tests.helpers.files import write_tree
from tests.runtime.test_api import plain_python
from vendorbox.environment import runtime_copy
from vendorbox.runtime.layout import SHIM

PROJECT = {
    "vendorbox.toml": '[boxes.a]\npath = "external/a"\n[boxes.b]\npath = "external/b"',
    "utils.py": "WHO = 'lab'",
    **{f"external/{box}/utils.py": f"WHO = {box!r}" for box in "ab"},
    **{f"external/{box}/models.py": "def who():\n    import utils\n    return utils.WHO" for box in "ab"},
}


def test_notebook(tmp_path, monkeypatch):
    from jupyter_client.manager import start_new_kernel  # `make test-gpu` collects this file without it

    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    project = write_tree(tmp_path / "project", PROJECT)
    manager, client = start_new_kernel(cwd=project, env=os.environ | {"PYTHONPATH": SHIM})
    cells = [
        "import vendorbox, utils as mine",
        "with vendorbox.use('a'):\n    import models as first",
        "import utils\nassert (first.who(), utils.WHO) == ('a', 'lab')",
        "import contextlib\nstack = contextlib.ExitStack()\nstack.enter_context(vendorbox.use('b'))",
        "import utils\nassert utils.WHO == 'b'",
        "%%time\nimport models\nassert models.who() == 'b'",
        "stack.close()",
        "import utils\nassert utils is mine",
        "import asyncio\nwith vendorbox.use('a'):\n    await asyncio.sleep(0)\n    import utils",
        "assert utils.WHO == 'a'",
        "%load_ext autoreload\n%autoreload 2",
        "import os\nopen(utils.__file__, 'w').write('WHO = \"edited\"')\nos.utime(utils.__file__, (4e9, 4e9))",
        "assert (first.who(), mine.WHO) == ('edited', 'lab')",
    ]
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, timeout=120)["content"]
            assert reply["status"] == "ok", (cell, reply)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_pytest_collects_and_runs_a_labs_tests(tmp_path):
    tests = {
        "conftest.py": "",
        "tests/conftest.py": """
            import pytest, vendorbox
            @pytest.fixture(params="ab")
            def boxed(request):
                with vendorbox.use(request.param):
                    import models
                return request.param, models
        """,
        "tests/test_one.py": """
            import utils, vendorbox
            with vendorbox.use("a"):
                import utils as theirs
            def test_at_collection():
                assert (utils.WHO, theirs.WHO) == ("lab", "a")
            def test_fixture(boxed):
                assert boxed[1].who() == boxed[0]
        """,
        "tests/test_two.py": """
            import vendorbox
            def test_monkeypatch(monkeypatch):
                import utils
                with vendorbox.use("b"):
                    monkeypatch.setattr("utils.WHO", "patched")
                assert (vendorbox.load("b", "models:who")(), utils.WHO) == ("patched", "lab")
        """,
    }
    project = write_tree(tmp_path / "project", PROJECT | tests)
    assert "4 passed" in plain_python(sys.executable, project, "-m", "pytest", "-q", "-W", "error")


@pytest.mark.slow
def test_shell_script_that_replaces_pythonpath_stays_in_the_box(tmp_path):
    script = {
        "vendorbox.toml": '[boxes.a]\npath = "a"\nstubs = ["absent"]',
        "a/job.py": "import absent\nprint('stubbed')",
        "a/job.sh": 'export PYTHONPATH=lib\n"$1" a/job.py',
        "a/launch.py": "import subprocess, sys\ndef run(): subprocess.check_call(['sh', 'a/job.sh', sys.executable])",
    }
    project = write_tree(tmp_path / "project", script)
    environment = project / ".vendorbox/envs/cpu"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    runtime_copy.copy_runtime(project / ".vendorbox")
    runtime_copy.link_to_state(next(environment.glob("lib/*/site-packages")))
    code = "import vendorbox; vendorbox.load('a', 'launch:run')()"
    assert plain_python(environment / "bin/python", project, "-c", code, PYTHONPATH="") == "stubbed"
