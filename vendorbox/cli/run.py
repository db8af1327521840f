"""`vendorbox run`. It never syncs or uses the network, and loads only the runtime."""

import os
import sys

from vendorbox.cli.other_tools.recognition import tool_of_another_python
from vendorbox.errors import UsageError, VendorboxError, nearest
from vendorbox.project.remembered_env import EnvironmentGone, remembered_interpreter
from vendorbox.runtime import launch, layout
from vendorbox.runtime.state import Lab
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.boxes import Box

_OPTIONS = ("--env", "--target", "--box", "--cwd")
_RUNNERS = (
    *("torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate", "deepspeed"),
    *("pdb", "ipdb", "cProfile", "profile", "trace", "coverage", "ipython", "IPython"),
)
_USAGE = "write `vendorbox run [--box BOX] [--cwd DIR] COMMAND…`, as in `vendorbox run python train.py`"


def run_quickly(arguments: list[str]) -> None:
    """`run` with its own error handling, for the entry point that skips click."""
    try:
        run(arguments)
    except VendorboxError as error:
        from vendorbox.cli.output import show_error

        show_error(error, as_json=False)
        sys.exit(error.exit_status)


def run(arguments: list[str]) -> None:
    """Replaces this process with the user's command, in the project's environment or as a box's own code."""
    options, command = _split(arguments)
    script = [os.path.dirname(os.path.abspath(word)) for word in command[:2] if word.endswith(".py")]
    root = _project_to_run(os.getcwd(), *script)
    for other in {layout.find_project(folder) for folder in script} - {root, None}:
        if not layout.is_inside(str(other), os.path.join(root, "external")):  # as for a snapshot's script
            print(
                f"warning: that script lies in the project {other}, and runs with the boxes of {root}", file=sys.stderr
            )
    existing = launch.existing_interpreter(options.get("--env")) or _remembered_interpreter(root)
    python = existing or _managed_interpreter(root, options.get("--target"))
    for inherited in (layout.VERSIONS_VARIABLE, layout.COPY_VARIABLE):
        os.environ.pop(inherited, None)  # this is a new job, whichever one has started it
    if "--box" not in options and (owner := _box_of_script(root, command, python)):
        options = {"--cwd": os.getcwd(), **options, "--box": owner}
        command = [os.path.abspath(word) if word == _script_in(command) else word for word in command]
    lab = _lab_with(root, options["--box"], python) if "--box" in options else None
    box = lab.box(options["--box"], any_environment=True) if lab else None
    if box and box.python and not os.path.exists(box.python):
        raise VendorboxError(f"box `{box.name}` has no environment of its own yet", hint="run `vendorbox sync`")
    if box and box.python:
        python = box.python
    changes = launch.variables(python, with_shim=existing is not None)
    if os.environ.get("VENDORBOX_PROJECT") or "--cwd" in options:
        changes["VENDORBOX_PROJECT"] = root  # a relative one would not survive a `cd`
    if "--target" in options:
        changes["VENDORBOX_TARGET"] = options["--target"]
    if existing:
        changes["VENDORBOX_ENV"] = existing  # for a nested `vendorbox smoke`
    folders = [os.getcwd()]
    if lab and box:
        from vendorbox.runtime.outputs.command import folder_to_run_in, with_scripts_in_copy

        changes.update(lab.versions_variable(box.name))
        if box.device == "cpu":
            changes["CUDA_VISIBLE_DEVICES"] = ""
        _require_named_paths(command, options.get("--cwd"), lab, box, python)
        changes.update(_move_to_outputs(lab, box))
        folders.insert(0, box.folder)
        command = with_scripts_in_copy(command, box)
        if "--cwd" in options:
            options["--cwd"] = folder_to_run_in(options["--cwd"], root, box)
        changes.update(launch.box_variables(root, options["--box"], {"PYTHONPATH": launch.pythonpath_with_shim()}))
    if "--box" in options or "--cwd" in options:
        command = _move_to(options.get("--cwd", folders[0]), command, folders)
        changes["PWD"] = os.getcwd()
    command = _with_interpreter(command, python)
    if other := tool_of_another_python(command, python, str(changes["PATH"])):
        from vendorbox.cli.other_tools.refusal import refusal

        raise refusal(other, python, root, is_users_own=existing is not None)
    launch.replace_process(command, changes)


def _project_to_run(*starts: str) -> str:
    """The project. In a snapshot, inherited variables that lead to its original are turned to the snapshot."""
    root = layout.require_project(*starts)
    nearest = layout.nearest_project(*starts) or root
    if not os.path.exists(os.path.join(layout.state_folder(nearest), layout.FROZEN)):
        return root
    from vendorbox.runtime.pins.snapshots import Frozen

    frozen = Frozen(nearest)
    if root not in (nearest, frozen.original):
        return root
    if pythonpath := frozen.pythonpath(os.environ.get("PYTHONPATH", "")):
        os.environ["PYTHONPATH"] = pythonpath
    return nearest


def _script_in(command: list[str]) -> str | None:
    """The script that a command runs: by itself, or through Python, a launcher, a debugger or a profiler."""
    words = command[1:] if command[0] in ("python", "python3") else command
    runners = words[1:2] if words[:1] == ["-m"] else words[:1]
    is_plain = "-m" not in words[:2] and "-c" not in words[:2] and (words is not command or words[0].endswith(".py"))
    if is_plain or any(runner in _RUNNERS for runner in runners):
        return next((word for word in words if word.endswith(".py")), None)
    return None


def _box_of_script(root: str, command: list[str], python: str) -> str | None:
    """The box that holds the command's script, if that would lose cures or patches by running as the lab's."""
    script = _script_in(command)
    if script is None or not os.path.isfile(script) or os.path.dirname(os.path.realpath(script)) == root:
        return None
    lab = Lab(root, os.path.dirname(os.path.dirname(python)))
    holders = [
        box
        for box in lab.boxes.values()
        if not layout.is_inside(root, box.checkout)
        and any(layout.is_inside(os.path.realpath(script), folder) for folder in (box.checkout, box.folder))
    ]
    if not holders:
        return _box_of_copy(lab, script)
    box = max(holders, key=lambda each: len(each.checkout), default=None)
    if box and (box.cures or box.overlay):
        return box.name
    if box:
        lab.box(box.name, any_environment=True)  # which raises if it has moved
    return None


def _box_of_copy(lab: Lab, script: str) -> str | None:
    """The box in whose outputs folder a script lies."""
    from vendorbox.runtime.outputs.place import is_outputs_folder

    folders = {name: lab.outputs_of(name) for name in lab.boxes}
    real = os.path.realpath(script)
    return next(
        (name for name, each in folders.items() if layout.is_inside(real, each) and is_outputs_folder(each)), None
    )


def _lab_with(root: str, name: str, python: str) -> Lab:
    lab = Lab(root, os.path.dirname(os.path.dirname(python)))
    box = lab.boxes.get(name)
    if box and not all(map(os.path.exists, (box.folder, box.python or python))):  # it may only start another Python
        import subprocess

        lab = Lab(root, subprocess.check_output([python, "-c", "import sys; print(sys.prefix)"], text=True).strip())
    if name not in lab.boxes and name not in lab.unready:
        raise UsageError(f"there is no box `{name}`", hint=nearest(name, list(lab.boxes), "see `vendorbox status`"))
    return lab


def _move_to_outputs(lab: Lab, box: "Box") -> dict[str, str]:
    """Has the box run from its copy in its outputs folder, and gives the variable that tells its interpreters so."""
    from vendorbox.runtime.outputs.preparing import prepare_outputs

    folder = prepare_outputs(lab.root, lab.outputs, box, lambda line: print(line, file=sys.stderr))
    box.folder = folder or box.folder
    return {layout.COPY_VARIABLE: f"{box.name}={folder}"} if folder else {}


def _require_named_paths(command: list[str], cwd: str | None, lab: Lab, box: "Box", python: str) -> None:
    """Refuses a mistyped script or --cwd before the box is copied."""
    outputs = lab.outputs_of(box.name)
    folders = [os.getcwd(), box.folder, outputs]
    if cwd is not None:
        meant = [os.path.join(each, cwd) for each in folders]
        if not any(os.path.isdir(each) or os.path.realpath(each) == outputs for each in meant):
            raise _no_folder(cwd)
        folders += meant
    if not any(os.path.isfile(os.path.join(each, command[0])) for each in folders):
        _require_script(command[0], python, box.checkout)


def _no_folder(folder: str) -> UsageError:
    return UsageError(f"there is no folder {folder}", hint="give --cwd a folder that exists")


def _move_to(folder: str, command: list[str], script_folders: list[str]) -> list[str]:
    """Changes the working directory. The command's script is looked for in the box, then where the user stands."""
    if not os.path.isdir(folder):
        raise _no_folder(folder)
    os.chdir(folder)
    place = next((place for place, word in enumerate(command) if word.endswith(".py")), None)
    if place is None:
        return command
    candidates = (os.path.join(each, command[place]) for each in script_folders)
    script = next(filter(os.path.isfile, candidates), None)
    if script is None or os.path.realpath(script) == os.path.realpath(command[place]):
        return command
    return [*command[:place], script, *command[place + 1 :]]


def _with_interpreter(command: list[str], python: str) -> list[str]:
    _require_script(command[0], python, os.getcwd())
    return launch.with_interpreter(command, python)


def _require_script(program: str, python: str, looked_in: str) -> None:
    if program.endswith(".py") and not os.path.isfile(program):
        import shutil

        if not shutil.which(program, path=os.path.dirname(python)):
            raise UsageError(f"there is no script {program} in {looked_in}", hint="check its path")


def _split(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    options = {}
    rest = list(arguments)
    while rest and rest[0].startswith("-") and rest[0] != "-m":
        word = rest.pop(0)
        if word == "--":
            break
        option, equals, value = word.partition("=")
        if option not in _OPTIONS:
            raise UsageError(f"`run` has no option {option}", hint=_USAGE)
        if not equals and not rest:
            raise UsageError(f"{option} needs a value", hint=_USAGE)
        options[option] = value if equals else rest.pop(0)
    if not rest:
        raise UsageError("`run` needs a command", hint=_USAGE)
    return options, rest


def _target(state_folder: str, targets: "dict[str, Any]", flag: str | None) -> str:
    """Only a choice among several is worth the time that it takes to ask the driver."""
    if name := launch.named_target(list(targets), flag):
        return name
    if len(targets) == 1:
        return next(iter(targets))
    from pathlib import Path

    from vendorbox.hardware.fit import TargetNeeds, target_in_use

    return target_in_use(Path(state_folder), {name: TargetNeeds(*needs) for name, needs in targets.items()}, None)


def _remembered_interpreter(root: str) -> str | None:
    python = remembered_interpreter(layout.state_folder(root))
    if python and not os.path.exists(python):
        raise EnvironmentGone(python)
    return python


def _managed_interpreter(root: str, flag: str | None) -> str:
    folder = layout.state_folder(root)
    state = read_json(os.path.join(folder, layout.STATE)) or {}
    if state.get("uv"):
        from vendorbox.cli.run_in_uv import uv_interpreter

        return uv_interpreter(root, state, launch.named_target(list(state["targets"]), flag))
    target = _target(folder, state.get("targets") or {"default": None}, flag)
    environment = layout.environment_folder(folder, target)
    python = layout.interpreter_in(environment)
    record = read_json(os.path.join(environment, layout.ENVIRONMENT_RECORD))
    if not (record and record["lock"] and os.path.exists(python)):
        otherwise = f", or give --env {state['env']} as you did before" if state.get("env") else ""
        which = option = ""
        if len(state.get("targets", ())) > 1:
            which = f" for target `{target}`"
            option = f" --target {target}"
        raise VendorboxError(
            f"this project has no environment{which} yet", hint=f"run `vendorbox sync{option}`{otherwise}"
        )
    if record.get("editable_in") not in (None, root):
        message = f"this project was synced in {record['editable_in']}, and would import its own package from there"
        raise VendorboxError(message, hint="run `vendorbox sync`")
    if record["lock"] != layout.fingerprint(os.path.join(root, layout.LOCK)):
        print(f"warning: {layout.LOCK} has changed since the last `vendorbox sync`", file=sys.stderr)
    return python
