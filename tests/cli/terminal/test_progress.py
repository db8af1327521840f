import random
import shutil
import subprocess
import sys
import textwrap

from tests.cli.terminal.screen import left_on_screen, needs_a_terminal, on_a_terminal
from tests.helpers.lab import wait_until
from vendorbox import process, progress
from vendorbox.cli.terminal import watching
from vendorbox.environment.programs import uv
from vendorbox.environment.programs.uv_progress import UvProgress


def program(work):
    """A command that does some work under the command line's watch. The work ends when its input does."""
    opening = """\
import subprocess, sys, time
from vendorbox import progress
from vendorbox.cli import output
from vendorbox.cli.terminal import watching
watching._SECONDS_BEFORE_A_BAR = watching._SECONDS_BEFORE_A_LINE = 0
watching._TICK_SECONDS = 0.01
with watching.watching():
"""
    return [sys.executable, "-c", opening + textwrap.indent(textwrap.dedent(work), "    ")]


DOWNLOAD = """
    output.remark("before")
    with progress.task("fetching https://me:hunter2@example.org/[red]" + "x" * 99, 2**21, is_in_bytes=True) as task:
        task.done = 2**20
        sys.stdin.read()
        output.say("the result")
        time.sleep(0.1)
"""


@needs_a_terminal
def test_bar_is_live_and_leaves_no_trace():
    sent = on_a_terminal(program(DOWNLOAD), until="1 MiB of 2 MiB", columns=100)
    assert "━" in sent
    assert "example.org/[red]" in sent
    assert "hunter2" not in sent
    assert "still" not in sent
    assert left_on_screen(sent) == ["before", "the result"]
    at_the_bar = left_on_screen(sent[: sent.index("\n", sent.index("1 MiB of"))])
    assert max(map(len, at_the_bar)) <= 100


@needs_a_terminal
def test_results_that_go_to_a_file_hold_no_bar(tmp_path):
    with (tmp_path / "out").open("w") as out:
        sent = on_a_terminal(program(DOWNLOAD), until="1 MiB of 2 MiB", stdout=out)
    assert (tmp_path / "out").read_text() == "the result\n"
    assert left_on_screen(sent) == ["before"]


@needs_a_terminal
def test_a_question_of_ssh_is_not_erased(tmp_path):
    shutil.copy(shutil.which("sh"), tmp_path / "ssh")
    work = f"""
        with progress.task("fetching"):
            sys.stdin.read()
            subprocess.run([{str(tmp_path / "ssh")!r}, "-c", "sleep 1; printf 'Passphrase: '; sleep 0.5; echo"])
    """
    assert "Passphrase:" in "\n".join(left_on_screen(on_a_terminal(program(work), until="fetching")))


def test_a_log_gets_lines_in_place_of_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(watching, "_SECONDS_BEFORE_A_LINE", 0.01)
    with watching.watching(), progress.task("checking", 5) as task:
        task.done = 2
        wait_until(lambda: capsys.readouterr().err.startswith("  still checking (2 of 5, "))
    assert capsys.readouterr().out == ""


def test_a_child_is_a_task_while_it_runs():
    seen = []
    child = [sys.executable, "-c", "import sys, time; time.sleep(0.5); print('on', file=sys.stderr); time.sleep(0.5)"]
    process.run(child, activity="building", on_stderr=lambda line: seen.extend(progress.running()))
    assert [task.doing for task in seen] == ["building"]
    assert progress.running() == []


def test_downloads_of_real_uv_fill_the_bar(index, tmp_path):
    index.wheel("large", "1.0", files={"large.txt": random.randbytes(3 * 2**20).hex()})
    command = [uv.program(), "pip", "install", "--python", sys.executable, "--target", tmp_path / "site", "large"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    task = progress.Task("installing packages")
    reader = UvProgress(task)
    states = []
    for line in said.splitlines():
        reader.read(line)
        states.append((task.detail, task.done, task.total))
    assert task.done > 2**20
    assert ("large", 0, task.done) in states
    assert task.total is None
