"""Child processes. A forked one has the router already; these give it to those that start afresh."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import launch, layout, state
from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.namespace import namespace_of, namespaces, plain_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder

_ENV_POSITION = 10  # among the arguments of Popen


def install(finder: Finder) -> None:
    """Wraps the ways to start a process: multiprocessing's and loky's spawn, `subprocess` and `os`."""
    for module in ("multiprocessing.spawn", "loky.backend.spawn", "joblib.externals.loky.backend.spawn"):
        finder.when_imported(module, _hand_over_on_spawn)
    finder.when_imported("subprocess", _route_popen)
    _route_os()


def _environment_for_box(given: Mapping[Any, Any] | None) -> dict[str, str] | None:
    """If a box's own code is starting the child, variables that make any Python in it the box's."""
    asker = authors.nearest(sys._getframe(2))
    if asker is None or asker.sees_lab:
        return None
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if given is None else given).items()}
    return {**env, **launch.box_variables(state.current_lab().root, asker.namespace.box.name, env)}


def _route_popen(subprocess: Any) -> None:
    original = subprocess.Popen.__init__

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        if len(arguments) <= _ENV_POSITION:
            options["env"] = _environment_for_box(options.get("env")) or options.get("env")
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
        env = _environment_for_box(None)
        if env is None:
            return real_system(command)
        import subprocess

        status = subprocess.call(command, shell=True, env=env)
        if sys.platform == "win32":
            return status
        return -status if status < 0 else status << 8  # as `wait` encodes a signal and an exit status

    def execv(path: Any, argv: Any) -> Any:
        env = _environment_for_box(None)
        return real_execv(path, argv) if env is None else real_execve(path, argv, env)

    def execve(path: Any, argv: Any, env: Any) -> Any:
        return real_execve(path, argv, _environment_for_box(env) or env)

    for wrapper in (system, execv, execve):
        wrapper.__module__ = "os"  # for `pool.map(os.system, commands)`
        wrapper.__qualname__ = wrapper.__name__
        setattr(os, wrapper.__name__, wrapper)


class _CallWhenUnpickled:
    """Makes this call in the process that unpickles it."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._call = (function, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _hand_over_on_spawn(spawn: Any) -> None:
    original = spawn.get_preparation_data

    def get_preparation_data(*arguments: Any, **options: Any) -> dict[str, Any]:
        return {**original(*arguments, **options), "vendorbox": hand_over()}

    spawn.get_preparation_data = get_preparation_data


def hand_over() -> object:
    """An object that gives the router, with the boxes as they stand here, to whichever process unpickles it."""
    # The child reads it before it has the parent's sys.path, which may be what leads to vendorbox.
    code = f"import sys; sys.path.insert(0, {layout.SHIM!r}); import vendorbox; del sys.path[0]"
    boxes = {name: (each.path, each.installed, each.homes) for name, each in namespaces.items()}
    holders = {top: holder.box.name for top, holder in plain_names.items()}
    scripts = {file: author.box.name for file, author in authors.scripts.items()}
    return [
        _CallWhenUnpickled(exec, code, {}),
        _CallWhenUnpickled(_take_over, state.current_lab(), places.script_folder(), boxes, holders, scripts),
    ]


def _take_over(
    lab: state.Lab, script_folder: str | None, boxes: dict[str, Any], holders: dict[str, str], scripts: dict[str, str]
) -> None:
    """Gives a child its parent's boxes, even if the project has been synced anew since the parent started."""
    from vendorbox.runtime import sandbox

    state.set_current_lab(lab)
    places.script_folder(script_folder)
    sandbox.start()
    for name, (path, installed, homes) in boxes.items():
        namespace = namespace_of(lab.boxes[name])
        namespace.path = path
        namespace.installed = installed
        namespace.homes.update(homes)
    plain_names.update((top, namespaces[name]) for top, name in holders.items())
    authors.scripts.update((file, namespaces[name]) for file, name in scripts.items())
