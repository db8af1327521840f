"""Checks that need no torch."""

import os
import signal
import sys

import psutil
import pytest

from tests.helpers.files import write_tree
from tests.helpers.lab import Lab, wait_until
from tests.smoke.conftest import printed_so_far


@pytest.fixture
def script(tmp_path, runtime_python):
    """Runs a script check in a box, and gives the lab and the result."""

    def run(body, keys="", status=1, files=None):
        lab = Lab(tmp_path / "lab")
        manifest = f'[boxes.flow]\npath = "flow"\n[[boxes.flow.smoke]]\nscript = "check.py"\n{keys}'
        lab.write({"vendorbox.toml": manifest, "check.py": body, "flow/utils.py": "WHO = 'flow'", **(files or {})})
        return lab, lab.json("smoke", "--env", runtime_python, status=status)["results"][0]

    return run


def test_script_runs_inside_the_box_and_leaves_no_trace(script, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "lab"))
    body = """
        import argparse, os, tempfile, threading, time
        argparse.ArgumentParser().parse_args()

        def check(device):
            import utils
            assert (utils.WHO, str(device), open("utils.py").read()) == ("flow", "cpu", "WHO = 'flow'")
            for path in ("utils.py", os.path.dirname(utils.__file__) + "/out.log", os.path.expanduser("~/out.log")):
                open(path, "w").close()
            print(tempfile.mkdtemp())
            threading.Thread(target=time.sleep, args=(600,)).start()
    """
    lab, result = script(body, status=0, files={"utils.py": "WHO = 'lab'"})
    assert [step["name"] for step in result["steps"] if step["status"] == "passed"] == ["import", "script", "finite"]
    assert lab.read("flow/utils.py") == "WHO = 'flow'"
    assert not list(lab.root.rglob("out.log"))
    assert not os.path.exists(result["output"].strip())
    outcome = lab.json("status")["boxes"][0]["smoke"]
    assert outcome == {"status": "passed", "device": "cpu", "proved": "ran the script", "outdated": None}


@pytest.mark.parametrize(
    ("body", "cause", "said"),
    [
        ("def check(device): raise ValueError('too large')", None, "ValueError: too large"),
        ("def check(device): raise SystemExit(0)", None, "SystemExit"),
        ("def other(): pass", None, "defines no function `check(device)`"),
        ("import not_installed", "missing-package", "No module named 'not_installed'"),
        ("import os\ndef check(device): os._exit(0)", "crash", "exited with status 0"),
        ("import os\ndef check(device): os.abort()", "crash", "SIGABRT"),
        (
            "from urllib.request import *\ndef check(device): urlopen('http://example.invalid')",
            "network-access",
            "tried",
        ),
    ],
)
def test_failure_names_its_cause(script, body, cause, said):
    _, result = script(body)
    assert (result["status"], result["cause"]) == ("failed", cause)
    assert said in result["message"]


def test_download_that_the_code_can_do_without_is_a_warning(script):
    body = """
        import socket
        def check(device):
            try:
                socket.create_connection(("example.invalid", 80))
            except OSError:
                pass
    """
    assert script(body, status=0)[1]["warnings"] == ["tried to reach example.invalid, which was refused"]


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_hang_shows_its_stack_and_leaves_no_process(script, monkeypatch, start):
    monkeypatch.setenv("VENDORBOX_SMOKE_START", start)
    body = """
        import subprocess, time
        def check(device):
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            print(child.pid)
            time.sleep(600)
    """
    _, result = script(body, "timeout = 3")
    assert result["cause"] == "timeout"
    assert "line 6 in check" in result["traceback"]
    assert "vendorbox/runtime" not in result["traceback"]
    assert not is_alive(int(result["output"]))


DAEMON = """
    import os, subprocess, time
    def check(device):
        subprocess.call(["sh", "-c", "setsid sleep 600 & echo $!"])
        time.sleep(float(os.environ["NAP"]))
"""


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_daemon_of_a_check_that_passes_is_ended(script, monkeypatch):
    monkeypatch.setenv("NAP", "0")
    assert not is_alive(int(script(DAEMON, status=0)[1]["output"]))


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_tool(bench, tmp_path, start, ending):
    bench.write({"check.py": DAEMON})
    bench.declare({"first": 'script = "check.py"', "second": 'script = "check.py"'})
    (scratch := tmp_path / "tmp").mkdir()
    with bench.start("smoke", "--env", sys.executable, NAP="600", VENDORBOX_SMOKE_START=start, TMPDIR=scratch) as tool:
        wait_until(lambda: printed_so_far(scratch))
        daemon, family = int(printed_so_far(scratch)), psutil.Process(tool.pid).children(recursive=True)
        tool.send_signal(ending)
    if ending == signal.SIGINT:
        assert (tool.returncode, is_alive(daemon), list(scratch.iterdir())) == (130, False, [])
    wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))


def test_a_crash_takes_no_other_check_with_it(bench):
    endings = {
        "segfault": "import ctypes; ctypes.string_at(0)",
        "group": "os.killpg(0, 9)",
        "supervisor": "os.kill(os.getppid(), 9); os._exit(0)",
        "fine": "pass",
    }
    bench.write({f"{name}.py": f"import os\ndef check(device): {body}" for name, body in endings.items()})
    results = bench.smoke({name: f'script = "{name}.py"' for name in endings}, "-j2", python=sys.executable)
    assert [each["cause"] for each in results.values()] == ["crash", "crash", "crash", None]
    assert "segfault.py" in results["segfault"]["output"]


def test_torch_that_cannot_be_imported_fails_each_check_by_its_cause(bench, tmp_path):
    write_tree(tmp_path / "site", {"torch.py": "raise ImportError('libcudnn.so.8: cannot open shared object file')"})
    results = bench.smoke({"Base": "", "Leaks": ""}, python=sys.executable, PYTHONPATH=str(tmp_path / "site"))
    assert [each["cause"] for each in results.values()] == ["missing-shared-library"] * 2


def test_default_checks_and_the_table(tmp_path):
    lab = Lab(tmp_path / "lab")
    manifest = "".join(f'[boxes.{name}]\npath = "{name}"\n' for name in ("good", "bad", "scripts"))
    hostile = r"raise ValueError('[bold]\x1b[2J\x07')"
    lab.write({"vendorbox.toml": manifest, "good/net.py": "", "bad/net.py": hostile, "scripts/train.py": "1 / 0"})
    shown = lab("smoke", "-j", "2", "--env", sys.executable, status=1).stdout
    assert f'File "{lab.root / "bad/net.py"}", line 1' in shown
    assert "ValueError: [bold]\\x07" in shown
    assert shown.endswith("1 passed, 2 failed\n")
    assert "no module that is safe to import" in shown
    assert [result["box"] for result in lab.json("smoke", "good", "--env", sys.executable)["results"]] == ["good"]
    assert "did you mean `good`?" in lab.refuses("smoke", "god", "--env", sys.executable, status=2)


def test_smoke_never_installs(lab, upstream):
    lab("add", upstream().url, "--no-sync")
    assert "run `vendorbox sync`" in lab.refuses("smoke")
