import json
import re
import signal
import subprocess

import click
import pytest

from tests.helpers.lab import REPOSITORY, TOOL
from vendorbox.cli.app import vendorbox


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


def commands_in(group, prefix=""):
    found = {}
    for name, command in group.commands.items():
        found[prefix + name] = command
        if isinstance(command, click.Group):
            found |= commands_in(command, f"{prefix}{name} ")
    return found


COMMANDS = commands_in(vendorbox)


def options_of(command):
    return [each.opts for each in command.params if isinstance(each, click.Option)]


def reference():
    """The opening of the page, and its sections."""
    opening, *sections = (REPOSITORY / "docs/reference/commands.md").read_text().split("\n## ")
    return opening, sections


def shared_options():
    """The commands that the opening's table lists for each flag."""
    rows = re.findall(r"^\| `(--[\w-]+).*\| (`.*`) \|$", reference()[0], re.MULTILINE)
    return {flag: set(re.findall(r"`(.+?)`", names)) for flag, names in rows}


@pytest.mark.parametrize("name", COMMANDS)
def test_reference_has_each_option_in_its_commands_section(name):
    (section,) = [each for each in reference()[1] if re.match(rf"(`.*`, )?`{name.split()[0]}[` ]", each)]
    assert f"`{name}" in section
    described = {"--json", "--verbose", *shared_options(), *re.findall(r"(?<![\w-])--?[a-z][\w-]*", section)}
    assert [flags for flags in options_of(COMMANDS[name]) if not described.intersection(flags)] == []


def test_reference_lists_the_commands_that_take_each_shared_option():
    assert shared_options()
    for flag, listed in shared_options().items():
        assert listed == {name for name, command in COMMANDS.items() if [flag] in options_of(command)}, flag
