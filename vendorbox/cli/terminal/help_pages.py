"""Commands whose `--help` ends with examples, and lists subcommands in full."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click


class Command(click.Command):
    """A command with examples."""

    def __init__(self, *arguments: Any, examples: Sequence[str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.examples = examples

    @property
    def summary(self) -> str:
        """The first line of its help."""
        return (self.help or "").strip().partition("\n")[0]

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples" if len(self.examples) > 1 else "Example"):
            for example in self.examples:
                formatter.write(f"  {example}\n")  # not wrapped, so that it can be pasted
        super().format_epilog(ctx, formatter)


class Group(Command, click.Group):
    """A command with subcommands, which are listed in the order of their definitions."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_commands(formatter, "Commands", [each for each in self.commands.values() if isinstance(each, Command)])


def write_commands(formatter: click.HelpFormatter, heading: str, commands: Iterable[Command], width: int = 0) -> None:
    """Writes a section of commands. click's own would cut a long summary off."""
    with formatter.section(heading):
        formatter.write_dl([(str(command.name).ljust(width), command.summary) for command in commands])


def command(*, examples: Sequence[str], **settings: Any) -> Callable[[Callable[..., Any]], Command]:
    """As `click.command`."""
    return click.command(cls=Command, examples=examples, **settings)


def group(*, examples: Sequence[str], **settings: Any) -> Callable[[Callable[..., Any]], Group]:
    """As `click.group`."""
    return click.group(cls=Group, examples=examples, **settings)
