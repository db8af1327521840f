import re
import shlex

import click
import pytest
from click.testing import CliRunner

from tests.cli.definitions import COMMANDS, parse
from vendorbox.cli.app import vendorbox


def help_of(*words):
    return CliRunner().invoke(vendorbox, [*words, "--help"], terminal_width=78).output


def test_daily_commands_come_first_and_each_command_has_one_whole_line():
    listed = re.findall(r"^  ([a-z]+)  +(.*)$", help_of(), re.MULTILINE)
    assert [name for name, _ in listed[:5]] == ["add", "smoke", "run", "sync", "status"]
    assert listed == [(name, command.summary) for name, command in vendorbox.commands.items()]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_that_parse(name):
    command = COMMANDS[name]
    shown = help_of(*name.split())
    assert max(map(len, shown.splitlines())) <= 80
    assert not re.search(r"[a-z]\.\.\.$", shown, re.MULTILINE)  # cut off
    assert all(option.help for option in command.params if isinstance(option, click.Option))
    assert command.examples
    for example in command.examples:
        assert f"\n  {example}\n" in shown
        words = re.findall(r"vendorbox ([^|>)]+)", example)[-1]
        assert parse(shlex.split(words)).startswith(name)
