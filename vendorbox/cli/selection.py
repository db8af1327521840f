"""The options that choose dependency groups and extras, under the names that uv gives them."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import click

from vendorbox.cli.options import split_at_commas
from vendorbox.errors import UsageError
from vendorbox.project.selection import DEV, Selection

_NAMED = (
    ("--group", "groups", "Include this dependency group. Repeatable."),
    ("--extra", "extras", "Include this extra of the project. Repeatable."),
    ("--no-group", "no_groups", "Leave out this dependency group. Repeatable."),
)
_SWITCHES = (
    ("--all-groups", "Include every dependency group."),
    ("--all-extras", "Include every extra."),
    ("--no-default-groups", "Leave out the default dependency groups."),
    ("--no-dev", "Leave out the group `dev`."),
)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which gets them as one argument, `selection`."""

    @functools.wraps(command)
    def with_selection(**given: Any) -> None:
        no_dev = [DEV] if given.pop("no_dev") else []
        selection = Selection(
            groups=_normal_names(given.pop("groups")),
            extras=_normal_names(given.pop("extras")),
            no_groups=_normal_names([*given.pop("no_groups"), *no_dev]),
            all_groups=given.pop("all_groups"),
            all_extras=given.pop("all_extras"),
            no_default_groups=given.pop("no_default_groups"),
        )
        command(selection=selection, **given)

    for option, about in reversed(_SWITCHES):
        click.option(option, is_flag=True, help=about)(with_selection)
    for option, name, about in reversed(_NAMED):
        click.option(option, name, metavar="NAME", multiple=True, callback=split_at_commas, help=about)(with_selection)
    return with_selection


def _normal_names(names: Iterable[str]) -> tuple[str, ...]:
    from packaging.utils import InvalidName, canonicalize_name

    try:
        return tuple(sorted({canonicalize_name(name, validate=True) for name in names}))
    except InvalidName as error:
        raise UsageError(str(error), hint="give a group or an extra as pyproject.toml names it") from None
