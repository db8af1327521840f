"""Commands that a box's code starts. Each gets variables that make any Python in it that box's."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import launch, state
from vendorbox.runtime.sandbox import authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder

_ENV_POSITION = 10  # among the arguments of Popen


def install(finder: Finder) -> None:
    """Wraps the ways to start a command: `subprocess` and `os`."""
    finder.when_imported("subprocess", _route_popen)
    _route_os()


def _environment_for_child(given: Mapping[Any, Any] | None) -> dict[str, str] | None:
    """The variables for a child, where they are not simply those given or inherited.

    If a box's own code is starting it, they make any Python in it the box's.
    """
    from vendorbox.runtime.sandbox.side_effects import variables

    asker = authors.nearest(sys._getframe(2))
    if asker is None or asker.sees_lab:
        return dict(os.environ) if given is None and variables.must_be_passed() else None
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if given is None else given).items()}
    lab = state.current_lab()
    box = asker.namespace.box.name
    return {**env, **launch.box_variables(lab.root, box, env), **lab.versions_variable(box)}


def _route_popen(subprocess: Any) -> None:
    original = subprocess.Popen.__init__

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        if len(arguments) <= _ENV_POSITION:
            options["env"] = _environment_for_child(options.get("env")) or options.get("env")
        original(self, *arguments, **options)

    __init__.__wrapped__ = original  # type: ignore[attr-defined]
    subprocess.Popen.__init__ = __init__


def _route_os() -> None:
    """Wraps `system`, `execv` and `execve`.

    `os.popen` goes through Popen, and `os.spawn*` and the other `os.exec*` through the last two.
    """
    real_system = os.system
    real_execv = os.execv
    real_execve = os.execve

    def system(command: Any) -> int:
        env = _environment_for_child(None)
        if env is None:
            return real_system(command)
        import subprocess

        status = subprocess.call(command, shell=True, env=env)
        if sys.platform == "win32":
            return status
        return -status if status < 0 else status << 8  # as `wait` encodes a signal and an exit status

    def execv(path: Any, argv: Any) -> Any:
        env = _environment_for_child(None)
        return real_execv(path, argv) if env is None else real_execve(path, argv, env)

    def execve(path: Any, argv: Any, env: Any) -> Any:
        return real_execve(path, argv, _environment_for_child(env) or env)

    for wrapper in (system, execv, execve):
        wrapper.__module__ = "os"  # for `pool.map(os.system, commands)`
        wrapper.__qualname__ = wrapper.__name__
        setattr(os, wrapper.__name__, wrapper)
