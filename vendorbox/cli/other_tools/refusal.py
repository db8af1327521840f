"""The error for another Python's tool, with the way to get it into this environment."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from vendorbox.cli.other_tools.recognition import PACKAGES, is_interpreter, tool_name
from vendorbox.errors import VendorboxError
from vendorbox.runtime import layout


def refusal(program: str, python: str, root: str, *, is_users_own: bool) -> VendorboxError:
    """The error for a `program` that would not run under `python`, which `is_users_own` if it came with --env."""
    name = tool_name(program)
    package = PACKAGES.get(name, "PACKAGE")  # a command's name may be that of a stranger's package
    whose = "" if name in PACKAGES else ", with the package that provides it"
    is_uvs = not layout.is_inside(python, layout.state_folder(root))
    if is_interpreter(name):
        way = "write `python`, which is the environment's"
    elif is_users_own:
        from vendorbox.environment.missing_packages import pip_install

        command = [python, "-m", "ensurepip"] if name == "pip" else [*pip_install(Path(python)), package]
        way = f"install it with `{shlex.join(command)}`{whose}"
    elif name == "pip":
        way = f"add a package with `{'uv add' if is_uvs else 'vendorbox add --package'} NAME`"
    elif option := _option_that_installs(package, root):
        way = f"install it with `vendorbox sync {option}`"
    else:
        way = f"add it with `{'uv add --dev' if is_uvs else 'vendorbox add --package'} {package}`{whose}"
    return VendorboxError(
        f"the environment has no `{os.path.basename(program)}`, and {program} belongs to another Python, "
        "which has other packages",
        hint=f"{way}. To run that one all the same, give its whole path",
    )


def _option_that_installs(package: str, root: str) -> str | None:
    """The option for a group or an extra that has the package already."""
    from vendorbox.project.lock import read_lock

    with suppress(VendorboxError):
        lock = read_lock(Path(root, layout.LOCK))
        for locked in lock.main_sets if lock else ():
            for each in locked.every_package:
                if each.name == package and each.only:
                    return "--" + each.only[0].replace(":", " ")
    return None
