"""Keeps versioneer from git, which would find no tags in a box, or would describe the lab's own repo around it."""

from __future__ import annotations

from typing import Callable, NoReturn


def without_git(not_this_method: type[Exception]) -> Callable[..., NoReturn]:
    """A `git_pieces_from_vcs` that always gives up, so that versioneer tries its other ways."""

    def describe(*_: object, **__: object) -> NoReturn:
        raise not_this_method("a box has no tags")

    return describe
