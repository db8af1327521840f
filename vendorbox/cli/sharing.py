"""Commands that take a project in from elsewhere, or hand it on."""

import click

COMMANDS: tuple[click.Command, ...] = ()
