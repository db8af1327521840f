"""Which dependency groups and extras of the lab's pyproject.toml a command was asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

DEV = "dev"


@dataclass(frozen=True)
class Selection:
    """The choice that uv's options of the same names make. With none of them, it is the default groups and no extra.

    Names are in their normal form, and sorted.
    """

    groups: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    no_groups: tuple[str, ...] = ()  # left out, whatever else asks for them
    all_groups: bool = False
    all_extras: bool = False
    no_default_groups: bool = False

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Selection":
        """A selection from its fields, as an environment's record keeps them."""
        given: dict[str, Any] = {key: tuple(each) if isinstance(each, list) else each for key, each in saved.items()}
        return cls(**given)

    def arguments(self) -> list[str]:
        """The same choice as options for `uv sync`, `uv export` or `vendorbox sync`."""
        named = {"--group": self.groups, "--extra": self.extras, "--no-group": self.no_groups}
        switches = {
            "--all-groups": self.all_groups,
            "--all-extras": self.all_extras,
            "--no-default-groups": self.no_default_groups,
        }
        arguments = [f"{option}={name}" for option, names in named.items() for name in names]
        return arguments + [option for option, is_on in switches.items() if is_on]
