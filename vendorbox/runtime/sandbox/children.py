"""Commands that a box's code starts. Each gets variables that make any Python in it that box's."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import launch, layout, state
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder
    from vendorbox.runtime.sandbox.namespace import Namespace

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


def _command_for_box(command: Any) -> Any:
    """If a box's own code is starting the command, the same with nothing that would take a Python out of the box."""
    asker = authors.nearest(sys._getframe(2))
    if asker is None or asker.sees_lab or sys.platform == "win32":
        return command
    if isinstance(command, str):
        _require_variables_read(command, asker.namespace)
        return _with_shim(command, quoted=True)
    if not isinstance(command, (list, tuple)):
        return command
    _require_variables_read(" ".join(map(str, command)), asker.namespace)
    return [
        _with_shim(word, quoted=before == "-c") if isinstance(word, str) and _is_for_shell(command, before) else word
        for before, word in zip([None, *command], command)
    ]


def _is_for_shell(command: Sequence[Any], word_before: object) -> bool:
    program = os.path.basename(str(command[0]))
    return program == "env" or (program in ("sh", "bash", "zsh") and word_before == "-c")


def _with_shim(line: str, *, quoted: bool) -> str:
    """Puts the shim in front wherever a line sets PYTHONPATH anew."""
    import re
    import shlex

    shim = shlex.quote(layout.SHIM) if quoted else layout.SHIM
    return re.sub(r"(?<![^\s;&|(])PYTHONPATH=(?=[^\s;])(?!\S*PYTHONPATH)", lambda found: f"{found[0]}{shim}:", line)


def _require_variables_read(line: str, namespace: Namespace) -> None:
    """Raises for a Python that would run the box's code without its cures or its private packages."""
    import re

    box = namespace.box
    found = re.search(r"python[\d.]*['\"]?(?: -\w+)*? -[A-Za-z]*([IES])[A-Za-z]*((?: -\w+)*) ['\"]?([^\s'\"]+)", line)
    if found is None or not (box.cures or box.private):
        return
    is_script = found[3].endswith(".py") and layout.is_inside(os.path.realpath(found[3]), box.folder)
    if is_script or (found[2].endswith("-m") and namespace.find_top_level(found[3].partition(".")[0])):
        raise BoxError(
            f"box `{box.name}` starts `{found[3]}` with -{found[1]}, so it would lack its cures and private packages",
            hint=f"take that flag out: `vendorbox edit {box.name}`, and then `vendorbox patch {box.name}`",
        )


def _route_popen(subprocess: Any) -> None:
    original = subprocess.Popen.__init__

    def __init__(self: Any, *arguments: Any, **options: Any) -> None:
        if len(arguments) <= _ENV_POSITION:
            if arguments:
                arguments = (_command_for_box(arguments[0]), *arguments[1:])
            elif "args" in options:
                options["args"] = _command_for_box(options["args"])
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
