import json
import re
import signal
import subprocess

import pytest

from tests.helpers.lab import TOOL


def test_init_makes_a_project_once(lab):
    assert lab.json("init")["manifest"] == str(lab.root / "vendorbox.toml")
    assert lab.git("status", "--porcelain") == "?? vendorbox.toml"
    assert "exists already" in lab.refuses("init", status=2)


@pytest.mark.parametrize("arguments", [["sync"], ["sinc"], ["sync", "--lokced"], ["add"], ["smoke", "-j", "0"]])
def test_usage_error_as_text_and_as_json(lab, arguments):
    lab.refuses(*arguments, status=2)
    error = json.loads(lab(*arguments, "--json", status=2).stdout)["error"]
    assert error.keys() == {"message", "hint", "cause"}


def test_traceback_only_when_asked(lab):
    assert "Traceback" in lab("sync", "-v", status=2).stderr


def test_project_and_target_by_variable(lab, flow, tmp_path):
    assert lab.json("status", cwd=tmp_path, VENDORBOX_PROJECT=str(lab.root))["synced"]
    assert "no target `cluster`" in lab.refuses("sync", status=2, VENDORBOX_TARGET="cluster")
    assert "no target `cluster`" in lab.refuses("run", "--target", "cluster", "true", status=2)


def test_run_passes_arguments_status_and_signals(lab, flow):
    lab.write({"job.py": "import sys; print(sys.argv[1:]); sys.exit(7)"})
    assert lab("run", "job.py", "--env", "a b", "--json", status=7).stdout == "['--env', 'a b', '--json']\n"
    assert lab("run", "-m", "job", status=7).stdout == "[]\n"
    assert lab("-v", "run", "--", "sh", "-c", "command -v python").stdout.endswith("envs/default/bin/python\n")
    lab("run", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)
    assert "could not start nothing-by-this-name" in lab.refuses("run", "nothing-by-this-name")
    assert "needs a command" in lab.refuses("run", status=2)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["run", "true"], {"click", "tomllib", "subprocess", "logging", "typing"}),
        (["--help"], {"packaging", "rich", "tomlkit", "filelock"}),
        (["sync"], {"uv", "tomlkit", "rich", "importlib_metadata", "urllib.request", "psutil", "torch"}),
    ],
)
def test_a_command_imports_only_what_it_needs(lab, flow, arguments, unwanted):
    timings = lab(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr
    imported = set(re.findall(r"\| +(\S+)$", timings, re.MULTILINE))
    assert "vendorbox.cli" in imported
    assert not imported & unwanted


def test_completion_offers_box_names(lab, flow):
    assert "_VENDORBOX_COMPLETE" in lab("completion", "zsh").stdout
    typed = {"_VENDORBOX_COMPLETE": "bash_complete", "COMP_WORDS": "vendorbox smoke f", "COMP_CWORD": "2"}
    assert lab(**typed).stdout == "plain,flow\n"


def test_closed_pipe_is_no_error(lab):
    listing = subprocess.Popen([*TOOL, "recipes"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    listing.stdout.close()
    assert listing.stderr.read() == b""
    listing.stderr.close()
    listing.wait()
