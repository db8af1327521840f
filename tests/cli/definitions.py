"""The command line's own definitions."""

import click

from vendorbox.cli.app import vendorbox


def commands_in(group, prefix=""):
    found = {}
    for name, command in group.commands.items():
        found[prefix + name] = command
        if isinstance(command, click.Group):
            found |= commands_in(command, f"{prefix}{name} ")
    return found


COMMANDS = commands_in(vendorbox)


def parse(words):
    """Gives the name of the command that the words after `vendorbox` call. Raises if it has no such option or argument.

    Nothing is run, and no value is looked at.
    """
    command, names = vendorbox, []
    while True:
        context = click.Context(command, help_option_names=["-h", "--help"], **_own_settings(command))
        _, words, _ = command.make_parser(context).parse_args(list(words))
        if not words:
            return " ".join(names)
        if not isinstance(command, click.Group) or words[0] not in command.commands:
            raise click.UsageError(f"`vendorbox {' '.join(names)}` does not take {words[0]!r}")
        names.append(words[0])
        command, words = command.commands[words[0]], words[1:]


def _own_settings(command):
    return {key: value for key, value in command.context_settings.items() if key != "help_option_names"}
