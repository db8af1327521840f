"""How a command was asked to lock and sync."""

from dataclasses import dataclass, field

from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.project.selection import Selection


@dataclass(frozen=True)
class Options:
    """The options of the command line that the engine goes by."""

    environment: EnvironmentChoice = field(default_factory=EnvironmentChoice)
    offline: bool = False
    locked: bool = False  # a stale lock is an error, and is not updated

    # For the environment.
    sync: bool = True  # False leaves the environment and the state as they are
    exact: bool = False  # removes the packages that were installed by hand
    selection: Selection | None = None  # of dependency groups and extras; None is as at the last sync
    link: bool = False  # lets the plain `python` of the user's own environment import vendorbox

    # For the boxes.
    keep_going: bool = False  # keeps a box whose build has failed
    keep_moved: bool = False  # leaves a git box at another commit that the user has checked out
    editing: str | None = None  # the box that `edit` or `patch` is about, whose edits are no news
    force: frozenset[str] = frozenset()  # boxes in which the user's work may be discarded
    reset: bool = False  # discard it even in those of them that are at their pin
